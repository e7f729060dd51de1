"""The reader for tables of routines: each one's round, values, status and place on the page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from aqa_pipeline.annotation.books.pdf.apparatus_names import name_apparatus
from aqa_pipeline.annotation.books.pdf.cells import NO_D, Cell
from aqa_pipeline.annotation.books.pdf.headings import TWO_ROUNDS, sports_in
from aqa_pipeline.annotation.books.pdf.icons import Icon, Icons
from aqa_pipeline.annotation.books.pdf.panels import panels_of
from aqa_pipeline.annotation.books.pdf.routines import (
    Routine,
    Session,
    Table,
    routines_of,
    table_sports,
    tables_of,
    without_averages,
)
from aqa_pipeline.annotation.books.pdf.vocabulary import EITHER_BARS, MEETS
from aqa_pipeline.annotation.books.pdf.words import Line, Page, Span, box_text, overlap
from aqa_pipeline.annotation.books.reading import Hint, Printed
from aqa_pipeline.annotation.rounds import discipline_on
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.scoring import VALUES, format_parts, infer_rules, rule_named, sport_on, with_rules

_DATE = re.compile(r"\b\d\d?(?:st|nd|rd|th)?[.,/ -]+(?:(?:\d\d?|[^\W\d]{3,9})[.,/ -]+)?(20\d\d)\b|\b(20\d\d)-\d\d-\d\d")
_SHARED_APPARATUS = {"", "FX", "VT", "HB", "ROPE"}  # other sports have a floor, a jump, a horizontal and a rope too
_FEWEST_SCORES = 3  # on a page that seems to hold results


@dataclass
class Findings:
    rows: list[Printed] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    unread_pages: set[int] = field(default_factory=set)
    other_sports: dict[str, set[int]] = field(default_factory=dict)  # with their pages
    unknown_icons: list[Icon] = field(default_factory=list)


def read_gymnastics(pages: Sequence[Page], icons: Icons, sport: str = "") -> Findings:
    """Also for any other sport whose rule has a D, an E and a total. `sport` overrules what the book says."""
    panels = panels_of(pages)
    in_rows = {word.box for panel in panels for line in panel.body for word in line.words}
    around = [line for page in pages for line in page.lines if line.words[0].box not in in_rows]
    named = {found for line in around for found in sports_in(line)}
    ours = table_sports()
    year = max((int(date[1] or date[2]) for line in around for date in _DATE.finditer(line.text)), default=None)
    found = Findings(tables=tables_of(panels, sport or (min(named) if len(named) == 1 and named <= ours else ""), year))
    parts = [part for table in found.tables for part in table.parts]
    explained: set[int] = set()
    for report, table in enumerate(found.tables):
        on_pages = {part.panel.page for part in table.parts}
        if table.title.no_routines:
            explained |= on_pages
            continue
        by_athlete = routines_of(table) if table.holds_results else []
        name_apparatus(table, by_athlete, icons, [part for part in parts if part.panel.page in on_pages])
        routines, unsure = without_averages(by_athlete, table)
        said = table.title.sports or named
        impossible = [bool(r.cell.rule.why_impossible(r.cell.values)) for r in routines if r.cell.score]
        other = "another sport" if 2 * sum(impossible) > len(impossible) else ""
        other = min(said) if said and said.isdisjoint(ours) else other
        if other and not sport and not _is_plainly_ours(routines, around):
            found.other_sports.setdefault(other, set()).update(on_pages)
            explained |= on_pages
            continue
        found.rows += _rows_of(table, routines, report)
        owned = {row for athlete in table.athletes for row in athlete.rows}
        lost = [(part, row) for part in table.parts for row in part.rows if row not in owned and table.holds_results]
        found.unread_pages |= {
            part.panel.page for part, row in lost if any(c.score and (c.adds_up or not row.of_team) for c in row.cells)
        }
        found.unread_pages |= {routine.part.panel.page for routine in unsure}
        if any(routine.guess or not routine.apparatus for routine in routines):
            found.unknown_icons += [icon for part in table.parts for icon in part.unknown_icons]
    explained |= {row.page or 0 for row in found.rows}
    for page in pages:
        numbers = (word for line in page.lines for word in line.words if word.decimals > 1 - line.holds_scores)
        if page.number not in explained and sum(3 < (word.value or 0) < 30 for word in numbers) >= _FEWEST_SCORES:
            found.unread_pages.add(page.number)
    if found.other_sports and not found.rows:
        found.unread_pages.clear()
    # Only the whole book shows that its scores are out of 10.0.
    rows = [row.model_copy(update={"rule": ""}) if row.rule == "artistic" else row for row in found.rows]
    found.rows = _with_disciplines(with_rules(rows, "artistic"))
    return found


def _is_plainly_ours(routines: list[Routine], around: list[Line]) -> bool:
    """Whatever other sport the meet's name has in it."""
    read = [routine for routine in routines if routine.apparatus and not routine.guess]
    sums = sum(routine.cell.adds_up and not (routine.cell.doubt or routine.cell.bonus) for routine in read)
    if any(routine.apparatus not in _SHARED_APPARATUS for routine in read):
        return True
    return sums > max(2, len(routines) / 2) and any("gymnastics" in MEETS.meanings(line.words) for line in around)


