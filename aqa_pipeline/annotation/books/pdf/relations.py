"""The relations between a panel's numbers that a scoring rule gives: sums or products, subtotals and means.

Any three numbers may add up by chance. The book's own sums are those that are laid out alike.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, filterfalse, groupby, product
from math import inf
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.words import Line, Span, Word, by_column, columns_of, middle, overlap, span_of
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.scoring import Relation, Rule

# The heading of each part that a rule names.
PART_HEADINGS = {"D": "d", "DB": "db", "DA": "da", "D1": "db", "D2": "da", "A": "artistry", "E": "e"}
_HIGHEST_EXTRA = 2  # of a penalty or bonus that neither a sign nor a heading marks as one
_MOST_EXTRAS = 12  # the nearest that are tried; a page of small numbers would take for ever
_REACH = 8.5  # how far, in text heights, a part may stand from its total on another line
_REACH_ASIDE = 4
_ROUNDING = 0.0055  # of a mean or a sum that is printed with two decimals

Extras = tuple[tuple[Word, ...], Word | None]  # penalties, and a bonus


class Sum(NamedTuple):
    """Two numbers that, less penalties and plus a bonus, make a third."""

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
    def height(self) -> float:
        return max(self.second.y, self.total.y) - min(self.first.y, self.total.y)

    @property
    def spread(self) -> tuple[int, float]:
        """A smaller one is likelier."""
        distance = sum(3 * abs(w.y - self.total.y) + abs(middle(w) - middle(self.total)) for w in self.words[1:3])
        return round(distance / 4), len(self.words) * 100 + sum(abs(w.y - self.second.y) for w in self.words[3:])


def thousandths(word: Word) -> int:
    return round(1000 * (word.value or 0))


def count_of(number: float, among: Iterable[float]) -> int:
    """How often a worked-out number is printed."""
    return sum(abs(number - each) < _ROUNDING for each in among)


def prints_mean(numbers: Sequence[float], parts: Sequence[float]) -> bool:
    """Whether the mean of the parts stands among a row's numbers, besides the parts themselves."""
    mean = sum(parts) / len(parts)
    return count_of(mean, numbers) > count_of(mean, parts)


def with_subtotals(numbers: list[Word], headings: Headings, rule: Rule) -> list[Word]:
    """The numbers, with one in place of the printed parts of each D and E, as A + E is of A and E."""
    for relation in rule.relations:
        if relation.kind == "subtotal" and (len(relation.terms) != 2 or relation.terms.keys() - PART_HEADINGS.keys()):
            numbers = _with_named_parts(numbers, headings, relation)
        elif relation.kind == "subtotal":
            numbers = _with_subtotal(numbers, headings, relation, rule.parts[relation.result].most)
    return numbers


def with_means(numbers: list[Word], headings: Headings, lines: Iterable[Line]) -> list[Word]:
    """The numbers, with their mean in place of two that share a cell and a heading, as '5.4/5.0' under 'D' do."""
    means: dict[Word, Word | None] = {}
    for words in (line.words for line in lines):
        for index, slash in (each for each in enumerate(words) if each[1].text == "/"):
            sides = zip(("first", "second"), (words[index - 1 : index], words[index + 1 : index + 2]), strict=True)
            halves = {
                name: w for name, side in sides for w in side if w.value is not None and overlap(w, slash) > -w.size
            }
            if halves:
                home = next(iter(halves.values()))
                mean = home.reading(sum(word.value or 0 for word in halves.values()) / 2, **halves)
                mean.left, mean.right = span_of(list(halves.values()))
                roles = {*headings.roles(mean)} & {"d", "e", "penalty", "bonus", "total"}
                if len(roles) == 1 and (len(halves) == 2 or roles <= {"penalty", "bonus"}):
                    means |= dict.fromkeys(halves.values()) | {home: mean}
    if not any(mean and "d" in headings.roles(mean) for mean in means.values()):
        return numbers
    return [kept for word in numbers if (kept := means.get(word, word))]


