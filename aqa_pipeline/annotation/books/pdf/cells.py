"""A panel's cells: the numbers that it prints for each routine.

A panel is read in every way that its rules allow, and the reading that explains most of its numbers stands.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise, product
from statistics import mean, median

from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.relations import (
    PART_HEADINGS,
    Sum,
    count_of,
    find_sums,
    thousandths,
    with_subtotals,
)
from aqa_pipeline.annotation.books.pdf.words import Span, Word, aligned, by_column, columns_of, middle, overlap, span_of
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.scoring import Rule, Values

NO_D = "nothing says which number is D"
_LEAST_EXPLAINED = 0.2  # of a panel's numbers; judges' marks are most of some panels
_HIGHEST_SUMMED = 45  # sums up to here are searched under any rule, to tell a team's line or another sport
_HIGHEST_USUAL_D = 7.6
_HIGHEST_USUAL_ARTISTIC = 18  # a total without parts that is higher is taken for the sum of two
_LEAST_USUAL_DEDUCTION = 0.55  # of the E judges; a column of penalties is mostly lower
_HIGHEST_STEP = 2000  # in thousandths, from a subtotal to the total
_D_OR_E = {"d": "d", "db": "d", "da": "d", "e": "e"}
_SLOTS = ("total", "d", "e")
_PARTS = ("d", "e", "penalty", "bonus")
_NOT_TOTALS = {*_PARTS, "gap", "artistry", "db", "da", "rank", "bib", "judge", "start_value"}


@dataclass(eq=False)
class Cell:
    rule: Rule
    total: Word | None
    d: Word | None = None
    e: Word | None = None
    penalties: list[Word] = field(default_factory=list)
    bonus: Word | None = None
    lane: int = 0  # which of the panel's columns of routines holds it, from the left
    doubt: str = ""  # why it cannot be verified, even if it adds up
    note: str = ""
    has_total: bool = True  # its parts make its total, if none is printed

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
    def values(self) -> Values:
        penalties = [abs(word.value) for word in self.penalties if word.value is not None]
        d, e, bonus, total = (word.value if word else None for word in (self.d, self.e, self.bonus, self.total))
        return Values(d, e, round(sum(penalties), 4) if penalties else None, bonus, total)

    @property
    def score(self) -> float:
        """Its total, or 0."""
        return (self.total.value or 0) if self.total else 0

    @property
    def excess(self) -> float | None:
        """By how much its parts make more than its total."""
        worked_out = self.rule.worked_out(self.values)
        return worked_out - self.score if self.total and worked_out is not None else None

    @property
    def adds_up(self) -> bool:
        return (excess := self.excess) is not None and abs(excess) < 0.01

    @property
    def is_bare(self) -> bool:
        return self.d is None and self.e is None


def highest_total(rule: Rule) -> float:
    """The most that a number is taken for one routine's total at, unless its parts prove it."""
    return (
        _HIGHEST_USUAL_ARTISTIC if rule.sport == "artistic" else min(rule.total.most, max(_HIGHEST_SUMMED, rule.e.most))
    )


def cells_of(numbers: list[Word], headings: Headings, rules: Sequence[Rule]) -> list[Cell]:
    """Under the rule that fits best; of equals, the first."""
    readings = []
    for rule in rules:
        folded = with_subtotals(numbers, headings, rule)
        if rule.operation != "printed":
            readings.append(cells := _summed_cells(folded, headings, rule))
            if _merit(cells)[1] > max(3, 0.9 * sum(cell.score > 0 for cell in cells)):
                break  # nothing would do better
            readings += _cells_by_deductions(folded, headings, rule)
    else:
        readings.append(_plain_cells(with_subtotals(numbers, headings, rules[0]), headings, rules[0]))
    return max(filter(None, readings), key=_merit, default=[])


