"""The panels that lines of text form on screen, the judges' marks in them, and the scores that those fit."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, combinations, permutations
from typing import NamedTuple

from aqa_pipeline.annotation.captions.vocabulary import NO_RESULT, PARTS, plain, says_qualification
from aqa_pipeline.annotation.ocr.readings import Line
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.scoring import Rule, Values, parse_parts

Panel = tuple[tuple[Line, ...], ...]  # rows from the top, each from the left

_ROW_GAP = 2.5  # text heights
_COLUMN_GAP = 0.9  # frame heights; lines on one row belong together however far apart
_SETTLING_SECONDS = 0.4  # a panel's lines may come up one after another
_MARK = re.compile(r"(?<![\d:.,])(\d{1,3})[.,] ?(\d{1,3})(?![\d:]|[.,]\d)")
_SURE = 0.8
_MOST_MARKS = 6
_FEWEST_JUDGES = 4  # so many bare marks of one decimal are single judges', as in diving
_COUNTER_SECONDS = 15  # a result that shows its parts in turn is through them sooner
D_FITS, E_FITS, TOTAL_FITS = 1, 2, 4


def panels_of(lines: Sequence[Line]) -> list[Panel]:
    """Every arrangement of neighbouring lines that was on screen, in order. A line may be in several."""
    panels: dict[Panel, None] = {}
    for moment in sorted({min(line.first + _SETTLING_SECONDS, line.last) for line in lines}):
        showing = [line for line in lines if line.first <= moment <= line.last]
        panels.update(dict.fromkeys(_rows_of(group) for group in _groups_of(showing)))
    return list(panels)


def text_of(lines: Iterable[Line]) -> str:
    return " ".join(line.text for line in lines)


def _groups_of(lines: Sequence[Line]) -> list[list[Line]]:
    groups: list[list[Line]] = []
    for line in lines:
        near = [group for group in groups if any(_are_neighbours(line, other) for other in group)]
        groups = [group for group in groups if group not in near]
        groups.append([*(other for group in near for other in group), line])
    return groups


def _are_neighbours(a: Line, b: Line) -> bool:
    across, down = max(a.left, b.left) - min(a.right, b.right), max(a.top, b.top) - min(a.bottom, b.bottom)
    return (across <= _COLUMN_GAP or down < 0) and down <= _ROW_GAP * min(a.height, b.height)


def _rows_of(lines: Sequence[Line]) -> Panel:
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.top + line.bottom):
        if rows and rows[-1][0].top <= (line.top + line.bottom) / 2 <= rows[-1][0].bottom:
            rows[-1].append(line)
        else:
            rows.append([line])
    return tuple(tuple(sorted(row, key=lambda line: line.left)) for row in rows)


class Mark(NamedTuple):
    value: float
    decimals: int
    part: str  # a key of PARTS, or '' where the caption does not say
    line: Line
    occasion: str = ""  # 'qualification' or 'other', where it is plainly not the last routine's result

    def equals(self, value: float | None) -> bool:
        """Some captions drop the third decimal."""
        return value is not None and abs(self.value - value) < (0.0095 if self.decimals == 2 else 0.0005)

    def __str__(self) -> str:
        return f"{self.value:.{self.decimals}f}"


def marks_in(panel: Panel) -> list[Mark]:
    marks = []
    for above, row in zip(((), *panel), panel, strict=False):
        before, heading = "", plain(text_of(above))
        occasion = "" if _MARK.search(heading) else _occasion_in(heading)
        for line in row:
            text, done = plain(line.text), 0
            for number in _MARK.finditer(text):
                label = f"{before} {text[done : number.start()]}"
                part, occasion = _part_named(label) or _heading_over(line, above), _occasion_in(label) or occasion
                if line.confidence >= _SURE:
                    marks.append(Mark(float(f"{number[1]}.{number[2]}"), len(number[2]), part, line, occasion))
                before, done = "", number.end()
            before += f" {text[done:]}"
    single = [mark for mark in marks if mark.decimals == 1 and not mark.part]
    return [mark for mark in marks if len(single) < _FEWEST_JUDGES or mark not in single]


def counters_among(lines: Sequence[Line]) -> set[Line]:
    """Numbers that keep replacing each other in one place, as skating's running score does."""
    runs: list[list[Line]] = []
    for line in sorted((line for line in lines if _MARK.search(line.text)), key=lambda line: line.first):
        if run := next((run for run in runs if _replaces(line, run[-1])), None):
            run.append(line)
        else:
            runs.append([line])
    return {line for run in runs if len(run) > 2 and run[-1].first - run[0].first > _COUNTER_SECONDS for line in run}


