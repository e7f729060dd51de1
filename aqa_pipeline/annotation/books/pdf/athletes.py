"""Whose rows they are."""

import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import mean

from aqa_pipeline.annotation.books.pdf.blocks import heads_of
from aqa_pipeline.annotation.books.pdf.cells import value_of
from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.rows import Row
from aqa_pipeline.annotation.books.pdf.teams import team_country_in, team_rows
from aqa_pipeline.annotation.books.pdf.words import COUNTRY_CODE, overlap, span_of
from aqa_pipeline.base.arithmetic import TOLERANCE

_CODE_FIRST = re.compile(r"([A-Z]{3})(?: /.*)?")
_CODE_LAST = re.compile(r"(?:\(| - )([A-Z]{3})(?:\)|$)")
_CLUB_AFTER = re.compile(r"(\S+ [^,]+?)(?: - .+|, .+,)")  # 'Ana Alder - Oak Hill', 'Ana Alder, Oak Hill,'
_CODES_IN_NAMES = (
    re.compile(r"(?P<code>[A-Z]{3}) (?P<name>(?=.*[A-Z]{2})(?=.*[a-z])\S+ .+)"),
    re.compile(r"(?P<name>(?=.*[A-Z]{2})(?=.*[a-z]).+ \S+) (?P<code>[A-Z]{3})"),
)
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
    teams = team_rows(rows, highest)
    named = [row for row in rows if row.texts and row not in teams]
    club_below = _has_club_below([row for row in named if row.cells or row.numbered], headings)
    needs_number = _names_need_numbers(named)
    athletes = [Athlete("")]
    heads: dict[Row, Athlete] = {}
    team_country = ""
    for above, row in pairwise([Row(0, 0), *rows]):
        if row in teams:
            team_country = team_country_in(row)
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
    for row, head in heads_of(rows, heads).items():
        (heads[head] if head else athletes[0]).rows.append(row)
    _take_codes_from_names(athletes[1:])
    return athletes


def _take_codes_from_names(athletes: list[Athlete]) -> None:
    """'BRA ALDER Ana'. A surname may have three letters too, but is then the only word in capitals."""
    for pattern in _CODES_IN_NAMES:
        found = [None if athlete.country else pattern.fullmatch(athlete.name) for athlete in athletes]
        if len(found) > 1 and all(found):
            for athlete, parts in zip(athletes, filter(None, found), strict=True):
                athlete.name, athlete.country = parts["name"], parts["code"]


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


def _has_club_below(named: list[Row], headings: Headings) -> bool:
    """Whether the name column's second line is a club or country, rather than the rest of the name."""
    if not named:
        return False
    column = span_of([word for row in named for line in row.lines for word in line.name])
    if any(
        overlap(term, column) > 0 and overlap(term, name) > 0
        for term in headings.named("club", "team", "country")
        for name in headings.named("name")
    ):
        return True
    return mean(len(row.texts) > 1 and " " in row.texts[0] for row in named) >= 0.7 and not any(
        row.first("country") for row in named
    )


def _club_comes_first(headings: Headings) -> bool:
    clubs = headings.named("club", "team", "country")
    return any(overlap(club, name) > 0 and club.y < name.y for club in clubs for name in headings.named("name"))


def _athlete_in(row: Row, club_below: bool, headings: Headings) -> Athlete:
    first, *below = row.texts
    country = " ".join(line.country for line in row.lines if line.country)
    if not country and below and COUNTRY_CODE.fullmatch(first) and " " in below[0]:
        return Athlete(below[0], row.first("bib") or "", first, row.first("rank"))
    if club_below and below and _club_comes_first(headings):
        first, below = below[0], [first]
    if club_below:
        code = _CODE_FIRST.fullmatch(below[0]) if below else None
        country = country or (code[1] if code and not headings.named("club") else "")
    text = first if club_below else _joined(row.texts)
    if code := _CODE_LAST.search(text):
        country = country or code[1]
    if club := _CLUB_AFTER.fullmatch(text):
        text = club[1]
    return Athlete(" ".join(_REMARKS.sub(" ", text).split()), row.first("bib") or "", country, row.first("rank"))
