"""A panel's rows, and whose they are."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import groupby, pairwise, product, takewhile
from math import inf
from statistics import mean, median
from typing import Any

from aqa_pipeline.annotation.books.pdf.cells import Cell
from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.relations import count_of, prints_mean
from aqa_pipeline.annotation.books.pdf.text_columns import Fields
from aqa_pipeline.annotation.books.pdf.vocabulary import HEADINGS, TITLES, club_likeness, known_share
from aqa_pipeline.annotation.books.pdf.words import COUNTRY_CODE, Word, overlap, span_of, text_of

_WRAP_DISTANCE = 1.9  # in text heights
_TALLEST_BOX = 6  # between the ruled lines around one athlete
_CODE_AND_NAME = re.compile(r"^[A-Z]{3} - .{3}|.{3} - [A-Z]{3}\b")
_CODE_FIRST = re.compile(r"([A-Z]{3})(?: /.*)?")
_CODE_LAST = re.compile(r"(?:\(| - )([A-Z]{3})(?:\)|$)")
_CLUB_AFTER = re.compile(r"(\S+ [^,]+?)(?: - .+|, .+,)")  # 'Ana Alder - Oak Hill', 'Ana Alder, Oak Hill,'
# A surname may have three letters too, but is then the only word in capitals.
_CODES_IN_NAMES = (
    re.compile(r"(?P<code>[A-Z]{3}) (?P<name>(?=.*[A-Z]{2})(?=.*[a-z])\S+ .+)"),
    re.compile(r"(?P<name>(?=.*[A-Z]{2})(?=.*[a-z]).+ \S+) (?P<code>[A-Z]{3})"),
)
_REMARKS = re.compile(r"\(.*?(\)|$)|[*\[\],!†^]|\.{3}")
_GROUP = re.compile(r"([^,]+,){3,}[^,]+,?|([^, ]+, ?){2}[^, ]+")  # its members' names
_GOES_ON = re.compile(r"([^,]+,){2,}|.*\w-")
_BOTH_CASES = re.compile(r"(?=.*\b[A-Z]{2})(?=.*[a-z]).+ .+")  # a surname in capitals, and a given name
_FEWEST_MEMBERS = 4  # under the first line of a group of five; no name wraps so often
_MOST_ROWS = 7  # of one athlete


@dataclass(eq=False)
class Row:
    top: float
    bottom: float
    cells: list[Cell] = field(default_factory=list)
    lines: list[Fields] = field(default_factory=list)
    of_team: bool = False  # or a line of totals

    def first(self, name: str) -> Any:
        """The first value of a field on the row's lines."""
        return next((value for line in self.lines if (value := getattr(line, name))), None)

    @property
    def named(self) -> list[Fields]:
        return [line for line in self.lines if line.name]

    @property
    def texts(self) -> list[str]:
        """What stands in the name column, line by line."""
        return [text_of(line.name) for line in self.named]

    @property
    def changes_size(self) -> bool:
        """Whether the name column's second line is in other letters than its first, as no wrapped name is."""
        sizes = [line.name[0].size for line in self.named]
        return len(sizes) > 1 and sizes[1] < 0.93 * sizes[0]

    @property
    def numbered(self) -> bool:
        return bool(self.first("bib") or self.first("rank"))

    @property
    def numbers(self) -> list[float]:
        """Every number on the row's lines but zero, in a cell or not."""
        return [word.value for line in self.lines for word in line.line.words if word.value]

    def is_level_with(self, other: "Row") -> bool:
        """Whether its name stands too near the other row to be on a later line, or in one ruled box with it."""
        return any(
            other.distance(word.y, word.y) < 1.05 * word.size
            or (_is_boxed_with(word, other) and abs(word.to_rule_above - word.to_rule_below) < word.size)
            for word in (line.name[0] for line in self.named[:1])
        )

    def distance(self, top: float, bottom: float) -> float:
        return max(self.top - bottom, top - self.bottom, 0)


