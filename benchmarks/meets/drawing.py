"""A project of generated broadcasts: a drawn athlete and drawn captions over real footage."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random

import cv2
import matplotlib
import numpy as np
import yaml
from PIL import Image, ImageDraw, ImageFont

from aqa_pipeline.base.records import Score
from aqa_pipeline.base.tables import write_records, write_rows
from benchmarks.broadcast_scenes import TRANSITIONS, load_footage, view, write_video
from benchmarks.data import real_data
from benchmarks.meets.script import Caption, Script, Shot, write_script

Picture = Callable[[float], np.ndarray]  # from seconds since a scene began

_FPS = 15
_CLIPS_PER_VIDEO = 12
_LONGEST_PAUSE = 70  # seconds; longer ones are cut to this, which is more than align-scores looks at
_WIPE_SECONDS = 0.6
_SIZES = ((640, 360), (640, 360), (854, 480), (480, 360))
_FONTS = [
    str(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / f"{name}.ttf")
    for name in ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono-Bold", "DejaVuSerif-Bold", "STIXGeneralBol")
]
_COLOURS = [
    ((15, 25, 90, 255), "white"),
    ((240, 240, 235, 255), (20, 20, 60)),
    ((0, 0, 0, 150), (255, 220, 60)),
    ((150, 20, 40, 220), "white"),
    ((0, 0, 0, 0), "white"),  # outlined text straight on the picture
]
_font = cache(ImageFont.truetype)


def make_project(folder: Path, seed: str, videos: int, *, bibs_alone: bool = False) -> dict[str, tuple[Script, Shot]]:
    """Write the project, keeping videos that are already there, and return the truth by clip id.

    With `bibs_alone`, every clip is a routine that shows its bib, and there are no captions and hardly any pauses.
    """
    longest_pause = 1 if bibs_alone else _LONGEST_PAUSE
    truth, competitions = {}, []
    for number in range(videos):
        name, rng = f"meet{number}", Random(f"{seed} pixels {number}")
        script = write_script(rng, "VT", _CLIPS_PER_VIDEO, longest_pause, fewest_quick=4)
        if bibs_alone:
            kept = [shot for shot in script.shots if shot.manner != "listed twice"]
            script.shots = [replace(shot, replay_of=None, manner="", is_wiped=False, bib_shown=True) for shot in kept]
            script.captions = []
        shots = {f"{name}-{index:02}": shot for index, shot in enumerate(script.shots)}
        write_rows(
            folder / f"{name}-clips.csv",
            ["clip_id", "start", "end"],
            [{"clip_id": k, **vars(s)} for k, s in shots.items()],
        )
        write_records(
            folder / f"{name}-scores.csv", Score, [s.model_copy(update={"score_id": ""}) for s in script.book]
        )
        if not (folder / f"{name}.mp4").is_file():
            frames = _frames(rng, script, _SIZES[number % len(_SIZES)], min(60, longest_pause))
            write_video(folder / f"{name}.mp4", frames, _FPS, crf=rng.randrange(26, 35), preset="ultrafast")
        truth |= {key: (script, shot) for key, shot in shots.items()}
        video = {"path": f"{name}.mp4", "clips": f"{name}-clips.csv", "apparatus": "VT", "stage": script.stage}
        competitions.append({"id": name, "results": [f"{name}-scores.csv"], "videos": [video]})
    (folder / "data_manifest.yaml").write_text(yaml.safe_dump({"name": "meets", "competitions": competitions}))
    return truth


def _frames(rng: Random, script: Script, size: tuple[int, int], tail: float) -> Iterator[np.ndarray]:
    font, colours = _font(rng.choice(_FONTS), round(size[1] * rng.uniform(0.036, 0.055))), rng.choice(_COLOURS)
    panels = [(caption, _panel(caption, font, colours)) for caption in script.captions]
    shots = [shot for shot in script.shots if shot.manner != "listed twice"]
    seeds = {shot: rng.random() for shot in script.shots}
    scenes = {shot: _scene_of(shot, seeds, size) for shot in shots}
    pause = cache(lambda number: _background(Random(f"{seeds[shots[0]]} {number}"), size))
    for seconds in np.arange(0, max(shot.end for shot in shots) + tail, 1 / _FPS):
        shot = next((shot for shot in shots if shot.start - _WIPE_SECONDS * shot.is_wiped <= seconds < shot.end), None)
        frame = scenes[shot](max(0, seconds - shot.start)) if shot else pause(seconds // 9)(seconds % 9)
        if shot and seconds < shot.start:
            frame = TRANSITIONS["logo"](
                pause(seconds // 9)(seconds % 9), frame, 1 - (shot.start - seconds) / _WIPE_SECONDS
            )
        for caption, panel in panels:
            if (opacity := min(seconds - caption.first, caption.last - seconds) / 0.15) > 0:
                y = {"lower": 0.93 * size[1] - len(panel) / 2, "upper": 0.05 * size[1] + len(panel) / 2}
                _paste(frame, panel, size[0] / 2, y.get(caption.place, size[1] / 2.1), min(1, opacity))
        yield frame


def _background(rng: Random, size: tuple[int, int]) -> Picture:
    """A part of a real excerpt, or a pan over one of its frames."""
    footage = load_footage(rng.choice(sorted((real_data() / "video").glob("finegym_*.gif"))))
    skipped = 2 if footage.seconds > 7 else 0  # vt_02 begins with a caption of its own
    span, offset = footage.seconds - skipped - 0.2, rng.uniform(0, 9)
    zoom, across, down, is_mirrored = rng.uniform(1.1, 1.8), rng.random(), rng.random(), rng.random() < 0.5
    speed = None if rng.random() < 0.7 else rng.choice([0, 0.3, 0.8])

    def picture(seconds: float) -> np.ndarray:
        moment = skipped + abs((offset + (seconds if speed is None else 0)) % (2 * span) - span)
        pan = across if speed is None else 0.5 + 0.5 * np.sin(offset + speed * seconds)
        return view(footage.at(moment, blend=True), size, zoom, pan, down, is_mirrored)

    return picture


def _scene_of(shot: Shot, seeds: dict[Shot, float], size: tuple[int, int]) -> Picture:
    """A drawn torso. Its bib faces the camera once or twice for a third of a second or more, often blurred."""
    source = shot.replay_of if shot.manner in ("same camera", "mirrored and slowed") else shot
    rng, own, (width, height) = Random(seeds[source]), Random(seeds[shot] + 1), size
    background, colour = _background(rng, size), tuple(Random(shot.athlete.bib).choices(range(30, 220), k=3))
    phase, pace, spin = rng.uniform(0, 6), rng.uniform(0.4, 1.2), rng.uniform(-75, 75)
    turn, font = own.choice([0, 0, 0, 90, 180, 270]) + own.uniform(-15, 15), own.choice(_FONTS)
    bib = Image.fromarray(_plate(shot.athlete.bib, font, height * own.uniform(0.04, 0.065)))
    starts = [own.uniform(0, shot.end - shot.start - 0.7) for _ in range(own.choice([1, 1, 2]) * shot.bib_shown)]
    glimpses = [(first, first + own.uniform(0.33, 0.7)) for first in starts]
    board = _plate(shot.board, font, height * own.uniform(0.04, 0.1), own) if shot.board else None
    place = width * own.uniform(0.2, 0.8), height * own.uniform(0.2, 0.45)
    speed = own.choice([0.3, 0.5]) if shot.manner == "mirrored and slowed" else 1

    def picture(seconds: float) -> np.ndarray:
        moment = np.floor(seconds * speed * _FPS) / _FPS if speed == 0.3 else seconds * speed  # 0.3 repeats frames
        frame = background(moment)
        x, y = width * (0.5 + 0.3 * np.sin(phase + moment * pace)), height * (0.5 + 0.1 * np.sin(moment * pace * 3))
        cv2.ellipse(frame, ((x, y), (height * 0.17, height * 0.36), -spin * moment), colour, -1, cv2.LINE_AA)
        if speed < 1:
            frame, x = np.ascontiguousarray(frame[:, ::-1]), width - x
        for first, last in glimpses:
            if first <= seconds < last:
                turned = np.asarray(bib.rotate(turn + spin * (seconds - first), Image.Resampling.BICUBIC, expand=True))
                smear = max(1, round(own.choice([0, 0, 0.004, 0.008, 0.014]) * height))
                _paste(frame, cv2.GaussianBlur(cv2.blur(turned, (smear, 1)), (0, 0), height / 600), x, y)
        return frame if board is None else _paste(frame, board, *place)

    return picture


def _plate(number: str, font_file: str, text_height: float, board_rng: Random | None = None) -> np.ndarray:
    font = _font(font_file, round(text_height))
    ground, ink = ("black", "yellow") if board_rng and board_rng.random() < 0.5 else ((235, 235, 235), "black")
    plate = Image.new("RGBA", (round(font.getlength(number) + 0.6 * font.size), round(1.35 * font.size)), ground)
    ImageDraw.Draw(plate).text((plate.width / 2, plate.height / 2), number, ink, font, anchor="mm")
    return np.asarray(plate)


def _panel(caption: Caption, font: ImageFont.FreeTypeFont, colours: tuple) -> np.ndarray:
    (ground, ink), gap, pitch = colours, 1.3 * font.size, round(1.45 * font.size)
    width = round(max(sum(font.getlength(cell) + gap for cell in row) for row in caption.rows))
    panel = Image.new("RGBA", (width, pitch * len(caption.rows)), ground)
    for index, row in enumerate(caption.rows):
        space = (width - sum(map(font.getlength, row))) / len(row)
        x = space / 2
        for cell in row:
            outline = {"stroke_width": 1 + font.size // 20, "stroke_fill": "black"} if not ground[3] else {}
            ImageDraw.Draw(panel).text((x, pitch * (index + 0.5)), cell, ink, font, anchor="lm", **outline)
            x += font.getlength(cell) + space
    return np.asarray(panel)


def _paste(frame: np.ndarray, rgba: np.ndarray, x: float, y: float, opacity: float = 1.0) -> np.ndarray:
    """Centred at (x, y), and moved inside the frame if need be."""
    rgba = rgba[: frame.shape[0], : frame.shape[1]]
    height, width = rgba.shape[:2]
    left = min(max(0, round(x - width / 2)), frame.shape[1] - width)
    top = min(max(0, round(y - height / 2)), frame.shape[0] - height)
    under, alpha = frame[top : top + height, left : left + width], rgba[..., 3] * np.float32(opacity / 255)
    under[:] = cv2.blendLinear(np.ascontiguousarray(rgba[..., :3]), under, alpha, 1 - alpha)
    return frame
