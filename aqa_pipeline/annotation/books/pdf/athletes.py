"""Whose rows they are."""

import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import mean, median

from aqa_pipeline.annotation.books.pdf.cells import value_of
from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.rows import Row
from aqa_pipeline.annotation.books.pdf.vocabulary import HEADINGS, TITLES, known_share
from aqa_pipeline.annotation.books.pdf.words import COUNTRY_CODE, overlap, span_of
from aqa_pipeline.base.arithmetic import TOLERANCE

_TEAM = re.compile(r"^([A-Z]{3}) - .{3}|.{3} - ([A-Z]{3})\b")
_CODE_FIRST = re.compile(r"([A-Z]{3})(?: /.*)?")
_CODE_LAST = re.compile(r"\(([A-Z]{3})\)")
_REMARKS = re.compile(r"\(.*?(\)|$)|[*\[\],!†^]|\.{3}")


_MOST_ROWS = 7  # of one athlete


@dataclass(eq=False)
class Athlete:
    name: str
    bib: str = ""
    country: str = ""
    rank: int | None = None
    rows: list[Row] = field(default_factory=list)


def athletes_of(rows: list[Row], headings: Headings, highest: float) -> list[Athlete]:
    """In order. The first has no name, and takes any rows that continue from the page before."""
    named = [row for row in rows if row.texts and not _is_team(row, highest)]
    club_below = _has_club_below([row for row in named if row.cells or row.numbered], headings)
    needs_number = _names_need_numbers(named)
    athletes = [Athlete("")]
    heads: dict[Row, Athlete] = {}
    team_country = ""
    for above, row in pairwise([Row(0, 0), *rows]):
        if _is_team(row, highest):
            team_country = _team_country(row)
            heads[row] = Athlete("")
        elif row.texts and above in heads and _is_second_vault(row, above):
            if not club_below and (not needs_number or " " not in heads[above].name):
                _finish_name(heads[above], _athlete_in(row, False, headings))
        elif row.texts and (row.numbered or not needs_number):
            athlete = _athlete_in(row, club_below or row.changes_size, headings)
            athlete.country = athlete.country or team_country
            if not _repeats(athlete, athletes[-1]):
                athletes.append(athlete)
            heads[row] = athletes[-1]
        elif row.numbered:
            heads[row] = Athlete("")  # a name that could not be read must not pass its scores to a neighbour
    _share_out(rows, heads, athletes[0])
    return athletes


def _repeats(athlete: Athlete, before: Athlete) -> bool:
    return athlete.name == before.name and athlete.bib in ("", before.bib) and athlete.country in ("", before.country)


def _is_second_vault(row: Row, above: Row) -> bool:
    """Its text is then the end of a wrapped name, not another athlete's."""
    if row.numbered or len(row.cells) != 1 or len(above.cells) != 1:
        return False
    first, second = (value_of(each.cells[0].total) or 0 for each in (above, row))
    means = [number for number in above.numbers + row.numbers if abs(number - (first + second) / 2) <= TOLERANCE]
    return row.first("attempt") == 2 or len(means) > (2 if first == second else 0)


def _finish_name(athlete: Athlete, rest: Athlete) -> None:
    if rest.name != athlete.name:
        athlete.name = _joined([athlete.name, rest.name])
        athlete.country = _joined([athlete.country, rest.country])


def _joined(texts: list[str]) -> str:
    return re.sub(r"(?<=\w-) ", "", " ".join(texts)).strip()


def _share_out(rows: list[Row], heads: dict[Row, Athlete], owner: Athlete) -> None:
    centred = _names_are_centred(rows, heads)
    for row in rows:
        head = min(heads, key=lambda head: head.distance(row.top, row.bottom)) if centred else row
        owner = heads.get(head, owner)
        owner.rows.append(row)


