"""The text of a panel's rows: which words are names, bibs, ranks, countries and labels."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import mean, median

from aqa_pipeline.annotation.books.headings import Headings
from aqa_pipeline.annotation.books.panels import Panel
from aqa_pipeline.annotation.books.vocabulary import APPARATUS, DAYS, Term
from aqa_pipeline.annotation.books.words import Line, Span, Word, columns_of, middle, overlap, phrases_of, span_of

COUNTRY_CODE = re.compile(r"[A-Z]{3}")
_WHOLE = re.compile(r"[=T]?(\d{1,5})[.T=*]?")
_LONGEST_NAME_WORDS = 8

Phrase = list[Word]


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
    labels = {word for term in headings.labels for word in term.words}
    for row in rows.values():
        labels.update(_take_labels(row))
    unlabelled = [[word for word in line.words if word not in labels] for line in panel.body]
    edge = max((word.left for word in headings.numbers), default=0)  # beyond it are judges' names and sidebars
    columns = _text_columns([phrase for phrase in _phrases(unlabelled) if phrase[0].left < edge])
    names = _name_columns(columns, headings)
    if not names:
        return list(rows.values())
    for phrase in sorted((phrase for column in names for phrase in column), key=lambda phrase: phrase[0].left):
        rows[phrase[0].y].name += phrase
    for phrase in _country_column([column for column in columns if column not in names], headings):
        rows[phrase[0].y].country = " ".join(word.text for word in phrase)
    wholes = [word for words in unlabelled for word in words if _WHOLE.fullmatch(word.text)]
    _take_whole_numbers(rows, wholes, _span(names[0]), headings)
    return list(rows.values())


def _take_labels(row: Fields) -> list[Word]:
    """A day or an apparatus that stands by itself in a row: 'Prelims', 'Vault 2'."""
    taken: list[Word] = []
    if not any(word.is_score for word in row.line.words):
        return taken
    for term in DAYS.terms(row.line.words):
        row.day = int(term.meaning)
        taken += term.words
    for phrase in phrases_of(word for word in row.line.words if not word.is_score):
        terms = APPARATUS.terms(phrase)
        if terms and all(
            word in terms[0].words or word.text.endswith(":") or word.text[0].isdigit() for word in phrase
        ):
            row.apparatus, row.attempt = terms[0].meaning, terms[0].number
            taken += terms[0].words
    return taken


def _phrases(lines: list[list[Word]]) -> list[Phrase]:
    """Runs of text, cut where a long name runs into the next column."""
    by_line = [[run for phrase in phrases_of(words) for run in _spelt_runs(phrase)] for words in lines]
    later_starts = Counter(round(run[0].left) for runs in by_line for run in runs[1:])
    runs = [run for runs in by_line for run in runs]
    codes = [run[0] for run in runs if len(run) == 1 and COUNTRY_CODE.fullmatch(run[0].text)]
    phrases = []
    for run in runs:
        phrases.append(run[:1])
        for word in run[1:]:
            in_column = sum(later_starts[round(word.left) + step] for step in (-1, 0, 1)) >= max(3, 0.15 * len(lines))
            is_code = COUNTRY_CODE.fullmatch(word.text) and any(abs(middle(word) - middle(c)) < 3 for c in codes)
            if in_column or is_code:
                phrases.append([])
            phrases[-1].append(word)
    return [phrase for phrase in phrases if len(phrase) <= _LONGEST_NAME_WORDS and _is_worded(phrase)]


def _spelt_runs(phrase: Phrase) -> list[Phrase]:
    runs: list[Phrase] = [[]]
    for word in phrase:
        if word.is_score or any(map(str.isdigit, word.text)):
            runs.append([])
        else:
            runs[-1].append(word)
    return [run for run in runs if run]


def _is_worded(phrase: Phrase) -> bool:
    letters = [letter for word in phrase for letter in word.text if letter.isalpha()]
    return len(letters) > 1 and not phrase[-1].text.endswith(":")


def _text_columns(phrases: list[Phrase]) -> list[list[Phrase]]:
    """Names differ in width, and may be set left or centred; but one vertical line goes through them all."""
    columns: list[list[Phrase]] = []
    spans = {index: span_of(phrase) for index, phrase in enumerate(phrases)}
    while spans:
        points = sorted({round(span.left) + 2 for span in spans.values()})
        crossed = ([i for i, span in spans.items() if span.left <= x <= max(span.right, span.left + 3)] for x in points)
        column = [phrases[index] for index in max(crossed, key=len) if spans.pop(index)]
        # Short names end before an indented club below them begins.
        lines = {phrase[0].y for phrase in column}
        same = (c for c in columns if overlap(_extent(c), _span(column)) > 0 and lines.isdisjoint(p[0].y for p in c))
        if (home := next(same, None)) is None:
            columns.append(column)
        else:
            home += column
    return sorted(columns, key=_span)


def _extent(column: list[Phrase]) -> Span:
    """From where a quarter of its phrases have begun, so that one stray line does not widen it."""
    return Span(sorted(phrase[0].left for phrase in column)[len(column) // 4], _span(column).right)


def _name_columns(columns: list[list[Phrase]], headings: Headings) -> list[list[Phrase]]:
    """One column, or two where the given name has its own."""
    worded = [column for column in columns if not _holds_codes(column)]
    most = max(map(len, worded), default=0)
    full = [column for column in worded if len(column) >= 0.3 * most]
    names: list[list[Phrase]] = []
    for term in headings.named("name")[:2] if full else []:
        nearest = max(full, key=lambda column: overlap(_span(column), term))
        if nearest not in names and (not names or (_heading_of(_span(nearest), headings) is term)):
            names.append(nearest)
    return names or full[:1]


def _country_column(columns: list[list[Phrase]], headings: Headings) -> list[Phrase]:
    for column in sorted(columns, key=len, reverse=True):
        heading = _heading_of(_span(column), headings)
        meaning = heading.meaning if heading else ""
        if meaning == "country" or (meaning != "club" and _holds_codes(column)):
            return column
    return []


def _holds_codes(column: list[Phrase]) -> bool:
    return mean(len(phrase) == 1 and bool(COUNTRY_CODE.fullmatch(phrase[0].text)) for phrase in column) > 0.7


def _take_whole_numbers(rows: dict[float, Fields], wholes: list[Word], names: Span, headings: Headings) -> None:
    columns: dict[Span, list[Word]] = {}
    for word, span in columns_of(wholes).items():
        columns.setdefault(span, []).append(word)
    for span, words in sorted(columns.items(), key=lambda column: len(column[1])):
        role = _role_of(span, words, names, headings)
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
    counts_up = mean(0 <= step <= 3 for step in steps) >= 0.8 if steps else values[0] == 1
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


def _span(column: list[Phrase]) -> Span:
    return Span(median(phrase[0].left for phrase in column), median(phrase[-1].right for phrase in column))
