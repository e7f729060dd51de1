"""What only an athlete's routines together can tell: vaults from averages, and one apparatus from several."""

from collections import defaultdict
from itertools import chain
from statistics import mean

from aqa_pipeline.annotation.books.pdf.cells import Cell, value_of
from aqa_pipeline.annotation.books.pdf.routines import Routine
from aqa_pipeline.annotation.books.pdf.tables import Table
from aqa_pipeline.annotation.rounds import OLYMPIC_ORDERS
from aqa_pipeline.base.arithmetic import TOLERANCE
from aqa_pipeline.base.records import grouped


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
