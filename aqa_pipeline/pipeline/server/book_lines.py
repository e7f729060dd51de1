"""A score's place in its book, as a picture that a person can check it against."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pypdfium2 as pdfium
from PIL import Image, ImageDraw

from aqa_pipeline.annotation.books.documents import bounded_scale, open_pdf
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.records import Score

_PIXELS_PER_POINT = 3
_MARGIN_POINTS = 2
_HEADING_OVERHANG_POINTS = 12  # a heading may be wider than the numbers under it
_WIDEST_GAP_POINTS = 7
_FLAT_LEVELS = 24  # neighbouring columns of pixels that differ by less hold no print
_MARK, _CUT = (232, 100, 0), (150, 158, 170)


class _Box(NamedTuple):
    """In points from the page's top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, text: str) -> Self:
        try:
            return cls(*map(float, text.split()))
        except (TypeError, ValueError) as error:
            raise AqaError(f"'{text:.40}' is no place on a page. Run parse-results again.") from error

    def widened(self) -> "_Box":
        return _Box(*(edge + way * _MARGIN_POINTS for edge, way in zip(self, (-1, -1, 1, 1), strict=True)))

    def turned(self, turns: int, width: float, height: float) -> "_Box":
        """On a page of this size, once it has had so many quarter turns clockwise."""
        if not turns:
            return self
        return _Box(height - self.bottom, self.left, height - self.top, self.right).turned(turns - 1, height, width)


def page_image(book: Path, score: Score) -> Image.Image:
    """The score's whole page, with its cell marked."""
    with open_pdf(book) as document:
        page = _Page(document, score)
        return page.draw(_Box(0, 0, page.width, page.height))


def line_image(book: Path, score: Score, others: Iterable[Score] = (), *, headings: bool = True) -> Image.Image:
    """The score's line under its headings, with its cell marked.

    To leave room for large print, wide gaps are closed and the columns of `others` in its table are cut out.
    """
    with open_pdf(book) as document:
        page = _Page(document, score)
        boxes = [score.heading_box, score.box] if headings and score.heading_box else [score.box]
        rows = [page.place(box).widened() for box in boxes]
        left, right = min(row.left for row in rows), max(row.right for row in rows)
        strips = [page.draw(_Box(left, row.top, right, row.bottom)) for row in rows]
    width = min(strip.width for strip in strips)
    first, *rest = (np.asarray(strip)[:, :width] for strip in strips)
    pixels = np.vstack([first, *(part for strip in rest for part in (np.full((2, width, 3), _CUT, np.uint8), strip))])
    table = (score.source, score.page, score.heading_box)
    cells = [page.place(o.cell_box) for o in others if o.cell_box and (o.source, o.page, o.heading_box) == table]
    parts = []
    for start, end in _kept(page.cell, cells, max(left, 0), right):
        part = pixels[:, round((start - max(left, 0)) * page.scale) : round((end - max(left, 0)) * page.scale)]
        parts += [np.full((len(pixels), 3, 3), _CUT, np.uint8), _without_gaps(part, page.scale)]
    return Image.fromarray(np.hstack(parts[1:]))


class _Page:
    """A score's page, turned so that its headings are on top."""

    def __init__(self, document: pdfium.PdfDocument, score: Score) -> None:
        if not score.page or not 0 < score.page <= len(document):
            raise AqaError(f"{score.source} has no page {score.page}. Run parse-results again.")
        self._page = document[score.page - 1]
        self._size = self._page.get_size()
        self._turns = _turns(_Box.of(score.box), _Box.of(score.heading_box)) if score.heading_box else 0
        self.width, self.height = self._size[::-1] if self._turns % 2 else self._size
        self.scale = bounded_scale(self._page, _PIXELS_PER_POINT)
        self.cell = self.place(score.cell_box) if score.cell_box else None

    def place(self, box: str) -> _Box:
        return _Box.of(box).turned(self._turns, *self._size)

    def draw(self, area: _Box) -> Image.Image:
        crop = [max(0.0, edge) for edge in (area.left, self.height - area.bottom, self.width - area.right, area.top)]
        try:
            image = self._page.render(scale=self.scale, rotation=90 * self._turns, crop=crop).to_pil().convert("RGB")
        except ValueError as error:
            raise AqaError("The score's place is not on its page. Run parse-results again.") from error
        if self.cell:
            origin = (crop[0], crop[3]) * 2
            edges = [(edge - start) * self.scale for edge, start in zip(self.cell.widened(), origin, strict=True)]
            edges[1], edges[3] = edges[1] + self.scale, edges[3] - self.scale  # lines lie closer than columns
            ImageDraw.Draw(image, "RGBA").rectangle(edges, fill=(255, 200, 0, 50), outline=_MARK, width=3)
        return image


def _turns(line: _Box, headings: _Box) -> int:
    """Some books print a wide table sideways."""
    if headings.right - headings.left >= headings.bottom - headings.top:
        return 0 if headings.top <= line.top else 2
    return 1 if headings.left <= line.left else 3


def _kept(cell: _Box | None, cells: list[_Box], left: float, right: float) -> list[tuple[float, float]]:
    """The stretches of a line that say whose it is, and that hold this cell."""
    if cell is None:
        return [(left, right)]
    before = [other for other in cells if other.right < cell.left]
    after = [other.left for other in cells if other.left > cell.right]
    end = min(cell.right + _HEADING_OVERHANG_POINTS, min(after) - _MARGIN_POINTS) if after else right
    end = max(end, cell.right + _MARGIN_POINTS)
    if not before:
        return [(left, end)]
    start = max(cell.left - _HEADING_OVERHANG_POINTS, max(other.right for other in before) + _MARGIN_POINTS)
    return [(left, min(other.left for other in before) - _MARGIN_POINTS), (min(start, cell.left - _MARGIN_POINTS), end)]


def _without_gaps(pixels: np.ndarray, scale: float) -> np.ndarray:
    signed = pixels.astype(int)
    flat = np.abs(np.diff(signed, axis=1, prepend=signed[:, :1])).max(axis=(0, 2)) < _FLAT_LEVELS
    most = round(_WIDEST_GAP_POINTS * scale)
    runs = groupby(range(len(flat)), key=flat.__getitem__)
    return pixels[:, [column for is_flat, run in runs for column in list(run)[: most if is_flat else None]]]
