"""Reading each panel, and joining those that continue one table."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from statistics import median

from aqa_pipeline.annotation.books.pdf.athletes import Athlete, Row, athletes_of, rows_of
from aqa_pipeline.annotation.books.pdf.cells import Cell, folded_numbers, plain_cells, summed_cells, value_of
from aqa_pipeline.annotation.books.pdf.headings import Headings, Title, as_sequel, legend_apparatus, title_of
from aqa_pipeline.annotation.books.pdf.panels import Panel, sides_of
from aqa_pipeline.annotation.books.pdf.relations import HIGHEST_TOTAL
from aqa_pipeline.annotation.books.pdf.text_columns import fields_of
from aqa_pipeline.annotation.books.pdf.words import Span, aligned, span_of
from aqa_pipeline.base.apparatus import RHYTHMIC

_HIGHEST_ARTISTIC = 18


@dataclass(eq=False)
class Part:
    """A panel, read."""

    panel: Panel
    title: Title
    headings: Headings
    lanes: list[Span]  # where each column of routines stands
    rows: list[Row]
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

    @property
    def is_list(self) -> bool:
        """Whether it has one column of routines, as opposed to a grid."""
        return all(len(part.lanes) <= 1 for part in self.parts)

    @property
    def holds_results(self) -> bool:
        """A number beside some words, as on a cover, is not yet a table."""
        cells = [cell for part in self.parts for row in part.rows for cell in row.cells]
        titled = self.title.names_a_table or any(part.headings.terms for part in self.parts)
        return titled or len(cells) > 3 or not all(cell.is_bare for cell in cells)

    def pages_with_ownerless_scores(self) -> set[int]:
        owned = {row for athlete in self.athletes for row in athlete.rows}
        return {
            part.panel.page
            for part in self.parts
            for row in part.rows
            if row not in owned and any(value_of(cell.d) and value_of(cell.e) for cell in row.cells)
        }


def tables_of(panels: list[Panel]) -> list[Table]:
    tables: list[Table] = []
    for panel in chain.from_iterable(map(sides_of, panels)):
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
    elif before and before.parts[-1].panel.page == panel.page and not panel.new_columns:
        title = as_sequel(title, before.title, panel.title)
    numbers = folded_numbers(headings)
    cells = summed_cells(numbers, headings)
    if _is_rhythmic(panel, title, headings, cells):
        title = replace(title, rhythmic=True)
    highest = HIGHEST_TOTAL if title.rhythmic else _HIGHEST_ARTISTIC
    cells = _without_aggregates(cells, headings, highest) if cells else plain_cells(numbers, headings, highest)
    rows = rows_of(cells, fields_of(panel, headings))
    return Part(panel, title, headings, _lanes_of(cells), rows, athletes_of(rows, headings, highest))


def _without_aggregates(cells: list[Cell], headings: Headings, highest: float) -> list[Cell]:
    """A team's or an all-arounder's D and E add up to their total too, and a specialist's look like a routine's."""
    high = [cell for cell in cells if max(value_of(cell.total) or 0, cell.worked_out) > highest]
    in_all, too_high = (Counter(cell.lane for cell in each) for each in (cells, high))
    of_teams = len(in_all) > 1 and len(too_high) >= len(in_all) / 2  # their lines are high in most lanes
    of_sums = {lane for lane, count in too_high.items() if count > in_all[lane] / 2 and not of_teams}
    if all(cell.total and cell.adds_up and headings.roles(cell.total) == ("average",) for cell in cells):
        return []  # the means of two vaults' D and E
    return [cell for cell in cells if cell not in high and cell.lane not in of_sums]


def _is_rhythmic(panel: Panel, title: Title, headings: Headings, cells: list[Cell]) -> bool:
    named = {title.apparatus, *(term.meaning for term in headings.apparatus), *legend_apparatus(panel.legend)}
    parts = headings.meanings & {"artistry", "part_of_d"}
    ds, es = ([value for cell in cells if (value := value_of(getattr(cell, part)))] or [0] for part in "de")
    too_high_for_artistic = median(ds) + median(es) > _HIGHEST_ARTISTIC and max(es) <= 10
    return title.rhythmic or bool(parts or named & {*RHYTHMIC, "ROPE"}) or too_high_for_artistic


def _lanes_of(cells: list[Cell]) -> list[Span]:
    lanes: dict[int, list[Cell]] = {}
    for cell in cells:
        lanes.setdefault(cell.lane, []).append(cell)
    for number, lane in enumerate(sorted(lanes)):
        for cell in lanes[lane]:
            cell.lane = number
    fullest = [max(lanes[lane], key=lambda cell: not cell.is_bare).words[:3] for lane in sorted(lanes)]
    interleaved = any(aligned(span_of(a), span_of(b)) for a, b in pairwise(fullest))  # all D, all E, then all totals
    return [span_of(words[:1] if interleaved else words) for words in fullest]


def _continues(table: Table, part: Part) -> bool:
    """Tables on two apparatus may have one title and an icon each, so the rows must follow on as well."""
    last = table.parts[-1]
    panel = part.panel
    if (
        panel.page > last.panel.page + 1
        or (panel.new_columns and last.lanes)
        or panel.shares_width
        or not _same_title(table.title, part.title)
    ):
        return False
    known = {(athlete.name, athlete.bib) for athlete in table.athletes}
    repeated = sum((athlete.name, athlete.bib) in known for athlete in part.athletes[1:] or part.athletes)
    starts_again = bool(part.athletes) and part.athletes[0].rank == 1
    return not starts_again and repeated <= 0.2 * len(part.athletes) and not _rises_again(last, part)


def _same_title(first: Title, later: Title) -> bool:
    if later.names_a_table:
        return replace(later, revised=first.revised, rhythmic=first.rhythmic) == first
    said = [name for name in ("discipline", "age_group", "day", "no_routines") if getattr(later, name)]
    return all(getattr(later, name) == getattr(first, name) for name in said) and later.no_routines == first.no_routines


def _rises_again(last: Part, part: Part) -> bool:
    """Whether a list that ran from best to worst begins higher than it left off."""
    before, after = (
        [
            total
            for athlete in each.athletes
            for row in athlete.rows
            for cell in row.cells
            if (total := value_of(cell.total))
        ]
        for each in (last, part)
    )
    ranked = len(last.lanes) == 1 and len(before) > 2 and before == sorted(before, reverse=True)
    return ranked and bool(after) and after[0] > before[-1]