def _merit(cells: list[Cell]) -> tuple[int, int]:
    """How many numbers a reading explains. If it has sums, only they count, each as nine."""
    if sums := [cell for cell in cells if cell.adds_up]:
        return 9 * len(sums), sum(not cell.rule.why_impossible(cell.values) for cell in sums)
    return sum(len(cell.words[:3]) for cell in cells if cell.score and cell.excess is None), 0


def _summed_cells(numbers: list[Word], headings: Headings, rule: Rule) -> list[Cell]:
    """The panel's sums, and what else stands in the same places. None if it adds up no more than by chance."""
    highest = max(rule.total.most, _HIGHEST_SUMMED)
    sums = find_sums(numbers, headings, rule, highest)
    if not sums or 3 * len(sums) < _LEAST_EXPLAINED * sum(0 < (word.value or 0) <= highest for word in numbers):
        return []
    by_words, by_values = _d_first_by_headings(sums, headings), _d_first_by_values(sums)
    if by_words is None and not _could_be_d_and_e(sums, headings):
        return []
    d_first = by_values if by_words is None else by_words
    d, e = (2, 1) if d_first is False else (1, 2)
    cells = [Cell(rule, each.total, each.words[d], each.words[e], list(each.penalties), each.bonus) for each in sums]
    if all(_has_a_total_for_e(cell, headings) for cell in cells):
        return []  # by chance, a D and one athlete's total make another's
    cells = _Leftovers(numbers, cells, headings, highest).all_cells()
    if d_first is None:
        doubt = NO_D
    elif by_words is None:
        doubt = "no heading says which number is D; it is taken to be the one in tenths"
    elif _passes_over_a_heading(cells, numbers, headings) or _totals_headed_as_parts(sums, headings):
        doubt = "the numbers that add up are not those headed D and E"
    elif by_values not in (None, by_words) and rule.sport == "artistic":
        doubt = "the headings of D and E seem to be swapped"
    elif all(cell.bonus and headings.roles(cell.bonus) != ("bonus",) for cell in cells) and len(cells) > 2:
        doubt = "every sum has a third part, which is taken to be a bonus"
    else:
        doubt = ""
    for cell in cells:
        cell.doubt = doubt
    _doubt_subtotals(cells, numbers, headings)
    return cells


def _has_a_total_for_e(cell: Cell, headings: Headings) -> bool:
    if not (cell.total and cell.d and cell.e) or headings.roles(cell.e) != ("total",):
        return False
    among_totals = overlap(cell.e, cell.total) > 0 and headings.roles(cell.d) == ("d",)
    return (cell.e.value or 0) > cell.rule.e.most or (among_totals and "e" not in headings.meanings)


def _doubt_subtotals(cells: list[Cell], numbers: list[Word], headings: Headings) -> None:
    """The sum may go on to the right, by a bonus or a penalty that was not known for one."""
    used = {word for cell in cells for word in cell.words}
    unused = grouped((word for word in numbers if word.value and word not in used), lambda word: word.y)
    for cell in cells:
        if total := cell.total:
            for step, end in combinations((word for word in unused.get(total.y, ()) if word.left > total.right), 2):
                goes_on = abs(thousandths(end) - thousandths(total)) == abs(thousandths(step)) <= _HIGHEST_STEP
                if goes_on and "total" in headings.roles(end):
                    cell.doubt = f"the total may be a subtotal: the line goes on to {end.text}"


def _cells_by_deductions(numbers: list[Word], headings: Headings, rule: Rule) -> Iterator[list[Cell]]:
    """Readings of a panel that prints what the E judges took off the most, in place of the E score."""
    full = rule.e.most
    columns = by_column(word for word in numbers if word.value and abs(word.value) < full).values()
    for role in ("e", "penalty") if "e" not in headings.meanings and "d" in headings.meanings else ("e",):
        headed = ([word for word in column if role in headings.roles(word)] for column in columns)
        least = _LEAST_USUAL_DEDUCTION if role == "penalty" else 0
        low = (words for words in headed if words and least < median(abs(w.value or 0) for w in words) <= full / 2)
        if taken_off := {word for words in low for word in words}:
            scores = [word.reading(full - abs(word.value or 0)) if word in taken_off else word for word in numbers]
            cells = _summed_cells(scores, headings, rule)
            yield [replace(cell, doubt=f"E is {full:g} less the printed deduction") for cell in cells]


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
    return all(not found.height and headings.above(found.total) in (("d",), ("e",)) for found in sums)


