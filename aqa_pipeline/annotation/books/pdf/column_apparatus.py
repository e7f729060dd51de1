"""The apparatus of a grid's columns: by their headings, or else by their number and the legend."""

import re
from itertools import pairwise

from aqa_pipeline.annotation.books.pdf.cells import value_of
from aqa_pipeline.annotation.books.pdf.tables import Part, Table
from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, DAYS, EITHER_BARS, HEADINGS, TITLES, known_share
from aqa_pipeline.annotation.books.pdf.words import Line, Span, Word, middle, overlap, phrases_of, span_of
from aqa_pipeline.annotation.rounds import OLYMPIC_ORDERS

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
