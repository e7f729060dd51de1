"""The cells of a panel that prints D, E and totals: its sums, and what else stands in the same places."""

from collections import Counter
from collections.abc import Iterator
from statistics import mean, median

from aqa_pipeline.annotation.books.cells import Cell, thousandths
from aqa_pipeline.annotation.books.headings import Headings
from aqa_pipeline.annotation.books.sums import HIGHEST_TOTAL, Sum, find_sums
from aqa_pipeline.annotation.books.words import Span, Word, aligned, columns_of, middle, overlap

_LEAST_EXPLAINED = 0.2  # of a panel's numbers; judges' marks are most of some panels
_HIGHEST_USUAL_D = 7.6
_PARTS = {"d": "d", "part_of_d": "d", "e": "e"}
_SLOTS = ("total", "d", "e")


def summed_cells(numbers: list[Word], headings: Headings) -> list[Cell]:
    """None, if the panel's numbers add up no more than chance would have it."""
    sums = find_sums(numbers, headings)
    scores = [word for word in numbers if 0 < (word.value or 0) <= HIGHEST_TOTAL]
    if not sums or 3 * len(sums) < _LEAST_EXPLAINED * len(scores):
        return []
    by_words, by_values = _d_first_by_headings(sums, headings), _d_first_by_values(sums)
    if by_words is None and not _could_be_d_and_e(sums, headings):
        return []
    d_first = by_values if by_words is None else by_words
    cells = [
        Cell(
            s.total, *((s.first, s.second) if d_first is not False else (s.second, s.first)), list(s.penalties), s.bonus
        )
        for s in sums
    ]
    cells = _with_the_rest(cells, numbers, headings)
    for cell in cells:
        if d_first is None:
            cell.d = cell.e = None
            cell.note = "nothing says which number is D"
        elif by_words is None:
            cell.doubt = "no heading says which number is D; it is taken to be the one in tenths"
        elif by_values not in (None, by_words):
            cell.doubt = "the headings of D and E seem to be swapped"
    return cells


def cells_by_deductions(numbers: list[Word], headings: Headings) -> list[Cell]:
    """The cells of a panel that prints what the E judges took off 10, in place of the E score."""
    taken_off = {word for word in numbers if word.value and abs(word.value) < 10 and "e" in headings.roles(word)}
    if not taken_off or median(abs(word.value or 0) for word in taken_off) > 5:
        return []
    scores = [word.reading(10 - abs(word.value or 0)) if word in taken_off else word for word in numbers]
    cells = summed_cells(scores, headings)
    for cell in cells:
        cell.doubt = "E is 10 less the printed deduction"
    return cells


def _d_first_by_headings(sums: list[Sum], headings: Headings) -> bool | None:
    votes: Counter[bool] = Counter()
    for found in sums:
        first, second = ([_PARTS[role] for role in headings.roles(part) if role in _PARTS] for part in found.words[1:3])
        if first == second and len(set(first)) == 2:  # 'D / E', or one heading above the other
            votes[first[0] == "d"] += 1
        elif len(set(first)) < 2 and len(set(second)) < 2 and set(first) != set(second):
            votes["d" in first or "e" in second] += 1
    return next((d_first for d_first, count in votes.items() if count >= 0.9 * votes.total()), None)


def _d_first_by_values(sums: list[Sum]) -> bool | None:
    """D goes in tenths and is usually the lower; E, a mean of judges' marks, does not and is not."""
    firsts, seconds = ([thousandths(found.words[index]) for found in sums] for index in (1, 2))
    for d_first, ds, es in ((True, firsts, seconds), (False, seconds, firsts)):
        if mean(d % 100 == 0 for d in ds) >= 0.95 and sum(e % 100 != 0 for e in es) >= 2 and mean(ds) < mean(es):
            return d_first
    return None


def _could_be_d_and_e(sums: list[Sum], headings: Headings) -> bool:
    """Two days' scores, or two apparatus, add up to a total too."""
    lows, highs = zip(*(sorted(part.value or 0 for part in found.words[1:3]) for found in sums), strict=True)
    terms = headings.apparatus + headings.days
    first, second = ({term.meaning for term in terms if overlap(term, part) > 0} for part in sums[0].words[1:3])
    return mean(lows) < _HIGHEST_USUAL_D and max(highs) <= 10 and not (first and second and first != second)


def _with_the_rest(cells: list[Cell], numbers: list[Word], headings: Headings) -> list[Cell]:
    """Add the cells that do not add up, lack a number or hold no score, and number the lanes."""
    columns = columns_of(cell.total for cell in cells if cell.total)
    lanes = sorted(set(columns.values()))
    for cell in cells:
        cell.lane = lanes.index(columns[cell.total])  # type: ignore[index]
    free = _Free(numbers, cells, headings)
    models = [[cell for cell in cells if cell.lane == lane] for lane in range(len(lanes))]
    for least in (3, 2, 1):
        for model in models:
            for cell in free.cells_like(model, least):
                if not any(o.lane == cell.lane and o.top <= cell.bottom and cell.top <= o.bottom for o in cells):
                    cells.append(cell)
                    free.take(cell)
    for cell in cells:
        free.add_extras(cell)
    return cells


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
