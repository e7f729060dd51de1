"""The small pictures that many scoring systems print in place of an apparatus's name."""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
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


_GRID = 24
_LEAST_LIKENESS = 0.8
_LEAST_FOR_VAULT = 0.85  # a T or a 1 in a logo comes close
_LEAST_LEAD = 0.08  # over the next likeliest apparatus
_MOST_STRETCH = 1.3


def apparatus_pictured(icon: Icon) -> str:
    """Empty unless the icon is clearly one of them."""
    aspect = icon.ink.shape[1] / icon.ink.shape[0]
    if icon.ink.mean() > 0.93:  # any blot is a filled square, but the floor's has a frame
        return "FX" if icon.framed and 0.85 < aspect < 1.15 else ""
    pattern = _pattern_of(icon.ink)
    likeness: dict[str, float] = {}
    for code, drawn_aspect, drawn in _drawings():
        fits = 1 / _MOST_STRETCH < aspect / drawn_aspect < _MOST_STRETCH
        likeness[code] = max(likeness.get(code, 0), float(pattern @ drawn) if fits else 0)
    second, best = sorted(likeness, key=likeness.__getitem__)[-2:]
    least = _LEAST_FOR_VAULT if best == "VT" else _LEAST_LIKENESS
    return best if likeness[best] >= max(least, likeness[second] + _LEAST_LEAD) else ""


def _drawing_of(strokes: list[list[float]]) -> np.ndarray:
    """The ink of an entry of pictograms.toml."""
    sheet = np.zeros((140, 140), np.uint8)
    for width, *numbers in strokes:
        if len(numbers) == 3:
            x, y, radius = map(int, numbers)
            cv2.circle(sheet, (x + 20, y + 20), radius, 1, int(width))
        else:
            cv2.polylines(sheet, [np.array(numbers, np.int32).reshape(-1, 2) + 20], False, 1, int(width))
    x, y, w, h = cv2.boundingRect(sheet)
    return sheet[y : y + h, x : x + w] > 0


@cache
def _drawings() -> list[tuple[str, float, np.ndarray]]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    inks = [(code, _drawing_of(strokes)) for code, versions in entries.items() for strokes in versions]
    inks += [(code, ink[:, ::-1]) for code, ink in inks]
    return [(code, ink.shape[1] / ink.shape[0], _pattern_of(ink)) for code, ink in inks]


def _pattern_of(ink: np.ndarray) -> np.ndarray:
    """The product of two patterns is their correlation."""
    small = cv2.resize(ink.astype(np.float32), (_GRID, _GRID), interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(small, (0, 0), 0.9).ravel()
    centred = blurred - blurred.mean()
    return centred / np.linalg.norm(centred)
