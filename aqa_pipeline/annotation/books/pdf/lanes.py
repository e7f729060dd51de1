"""What each column of routines is: an apparatus, one of two vaults, or one of two sessions."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.column_apparatus import by_headings, by_order, has_unknown_headings
from aqa_pipeline.annotation.books.pdf.headers import ROUNDS
from aqa_pipeline.annotation.books.pdf.hints import Hints
from aqa_pipeline.annotation.books.pdf.tables import Part, Table
from aqa_pipeline.annotation.books.pdf.vocabulary import TITLES, Term
from aqa_pipeline.annotation.books.pdf.words import Span, aligned, overlap
from aqa_pipeline.annotation.books.reading import Hint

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
