"""The cells of a panel whose numbers do not add up: totals only, D and total, or 10.0 scores."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import mean, median

from aqa_pipeline.annotation.books.pdf.cells import Cell
from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.words import Span, Word, columns_of, overlap

_PARTS = ("d", "e", "penalty", "bonus")
_NOT_TOTALS = {*_PARTS, "gap", "artistry", "part_of_d", "rank", "bib", "judge", "start_value"}
_PERFECT = 10
_HIGHEST_EXTRA = 5


@dataclass(eq=False)
class _Column:
    span: Span
    words: dict[float, Word]  # by line
    roles: set[str]

    @property
    def typical(self) -> float:
        return median([word.value for word in self.words.values() if word.value] or [0])

    @property
    def is_bracketed(self) -> bool:
        return all(word.text.startswith("(") for word in self.words.values())

    def at(self, y: float) -> float:
        return (self.words[y].value or 0) if y in self.words else 0


def plain_cells(numbers: list[Word], headings: Headings, highest: float) -> list[Cell]:
    """`highest` is the most that one routine can score."""
    routine_lines = {word.y for word in numbers if (word.value or 0) <= highest}  # not a team's
    numbers = [word for word in numbers if word.y in routine_lines]
    columns = _columns(
        [word for word in numbers if headings.label(word) in ((), ("total",)) and _is_in_place(word, headings)],
        headings,
    )
    lanes = _lanes([column for column in columns if not column.roles & _NOT_TOTALS], headings, highest)
    cells = []
    for lane, totals in enumerate(lanes):
        before = [column for column in columns if column.span < totals.span]
        # A total's parts stand between it and the total before.
        start = max((i + 1 for i, column in enumerate(before) if column in lanes), default=0)
        parts = {role: column.words for column in before[start:] for role in _PARTS if role in column.roles}
        for after in columns[len(before) + 1 :][:1]:
            if after.is_bracketed and _is_d_of(after, totals):  # '14.066 (5.5)'
                parts["d"] = after.words
        for y in sorted({*totals.words, *(parts.get("d", {}).keys() & parts.get("e", {}).keys())}):
            d, e, penalty, bonus = (parts.get(role, {}).get(y) for role in _PARTS)
            if totals.at(y) <= highest:
                cells.append(Cell(totals.words.get(y), d, e, [penalty] if penalty else [], bonus, lane))
    return cells


def _is_in_place(word: Word, headings: Headings) -> bool:
    """A negative number is a penalty, or else the gap to the leader."""
    return (word.value or 0) >= 0 or "total" not in headings.above(word)


def _columns(numbers: list[Word], headings: Headings) -> list[_Column]:
    words: dict[Span, dict[float, Word]] = {}
    for word, span in columns_of(numbers).items():
        words.setdefault(span, {})[word.y] = word
    columns = [_Column(span, words[span], set(headings.above(span))) for span in sorted(words)]
    for column in columns:
        if column.typical > _HIGHEST_EXTRA:  # the heading is that of an empty column beside it
            column.roles -= {"penalty", "bonus"}
    for column, following in pairwise(columns):
        if not column.roles and not column.is_bracketed and _is_d_of(column, following):
            column.roles.add("d")
    return columns


def _is_d_of(column: _Column, totals: _Column) -> bool:
    """Whether an unheaded column is low, in tenths, and always short of the next by what an E score can be."""
    pairs = [(column.at(y), totals.at(y)) for y in column.words if column.at(y)]
    in_tenths = all(round(1000 * d) % 100 == 0 for d, _ in pairs)
    rests = [total - d for d, total in pairs if total]
    return bool(rests) and in_tenths and column.typical < 7 and max(rests) <= _PERFECT and median(rests) > 4


def _lanes(columns: list[_Column], headings: Headings, highest: float) -> list[_Column]:
    """The columns that hold routines' totals, not their sums or means, nor judges' marks."""
    columns = [column for column in columns if _holds_totals(column)]
    sums = [column for column in columns if "all_around" in column.roles or _is_sum(column, columns)]
    adding_up = any(_is_sum(column, columns) for column in sums)  # so a column under an unknown word counts too
    columns = [column for column in columns if column not in sums and column.typical <= highest]
    if len({term.meaning for term in headings.apparatus}) > 1:
        return [
            column
            for column in columns
            if "average" not in column.roles
            and (
                (adding_up and not column.roles)
                or any(overlap(term, column.span) > -2 * term.words[0].size for term in headings.apparatus)
            )
        ]
    if len(columns) == 3 and (means := [column for column in columns if _is_mean(column, columns)]):
        vaults = [column for column in columns if column is not means[-1]]
        if headings.apparatus or vaults[0].typical > _PERFECT or all(column.roles for column in vaults):
            return vaults
        return means[-1:]  # two judges and their average
    headed = [column for column in columns if column.roles & {"total", "average"}]
    if len(headed) == 1 and (not sums or _is_among(headed[0], columns)):
        return headed
    return [column for column in columns if "average" not in column.roles]


def _holds_totals(column: _Column) -> bool:
    scored = [word for word in column.words.values() if word.value]
    return not scored or (column.typical >= 3 and max(word.decimals for word in scored) > 1)


def _is_sum(column: _Column, columns: list[_Column]) -> bool:
    others = [other for other in columns if other is not column]
    lines = [y for y in column.words if column.at(y) and any(other.at(y) for other in others)]
    adding = [y for y in lines if abs(sum(other.at(y) for other in others) - column.at(y)) < 0.01]
    of_several = any(sum(bool(other.at(y)) for other in others) > 1 for y in adding)
    return (of_several or ("total" in column.roles and len(others) > 2)) and len(adding) >= 0.6 * max(len(lines), 1)


def _is_mean(column: _Column, columns: list[_Column]) -> bool:
    a, b = (other for other in columns if other is not column)
    lines = [y for y in column.words if a.at(y) and b.at(y)]
    return bool(lines) and mean(abs((a.at(y) + b.at(y)) / 2 - column.at(y)) < 0.006 for y in lines) >= 0.6


def _is_among(column: _Column, columns: list[_Column]) -> bool:
    """Whether its numbers lie within the range of the others, as a score does among its judges' marks."""
    marks = {y: [other.at(y) for other in columns if other is not column and other.at(y)] for y in column.words}
    within = [min(found) <= column.at(y) <= max(found) for y, found in marks.items() if found]
    return bool(within) and mean(within) >= 0.8