def _rows_of(table: Table, routines: list[Routine], report: int) -> Iterator[Printed]:
    title = table.title
    worded = {"" if routine.told_by else routine.apparatus for routine in routines}
    several = any(routine.session for routine in routines)
    twice = _perform_twice(table, routines)
    surplus = _surplus_in(routines, twice or not title.apparatus)
    for routine, rule in zip(routines, _rules_of(table, routines), strict=True):
        session = routine.session or (Session() if several else Session(title.round, title.day))
        attempt = routine.cell.lane + 1 if twice else routine.attempt if routine.apparatus == "VT" else None
        row = Printed(
            stage=_stage_of(session.round, table, len(worded) == 1 and len(routine.part.lanes) < 3),
            day=session.day,
            discipline=title.discipline or discipline_on(worded) or None,
            age_group=title.age_group or None,
            bib=routine.athlete.bib,
            athlete=routine.athlete.name,
            country=routine.athlete.country,
            apparatus="" if routine.told_by else routine.apparatus,
            attempt=None if routine.told_by else attempt,
            hint=Hint(routine.apparatus, routine.told_by, attempt) if routine.told_by else None,
            rule=rule,
            page=routine.part.panel.page,
            report=report,
            revised=title.revised,
        )
        row = _with_values(row.model_copy(update=_boxes_of(routine)), routine.cell)
        for doubt in (routine.cell.doubt, routine.guess, routine.athlete.doubt, surplus.get(routine)):
            row = row.doubted(doubt) if doubt and row.status != "no_score" else row
        yield (row.without_stage() if session.round == TWO_ROUNDS else row)


def _rules_of(table: Table, routines: list[Routine]) -> list[str]:
    """The rule that the cells were read by, unless icons show another sport."""
    pictured = {sport_on(routine.apparatus) for routine in routines} - {""}
    sport = table.sport or (min(pictured) if len(pictured) == 1 else "artistic")
    if all(routine.cell.rule.sport == sport for routine in routines):
        return [routine.cell.rule.name for routine in routines]
    return infer_rules([routine.cell.values for routine in routines], sport)


def _perform_twice(table: Table, routines: list[Routine]) -> bool:
    """Whether rhythmic groups show one exercise twice, in two columns."""
    groups = table.title.groups or all(routine.athlete.name.count(",") > 1 for routine in routines)
    two = all(len(part.lanes) == 2 for part in table.parts) and not any(routine.session for routine in routines)
    named = {term.meaning for term in table.parts[0].headings.apparatus} | {routine.apparatus for routine in routines}
    return table.sport == "rhythmic" and groups and two and len(named - {""}) < 2