def _with_subtotal(numbers: list[Word], headings: Headings, relation: Relation, most: float) -> list[Word]:
    names = list(relation.terms)
    roles = [PART_HEADINGS.get(name, "") for name in names]
    possible = [word for word in numbers if word.value is not None and 0 <= word.value <= most and not word.made_of]
    firsts, seconds = ([word for word in possible if role in headings.roles(word)] for role in roles)
    printed = [] if relation.result in roles else [w for w in numbers if relation.result in headings.roles(w)]
    apart = min((abs(middle(a) - middle(b)) for a, b in product(*map(headings.named, roles))), default=inf)
    folded: dict[Word, Word | None] = {}
    side_by_side = False
    twins = [word for word in firsts if {"db", "artistry"} <= {*headings.roles(word)}]
    if twins and relation.result == "d":  # DB and DA on one line, and A and E under them
        paired = [word for word in twins if _nearest(word, (w for w in seconds if w.y == word.y), headings)]
        firsts = sorted((w for column in by_column(paired).values() for w in column[::2]), key=numbers.index)
    for on_a_line, first in product((True, False), firsts):  # a total may stand above both, under the same headings
        if on_a_line:
            near = [word for word in seconds if word.y == first.y and -overlap(word, first) < apart + word.size]
        else:
            near = [] if side_by_side else [word for word in seconds if word.y != first.y]
        free = (word for word in near if word not in folded)
        if first not in folded and (second := _nearest(first, free, headings)):
            stacked = headings.roles(first) == headings.roles(second)
            swapped = stacked and headings.roles(first).index(roles[0]) > headings.roles(first).index(roles[1])
            parts = dict(zip(names, (second, first) if swapped else (first, second), strict=True))
            value = sum(relation.terms[name] * (word.value or 0) for name, word in parts.items())
            home = second if roles[1] == relation.result else first
            folded |= {first: None, second: None}
            side_by_side = on_a_line
            if stated := _nearest(first, (w for w in printed if w not in folded), headings):
                home, value = stated, stated.value or 0
            folded[home] = home.reading(value, **parts)
    return [kept for word in numbers if (kept := folded.get(word, word))]


def _with_named_parts(numbers: list[Word], headings: Headings, relation: Relation) -> list[Word]:
    """Parts that only a sport's data file knows stand on one line, each under its own name."""
    spans = {name: headings.spelt(name) for name in relation.terms}
    folded: dict[Word, Word | None] = {}
    for _, line in groupby(numbers, lambda word: word.y):
        parts = {name: word for word in line for name in spans if any(overlap(word, span) > 0 for span in spans[name])}
        if parts.keys() == spans.keys():
            home = parts[next(iter(spans))]
            value = sum(relation.terms[name] * (word.value or 0) for name, word in parts.items())
            folded |= dict.fromkeys(parts.values()) | {home: home.reading(value, **parts)}
    return [kept for word in numbers if (kept := folded.get(word, word))]


def _nearest(word: Word, others: Iterable[Word], headings: Headings) -> Word | None:
    """Of the same cell: on its line, or in its column. Two under the same headings are above one another."""

    def is_near(other: Word) -> bool:
        if other.y == word.y:
            return overlap(other, word) > -1.5 * _REACH * word.size and headings.roles(other) != headings.roles(word)
        return overlap(other, word) > 0 and abs(other.y - word.y) < 3.5 * word.size and headings.is_stacked(word, other)

    return min(filter(is_near, others), key=lambda w: (abs(w.y - word.y), abs(middle(w) - middle(word))), default=None)


def find_sums(numbers: list[Word], headings: Headings, rule: Rule, highest: float) -> list[Sum]:
    """The sums, or under some rules the products, that share the commonest layout. `numbers` are in reading order."""
    numbers = [word for word in numbers if word.value and abs(word.value) <= highest]
    sums = _sums_within(numbers, headings, rule, _REACH_ASIDE)
    if 10 * len(sums) < len(numbers) and {"d", "e"} <= headings.meanings:  # the parts have a wide line of their own
        aside = inf if {"d", "e"} <= {label.meaning for label in headings.labels} else 3 * _REACH_ASIDE
        return max(sums, _sums_within(numbers, headings, rule, aside), key=len)
    return sums


def _sums_within(numbers: list[Word], headings: Headings, rule: Rule, aside: float) -> list[Sum]:
    uses = {word: _uses_of(word, headings, rule) for word in numbers}
    heights = [word.y for word in numbers]
    as_parts = {word: thousandths(word) for word in numbers if "part" in uses[word]}
    by_shape = defaultdict(list)
    for total in (word for word in numbers if "total" in uses[word]):
        reach, left, right = _REACH * total.size, total.left - aside * total.size, total.right + aside * total.size
        nearby = numbers[bisect_left(heights, total.y - reach) : bisect_right(heights, total.y + reach)]
        nearby = [w for w in nearby if w is not total and (w.y == total.y or (left < w.right and w.left < right))]
        nearby.sort(key=lambda word: abs(word.y - total.y))
        parts = grouped(filter(as_parts.__contains__, nearby), as_parts.__getitem__)
        for found in _sums_for(total, parts, _adjustments(nearby, uses), rule):
            if not headings.roles(found.first) == headings.roles(found.second) == ("d",):  # two athletes', by chance
                by_shape[found.shape].append(found)
    columns = columns_of(numbers)
    readings = [_consistent(candidates, columns) for candidates in by_shape.values()]
    plausible = (sums for sums in readings if _is_plausible(sums, headings))
    return max(
        plausible, key=lambda sums: (len(sums), _agreement(sums, headings) > 1.5 * len(sums), _merit(sums)), default=[]
    )


