"""The one place that names a routine's apparatus."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from math import inf
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.cells import value_of
from aqa_pipeline.annotation.books.pdf.icons import Icon, apparatus_pictured
from aqa_pipeline.annotation.books.pdf.panels import ROUNDS
from aqa_pipeline.annotation.books.pdf.routines import Part, Table
from aqa_pipeline.annotation.books.pdf.vocabulary import (
    APPARATUS,
    DAYS,
    EITHER_BARS,
    HEADINGS,
    REPORT_CODES,
    TITLES,
    Term,
    known_share,
)
from aqa_pipeline.annotation.books.pdf.words import Box, Line, Span, Word, aligned, middle, overlap, phrases_of, span_of
from aqa_pipeline.annotation.books.reading import Hint
from aqa_pipeline.annotation.rounds import OLYMPIC_ORDERS

IconFinder = Callable[[int, float, float, Iterable[Box]], list[Icon]]  # by page, top, bottom and the page's words

# At the foot of an Olympic-style report: 'GAW007100_73I', and since 2016 'GARW1APUB-----'.
_REPORT_CODE = re.compile(r"\bGA[MW](\d{3})\d{3}_|\bGAR[MW]1AP([A-Z]{2})-")
_HIGHEST_ICON_POINTS = 130  # above the first score


class Hints:
    def __init__(self, lines: list[Line], tables: list[Table], find_icons: IconFinder) -> None:
        self._find_icons = find_icons
        self._lines: dict[int, list[Line]] = defaultdict(list)
        self._parts: dict[int, list[Part]] = defaultdict(list)
        for line in lines:
            self._lines[line.page].append(line)
        for part in (part for table in tables for part in table.parts):
            self._parts[part.panel.page].append(part)

    def over_lanes(self, part: Part, is_list: bool) -> list[Hint | None]:
        """A list's icon may stand anywhere above it; in a row of icons, each names the lane below."""
        icons = self._icons_above(part)
        pictured = [(icon, code) for icon in icons if (code := apparatus_pictured(icon))]
        if is_list and not any(_is_in_a_row(icon, icons) for icon, _ in pictured):
            coded = self._coded(part.panel.page)
            return [_hint(coded | {code for _, code in pictured}, "report's code" if coded else "icon")]
        return [_hint({code for icon, code in pictured if aligned(icon, lane)}, "icon") for lane in part.lanes]

    def _coded(self, page: int) -> set[str]:
        if len(self._parts[page]) > 1:
            return set()
        found = (code for line in self._lines[page] for code in _REPORT_CODE.finditer(line.text))
        return {apparatus for code in found if (apparatus := REPORT_CODES.get(code[1] or code[2]))}

    def _icons_above(self, part: Part) -> list[Icon]:
        """Those between the panel's first score and whatever comes before its title."""
        panel, lines = part.panel, self._lines[part.panel.page]
        if not part.headings.numbers or not all(map(_stands_as_printed, self._parts[panel.page])):
            return []
        first = part.headings.numbers[0]
        others = [other.panel for other in self._parts[panel.page] if other is not part]
        before = [line for other in others for line in other.body + other.legend if line.page == panel.page]
        ends = [line.words[0].box[3] for line in before if line.y < first.y and not panel.shares_width]
        top = max([first.box[1] - _HIGHEST_ICON_POINTS, *ends])
        icons = self._find_icons(panel.page, top, first.box[1], [word.box for line in lines for word in line.words])
        width = span_of([word for line in panel.body for word in line.words]) if panel.shares_width else Span(-inf, inf)
        return [icon for icon in icons if overlap(icon, width) > 0]


def _stands_as_printed(part: Part) -> bool:
    """Not so on a page that lies on its side, or whose two columns were unfolded."""
    return all(word.box[1] - 3 * word.size <= word.y <= word.box[3] + 3 * word.size for word in part.headings.numbers)


def _hint(apparatus: set[str], told_by: str) -> Hint | None:
    return Hint(min(apparatus), told_by) if len(apparatus) == 1 else None


def _is_in_a_row(icon: Icon, icons: list[Icon]) -> bool:
    size = icon.right - icon.left
    return sum(abs(other.y - icon.y) < size / 2 and 0.5 < (other.right - other.left) / size < 2 for other in icons) > 2


_WORDED = re.compile(r"[^\W\d_].*[^\W\d_]|[\u3040-\u9fff]")
_RHYTHMIC_ORDER = ("ROPE", "HOOP", "BALL", "CLUBS", "RIBBON")
_SECOND_VAULT = "the extra column is taken to be a second vault, so the apparatus may be another"
_BY_LEGEND = "the legend is not in Olympic order, so the apparatus may be another"


