"""The columns that a panel's text forms."""

import re
from collections import Counter
from statistics import median

from aqa_pipeline.annotation.books.pdf.words import COUNTRY_CODE, Span, Word, middle, overlap, phrases_of, span_of

Phrase = list[Word]
Column = list[Phrase]

_LONGEST_NAME_WORDS = 8
_FOUNDING_YEAR = re.compile(r"18\d\d|19[0-4]\d")  # 'TSV 1860 Lakeside' is one text, and begins no column


def text_columns(lines: list[list[Word]], edge: float) -> list[Column]:
    """The columns that begin left of `edge`, from left to right."""
    return _columns([phrase for phrase in _phrases(lines) if phrase[0].left < edge])


def is_code(phrase: Phrase) -> bool:
    return len(phrase) == 1 and bool(COUNTRY_CODE.fullmatch(phrase[0].text))


def _phrases(lines: list[list[Word]]) -> list[Phrase]:
    """Runs of text, cut where a long name runs into the next column."""
    by_line = [[run for phrase in phrases_of(words) for run in _spelt_runs(phrase)] for words in lines]
    later_starts = Counter(round(run[0].left) for runs in by_line for run in runs[1:])
    runs = [run for runs in by_line for run in runs]
    codes = [run[0] for run in runs if is_code(run)]
    phrases = []
    for run in runs:
        phrases.append(run[:1])
        for word in run[1:]:
            in_column = sum(later_starts[round(word.left) + step] for step in (-1, 0, 1)) >= max(3, 0.15 * len(lines))
            among_codes = is_code([word]) and any(abs(middle(word) - middle(c)) < 3 for c in codes)
            if in_column or among_codes:
                phrases.append([])
            phrases[-1].append(word)
    return [phrase for phrase in phrases if len(phrase) <= _LONGEST_NAME_WORDS and _is_worded(phrase)]


def _spelt_runs(phrase: Phrase) -> list[Phrase]:
    runs: list[Phrase] = [[]]
    for word in phrase:
        in_a_club = runs[-1] and word is not phrase[-1] and _FOUNDING_YEAR.fullmatch(word.text)
        if word.is_score or (any(map(str.isdigit, word.text)) and not in_a_club):
            runs.append([])
        else:
            runs[-1].append(word)
    return [run for run in runs if run]


def _is_worded(phrase: Phrase) -> bool:
    letters = [letter for word in phrase for letter in word.text if letter.isalpha()]
    return len(letters) > 1 and not phrase[-1].text.endswith(":")


def _columns(phrases: list[Phrase]) -> list[Column]:
    """Names differ in width, and may be set left or centred; but one vertical line goes through them all."""
    columns: list[Column] = []
    spans = {index: span_of(phrase) for index, phrase in enumerate(phrases)}
    while spans:
        points = sorted({round(span.left) + 2 for span in spans.values()})
        crossed = ([i for i, span in spans.items() if span.left <= x <= max(span.right, span.left + 3)] for x in points)
        column = [phrases[index] for index in max(crossed, key=len) if spans.pop(index)]
        # Short names end before an indented club below them begins.
        lines = {phrase[0].y for phrase in column}
        same = (
            c for c in columns if overlap(_extent(c), column_span(column)) > 0 and lines.isdisjoint(p[0].y for p in c)
        )
        if (home := next(same, None)) is None:
            columns.append(column)
        else:
            home += column
    return sorted(columns, key=column_span)


def _extent(column: Column) -> Span:
    """From where a quarter of its phrases have begun, so that one stray line does not widen it."""
    return Span(sorted(phrase[0].left for phrase in column)[len(column) // 4], column_span(column).right)


def column_span(column: Column) -> Span:
    return Span(median(phrase[0].left for phrase in column), median(phrase[-1].right for phrase in column))
