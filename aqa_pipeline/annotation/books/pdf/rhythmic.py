"""Rhythmic scores have four parts since 2022. They are folded into two: D = DB + DA, and E = A + E."""

from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.words import Word, middle, overlap


def folded_numbers(headings: Headings) -> list[Word]:
    """The panel's numbers, with the parts of D and of E added together where the first of them stands."""
    if not headings.meanings & {"artistry", "part_of_d"}:
        return headings.numbers
    by_role: dict[str, list[Word]] = {"artistry": [], "part_of_d": [], "d": [], "e": []}
    for word in headings.numbers:
        roles = [role for role in by_role if role in headings.roles(word)]
        if roles and word.value is not None and word.value >= 0:
            by_role[roles[0]].append(word)
    folded: dict[Word, Word | None] = {}
    for e in by_role["e"]:
        _fold(e, by_role["artistry"], folded)
    for part in by_role["part_of_d"]:
        if by_role["d"]:
            folded[part] = None
        elif part not in folded:
            _fold(part, by_role["part_of_d"], folded)
    return [kept for word in headings.numbers if (kept := folded.get(word, word))]


def _fold(word: Word, others: list[Word], folded: dict[Word, Word | None]) -> None:
    """Add to a number the nearest of `others` on its line or in its column."""
    near = [
        other
        for other in others
        if other is not word
        and other not in folded
        and (other.y == word.y or (overlap(other, word) > 0 and abs(other.y - word.y) < 2 * word.size))
    ]
    if near:
        other = min(near, key=lambda other: (abs(other.y - word.y), abs(middle(other) - middle(word))))
        folded[word], folded[other] = word.reading((word.value or 0) + (other.value or 0)), None