def _d_first_by_headings(sums: list[Sum], headings: Headings) -> bool | None:
    votes: Counter[bool] = Counter()
    for found in sums:
        first, second = ([_D_OR_E[r] for r in headings.roles(part) if r in _D_OR_E] for part in found.words[1:3])
        if made_of := {*(found.first.made_of or ())} & PART_HEADINGS.keys():
            votes["E" not in made_of] += 1
        elif first == second and len(set(first)) == 2:  # 'D / E', or one heading above the other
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


class _Leftovers:
    """The numbers that no sum has taken: of cells that do not add up, lack a number or hold no score."""

    def __init__(self, numbers: list[Word], cells: list[Cell], headings: Headings, highest: float) -> None:
        self._cells, self._headings, self._highest = cells, headings, highest
        self._words = dict.fromkeys(numbers)
        for cell in cells:
            self._take(cell)

    def all_cells(self) -> list[Cell]:
        """With their lanes numbered."""
        cells = self._cells + list(self._cells_beside())
        columns = columns_of(cell.words[0] for cell in cells)
        lanes = sorted(set(columns.values()))
        for cell in cells:
            cell.lane = lanes.index(columns[cell.words[0]])
        models = [[cell for cell in cells if cell.lane == lane] for lane in range(len(lanes))]
        for least, model in product((3, 2, 1), models):
            for cell in self._cells_like(model, least):
                if not any(o.lane == cell.lane and o.top <= cell.bottom and cell.top <= o.bottom for o in cells):
                    cells.append(self._take(cell))
        for cell in cells:
            if not cell.is_bare:
                self._add_extras(cell, [span_of(model[0].words[:3]) for model in models])
        return cells

    def _take(self, cell: Cell) -> Cell:
        for word in cell.words:
            self._words.pop(word, None)
        return cell

    def _cells_beside(self) -> Iterator[Cell]:
        """Cells in a lane where nothing adds up, as on a page with one athlete and one misprint."""
        taken = {span_of(cell.words[:3]) for cell in self._cells}
        by_line = {cell.words[0].y: cell for cell in self._cells}
        for total in [word for word in self._words if word.value and word.y in by_line]:
            like, *parts = (model := by_line[total.y]).words[:3]
            if total in self._words and not any(overlap(total, span) > 0 for span in taken):
                d, e = (self._at(middle(part) + middle(total) - middle(like), part.y) for part in parts)
                if d and e and d is not e:
                    low, high = sorted((d.value or 0, e.value or 0))  # not a penalty and a bonus beside a second total
                    if high <= model.rule.e.most and high < (total.value or 0) < 2 * (low + high):
                        yield self._take(Cell(model.rule, total, d, e))

    def _at(self, x: float, y: float) -> Word | None:
        return next((w for w in self._words if w.value and w.y == y and abs(middle(w) - x) < 0.6 * w.size), None)

    def _cells_like(self, model: list[Cell], least: int) -> Iterator[Cell]:
        """Cells of at least so many numbers that stand as those of the model do."""
        fitting = {slot: [word for word in self._words if self._fits(word, model[0], slot)] for slot in _SLOTS}
        for slot in ("total", "d")[: 1 + (least == 2)]:
            for anchor in fitting[slot]:
                found = [anchor if o == slot else self._beside(anchor, slot, o, model, fitting[o]) for o in _SLOTS]
                if anchor in self._words and len({word for word in found if word}) >= least:
                    yield Cell(model[0].rule, found[0], found[1], found[2], lane=model[0].lane)

    def _add_extras(self, cell: Cell, lanes: list[Span]) -> None:
        """Take the zeros printed for no penalty or bonus, and the penalty of a cell that does not add up.

        One that makes it add up may be of any size, and stand anywhere before the next lane.
        """
        top, bottom, size, span = cell.top, cell.bottom, cell.words[0].size, span_of(cell.words)
        end = lanes[cell.lane + 1].left if cell.lane + 1 < len(lanes) else span.right + 10 * size
        if top < bottom:
            bottom += 3.2 * size
        elif cell.total is None:
            span = Span(span.left, span.right + 8 * size)
        near = [w for w in self._words if w.value is not None and top <= w.y <= bottom and span.left < w.right]
        roles = {word: self._headings.roles(word) + self._headings.above(word) for word in near}
        marked = [word for word in near if (word.value or 0) < 0 or "penalty" in roles[word]]
        if not cell.adds_up and (excess := cell.excess):
            fitting = [w for w in marked if w.left < end and abs(abs(w.value or 0) - excess) < 0.01]
            cell.penalties += fitting[:1]
        for word in near:
            if overlap(word, span) > 0 and (word.value == 0 or (not cell.adds_up and (word.value or 0) <= 3)):
                if word in marked and not cell.penalties:
                    cell.penalties.append(word)
                elif "bonus" in roles[word] and not cell.bonus and cell.rule.bonus:
                    cell.bonus = word
        self._take(cell)

    def _fits(self, word: Word, model: Cell, slot: str) -> bool:
        like = getattr(model, slot)
        if word.no_score and slot == "total":  # 'DNS' may be centred in the whole cell
            placed = any(overlap(word, part) > 0 for part in model.words[:3] if part.y == like.y)
        else:
            placed = aligned(word, like) and 0 <= (word.value or 0) <= self._highest
        return placed and self._headings.label(word) == self._headings.label(like)

    def _beside(self, anchor: Word, slot: str, other: str, model: list[Cell], words: list[Word]) -> Word | None:
        steps = {round(getattr(cell, other).y - getattr(cell, slot).y) for cell in model}
        like = getattr(model[0], other)
        free = (word for word in words if word in self._words and word is not anchor)
        fitting = [word for word in free if any(abs(word.y - anchor.y - step) < 0.4 * word.size for step in steps)]
        return min(fitting, key=lambda word: (abs(word.y - anchor.y), abs(middle(word) - middle(like))), default=None)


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

    def beside(self, columns: list["_Column"]) -> list[tuple[float, list[float]]]:
        """Each of its numbers, with those of the other columns on its line."""
        lines = ((self.at(y), [each.at(y) for each in columns if each is not self and each.at(y)]) for y in self.words)
        return [(own, others) for own, others in lines if own and others]

    def is_sum_of(self, columns: list["_Column"]) -> bool:
        lines = self.beside(columns)
        adding = [others for own, others in lines if abs(sum(others) - own) < 0.01]
        several = any(len(others) > 1 for others in adding) or ("total" in self.roles and len(columns) > 3)
        return several and len(adding) >= 0.6 * max(len(lines), 1)

    def is_mean_of(self, columns: list["_Column"]) -> bool:
        lines = [count_of(mean(others), [own]) for own, others in self.beside(columns) if len(others) > 1]
        return bool(lines) and mean(lines) >= 0.6

    def lies_among(self, columns: list["_Column"]) -> bool:
        """As a score does among its judges' marks."""
        lines = [min(others) <= own <= max(others) for own, others in self.beside(columns)]
        return bool(lines) and mean(lines) >= 0.8

    def is_d_of(self, totals: "_Column") -> bool:
        """Whether it is low, in tenths, and always short of the totals by what an E score can be."""
        rests = [others[0] - d for d, others in self.beside([totals])]
        in_tenths = all(thousandths(word) % 100 == 0 for word in self.words.values())
        return bool(rests) and in_tenths and self.typical < 7 and max(rests) <= 10 and median(rests) > 4


