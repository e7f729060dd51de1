"""The frames of a generated broadcast."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.meets.script import Caption, Script, Shot

FPS = 25
_COLOURS = [
    ((15, 25, 90, 255), "white"),
    ((240, 240, 235, 255), (20, 20, 60)),
    ((0, 0, 0, 150), (255, 220, 60)),
    ((150, 20, 40, 220), "white"),
    ((0, 0, 0, 0), "white"),  # outlined text straight on the picture
]
_font = cache(ImageFont.truetype)


def frames_of(
    rng: Random, script: Script, footage: Sequence[list[np.ndarray]], fonts: Sequence[str], size: tuple[int, int]
) -> Iterator[np.ndarray]:
    font, colours = _font(rng.choice(fonts), round(size[1] * rng.uniform(0.036, 0.055))), rng.choice(_COLOURS)
    panels = [(caption, _panel(caption, font, colours)) for caption in script.captions]
    cuts = sorted({0, round(script.seconds * FPS), *(round(t * FPS) for s in script.shots for t in (s.start, s.end))})
    shots = {round(shot.start * FPS): shot for shot in script.shots}
    for first, stop in pairwise(cuts):
        shot = shots.get(first)
        board = (
            _plate(shot.board, rng.choice(fonts), size[1] * rng.uniform(0.04, 0.1), rng)
            if shot and shot.board
            else None
        )
        scene = _scene(rng, rng.choice(footage), stop - first, size, board)
        if shot:
            scene = _with_athlete(rng, scene, shot, stop - first, rng.choice(fonts))
        for index, frame in enumerate(scene, start=first):
            for caption, panel in panels:
                if (opacity := min(index / FPS - caption.first, caption.last - index / FPS) / 0.15) > 0:
                    y = {"lower": 0.93 * size[1] - len(panel) / 2, "upper": 0.05 * size[1] + len(panel) / 2}
                    _paste(frame, panel, size[0] / 2, y.get(caption.place, size[1] / 2.1), min(1, opacity))
            yield frame


def _scene(
    rng: Random, footage: list[np.ndarray], count: int, size: tuple[int, int], board: np.ndarray | None
) -> Iterator[np.ndarray]:
    """Real footage with a board that stays put, or a pan over one real frame with a board that is part of it."""
    width, height = size
    offset, x, y = rng.randrange(len(footage)), rng.uniform(0.2, 0.8), rng.uniform(0.2, 0.45)
    if rng.random() < 0.6:
        scaled = cache(lambda index: cv2.resize(footage[index], size, interpolation=cv2.INTER_CUBIC))
        for number in range(count):
            step = (offset + number * 2 // 5) % (2 * len(footage) - 2)
            frame = scaled(min(step, 2 * len(footage) - 2 - step)).copy()
            yield frame if board is None else _paste(frame, board, x * width, y * height)
        return
    wide = cv2.resize(footage[offset], (width * 4 // 3, height), interpolation=cv2.INTER_CUBIC)
    wide = wide if board is None else _paste(wide, board, x * wide.shape[1], y * height)
    speed = rng.choice([0, 0.01, 0.03, 0.06])
    for number in range(count):
        left = round(width / 6.1 * (1 + np.sin(offset + number * speed)))
        yield wide[:, left : left + width].copy()


def _with_athlete(rng: Random, scene: Iterator[np.ndarray], shot: Shot, count: int, font: str) -> Iterator[np.ndarray]:
    """A drawn torso. Its bib faces the camera once or twice for a third of a second or more, often blurred."""
    colour = tuple(rng.randrange(30, 220) for _ in range(3))
    phase, pace, spin = rng.uniform(0, 6), rng.uniform(0.015, 0.05), rng.uniform(-3, 3)
    turn, digits = rng.choice([0, 0, 0, 90, 180, 270]) + rng.uniform(-15, 15), rng.uniform(0.04, 0.065)
    lengths = [rng.randrange(8, 18) for _ in range(rng.choice([1, 1, 2]) * shot.bib_shown)]
    glimpses = [range(first := rng.randrange(count - length), first + length) for length in lengths]
    for number, frame in enumerate(scene):
        height, width = frame.shape[:2]
        x, y = width * (0.5 + 0.3 * np.sin(phase + number * pace)), height * (0.5 + 0.1 * np.sin(number * pace * 3))
        angle = turn + spin * (number - glimpses[0].start if glimpses else number)
        cv2.ellipse(frame, ((x, y), (height * 0.17, height * 0.36), -angle), colour, -1, cv2.LINE_AA)
        if any(number in glimpse for glimpse in glimpses):
            bib = Image.fromarray(_plate(shot.athlete.bib, font, height * digits))
            turned = np.asarray(bib.rotate(angle, Image.Resampling.BICUBIC, expand=True))
            smear = max(1, round(rng.choice([0, 0, 0.004, 0.008, 0.014]) * height))
            _paste(frame, cv2.GaussianBlur(cv2.blur(turned, (smear, 1)), (0, 0), height / 600), x, y)
        yield frame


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
