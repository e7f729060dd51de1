"""Dives: a line for each, with its code, difficulty, marks and points, in any order that arithmetic bears out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile, islice, pairwise
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.events import (
    BOARDS,
    COLUMNS,
    ROUNDS,
    Entrant,
    Entry,
    Event,
    checked,
    entrants_of,
    event_after,
    has_letters,
    headings_over,
    is_heading,
    is_ranked,
    is_title,
    running_lines,
)
from aqa_pipeline.annotation.books.pdf.words import Line, Page, Word, box_text, overlap
from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.base.scoring import format_marks, rule_named

# Partners may do two dives that mirror each other: 301B/201B, or 201301B.
DIVE_CODE = re.compile(r"\b[1-6]\d{2,4}(?:(?: ?[A-E])?(?: ?/ ?)?[1-6]\d{2,3})? ?[A-E]\b", re.IGNORECASE)
_RULE = rule_named("diving")
_NUMBER = re.compile(r"[*(\[]?(-?\d{1,4}(?:[.,]\d{1,3})?)?(½|1⁄2)?[*)\]]?")
_WITHDRAWN = {"WD", "DNS", "DNF", "DSQ", "DQ", "RET", "ABD"}
_VOTERS = 24  # dives of a table, whose readings choose its layout
_PANEL_SIZES = sorted({panel.judges for panel in _RULE.panels}, reverse=True)


class _Number(NamedTuple):
    value: float
    word: Word


class _Shape(NamedTuple):
    """Where difficulty and points stand among a line's numbers, counted from the first mark."""

    judges: int  # 1 where only the sum of the marks is printed
    difficulty: int
    points: int


@dataclass
class _Values:
    difficulty: _Number
    marks: list[_Number]
    points: _Number

    @property
    def counted(self) -> list[float]:
        marks = [mark.value for mark in self.marks]
        return marks if len(marks) == 1 else _RULE.counted(marks)

    def make_points(self, counted: float, penalty: float = 0) -> bool:
        return abs(_RULE.combine(self.difficulty.value, counted, penalty) - self.points.value) <= _RULE.tolerance


@dataclass(eq=False)
class _Dive:
    line: Line
    code: str
    left: list[Word]  # of the code
    right: list[Word]
    numbers: list[_Number]  # right of the code
    above: list[Line]  # the other lines since the dive before
    names: list[Line] = field(default_factory=list)  # those of them that may name an entrant
    values: _Values | None = None
    round: int | None = None  # where a column gives it

    @property
    def edge(self) -> float:
        """Where its code begins."""
        return self.line.words[len(self.left)].left

    @property
    def sums(self) -> list[_Number]:
        """The numbers that may be a running total."""
        after = self.numbers[self.numbers.index(self.values.points) + 1 :] if self.values else []
        return [number for number in after if number.word.decimals > 1]


@dataclass
class _Table:
    event: Event
    dives: list[_Dive] = field(default_factory=list)


def holds_dives(page: Page) -> bool:
    """Whether a page seems to print dives with their marks, unlike a start list."""
    return any(dive and len(dive.numbers) > 5 for dive in (_dive_on(line, []) for line in page.lines))


def read_diving(pages: Sequence[Page]) -> list[Printed]:
    """Every dive that has points; none if the book is of another sport."""
    rows = _dives_in(pages)
    joined = [page._replace(lines=_with_marks_joined(page.lines)) for page in pages]
    if joined == list(pages):
        return rows
    return max(rows, _dives_in(joined), key=lambda found: sum(row.status != "mismatch" for row in found))


def _with_marks_joined(lines: list[Line]) -> list[Line]:
    """A dive's marks may stand on the line below it, or go on there, as those for synchronisation do."""

    def is_mark(word: Word) -> bool:
        return (value := _value_of(word)) is not None and word.decimals < 2 and _is_mark(_Number(value, word))

    joined = list(lines)
    for index, (line, below) in enumerate(pairwise(lines)):
        if (dive := _dive_on(line, [])) and not DIVE_CODE.search(below.text):
            numbers = [word for word in below.words if _value_of(word) is not None and word.left > dive.edge - 1]
            from_d = dropwhile(lambda number: not _is_difficulty(number), dive.numbers)
            after = next((number.word for number in islice(from_d, 1, None) if not is_mark(number.word)), None)
            if after and len(numbers) > 2 and all(map(is_mark, numbers)):
                place = line.words.index(after)
                joined[index] = replace(line, words=[*line.words[:place], *numbers, *line.words[place:]])
                joined[index + 1] = replace(below, words=[word for word in below.words if word not in numbers])
    return [line for line in joined if line.words]


