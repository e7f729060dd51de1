"""The one place that names a routine's apparatus.

In order: its own line, a subtotal's line, its column's heading, the title, the legend, two scores with their mean,
the report's code, an icon. The Olympic order alone is a guess.
"""

import re
from collections import Counter
from itertools import chain, pairwise
from math import inf
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.icons import Icon, Icons, apparatus_pictured
from aqa_pipeline.annotation.books.pdf.routines import Part, Routine, Session, Table, are_two_vaults
from aqa_pipeline.annotation.books.pdf.vocabulary import (
    APPARATUS,
    DAYS,
    EITHER_BARS,
    HEADINGS,
    REPORT_CODES,
    RHYTHMIC_HEADINGS,
    TITLES,
    known_share,
)
from aqa_pipeline.annotation.books.pdf.words import (
    Line,
    Span,
    Word,
    aligned,
    middle,
    overlap,
    phrases_of,
    span_of,
    text_of,
)
from aqa_pipeline.annotation.rounds import OLYMPIC_ORDERS
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.scoring import sport_on

# At the foot of an Olympic-style report: 'GAW007100_73I', and since 2016 'GARW1APUB-----'.
_REPORT_CODE = re.compile(r"\bGA[MW](\d{3})\d{3}_|\bGAR[MW]1AP([A-Z]{2})-")
_WORDED = re.compile(r"[^\W\d_].*[^\W\d_]|[\u3040-\u9fff]")
_HIGHEST_ICON_POINTS = 130  # above the first score
_RHYTHMIC_ORDER = ("FREE_HAND", "ROPE", "HOOP", "BALL", "CLUBS", "RIBBON")
_BY_ORDER = "nothing names the columns, so they are taken to be in Olympic order"
_UNKNOWN_HEADINGS = "the columns' headings are unknown words, and are taken to be in Olympic order"
_SECOND_VAULT = "the extra column is taken to be a second vault, so the apparatus may be another"
_BY_LEGEND = "the legend is not in Olympic order, so the apparatus may be another"


class _Lanes(NamedTuple):
    """What the words of a book say of a panel's columns of routines."""

    apparatus: list[str]
    guess: str = ""
    by_order: bool = False  # only their places name them
    days: list[int] | None = None


def name_apparatus(table: Table, by_athlete: list[list[Routine]], icons: Icons, neighbours: list[Part]) -> None:
    """Fill in the routines' apparatus, as far as the book tells. `neighbours` are all parts on the table's pages."""
    by_part = grouped(chain(*by_athlete), lambda routine: routine.part)
    ordered = set()
    for part, routines in by_part.items():
        if table.is_list:
            _by_subtotals(part, routines)
        lanes = _by_words(table, part, by_athlete)
        ordered |= {part} if lanes.by_order else set()
        for routine in routines:
            lane = routine.cell.lane
            if lanes.days:
                routine.session = Session(day=lanes.days[lane])
            if not routine.apparatus:
                routine.apparatus, routine.guess = lanes.apparatus[lane], lanes.guess
                if routine.apparatus == "VT" and lanes.apparatus.count("VT") == 2 and not routine.session:
                    routine.attempt = lanes.apparatus[: lane + 1].count("VT")
            if table.sport == "rhythmic" and (routine.apparatus == "FX" or _is_marked_free_hand(routine)):
                routine.apparatus, routine.guess = "FREE_HAND", ""
    _by_icons(table, by_part, icons, neighbours, ordered, stacked=_by_lines(table, by_athlete))


