"""A table's cells as routines: each with its athlete, and what its lane and its row call it."""

from dataclasses import dataclass

from aqa_pipeline.annotation.books.pdf.athletes import Athlete
from aqa_pipeline.annotation.books.pdf.cells import Cell
from aqa_pipeline.annotation.books.pdf.hints import Hints
from aqa_pipeline.annotation.books.pdf.lanes import Session, lanes_of
from aqa_pipeline.annotation.books.pdf.rows import Row
from aqa_pipeline.annotation.books.pdf.tables import Table
from aqa_pipeline.annotation.books.reading import Hint


@dataclass(eq=False)
class Routine:
    athlete: Athlete
    row: Row
    cell: Cell
    apparatus: str
    attempt: int | None
    session: Session | None  # where the table holds two
    hint: Hint | None


def routines_of(table: Table, hints: Hints) -> list[list[Routine]]:
    """By athlete."""
    lanes = dict(zip((part.panel for part in table.parts), lanes_of(table, hints), strict=True))
    panels = {line: part.panel for part in table.parts for line in part.panel.body}
    by_athlete = []
    for athlete in table.athletes:
        routines = []
        for row in athlete.rows:
            for cell in sorted(row.cells, key=lambda cell: cell.lane):
                lane = lanes[panels[row.lines[0].line]][cell.lane]
                cell.doubt = cell.doubt or lane.doubt
                apparatus = row.first("apparatus") if len(row.cells) == 1 else ""
                attempt = lane.attempt or (row.first("attempt") if len(row.cells) == 1 else None)
                session = Session(day=day) if (day := row.first("day")) else lane.session
                routines.append(Routine(athlete, row, cell, apparatus or lane.apparatus, attempt, session, lane.hint))
        by_athlete.append(routines)
    return by_athlete
