"""The cells of a panel that prints D, E and totals: its sums, and what else stands in the same places."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from statistics import mean, median

from aqa_pipeline.annotation.books.pdf.cells import Cell, thousandths
from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.other_cells import with_the_rest
from aqa_pipeline.annotation.books.pdf.sums import HIGHEST_TOTAL, Sum, find_sums
from aqa_pipeline.annotation.books.pdf.words import Span, Word, columns_of, overlap
from aqa_pipeline.base.records import grouped

_LEAST_EXPLAINED = 0.2  # of a panel's numbers; judges' marks are most of some panels
_HIGHEST_USUAL_D = 7.6
_LEAST_USUAL_DEDUCTION = 0.55  # of the E judges; a column of penalties is mostly lower
_HIGHEST_STEP = 2000  # in thousandths, from a subtotal to the total
_PARTS = {"d": "d", "part_of_d": "d", "e": "e"}


def summed_cells(numbers: list[Word], headings: Headings) -> list[Cell]:
    """There are none if the panel's numbers add up no more than chance would have it."""
    readings = [_cells_as_printed(numbers, headings), *_cells_by_deductions(numbers, headings)]
    return max(readings, key=lambda cells: sum(cell.adds_up for cell in cells))


def _cells_as_printed(numbers: list[Word], headings: Headings) -> list[Cell]:
    sums = find_sums(numbers, headings)
    scores = [word for word in numbers if 0 < (word.value or 0) <= HIGHEST_TOTAL]
    if not sums or 3 * len(sums) < _LEAST_EXPLAINED * len(scores):
        return []
    by_words, by_values = _d_first_by_headings(sums, headings), _d_first_by_values(sums)
    if by_words is None and not _could_be_d_and_e(sums, headings):
        return []
    d_first = by_values if by_words is None else by_words
    cells = [_cell_of(found, d_first is not False) for found in sums]
    if all(_has_a_total_for_e(cell, headings) for cell in cells):
        return []  # by chance, a D and one athlete's total make another's
    cells = with_the_rest(cells, numbers, headings)
    passed_over = _passes_over_a_heading(cells, numbers, headings) or _totals_headed_as_parts(sums, headings)
    for cell in cells:
        if d_first is None:
            cell.d = cell.e = None
            cell.note = "nothing says which number is D"
        elif by_words is None:
            cell.doubt = "no heading says which number is D; it is taken to be the one in tenths"
        elif passed_over:
            cell.doubt = "the numbers that add up are not those headed D and E"
        elif by_values not in (None, by_words):
            cell.doubt = "the headings of D and E seem to be swapped"
    _doubt_subtotals(cells, numbers, headings)
    return cells


def _has_a_total_for_e(cell: Cell, headings: Headings) -> bool:
    if not (cell.total and cell.d and cell.e) or headings.roles(cell.e) != ("total",):
        return False
    among_totals = overlap(cell.e, cell.total) > 0 and headings.roles(cell.d) == ("d",)
    return (cell.e.value or 0) > 10 or (among_totals and "e" not in headings.meanings)


def _doubt_subtotals(cells: list[Cell], numbers: list[Word], headings: Headings) -> None:
    """The sum may go on to the right, by a bonus or a penalty that was not known for one."""
    used = {word for cell in cells for word in cell.words}
    unused = grouped((word for word in numbers if word.value and word not in used), lambda word: word.y)
    for cell in cells:
        if total := cell.total:
            after = [word for word in unused.get(total.y, ()) if word.left > total.right]
            for step, end in combinations(after, 2):
                goes_on = abs(thousandths(end) - thousandths(total)) == abs(thousandths(step)) <= _HIGHEST_STEP
                if goes_on and "total" in headings.roles(end):
                    cell.doubt = f"the total may be a subtotal: the line goes on to {end.text}"


def _cells_by_deductions(numbers: list[Word], headings: Headings) -> Iterator[list[Cell]]:
    """Readings of a panel that prints what the E judges took off 10, in place of the E score."""
    columns: dict[Span, list[Word]] = defaultdict(list)
    for word, span in columns_of(word for word in numbers if word.value and abs(word.value) < 10).items():
        columns[span].append(word)
    for role in ("e", "penalty") if "e" not in headings.meanings and "d" in headings.meanings else ("e",):
        headed = ([word for word in column if role in headings.roles(word)] for column in columns.values())
        least = _LEAST_USUAL_DEDUCTION if role == "penalty" else 0
        taken_off = {word for words in headed if words and least < _usual_size(words) <= 5 for word in words}
        if taken_off:
            scores = [word.reading(10 - abs(word.value or 0)) if word in taken_off else word for word in numbers]
            cells = _cells_as_printed(scores, headings)
            for cell in cells:
                cell.doubt = "E is 10 less the printed deduction"
            yield cells


def _usual_size(words: list[Word]) -> float:
    return median(abs(word.value or 0) for word in words)


def _passes_over_a_heading(cells: list[Cell], numbers: list[Word], headings: Headings) -> bool:
    """Whether the part taken for D or E lacks that heading, while as many unused numbers have it."""
    used = {word for cell in cells for word in cell.words}
    for role in "de":
        taken = sum(role in headings.roles(word) for cell in cells if (word := getattr(cell, role)))
        left = sum(headings.roles(word) == (role,) for word in numbers if word.value and word not in used)
        if not taken and left > len(cells) / 2:
            return True
    return False


def _totals_headed_as_parts(sums: list[Sum], headings: Headings) -> bool:
    """The headings then stand astray, so that of D may be over E."""
    return all(
        found.first.y == found.second.y == found.total.y and headings.above(found.total) in (("d",), ("e",))
        for found in sums
    )


def _cell_of(found: Sum, d_first: bool) -> Cell:
    d, e = (found.first, found.second) if d_first else (found.second, found.first)
    return Cell(found.total, d, e, list(found.penalties), found.bonus)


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
