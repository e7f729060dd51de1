"""Whose rows they are."""

from dataclasses import dataclass, field
from itertools import groupby, pairwise

from aqa_pipeline.annotation.books.pdf.blocks import heads_of
from aqa_pipeline.annotation.books.pdf.cells import value_of
from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.name_cells import Name, NameCells, joined
from aqa_pipeline.annotation.books.pdf.rows import Row
from aqa_pipeline.annotation.books.pdf.teams import team_country_in, team_rows
from aqa_pipeline.base.arithmetic import TOLERANCE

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
    seconds = {above: row for above, row in pairwise(rows) if above in named and _is_second_vault(row, above)}
    firsts = [row for row in named if (row.cells or row.numbered) and row not in seconds.values()]
    names = NameCells(firsts, seconds, headings)
    needs_number = _names_need_numbers(named)
    athletes = [Athlete("")]
    heads: dict[Row, Athlete] = {}
    team_country = ""
    for above, row in pairwise([Row(0, 0), *rows]):
        if row in teams:
            team_country = team_country_in(row)
            heads[row] = Athlete("")
        elif row.texts and above in heads and seconds.get(above) is row:
            if not names.has_clubs and (not needs_number or " " not in heads[above].name):
                _finish_name(heads[above], names.read(row))
        elif row.texts and (row.numbered or not needs_number):
            name, country = names.read(row)
            athlete = Athlete(name, row.first("bib") or "", country or team_country, row.first("rank"))
            if not _repeats(athlete, athletes[-1]):
                athletes.append(athlete)
            heads[row] = athletes[-1]
        elif row.numbered:
            heads[row] = Athlete("")  # a name that could not be read must not pass its scores to a neighbour
    for row, head in heads_of(rows, heads).items():
        (heads[head] if head else athletes[0]).rows.append(row)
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


def _finish_name(athlete: Athlete, rest: Name) -> None:
    if rest.name != athlete.name:
        athlete.name = joined([athlete.name, rest.name])
        athlete.country = joined([athlete.country, rest.country])


def _names_need_numbers(named: list[Row]) -> bool:
    """Whether the rows under an athlete's first name her club or coach: they lack a number, yet no rank is skipped."""
    ranks = [rank for row in named if (rank := row.first("rank"))]
    runs = [len(list(run)) for numbered, run in groupby(named, key=lambda row: row.numbered) if not numbered]
    fully_headed = all(row.first("bib") and row.first("country") for row in named if row.numbered)
    # One rank shows no skip, but a last page may hold one athlete, with a line for each apparatus.
    telling = len(ranks) > 1 or all(row.first("apparatus") for row in named)
    return (
        bool(runs)
        and any(row.numbered for row in named[:2])
        and max(runs) < _MOST_ROWS
        and (fully_headed or len(runs) >= 0.7 * (len(named) - sum(runs)))
        # A ranked line without scores of its own, above several named ones, is a team's.
        and (fully_headed or max(runs) == 1 or all(row.cells for row in named if row.numbered))
        and all(len(row.cells) <= 1 or row.first("day") for row in named if not row.numbered)
        and not any(row.first("country") for row in named if not row.numbered)
        and (any(row.first("bib") for row in named) or (telling and all(b - a <= 1 for a, b in pairwise(ranks))))
    )
