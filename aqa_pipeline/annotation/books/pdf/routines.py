"""Panels read and joined into tables, and a table's cells as its athletes' routines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import mean, median
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.athletes import Athlete, Row, athletes_of, rows_of
from aqa_pipeline.annotation.books.pdf.cells import Cell, cells_of, highest_total
from aqa_pipeline.annotation.books.pdf.headings import Headings, Title, as_sequel, legend_apparatus, title_of
from aqa_pipeline.annotation.books.pdf.icons import Icon
from aqa_pipeline.annotation.books.pdf.panels import ROUNDS, Panel
from aqa_pipeline.annotation.books.pdf.relations import count_of, prints_mean, with_means
from aqa_pipeline.annotation.books.pdf.text_columns import fields_of
from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, TITLES
from aqa_pipeline.annotation.books.pdf.words import Box, Span, aligned, overlap, span_of
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.scoring import Rule, sport_on, sports

_ONLY_AVERAGE = "the book prints only the average of the two vaults"


class Session(NamedTuple):
    round: str = ""
    day: int | None = None


@dataclass(eq=False)
class Part:
    """A panel, read."""

    panel: Panel
    title: Title
    headings: Headings
    sport: str  # empty if nothing tells
    lanes: list[Span]  # where each column of routines stands
    rows: list[Row]
    athletes: list[Athlete]
    icon_boxes: list[Box] = field(default_factory=list)  # of those that head its lanes
    unknown_icons: list[Icon] = field(default_factory=list)

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row.cells]

    @property
    def sessions(self) -> list[Session | None]:
        """Of each lane, where two days, or a qualification and a final, stand side by side."""
        terms = [term for line in self.panel.title[-1:] + self.panel.header for term in TITLES.terms(line.words)]
        rounds = [{term.meaning for term in terms if overlap(term, lane) > 0} & ROUNDS for lane in self.lanes]
        if len(rounds) == 2 and rounds.count({"qualification"}) == rounds.count({"final"}) == 1:
            return [Session(min(found)) for found in rounds]
        return [Session(day=day) if (day := self._day_over(lane)) else None for lane in self.lanes]

    def _day_over(self, lane: Span) -> int | None:
        words = [word for line in self.panel.header for word in line.words if overlap(word, lane) > -word.size]
        keyed = dict(self.title.days_by_heading)
        named = (int(term.meaning) for term in self.headings.days if overlap(term, lane) > 0)
        return next((keyed[word.text] for word in words if word.text in keyed), next(named, None))


@dataclass(eq=False)
class Table:
    parts: list[Part] = field(default_factory=list)

    @property
    def title(self) -> Title:
        return replace(self.parts[0].title, revised=any(part.title.revised for part in self.parts))

    @property
    def sport(self) -> str:
        return next((part.sport for part in self.parts if part.sport), "")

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
        """A number beside some words, as on a cover, or one sum in a text, is not yet a table."""
        cells = [cell for part in self.parts for cell in part.cells]
        numbered = any(athlete.rank or athlete.bib for athlete in self.athletes)
        if len(cells) == 1 and not numbered and not any(part.headings.named("name") for part in self.parts):
            return False
        titled = self.title.names_a_table or any(part.headings.terms for part in self.parts)
        return titled or len(cells) > 3 or not all(cell.is_bare for cell in cells)


@dataclass(eq=False)
class Routine:
    athlete: Athlete
    part: Part
    row: Row
    cell: Cell
    apparatus: str = ""
    attempt: int | None = None
    session: Session | None = None  # where the table holds two
    told_by: str = ""  # what names the apparatus, if no word does
    guess: str = ""  # why the apparatus may be another


def table_sports() -> set[str]:
    """The sports whose results are tables of routines."""
    return sports().keys() - {"diving", "skating"}


def tables_of(panels: list[Panel], sport: str, year: int | None) -> list[Table]:
    """`sport` is that of a table that names none, and `year` tells apart rules that add up alike."""
    tables: list[Table] = []
    for panel in panels:
        part = _read(panel, tables[-1] if tables else None, sport, year)
        carried, *part.athletes = part.athletes
        if tables and _continues(tables[-1], part):
            if before := tables[-1].athletes:
                before[-1].rows += carried.rows
            tables[-1].parts.append(part)
        else:
            tables.append(Table([part]))
    return tables


def routines_of(table: Table) -> list[list[Routine]]:
    """By athlete, with what their own lines call them."""
    parts = {row: part for part in table.parts for row in part.rows}
    sessions = {part: part.sessions for part in table.parts}
    by_athlete = []
    for athlete in table.athletes:
        routines = []
        for row in athlete.rows:
            code, attempt = (row.first("apparatus") or "", row.first("attempt")) if len(row.cells) == 1 else ("", None)
            for cell in sorted(row.cells, key=lambda cell: cell.lane):
                session = Session(day=day) if (day := row.first("day")) else sessions[parts[row]][cell.lane]
                routines += [
                    Routine(athlete, parts[row], row, each, code, attempt, session) for each in _vaults_in(cell)
                ]
        by_athlete.append(_without_mean_vault(routines))
    return by_athlete


def are_two_vaults(routines: Sequence[Routine]) -> bool:
    """Whether they are two scores of one athlete with their mean beside them, which only vaults have."""
    if len(routines) != 2 or any(routine.session for routine in routines):
        return False
    first, second = (routine.cell for routine in routines)
    if routines[0].row is routines[1].row and first.lane == second.lane:
        return True
    numbers = [number for row in routines[0].athlete.rows for number in row.numbers]
    return len({0, first.score, second.score}) == 3 and prints_mean(numbers, [first.score, second.score])


def without_averages(by_athlete: list[list[Routine]], table: Table) -> tuple[list[Routine], list[Routine]]:
    """The routines, with their attempts numbered; and the lone totals on vault, which may be averages."""
    everyone = [routine for routines in by_athlete for routine in routines]
    has_parts = any(not routine.cell.is_bare for routine in everyone)
    vault_list = table.is_list and all(routine.apparatus == "VT" for routine in everyone)
    kept, unsure = [], []
    for routines in by_athlete:
        hers = [routine for routine in routines if not _is_aggregate(routine, routines)]
        lone = [r for r in hers if r.cell.is_bare and r.cell.score and not _is_labelled(r) and not r.cell.doubt]
        if vault_list and (averages := [routine for routine in lone if has_parts or routine.cell.score > 10]):
            unsure += averages
            hers = [routine for routine in hers if routine not in averages]
        for vaults in grouped((r for r in hers if r.apparatus == "VT"), lambda routine: routine.session).values():
            if len(vaults) == 2:
                first, second = vaults
                first.attempt, second.attempt = first.attempt or 1, second.attempt or 2
                if second.cell.total is None and first.cell.total:
                    first.cell.total = None
                    first.cell.note = second.cell.note = _ONLY_AVERAGE
        kept += hers
    return kept, unsure


def _is_labelled(routine: Routine) -> bool:
    return bool(routine.attempt or routine.session or routine.row.first("apparatus"))


def _is_aggregate(routine: Routine, routines: list[Routine]) -> bool:
    """A total without D or E, in a place where averages and team totals stand."""
    cell = routine.cell
    if not cell.is_bare or _is_labelled(routine):
        return False
    others = [other.cell for other in routines if other is not routine and other.cell.lane == cell.lane]
    if cell.score:
        return any(not other.is_bare for other in others) or (bool(others) and routine.row is not routines[0].row)
    if len(others) == 1 and routine.row is not routines[0].row and routine.apparatus == "VT":
        return bool(cell.total and cell.total.text.startswith("_"))  # else a second vault that was not performed
    return any(not other.is_bare for other in others) or (bool(others) and not routine.row.texts)


def _vaults_in(cell: Cell) -> Iterator[Cell]:
    """Two, if its D is printed as '5.4/5.0'. Then a lone total is their average, and a lone penalty either's."""
    if not (cell.d and "first" in (cell.d.made_of or ())):
        yield cell
        return
    for which in ("first", "second"):
        halves = {word: (word.made_of or {}).get(which) for word in cell.words}
        total, d, e, bonus = (word and halves[word] for word in (cell.total, cell.d, cell.e, cell.bonus))
        penalties = [half for word in cell.penalties if (half := halves[word])]
        own = Cell(cell.rule, total, d, e, penalties, bonus, cell.lane, cell.doubt)
        shared = [word for word in cell.penalties if word.value and not word.made_of]
        if own.total:
            own.penalties += [word for word in shared if count_of(own.excess or 0, [abs(word.value or 0)])]
        else:
            own.note = _ONLY_AVERAGE
            own.has_total = not shared and (cell.adds_up or not cell.total)
        yield own


