"""Telling a table's header, and the titles and legends around it, from other lines."""

import re
from itertools import pairwise

from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, DAYS, HEADINGS, TITLES, known_share
from aqa_pipeline.annotation.books.pdf.words import Line, phrases_of

SCORE_HEADINGS = {"d", "e", "a", "b", "diff", "penalty", "total", "average", "all_around", "rank", "bib"}
ROUNDS = {"qualification", "final", "apparatus_final"}
EVENTS = {"team", "all_around"}


def find_header(lines: list[Line], by_shape: bool = False) -> tuple[int, int]:
    """Where the last block of column headings starts and ends; (0, 0) if there is none.

    With `by_shape`, a row of short texts will do, though its words are unknown.
    """
    strengths = [header_strength(line) for line in lines]
    if by_shape and not any(strengths):
        strengths = [index >= len(lines) - 4 and _is_row_of_texts(line) for index, line in enumerate(lines)]
    if not any(strengths):
        return 0, 0
    start = max(range(len(lines)), key=lambda index: (strengths[index], index))
    end = start + 1
    while (
        start > 0
        and _extends_header(lines[start - 1], lines[start])
        and not _reads_as_title(*lines[start - 1 : start + 1])
    ):
        start -= 1
    while end < len(lines) and _extends_header(lines[end], lines[end - 1]) and not _is_numbered(lines[end]):
        end += 1
    return start, end


def begins_legend(line: Line) -> bool:
    """'Legend:', or an entry such as 'D Difficulty'."""
    spelt_out = any(
        a.meaning == b.meaning in ("d", "e") and len(a.words[0].text) == 1 and len(b.words[0].text) > 6
        for a, b in pairwise(HEADINGS.terms(line.words))
    )
    words = line.words
    announced = "legend" in TITLES.meanings(words[:1]) and (
        len(words) < 3 or ":" in line.text or words[0].text.isupper()
    )
    return spelt_out or (announced and not {"d", "e"} <= HEADINGS.meanings(words[:4]))


def is_subheading(line: Line) -> bool:
    """A line among the rows, such as 'Junior Women' or 'Floor Final', that begins another table."""
    first = phrases_of(line.words)[0]
    if line.is_name or any(word.is_score for word in line.words) or _is_numbered(line) or first[-1].text.endswith(":"):
        return False
    share = known_share(first, TITLES, APPARATUS, DAYS)
    if _names_a_table(Line(first, line.page)):
        labels = any(term.number for term in APPARATUS.terms(first)) or len(phrases_of(line.words)) > 3
        a_club = share < 1 and TITLES.meanings(first) == {"team"} and not APPARATUS.terms(first)  # 'Team Hilton'
        return share >= 0.5 and not labels and not a_club
    return share == 1 and "legend" not in TITLES.meanings(first) and len(first) == len(line.words)


def is_title(line: Line) -> bool:
    return is_subheading(line) or bool(TITLES.meanings(line.words) & {"results", "no_routines"})


def names_a_table(lines: list[Line]) -> bool:
    return any(map(_names_a_table, lines))


def _names_a_table(line: Line) -> bool:
    return bool(APPARATUS.terms(line.words) or TITLES.meanings(line.words) & (ROUNDS | EVENTS))


def header_strength(line: Line) -> int:
    """2 for headings with one for the name, 1 for other headings, 0 for any other line."""
    if any(word.is_score for word in line.words):
        return 0
    meanings, apparatus = HEADINGS.meanings(line.words), APPARATUS.meanings(line.words)
    if not (meanings or apparatus) or begins_legend(line):
        return 0
    share = known_share(line.words, HEADINGS, APPARATUS, DAYS)
    if "name" in meanings and share >= 0.4 and (len(meanings | apparatus) > 1 or len(line.words) == 1):
        return 2
    if any(word.text.endswith(":") for word in line.words) or len(phrases_of(line.words)) < 2:
        return 0
    several = len(meanings & SCORE_HEADINGS) > 1 or (len(apparatus) > 2 and bool(meanings))
    return int(several and share >= (0.3 if {"d", "e"} <= meanings else 0.6))


def _is_row_of_texts(line: Line) -> bool:
    phrases = phrases_of(line.words)
    plain = not any(word.is_score or re.search(r"\d\d|:", word.text) for word in line.words)
    return plain and len(phrases) > 2 and max(map(len, phrases)) < 4 and not _is_numbered(line)


def _extends_header(line: Line, neighbour: Line) -> bool:
    distance = _distance(line, neighbour)
    is_row = len(phrases_of(line.words)) > (1 if len(APPARATUS.meanings(line.words)) > 1 else 2)
    if line.is_name or any(word.is_score for word in line.words) or distance > (4.5 if is_row else 1.5):
        return False
    if known_share(line.words, HEADINGS, APPARATUS, DAYS) >= 0.5:
        return True
    return distance < 0.9 or (distance < 2 and _is_row_of_texts(line) and len(phrases_of(line.words)) > 3)


def _reads_as_title(line: Line, below: Line) -> bool:
    """'Qualification' just above a header may be its round, or the top of the heading 'Qualification Rank'."""
    said = TITLES.meanings(line.words)
    if len(phrases_of(line.words)) > 2 and not said & {"women", "men"}:
        return False
    stands_alone = _distance(line, below) >= 0.9 and "other" not in HEADINGS.meanings(line.words)
    return bool(said & {"women", "men"}) or (stands_alone and bool(said & {"results", *ROUNDS}))


def _is_numbered(line: Line) -> bool:
    """Whether it begins with a rank or a bib."""
    return line.words[0].text.rstrip(".").isdigit()


def _distance(a: Line, b: Line) -> float:
    return abs(a.y - b.y) / max(a.size, b.size)
