"""Splices a broadcast from the real excerpts, and says where its routines and replays are."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import broadcast_scenes as scenes

ROUTINES = [f"finegym_{name}.gif" for name in ("vt_01", "vt_02", "vt_03", "bb_01", "fx_01", "ub_01")]
ROUTINES += ["054.avi", "testdive5.mp4"]
_REAL_CAPTIONS = {"finegym_vt_02.gif": "HONG Un Jong"}
_AUDIENCE_ON_TOP = ["finegym_bb_01.gif", "finegym_ub_01.gif"]


@dataclass(frozen=True)
class Style:
    rates: tuple[float, ...]
    transitions: tuple[str, ...]
    other_footage: tuple[str, ...]  # real video that is no routine
    replay_speeds: tuple[float, ...]
    photos: str
    captions: tuple[str, ...]


# The settings of propose-clips were chosen on both styles, with seeds below 3000.
TUNING = Style(
    rates=(25, 30, 10, 16),
    transitions=("dissolve", "fade to black", "wipe", "logo", "push up"),
    other_footage=("video/abseiling.mp4", "codecs/mmaction2_test.avi"),
    replay_speeds=(1, 0.7, 0.5, 0.33),
    photos="train",
    captions=("{country}  {FAMILY} {given}", "{given} {family}  {country}"),
)
REPORTED = Style(
    rates=(24, 29.97, 50, 15),
    transitions=("dissolve", "fade to black", "fade to white", "wipe", "wipe down", "push", "iris", "logo"),
    other_footage=("video/abseiling.mp4", "codecs/torchcodec_nasa_13013.mp4", "codecs/ffmpegcore_input_hdr.mov"),
    replay_speeds=(1, 0.6, 0.4, 0.25),
    photos="val",
    captions=("{bib}  {FAMILY} {given}  {country}", "{GIVEN} {FAMILY} ({country})", "{given} {FAMILY}"),
)


@dataclass
class Scene:
    kind: str  # routine, replay, or what else it is
    seconds: float
    picture: Callable[[float], np.ndarray]
    athlete: str = ""
    start: float = 0
    end: float = 0


class Director:
    def __init__(self, data: Path, style: Style, size: tuple[int, int], seed: int):
        self.data, self.style, self.size = data, style, size
        self.rng = np.random.default_rng(seed)
        self.fps = float(style.rates[seed % len(style.rates)])
        self.caption = self.pick(style.captions)
        self.caption_colour = self.pick([(15, 30, 110), (235, 235, 240), (120, 10, 30)])
        self.photos = sorted((data / "bibs" / style.photos).iterdir())

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def programme(self) -> list[Scene]:
        """Each excerpt is one routine. Some have a replay, and some follow the last one directly."""
        result = [self.filler()]
        names = scenes.invent_names(self.rng, len(ROUTINES))
        for source, name in zip(self.rng.permutation(ROUTINES), names, strict=True):
            footage, mirrored = scenes.load_footage(self.data / "video" / source), self.rng.random() < 0.3
            result.append(self.routine(footage, mirrored, name, _REAL_CAPTIONS.get(source)))
            if self.rng.random() < 0.6:
                result += [self.filler()] * (self.rng.random() < 0.4) + [self.replay(footage, mirrored)]
            result += [self.filler() for _ in range(self.pick([0, 1, 1, 1, 1, 1, 2, 2, 2, 3]))]
        return result

    def routine(self, footage, mirrored, name, real_caption) -> Scene:
        seconds = footage.seconds if footage.seconds > 3 else self.rng.uniform(3, 12)
        cuts = np.sort(self.rng.uniform(0.25, 0.8, self.pick([0, 0, 1, 2]))) * seconds
        cameras = [(1.0, 0.5, 0.5), (self.rng.uniform(1.2, 1.5), *self.rng.uniform(0.3, 0.7, 2)), (1.0, 0.5, 0.5)]

        def picture(t):
            return scenes.view(footage.at(t), self.size, *cameras[np.searchsorted(cuts, t)], mirrored)

        if real_caption or self.rng.random() < 0.3:
            return Scene("routine", seconds, picture, "" if mirrored else real_caption or "")
        given, family = name
        words = {"given": given, "GIVEN": given.upper(), "family": family, "FAMILY": family.upper()}
        text = self.caption.format(**words, country=self.pick(scenes.COUNTRIES), bib=self.rng.integers(100, 900))
        layer, top = scenes.caption_layer(self.size, text, self.caption_colour), int(self.size[1] * 0.8)
        first = self.rng.uniform(0, 0.8)
        last = first + self.rng.uniform(2, 4)

        def captioned(t):
            return scenes.overlaid(picture(t), layer, top) if first <= t < last else picture(t)

        return Scene("routine", seconds, captioned, f"{given} {family}")

    def replay(self, footage, mirrored) -> Scene:
        """The last part again: slowed by repeating or by blending frames, perhaps closer or from the other side."""
        speed, blend = self.pick(self.style.replay_speeds), self.rng.random() < 0.5
        shown = min(footage.seconds, max(3 * speed, self.rng.uniform(0.3, 0.8) * footage.seconds, 1.5))
        camera = self.pick([(1.0, 0.5, 0.5), (self.rng.uniform(1.1, 1.5), *self.rng.uniform(0.3, 0.7, 2))])
        mirrored ^= self.rng.random() < 0.2
        start = footage.seconds - shown
        return Scene(
            "replay",
            max(3, shown / speed),
            lambda t: scenes.view(footage.at(start + t * speed, blend), self.size, *camera, mirrored),
        )

    def filler(self) -> Scene:
        seconds = self.rng.uniform(3, 12)
        kind = self.pick(
            ["crowd photo", "crowd photo", "audience", "standings", "standings", "waiting", "other", "still"]
        )
        return Scene(kind, seconds, self._filler_picture(kind, seconds))

    def _filler_picture(self, kind, seconds):
        if kind == "crowd photo":
            photo = np.asarray(Image.open(self.pick(self.photos)).convert("RGB"))
            return scenes.roaming_over(photo, self.size, seconds, self.rng)
        if kind == "standings":
            backdrop = self._filler_picture("crowd photo", seconds) if self.rng.random() < 0.4 else None
            return scenes.standings(self.size, seconds, self.rng, backdrop)
        if kind == "still":
            frame = self.pick(scenes.load_footage(self.data / "video" / self.pick(ROUTINES)).frames)
            return scenes.roaming_over(frame, self.size, seconds, self.rng)
        if kind == "audience":
            footage, side = scenes.load_footage(self.data / "video" / self.pick(_AUDIENCE_ON_TOP)), self.pick([0, 1])
            return lambda t: scenes.view(footage.at(t), self.size, 3.5, side, 0.5)
        if kind == "waiting":  # a gymnast in close-up before her run, under the real caption's edge
            footage = scenes.load_footage(self.data / "video" / "finegym_vt_02.gif")
            return lambda t: scenes.view(footage.at(1.5 - abs(t % 3 - 1.5)), self.size, 1.5, 0.5, 0)
        footage = scenes.load_footage(self.data / self.pick(self.style.other_footage))
        return lambda t: scenes.view(footage.at(t), self.size)


def splice(data: Path, target: Path, style: Style, size: tuple[int, int], seed: int) -> list[Scene]:
    """Write the broadcast. Neighbouring scenes overlap during a transition, and meet in its middle."""
    director = Director(data, style, size, seed)
    programme = director.programme()
    joins = [(None, 0.0)]
    for before, after in pairwise(programme):
        gradual = director.rng.random() < (0.75 if "replay" in (before.kind, after.kind) else 0.5)
        joins.append((director.pick(style.transitions), director.rng.uniform(0.3, 1.0)) if gradual else (None, 0.0))
    origins = np.cumsum([0, *(scene.seconds for scene in programme[:-1])]) - np.cumsum([length for _, length in joins])
    bounds = [*(origins + [length / 2 for _, length in joins]), origins[-1] + programme[-1].seconds]
    for scene, (start, end) in zip(programme, pairwise(bounds), strict=True):
        scene.start, scene.end = float(start), float(end)

    def frame_at(t):
        number = np.searchsorted(origins, t, side="right") - 1
        (transition, length), into = joins[number], t - origins[number]
        picture = programme[number].picture(into)
        if into >= length:
            return picture
        return scenes.TRANSITIONS[transition](
            programme[number - 1].picture(t - origins[number - 1]), picture, into / length
        )

    frames = map(frame_at, np.arange(0, bounds[-1], 1 / director.fps))
    scenes.write_video(target, frames, director.fps, crf=23, preset="veryfast")
    return programme