def _without_mean_vault(routines: list[Routine]) -> list[Routine]:
    """The means of two vaults' D and E add up to their average, as a third vault's would."""
    full = [r for r in routines if r.cell.total and r.cell.d and r.cell.e and r.apparatus in ("", "VT")]
    for last in reversed(full if len(full) == 3 and not any(r.part.headings.apparatus[2:] for r in full) else []):
        parts = zip(*([word.value or 0 for word in r.cell.words[:3]] for r in (last, *full)), strict=True)
        if all(count_of(mean(three), [own]) for own, *three in parts):
            return [routine for routine in routines if routine is not last]
    return routines


def _read(panel: Panel, before: Table | None, book_sport: str, year: int | None) -> Part:
    title, headings = title_of(panel), Headings(panel)
    on_same_page = before and before.parts[-1].panel.page == panel.page
    is_unclear = on_same_page and any(APPARATUS.terms(line.words) for line in panel.title[-1:])
    if before and not (panel.own_header or title.names_a_table or is_unclear):
        title = before.title
    elif before and on_same_page and not panel.new_columns:
        title = as_sequel(title, before.title, panel.title)
    sport = _sport_named(panel, title, headings) or book_sport
    rules = _rules_of(sport or "artistic", headings, year)
    cells = cells_of(with_means(headings.numbers, headings, panel.body), headings, rules)
    whole = [cell.values for cell in cells if cell.adds_up]
    if not sport and whole and median(each.d or 0 for each in whole) > 9 and max(each.e or 0 for each in whole) <= 10:
        sport, rules = "rhythmic", _rules_of("rhythmic", headings, year)  # no artistic D is usually so high
        cells = cells_of(headings.numbers, headings, rules)
    highest = highest_total(rules[0])
    cells = _without_aggregates(cells, headings, highest)
    rows = rows_of(cells, fields_of(panel, headings, highest))
    return Part(panel, title, headings, sport, _lanes_of(cells), rows, athletes_of(rows, headings, highest))


