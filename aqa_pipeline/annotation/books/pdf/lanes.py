"""What each column of routines is: an apparatus, one of two vaults, or one of two days."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.cells import value_of
from aqa_pipeline.annotation.books.pdf.hints import Hints
from aqa_pipeline.annotation.books.pdf.tables import Part, Table
from aqa_pipeline.annotation.books.pdf.vocabulary import EITHER_BARS, Term
from aqa_pipeline.annotation.books.pdf.words import Span, aligned, middle, overlap
from aqa_pipeline.annotation.books.reading import Hint
from aqa_pipeline.base.apparatus import MEN_IN_OLYMPIC_ORDER, WOMEN_IN_OLYMPIC_ORDER

_ORDERS = {"women": WOMEN_IN_OLYMPIC_ORDER, "men": MEN_IN_OLYMPIC_ORDER}
_RHYTHMIC_ORDER = ("ROPE", "HOOP", "BALL", "CLUBS", "RIBBON")
_SECOND_VAULT = "the extra column is taken to be a second vault, so the apparatus may be another"
_BY_LEGEND = "the legend is not in Olympic order, so the apparatus may be another"


class Lane(NamedTuple):
    apparatus: str = ""
    attempt: int | None = None
    day: int | None = None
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
            lanes = [Lane(day=lane.day) for lane in lanes]  # the order is not the Olympic one
        yield [lane._replace(hint=None if lane.apparatus else hint) for lane, hint in zip(lanes, shown, strict=True)]


def _named_lanes(table: Table, part: Part) -> list[Lane]:
    """Headings tell first, then the title, the legend and the Olympic order. If none does, it stays unknown."""
    headed = {term.meaning for term in part.headings.apparatus}
    if len(headed) > 1:
        return _numbered([_headed_by(lane, part) for lane in part.lanes])
    days = [_day_over(lane, part) for lane in part.lanes]
    widest = _widest_lanes(table, part)
    legend = table.legend
    single = table.title.apparatus or min(headed, default="") or (legend[0] if len(legend) == 1 else "")
    if len(widest) == 1 or (all(days) and len(set(days)) == len(days)):
        return [Lane(single, day=day) for day in days]
    if single and (table.title.apparatus or headed) and not table.title.event:
        return _numbered([single] * len(part.lanes))
    order, doubt = _order_of(len(widest), table, single)
    places = [max(range(len(widest)), key=lambda index: overlap(widest[index], lane)) for lane in part.lanes]
    if not order or part.headings.named("rotation") or len(set(places)) < len(places):
        return [Lane() for _ in part.lanes]
    lanes = _numbered(order)
    return [lanes[place]._replace(doubt=doubt, by_order=True) for place in places]


def _widest_lanes(table: Table, part: Part) -> list[Span]:
    """A last page may hold only specialists, so its lanes are found among those of the fullest page."""
    widest = max((other.lanes for other in table.parts), key=len)
    return part.lanes if len(part.lanes) == len(widest) else widest


def _order_of(count: int, table: Table, single: str) -> tuple[list[str], str]:
    """The apparatus of so many unheaded lanes, and any reason to doubt it."""
    legend, title = table.legend, table.title
    if count == 2 and (single == "VT" or (not single and len(legend) != 2 and _prints_mean(table, 0))):
        return ["VT", "VT"], ""
    if len(legend) == count:
        # Legends also run backwards or by the alphabet, so they say which apparatus there are, not where.
        for order in (*_ORDERS.values(), _RHYTHMIC_ORDER):
            usual = [code for code in order if code in legend]
            if legend in (usual, usual[::-1], sorted(usual)):
                return usual, "" if count > 3 or legend == usual else _BY_LEGEND
        return legend, _BY_LEGEND
    for discipline, order in _ORDERS.items():
        if title.rhythmic or title.discipline not in ("", discipline) or not set(legend) <= {*order, EITHER_BARS}:
            continue
        sure = title.discipline or discipline == "men"
        if count == len(order) and (sure or legend or _evenly_spaced(table)):
            return list(order), ""
        if count == len(order) + 1 and sure:
            vault = order.index("VT")
            return sorted([*order, "VT"], key=order.index), "" if _prints_mean(table, vault) else _SECOND_VAULT
    return [], ""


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


def _headed_by(lane: Span, part: Part) -> str:
    terms = part.headings.apparatus
    nearest = max(terms, key=lambda term: overlap(term, lane))
    if overlap(nearest, lane) < -4 * nearest.words[0].size:
        return ""
    stacked = {term.meaning for term in terms if overlap(term, nearest) > 0}  # 'Parallel' above 'Bars'
    return min(stacked - {EITHER_BARS}, default=EITHER_BARS) if nearest.meaning == EITHER_BARS else nearest.meaning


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
