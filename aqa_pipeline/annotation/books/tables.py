"""Reading each panel, and joining those that continue one table."""

from dataclasses import dataclass, field, replace

from aqa_pipeline.annotation.books.athletes import Athlete, athletes_of
from aqa_pipeline.annotation.books.cells import Cell
from aqa_pipeline.annotation.books.fields import fields_of
from aqa_pipeline.annotation.books.headings import Headings
from aqa_pipeline.annotation.books.panels import Panel
from aqa_pipeline.annotation.books.plain_cells import plain_cells
from aqa_pipeline.annotation.books.rhythmic import folded_numbers
from aqa_pipeline.annotation.books.rows import rows_of
from aqa_pipeline.annotation.books.summed_cells import summed_cells
from aqa_pipeline.annotation.books.sums import HIGHEST_TOTAL
from aqa_pipeline.annotation.books.titles import Title, legend_apparatus, title_of
from aqa_pipeline.annotation.books.words import Span, span_of
from aqa_pipeline.base.apparatus import RHYTHMIC

_HIGHEST_ARTISTIC = 18


@dataclass(eq=False)
class Part:
    """A panel, read."""

    panel: Panel
    title: Title
    headings: Headings
    lanes: list[Span]  # where each column of routines stands
    athletes: list[Athlete]


@dataclass(eq=False)
class Table:
    parts: list[Part] = field(default_factory=list)

    @property
    def title(self) -> Title:
        return replace(self.parts[0].title, revised=any(part.title.revised for part in self.parts))

    @property
    def legend(self) -> list[str]:
        return next((found for part in self.parts if (found := legend_apparatus(part.panel.legend))), [])

    @property
    def athletes(self) -> list[Athlete]:
        return [athlete for part in self.parts for athlete in part.athletes]


def tables_of(panels: list[Panel]) -> list[Table]:
    tables: list[Table] = []
    for panel in panels:
        part = _read(panel, tables[-1] if tables else None)
        carried, *part.athletes = part.athletes
        if tables and _continues(tables[-1], part):
            if before := tables[-1].athletes:
                before[-1].rows += carried.rows
            tables[-1].parts.append(part)
        else:
            tables.append(Table([part]))
    return tables


def _read(panel: Panel, before: Table | None) -> Part:
    title, headings = title_of(panel), Headings(panel)
    if before and not panel.own_header and not title.names_a_table:
        title = before.title
    named = {title.apparatus, *(term.meaning for term in headings.apparatus), *legend_apparatus(panel.legend)}
    numbers = folded_numbers(headings)
    cells = summed_cells(numbers, headings)
    high_sums = any(cell.total and cell.d and (cell.total.value or 0) > _HIGHEST_ARTISTIC for cell in cells)
    highest = HIGHEST_TOTAL if title.rhythmic or named & {*RHYTHMIC} or high_sums else _HIGHEST_ARTISTIC
    cells = [cell for cell in cells if not cell.total or (cell.total.value or 0) <= highest]
    cells = cells or plain_cells(numbers, headings, highest)
    athletes = athletes_of(rows_of(cells, fields_of(panel, headings)), headings, highest)
    return Part(panel, title, headings, _lanes_of(cells), athletes)


def _lanes_of(cells: list[Cell]) -> list[Span]:
    lanes: dict[int, list[Cell]] = {}
    for cell in cells:
        lanes.setdefault(cell.lane, []).append(cell)
    for number, lane in enumerate(sorted(lanes)):
        for cell in lanes[lane]:
            cell.lane = number
    return [span_of(max(lanes[lane], key=lambda cell: not cell.is_bare).words[:3]) for lane in sorted(lanes)]


def _continues(table: Table, part: Part) -> bool:
    last = table.parts[-1]
    if part.panel.page == last.panel.page:  # a team's own header, in a table of teams
        same = not part.title.names_a_table or part.title == last.title
    else:
        untitled = (
            not part.title.names_a_table
            and part.title.discipline in ("", table.title.discipline)
            and part.title.age_group in ("", table.title.age_group)
        )
        same = part.panel.page == last.panel.page + 1 and (
            untitled or replace(part.title, revised=False) == replace(table.title, revised=False)
        )
    if not same or part.title.no_routines != table.title.no_routines:
        return False
    known = {(athlete.name, athlete.bib) for athlete in table.athletes}
    repeated = sum((athlete.name, athlete.bib) in known for athlete in part.athletes[1:] or part.athletes)
    starts_again = bool(part.athletes) and part.athletes[0].rank == 1
    return not starts_again and repeated <= 0.2 * len(part.athletes)
