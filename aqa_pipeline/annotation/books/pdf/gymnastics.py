"""The reader for tables of routines: each one's round, values, status and place on the page."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from statistics import mean

from aqa_pipeline.annotation.books.pdf.apparatus_names import Hints, Session, lanes_of
from aqa_pipeline.annotation.books.pdf.athletes import Athlete, Row
from aqa_pipeline.annotation.books.pdf.cells import Cell, value_of
from aqa_pipeline.annotation.books.pdf.routines import Table
from aqa_pipeline.annotation.books.pdf.vocabulary import EITHER_BARS
from aqa_pipeline.annotation.books.pdf.words import box_around
from aqa_pipeline.annotation.books.reading import Hint, Printed, status_of
from aqa_pipeline.annotation.rounds import OLYMPIC_ORDERS, discipline_on
from aqa_pipeline.base.arithmetic import TOLERANCE
from aqa_pipeline.base.records import grouped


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


def settled(by_athlete: list[list[Routine]], table: Table) -> list[Routine]:
    is_list = table.is_list
    has_parts = any(not routine.cell.is_bare for routines in by_athlete for routine in routines)
    by_athlete = [_without_mean_vault(routines) for routines in by_athlete]
    if is_list:
        _name_by_subtotals(by_athlete, table)
    two_vaults = is_list and any(map(_are_two_vaults, by_athlete))
    all_around = table.title.event == "all_around" and not table.title.apparatus
    if _are_stacked(by_athlete, 2 if all_around and not two_vaults else 3):
        _name_by_order(by_athlete, table.title.discipline)
    elif two_vaults:
        for routine in chain(*by_athlete):
            routine.apparatus = routine.apparatus or "VT"
    kept = []
    for routines in by_athlete:
        routines = [routine for routine in routines if not _is_aggregate(routine, routines, is_list, has_parts)]
        _number_vaults(routines)
        kept += routines
    _doubt_surplus(kept)
    _check_hints(kept, is_list)
    return kept


def _check_hints(routines: list[Routine], is_list: bool) -> None:
    """An icon names no column that holds more scores than an athlete can have there, or that may hold averages."""
    places = defaultdict(list)
    for routine in routines:
        if routine.hint and not routine.apparatus:
            places[routine.athlete, routine.session, routine.hint.apparatus].append(routine)
    unfit = set()
    for (_, _, apparatus), hers in places.items():
        if len(hers) > (2 if apparatus == "VT" else 1) or any(_may_be_average(r, apparatus, is_list) for r in hers):
            unfit.add(apparatus)
        for attempt, routine in enumerate(hers if len(hers) == 2 else (), 1):
            routine.hint = routine.hint and routine.hint._replace(attempt=attempt)
    for routine in routines:
        if routine.hint and routine.hint.apparatus in unfit:
            routine.hint = None


def _may_be_average(routine: Routine, apparatus: str, is_list: bool) -> bool:
    return is_list and apparatus == "VT" and routine.cell.is_bare and (value_of(routine.cell.total) or 0) > 10


def _number_vaults(routines: list[Routine]) -> None:
    for session in {routine.session for routine in routines}:
        vaults = [routine for routine in routines if routine.apparatus == "VT" and routine.session == session]
        if len(vaults) == 2:
            first, second = vaults
            first.attempt, second.attempt = first.attempt or 1, second.attempt or 2
            _share_average(first.cell, second.cell)


def _doubt_surplus(routines: list[Routine]) -> None:
    """More scores than an athlete can have mean that a name, an apparatus or a round was misread."""
    places = grouped(
        (routine for routine in routines if routine.apparatus),
        lambda each: (each.athlete, each.apparatus, each.attempt if each.apparatus == "VT" else None, each.session),
    )
    overfull = {alike[0].athlete for alike in places.values() if len(alike) > 1}
    several = len(overfull) > max(1, 0.2 * len({routine.athlete for routine in routines}))
    for routine in routines:
        if routine.athlete in overfull:
            routine.cell.doubt = "the table has more scores under this name than an athlete can have"
        elif several:
            routine.cell.doubt = "the table has more scores under several names than an athlete can have"


def _without_mean_vault(routines: list[Routine]) -> list[Routine]:
    """The means of two vaults' D and E add up to their average, as a third vault's would."""
    full = [r for r in routines if r.cell.total and r.cell.d and r.cell.e and r.apparatus in ("", "VT")]
    for last in reversed(full if len(full) == 3 else []):
        parts = zip(*([word.value or 0 for word in r.cell.words[:3]] for r in (last, *full)), strict=True)
        if all(abs(own - mean(three)) <= TOLERANCE for own, *three in parts):
            return [routine for routine in routines if routine is not last]
    return routines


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


def _are_stacked(by_athlete: list[list[Routine]], fewest: int) -> bool:
    """Whether each athlete has a line for each apparatus, with only an icon to name it."""
    stacked = [
        len({routine.row for routine in routines}) == len(routines) >= fewest
        and not any(routine.session or routine.row.first("apparatus") for routine in routines)
        for routines in ([routine for routine in routines if not routine.cell.is_bare] for routines in by_athlete)
    ]
    return sum(stacked) > len(stacked) / 2


def _name_by_order(by_athlete: list[list[Routine]], discipline: str) -> None:
    order = OLYMPIC_ORDERS.get(discipline, ())
    for routines in by_athlete:
        routines[:] = [routine for routine in routines if not routine.cell.is_bare]
        codes = order if len(order) == len(routines) else [""] * len(routines)
        for routine, code in zip(routines, codes, strict=True):
            routine.apparatus, routine.attempt = code, None
            routine.cell.doubt = "the lines are taken to be in Olympic order" if code else routine.cell.doubt


def _are_two_vaults(routines: list[Routine]) -> bool:
    """Whether the athlete has two scores with their mean beside them."""
    totals = [total for r in routines if not r.cell.is_bare and (total := value_of(r.cell.total))]
    if len(totals) != 2 or totals[0] == totals[1] or any(routine.session for routine in routines):
        return False
    return any(abs(number - mean(totals)) <= TOLERANCE for row in routines[0].athlete.rows for number in row.numbers)


def _is_aggregate(routine: Routine, routines: list[Routine], is_list: bool, has_parts: bool) -> bool:
    """A total without D or E, in a place where averages and team totals stand."""
    cell = routine.cell
    if not cell.is_bare or cell.note:
        return False
    numbered = routine.attempt or routine.session or routine.row.first("apparatus")
    others = [other for other in routines if other is not routine and other.cell.lane == cell.lane]
    if not value_of(cell.total):
        return not numbered and (
            any(not other.cell.is_bare for other in others) or (bool(others) and not routine.row.texts)
        )
    if numbered:
        return False
    if _may_be_average(routine, routine.apparatus, is_list) or (is_list and routine.apparatus == "VT" and has_parts):
        return True
    return any(not other.cell.is_bare for other in others) or (bool(others) and routine.row is not routines[0].row)


def _share_average(first: Cell, second: Cell) -> None:
    """Some books print no total for either vault, only the average beside the first."""
    if second.total is None and first.total:
        first.total = None
        first.note = second.note = "the book prints only the average of the two vaults"


def with_disciplines(rows: list[Printed]) -> list[Printed]:
    """Fill in what a title left out, and with it which bars are meant."""
    of_athlete: dict[str, set[str | None]] = defaultdict(set)
    of_report: dict[int, set[str | None]] = defaultdict(set)
    for row in rows:
        of_athlete[row.athlete].add(row.discipline)
    for row in rows:
        of_report[row.report] |= of_athlete[row.athlete] - {None}
    settled = []
    for row in rows:
        if not row.discipline and len(of_report[row.report]) == 1:
            row = row.model_copy(update={"discipline": next(iter(of_report[row.report]))})
        if row.apparatus == EITHER_BARS:
            row = row.model_copy(update={"apparatus": "PB" if row.discipline == "men" else "UB"})
            row = row if row.discipline else row.doubted("the bars are taken to be the women's")
        elif row.discipline and discipline_on([row.apparatus]) not in ("", row.discipline):
            row = row.doubted(f"the title says {row.discipline}, but the apparatus is not theirs")
        elif row.discipline and discipline_on([row.likely_apparatus]) not in ("", row.discipline):
            row = row.model_copy(update={"hint": None})
        settled.append(row)
    return settled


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
