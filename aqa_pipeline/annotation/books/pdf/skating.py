"""Skaters' protocols: a line with the name and the sums, over a line for each element and each component."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.events import (
    COLUMNS,
    OTHER_SPORTS,
    RANK,
    SEGMENTS,
    Entry,
    Event,
    checked,
    entrants_of,
    event_after,
    has_letters,
    headings_over,
    is_heading,
    is_title,
    running_lines,
)
from aqa_pipeline.annotation.books.pdf.words import Line, Page, Word, box_text
from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.scoring import ScoredElement, Values, format_elements, rule_named

_RULE = rule_named("skating")
# Jumps, spins, steps, lifts, twists, death spirals and dance patterns.
_ELEMENT_CODE = re.compile(r"[1-5](?:A|T|S|F|Lo|Lz|Eu)|Sp|St|Sq|Li|Tw|Ds|Ch[A-Z]|\+kp")
_GRADE = re.compile(r"[-+]?[0-5]|[-–]")
_NOTATION = re.compile(r"[<!*>eqxFSb]{1,4}|nU|nS|nC")  # in the column of information after a code
_COMPONENTS_TOLERANCE = 0.06  # each factored component is rounded


class _Order(NamedTuple):
    """Where the sums stand among a line's numbers."""

    total: int
    technical: int
    components: int


@dataclass
class _Protocol:
    event: Event
    above: list[Line]  # from the last protocol's components to this one's first element
    elements: list[ScoredElement] = field(default_factory=list)
    components: list[float] = field(default_factory=list)  # factored
    below: list[Line] = field(default_factory=list)  # the other lines, as far as the next protocol's elements
    head: Line | None = None  # with the sums

    @property
    def technical(self) -> float:
        return sum(element.base_value + element.goe for element in self.elements)


def holds_protocols(page: Page) -> bool:
    """Whether a page seems to print skaters' elements."""
    return sum(bool((found := _element_on(line)) and _ELEMENT_CODE.search(found.code)) for line in page.lines) > 2


def read_skating(pages: Sequence[Page]) -> list[Printed]:
    """Every protocol, and every line of a list headed TES and PCS; none if the book is of another sport."""
    protocols = list(_protocols(pages)) if any(map(holds_protocols, pages)) else []
    protocols += [protocol for page in pages if not holds_protocols(page) for protocol in _listed(page)]
    by_report = grouped(protocols, lambda protocol: (protocol.event, bool(protocol.elements)))
    if not protocols or any(OTHER_SPORTS.meanings(line.words) for line in protocols[0].above if not _may_be_head(line)):
        return []
    running = running_lines(pages)
    return [row for report, alike in enumerate(by_report.values()) for row in _rows(alike, report, running)]


def _protocols(pages: Sequence[Page]) -> Iterator[_Protocol]:
    current, number = _Protocol(Event(), []), 0
    above: list[Line] = []
    for line in (line for page in pages for line in page.lines):
        if element := _element_on(line):
            first = line.words[0].text
            place = int(first) if first.isdecimal() and not _touch(*line.words[:2]) else 0
            if not place and number and re.match(rf"{number + 1}\d?[A-Z]", element.code):  # OCR joined the two
                place, element = number + 1, element._replace(code=element.code.removeprefix(str(number + 1)))
            head = next((line for line in reversed(above) if _may_be_head(line)), None)
            if not current.elements or current.components or head or 0 < place <= number:
                yield from [current] if current.elements else []
                near = [other for other in above if other.page >= line.page - 1]
                current = _Protocol(
                    event_after(near, SEGMENTS, current.event), near, head=head if head in near else None
                )
            current.elements.append(element)
            above, number = [], place
        elif current.elements and (component := _component_on(line)) is not None:
            current.components.append(component)
            above = []
        else:
            above.append(line)
            current.below.append(line)
    yield from [current] if current.elements else []


def _listed(page: Page) -> Iterator[_Protocol]:
    """A segment's results, a line for each skater."""
    header: list[Line] = []
    event, start = Event(), 0
    for index, line in enumerate(page.lines):
        if {"technical", "components"} <= COLUMNS.meanings(line.words) and not _may_be_head(line):
            header = [line]
        elif header and _may_be_head(line) and any(map(has_letters, line.words)):
            above, start = page.lines[start:index], index + 1
            event = event_after(above, SEGMENTS, event)
            yield _Protocol(event, above if header[0] in above else header + above, below=page.lines, head=line)


