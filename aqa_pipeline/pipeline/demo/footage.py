"""Draws the demo's broadcast: a figure with a bib, a scoreboard, and captions."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import av
from PIL import Image, ImageDraw, ImageFont

from aqa_pipeline.base.files import atomic_path
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.pipeline.demo.meet import CAPTION_SECONDS, FPS, Routine

_WIDTH, _HEIGHT, _FLOOR = 640, 360, 270
_LEOTARDS = ("#c0392b", "#1f6fb2", "#1e8e5a", "#8e44ad", "#d9822b")
_SKIN = "#d9a77c"


def draw_broadcast(path: Path, routines: Sequence[Routine]) -> None:
    frames = round((routines[-1].end + CAPTION_SECONDS) * FPS)
    with atomic_path(path) as scratch, av.open(scratch, "w") as file, progress_bar("Drawing", frames) as advance:
        stream = file.add_stream("libx264", rate=FPS, options={"preset": "veryfast", "g": str(2 * FPS)})
        stream.width, stream.height, stream.pix_fmt = _WIDTH, _HEIGHT, "yuv420p"
        for image in _pictures(routines, frames):
            file.mux(stream.encode(av.VideoFrame.from_image(image)))
            advance(1)
        file.mux(stream.encode())


def _pictures(routines: Sequence[Routine], frames: int) -> Iterator[Image.Image]:
    for index in range(frames):
        now = index / FPS
        routine = next(routine for routine in reversed(routines) if now >= routine.start - CAPTION_SECONDS - 0.01)
        image = _arena(routine.apparatus).copy()
        if routine.start <= now < routine.end:
            _draw_athlete(image, routine, (now - routine.start) / (routine.end - routine.start))
        elif routine.has_captions and now < routine.end + CAPTION_SECONDS:
            _draw_caption(image, routine, with_score=now >= routine.end)
        yield image


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@cache
def _arena(apparatus: str) -> Image.Image:
    image = Image.new("RGB", (_WIDTH, _HEIGHT), "#27344d")
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, _FLOOR, _WIDTH, _HEIGHT), "#5b86b5")
    pen.text((12, 10), "SYNTHETIC FOOTAGE", "#8fa0bf", _font(15))
    pen.rectangle((540, 16, 624, 60), "#0b0f18")
    pen.text((582, 38), "247", "#ffd24a", _font(26), anchor="mm")  # a board with another athlete's number
    left, right = (290, 370) if apparatus == "VT" else (110, 530)
    pen.rounded_rectangle((left, _FLOOR - 34, right, _FLOOR - 22), 5, "#e0c08a")
    for leg in (left + 20, right - 26):
        pen.rectangle((leg, _FLOOR - 22, leg + 6, _FLOOR), "#c9ced6")
    return image


def _draw_athlete(image: Image.Image, routine: Routine, progress: float) -> None:
    """She jumps higher for a higher D, and wobbles more for a lower E."""
    figure = Image.new("RGBA", (200, 200))
    pen = ImageDraw.Draw(figure)
    swing = 24 * math.sin(progress * 18)
    for side in (-1, 1):
        pen.line((100 + side * 26, 68, 100 + side * 62, 56 + side * swing), _SKIN, 9)
        pen.line((100 + side * 14, 128, 100 + side * (24 + swing / 2), 186), _SKIN, 11)
    pen.ellipse((84, 22, 116, 56), "#4a2f1d")
    pen.rounded_rectangle((68, 56, 132, 134), 14, _LEOTARDS[routine.athlete.bib % len(_LEOTARDS)])
    if routine.bib_shows:
        pen.rectangle((72, 76, 128, 108), "white")
        pen.text((100, 92), str(routine.athlete.bib), "black", _font(26), anchor="mm")
    flight = min(1.0, max(0.0, (progress - 0.55) / 0.3))
    turn = -360 * flight + 5 * (10 - routine.e) * math.sin(progress * 25)
    height = 9 * routine.d * math.sin(math.pi * flight) + (34 if routine.apparatus == "BB" else 0)
    figure = figure.rotate(turn, Image.Resampling.BICUBIC)
    image.paste(figure, (round(40 + 360 * progress), round(_FLOOR - 186 - height)), figure)


def _draw_caption(image: Image.Image, routine: Routine, *, with_score: bool) -> None:
    pen = ImageDraw.Draw(image)
    pen.rectangle((70, 282, 570, 346 if with_score else 314), "#101828")
    pen.text((84, 287), routine.athlete.country, "#ffd24a", _font(21))
    pen.text((150, 287), routine.athlete.name, "white", _font(21))
    if with_score:
        pen.text((84, 317), f"D {routine.d:.3f}", "white", _font(21))
        pen.text((190, 317), f"E {routine.e:.3f}", "white", _font(21))
        pen.text((296, 317), f"Pen -{routine.penalty:.1f}" if routine.penalty else "", "white", _font(21))
        pen.text((420, 317), f"Total {routine.total:.3f}", "white", _font(21))
