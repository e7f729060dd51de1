"""The relations between a panel's numbers that a scoring rule gives: sums or products, subtotals and means."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations, filterfalse, groupby, product
from math import inf
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.words import Span, Word, columns_of, middle, overlap

HIGHEST_TOTAL = 45  # rhythmic
_HIGHEST_E = 10_000  # in thousandths; twice as much with rhythmic artistry
_HIGHEST_EXTRA = 2  # of a penalty or bonus that neither a sign nor a heading marks as one
_MOST_EXTRAS = 12  # the nearest that are tried; a page of small numbers would take for ever
_REACH = 8.5  # how far, in text heights, a part may stand from its total on another line
_REACH_ASIDE = 4


class Sum(NamedTuple):
    total: Word
    first: Word  # the two parts in reading order; arithmetic cannot tell which is D
    second: Word
    penalties: tuple[Word, ...]
    bonus: Word | None

    @property
    def words(self) -> tuple[Word, ...]:
        return (self.total, self.first, self.second, *self.penalties, *([self.bonus] if self.bonus else []))

    @property
    def shape(self) -> tuple[int, int, bool]:
        return _side(self.first, self.total), _side(self.second, self.total), self.first.y == self.second.y

    @property
    def spread(self) -> tuple[int, float]:
        """A smaller one is likelier."""
        distance = sum(3 * abs(w.y - self.total.y) + abs(middle(w) - middle(self.total)) for w in self.words[1:3])
        return round(distance / 4), len(self.words) * 100 + sum(abs(w.y - self.second.y) for w in self.words[3:])


def find_sums(numbers: list[Word], headings: Headings) -> list[Sum]:
    """The sums that share the commonest layout. `numbers` are in reading order."""
    numbers = [word for word in numbers if word.value and abs(word.value) <= HIGHEST_TOTAL]
    sums = _sums_within(numbers, headings, _REACH_ASIDE)
    if 10 * len(sums) < len(numbers) and {"d", "e"} <= {label.meaning for label in headings.labels}:
        return max(sums, _sums_within(numbers, headings, inf), key=len)  # a line of parts below the name
    return sums


def _sums_within(numbers: list[Word], headings: Headings, aside: float) -> list[Sum]:
    uses = {word: _uses_of(word, headings) for word in numbers}
    highest_e = _HIGHEST_E * (2 if "artistry" in headings.meanings else 1)
    heights = [word.y for word in numbers]
    by_shape = defaultdict(list)
    for total in (word for word in numbers if "total" in uses[word]):
        reach, left, right = _REACH * total.size, total.left - aside * total.size, total.right + aside * total.size
        nearby = numbers[bisect_left(heights, total.y - reach) : bisect_right(heights, total.y + reach)]
        nearby = [w for w in nearby if w is not total and (w.y == total.y or (left < w.right and w.left < right))]
        nearby.sort(key=lambda word: abs(word.y - total.y))
        for found in _sums_for(total, nearby, uses, highest_e):
            if not headings.roles(found.first) == headings.roles(found.second) == ("d",):  # two athletes', by chance
                by_shape[found.shape].append(found)
    columns = columns_of(numbers)
    readings = [_consistent(candidates, columns) for candidates in by_shape.values()]
    return max(filter(_is_plausible, readings), key=_merit, default=[])


def _is_plausible(sums: list[Sum]) -> bool:
    """Judges' marks are so alike that one is often the sum of two less a third."""
    heavy = sum(any(abs(word.value or 0) > _HIGHEST_EXTRA for word in found.penalties) for found in sums)
    return heavy <= len(sums) / 2


def _merit(sums: list[Sum]) -> tuple[int, int, float]:
    """Of a subtotal and the total after penalties, the total explains more."""
    return len(sums), sum(len(found.words) for found in sums), -sum(found.spread[0] for found in sums)


def _consistent(candidates: list[Sum], columns: dict[Word, Span]) -> list[Sum]:
    """Use each number once, and for each column of totals the same columns of parts throughout."""
    by_columns = defaultdict(list)
    for found in candidates:
        by_columns[tuple(columns[word] for word in found.words[:3])].append(found)
    groups = [_disjoint(group, set()) for group in by_columns.values()]
    groups = sorted(filterfalse(_counts_from_ten, groups), key=_merit, reverse=True)
    chosen: list[Sum] = []
    used: set[Word] = set()
    taken: list[tuple[Word, ...]] = []
    for group in groups:
        if not any(_rivals(group[0].words[:3], other) for other in taken):
            chosen += _disjoint(group, used)
            taken.append(group[0].words[:3])
    return chosen