def rows_of(cells: list[Cell], lines: list[Fields]) -> list[Row]:
    """From top to bottom. A team's line, or a name above its vaults, is a row without cells."""
    rows: list[Row] = []
    for cell in sorted(cells, key=lambda cell: cell.top):
        if not rows or cell.top > rows[-1].bottom:
            rows.append(Row(cell.top, cell.bottom))
        rows[-1].cells.append(cell)
        rows[-1].bottom = max(rows[-1].bottom, cell.bottom)
    loose = []
    for line in lines:
        y = line.line.y
        if home := next((row for row in rows if row.distance(y, y) == 0), None):
            home.lines.append(line)
        elif line.bib or line.rank or (line.name and any((w.value or 0) > 0 or w.no_score for w in line.line.words)):
            rows.append(Row(y, y, lines=[line]))
        else:
            loose.append(line)
    rows += [Row(line.line.y, line.line.y, lines=[line]) for line in _join_wrapped(rows, loose)]
    rows.sort(key=lambda row: row.top)
    for above, row, below in zip(rows, rows[1:], rows[2:], strict=False):
        _gather_name(above, row, below)
    for row in rows:
        row.lines.sort(key=lambda line: line.line.y)
    return rows


def _gather_name(above: Row, row: Row, below: Row) -> None:
    """A rank squeezed between two vaults takes the name that wraps around it."""
    if row.cells or not row.numbered or not all(other.cells and not other.numbered for other in (above, below)):
        return
    if max(row.distance(other.top, other.bottom) for other in (above, below)) < row.lines[0].line.size:
        for line in above.lines + below.lines:
            if line.name or line.country:
                row.lines.append(Fields(line.line, line.name, line.country))
                line.name, line.country = [], ""


def _join_wrapped(rows: list[Row], loose: list[Fields]) -> list[Fields]:
    """Give each line of a wrapped name to its row, the nearest first. Return the lines that stand alone."""
    wrapped = [line for line in loose if (line.name or line.country) and not _is_outdented(line, rows)]
    alone = [line for line in loose if not (line.name or line.country)]
    # Where few rows have a second line, one in a ruled box of its own is an athlete without scores.
    if 2 * len(wrapped) < len(rows):
        firsts = ((line, word) for line in wrapped for word in line.name[:1])
        alone += (boxed := [line for line, w in firsts if max(w.to_rule_above, w.to_rule_below) < 1.1 * w.size])
        wrapped = [line for line in wrapped if line not in boxed]
    downwards = _names_end_beside_scores(rows, wrapped)
    while wrapped and rows:
        near = ((_wrap_distance(line, row, downwards), line, row) for line in wrapped for row in rows)
        distance, line, row = min(near, key=lambda each: each[0])
        if distance > _WRAP_DISTANCE:
            break
        row.lines.append(line)
        wrapped.remove(line)
    return alone + wrapped


def _is_outdented(line: Fields, rows: list[Row]) -> bool:
    """A team's heading or a footnote begins left of the names, if those are set flush."""
    starts = [other.name[0].left for row in rows for other in row.lines if other.name]
    if not starts or not line.name:
        return False
    flush = len(starts) > 2 and median(starts) - min(starts) < 1
    below = all(row.bottom < line.line.y for row in rows)
    return (flush or below) and line.whole_phrase[0].left < min(starts) - line.line.size


def _names_end_beside_scores(rows: list[Row], wrapped: list[Fields]) -> bool:
    """A spreadsheet sets a row's numbers at its foot. Every row, or every half of a name, then has a line above it."""
    lines = [fields.line for fields in wrapped if fields.name]
    clubs = len({line.text for line in lines}) < len(lines)  # under each name, on a page that begins and ends mid-row
    above = {row for row in rows for line in lines if 0 < row.top - line.y <= _WRAP_DISTANCE * line.size}
    below = {row for row in rows for line in lines if 0 < line.y - row.bottom <= _WRAP_DISTANCE * line.size}
    halves = {row for row in rows if row.texts and " " not in " ".join(row.texts)}
    telling = set(rows) if len(above) == len(rows) > 1 and not clubs else halves
    return telling <= above and not telling <= below


def _wrap_distance(line: Fields, row: Row, downwards: bool) -> float:
    """Midway between two rows, a line goes with the upper one, or `downwards`; and with text before a bare vault."""
    steps = [(line.line.y - other.line.y) / line.line.size * (-1 if downwards else 1) for other in row.lines]
    has_text = any(other.name or other.country or other.bib or other.rank for other in row.lines)
    distance = min(step if step > 0 else -1.2 * step for step in steps) * (1 if has_text else 1.5)
    return distance / 2 if line.name and _is_boxed_with(line.name[0], row) else distance