def _sport_named(panel: Panel, title: Title, headings: Headings) -> str:
    """By the parts of its scores, its apparatus or its title."""
    if headings.meanings & {"artistry", "db", "da"} and "e" in headings.meanings:
        return "rhythmic"
    codes = (title.apparatus, *(term.meaning for term in headings.apparatus), *legend_apparatus(panel.legend))
    votes = Counter([*filter(None, map(sport_on, codes)), *title.sports & table_sports()])
    return max(sorted(votes), key=votes.__getitem__, default="")


def _rules_of(sport: str, headings: Headings, year: int | None) -> list[Rule]:
    """Those with an A if the panel prints one, and those without if it prints E alone. The year's comes first."""
    rules = [rule for rule in sports()[sport].rules.values() if rule.operation != "printed"]
    if "e" in headings.meanings:
        with_a = "artistry" in headings.meanings
        rules = [rule for rule in rules if ("A" in rule.d.of | rule.e.of) == with_a] or rules
    rules.sort(key=lambda rule: not rule.years[0] <= (year or 9999) <= rule.years[1])
    return rules[: None if "artistry" in headings.meanings else 1] or [sports()[sport].usual_rule]


def _without_aggregates(cells: list[Cell], headings: Headings, highest: float) -> list[Cell]:
    """A team's or an all-arounder's D and E add up to their total too, and a specialist's look like a routine's."""
    averaged = [cell for cell in cells if cell.total and cell.adds_up and headings.roles(cell.total) == ("average",)]
    if averaged == cells and not any(cell.d and cell.d.made_of for cell in cells):
        return []  # the means of two vaults' D and E
    high = [cell for cell in cells if max(cell.score, cell.rule.worked_out(cell.values) or 0) > highest]
    high = [cell for cell in high if not cell.adds_up or cell.rule.why_impossible(cell.values)]
    in_all, too_high = (Counter(cell.lane for cell in each) for each in (cells, high))
    of_teams = len(in_all) > 1 and len(too_high) >= len(in_all) / 2  # their lines are high in most lanes
    of_sums = {lane for lane, count in too_high.items() if count > in_all[lane] / 2 and not of_teams}
    return [cell for cell in cells if cell not in high and cell.lane not in of_sums]


def _lanes_of(cells: list[Cell]) -> list[Span]:
    lanes = [lane for _, lane in sorted(grouped(cells, lambda cell: cell.lane).items())]
    for number, lane in enumerate(lanes):
        for cell in lane:
            cell.lane = number
    fullest = [max(lane, key=lambda cell: not cell.is_bare).words[:3] for lane in lanes]
    interleaved = any(aligned(span_of(a), span_of(b)) for a, b in pairwise(fullest))  # all D, all E, then all totals
    return [span_of(words[:1] if interleaved else words) for words in fullest]


def _continues(table: Table, part: Part) -> bool:
    """Tables on two apparatus may have one title and an icon each, so the rows must follow on as well."""
    last, panel = table.parts[-1], part.panel
    apart = panel.page > last.panel.page + 1 or (panel.new_columns and last.lanes) or panel.shares_width
    if apart or not _same_title(table.title, part.title):
        return False
    known = {(athlete.name, athlete.bib) for athlete in table.athletes}
    repeated = sum((athlete.name, athlete.bib) in known for athlete in part.athletes[1:] or part.athletes)
    starts_again = bool(part.athletes) and part.athletes[0].rank == 1
    return not starts_again and repeated <= 0.2 * len(part.athletes) and not _rises_again(last, part)


def _same_title(first: Title, later: Title) -> bool:
    if later.names_a_table:
        return replace(later, revised=first.revised, sports=later.sports or first.sports) == replace(
            first, sports=first.sports or later.sports
        )
    said = [name for name in ("discipline", "age_group", "day", "sports") if getattr(later, name)]
    return all(getattr(later, name) == getattr(first, name) for name in said) and later.no_routines == first.no_routines


def _rises_again(last: Part, part: Part) -> bool:
    """Whether a list that ran from best to worst begins higher than it left off."""
    before, after = (
        [cell.score for athlete in each.athletes for row in athlete.rows for cell in row.cells if cell.score]
        for each in (last, part)
    )
    ranked = len(last.lanes) == 1 and len(before) > 2 and before == sorted(before, reverse=True)
    return ranked and bool(after) and after[0] > before[-1]
