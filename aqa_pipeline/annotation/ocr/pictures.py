"""Frames as the matcher takes them, looking at part of one, and drawing what was read for a reviewer."""

import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from aqa_pipeline.annotation.ocr.engines import OcrEngine
from aqa_pipeline.annotation.ocr.readings import Picture

_MOST_PIXELS = 1280 * 720
_FRAME_SIZE = (512, 384)
_DETAIL_SIZE = (640, 128)


class Footage(Protocol):
    """An open video."""

    width: int
    height: int
    frame_times: np.ndarray

    def frames_at(
        self, indices: Iterable[int], size: tuple[int, int] | None = None, *, skip_damaged: bool = False
    ) -> Iterator[tuple[int, float, np.ndarray]]: ...


class Frame(NamedTuple):
    seconds: float
    pixels: np.ndarray


def ticks(start: float, end: float, per_second: float) -> np.ndarray:
    """Evenly spaced times. Neighbouring clips get the same ones where they overlap."""
    return np.arange(np.ceil(start * per_second), end * per_second) / per_second


def sample(footage: Footage, times: np.ndarray) -> Iterator[Frame]:
    """The first frame from each of these times on, no larger than 720p."""
    indices = np.unique(np.searchsorted(footage.frame_times, times - 0.001))
    shrink = min(1.0, (_MOST_PIXELS / (footage.width * footage.height)) ** 0.5)
    size = round(footage.width * shrink), round(footage.height * shrink)
    wanted = indices[indices < len(footage.frame_times)].tolist()
    for _, seconds, pixels in footage.frames_at(wanted, size, skip_damaged=True):
        yield Frame(round(seconds, 3), pixels)


class Area(NamedTuple):
    """Whole pixels."""

    left: int
    top: int
    right: int
    bottom: int

    def of(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : self.bottom, self.left : self.right]


def area_around(points: np.ndarray, margin: float, image: np.ndarray) -> Area:
    """The box of some (x, y) points and a margin, kept inside the image and never empty."""
    size = np.array(image.shape[1::-1])
    low = np.clip(np.floor(points.min(axis=0) - margin), 0, size - 1)
    high = np.clip(np.ceil(points.max(axis=0) + margin), low + 1, size)
    return Area(*low.astype(int).tolist(), *high.astype(int).tolist())


def short_side(image: np.ndarray) -> int:
    return int(min(image.shape[:2]))


def sides_of(outline: np.ndarray) -> tuple[float, float]:
    """The shorter side, then the longer."""
    short, long = sorted(float(np.linalg.norm(outline[corner] - outline[0])) for corner in (1, 3))
    return short, long


def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinks = height < image.shape[0]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def grey(image: np.ndarray, scale: float) -> np.ndarray:
    height, width = image.shape[:2]
    return resized(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), max(1, round(width * scale)), max(1, round(height * scale)))


def text_in(ocr: OcrEngine, image: np.ndarray, area: Area, scale: float) -> list[np.ndarray]:
    """Outlines of the text in an area that is searched at about `scale`, in the image's own pixels."""
    part = area.of(image)
    size = np.array(part.shape[1::-1])
    searched = np.maximum(1, np.round(size * scale / 32)).astype(int) * 32  # detectors work in such steps
    outlines = ocr.detect(resized(part, *searched.tolist()))
    return [outline * size / searched + (area.left, area.top) for outline in outlines]


def draw(footage: Footage, picture: Picture) -> tuple[bytes, bytes]:
    """As JPEG: the frame with what was read marked and enlarged beneath it, and that part alone."""
    frame = next(sample(footage, np.minimum([picture.seconds], footage.frame_times[-1])), None)
    full = Image.fromarray(frame.pixels) if frame else Image.new("RGB", _FRAME_SIZE)
    small = ImageOps.contain(full, _FRAME_SIZE, Image.Resampling.BILINEAR)
    if not (frame and picture.box):
        return _jpeg(small), _jpeg(ImageOps.contain(small, _DETAIL_SIZE))
    corners = np.reshape(picture.box, (2, 2)) * full.height
    area = area_around(corners, full.height / 40, frame.pixels)
    ImageDraw.Draw(small).rectangle([side * small.width / full.width for side in area], outline="yellow", width=2)
    strip = ImageOps.contain(full.crop(area), (small.width, _DETAIL_SIZE[1]))
    sheet = Image.new("RGB", (small.width, small.height + strip.height))
    sheet.paste(small)
    sheet.paste(strip, ((small.width - strip.width) // 2, small.height))
    return _jpeg(sheet), _jpeg(ImageOps.contain(full.crop(area), _DETAIL_SIZE))


def _jpeg(image: Image.Image) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=75)
    return encoded.getvalue()