def _is_boxed_with(word: Word, row: Row) -> bool:
    return word.to_rule_above + word.to_rule_below < _TALLEST_BOX * word.size and not word.is_ruled_off_from(row.top)


def _team_rows(rows: list[Row], highest: float) -> set[Row]:
    """`highest` is the most that one routine can score."""
    bibless = [row for row in rows if not row.first("bib") and not row.first("day")]
    teams = {row for row in bibless if _holds_sums(row, highest)}
    dashed = [" - " in row.texts[0] for row in rows if row.texts]
    if sum(dashed) <= 0.7 * len(dashed):  # else it is 'Ana Alder - BRA'
        teams |= {row for row in bibless if any(map(_CODE_AND_NAME.search, row.texts))}
    ranked = [row for row in rows if row.first("rank")]
    if sum(row in teams for row in ranked) > len(ranked) / 2:  # a short-handed team's sums look like scores
        teams |= {row for row, below in pairwise(bibless) if row in ranked and below.cells and not below.numbered}
    return teams


def _holds_sums(row: Row, highest: float) -> bool:
    words = [word for line in row.lines for word in line.line.words]
    numbers = row.numbers
    if not numbers and len(words) == 1:
        return bool(COUNTRY_CODE.fullmatch(words[0].text)) and not words[0].no_score
    name = [word for line in row.lines for word in line.name]
    no_routine = all(cell.is_bare for cell in row.cells) or "average" in HEADINGS.meanings(name)
    of_totals = known_share(name, HEADINGS, TITLES) == 1 and bool(numbers) and no_routine
    return of_totals or sum(number > highest for number in numbers) > max(2, len(numbers) / 2)


def _heads_of(rows: list[Row], heads: Collection[Row]) -> dict[Row, Row | None]:
    """The row with each row's name; None if that is on the page before."""
    scored = [row for row in rows if row.cells or row in heads]
    comes_last = _names_come_last(scored, heads)
    if not comes_last and _names_are_centred(scored, heads):
        return {row: min(heads, key=lambda head: head.distance(row.top, row.bottom)) for row in rows}
    found: dict[Row, Row | None] = {}
    head = None
    for row in rows[::-1] if comes_last else rows:
        found[row] = head = row if row in heads else head
    return {row: found[row] for row in rows if found[row] or not comes_last}


def _within_grid(rows: list[Row], heads: Collection[Row], by_place: dict[Row, Row | None]) -> dict[Row, Row | None]:
    """Where each name has a ruled box around several rows, that says whose they are, whatever OCR has missed."""
    names = {head: head.named[0].name[0] for head in heads if head.named}
    boxes = {head: [row for row in rows if not name.is_ruled_off_from(row.top)] for head, name in names.items()}
    boxed = {row: head for head, box in boxes.items() for row in box}
    counts = [sum(bool(row.cells) for row in box) for box in boxes.values()]
    if len(counts) < 2 or not counts[0] or median(counts) <= 1 or len(boxed) < sum(map(len, boxes.values())):
        return by_place
    # A page break or a stray stroke may cut a box short.
    heights = {head: name.to_rule_above + name.to_rule_below for head, name in names.items()}
    whole = {head for head in heights if 0.8 * median(heights.values()) < heights[head] < inf}
    found = {row: head for row, head in by_place.items() if head not in whole} | boxed
    return {row: found[row] for row in rows if row in found}


def _names_come_last(rows: list[Row], heads: Collection[Row]) -> bool:
    """A spreadsheet sets a merged cell's text at its foot."""
    if not heads or rows[0] in heads or not all(head.cells for head in heads):
        return False
    totals: list[float] = []
    closed = 0
    for row in rows:
        totals += [cell.score for cell in row.cells if cell.score]
        if row in heads:
            printed = totals and (count_of(sum(totals), row.numbers) or prints_mean(row.numbers, totals))
            closed += bool(printed) and len(set(totals)) > 1
            totals = []
    return closed > len(heads) / 2 or (rows[-1] in heads and _begins_with_the_winner(heads))


