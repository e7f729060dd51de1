"""The text of a panel's lines: which words are names, bibs, ranks, countries and labels."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from statistics import mean, median, mode

from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.panels import Panel
from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, DAYS, club_likeness
from aqa_pipeline.annotation.books.pdf.words import (
    COUNTRY_CODE,
    Line,
    Span,
    Word,
    by_column,
    middle,
    overlap,
    phrases_of,
    span_of,
    text_of,
)

Phrase = list[Word]
Column = list[Phrase]

_LONGEST_NAME_WORDS = 8
_FOUNDING_YEAR = re.compile(r"18\d\d|19[0-4]\d")  # 'TSV 1860 Lakeside' is one text, and begins no column
_IDEOGRAPHS_BEGIN = "\u3000"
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
    doubt: str = ""  # why the name may be another text

    @property
    def whole_phrase(self) -> Phrase:
        """The name with the numbers and words that run on from it, as in 'Gym 2000'."""
        return next(phrase for phrase in phrases_of(self.line.words) if self.name[0] in phrase)


def fields_of(panel: Panel, headings: Headings, highest: float) -> list[Fields]:
    """Of each line. `highest` is the most that one routine can score."""
    rows = {line.y: Fields(line) for line in panel.body}
    labels = {word for term in headings.labels for word in term.words}
    labels |= _take_days(rows) | _take_apparatus(rows, headings)
    unlabelled = [[word for word in line.words if word not in labels] for line in panel.body]
    # Beyond the last score are judges' names and sidebars, unless the names' heading stands there.
    edge = max((word.left for word in headings.numbers), default=0)
    edge = inf if any(term.left > edge for term in headings.named("name")[:1]) else edge
    columns = _columns([phrase for phrase in _phrases(unlabelled) if phrase[0].left < edge])
    # A team's name may have a column of its own, nearer the heading than its athletes' names.
    scores = {line.y: [word.value for word in line.words if word.value] for line in panel.body}
    of_teams = {y for y, values in scores.items() if len(values) > 1 and min(values) > highest}
    names, doubt = _name_columns([c for c in columns if any(phrase[0].y not in of_teams for phrase in c)], headings)
    if not names and "artistry" in headings.meanings:  # a rhythmic group may go by its country's code alone
        names = columns[:1]
    if not names:
        return list(rows.values())
    margin = _span(names[0]).left
    for phrase in sorted((phrase for column in names for phrase in column), key=lambda phrase: phrase[0].left):
        if not (_is_code(phrase) and phrase[0].left < margin - phrase[0].size):  # a team's line
            rows[phrase[0].y].name += phrase
            rows[phrase[0].y].doubt = doubt
    for phrase in _country_column([column for column in columns if column not in names], headings):
        rows[phrase[0].y].country = text_of(phrase)
    wholes = [word for words in unlabelled for word in words if _WHOLE.fullmatch(word.text) and not word.is_score]
    in_text = {b for words in unlabelled for a, b in pairwise(words) if _goes_on(a, b)}
    numbering = headings.named("bib", "numbering", "rank")
    wholes = [word for word in wholes if word not in in_text or any(overlap(term, word) > 0 for term in numbering)]
    _take_whole_numbers(rows, wholes, _span(names[0]), headings)
    return list(rows.values())


def _is_code(phrase: Phrase) -> bool:
    return len(phrase) == 1 and bool(COUNTRY_CODE.fullmatch(phrase[0].text))


def _phrases(lines: list[list[Word]]) -> list[Phrase]:
    """Runs of text, cut where a long name runs into the next column."""
    by_line = [[run for phrase in phrases_of(words) for run in _spelt_runs(phrase)] for words in lines]
    later_starts = Counter(round(run[0].left) for runs in by_line for run in runs[1:])
    runs = [run for runs in by_line for run in runs]
    codes = [run[0] for run in runs if _is_code(run)]
    phrases = []
    for run in runs:
        phrases.append(run[:1])
        for word in run[1:]:
            in_column = sum(later_starts[round(word.left) + step] for step in (-1, 0, 1)) >= max(3, 0.15 * len(lines))
            among_codes = _is_code([word]) and any(abs(middle(word) - middle(c)) < 3 for c in codes)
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
    return (len(letters) > 1 or phrase[0].garbled) and not phrase[-1].text.endswith(":")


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
        same = (c for c in columns if overlap(_extent(c), _span(column)) > 0 and lines.isdisjoint(p[0].y for p in c))
        if (home := next(same, None)) is None:
            columns.append(column)
        else:
            home += column
    return sorted(columns, key=_span)


def _extent(column: Column) -> Span:
    """From where a quarter of its phrases have begun, so that one stray line does not widen it."""
    return Span(sorted(phrase[0].left for phrase in column)[len(column) // 4], _span(column).right)


def _span(column: Column) -> Span:
    return Span(median(phrase[0].left for phrase in column), median(phrase[-1].right for phrase in column))


def _name_columns(columns: list[Column], headings: Headings) -> tuple[list[Column], str]:
    """One column, or two where the given name has its own; and any reason to doubt the choice."""
    worded = [column for column in columns if not _holds_codes(column)]
    most = max(map(len, worded), default=0)
    full = [column for column in worded if len(column) >= 0.3 * most]
    if not full:
        return [], ""
    names: list[Column] = []
    doubt = ""
    for term in headings.named("name")[:2]:
        nearest = max(full, key=lambda column: overlap(_span(column), term))
        if nearest not in names and (not names or headings.nearest(_span(nearest)) is term):
            names.append(nearest)
    if len(names) == 1:
        names = _with_other_half(names[0], full, headings)
    elif not names:
        choices = [_with_other_half(column, full, headings) for column in full]
        choices = [choice for choice in choices if _meaning_over(choice[0], headings) != "club"] or choices
        persons = [_count_persons(choice) for choice in choices]
        names = next(choice for choice, count in zip(choices, persons, strict=True) if count >= 0.9 * max(persons))
        if any(count == max(persons) > 0 and choice != names for choice, count in zip(choices, persons, strict=True)):
            doubt = "no heading says which column holds the names; it is taken to be the first"
    return names + [column for column in worded if column not in names and _runs_on_from(names[0], column)], doubt


def _country_column(columns: list[Column], headings: Headings) -> Column:
    for column in sorted(columns, key=len, reverse=True):
        meaning = _meaning_over(column, headings)
        if meaning == "country" or (meaning != "club" and _holds_codes(column)):
            return column
    return []


def _with_other_half(column: Column, columns: list[Column], headings: Headings) -> list[Column]:
    """A column of single words is half of the names, if another stands beside it under no heading of its own."""
    index = columns.index(column)
    for pair in (columns[index : index + 2], columns[max(index - 1, 0) : index + 1]):
        halves = [mean(not _is_whole_name(phrase) for phrase in each) for each in pair]
        unheaded = all(_meaning_over(each, headings) in ("", "name") for each in pair)
        if len(pair) == 2 and min(halves) >= 0.5 and sum(halves) > 1.2 and unheaded and len(pair[0]) == len(pair[1]):
            return pair
    return [column]


def _count_persons(columns: list[Column]) -> int:
    """Countries are mostly one word."""
    by_line: dict[float, Phrase] = {}
    for phrase in (phrase for column in columns for phrase in column):
        by_line.setdefault(phrase[0].y, []).extend(phrase)
    names = list(filter(_is_whole_name, by_line.values()))
    return round(len(names) * (1 - club_likeness(names)))


def _runs_on_from(names: Column, column: Column) -> bool:
    """OCR may leave a wide space within each name, which looks like the start of a column."""
    ends = {phrase[0].y: phrase[-1].right for phrase in names}
    close = all(0 < phrase[0].left - ends.get(phrase[0].y, 0) < 1.3 * phrase[0].size for phrase in column)
    return close and len(column) < len(names) / 2


def _is_whole_name(phrase: Phrase) -> bool:
    """Chinese and Korean names have no space."""
    return len(phrase) > 1 or (phrase[0].text > _IDEOGRAPHS_BEGIN and len(phrase[0].text) > 2)


def _meaning_over(column: Column, headings: Headings) -> str:
    heading = headings.nearest(_span(column))
    return heading.meaning if heading else ""


def _holds_codes(column: Column) -> bool:
    return mean(map(_is_code, column)) > 0.7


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
    """An apparatus that stands by itself: 'Vault 2', 'Hoop', 'Beam Score:'."""
    found = []
    for row in rows.values():
        for phrase in phrases_of(word for word in row.line.words if not word.is_score):
            terms = APPARATUS.terms(phrase)
            rest = [word for word in phrase if terms and word not in terms[0].words]
            if terms and not _is_code(phrase) and all(w.text.endswith(":") or w.text[0].isdigit() for w in rest):
                found.append(terms[0])
    headed = any(overlap(term, heading) > 0 for term in found for heading in headings.named("apparatus"))
    if not headed and not any(term.number for term in found) and len({term.meaning for term in found}) < 2:
        return set()
    for term in found:
        rows[term.y].apparatus, rows[term.y].attempt = term.meaning, term.number
    return {word for term in found for word in term.words}


def _take_whole_numbers(rows: dict[float, Fields], wholes: list[Word], names: Span, headings: Headings) -> None:
    columns = by_column(wholes)
    named = sum(bool(row.name) for row in rows.values())
    roles = {span: _role_of(span, words, names, named, headings) for span, words in columns.items()}
    unheaded = [span for span, role in roles.items() if role == "bib" and not headings.nearest(span)]
    for span in sorted(unheaded, key=lambda span: (middle(span) > names.right, -span.left))[1:]:
        roles[span] = ""  # the bib stands next to the name, and before it rather than after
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


def _role_of(span: Span, words: list[Word], names: Span, named: int, headings: Headings) -> str:
    heading = headings.nearest(span)
    meaning = heading.meaning if heading else ""
    values = [int(word.text.strip(".T=*")) for word in words]
    if meaning == "bib":
        return "bib"
    if middle(span) > names.left:
        under_names = abs(span.left - names.left) < 2 and len(set(values)) == len(values) > 1
        if under_names and not headings.named("bib") and not set(values) <= set(_BIRTH_YEARS) and max(values) < 10_000:
            return "bib"
        lines = {word.y for word in words}
        before_scores = all(span.right < number.left for number in headings.numbers if number.y in lines)
        after_names = before_scores and not headings.has_word_over(span) and 2 * len(words) > named
        if after_names and not headings.named("bib") and min(values) > 99 and max(values) < 1000:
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
    if meaning == "rank" or counts_up or (len(words) == 1 and words[0].text.endswith(".")):
        return "rank"
    if not meaning and max(values) < 100 and headings.has_word_over(span):  # an age, a subdivision or a start order
        return ""
    return "bib" if meaning in ("", "numbering", "name") and not headings.named("bib") and max(values) < 10_000 else ""