def _element_on(line: Line) -> ScoredElement | None:
    """A code, then a base value and a GOE that make the last number, or with the judges' grades between them."""
    values = [word.value for word in line.words if word.value is not None]
    if not 3 <= len(values) <= 5:
        return None
    first = next(index for index, word in enumerate(line.words) if word.value is not None)
    code = _code_in(line.words[:first])
    graded = sum(bool(_GRADE.fullmatch(word.text)) for word in line.words[first:]) >= 3
    base, *between, score = values
    goe = next((value for value in between if abs(base + value - score) < _RULE.tolerance), None)
    if not code or not (graded or (goe is not None and _ELEMENT_CODE.search(code))):
        return None
    if goe is None and abs(base + sum(between) - score) < _RULE.tolerance:  # a bonus, in some national events
        base = round(base + sum(between[1:]), 2)
    return ScoredElement(code, base, between[0] if goe is None else goe)


def _code_in(words: list[Word]) -> str:
    """The word after an element's number, which a description may follow. '3Lzq' may have been cut in two."""
    texts: list[str] = []
    for before, word in zip([None, *words], words, strict=False):
        if before and (_touch(before, word) or "+" in (before.text, word.text)):
            texts[-1] += word.text
        else:
            texts.append(word.text)
    code, *rest = texts[bool(texts and RANK.fullmatch(texts[0]) and len(texts) > 1) :] or [""]
    is_plain = _ELEMENT_CODE.search(code) and not (code.isalpha() and code.istitle())  # unlike 'Lisa' or 'Spins'
    stands_alone = any(map(str.isalpha, code)) and all(map(_NOTATION.fullmatch, rest))
    return code.replace(";", "") if is_plain or stands_alone else ""


def _touch(before: Word, word: Word) -> bool:
    return word.left - before.right < 0.1 * word.size


def _component_on(line: Line) -> float | None:
    """A name, a factor, the judges' marks in quarters and their mean."""
    values = [word.value for word in line.words if word.value is not None]
    marks = values[1:-1]
    if len(marks) < 3 or not has_letters(line.words[0]) or any(mark * 4 % 1 or not 0 <= mark <= 10 for mark in marks):
        return None
    return values[0] * values[-1] if min(marks) <= values[-1] <= max(marks) else None


def _may_be_head(line: Line) -> bool:
    """Deductions are listed with words between their numbers; the sums stand together, or each after its name."""
    places = [index for index, word in enumerate(line.words) if word.value is not None]
    together = len(places) >= 3 and not any(
        len(word.text) > 1 and has_letters(word) for word in line.words[places[0] : places[-1]]
    )
    labelled = len(places) >= 3 and {"technical", "components"} <= COLUMNS.meanings(line.words)
    return (together or labelled) and sum((line.words[index].value or 0) > 0 for index in places) >= 2


def _rows(protocols: list[_Protocol], report: int, running: set[Line]) -> Iterator[Printed]:
    event = protocols[0].event
    discipline = "dance" if event.apparatus in ("RD", "FD", "PD") else event.discipline
    partners = discipline in ("pairs", "dance")
    cells = [_name_cell(protocol, running) for protocol in protocols]
    partners = partners or any(word.text == "/" for lines in cells for words in lines for word in words)
    votes = Counter(order for protocol in protocols for order in _orders(protocol))
    order = max(votes, key=lambda order: (votes[order], -sum(order)), default=None)
    entries = [Entry(cell, protocol.above) for cell, protocol in zip(cells, protocols, strict=True)]
    for protocol, entrant in zip(protocols, entrants_of(entries, SEGMENTS, partners), strict=True):
        values = _values_in(protocol.head, order) if protocol.head and order else _values_below(protocol)
        line = protocol.head or next((line for line in protocol.above if set(line.words) & set(entrant.words)), None)
        if not (values and line):
            continue
        headings = headings_over([other for other in protocol.above if other.page == line.page and other.y < line.y])
        yield checked(
            Printed(
                rule=_RULE.name,
                stage=event.stage if event.stage == "qualification" else None,  # a 'Grand Prix Final' is a meet
                discipline=discipline,
                age_group=event.age_group,
                athlete=entrant.name,
                country=entrant.country,
                apparatus=event.apparatus,
                **values._asdict(),
                elements=format_elements(protocol.elements),
                page=line.page,
                box=box_text(
                    word.box
                    for word in [*line.words, *(word for word in entrant.words if abs(word.y - line.y) < 4 * word.size)]
                ),
                cell_box=box_text(word.box for word in line.words if word.value is not None or not protocol.head),
                heading_box=box_text(word.box for word in headings),
                report=report,
                revised=event.revised,
            ),
            entrant,
        )