def _dives_in(pages: Sequence[Page]) -> list[Printed]:
    rows: list[Printed] = []
    for report, table in enumerate(_tables(pages)):
        if _read_values(table.dives):
            _read_rounds(table.dives)
            found = list(_rows(table, report))
            rows += [_after_the_last(row, rows) for row in found] if table.event.stage == "dive_off" else found
    return rows


def _tables(pages: Sequence[Page]) -> list[_Table]:
    """The dives under each title. A page without one goes on with the table of the page before."""
    tables: list[_Table] = []
    above: list[Line] = []
    running = running_lines(pages)
    for page in pages:
        above = [line for line in above if line.page == page.number - 1]
        for line in page.lines:
            if not (dive := _dive_on(line, above)):
                above.append(line)
                continue
            for other in (other for other in above if other not in running):
                if is_title(other, BOARDS):
                    dive.names.clear()
                elif _has_name(other.words) and not is_heading(other) and not _is_like_a_dive(other):
                    dive.names.append(other)
            goes_on = bool(tables) and tables[-1].dives[-1].line.page >= page.number - 1
            event = event_after(above, BOARDS, tables[-1].event if goes_on else Event())
            if not (goes_on and event == tables[-1].event):
                tables.append(_Table(event))
            tables[-1].dives.append(dive)
            above = []
    return tables


def _dive_on(line: Line, above: list[Line]) -> _Dive | None:
    """A line with one dive's code. Start lists have several."""
    if len(codes := DIVE_CODE.findall(line.text)) != 1:
        return None
    parts = codes[0].split()
    texts = [word.text.strip("*") for word in line.words]
    start = next((index for index in range(len(texts)) if texts[index : index + len(parts)] == parts), None)
    if start is None:
        return None
    right = line.words[start + len(parts) :]
    numbers = [_Number(value, word) for word in right if (value := _value_of(word)) is not None]
    return _Dive(line, "".join(parts).upper(), line.words[:start], right, numbers, above)


def _is_like_a_dive(line: Line) -> bool:
    return sum(_value_of(word) is not None for word in line.words) > 4 and any(word.decimals for word in line.words)


def _value_of(word: Word) -> float | None:
    number = _NUMBER.fullmatch(word.text)
    if not number or not any(number.groups()):
        return None
    return float((number[1] or "0").replace(",", ".")) + 0.5 * bool(number[2])


def _read_values(dives: list[_Dive]) -> bool:
    """Give each dive the reading that most of the table shares. Whether there is one."""
    sample = [dive for dive in dives if len(dive.numbers) > 2][:_VOTERS]
    votes = Counter(shape for dive in sample for shape, values in _readings(dive.numbers) if values.points.value)
    if max(votes.values(), default=0) <= len(sample) / 3:  # a gymnast's bib may be 101A, and a product chance
        return False
    # A printed sum of the marks explains the points as well as the marks do, and even where a mark is misprinted.
    usual = max(votes, key=lambda shape: (votes[shape] * (2 if shape.judges > 1 else 1), shape.judges))
    model = next(values for dive in sample for _, values in _readings(dive.numbers, usual))
    for dive in dives:
        if found := next(_readings(dive.numbers, usual), None):
            dive.values = model = found[1]
        else:
            others = (values for _, values in _readings(dive.numbers) if _is_whole_panel(values, dive.numbers))
            dive.values = next(others, None) or _in_columns_of(model, dive.numbers)
    return True


def _readings(numbers: list[_Number], only: _Shape | None = None) -> Iterator[tuple[_Shape, _Values]]:
    """Each way in which a difficulty times a run of marks makes another number."""
    for judges in [only.judges] if only else [*_PANEL_SIZES, 1]:
        for start in range(len(numbers) - judges + 1):
            stop = start + judges
            # Difficulty stands next to the marks, or beyond their sum, the height or the points.
            for d in [start + only.difficulty] if only else [*range(start - 3, start), stop, stop + 1]:
                if not (0 <= d < len(numbers) and _is_difficulty(numbers[d])):
                    continue
                marks = numbers[start:stop]
                if not (all(map(_is_mark, marks)) if judges > 1 else _RULE.e.allows(marks[0].value)):
                    continue
                counted = _Values(numbers[d], marks, numbers[d]).counted
                for points in [start + only.points] if only else [*range(stop, len(numbers)), *range(d + 1, start)]:
                    values = _Values(numbers[d], marks, numbers[points % len(numbers)])
                    if points != d and 0 <= points < len(numbers) and any(map(values.make_points, counted)):
                        yield _Shape(judges, d - start, points - start), values
                        break  # a first dive's running total is the same


def _is_difficulty(number: _Number) -> bool:
    return bool(number.word.decimals) and _RULE.d.allows(number.value)