def _replaces(line: Line, old: Line) -> bool:
    is_there = old.left < line.right and line.left < old.right and old.top < (line.top + line.bottom) / 2 < old.bottom
    return is_there and 0 <= line.first - old.last <= 2


def _occasion_in(text: str) -> str:
    return "other" if NO_RESULT.search(text) else "qualification" if says_qualification(text) else ""


def _part_named(text: str) -> str:
    ending = text.rstrip(" :=-.(")
    return next(
        (part for part, words in PARTS.items() if any(m.end() == len(ending) for m in words.finditer(ending))), ""
    )


def _heading_over(line: Line, above: Sequence[Line]) -> str:
    headings = [plain(other.text) for other in above if other.left < line.right and line.left < other.right]
    alone = len(headings) == 1 and len(_MARK.findall(line.text)) == 1
    return next((part for part, words in PARTS.items() if alone and words.fullmatch(headings[0])), "")


def fit(marks: Sequence[Mark], score: Score) -> int:
    """The sum of D_FITS, E_FITS and TOTAL_FITS, each where that value is shown."""

    def shown(value: float | None, *parts: str) -> bool:
        return any(mark.equals(value) and mark.part in ("", *parts) for mark in marks)

    parts = D_FITS * shown(score.d, "d") + E_FITS * shown(score.e, "e", "total")
    return parts + TOTAL_FITS * shown(score.total, "total")


def confirms(marks: Sequence[Mark], score: Score) -> bool:
    return fit(marks, score) >= D_FITS + E_FITS


def is_mean(mark: Mark, scores: Sequence[Score]) -> bool:
    """Whether it is the average of two vaults, rounded either way."""
    totals = [score.total for score in scores if score.total and score.attempt in (1, 2)]
    return any(abs(mark.value - (a + b) / 2) < 0.0011 for a, b in combinations(totals, 2))


def unexplained(marks: Sequence[Mark], candidates: Sequence[Score], hers: Sequence[Score]) -> list[Mark]:
    """Marks that look like a total or an E for one of the candidates, but are nowhere in the athlete's scores."""
    totals = [score.total for score in sorted(candidates, key=lambda score: score.attempt or 0) if score.total]
    known = [value for s in hers for value in (s.total, s.d, s.e, *parse_parts(s.parts).values()) if value]
    known += accumulate(totals)  # a diver's points so far
    has_e = all(score.e is not None for score in candidates)

    def is_like_one(mark: Mark) -> bool:
        like_total = mark.part in ("", "total") and any(abs(mark.value - total) <= total / 4 for total in totals)
        return mark.decimals > 1 and (like_total or (mark.part == "e" and has_e))

    return [
        mark for mark in marks if is_like_one(mark) and not any(map(mark.equals, known)) and not is_mean(mark, hers)
    ]


def score_shown(marks: Sequence[Mark], rule: Rule) -> Values:
    """D, E, penalty and total, as far as the caption's words or the rule's arithmetic tell them, with no book."""
    marks = [mark for mark in marks if mark.part != "average"]
    if len(marks) > _MOST_MARKS:
        return Values()
    sums = [*permutations(marks, 4), *((d, e, None, total) for d, e, total in permutations(marks, 3))]
    for d, e, penalty, total in sums:
        parts = {"d": d, "e": e, "penalty": penalty, "total": total}
        values = Values(**{part: mark.value for part, mark in parts.items() if mark})
        in_place = all(mark.part in ("", part) for part, mark in parts.items() if mark)
        # The sum is the same either way round: D is the one so named, or else the one in whole tenths.
        is_d = d.part == "d" or e.part == "e" or (_is_in_tenths(d) and (d.value < e.value or not _is_in_tenths(e)))
        small = not penalty or penalty.part or penalty.value < min(d.value, e.value)
        if in_place and is_d and small and rule.status(values) == "verified":
            return values
    named = {
        part: {m.value for m in marks if m.part == part and kind.allows(m.value)} for part, kind in rule.parts.items()
    }
    if len(bare := [mark for mark in marks if not mark.part]) == 1 and bare[0].decimals > 1 and not named["total"]:
        named["total"] = {bare[0].value} if rule.total.allows(bare[0].value) else set()
    if rule.operation == "product" and len(named["d"]) == 1 and not any(named.get("penalty", ())):
        # A dive's points stand beside the diver's total so far, and only they are a multiple of its difficulty.
        [difficulty] = named["d"]
        named["total"] = {total for total in named["total"] if rule.e.is_usual(round(total / difficulty, 3))}
        named["e"] = {round(total / difficulty, 3) for total in named["total"]}
    return Values(**{part: values.pop() for part, values in named.items() if len(values) == 1})


def _is_in_tenths(mark: Mark) -> bool:
    return abs(mark.value * 10 - round(mark.value * 10)) < 1e-6
