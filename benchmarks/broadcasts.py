"""Splices a broadcast from the real excerpts, and says where its routines and replays are.

The lengths of its routines and pauses are those of a real broadcast, and its athletes are a real book's.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle, pairwise
from pathlib import Path
from random import Random

import cv2
import numpy as np
from anyascii import anyascii
from PIL import Image

from benchmarks import broadcast_scenes as scenes
from benchmarks.meets.script import Shot, write_script

ROUTINES = [f"finegym_{name}.gif" for name in ("vt_01", "vt_02", "vt_03", "bb_01", "fx_01", "ub_01")]
ROUTINES += ["054.avi", "testdive5.mp4"]
_REAL_CAPTION_SECONDS = {"finegym_vt_02.gif": 2}
_LONGEST_PAUSE = 45  # seconds; longer ones are cut to this
_AUDIENCE_ON_TOP = ["finegym_bb_01.gif", "finegym_ub_01.gif"]


@dataclass(frozen=True)
class Style:
    rates: tuple[float, ...]
    transitions: tuple[str, ...]
    other_footage: tuple[str, ...]  # real video that is no routine
    replay_speeds: tuple[float, ...]
    photos: str
    captions: tuple[str, ...]


# The settings of propose-clips were chosen on both styles, with seeds below 5000.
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
    cameras: int = 1
    start: float = 0
    end: float = 0


class Director:
    def __init__(self, data: Path, style: Style, size: tuple[int, int], seed: int):
        self.data, self.style, self.size, self.seed = data, style, size, seed
        self.rng = np.random.default_rng(seed)
        self.fps = float(style.rates[seed % len(style.rates)])
        self.caption = self.pick(style.captions)
        self.caption_colour = self.pick([(15, 30, 110), (235, 235, 240), (120, 10, 30)])
        self.photos = sorted((data / "bibs" / style.photos).iterdir())

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def programme(self) -> list[Scene]:
        """Every fourth broadcast is of floor. The others are of vault, with any excerpt standing in for a vault."""
        apparatus, clips = ("FX", 3) if self.seed % 4 == 3 else ("VT", 8)
        script = write_script(Random(self.seed), apparatus, clips, _LONGEST_PAUSE)
        shots = [shot for shot in script.shots if shot.manner != "listed twice"]
        sources = dict(zip(script.shots, cycle(self.rng.permutation(ROUTINES)), strict=False))
        result = self.pause(shots[0].start)
        for shot, following in zip(shots, [*shots[1:], None], strict=True):
            source = sources[shot.replay_of or shot]
            result.append(self.replay(source, shot) if shot.replay_of else self.routine(source, shot))
            pause = following.start - shot.end if following else 20
            # FineGym lists only some of the replays.
            if not shot.replay_of and pause > 30 and self.rng.random() < 0.5:
                manner = self.pick(["same camera", "mirrored and slowed", "other camera"])
                result += self.pause(wait := self.rng.uniform(5, 12))
                result.append(self.replay(source, replace(shot, end=shot.start + 8, manner=manner)))
                pause -= wait + 8
            result += self.pause(pause, None if following and following.replay_of else shot)
        return result

    def pause(self, seconds: float, scored: Shot | None = None) -> list[Scene]:
        """Its last scene but one may have the result of the routine before."""
        count = max(1, round(seconds / 8))
        fillers = [self.filler(max(2, share * seconds)) for share in self.rng.dirichlet([8] * count)]
        if scored and self.rng.random() < 0.7:
            filler = fillers[-2:][0]
            filler.picture = self.captioned(filler.picture, scored, f"  {scored.score.total:.3f}")
        return fillers

    def captioned(self, picture, shot: Shot, more: str = ""):
        given, family = shot.athlete.given, shot.athlete.surname
        words = {"given": given, "GIVEN": given.upper(), "family": family, "FAMILY": family.upper()}
        text = anyascii(self.caption.format(**words, country=shot.athlete.country, bib=shot.athlete.bib))
        layer, top = scenes.caption_layer(self.size, text + more, self.caption_colour), int(self.size[1] * 0.8)
        first = self.rng.uniform(0, 0.8)
        last = first + self.rng.uniform(2, 4)
        return lambda t: scenes.overlaid(picture(t), layer, top) if first <= t < last else picture(t)

    def camera(self, source: str, hall: str | None = None, kind: str = "main"):
        """An excerpt, as the main camera, a closer one or one on the other side shows it, in the colours of a hall."""
        footage, skipped = scenes.load_footage(self.data / "video" / source), _REAL_CAPTION_SECONDS.get(source, 0)
        framing = (1.0, 0.5, 0.5) if kind == "main" else (self.rng.uniform(1.1, 1.6), *self.rng.uniform(0.3, 0.7, 2))
        gains = np.ones(3) if kind != "other side" else self.rng.uniform(0.7, 1.3, 3)
        if hall:
            gains = gains * scenes.load_footage(self.data / "video" / hall).colour / footage.colour
        span = footage.seconds - skipped - 1 / footage.fps

        def picture(t, blend=False):
            pixels = cv2.multiply(footage.at(skipped + span - abs(t % (2 * span) - span), blend), (*gains, 0))
            return scenes.view(pixels, self.size, *framing, kind == "other side")

        return picture

    def routine(self, source: str, shot: Shot) -> Scene:
        """With up to two changes of camera, or one every 12 s or so in a long routine. A third are dissolves."""
        seconds = shot.end - shot.start
        count = round(seconds / 12) if seconds > 30 else self.pick([0, 1, 1, 2])
        changes = (np.arange(count) + self.rng.uniform(0.75, 1.25, count)) / (count + 1) * seconds
        # No excerpt lasts as long as a floor routine, so its later cameras show the other excerpts.
        others = cycle(self.rng.permutation([other for other in ROUTINES[:6] if other != source]))
        cameras = [self.camera(source)] + [
            self.camera(next(others) if seconds > 30 else source, source, self.pick(["closer", "other side"]))
            for _ in changes
        ]
        dissolves = [self.pick([0, 0, 0.6]) for _ in changes]

        def picture(t):
            number = int(np.searchsorted(changes, t))
            if number and (into := t - changes[number - 1]) < dissolves[number - 1]:
                return scenes.TRANSITIONS["dissolve"](cameras[number - 1](t), cameras[number](t), into / 0.6)
            return cameras[number](t)

        if self.rng.random() < 0.3:
            return Scene("routine", seconds, picture, cameras=count + 1)
        return Scene("routine", seconds, self.captioned(picture, shot), anyascii(shot.score.athlete), count + 1)

    def replay(self, source: str, shot: Shot) -> Scene:
        """Slowed by repeating or by blending frames. Another camera's is another excerpt in this one's colours."""
        speed, blend = self.pick(self.style.replay_speeds), self.rng.random() < 0.5
        if shot.manner == "other camera":
            camera = self.camera(self.pick([other for other in ROUTINES[:6] if other != source]), source, "closer")
        elif shot.manner == "same camera":
            camera = self.camera(source, kind=self.pick(["main", "closer"]))
        else:
            camera, speed = self.camera(source, kind="other side"), min(speed, 0.6)
        start = self.rng.uniform(0, 2)
        return Scene("replay", min(14, shot.end - shot.start), lambda t: camera(start + t * speed, blend))

    def filler(self, seconds: float) -> Scene:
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
    scenes.write_video(target, frames, director.fps, crf=23, preset="superfast")
    return programme
