"""The small pictures that many scoring systems print in place of an apparatus's name.

Common pictograms are sketched in icons.toml. The user names any other, and an icon's name is a tiny picture of it,
so that it is known again at another size or in another book.
"""

import base64
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pypdfium2 as pdfium

from aqa_pipeline.annotation.books.pdf.pages import bounded_scale
from aqa_pipeline.annotation.books.pdf.words import Box, Page
from aqa_pipeline.base.files import write_bytes

_PIXELS_PER_POINT = 4
_SMALLEST_POINTS, _LARGEST_POINTS = 7, 80
_WIDEST_GAP_POINTS = 4  # between two strokes of one icon
_LIGHTEST_INK = 150
_MOST_NEIGHBOURS = 20  # that a stroke is tried with; a photograph has thousands
_GRID = 24
_LEAST_LIKENESS = 0.8
_LEAST_FOR_VAULT = 0.85  # a T or a 1 in a logo comes close
_LEAST_LEAD = 0.08  # over the next likeliest apparatus
_MOST_STRETCH = 1.3
_MOST_CHANGE = 14  # of the 64 levels in a name, between two printings of one icon

Rectangle = tuple[int, int, int, int]  # left, top, width and height in pixels


@dataclass(eq=False)
class Icon:
    page: int
    box: Box
    grey: np.ndarray
    ink: np.ndarray  # boolean, without frame or margin
    framed: bool

    @property
    def left(self) -> float:
        return self.box[0]

    @property
    def right(self) -> float:
        return self.box[2]

    @property
    def y(self) -> float:
        return (self.box[1] + self.box[3]) / 2

    @property
    def name(self) -> str:
        """Its proportions in one byte, and its darkness on a grid of 8 by 8 in two bits each."""
        small = cv2.resize(255 - self.grey.astype(np.float32), (8, 8), interpolation=cv2.INTER_AREA)
        levels = np.rint(3 * small / max(small.max(), 1)).astype(np.uint8)
        aspect = np.clip(128 + 40 * np.log2(self.grey.shape[1] / self.grey.shape[0]), 0, 255)
        packed = bytes([int(aspect)]) + np.packbits(np.unpackbits(levels[..., None], axis=2)[..., 6:]).tobytes()
        return base64.b32encode(packed).decode().rstrip("=").lower()


class Icons:
    """Those of one book. `names` gives the apparatus of the icons that the user has named."""

    def __init__(self, document: pdfium.PdfDocument, pages: Sequence[Page], names: Mapping[str, str]) -> None:
        self._document, self._names = document, names
        self.lines = {page.number: page.lines for page in pages}

    def between(self, page: int, top: float, bottom: float) -> list[Icon]:
        """The dark drawings that stand wholly between two heights, clear of the words."""
        with closing(self._document[page - 1]) as sheet:
            height, scale = sheet.get_height(), bounded_scale(sheet, _PIXELS_PER_POINT)
            top, bottom = max(top, 0), min(bottom, height)
            if (bottom - top) * scale < _SMALLEST_POINTS * _PIXELS_PER_POINT:
                return []
            grey = sheet.render(scale=scale, crop=(0, height - bottom, 0, top), grayscale=True).to_numpy()
            grey = grey.reshape(grey.shape[:2]).copy()
        empty = _empty_frames(grey, scale)
        for word in (word for line in self.lines[page] for word in line.words if top < word.box[3]):
            if len(word.text) > 2 or word.box[3] - word.box[1] < 2 * word.size:  # else OCR took an icon for letters
                x0, y0, x1, y1 = (max(0, int(edge * scale)) for edge in np.subtract(word.box, (0, top) * 2))
                grey[y0:y1, x0:x1] = 255
        strokes = _without_rules(grey < _LIGHTEST_INK, scale)
        icons = []
        for x, y, w, h in _clusters(strokes, scale) + empty:
            if max(w, h) >= _SMALLEST_POINTS * scale and min(w, h) > 1.5 * scale and 0 < y < len(strokes) - h:
                box = x / scale, top + y / scale, (x + w) / scale, top + (y + h) / scale
                area = np.s_[y : y + h, x : x + w]
                icons.append(Icon(page, box, grey[area].copy(), strokes[area] > 0, _is_framed(grey, x, y, w, h)))
        return icons

    def named(self, icon: Icon) -> str:
        """The apparatus that the user has given it, if any."""
        return self._names.get(_alike(icon.name, self._names), "") if self._names else ""

    def pictures(self, icons: Iterable[Icon]) -> dict[str, str]:
        """Of each distinct one, by its name: a PNG in base 64."""
        found: dict[str, str] = {}
        for icon in icons:
            if not _alike(icon.name, found):
                with closing(self._document[icon.page - 1]) as sheet:
                    (width, height), (left, top, right, bottom) = sheet.get_size(), icon.box
                    crop = [max(0, margin - 8) for margin in (left, height - bottom, width - right, top)]
                    picture = sheet.render(scale=_PIXELS_PER_POINT, crop=crop).to_numpy()
                    found[icon.name] = base64.b64encode(cv2.imencode(".png", picture)[1].tobytes()).decode()
        return found


def write_icons(pictures: Iterable[Mapping[str, str]], folder: Path) -> list[str]:
    """Write each distinct one of some readings' unknown icons as `folder`/NAME.png, and return the names."""
    names: list[str] = []
    for name, picture in (item for of_book in pictures for item in of_book.items()):
        if not _alike(name, names):
            names.append(name)
            write_bytes(folder / f"{name}.png", base64.b64decode(picture))
    return names