def _names_are_centred(rows: list[Row], heads: dict[Row, Athlete]) -> bool:
    """Whether a name stands in the middle of its athlete's rows, rather than on or above the first."""
    rows = [row for row in rows if row.cells or row in heads]
    if heads and rows[0] not in heads and next(iter(heads.values())).rank == 1:
        return True
    steps = [(a in heads, b in heads, b.top - a.bottom) for a, b in pairwise(rows)]
    to_head = [step for a_is_head, b_is_head, step in steps if b_is_head and not a_is_head]
    between = [step for a_is_head, b_is_head, step in steps if not a_is_head and not b_is_head]
    return bool(to_head and between) and median(to_head) < 0.7 * median(between)


def _names_need_numbers(named: list[Row]) -> bool:
    """Whether the rows under an athlete's first name her club or coach: they lack a number, yet no rank is skipped."""
    ranks = [rank for row in named if (rank := row.first("rank"))]
    runs = [len(list(run)) for numbered, run in groupby(named, key=lambda row: row.numbered) if not numbered]
    fully_headed = all(row.first("bib") and row.first("country") for row in named if row.numbered)
    return (
        bool(runs)
        and any(row.numbered for row in named[:2])
        and max(runs) < _MOST_ROWS
        and (fully_headed or len(runs) >= 0.7 * (len(named) - sum(runs)))
        # A ranked line without scores of its own, above several named ones, is a team's.
        and (fully_headed or max(runs) == 1 or all(row.cells for row in named if row.numbered))
        and all(len(row.cells) <= 1 or row.first("day") for row in named if not row.numbered)
        and not any(row.first("country") for row in named if not row.numbered)
        and (any(row.first("bib") for row in named) or (len(ranks) > 1 and all(b - a <= 1 for a, b in pairwise(ranks))))
    )


def _is_team(row: Row, highest: float) -> bool:
    """A team's line, or a line of totals."""
    if row.first("bib"):
        return False
    words = [word for line in row.lines for word in line.line.words]
    numbers = row.numbers
    if not numbers and len(words) == 1:
        return bool(COUNTRY_CODE.fullmatch(words[0].text))
    name = [word for line in row.lines for word in line.name]
    of_totals = known_share(name, HEADINGS, TITLES) == 1 and bool(numbers) and all(cell.is_bare for cell in row.cells)
    several_sums = sum(number > highest for number in numbers) > max(2, len(numbers) / 2)
    return several_sums or of_totals or any(_TEAM.search(text) for text in row.texts)


def _team_country(row: Row) -> str:
    words = [word.text for line in row.lines for word in line.line.words]
    return next((word for word in words if COUNTRY_CODE.fullmatch(word)), "")


def _has_club_below(named: list[Row], headings: Headings) -> bool:
    """Whether the name column's second line is a club or country, rather than the rest of the name."""
    if not named:
        return False
    column = span_of(next(line.name for line in named[0].lines if line.name))
    if any(
        overlap(term, column) > 0 and overlap(term, name) > 0
        for term in headings.named("club", "team", "country")
        for name in headings.named("name")
    ):
        return True
    return mean(len(row.texts) > 1 and " " in row.texts[0] for row in named) >= 0.7 and not any(
        row.first("country") for row in named
    )


def _athlete_in(row: Row, club_below: bool, headings: Headings) -> Athlete:
    first, *below = row.texts
    country = " ".join(line.country for line in row.lines if line.country)
    if not country and below and COUNTRY_CODE.fullmatch(first) and " " in below[0]:
        return Athlete(below[0], row.first("bib") or "", first, row.first("rank"))
    if club_below:
        code = _CODE_FIRST.fullmatch(below[0]) if below else None
        country = country or (code[1] if code and not headings.named("club") else "")
    text = first if club_below else _joined(row.texts)
    if code := _CODE_LAST.search(text):
        country = country or code[1]
    return Athlete(" ".join(_REMARKS.sub(" ", text).split()), row.first("bib") or "", country, row.first("rank"))