def _is_mark(number: _Number) -> bool:
    return bool(_RULE.mark and _RULE.mark.allows(number.value))


def _is_whole_panel(values: _Values, numbers: list[_Number]) -> bool:
    """A team event has panels of two sizes in one table. Part of a panel may make the points by chance."""
    start = numbers.index(values.marks[0])
    beside = [*numbers[max(0, start - 1) : start], *numbers[start + len(values.marks) :][:1]]
    more = any(_is_mark(number) and number not in (values.difficulty, values.points) for number in beside)
    return len(values.marks) > 1 and values.points.value > 0 and not more


def _in_columns_of(model: _Values, numbers: list[_Number]) -> _Values | None:
    """A dive whose numbers do not multiply is read from where a neighbour's stand."""

    def under(cell: _Number) -> _Number | None:
        return next((number for number in numbers if overlap(number.word, cell.word) > 0), None)

    difficulty, points = under(model.difficulty), under(model.points)
    marks = [mark for mark in map(under, model.marks) if mark]
    marks = marks if len(marks) == len(model.marks) else []
    return _Values(difficulty, marks, points) if difficulty and points else None


def _read_rounds(dives: list[_Dive]) -> None:
    """A column of rounds stands just before the codes, and counts up line by line."""
    numbered = [(dive, int(dive.left[-1].text)) for dive in dives if dive.left and dive.left[-1].text.isdecimal()]
    in_step = sum(after in (before + 1, 1) for (_, before), (_, after) in pairwise(numbered))
    if len(numbered) == len(dives) and in_step >= 0.8 * (len(dives) - 1):
        for dive, number in numbered:
            dive.round, dive.left = number, dive.left[:-1]


def _series(dives: list[_Dive]) -> list[list[_Dive]]:
    """The dives by entrant."""
    named = sum(_has_name(dive.left) for dive in dives)
    ranked = any(is_ranked(dive.left) for dive in dives)
    series = [[dives[0]]]
    for before, dive in pairwise(dives):
        if dive.round and before.round:
            begins = dive.round <= before.round
        elif _adds_to_running_total(before, dive):
            begins = False
        elif not named:
            begins = _is_first(dive, before) or bool(dive.names)
        else:
            another = _has_name(dive.left) and _letters(dive.left) != _letters(series[-1][0].left)
            # A name's second line follows the first at once; a new entrant's follows an empty one.
            after_a_gap = not (ranked and dive.sums) and not _has_name(before.left)
            begins = _is_first(dive, before) or (
                another and (is_ranked(dive.left) or after_a_gap or named == len(dives))
            )
        if begins:
            series.append([])
        series[-1].append(dive)
    return series


def _adds_to_running_total(before: _Dive, dive: _Dive) -> bool:
    points = dive.values.points.value if dive.values else 0
    return any(
        earlier.value > 0 and abs(earlier.value + points - later.value) < 0.015
        for earlier in before.sums[:1]
        for later in dive.sums
        if overlap(earlier.word, later.word) > 0
    )


def _is_first(dive: _Dive, before: _Dive | None = None) -> bool:
    """Its running total is its own points. So it is too after a failed first dive."""
    after_nothing = before and before.sums and not before.sums[0].value
    return bool(dive.values and dive.sums and dive.sums[0].value == dive.values.points.value and not after_nothing)


def _has_name(words: Sequence[Word]) -> bool:
    return any(has_letters(word) and not (ROUNDS.meanings([word]) | COLUMNS.meanings([word])) for word in words)


def _letters(words: Sequence[Word]) -> list[str]:
    return [word.text for word in words if has_letters(word)]


def _name_cell(series: list[_Dive], partners: bool, two_lines: bool) -> list[list[Word]]:
    """The words beside an entrant's dives, or else those over them. Every entrant may have `two_lines` there."""
    cell = []
    for dive in series:
        cell += [line.words for line in dive.names if dive is not series[0] and line.words[-1].right < dive.edge]
        if _has_name(dive.left) and _letters(dive.left) not in map(_letters, cell):  # some books repeat the name
            cell.append(dive.left)
    if cell:
        return cell
    # Under a ranked name there may be a club, or the partner.
    lines = [line.words for line in series[0].names[-4 if partners else -2 :]]
    ranked = [index for index, words in enumerate(lines) if is_ranked(words)]
    if partners:
        two_lines = not any(word.text in ("/", "&", "+") for words in lines[-1:] for word in words)
    return lines[ranked[-1] if ranked else -2 if two_lines else -1 :]


