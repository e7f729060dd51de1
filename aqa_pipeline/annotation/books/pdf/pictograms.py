"""Telling the FIG's pictograms of the apparatus, which many scoring systems print in place of a name."""

import tomllib
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from aqa_pipeline.annotation.books.pdf.icons import Icon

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
