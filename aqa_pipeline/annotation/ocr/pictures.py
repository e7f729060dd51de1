"""Parts of a frame: enlarged for reading, and marked as evidence for reviewers."""

import io
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from aqa_pipeline.annotation.ocr.engines import OcrEngine
from aqa_pipeline.annotation.ocr.footage import Frame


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


_FRAME_SIZE = (512, 384)
_DETAIL_HEIGHT = 128


class Album:
    """The pictures of one clip, as JPEG by file name."""

    def __init__(self, stem: str) -> None:
        self._stem = stem
        self.pictures: dict[str, bytes] = {}

    def add(self, frame: Frame, area: Area | None = None) -> str:
        name = f"{self._stem}-{len(self.pictures)}.jpg"
        encoded = io.BytesIO()
        _draw(frame.pixels, area).save(encoded, "JPEG", quality=70)
        self.pictures[name] = encoded.getvalue()
        return name


def _draw(pixels: np.ndarray, area: Area | None) -> Image.Image:
    full = Image.fromarray(pixels)
    small = ImageOps.contain(full, _FRAME_SIZE, Image.Resampling.BILINEAR)
    if area is None:
        return small
    ImageDraw.Draw(small).rectangle([side * small.width / full.width for side in area], outline="yellow", width=2)
    detail = ImageOps.contain(full.crop(area), (small.width, _DETAIL_HEIGHT))
    sheet = Image.new("RGB", (small.width, small.height + detail.height))
    sheet.paste(small)
    sheet.paste(detail, ((small.width - detail.width) // 2, small.height))
    return sheet