def _names_are_centred(rows: list[Row], heads: Collection[Row]) -> bool:
    first = next(iter(heads), None)
    if first and rows[0] is not first and (_begins_with_the_winner(heads) or first.is_level_with(rows[0])):
        return True
    steps = [(a in heads, b in heads, b.top - a.bottom) for a, b in pairwise(rows)]
    to_head = [step for a_is_head, b_is_head, step in steps if b_is_head and not a_is_head]
    between = [step for a_is_head, b_is_head, step in steps if not a_is_head and not b_is_head]
    return bool(to_head and between) and median(to_head) < 0.7 * median(between)


def _begins_with_the_winner(heads: Collection[Row]) -> bool:
    return next(iter(heads)).first("rank") == 1


class _NameCells:
    """Of one panel. `rows` begin an athlete, and `second_vaults` gives the row that goes on with some."""

    def __init__(self, rows: list[Row], second_vaults: dict[Row, Row], headings: Headings) -> None:
        self._headings = headings
        spans = [span_of(line.name) for row in rows for line in row.lines if line.name]
        self._widest = max((span.right - span.left for span in spans), default=0)
        pairs = product(headings.named("club", "team", "country"), headings.named("name") if spans else ())
        stacked = [
            club.y < name.y for club, name in pairs if min(overlap(club, name), overlap(club, span_of(spans))) > 0
        ]
        lines = [row.named for row in rows]
        upper, lower = ([own[place].name for own in lines if own[1:]] for place in (0, 1))
        lead = club_likeness(upper) - club_likeness(lower)
        names_below = lead > 0.3 and sum(len(name) > 1 for name in lower) == len(rows)
        self._club_comes_first = any(stacked) if stacked else names_below
        # Names in bold end where plain letters begin, however many lines they take.
        bold = all(_is_bold(own[0]) for own in lines) and not self._club_comes_first
        self._in_bold = bold and 2 * sum(not _is_bold(own[-1]) for own in lines) > len(lines)
        self._in_bold &= 2 * sum(sum(len(n.name) for n in own if _is_bold(n)) > 1 for own in lines) > len(lines)
        self.has_clubs = bool(stacked) or self._in_bold or _most_have_a_second_line(rows, second_vaults)
        self._is_in_doubt = self.has_clubs and not (headings.named("club") or self._in_bold or names_below or lead < 0)
        # In a narrow column a name takes two lines of one word each, above its club.
        wrapped = [len(row.texts) - 1 for row in rows if row.texts[2:] and " " not in row.texts[0] + row.texts[1]]
        self._wrapped = [] if self._in_bold or self._club_comes_first else wrapped
        seconds = [row.texts[1] for row in rows if row.texts[1:]]
        coded = sum(bool(_CODE_FIRST.fullmatch(text)) for text in seconds) >= 0.8 * len(seconds)
        self._has_codes = coded and not headings.named("club")
        # Lines without scores are then teams' headings or absent athletes, and continue no name.
        around = [(line, row) for row in rows for line in _lines_around_a_name(row) if len(line.whole_phrase) > 1]
        unnumbered = not any(row.numbered for row in rows)
        # Athletes who did not start come last, and may lack a rank.
        absent = {row for _, row in around} == {*rows[-1:]} and all(_is_another_entry(*each) for each in around)
        self._has_headings = absent or any(unnumbered or self._cannot_be_wrapped(line, row) for line, row in around)
        patterns = (each for each in _CODES_IN_NAMES if all(each.fullmatch(row.texts[0]) for row in rows))
        self._with_code = next(patterns, None) if len(rows) > 1 else None

    def doubt(self, row: Row) -> str:
        """Why its name may be wrong."""
        first, *below = row.named
        if any(word.garbled for line in row.named for word in line.name):
            return "the name's font does not say which letters it draws, so OCR has spelt it"
        if any(word.text.endswith(":") for word in first.name):
            return "the name has a label, so the line may be a record or a remark"
        if re.fullmatch(r"\w+ [A-Z]", text_of(first.name)) and "name" in HEADINGS.meanings(first.name):
            return "the name is a stand-in, so the line may be a worked example"
        beside = [line for line in below if line.line.y == row.top and len(line.name) > 1]
        if self._is_in_doubt and beside and not row.changes_size:
            return "nothing says which of two lines is the name and which the club; it is taken to be the upper"
        return first.doubt

    def read(self, row: Row) -> tuple[str, str]:
        """Its name and country."""
        first, *below = row.texts
        country = " ".join(line.country for line in row.lines if line.country)
        if not country and below and COUNTRY_CODE.fullmatch(first) and " " in below[0]:
            return below[0], first
        if len(below) >= _FEWEST_MEMBERS and all(" " in text and "," not in text for text in below):
            return _group_over(first, below, country)
        if self._club_comes_first and below:
            first, below = below[0], [first]
        if self.has_clubs or row.changes_size:
            count = sum(1 for _ in takewhile(_is_bold, row.named)) if self._in_bold else 1
            while count < len(row.texts) and _GOES_ON.fullmatch(row.texts[count - 1]):
                count += 1
            if count == 1 < len(below) and self._wrapped and (" " not in first or len(below) >= max(3, *self._wrapped)):
                count = 2
            text, below = _joined([first, *below][: count or 1]), below[max(count - 1, 0) :]
            code = _CODE_FIRST.fullmatch(below[0]) if below and self._has_codes else None
            country = country or (code[1] if code else "")
        else:
            text = _joined(self._own_texts(row))
        if not country and self._with_code and (parts := self._with_code.fullmatch(text)):
            text, country = parts["name"], parts["code"]
        if code := _CODE_LAST.search(text):
            country = country or code[1]
        if _GROUP.fullmatch(text):
            return re.sub(r" ?\(.*?\)", "", text).strip(" ,"), country
        if club := _CLUB_AFTER.fullmatch(text):
            text = club[1]
        return " ".join(_REMARKS.sub(" ", text).split()), country

    def _own_texts(self, row: Row) -> list[str]:
        strays = _lines_around_a_name(row) if self._has_headings else []
        return [text for line, text in zip(row.named, row.texts, strict=True) if line not in strays]

    def _cannot_be_wrapped(self, line: Fields, row: Row) -> bool:
        """It has dashes for scores, or the two lines would have fitted on one."""
        own = next(other for other in row.named if row.top <= other.line.y <= row.bottom)
        upper, lower = sorted((own, line), key=lambda each: each.line.y)
        left = min((word.left for cell in row.cells for word in cell.words), default=line.name[0].left)
        dashed = any(word.text in ("-", "—") and word.left > left for word in line.line.words)
        width = upper.name[-1].right - upper.name[0].left + lower.name[0].right - lower.name[0].left
        return dashed or width + line.line.size < self._widest