def _agreement(sums: list[Sum], headings: Headings) -> int:
    """With the headings: a total plus a penalty less D makes E, too."""
    parts = sum(not {"d", "e"}.isdisjoint(headings.roles(word)) for found in sums for word in found.words[1:3])
    return parts + sum("total" in headings.roles(found.total) for found in sums)


def _is_plausible(sums: list[Sum], headings: Headings) -> bool:
    """Judges' marks are so alike that one is often the sum of two less a third; and two vaults' D and E cross."""
    if len(sums) < 3 and all(map(_is_askew, sums)):
        return False
    heavy = [word for found in sums for word in found.penalties if abs(word.value or 0) > _HIGHEST_EXTRA]
    of_tenths = all(headings.roles(word) == ("penalty",) and thousandths(word) % 100 == 0 for word in heavy)
    return len(heavy) <= len(sums) / 2 or (of_tenths and {"d", "e"} <= headings.meanings)


def _is_askew(found: Sum) -> bool:
    total, first, second = found.words[:3]
    apart = [a.y != b.y and overlap(a, b) < 0 for a, b in ((first, second), (total, first), (total, second))]
    return apart[0] or (all(apart[1:]) and not first.left < total.left < second.left)


def _merit(sums: list[Sum]) -> tuple[int, int, float]:
    """Of a subtotal and the total after penalties, the total explains more."""
    return len(sums), sum(len(found.words) for found in sums), -sum(found.spread[0] for found in sums)


def _consistent(candidates: list[Sum], columns: dict[Word, Span]) -> list[Sum]:
    """Use each number once, and for each column of totals the same columns of parts throughout."""
    by_columns = grouped(candidates, lambda found: tuple(columns[word] for word in found.words[:3]))
    groups = [_disjoint(group, set()) for group in by_columns.values()]
    chosen: list[Sum] = []
    used: set[Word] = set()
    taken: list[tuple[Word, ...]] = []
    for group in sorted(filterfalse(_counts_from_ten, groups), key=_merit, reverse=True):
        if not any(_rivals(group[0].words[:3], other) for other in taken):
            chosen += _disjoint(group, used)
            taken.append(group[0].words[:3])
    # A misprinted total may find a part in the next athlete's cell.
    usual = sorted(found.height for found in chosen)[3 * len(chosen) // 4] if chosen else 0
    return [found for found in chosen if found.height < 2 * usual + found.total.size]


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


def _uses_of(word: Word, headings: Headings, rule: Rule) -> set[str]:
    """What the number could be, by its size, its sign and its headings."""
    value, called = word.value or 0, headings.roles(word)
    any_role = {*called, *headings.above(word)}
    set_aside = bool(called) and {"gap", "bonus", "judge"}.issuperset(called)
    small = 0 < value <= _HIGHEST_EXTRA and set(called) != {"judge"}
    headed = rule.penalty and rule.penalty.allows(value) and "penalty" in called[:1]
    fits = {
        "total": value > 0 and not set_aside,
        "part": value > 0 and not set_aside and headings.label(word) not in (("total",), ("penalty",)),
        "penalty": rule.penalty and (value < 0 or (small and "bonus" not in any_role) or headed),
        "bonus": rule.bonus and small and ("bonus" in any_role or any_role.isdisjoint({"penalty", "gap"})),
    }
    return {use for use, fit in fits.items() if fit}


def _sums_for(total: Word, parts: dict[int, list[Word]], amounts: dict[int, list[Extras]], rule: Rule) -> Iterator[Sum]:
    lowest = 1000 * min(rule.d.most, rule.e.most)
    # Parts are cut to three decimals, and a narrow column cuts the total to two.
    slack = range(-1, 10 if total.decimals == 2 else 2)
    for adjustment, extras in amounts.items():
        target = thousandths(total) - adjustment
        for low in parts:
            high = target - low if rule.operation == "sum" else round(1000 * target / max(low, 1))
            for miss in slack if low <= min(high + 1, lowest) else ():
                for one, other in product(parts[low], parts[high + miss]) if high + miss in parts else ():
                    if abs(miss) <= 1 or max(one.decimals, other.decimals) == 3:
                        first, second = sorted((one, other), key=lambda word: (word.y, word.left))
                        yield from filter(_is_compact, (Sum(total, first, second, *extra) for extra in extras))


def _adjustments(nearby: list[Word], uses: dict[Word, set[str]]) -> dict[int, list[Extras]]:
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
    # After D and E on a line of their own, the penalty has a column as wide as theirs.
    right = max(right + 1.5 * total.size, 2 * second.right - first.right if first.y == second.y else 0)
    return bottom - top <= _REACH * total.size and all(
        top <= word.y <= bottom + 3.2 * total.size and left < word.right and word.left < right for word in words[3:]
    )


def _side(part: Word, total: Word) -> int:
    """Above, to the left, to the right or below."""
    if part.y == total.y:
        return -1 if part.left < total.left else 1
    return -2 if part.y < total.y else 2