def _plain_cells(numbers: list[Word], headings: Headings, rule: Rule) -> list[Cell]:
    """By columns and headings alone, for a panel of totals only, D and total, or 10.0 scores."""
    highest = highest_total(rule)
    routine_lines = {word.y for word in numbers if (word.value or 0) <= highest}  # not a team's
    columns = _columns([word for word in numbers if word.y in routine_lines], headings)
    lanes = _lanes([column for column in columns if not column.roles & _NOT_TOTALS], headings, highest)
    ds = [column.span for column in columns if "d" in column.roles]
    # A total's parts stand between it and the total before, unless they follow each total.
    ordered = columns[::-1] if ds and lanes and lanes[0].span < ds[0] and lanes[-1].span < ds[-1] else columns
    cells = []
    for lane, totals in enumerate(lanes):
        before = ordered[: ordered.index(totals)]
        start = max((i + 1 for i, column in enumerate(before) if column in lanes), default=0)
        parts = {role: column.words for column in before[start:] for role in _PARTS if role in column.roles}
        for after in columns[columns.index(totals) + 1 :][:1]:
            if after.is_bracketed and after.is_d_of(totals):  # '14.066 (5.5)'
                parts["d"] = after.words
        for y in sorted({*totals.words, *(parts.get("d", {}).keys() & parts.get("e", {}).keys())}):
            d, e, penalty, bonus = (parts.get(role, {}).get(y) for role in _PARTS)
            if totals.at(y) <= highest:
                cells.append(Cell(rule, totals.words.get(y), d, e, [penalty] if penalty else [], bonus, lane))
    return cells