def by_headings(part: Part) -> list[str]:
    """A column under an unknown word is the apparatus that the others leave for it."""
    named = _by_groups(part) or [_headed_by(lane, part) for lane in part.lanes]
    if "BB" in named and {*named} <= {"VT", "PB", "BB", "FX", ""}:  # 'Barren' beside the beam
        named = ["UB" if code == "PB" else code for code in named]
    for discipline, order in OLYMPIC_ORDERS.items():
        bars = "UB" if discipline == "women" else "PB"
        codes = [bars if code == EITHER_BARS else code for code in named]
        vault = order.index("VT")
        if codes in ([*order[:place], "", *order[place:]] for place in (vault, vault + 1)):  # one heading for two
            return [code or "VT" for code in codes]
        rest = [code for code in order if code not in codes]
        fits = len(codes) == len(order) and 0 < len(rest) == codes.count("") <= len(order) / 2
        in_order = fits and all(code in ("", usual) for code, usual in zip(codes, order, strict=True))
        if part.title.discipline in ("", discipline) and (in_order or (fits and len(rest) == 1)):
            return [code or rest.pop(0) for code in codes]
    return named


def by_order(count: int, table: Table, single: str) -> tuple[list[str], str]:
    """The apparatus of so many unheaded lanes, and any reason to doubt it."""
    legend, title = table.legend, table.title
    if count == 2 and (single == "VT" or (not single and len(legend) != 2 and _prints_mean(table, 0))):
        return ["VT", "VT"], ""
    if len(legend) == count:
        # Legends also run backwards or by the alphabet, so they say which apparatus there are, not where.
        for order in (*OLYMPIC_ORDERS.values(), _RHYTHMIC_ORDER):
            usual = [code for code in order if code in legend]
            if legend in (usual, usual[::-1], sorted(usual)):
                return usual, "" if count > 3 or legend == usual else _BY_LEGEND
        return legend, _BY_LEGEND
    for discipline, order in OLYMPIC_ORDERS.items():
        if title.rhythmic or title.discipline not in ("", discipline) or not set(legend) <= {*order, EITHER_BARS}:
            continue
        sure = title.discipline or discipline == "men"
        if count == len(order) and (sure or legend or _evenly_spaced(table)):
            return list(order), ""
        if count == len(order) + 1 and sure:
            vault = order.index("VT")
            return sorted([*order, "VT"], key=order.index), "" if _prints_mean(table, vault) else _SECOND_VAULT
    return [], ""


def has_unknown_headings(part: Part) -> bool:
    """Whether most columns stand under a word of their own that the vocabulary lacks."""
    for line in part.panel.title[-1:] + part.panel.header:
        over = [phrase for phrase in _unknown_phrases(line) if any(overlap(span_of(phrase), s) > 0 for s in part.lanes)]
        if len({" ".join(word.text for word in phrase) for phrase in over}) > max(2, len(part.lanes) / 2):
            return True
    return False


def _by_groups(part: Part) -> list[str]:
    """Where each apparatus has a heading for its D, they pair up in order: the nearest may be the next group's."""
    apparatus, ds = (sorted(terms, key=middle) for terms in (part.headings.apparatus, part.headings.named("d")))
    if len(apparatus) != len(ds) or any(overlap(a, b) > 0 for a, b in pairwise(apparatus)):
        return []
    pairs = list(zip(apparatus, ds, strict=True))
    if any(max(map(middle, a)) > min(map(middle, b)) for a, b in pairwise(pairs)):
        return []
    found = [[term.meaning for term, d in pairs if overlap(d, lane) > 0] for lane in part.lanes]
    return [codes[0] for codes in found] if all(len(codes) == 1 for codes in found) else []


def _headed_by(lane: Span, part: Part) -> str:
    terms = part.headings.apparatus
    nearest = max(terms, key=lambda term: overlap(term, lane))
    line = next(line for line in part.panel.header if line.y == nearest.y)
    rivals = [overlap(span_of(phrase), lane) for phrase in _unknown_phrases(line)]
    if overlap(nearest, lane) < min(0, max([-4 * line.size, *rivals])):
        return ""
    stacked = {term.meaning for term in terms if overlap(term, nearest) > 0} - {EITHER_BARS}  # 'Parallel' above 'Bars'
    if len(stacked) > 1:  # 'Uneven' above 'Parallel Bars'; or a heading for each of an athlete's lines
        return "UB" if stacked == {"UB", "PB"} else ""
    return min(stacked, default=EITHER_BARS)


def _unknown_phrases(line: Line) -> list[list[Word]]:
    """A single letter may be an icon in a font of symbols."""
    return [
        phrase
        for phrase in phrases_of(line.words)
        if _WORDED.search("".join(word.text for word in phrase))
        and not known_share(phrase, HEADINGS, APPARATUS, DAYS, TITLES)
    ]


def _evenly_spaced(table: Table) -> bool:
    """A gap would be an apparatus on which nobody scored."""
    lanes = max((part.lanes for part in table.parts), key=len)
    steps = [middle(b) - middle(a) for a, b in pairwise(lanes)]
    return max(steps) < 1.6 * min(steps)


def _prints_mean(table: Table, lane: int) -> bool:
    """Whether the mean of a lane and the next is printed too, as that of two vaults is."""
    for row in (row for athlete in table.athletes for row in athlete.rows):
        totals = {total for cell in row.cells if cell.lane in (lane, lane + 1) and (total := value_of(cell.total))}
        if len(totals) == 2:
            return any(abs(number - sum(totals) / 2) < 0.006 for number in row.numbers)
    return False