def _by_icons(
    table: Table,
    by_part: dict[Part, list[Routine]],
    icons: Icons,
    neighbours: list[Part],
    ordered: set[Part],
    stacked: bool,
) -> None:
    """Where words left a gap, or only the order of some parts' columns or of `stacked` lines told."""
    before: list[tuple[Span, str]] = []  # a page without icons goes on under those of the page before
    for part, routines in by_part.items():
        if part in ordered or stacked or not all(routine.apparatus for routine in routines):
            on_page = [other for other in neighbours if other.panel.page == part.panel.page]
            shown, told_by = _shown_over(part, table, icons, on_page) if table.is_list or not before else ([], "icon")
            if not any(shown):
                part.icon_boxes = part.icon_boxes or (table.parts[0].icon_boxes if part.panel.own_header else [])
                shown = [next((code for span, code in before if aligned(span, lane)), "") for lane in part.lanes]
            before = [*zip(part.lanes, shown, strict=True), *before]
            if not stacked:
                _by_pictures(routines, [shown[routine.cell.lane] for routine in routines], told_by, part in ordered)
            if stacked or not table.is_list:
                unnamed = [routine for routine in routines if stacked or not routine.apparatus]
                _by_pictures(unnamed, _shown_beside(unnamed, table, icons), "icon", stacked)


def _is_marked_free_hand(routine: Routine) -> bool:
    """By an abbreviation such as 'WA', over its column or where other lines name their apparatus."""
    part, lane = routine.part, routine.part.lanes[routine.cell.lane]
    if any(row.first("apparatus") for row in part.rows):
        texts = [
            text for fields in routine.row.lines for text in phrases_of(fields.line.words) if not routine.apparatus
        ]
    else:
        over = (text for line in part.panel.title[-1:] + part.panel.header for text in phrases_of(line.words))
        texts = [text for text in over if overlap(span_of(text), lane) > 0 and len(part.lanes) > 1]
    return any(known_share(text, RHYTHMIC_HEADINGS) == 1 for text in texts)


def _by_pictures(routines: list[Routine], shown: list[str], told_by: str, by_order: bool) -> None:
    """Icons overrule the Olympic order, and half of them confirm it."""
    pairs = list(zip(routines, shown, strict=True))
    overruled = by_order and any(code and routine.apparatus not in ("", code) for routine, code in pairs)
    places = {routine.apparatus: bool(code) for routine, code in pairs}
    for routine, code in pairs:
        if overruled:
            routine.apparatus, routine.attempt, routine.guess = "", None, ""
        if code and not routine.apparatus:
            routine.apparatus, routine.told_by, routine.guess = code, told_by, ""
        elif by_order and (code or 2 * sum(places.values()) >= len(places)):
            routine.guess = ""


def _by_subtotals(part: Part, routines: list[Routine]) -> None:
    """A line such as 'Vault Score: 49.100' closes the rows above it; or opens those below, if one comes first."""
    marks = [row for row in part.rows if not row.cells and row.first("apparatus") and not row.first("attempt")]
    for routine in routines if len(marks) > 1 and 2 * sum(bool(r.apparatus) for r in routines) < len(routines) else ():
        opening = marks[0].top < routines[0].row.top
        if side := [mark for mark in marks if (mark.top < routine.row.top) == opening]:
            routine.apparatus = routine.apparatus or side[-1 if opening else 0].first("apparatus")


def _by_lines(table: Table, by_athlete: list[list[Routine]]) -> bool:
    """Name two vaults, or a line for each apparatus by their order. Return whether there are such lines."""
    whole = [[routine for routine in routines if not routine.cell.is_bare] for routines in by_athlete]
    two_vaults = table.is_list and table.sport != "rhythmic" and any(map(are_two_vaults, whole))
    of_several = table.title.event == "all_around" or table.sport == "rhythmic"
    fewest = 2 if of_several and not table.title.apparatus and not two_vaults else 3
    unlabelled = (hers for hers in whole if not any(r.session or r.row.first("apparatus") for r in hers))
    if sum(len({routine.row for routine in hers}) == len(hers) >= fewest for hers in unlabelled) <= len(whole) / 2:
        for routine in chain(*by_athlete) if two_vaults else ():
            routine.apparatus = routine.apparatus or "VT"
        return False
    order = OLYMPIC_ORDERS.get(table.title.discipline, ()) if table.sport != "rhythmic" else ()
    for routines, hers in zip(by_athlete, whole, strict=True):
        routines[:] = hers
        for routine, code in zip(hers, order if len(order) == len(hers) else [""] * len(hers), strict=True):
            routine.apparatus, routine.attempt = code, None
            routine.guess = "the lines are taken to be in Olympic order" if code else ""
    return True