def _columns(numbers: list[Word], headings: Headings) -> list[_Column]:
    """Without negative totals, which are gaps to the leader."""
    unlabelled = (word for word in numbers if headings.label(word) in ((), ("total",)))
    placed = by_column(word for word in unlabelled if (word.value or 0) >= 0 or "total" not in headings.above(word))
    columns = [_Column(span, {w.y: w for w in words}, set(headings.above(span))) for span, words in placed.items()]
    for column in columns:
        if column.typical > 5 and not {"d", "e"} <= {role for other in columns for role in other.roles}:
            column.roles -= {"penalty", "bonus"}  # the heading is that of an empty column beside it
    for column, following in pairwise(columns):
        if not column.roles and not column.is_bracketed and column.is_d_of(following):
            column.roles.add("d")
    return columns


def _lanes(columns: list[_Column], headings: Headings, highest: float) -> list[_Column]:
    """The columns that hold routines' totals, not their sums or means, nor judges' marks."""
    exact = [c for c in columns if c.typical >= 3 and any(word.decimals > 1 for word in c.words.values())]
    headed = [c for c in columns if c.typical > 7 and any(aligned(term, c.span) for term in headings.apparatus)]
    rough = headed if exact else [c for c in columns if c.typical >= 3 or (c.typical and "total" in c.roles)]
    empty = [column for column in columns if not column.typical and column.roles <= {"total"}]
    columns = [column for column in columns if column in exact + rough + empty]
    sums = [column for column in columns if column.is_sum_of(columns)]
    columns = [c for c in columns if c not in sums and "all_around" not in c.roles and c.typical <= highest]
    if len({term.meaning for term in headings.apparatus}) > 1:
        near = [c for c in columns if any(overlap(t, c.span) > -2 * t.words[0].size for t in headings.apparatus)]
        # Where the columns add up, one under an unknown word counts too.
        return [c for c in columns if "average" not in c.roles and (c in near or (sums and not c.roles))]
    if len(columns) == 3 and (means := [column for column in columns if column.is_mean_of(columns)]):
        vaults = [column for column in columns if column is not means[-1]]
        if headings.apparatus or vaults[0].typical > 10 or all(column.roles for column in vaults):
            return vaults
        return means[-1:]  # two judges and their average
    headed = [column for column in columns if column.roles & {"total", "average"}]
    if len(headed) == 1 and (not sums or headed[0].lies_among(columns)):
        return headed
    return [column for column in columns if "average" not in column.roles]
