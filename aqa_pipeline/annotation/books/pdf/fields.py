"""The text of a panel's rows: which words are names, bibs, ranks, countries and labels."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from statistics import mean, mode

from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.name_columns import country_column, name_columns
from aqa_pipeline.annotation.books.pdf.panels import Panel
from aqa_pipeline.annotation.books.pdf.text_columns import Phrase, column_span, is_code, text_columns
from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, DAYS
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
_BIRTH_YEARS = range(1950, 2040)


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

    @property
    def whole_phrase(self) -> Phrase:
        """The name with the numbers and words that run on from it, as in 'Gym 2000'."""
        return next(phrase for phrase in phrases_of(self.line.words) if self.name[0] in phrase)


def fields_of(panel: Panel, headings: Headings) -> list[Fields]:
    rows = {line.y: Fields(line) for line in panel.body}
    labels = (
        {word for term in headings.labels for word in term.words} | _take_days(rows) | _take_apparatus(rows, headings)
    )
    unlabelled = [[word for word in line.words if word not in labels] for line in panel.body]
    columns = text_columns(unlabelled, _edge_of_text(headings))
    names = name_columns(columns, headings)
    if not names:
        return list(rows.values())
    margin = column_span(names[0]).left
    for phrase in sorted((phrase for column in names for phrase in column), key=lambda phrase: phrase[0].left):
        if not (is_code(phrase) and phrase[0].left < margin - phrase[0].size):  # a team's line
            rows[phrase[0].y].name += phrase
    for phrase in country_column([column for column in columns if column not in names], headings):
        rows[phrase[0].y].country = " ".join(word.text for word in phrase)
    wholes = [word for words in unlabelled for word in words if _WHOLE.fullmatch(word.text) and not word.is_score]
    in_text = {b for words in unlabelled for a, b in pairwise(words) if _goes_on(a, b)}
    numbering = headings.named("bib", "numbering", "rank")
    wholes = [word for word in wholes if word not in in_text or any(overlap(term, word) > 0 for term in numbering)]
    _take_whole_numbers(rows, wholes, column_span(names[0]), headings)
    return list(rows.values())


def _edge_of_text(headings: Headings) -> float:
    """Beyond the last score are judges' names and sidebars, unless the names' heading stands there."""
    edge, names = max((word.left for word in headings.numbers), default=0), headings.named("name")
    return inf if names and names[0].left > edge else edge


def _goes_on(word: Word, number: Word) -> bool:
    """Whether the number is part of a club's name, as in 'Gym 2000'."""
    is_word = word.text.isalpha() and len(word.text) > 1 and not APPARATUS.terms([word])
    return is_word and number.left - word.right < 0.7 * word.size


def _take_days(rows: dict[float, Fields]) -> set[Word]:
    """'Prelims' and 'Finals', before each day's scores."""
    scored = [row.line for row in rows.values() if any(word.is_score for word in row.line.words)]
    terms = [term for line in scored for term in DAYS.terms(line.words)]
    for term in terms:
        rows[term.y].day = int(term.meaning)
    return {word for term in terms for word in term.words}


def _take_apparatus(rows: dict[float, Fields], headings: Headings) -> set[Word]:
    """An apparatus that stands by itself: 'Vault 2', 'Hoop', 'Beam Score:'. One alone may be a Miss Ball."""
    found = []
    for row in rows.values():
        for phrase in phrases_of(word for word in row.line.words if not word.is_score):
            terms = APPARATUS.terms(phrase)
            rest = [word for word in phrase if terms and word not in terms[0].words]
            if terms and not is_code(phrase) and all(w.text.endswith(":") or w.text[0].isdigit() for w in rest):
                found.append(terms[0])
    last = {term.y: term for term in found}  # one before it on the line is a Sol's name
    found = [term for term in found if term is last[term.y] or term.words[0] is rows[term.y].line.words[0]]
    headed = any(overlap(term, heading) > 0 for term in found for heading in headings.named("apparatus"))
    if not headed and not any(term.number for term in found) and len({term.meaning for term in found}) < 2:
        return set()
    for term in found:
        rows[term.y].apparatus, rows[term.y].attempt = term.meaning, term.number
    return {word for term in found for word in term.words}


def _take_whole_numbers(rows: dict[float, Fields], wholes: list[Word], names: Span, headings: Headings) -> None:
    columns: dict[Span, list[Word]] = {}
    for word, span in columns_of(wholes).items():
        columns.setdefault(span, []).append(word)
    roles = {span: _role_of(span, words, names, headings) for span, words in sorted(columns.items())}
    unheaded = [span for span, role in roles.items() if role == "bib" and not headings.nearest(span)]
    for span in unheaded[:-1]:  # the bib stands next to the name
        roles[span] = ""
    ranks = [span for span, role in roles.items() if role == "rank"]
    for span, words in sorted(columns.items(), key=lambda column: len(column[1])):
        role, width = roles[span], mode(len(word.text) for word in words)
        for word in words:
            row, digits = rows[word.y], word.text.strip(".T=*")
            if role == "bib" and len(digits) > width and any(overlap(word, rank) > 0 for rank in ranks):
                row.rank, row.bib = int(digits[:-width]), digits[-width:]  # OCR lost the space between them
            elif role == "bib":
                row.bib = digits
            elif role == "rank":
                row.rank = int(digits)
            elif role == "attempt":
                row.attempt = int(digits)


def _role_of(span: Span, words: list[Word], names: Span, headings: Headings) -> str:
    heading = headings.nearest(span)
    meaning = heading.meaning if heading else ""
    values = [int(word.text.strip(".T=*")) for word in words]
    if meaning == "bib":
        return "bib"
    if middle(span) > names.left:
        under_names = abs(span.left - names.left) < 2 and len(set(values)) == len(values) > 1
        if under_names and not headings.named("bib") and not set(values) <= set(_BIRTH_YEARS) and max(values) < 10_000:
            return "bib"
        if meaning == "numbering" and not headings.named("bib") and max(values) > 2:
            return "bib"
        alternates = set(values) <= {1, 2} and values[:2] != [1, 1] and 2 in values
        return "attempt" if alternates and meaning not in ("rank", "total") else ""
    steps = [b - a for a, b in pairwise(values)]
    counts_up = mean(0 <= step <= 3 for step in steps) >= 0.8 if steps else values[0] == 1 or not meaning
    if meaning == "numbering" and any(term.left < names.left for term in headings.named("rank")):
        counts_up = False
    if not meaning and all(value in _BIRTH_YEARS for value in values):
        return ""
    if meaning == "rank" or counts_up:
        return "rank"
    if not meaning and max(values) < 100 and headings.has_word_over(span):  # an age, a subdivision or a start order
        return ""
    return "bib" if meaning in ("", "numbering", "name") and not headings.named("bib") and max(values) < 10_000 else ""