def _alike(name: str, others: Iterable[str]) -> str:
    """The one of the others that is the name of the same picture, if any."""

    def unpacked(text: str) -> tuple[int, np.ndarray]:
        aspect, *levels = base64.b32decode(text.upper() + "====")
        return aspect, np.unpackbits(np.array(levels, np.uint8)).reshape(-1, 2) @ [2, 1]

    aspect, levels = unpacked(name)
    found = ((other, *unpacked(other)) for other in others)
    distances = {other: np.square(levels - theirs).sum() for other, width, theirs in found if abs(width - aspect) < 8}
    nearest = min(distances, key=distances.__getitem__, default="")
    return nearest if distances.get(nearest, 0) <= _MOST_CHANGE else ""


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


def _clusters(strokes: np.ndarray, scale: float) -> list[Rectangle]:
    """Strokes that nearly touch; and with them those that leave the whole no larger, as two clubs do."""
    reach = max(1, round(_WIDEST_GAP_POINTS * scale))
    joined = cv2.dilate(strokes, np.ones((reach, reach), np.uint8))
    found: list[Rectangle] = []
    for x, y, w, h, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
        left, top, w, h = cv2.boundingRect(strokes[y : y + h, x : x + w])
        x, y = x + left, y + top
        for other in found[-_MOST_NEIGHBOURS:]:
            both = cv2.boundingRect(
                np.array([(x, y), (x + w - 1, y + h - 1), other[:2], np.add(other[:2], other[2:]) - 1])
            )
            if max(both[2:]) <= 1.2 * max(w, h, *other[2:]) <= _LARGEST_POINTS * scale / 2:
                found.remove(other)
                x, y, w, h = both
        found.append((x, y, w, h))
    return found


def _empty_frames(grey: np.ndarray, scale: float) -> list[Rectangle]:
    """Some books show one for a routine without apparatus."""
    blanks = cv2.connectedComponentsWithStats((grey > 230).astype(np.uint8), connectivity=4)[2][1:].tolist()
    squares = ((x, y, w, h) for x, y, w, h, area in blanks if area > 0.98 * w * h and 0.9 < w / h < 1.1)
    return [(x - 2, y - 2, w + 4, h + 4) for x, y, w, h in squares if x > 1 and 12 < w / scale < _LARGEST_POINTS / 2]


def _without_edges(ink: np.ndarray) -> np.ndarray:
    """A thin frame may show on only some of its sides."""
    inside = ink.copy()
    for turns in range(4):
        turned, depth = np.rot90(inside, turns), max(ink.shape) // 16 + 1
        if (lines := np.flatnonzero(np.rot90(ink, turns)[:depth].mean(axis=1) > 0.75)).size and lines[-1] < depth - 1:
            turned[: lines[-1] + 1] = False
    x, y, w, h = cv2.boundingRect(inside.astype(np.uint8))
    return inside[y : y + h, x : x + w]


def _is_framed(grey: np.ndarray, x: int, y: int, w: int, h: int) -> bool:
    """Whether there is white paper on each side, and a line close beyond it."""
    row, column, reach = grey[y + h // 2], grey[:, x + w // 2], max(w, h) // 2
    rays = row[:x][::-1], row[x + w :], column[:y][::-1], column[y + h :]
    return all((np.diff(ray[:reach].astype(int)) < -30).any() for ray in rays)


def apparatus_pictured(icon: Icon) -> str:
    """Empty unless the icon is clearly one of the sketches."""
    likeness = dict.fromkeys((code for code, *_ in _sketches()), 0.0)
    for ink in (each for each in (icon.ink, _without_edges(icon.ink)) if each.any()):
        aspect = ink.shape[1] / ink.shape[0]
        if ink.mean() > 0.93:  # any blot is a filled square, but the floor's has a frame
            return "FX" if (icon.framed or ink.size < icon.ink.size) and 0.85 < aspect < 1.15 else ""
        pattern = _pattern_of(ink)
        for code, drawn_aspect, drawn in _sketches():
            if 1 / _MOST_STRETCH < aspect / drawn_aspect < _MOST_STRETCH:
                likeness[code] = max(likeness[code], float(pattern @ drawn))
    second, best = sorted(likeness, key=likeness.__getitem__)[-2:]
    least = _LEAST_FOR_VAULT if best == "VT" else _LEAST_LIKENESS
    return best if likeness[best] >= max(least, likeness[second] + _LEAST_LEAD) else ""


def _drawing_of(strokes: list[list[int]]) -> np.ndarray:
    """The ink of an entry of icons.toml."""
    sheet = np.zeros((140, 140), np.uint8)
    for width, *numbers in strokes:
        if len(numbers) % 2:
            x, y, radius, *oval = numbers
            cv2.ellipse(sheet, (x + 20, y + 20), (radius, oval[0] if oval else radius), sum(oval[1:]), 0, 360, 1, width)
        elif width < 0:
            cv2.fillPoly(sheet, [np.array(numbers, np.int32).reshape(-1, 2) + 20], 1)
        else:
            cv2.polylines(sheet, [np.array(numbers, np.int32).reshape(-1, 2) + 20], False, 1, width)
    x, y, w, h = cv2.boundingRect(sheet)
    return sheet[y : y + h, x : x + w] > 0


@cache
def _sketches() -> list[tuple[str, float, np.ndarray]]:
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