def _rows(table: _Table, report: int) -> Iterator[Printed]:
    event = table.event
    series = _series(table.dives)
    partners = event.apparatus.endswith(("_SYNCHRO", "TEAM_DIVING"))
    two_lines = len(series) > 1 and all(len(dives[0].names) > 1 for dives in series)
    entries = [Entry(_name_cell(dives, partners, two_lines), dives[0].above) for dives in series]
    entrants = entrants_of(entries, BOARDS, partners)
    one_round = 2 * len(series) > len(table.dives)
    running = 2 * sum(_adds_to_running_total(*two) for two in pairwise(table.dives)) > len(table.dives) - len(series)
    from_zero = 2 * sum(_is_first(dives[0]) for dives in series) >= len(series)  # else points are carried over
    headings: list[Word] = []
    page = 0
    for dives, entrant in zip(series, entrants, strict=True):
        doubt = "" if one_round else _doubt_about(dives, from_zero, running, entrants[0])
        for number, dive in enumerate(dives, start=1):
            over = headings_over([line for line in dive.above if line.page == dive.line.page])
            headings, page = over or (headings if page == dive.line.page else []), dive.line.page
            only_one = event.round or (1 if event.stage == "dive_off" or _is_first(dive) else None)
            row = Printed(
                rule=_RULE.name,
                stage=event.stage if event.stage != "dive_off" else None,
                discipline=event.discipline,
                age_group=event.age_group,
                athlete=entrant.name,
                country=entrant.country,
                apparatus=event.apparatus,
                attempt=dive.round or (only_one if one_round else number),
                code=dive.code,
                page=page,
                box=box_text(
                    word.box for word in [*dive.line.words, *(entrant.words if dives[0].line.page == page else ())]
                ),
                cell_box=box_text(word.box for word in dive.line.words[len(dive.left) :]),
                heading_box=box_text(word.box for word in headings),
                report=report,
                revised=event.revised,
            )
            if dive.values:
                row = checked(_with_values(row, dive.values, dive.numbers), entrant)
                why = doubt if row.attempt else "nothing says in which round it was dived"
                yield row.doubted(why) if why else row
            elif mark := next((word.text for word in dive.right if word.text in _WITHDRAWN), None):
                yield row.noted(f"printed as {mark}", status="no_score")


def _doubt_about(dives: list[_Dive], from_zero: bool, running: bool, first_entrant: Entrant) -> str:
    """Why a series may not be all of one entrant's dives, in order."""
    if len(dives) > _RULE.most_attempts("") or len({dive.code for dive in dives}) < len(dives) - 2:
        return "these are more dives than one entrant has"
    if dives[0].round:
        return ""
    if not running:
        if any(_is_like_a_dive(line) for dive in dives for line in dive.above if line.page == dive.line.page):
            return "a line near it could not be read, so a dive may be missing"
        return "" if first_entrant.name else "the names may belong to other dives"
    scored = [dive for dive in dives if dive.values]
    if not all(_adds_to_running_total(*two) or _is_first(two[1]) for two in pairwise(scored)):
        return "the running total does not follow, so a dive may be missing"
    return "the entrant's first dive may be missing" if from_zero and not _is_first(dives[0]) else ""


def _with_values(row: Printed, values: _Values, numbers: list[_Number]) -> Printed:
    d, marks = values.difficulty.value, [mark.value for mark in values.marks]
    # A restarted dive loses points from each mark, and the book only flags it.
    lowered = _RULE.counted([max(0, mark - _RULE.off_each_mark) for mark in marks])
    others = [abs(n.value) for n in numbers if n not in (values.difficulty, values.points, *values.marks)]
    ways = [(e, 0.0, "") for e in values.counted]
    ways += [
        (e, round(d * (e - less), 2), f"{_RULE.off_each_mark:g} is taken off each mark")
        for e, less in zip(values.counted, lowered, strict=False)
    ]
    ways += [(e, other, "") for e in values.counted for other in others]
    fitting = [way for way in ways if values.make_points(*way[:2])] or ways
    e, penalty, note = fitting[0] if fitting else (None, 0.0, "some marks are missing")
    return row.model_copy(
        update={
            "d": d,
            "e": e,
            "penalty": penalty or None,
            "total": values.points.value,
            "marks": format_marks(marks) if len(marks) > 1 else "",
            "note": note,
        }
    )


def _after_the_last(row: Printed, earlier: list[Printed]) -> Printed:
    """A dive-off is one more round of the contest that was tied."""
    same = (old for old in reversed(earlier) if (old.athlete, old.apparatus) == (row.athlete, row.apparatus))
    if (last := next(same, None)) and last.attempt and row.attempt:
        return row.noted("a dive-off", stage=last.stage, attempt=last.attempt + row.attempt)
    return row.doubted("a dive-off of an unknown round")