def _name_cell(protocol: _Protocol, running: set[Line]) -> list[list[Word]]:
    """The words left of the sums, and the lines that touch theirs: a long name wraps. Else the last line of words."""

    def may_name(line: Line) -> bool:
        plain = line not in running and not any(word.is_score for word in line.words)
        return plain and any(map(has_letters, line.words)) and not (is_heading(line) or is_title(line, SEGMENTS))

    cell = []
    if head := protocol.head:
        edge = next(word.left for word in head.words if word.value is not None)
        lines = {line for line in (head, *protocol.above, *protocol.below) if line.page == head.page}
        heads = [line for line in lines if line is not head and _may_be_head(line)]
        for line in sorted(lines, key=lambda line: line.y):
            distance = abs(line.y - head.y)
            touches = distance < 1.6 * head.size and line.words[-1].right < edge and may_name(line)
            # Between two lines of a list, a name's second line belongs to the one above.
            is_ours = all(distance < abs(line.y - other.y) + (1 if line.y > head.y else -1) for other in heads)
            if line is head or (touches and is_ours):
                cell.append([word for word in line.words if word.right <= edge])
    if any(has_letters(word) and not word.text.endswith(":") for words in cell for word in words):
        return cell
    return [line.words for line in protocol.above if may_name(line)][-1:]


def _orders(protocol: _Protocol) -> Iterator[_Order]:
    """The ways in which a line's sums add up. Its elements, or else the headings, say which part is technical."""
    if not protocol.head:
        return
    numbers = [word.value for word in protocol.head.words if word.value is not None]
    terms = [term for line in protocol.above for term in COLUMNS.terms(line.words)]
    lefts = {term.meaning: term.left for term in terms}
    for order in map(_Order._make, permutations(range(min(len(numbers), 5)), 3)):
        if protocol.elements:
            tells = abs(numbers[order.technical] - protocol.technical) < _RULE.tolerance
            tells = tells or abs(numbers[order.components] - sum(protocol.components)) < _COMPONENTS_TOLERANCE
        else:
            tells = (order.technical < order.components) == (lefts["technical"] < lefts["components"])
        if tells and (values := _values_in(protocol.head, order)) and _RULE.status(values) == "verified":
            yield order


def _values_in(head: Line, order: _Order) -> Values | None:
    numbers = [word.value for word in head.words if word.value is not None]
    if max(order) >= len(numbers):
        return None
    others = [value for index, value in enumerate(numbers) if index not in order]
    others = others or [float(word.text) for word in head.words[-1:] if re.fullmatch(r"-?\d", word.text)]
    return _adjusted(Values(numbers[order.technical], numbers[order.components], total=numbers[order.total]), others)


def _values_below(protocol: _Protocol) -> Values | None:
    """Where each sum is printed under what it sums."""
    numbers = [word.value for line in protocol.below for word in line.words if word.value is not None]
    sums = (protocol.technical, sum(protocol.components))
    d, e = (min(numbers, key=lambda value: abs(value - made), default=0) for made in sums)
    if not (d and e) or abs(d - sums[0]) + abs(e - sums[1]) > _COMPONENTS_TOLERANCE:
        return None
    return _adjusted(Values(d, e, total=max(numbers)), [value for value in numbers if abs(value) < min(d, e)])


def _adjusted(values: Values, others: list[float]) -> Values:
    """With the deductions, and any bonus, that make it add up. If none does, the last number is the deductions."""
    ways = [values._replace(penalty=abs(other)) for other in reversed(others)] + [values]
    ways += [values._replace(penalty=abs(less), bonus=more) for less, more in permutations(others[-3:], 2) if more > 0]
    return next((way for way in ways if _RULE.status(way) == "verified"), ways[0])
