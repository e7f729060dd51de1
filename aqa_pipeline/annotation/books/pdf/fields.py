"""The text of a panel's rows: which words are names, bibs, ranks, countries and labels."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import mean

from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.panels import Panel
from aqa_pipeline.annotation.books.pdf.text_columns import Column, Phrase, column_span, is_code, text_columns
from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, DAYS, Term
from aqa_pipeline.annotation.books.pdf.words import (
    Line,
    Span,
    Word,
    columns_of,
    middle,
    overlap,
    phrases_of,
)

_WHOLE = re.compile(r"[=T]?(\d{1,5})[.T=*]?")


@dataclass
class Fields:
    """What one line says besides its scores."""

    line: Line
    name: Phrase = field(default_factory=list)  # whatever stands in the name column
    country: str = ""
    bib: str = ""
    rank: int | None = None
    attempt: int | None = None
    day: int | None = None
    apparatus: str = ""


def fields_of(panel: Panel, headings: Headings) -> list[Fields]:
    rows = {line.y: Fields(line) for line in panel.body}
    labels = {word for term in headings.labels for word in term.words} | _take_days(rows) | _take_apparatus(rows)
    unlabelled = [[word for word in line.words if word not in labels] for line in panel.body]
    edge = max((word.left for word in headings.numbers), default=0)  # beyond it are judges' names and sidebars
    columns = text_columns(unlabelled, edge)
    names = _name_columns(columns, headings)
    if not names:
        return list(rows.values())
    margin = column_span(names[0]).left
    for phrase in sorted((phrase for column in names for phrase in column), key=lambda phrase: phrase[0].left):
        if not (is_code(phrase) and phrase[0].left < margin - phrase[0].size):  # a team's line
            rows[phrase[0].y].name += phrase
    for phrase in _country_column([column for column in columns if column not in names], headings):
        rows[phrase[0].y].country = " ".join(word.text for word in phrase)
    wholes = [word for words in unlabelled for word in words if _WHOLE.fullmatch(word.text) and not word.is_score]
    _take_whole_numbers(rows, wholes, column_span(names[0]), headings)
    return list(rows.values())


def _take_days(rows: dict[float, Fields]) -> set[Word]:
    """'Prelims' and 'Finals', before each day's scores."""
    scored = [row.line for row in rows.values() if any(word.is_score for word in row.line.words)]
    terms = [term for line in scored for term in DAYS.terms(line.words)]
    for term in terms:
        rows[term.y].day = int(term.meaning)
    return {word for term in terms for word in term.words}


def _take_apparatus(rows: dict[float, Fields]) -> set[Word]:
    """An apparatus that stands by itself: 'Vault 2', 'Hoop', 'Beam Score:'. One alone may be a Miss Ball."""
    found = []
    for row in rows.values():
        for phrase in phrases_of(word for word in row.line.words if not word.is_score):
            terms = APPARATUS.terms(phrase)
            rest = [word for word in phrase if terms and word not in terms[0].words]
            if terms and not is_code(phrase) and all(w.text.endswith(":") or w.text[0].isdigit() for w in rest):
                found.append(terms[0])
    if not any(term.number for term in found) and len({term.meaning for term in found}) < 2:
        return set()
    for term in found:
        rows[term.y].apparatus, rows[term.y].attempt = term.meaning, term.number
    return {word for term in found for word in term.words}


def _name_columns(columns: list[Column], headings: Headings) -> list[Column]:
    """One column, or two where the given name has its own."""
    worded = [column for column in columns if not _holds_codes(column)]
    most = max(map(len, worded), default=0)
    full = [column for column in worded if len(column) >= 0.3 * most]
    if not full:
        return []
    names: list[Column] = []
    for term in headings.named("name")[:2]:
        nearest = max(full, key=lambda column: overlap(column_span(column), term))
        if nearest not in names and (not names or _heading_of(column_span(nearest), headings) is term):
            names.append(nearest)
    if not names:  # clubs repeat, and countries are mostly one word
        persons = [len({" ".join(word.text for word in p) for p in column if _could_be_a_name(p)}) for column in full]
        names = [next(column for column, count in zip(full, persons, strict=True) if count >= 0.9 * max(persons))]
    return names + [column for column in worded if column not in names and _runs_on_from(names[0], column)]


def _runs_on_from(names: Column, column: Column) -> bool:
    """OCR may leave a wide space within each name, which looks like the start of a column."""
    ends = {phrase[0].y: phrase[-1].right for phrase in names}
    return (
        all(0 < phrase[0].left - ends.get(phrase[0].y, 0) < 1.3 * phrase[0].size for phrase in column)
        and len(column) < len(names) / 2
    )


def _country_column(columns: list[Column], headings: Headings) -> Column:
    for column in sorted(columns, key=len, reverse=True):
        heading = _heading_of(column_span(column), headings)
        meaning = heading.meaning if heading else ""
        if meaning == "country" or (meaning != "club" and _holds_codes(column)):
            return column
    return []


def _could_be_a_name(phrase: Phrase) -> bool:
    return len(phrase) > 1 or phrase[0].text > "\u3000"  # Chinese and Korean names have no space


def _holds_codes(column: Column) -> bool:
    return mean(map(is_code, column)) > 0.7


def _take_whole_numbers(rows: dict[float, Fields], wholes: list[Word], names: Span, headings: Headings) -> None:
    columns: dict[Span, list[Word]] = {}
    for word, span in columns_of(wholes).items():
        columns.setdefault(span, []).append(word)
    roles = {span: _role_of(span, words, names, headings) for span, words in sorted(columns.items())}
    unheaded = [span for span, role in roles.items() if role == "bib" and not _heading_of(span, headings)]
    for span in unheaded[:-1]:  # the bib stands next to the name
        roles[span] = ""
    for span, words in sorted(columns.items(), key=lambda column: len(column[1])):
        role = roles[span]
        for word in words:
            row, digits = rows[word.y], word.text.strip(".T=*")
            if role == "bib":
                row.bib = digits
            elif role == "rank":
                row.rank = int(digits)
            elif role == "attempt":
                row.attempt = int(digits)


def _role_of(span: Span, words: list[Word], names: Span, headings: Headings) -> str:
    heading = _heading_of(span, headings)
    meaning = heading.meaning if heading else ""
    values = [int(word.text.strip(".T=*")) for word in words]
    if meaning == "bib":
        return "bib"
    if middle(span) > names.left:
        if meaning == "numbering" and not headings.named("bib") and max(values) > 2:
            return "bib"
        return "attempt" if set(values) <= {1, 2} and meaning != "rank" and values[:2] != [1, 1] and 2 in values else ""
    steps = [b - a for a, b in pairwise(values)]
    counts_up = mean(0 <= step <= 3 for step in steps) >= 0.8 if steps else values[0] == 1 or not meaning
    if meaning == "numbering" and any(term.left < names.left for term in headings.named("rank")):
        counts_up = False
    if meaning == "rank" or counts_up:
        return "rank"
    return "bib" if meaning in ("", "numbering", "name") and not headings.named("bib") and max(values) < 10_000 else ""


def _heading_of(span: Span, headings: Headings) -> Term | None:
    terms = [term for term in headings.terms if overlap(term, span) > -0.8 * term.words[0].size]
    return max(
        terms, key=lambda term: (term.meaning != "other" and overlap(term, span) > 0, overlap(term, span)), default=None
    )