def _by_words(table: Table, part: Part, by_athlete: list[list[Routine]]) -> _Lanes:
    headed, count = {term.meaning for term in part.headings.apparatus}, len(part.lanes)
    if len(headed) > 1:
        return _on_two_days(part) or _Lanes(_by_headings(part))
    # A last page may hold only specialists, so its lanes are found among those of the fullest page.
    widest = max((part.lanes, *(other.lanes for other in table.parts)), key=len)
    legend, sessions = table.legend, part.sessions
    single = table.title.apparatus or min(headed, default="") or (legend[0] if len(legend) == 1 else "")
    if len({row.first("apparatus") for row in part.rows if row.cells} - {None}) > 1:
        single = ""  # a line that lacks its label may be of any
    if len(widest) == 1 or (all(sessions) and len(set(sessions)) == count):
        return _Lanes([single] * count)
    unknown = any(map(_has_unknown_headings, table.parts))
    if headed and (unknown or (table.sport == "rhythmic" and not table.title.apparatus)):
        return _Lanes(_by_headings(part))
    if (table.title.apparatus or headed) and not table.title.event:
        return _Lanes([single] * count)
    order, guess = _by_order(widest, table, single, by_athlete)
    places = [max(range(len(widest)), key=lambda index: overlap(widest[index], lane)) for lane in part.lanes]
    if not order or len(part.headings.named("rotation")) > 1 or len(set(places)) < count:
        return _Lanes([""] * count)
    return _Lanes([order[place] for place in places], _UNKNOWN_HEADINGS if unknown else guess, by_order=True)