def _counts_from_ten(sums: list[Sum]) -> bool:
    """E and its deduction make 10, and D and 10 the start value."""
    return any(all(found.words[place].value == 10 for found in sums) for place in range(3))


def _rivals(ours: tuple[Word, ...], theirs: tuple[Word, ...]) -> bool:
    """Whether two layouts share some of their columns but not all."""
    same = Counter(overlap(a, b) > 0 for a, b in zip(ours, theirs, strict=True))
    return bool(same[False]) and any(overlap(a, b) > 0.5 * a.size for a in ours for b in theirs)


def _disjoint(candidates: list[Sum], used: set[Word]) -> list[Sum]:
    chosen = []
    for found in sorted(candidates, key=lambda found: found.spread):
        if used.isdisjoint(found.words):
            used.update(found.words)
            chosen.append(found)
    return chosen


def _uses_of(word: Word, headings: Headings) -> set[str]:
    """What the number could be, by its size, its sign and its headings."""
    value, called = word.value or 0, headings.roles(word)
    any_role = {*called, *headings.above(word)}
    set_aside = bool(called) and {"gap", "bonus", "judge"}.issuperset(called)
    small = 0 < value <= _HIGHEST_EXTRA and set(called) != {"judge"}
    fits = {
        "total": value > 0 and not set_aside,
        "part": value > 0 and not set_aside and headings.label(word) not in (("total",), ("penalty",)),
        "penalty": value < 0 or (small and "bonus" not in any_role) or (value <= 10 and "penalty" in called[:1]),
        "bonus": small and ("bonus" in any_role or any_role.isdisjoint({"penalty", "gap"})),
    }
    return {use for use, fit in fits.items() if fit}


def _sums_for(total: Word, nearby: list[Word], uses: dict[Word, set[str]], highest_e: int) -> Iterator[Sum]:
    parts = defaultdict(list)
    for word in nearby:
        if "part" in uses[word]:
            parts[thousandths(word)].append(word)
    # Parts are cut to three decimals, and a narrow column cuts the total to two.
    slack = range(-1, 10 if total.decimals == 2 else 2)
    for adjustment, extras in _adjustments(nearby, uses).items():
        target = thousandths(total) - adjustment
        for low, miss in product([value for value in parts if value <= min((target + 1) / 2, highest_e)], slack):
            for one, other in product(parts[low], parts.get(target - low + miss, ())):
                if abs(miss) <= 1 or max(one.decimals, other.decimals) == 3:
                    first, second = sorted((one, other), key=lambda word: (word.y, word.left))
                    yield from filter(_is_compact, (Sum(total, first, second, *extra) for extra in extras))


def _adjustments(
    nearby: list[Word], uses: dict[Word, set[str]]
) -> dict[int, list[tuple[tuple[Word, ...], Word | None]]]:
    """Each amount that penalties and a bonus nearby could add, and the numbers that make it."""
    penalties, bonuses = ([word for word in nearby if use in uses[word]][:_MOST_EXTRAS] for use in ("penalty", "bonus"))
    groups = [(), *((word,) for word in penalties)]
    for _, on_line in groupby(penalties, key=lambda word: word.y):  # time and line faults may each have a column
        beside = list(on_line)[:4]
        groups += [*combinations(beside, 2), *combinations(beside, 3)]
    amounts = defaultdict(list)
    for group in groups:
        for bonus in (None, *(word for word in bonuses if word not in group)):
            amount = (thousandths(bonus) if bonus else 0) - sum(abs(thousandths(word)) for word in group)
            amounts[amount].append((group, bonus))
    return amounts


def _is_compact(found: Sum) -> bool:
    """Whether the numbers are distinct, and stand together as one cell's do."""
    words = found.words
    total, first, second = core = words[:3]
    if len(set(words)) < len(words) or (found.bonus and thousandths(found.bonus) > min(map(thousandths, core))):
        return False
    top, bottom = min(first.y, total.y), max(second.y, total.y)
    if top == bottom:
        return all(word.y == top and word.right > min(first.left, total.left) - 10 * total.size for word in words[3:])
    if len(found.penalties) > 1 and len({word.y for word in core}) == 3:
        return False  # a stack has one number on each line, so the second penalty is its neighbour's
    left, right = min(word.left for word in core), max(word.right for word in core)
    return bottom - top <= _REACH * total.size and all(
        top <= word.y <= bottom + 3.2 * total.size and left < word.right and word.left < right + 1.5 * total.size
        for word in words[3:]
    )


def _side(part: Word, total: Word) -> int:
    """Above, to the left, to the right or below."""
    if part.y == total.y:
        return -1 if part.left < total.left else 1
    return -2 if part.y < total.y else 2


def thousandths(word: Word) -> int:
    return round(1000 * (word.value or 0))
