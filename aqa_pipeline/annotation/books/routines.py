"""A table's cells as routines, each with its athlete, apparatus, round and status."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mean

from aqa_pipeline.annotation.books.athletes import Athlete
from aqa_pipeline.annotation.books.cells import Cell, value_of
from aqa_pipeline.annotation.books.disciplines import discipline_on
from aqa_pipeline.annotation.books.lanes import lanes_of
from aqa_pipeline.annotation.books.reading import Printed, status_of
from aqa_pipeline.annotation.books.rows import Row
from aqa_pipeline.annotation.books.tables import Table
from aqa_pipeline.annotation.books.words import box_around
from aqa_pipeline.base.apparatus import MEN_IN_OLYMPIC_ORDER, WOMEN_IN_OLYMPIC_ORDER
from aqa_pipeline.base.arithmetic import TOLERANCE


@dataclass(eq=False)
class Routine:
    athlete: Athlete
    row: Row
    cell: Cell
    apparatus: str
    attempt: int | None
    day: int | None


def routines_of(table: Table) -> list[list[Routine]]:
    """By athlete."""
    lanes = {part.panel: lanes_of(table, part) for part in table.parts}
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
                routines.append(
                    Routine(athlete, row, cell, apparatus or lane.apparatus, attempt, row.first("day") or lane.day)
                )
        by_athlete.append(routines)
    return by_athlete


def printed_rows(table: Table, report: int) -> Iterator[Printed]:
    routines = [routine for routines in _settled(routines_of(table), table) for routine in routines]
    apparatus = {routine.apparatus for routine in routines}
    title = table.title
    two_days = any(routine.day for routine in routines)
    stage = None if two_days else _stage_of(table, len(apparatus) == 1)
    for routine in routines:
        row = Printed(
            stage=stage,
            day=routine.day or title.day,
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
        )
        yield _with_values(row, routine.cell)


def _settled(by_athlete: list[list[Routine]], table: Table) -> list[list[Routine]]:
    """Tell vaults from their averages, and drop what stands under a name without being the athlete's."""
    is_list = all(len(part.lanes) <= 1 for part in table.parts)
    has_parts = any(not routine.cell.is_bare for routines in by_athlete for routine in routines)
    if is_list:
        _name_by_subtotals(by_athlete, table)
    if _are_stacked(by_athlete):
        _name_by_order(by_athlete, table.title.discipline)
    elif is_list and any(map(_are_two_vaults, by_athlete)):
        for routine in (routine for routines in by_athlete for routine in routines):
            routine.apparatus = routine.apparatus or "VT"
    settled = []
    for routines in by_athlete:
        routines = [routine for routine in routines if not _is_aggregate(routine, routines, is_list, has_parts)]
        vaults = [routine for routine in routines if routine.apparatus == "VT"]
        for day in {routine.day for routine in vaults}:
            pair = [routine for routine in vaults if routine.day == day]
            if len(pair) == 2:
                pair[0].attempt, pair[1].attempt = pair[0].attempt or 1, pair[1].attempt or 2
                _share_average(pair[0].cell, pair[1].cell)
        places = Counter((routine.apparatus, routine.attempt, routine.day) for routine in routines)
        for routine in routines:
            if routine.apparatus and places[routine.apparatus, routine.attempt, routine.day] > 1:
                routine.cell.doubt = "the table has more scores under this name than an athlete can have"
        settled.append(routines)
    return settled


def _name_by_subtotals(by_athlete: list[list[Routine]], table: Table) -> None:
    """A line such as 'Vault Score: 49.100' closes the rows above it; or opens those below, if one comes first."""
    for part in table.parts:
        here = [r for routines in by_athlete for r in routines if r.row.lines[0].line in part.panel.body]
        marks = [row for row in part.rows if not row.cells and row.first("apparatus") and not row.first("attempt")]
        if len(marks) < 2 or not here:
            continue
        opening = marks[0].top < here[0].row.top
        for routine in here:
            side = [mark for mark in marks if (mark.top < routine.row.top) == opening]
            if side and not routine.apparatus:
                routine.apparatus = side[-1 if opening else 0].first("apparatus")


def _are_stacked(by_athlete: list[list[Routine]]) -> bool:
    """Whether each athlete has a line for each apparatus, with only an icon to name it."""
    stacked = [
        len({routine.row for routine in routines}) == len(routines) > 2
        and not any(routine.day or routine.row.first("apparatus") for routine in routines)
        for routines in ([routine for routine in routines if not routine.cell.is_bare] for routines in by_athlete)
    ]
    return sum(stacked) > len(stacked) / 2


def _name_by_order(by_athlete: list[list[Routine]], discipline: str) -> None:
    order = {"women": WOMEN_IN_OLYMPIC_ORDER, "men": MEN_IN_OLYMPIC_ORDER}.get(discipline, ())
    for routines in by_athlete:
        routines[:] = [routine for routine in routines if not routine.cell.is_bare]
        codes = order if len(order) == len(routines) else [""] * len(routines)
        for routine, code in zip(routines, codes, strict=True):
            routine.apparatus, routine.attempt = code, None
            routine.cell.doubt = "the lines are taken to be in Olympic order" if code else routine.cell.doubt


def _are_two_vaults(routines: list[Routine]) -> bool:
    """Whether the athlete has two scores with their mean beside them."""
    totals = [total for r in routines if not r.cell.is_bare and (total := value_of(r.cell.total))]
    if len(totals) != 2 or totals[0] == totals[1] or any(routine.day for routine in routines):
        return False
    return any(abs(number - mean(totals)) <= TOLERANCE for row in routines[0].athlete.rows for number in row.numbers)


def _is_aggregate(routine: Routine, routines: list[Routine], is_list: bool, has_parts: bool) -> bool:
    """A total without D or E, in a place where averages and team totals stand."""
    cell = routine.cell
    if not cell.is_bare or cell.note:
        return False
    numbered = routine.attempt or routine.day or routine.row.first("apparatus")
    others = [other for other in routines if other is not routine and other.cell.lane == cell.lane]
    if not value_of(cell.total):
        return not numbered and (
            any(not other.cell.is_bare for other in others) or (bool(others) and not routine.row.texts)
        )
    if numbered:
        return False
    if is_list and routine.apparatus == "VT" and (has_parts or (value_of(cell.total) or 0) > 10):
        return True
    return any(not other.cell.is_bare for other in others) or (bool(others) and routine.row is not routines[0].row)


def _share_average(first: Cell, second: Cell) -> None:
    """Some books print no total for either vault, only the average beside the first."""
    if second.total is None and first.total:
        first.total = None
        first.note = second.note = "the book prints only the average of the two vaults"


def _stage_of(table: Table, one_apparatus: bool) -> str | None:
    title = table.title
    if title.round != "final":
        return title.round or None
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
        worked_out = round(row.d + row.e - (row.penalty or 0) + (row.bonus or 0), 3)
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