def _group_over(first: str, members: list[str], country: str) -> tuple[str, str]:
    """A group's name and country. The line over its members is one more of them, if it is written as theirs are."""
    if coded := re.fullmatch(r"([A-Z]{3}) - (.+)", first):
        return coded[2], coded[1]
    is_member = " " in first and bool(_BOTH_CASES.fullmatch(first)) == bool(_BOTH_CASES.fullmatch(members[0]))
    is_member &= len(members) == _FEWEST_MEMBERS or bool(_BOTH_CASES.fullmatch(first))
    return ", ".join([first, *members]) if is_member else first, country


def _is_another_entry(line: Fields, row: Row) -> bool:
    """Whether a line under a row has a club, a country or a year of its own beside its name."""
    return line.line.y > row.bottom and line.line.words[-1] not in line.whole_phrase


def _is_bold(line: Fields) -> bool:
    return all(word.bold for word in line.name)


def _lines_around_a_name(row: Row) -> list[Fields]:
    """Those above and below the scores, if the name beside them could be whole."""
    beside = [line for line in row.named if row.top <= line.line.y <= row.bottom]
    whole = beside and len(beside[0].name) > 1 and not any(text.endswith("-") for text in row.texts)
    return [line for line in row.named if line not in beside] if whole else []


def _joined(texts: list[str]) -> str:
    return re.sub(r"(?<=\w-) ", "", " ".join(texts)).strip()


def _most_have_a_second_line(rows: list[Row], second_vaults: dict[Row, Row]) -> bool:
    """Beside a column of countries it is more likely a given name, unless the first line has one."""
    texts = [row.texts + (second_vaults[row].texts if row in second_vaults else []) for row in rows]
    if not texts or mean(len(set(lines)) > (1 if " " in lines[0] else 3) for lines in texts) < 0.7:
        return False
    whole = mean(bool(_BOTH_CASES.fullmatch(lines[0])) for lines in texts) >= 0.7
    return whole or not any(row.first("country") for row in rows)


