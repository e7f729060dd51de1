"""Which of a panel's columns of text hold the names, and which the countries."""

from statistics import mean

from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.text_columns import Column, Phrase, column_span, is_code
from aqa_pipeline.annotation.books.pdf.words import overlap

_IDEOGRAPHS_BEGIN = "\u3000"


def name_columns(columns: list[Column], headings: Headings) -> list[Column]:
    """One column, or two where the given name has its own."""
    worded = [column for column in columns if not _holds_codes(column)]
    most = max(map(len, worded), default=0)
    full = [column for column in worded if len(column) >= 0.3 * most]
    if not full:
        return []
    names: list[Column] = []
    for term in headings.named("name")[:2]:
        nearest = max(full, key=lambda column: overlap(column_span(column), term))
        if nearest not in names and (not names or headings.nearest(column_span(nearest)) is term):
            names.append(nearest)
    if len(names) == 1:
        names = _with_other_half(names[0], full, headings)
    elif not names:
        choices = [_with_other_half(column, full, headings) for column in full]
        choices = [choice for choice in choices if _meaning_over(choice[0], headings) != "club"] or choices
        persons = [_count_persons(choice) for choice in choices]
        names = next(choice for choice, count in zip(choices, persons, strict=True) if count >= 0.9 * max(persons))
    return names + [column for column in worded if column not in names and _runs_on_from(names[0], column)]


def country_column(columns: list[Column], headings: Headings) -> Column:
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
    """Clubs repeat or hold a year, and countries are mostly one word."""
    by_line: dict[float, Phrase] = {}
    for phrase in (phrase for column in columns for phrase in column):
        by_line.setdefault(phrase[0].y, []).extend(phrase)
    names = {" ".join(word.text for word in phrase) for phrase in by_line.values() if _is_whole_name(phrase)}
    return sum(not any(map(str.isdigit, name)) for name in names)


def _runs_on_from(names: Column, column: Column) -> bool:
    """OCR may leave a wide space within each name, which looks like the start of a column."""
    ends = {phrase[0].y: phrase[-1].right for phrase in names}
    return (
        all(0 < phrase[0].left - ends.get(phrase[0].y, 0) < 1.3 * phrase[0].size for phrase in column)
        and len(column) < len(names) / 2
    )


def _is_whole_name(phrase: Phrase) -> bool:
    """Chinese and Korean names have no space."""
    return len(phrase) > 1 or (phrase[0].text > _IDEOGRAPHS_BEGIN and len(phrase[0].text) > 2)


def _meaning_over(column: Column, headings: Headings) -> str:
    heading = headings.nearest(column_span(column))
    return heading.meaning if heading else ""


def _holds_codes(column: Column) -> bool:
    return mean(map(is_code, column)) > 0.7
