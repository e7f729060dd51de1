"""Names that read as titles: 'Sol' is a given name, and French for floor."""

from aqa_pipeline.annotation.books.pdf.headers import header_strength, is_subheading
from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, DAYS, TITLES
from aqa_pipeline.annotation.books.pdf.words import Line, phrases_of


def mark_names_like_titles(scored: list[Line], scoreless: list[Line]) -> None:
    """Where a page has one indented line for each line of scores, all are parts of rows: a title would be one more."""
    for line in filter(_names_only_an_apparatus, scoreless):
        left = line.words[0].left
        flush = [other for other in scoreless if abs(other.words[0].left - left) < 1 and not header_strength(other)]
        if len(flush) == len(scored) > 1 and not all(map(is_subheading, flush)):
            pairs = zip(flush, scored, strict=True)
            line.is_name = all(abs(a.y - b.y) < 2.5 * b.size and b.words[0].left < left - 1 for a, b in pairs)


def _names_only_an_apparatus(line: Line) -> bool:
    first = phrases_of(line.words)[0]
    return bool(APPARATUS.terms(first)) and not TITLES.terms(first) and not DAYS.terms(first) and is_subheading(line)