def _surplus_in(routines: list[Routine], may_repeat: bool) -> dict[Routine, str]:
    """More scores than an athlete can have mean that a name, an apparatus or a round was misread."""
    scored = [routine for routine in routines if routine.apparatus and routine.cell.score]
    # A rhythmic gymnast may choose one apparatus for two columns, but a title names it for one.
    lanes = {r: r.cell.lane for r in scored if r.part.sport == "rhythmic" and may_repeat}
    turn = {r: r.attempt if r.apparatus == "VT" else lanes.get(r) for r in scored}
    places = grouped(scored, lambda r: (r.athlete, r.apparatus, r.session, turn[r]))
    overfull = {alike[0].athlete for alike in places.values() if len(alike) > 1}
    several = len(overfull) > max(1, 0.2 * len({routine.athlete for routine in routines}))
    why = "the table has more scores under {} than an athlete can have"
    doubted = (routine for routine in routines if several or routine.athlete in overfull)
    return {r: why.format("this name" if r.athlete in overfull else "several names") for r in doubted}


def _stage_of(round: str, table: Table, one_apparatus: bool) -> str | None:
    if round != "final":
        return round if round not in ("", TWO_ROUNDS) else None
    if table.title.event:
        return "team_final" if table.title.event == "team" else "aa_final"
    if one_apparatus:
        return "apparatus_final"
    return "aa_final" if all(athlete.rank for athlete in table.athletes[:3]) else None


def _with_values(row: Printed, cell: Cell) -> Printed:
    rule, values = rule_named(row.rule), cell.values
    if rule.status(values) == "no_score" or (cell.total and not cell.score):
        return row.model_copy(update={"status": "no_score", "note": f"printed as {cell.words[0].text}"})
    if cell.doubt == NO_D:
        values = values._replace(d=None, e=None)
    parts = {name: part.value or 0 for word in (cell.d, cell.e) if word for name, part in (word.made_of or {}).items()}
    row = row.model_copy(
        update={**dict(zip(VALUES, values, strict=True)), "parts": format_parts(parts), "note": cell.note}
    )
    status, worked_out = rule.status(row), rule.worked_out(row)
    if worked_out is not None and cell.total is None and cell.has_total:
        return row.noted("the total is worked out", total=worked_out)
    if status == "mismatch" and cell.total and cell.total.decimals < 3 and 0 < (cell.excess or 0) < 0.0095:
        return row.noted(f"the total is cut to {cell.total.text}", total=worked_out)
    cause = rule.why_impossible(row)
    return row.noted(cause, status=status) if cause else row.model_copy(update={"status": status})


def _boxes_of(routine: Routine) -> dict[str, str]:
    """The routine's lines, with the athlete's name if that is on the same page; its numbers; and their headings."""
    panel, cell = routine.part.panel, routine.cell
    head = next((row for row in routine.athlete.rows if row.texts), routine.row)
    lines = [fields.line for fields in routine.row.lines + head.lines if fields.line.page == panel.page]
    header = [word for line in panel.header if line.page == panel.page for word in line.words]
    width = Span(min(line.words[0].left for line in lines), max(line.words[-1].right for line in lines))
    headings = [word.box for word in header if overlap(word, width) > -9 * word.size] + routine.part.icon_boxes
    printed = [word.box for line in lines for word in line.words], [word.box for word in cell.words], headings
    return dict(zip(("box", "cell_box", "heading_box"), map(box_text, printed), strict=True))


def _with_disciplines(rows: list[Printed]) -> list[Printed]:
    """Fill in what a title left out from the same athletes' other routines, and with it which bars are meant."""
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
        elif row.discipline and discipline_on([row.likely_apparatus]) not in ("", row.discipline):
            wrong = f"the title says {row.discipline}, but the apparatus is not theirs"
            row = row.doubted(wrong) if row.apparatus else row.model_copy(update={"hint": None})
        settled.append(row)
    return settled
