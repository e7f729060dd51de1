"""The rows that are a team's, or a line of totals, and no athlete's."""

import re
from itertools import pairwise

from aqa_pipeline.annotation.books.pdf.rows import Row
from aqa_pipeline.annotation.books.pdf.vocabulary import HEADINGS, TITLES, known_share
from aqa_pipeline.annotation.books.pdf.words import COUNTRY_CODE

_CODE_AND_NAME = re.compile(r"^[A-Z]{3} - .{3}|.{3} - [A-Z]{3}\b")


def team_rows(rows: list[Row], highest: float) -> set[Row]:
    """`highest` is the most that one routine can score."""
    bibless = [row for row in rows if not row.first("bib") and not row.first("day")]
    teams = {row for row in bibless if _holds_sums(row, highest)}
    dashed = [" - " in row.texts[0] for row in rows if row.texts]
    if sum(dashed) <= 0.7 * len(dashed):  # else it is 'Ana Alder - BRA'
        teams |= {row for row in bibless if any(map(_CODE_AND_NAME.search, row.texts))}
    ranked = [row for row in rows if row.first("rank")]
    if sum(row in teams for row in ranked) > len(ranked) / 2:  # a short-handed team's sums look like scores
        teams |= {row for row, below in pairwise(bibless) if row in ranked and below.cells and not below.numbered}
    return teams


def team_country_in(row: Row) -> str:
    words = [word.text for line in row.lines for word in line.line.words]
    return next((word for word in words if COUNTRY_CODE.fullmatch(word)), "")


def _holds_sums(row: Row, highest: float) -> bool:
    words = [word for line in row.lines for word in line.line.words]
    numbers = row.numbers
    if not numbers and len(words) == 1:
        return bool(COUNTRY_CODE.fullmatch(words[0].text))
    name = [word for line in row.lines for word in line.name]
    no_routine = all(cell.is_bare for cell in row.cells) or "average" in HEADINGS.meanings(name)
    of_totals = known_share(name, HEADINGS, TITLES) == 1 and bool(numbers) and no_routine
    return of_totals or sum(number > highest for number in numbers) > max(2, len(numbers) / 2)
