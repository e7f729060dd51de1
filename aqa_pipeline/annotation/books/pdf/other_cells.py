"""The cells that do not add up, lack a number or hold no score. They stand as those that add up do."""

from collections.abc import Iterator
from itertools import product

from aqa_pipeline.annotation.books.pdf.cells import Cell, thousandths
from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.sums import HIGHEST_TOTAL
from aqa_pipeline.annotation.books.pdf.words import Span, Word, aligned, columns_of, middle, overlap, span_of

_SLOTS = ("total", "d", "e")


def with_the_rest(cells: list[Cell], numbers: list[Word], headings: Headings) -> list[Cell]:
    """All of the panel's cells, with their lanes numbered."""
    free = _Free(numbers, cells, headings)
    cells = cells + list(free.cells_beside(cells))
    columns = columns_of(cell.words[0] for cell in cells)
    lanes = sorted(set(columns.values()))
    for cell in cells:
        cell.lane = lanes.index(columns[cell.words[0]])
    models = [[cell for cell in cells if cell.lane == lane] for lane in range(len(lanes))]
    for least, model in product((3, 2, 1), models):
        for cell in free.cells_like(model, least):
            if not any(
                other.lane == cell.lane and other.top <= cell.bottom and cell.top <= other.bottom for other in cells
            ):
                cells.append(cell)
                free.take(cell)
    for cell in cells:
        free.add_extras(cell)
    return cells


def _could_be_parts(d: Word, e: Word, total: Word) -> bool:
    """A penalty and a bonus, beside a second total, are not."""
    low, high = sorted(map(thousandths, (d, e)))
    return high < min(thousandths(total), 10_001) and low + high > thousandths(total) / 2


class _Free:
    """The numbers that no cell has taken."""

    def __init__(self, numbers: list[Word], cells: list[Cell], headings: Headings) -> None:
        self._headings = headings
        self._words = dict.fromkeys(numbers)
        for cell in cells:
            self.take(cell)

    def take(self, cell: Cell) -> None:
        for word in cell.words:
            self._words.pop(word, None)

    def cells_beside(self, cells: list[Cell]) -> Iterator[Cell]:
        """Cells in a lane where nothing adds up, as on a page with one athlete and one misprint."""
        taken = {span_of(cell.words[:3]) for cell in cells}
        by_line = {cell.words[0].y: cell for cell in cells}
        for total in [word for word in self._words if word.value and word.y in by_line]:
            like, *parts = by_line[total.y].words[:3]
            if total in self._words and not any(overlap(total, span) > 0 for span in taken):
                d, e = (self._at(middle(part) + middle(total) - middle(like), part.y) for part in parts)
                if d and e and d is not e and _could_be_parts(d, e, total):
                    self.take(cell := Cell(total, d, e))
                    yield cell

    def _at(self, x: float, y: float) -> Word | None:
        return next((w for w in self._words if w.value and w.y == y and abs(middle(w) - x) < 0.6 * w.size), None)

    def cells_like(self, model: list[Cell], least: int) -> Iterator[Cell]:
        """Cells of at least so many numbers that stand as those of the model do."""
        fitting = {slot: [word for word in self._words if self._fits(word, model, slot)] for slot in _SLOTS}
        for slot in ("total", "d")[: 1 + (least == 2)]:
            for anchor in fitting[slot]:
                found = {other: self._beside(anchor, slot, other, model, fitting[other]) for other in _SLOTS}
                if anchor in self._words and len({word for word in found.values() if word}) >= least:
                    yield Cell(found["total"], found["d"], found["e"], lane=model[0].lane)

    def add_extras(self, cell: Cell) -> None:
        """Take the zeros printed for no penalty or bonus, and the penalty of a cell that does not add up."""
        if cell.is_bare:
            return
        top, bottom, size = cell.top, cell.bottom, cell.words[0].size
        span = Span(min(word.left for word in cell.words), max(word.right for word in cell.words))
        if top < bottom:
            bottom += 3.2 * size
        elif cell.total is None:
            span = Span(span.left, span.right + 8 * size)
        adds_up = cell.total and abs(cell.worked_out - (cell.total.value or 0)) < 0.01
        for word in [word for word in self._words if top <= word.y <= bottom and overlap(word, span) > 0]:
            roles = self._headings.roles(word) + self._headings.above(word)
            if word.value is None or word.value > 3 or (adds_up and word.value != 0):
                continue
            if (word.value < 0 or "penalty" in roles) and not cell.penalties:
                cell.penalties.append(word)
            elif "bonus" in roles and not cell.bonus:
                cell.bonus = word
        self.take(cell)

    def _fits(self, word: Word, model: list[Cell], slot: str) -> bool:
        like = getattr(model[0], slot)
        if word.no_score and slot == "total":  # 'DNS' may be centred in the whole cell
            placed = any(overlap(word, part) > 0 for part in model[0].words[:3] if part.y == like.y)
        else:
            placed = aligned(word, like) and 0 <= (word.value or 0) <= HIGHEST_TOTAL
        return placed and self._headings.label(word) == self._headings.label(like)

    def _beside(self, anchor: Word, slot: str, other: str, model: list[Cell], words: list[Word]) -> Word | None:
        if other == slot:
            return anchor
        steps = {round(getattr(cell, other).y - getattr(cell, slot).y) for cell in model}
        like = getattr(model[0], other)
        fitting = [
            word
            for word in words
            if word in self._words
            and word is not anchor
            and any(abs(word.y - anchor.y - step) < 0.4 * word.size for step in steps)
        ]
        return min(fitting, key=lambda word: (abs(word.y - anchor.y), abs(middle(word) - middle(like))), default=None)