_UNKNOWN_HEADINGS = "the columns' headings are unknown words, and are taken to be in Olympic order"


class Session(NamedTuple):
    round: str = ""
    day: int | None = None


class Lane(NamedTuple):
    apparatus: str = ""
    attempt: int | None = None
    session: Session | None = None
    doubt: str = ""
    by_order: bool = False  # only its place among the others names it
    hint: Hint | None = None


def lanes_of(table: Table, hints: Hints) -> Iterator[list[Lane]]:
    """Of each part. A page without icons goes on under those of the page before."""
    before: list[tuple[Span, Hint | None]] = []
    for part in table.parts:
        lanes = _named_lanes(table, part)
        if all(lane.apparatus and not lane.by_order for lane in lanes) or table.title.rhythmic:
            yield lanes
            continue
        shown = hints.over_lanes(part, table.is_list) if table.is_list or not before else []
        if not any(shown):
            shown = [next((hint for span, hint in before if aligned(span, lane)), None) for lane in part.lanes]
        before = [*zip(part.lanes, shown, strict=True), *before]
        if any(hint and lane.apparatus not in ("", hint.apparatus) for lane, hint in zip(lanes, shown, strict=True)):
            lanes = [Lane(session=lane.session) for lane in lanes]  # the order is not the Olympic one
        yield [lane._replace(hint=None if lane.apparatus else hint) for lane, hint in zip(lanes, shown, strict=True)]


def _named_lanes(table: Table, part: Part) -> list[Lane]:
    """Headings tell first, then the title, the legend and the Olympic order. If none does, it stays unknown."""
    headed = {term.meaning for term in part.headings.apparatus}
    if len(headed) > 1:
        return _in_two_sessions(part) or _numbered(by_headings(part))
    sessions = _sessions_of(part)
    widest = _widest_lanes(table, part)
    legend = table.legend
    single = table.title.apparatus or min(headed, default="") or (legend[0] if len(legend) == 1 else "")
    if len(widest) == 1 or (all(sessions) and len(set(sessions)) == len(sessions)):
        return [Lane(single, session=session) for session in sessions]
    unknown = any(map(has_unknown_headings, table.parts))
    if unknown and headed:
        return _numbered(by_headings(part))
    if single and (table.title.apparatus or headed) and not table.title.event:
        return _numbered([single] * len(part.lanes))
    order, doubt = by_order(len(widest), table, single)
    doubt = _UNKNOWN_HEADINGS if unknown else doubt
    places = [max(range(len(widest)), key=lambda index: overlap(widest[index], lane)) for lane in part.lanes]
    if not order or len(part.headings.named("rotation")) > 1 or len(set(places)) < len(places):
        return [Lane() for _ in part.lanes]
    lanes = _numbered(order)
    return [lanes[place]._replace(doubt=doubt, by_order=True) for place in places]


def _widest_lanes(table: Table, part: Part) -> list[Span]:
    """A last page may hold only specialists, so its lanes are found among those of the fullest page."""
    widest = max((other.lanes for other in table.parts), key=len)
    return part.lanes if len(part.lanes) == len(widest) else widest


def _sessions_of(part: Part) -> list[Session | None]:
    """Of each lane, where two days, or a qualification and a final, stand side by side."""
    terms = [term for line in part.panel.title[-1:] + part.panel.header for term in TITLES.terms(line.words)]
    rounds = [{term.meaning for term in terms if overlap(term, lane) > 0} & ROUNDS for lane in part.lanes]
    if len(rounds) == 2 and rounds.count({"qualification"}) == rounds.count({"final"}) == 1:
        return [Session(min(found)) for found in rounds]
    return [Session(day=day) if (day := _day_over(lane, part)) else None for lane in part.lanes]


def _in_two_sessions(part: Part) -> list[Lane]:
    """Each apparatus twice: under each day, or with both days under it."""
    days = list(dict.fromkeys(int(term.meaning) for term in sorted(part.headings.days, key=lambda term: term.left)))
    codes = [term.meaning for term in sorted(part.headings.apparatus, key=lambda term: term.left)]
    codes = [code for code in codes for _ in range(len(part.lanes) // len(codes))]
    if len(days) != 2 or len(codes) != len(part.lanes) or set(Counter(codes).values()) != {2}:
        return []
    return [Lane(code, session=Session(day=days[codes[:index].count(code)])) for index, code in enumerate(codes)]


def _day_over(lane: Span, part: Part) -> int | None:
    words = [word for line in part.panel.header for word in line.words if overlap(word, lane) > -word.size]
    keyed = dict(part.title.days_by_heading)
    terms: list[Term] = [term for term in part.headings.days if overlap(term, lane) > 0]
    return next((keyed[word.text] for word in words if word.text in keyed), int(terms[0].meaning) if terms else None)


def _numbered(apparatus: list[str]) -> list[Lane]:
    twice = apparatus.count("VT") == 2
    return [
        Lane(code, apparatus[: index + 1].count("VT") if twice and code == "VT" else None)
        for index, code in enumerate(apparatus)
    ]
