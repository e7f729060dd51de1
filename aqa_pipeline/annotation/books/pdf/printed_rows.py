"""A table's routines as rows, each with its round, values, status and place on the page."""

from collections.abc import Iterator

from aqa_pipeline.annotation.books.pdf.cells import Cell, value_of
from aqa_pipeline.annotation.books.pdf.hints import Hints
from aqa_pipeline.annotation.books.pdf.lanes import Session
from aqa_pipeline.annotation.books.pdf.routines import Routine, routines_of
from aqa_pipeline.annotation.books.pdf.settling import settled
from aqa_pipeline.annotation.books.pdf.tables import Table
from aqa_pipeline.annotation.books.pdf.words import box_around
from aqa_pipeline.annotation.books.reading import Printed, status_of
from aqa_pipeline.annotation.rounds import discipline_on


def printed_rows(table: Table, report: int, hints: Hints) -> Iterator[Printed]:
    routines = settled(routines_of(table, hints), table)
    apparatus = {routine.apparatus for routine in routines}
    title = table.title
    several = any(routine.session for routine in routines)
    for routine in routines:
        session = routine.session or (Session() if several else Session(title.round, title.day))
        row = Printed(
            stage=_stage_of(session.round, table, len(apparatus) == 1),
            day=session.day,
            discipline=title.discipline or discipline_on(apparatus) or None,
            age_group=title.age_group or None,
            bib=routine.athlete.bib,
            athlete=routine.athlete.name,
            country=routine.athlete.country,
            apparatus=routine.apparatus,
            attempt=routine.attempt if routine.apparatus == "VT" else None,
            page=routine.row.lines[0].line.page,
            box=_box_of(routine),
            report=report,
            revised=title.revised,
            hint=None if routine.apparatus else routine.hint,
        )
        yield _with_values(row, routine.cell)


def _stage_of(round: str, table: Table, one_apparatus: bool) -> str | None:
    title = table.title
    if round != "final":
        return round or None
    if title.event:
        return "team_final" if title.event == "team" else "aa_final"
    if one_apparatus:
        return "apparatus_final"
    return "aa_final" if all(athlete.rank for athlete in table.athletes[:3]) else None


def _with_values(row: Printed, cell: Cell) -> Printed:
    penalties = [abs(word.value) for word in cell.penalties if word.value is not None]
    row = row.model_copy(
        update={
            "d": value_of(cell.d),
            "e": value_of(cell.e),
            "penalty": round(sum(penalties), 4) if penalties else None,
            "bonus": value_of(cell.bonus),
            "total": value_of(cell.total),
        }
    )
    status, note = status_of(row), cell.doubt or cell.note
    if status == "no_score" or (cell.total and not row.total):
        blank = dict.fromkeys(("d", "e", "penalty", "bonus", "total"))
        return row.model_copy(update=blank | {"status": "no_score", "note": f"printed as {cell.words[0].text}"})
    if row.d is not None and row.e is not None:
        worked_out = cell.worked_out
        if cell.total is None:
            return row.model_copy(update={"total": worked_out, "note": f"{note}; the total is worked out".lstrip("; ")})
        if status == "mismatch" and cell.total.decimals == 2 and 0 < worked_out - (row.total or 0) < 0.0095:
            return row.model_copy(update={"total": worked_out, "note": f"the total is cut to {cell.total.text}"})
    return row.model_copy(update={"status": "partial" if cell.doubt and status == "verified" else status, "note": note})


def _box_of(routine: Routine) -> str:
    """The routine's lines, and with them the athlete's name if that is on the same page."""
    lines = [fields.line for fields in routine.row.lines]
    head = next((row for row in routine.athlete.rows if row.texts), routine.row)
    lines += [fields.line for fields in head.lines if fields.line.page == lines[0].page]
    return " ".join(f"{edge:.1f}" for edge in box_around(word.box for line in lines for word in line.words))
