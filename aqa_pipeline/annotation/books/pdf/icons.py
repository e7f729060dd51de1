"""Finding the small pictures on a part of a page."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import cv2
import numpy as np
import pypdfium2 as pdfium

from aqa_pipeline.annotation.books.documents import bounded_scale
from aqa_pipeline.annotation.books.pdf.words import Box

_PIXELS_PER_POINT = 4
_SMALLEST_POINTS, _LARGEST_POINTS = 7, 80
_WIDEST_GAP_POINTS = 4  # between two strokes of one icon
_LIGHTEST_INK = 150


class Icon(NamedTuple):
    left: float
    right: float
    y: float  # of its middle
    ink: np.ndarray  # boolean, without frame or margin
    framed: bool


def icons_in(document: pdfium.PdfDocument, page: int, top: float, bottom: float, words: Iterable[Box]) -> list[Icon]:
    """The dark drawings that stand wholly between two heights, clear of the words."""
    with closing(document[page - 1]) as sheet:
        height, scale = sheet.get_height(), bounded_scale(sheet, _PIXELS_PER_POINT)
        top, bottom = max(top, 0), min(bottom, height)
        if (bottom - top) * scale < _SMALLEST_POINTS * _PIXELS_PER_POINT:
            return []
        grey = sheet.render(scale=scale, crop=(0, height - bottom, 0, top), grayscale=True).to_numpy()
        grey = grey.reshape(grey.shape[:2]).copy()
    for box in words:
        x0, y0, x1, y1 = np.maximum(0, (np.subtract(box, (0, top, 0, top)) * scale).astype(int))
        grey[y0:y1, x0:x1] = 255
    strokes = _without_rules(grey < _LIGHTEST_INK, scale)
    return [
        Icon(
            x / scale,
            (x + w) / scale,
            top + (y + h / 2) / scale,
            strokes[y : y + h, x : x + w] > 0,
            _is_framed(grey, x, y, w, h),
        )
        for x, y, w, h in _clusters(strokes, scale)
        if max(w, h) >= _SMALLEST_POINTS * scale and y > 0 and y + h < len(strokes)
    ]


def _without_rules(ink: np.ndarray, scale: float) -> np.ndarray:
    """The ink that is neither a table's rule nor an icon's frame."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    strokes = np.zeros(ink.shape, np.uint8)
    for label, (x, y, w, h, _) in enumerate(stats[1:].tolist(), 1):
        if min(w, h) >= 0.5 * scale and max(w, h) <= _LARGEST_POINTS * scale:
            shape = labels[y : y + h, x : x + w] == label
            strokes[y : y + h, x : x + w] |= _unframed(shape) if min(w, h) >= _SMALLEST_POINTS * scale else shape
    return strokes


def _unframed(shape: np.ndarray) -> np.ndarray:
    """A drawing may touch its frame."""
    corner = min(shape.shape) // 8 + 1
    sides = [np.rot90(shape, turns)[:corner] for turns in range(4)]
    if shape.mean() > 0.8 or not all(side.any(axis=0).mean() > 0.9 and side.mean(axis=1).max() > 0.7 for side in sides):
        return shape
    inside = shape.copy()
    for turns, side in enumerate(sides):
        turned = np.rot90(inside, turns)
        turned[: np.flatnonzero(side.mean(axis=1) > 0.7)[-1] + 2] = False
        turned[:corner, :corner] = False
    return inside


def _clusters(strokes: np.ndarray, scale: float) -> Iterator[tuple[int, int, int, int]]:
    reach = max(1, round(_WIDEST_GAP_POINTS * scale))
    joined = cv2.dilate(strokes, np.ones((reach, reach), np.uint8))
    for x, y, w, h, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
        left, top, width, height = cv2.boundingRect(strokes[y : y + h, x : x + w])
        yield x + left, y + top, width, height


def _is_framed(grey: np.ndarray, x: int, y: int, w: int, h: int) -> bool:
    """Whether there is white paper on each side, and a line close beyond it."""
    row, column, reach = grey[y + h // 2], grey[:, x + w // 2], max(w, h) // 2
    rays = row[:x][::-1], row[x + w :], column[:y][::-1], column[y + h :]
    return all((np.diff(ray[:reach].astype(int)) < -30).any() for ray in rays)