def _on_two_days(part: Part) -> _Lanes | None:
    """Each apparatus twice: under each day, or with both days under it."""
    days = list(dict.fromkeys(int(term.meaning) for term in sorted(part.headings.days, key=lambda term: term.left)))
    codes = [term.meaning for term in sorted(part.headings.apparatus, key=lambda term: term.left)]
    codes = [code for code in codes for _ in range(len(part.lanes) // len(codes))]
    if len(days) != 2 or len(codes) != len(part.lanes) or set(Counter(codes).values()) != {2}:
        return None
    return _Lanes(codes, days=[days[codes[:index].count(code)] for index, code in enumerate(codes)])


def _by_headings(part: Part) -> list[str]:
    """A column under an unknown word is the apparatus that the others leave for it."""
    named = _by_groups(part) or [_headed_by(lane, part) for lane in part.lanes]
    if "BB" in named and {*named} <= {"VT", "PB", "BB", "FX", ""}:  # 'Barren' beside the beam
        named = ["UB" if code == "PB" else code for code in named]
    for discipline, order in OLYMPIC_ORDERS.items():
        codes = [("UB" if discipline == "women" else "PB") if code == EITHER_BARS else code for code in named]
        vault = order.index("VT")
        if codes in ([*order[:place], "", *order[place:]] for place in (vault, vault + 1)):  # one heading for two
            return [code or "VT" for code in codes]
        rest = [code for code in order if code not in codes]
        fits = len(codes) == len(order) and 0 < len(rest) == codes.count("") <= len(order) / 2
        in_order = fits and all(code in ("", usual) for code, usual in zip(codes, order, strict=True))
        if part.title.discipline in ("", discipline) and (in_order or (fits and len(rest) == 1)):
            return [code or rest.pop(0) for code in codes]
    return named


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
    elsewhere = part.sport == "rhythmic" and any(overlap(nearest, other) > 0 for other in part.lanes)
    if overlap(nearest, lane) < (0 if elsewhere else min(0, max([-4 * line.size, *rivals]))):
        return ""
    stacked = {term.meaning for term in terms if overlap(term, nearest) > 0} - {EITHER_BARS}  # 'Parallel' above 'Bars'
    phrase = next(phrase for phrase in phrases_of(line.words) if nearest.words[0] in phrase)
    if part.sport == "rhythmic" and re.search(r"\d.*[+&/,]", text_of(phrase)):  # a group's '3 Ribbons + 2 Balls'
        return ""
    if len(stacked) > 1:  # 'Uneven' above 'Parallel Bars'; or a heading for each of an athlete's lines
        return "UB" if stacked == {"UB", "PB"} else ""
    return min(stacked, default=EITHER_BARS)


def _has_unknown_headings(part: Part) -> bool:
    """Whether most columns stand under a word of their own that the vocabulary lacks."""
    for line in part.panel.title[-1:] + part.panel.header:
        over = {
            text_of(each) for each in _unknown_phrases(line) if any(overlap(span_of(each), s) > 0 for s in part.lanes)
        }
        if len(over) > max(2, len(part.lanes) / 2):
            return True
    return False


def _unknown_phrases(line: Line) -> list[list[Word]]:
    """A single letter may be an icon in a font of symbols."""
    worded = (phrase for phrase in phrases_of(line.words) if _WORDED.search(text_of(phrase)))
    return [phrase for phrase in worded if not known_share(phrase, HEADINGS, APPARATUS, DAYS, TITLES)]


def _by_order(lanes: list[Span], table: Table, single: str, by_athlete: list[list[Routine]]) -> tuple[list[str], str]:
    """The apparatus of unheaded lanes, and any reason to doubt it."""
    legend, title, count = table.legend, table.title, len(lanes)

    def hold_vaults(lane: int) -> bool:
        return any(are_two_vaults([r for r in hers if r.cell.lane in (lane, lane + 1)]) for hers in by_athlete)

    artistic = table.sport in ("", "artistic")
    if count == 2 and artistic and (single == "VT" or (not single and len(legend) != 2 and hold_vaults(0))):
        return ["VT", "VT"], ""
    if len(legend) == count:
        # Legends also run backwards or by the alphabet, so they say which apparatus there are, not where.
        for order in (*OLYMPIC_ORDERS.values(), _RHYTHMIC_ORDER):
            usual = [code for code in order if code in legend]
            if legend in (usual, usual[::-1], sorted(usual)):
                return usual, "" if count > 3 or legend == usual else _BY_LEGEND
        return legend, _BY_LEGEND
    steps = [middle(b) - middle(a) for a, b in pairwise(lanes)]
    evenly_spaced = max(steps) < 1.6 * min(steps)  # a gap would be an apparatus on which nobody scored
    for discipline, order in OLYMPIC_ORDERS.items():
        if artistic and title.discipline in ("", discipline) and set(legend) <= {*order, EITHER_BARS}:
            sure = title.discipline or discipline == "men"
            guess = "" if len(legend) >= len(order) else _BY_ORDER
            if count == len(order) and (sure or legend or evenly_spaced):
                return list(order), guess
            if count == len(order) + 1 and sure:
                guess = guess if hold_vaults(order.index("VT")) else _SECOND_VAULT
                return sorted([*order, "VT"], key=order.index), guess
    return [], ""


def _shown_over(part: Part, table: Table, icons: Icons, on_page: list[Part]) -> tuple[list[str], str]:
    """Of each lane, and by what. A list's icon may stand anywhere above it; in a row, each names the lane below."""
    panel = part.panel
    found = _icons_above(part, icons, on_page)
    codes = _pictured(found, table, icons)
    if table.is_list and not any(code and _is_in_a_row(icon, found) for icon, code in codes.items()):
        codes |= {i: icons.named(i) for i, code in codes.items() if code in ("BALL", "HOOP") and not i.framed}  # a logo
        coded = _coded_on(icons.lines[panel.page]) if len(on_page) == 1 else set()
        groups, told_by = [(coded, [icon for icon in found if icon.ink.any()])], "report's code" if coded else "icon"
    else:
        groups, told_by = [(set(), [icon for icon in found if aligned(icon, lane)]) for lane in part.lanes], "icon"
    shown = []
    for coded, over in groups:
        said = (coded | {codes[icon] for icon in over}) - {""}
        shown.append(min(said) if len(said) == 1 else "")
        part.icon_boxes += [icon.box for icon in over if not table.is_list or codes[icon]]
        if over and not said:
            part.unknown_icons.append(max(over, key=lambda icon: icon.y))
    return shown, told_by


def _coded_on(lines: list[Line]) -> set[str]:
    codes = (code[1] or code[2] for line in lines for code in _REPORT_CODE.finditer(line.text))
    return {REPORT_CODES[code] for code in codes if code in REPORT_CODES}


def _icons_above(part: Part, icons: Icons, on_page: list[Part]) -> list[Icon]:
    """Those between the panel's first score and whatever comes before its title."""
    panel = part.panel
    if not part.headings.numbers or not all(map(_stands_as_printed, on_page)):
        return []
    first = part.headings.numbers[0]
    others = (other.panel for other in on_page if other is not part and not panel.shares_width)
    before = [line for other in others for line in other.body + other.legend if line.page == panel.page]
    top = max([first.box[1] - _HIGHEST_ICON_POINTS, *(line.words[0].box[3] for line in before if line.y < first.y)])
    width = span_of([word for line in panel.body for word in line.words]) if panel.shares_width else Span(-inf, inf)
    return [icon for icon in icons.between(panel.page, top, first.box[1]) if overlap(icon, width) > 0]


def _shown_beside(routines: list[Routine], table: Table, icons: Icons) -> list[str]:
    """Of each routine, where nearly all have an icon at the same place in their cell or on their line."""
    if not routines or not _stands_as_printed(part := routines[0].part):
        return [""] * len(routines)
    size = routines[0].cell.words[0].size
    found = icons.between(part.panel.page, routines[0].cell.top - 3 * size, routines[-1].cell.bottom + 3 * size)
    own: dict[Routine, Icon] = {}
    for routine in routines:
        cell, lane = routine.cell, part.lanes[routine.cell.lane]
        start = part.lanes[cell.lane - 1].right if cell.lane else -inf if table.is_list else lane.left - 4 * size
        level = (icon for icon in found if cell.top - size < icon.y < cell.bottom + size)
        near = (icon for icon in level if start < middle(icon) < lane.right)
        if icon := max(near, key=lambda icon: icon.left, default=None):
            own[routine] = icon
    codes = _pictured(list(own.values()), table, icons) if len(own) >= 0.8 * len(routines) else {}
    part.unknown_icons.extend(icon for icon, code in codes.items() if not code)
    return [codes.get(own[routine], "") if routine in own else "" for routine in routines]


def _pictured(found: list[Icon], table: Table, icons: Icons) -> dict[Icon, str]:
    """Pictograms count in their own sport, or where several agree on it."""
    likely = {icon: apparatus_pictured(icon) for icon in found}
    votes = Counter(map(sport_on, set(likely.values()) - {""}))
    sport = table.sport or ("rhythmic" if votes["rhythmic"] > max(1, votes["artistic"]) else "artistic")
    return {icon: icons.named(icon) or (code if sport_on(code) == sport else "") for icon, code in likely.items()}


def _stands_as_printed(part: Part) -> bool:
    """Not so on a page that lies on its side, or whose two columns were unfolded."""
    return all(word.box[1] - 3 * word.size <= word.y <= word.box[3] + 3 * word.size for word in part.headings.numbers)


def _is_in_a_row(icon: Icon, icons: list[Icon]) -> bool:
    size = icon.right - icon.left
    return sum(abs(other.y - icon.y) < size / 2 and 0.5 < (other.right - other.left) / size < 2 for other in icons) > 2
