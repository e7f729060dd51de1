"""A panel's cells: the numbers that it prints for each routine."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, pairwise, product
from statistics import mean, median

from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.relations import HIGHEST_TOTAL, Sum, find_sums, thousandths
from aqa_pipeline.annotation.books.pdf.words import Span, Word, aligned, columns_of, middle, overlap, span_of
from aqa_pipeline.base.records import grouped


@dataclass(eq=False)
class Cell:
    total: Word | None
    d: Word | None = None
    e: Word | None = None
    penalties: list[Word] = field(default_factory=list)
    bonus: Word | None = None
    lane: int = 0  # which of the panel's columns of routines holds it, from the left
    doubt: str = ""  # why it cannot be verified, even if it adds up
    note: str = ""

    @property
    def words(self) -> list[Word]:
        return [word for word in (self.total, self.d, self.e, *self.penalties, self.bonus) if word]

    @property
    def top(self) -> float:
        return min(word.y for word in self.words)

    @property
    def bottom(self) -> float:
        return max(word.y for word in self.words)

    @property
    def worked_out(self) -> float:
        """What its parts add up to."""
        gained = sum(value_of(word) or 0 for word in (self.d, self.e, self.bonus))
        return round(gained - sum(abs(word.value or 0) for word in self.penalties), 3)

    @property
    def adds_up(self) -> bool:
        return bool(self.total and self.d and self.e) and abs(self.worked_out - (value_of(self.total) or 0)) < 0.01

    @property
    def is_bare(self) -> bool:
        return self.d is None and self.e is None


def value_of(word: Word | None) -> float | None:
    return word.value if word else None


_LEAST_EXPLAINED = 0.2  # of a panel's numbers; judges' marks are most of some panels
_HIGHEST_USUAL_D = 7.6
_LEAST_USUAL_DEDUCTION = 0.55  # of the E judges; a column of penalties is mostly lower
_HIGHEST_STEP = 2000  # in thousandths, from a subtotal to the total
_D_OR_E = {"d": "d", "part_of_d": "d", "e": "e"}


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
        first, second = (
            [_D_OR_E[role] for role in headings.roles(part) if role in _D_OR_E] for part in found.words[1:3]
        )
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


def folded_numbers(headings: Headings) -> list[Word]:
    """The panel's numbers, with the parts of D and of E added together where the first of them stands."""
    if not headings.meanings & {"artistry", "part_of_d"}:
        return headings.numbers
    by_role: dict[str, list[Word]] = {"artistry": [], "part_of_d": [], "d": [], "e": []}
    for word in headings.numbers:
        roles = [role for role in by_role if role in headings.roles(word)]
        if roles and word.value is not None and word.value >= 0:
            by_role[roles[0]].append(word)
    folded: dict[Word, Word | None] = {}
    for e in by_role["e"]:
        _fold(e, by_role["artistry"], folded)
    for part in by_role["part_of_d"]:
        if by_role["d"]:
            folded[part] = None
        elif part not in folded:
            _fold(part, by_role["part_of_d"], folded)
    return [kept for word in headings.numbers if (kept := folded.get(word, word))]


def _fold(word: Word, others: list[Word], folded: dict[Word, Word | None]) -> None:
    """Add to a number the nearest of `others` on its line or in its column."""
    near = [
        other
        for other in others
        if other is not word
        and other not in folded
        and (other.y == word.y or (overlap(other, word) > 0 and abs(other.y - word.y) < 2 * word.size))
    ]
    if near:
        other = min(near, key=lambda other: (abs(other.y - word.y), abs(middle(other) - middle(word))))
        folded[word], folded[other] = word.reading((word.value or 0) + (other.value or 0)), None