@dataclass(eq=False)
class Athlete:
    name: str
    bib: str = ""
    country: str = ""
    rank: int | None = None
    rows: list[Row] = field(default_factory=list)
    doubt: str = ""  # why the name may be wrong


def athletes_of(rows: list[Row], headings: Headings, highest: float) -> list[Athlete]:
    """In order. The first has no name, and takes any rows that continue from the page before."""
    teams = _team_rows(rows, highest)
    named = [row for row in rows if row.texts and row not in teams]
    seconds = {above: row for above, row in pairwise(rows) if above in named and _is_second_vault(row, above)}
    firsts = [row for row in named if (row.cells or row.numbered) and row not in seconds.values()]
    names = _NameCells(firsts, seconds, headings)
    needs_number = _names_need_numbers(named)
    athletes = [Athlete("")]
    heads: dict[Row, Athlete] = {}
    team_country = ""
    for above, row in pairwise([Row(0, 0), *rows]):
        if row in teams:
            codes = (word.text for line in row.lines for word in line.line.words if COUNTRY_CODE.fullmatch(word.text))
            row.of_team, team_country = True, next(codes, "")
            heads[row] = Athlete("")
        elif row.texts and above in heads and seconds.get(above) is row:
            if not names.has_clubs and (not needs_number or " " not in heads[above].name):
                athlete, (name, country) = heads[above], names.read(row)
                if name != athlete.name:
                    athlete.name, athlete.country = _joined([athlete.name, name]), _joined([athlete.country, country])
        elif row.texts and (row.numbered or not needs_number):
            name, country = names.read(row)
            athlete = Athlete(name, row.first("bib") or "", country or team_country, row.first("rank"))
            athlete.doubt = names.doubt(row)
            if not _repeats(athlete, athletes[-1]):
                athletes.append(athlete)
            heads[row] = athletes[-1]
        elif row.numbered:
            heads[row] = Athlete("")  # a name that could not be read must not pass its scores to a neighbour
    scanned = any(line.line.scanned for row in rows for line in row.lines)
    by_place = _heads_of(rows, heads)
    for row, head in (_within_grid(rows, heads, by_place) if scanned else by_place).items():
        (heads[head] if head else athletes[0]).rows.append(row)
    if scanned:
        _allow_for_missed_names(athletes[1:], names.has_clubs)
    return athletes


def _allow_for_missed_names(athletes: list[Athlete], has_clubs: bool) -> None:
    """OCR may miss a name. Its rows must not slip to a neighbour, nor its club pass for it."""
    scored = {athlete: [row for row in athlete.rows if row.cells] for athlete in athletes}
    heads = {athlete: head for athlete in athletes for head in [row for row in athlete.rows if row.texts][:1]}
    drops = {each: head.named[0].line.y - head.top for each, head in heads.items()}
    counts = Counter(map(len, scored.values()))
    usual = max((count for count in counts if counts[count] > max(1, len(athletes) / 5)), default=_MOST_ROWS)
    for athlete, head in heads.items():
        totals = [cell.score for row in scored[athlete] for cell in row.cells]
        if not (len(totals) == 2 and prints_mean([n for row in athlete.rows for n in row.numbers], totals)):
            strays = sorted(scored[athlete], key=lambda row: row.distance(head.top, head.bottom))[max(usual, 1) :]
            athlete.rows = [row for row in athlete.rows if row not in strays]
        if has_clubs and drops[athlete] > median(drops.values()) + 0.7 * head.lines[0].line.size:
            athlete.doubt = "the name stands where the others' clubs do, so OCR may have missed it"


def _repeats(athlete: Athlete, before: Athlete) -> bool:
    return athlete.name == before.name and athlete.bib in ("", before.bib) and athlete.country in ("", before.country)


def _is_second_vault(row: Row, above: Row) -> bool:
    """Its text is then the end of a wrapped name, not another athlete's."""
    if row.numbered or len(row.cells) != 1 or len(above.cells) != 1:
        return False
    totals = [each.cells[0].score for each in (above, row)]
    return row.first("attempt") == 2 or prints_mean(above.numbers + row.numbers, totals)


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
