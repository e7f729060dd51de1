"""Headings that are set upright over narrow columns, as spreadsheets do."""

from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, HEADINGS
from aqa_pipeline.annotation.books.pdf.words import Box, Word, box_around, lines_of, phrases_of, turned


def upright_headings(words: list[Word], page_turns: int) -> list[Word]:
    """Each as one word of an ordinary line. Other text that runs across the page's is a margin's or a stamp's."""
    phrases = [phrase for line in lines_of(words, 0) for phrase in phrases_of(line.words)]
    rows: list[list[tuple[Box, list[Word]]]] = []
    for box, phrase in sorted(
        ((turned(box_around(word.box for word in phrase), page_turns), phrase) for phrase in phrases),
        key=lambda placed: placed[0][1],
    ):
        if not rows or box[1] > max(other[3] for other, _ in rows[-1]):
            rows.append([])
        rows[-1].append((box, phrase))
    headings = []
    for row in rows:
        if len(row) > 2 and sum(bool(HEADINGS.terms(phrase) or APPARATUS.terms(phrase)) for _, phrase in row) > 1:
            foot = max(box[3] for box, _ in row)
            for (left, _, right, _), phrase in row:
                text, size = " ".join(word.text for word in phrase), phrase[0].size
                headings.append(Word(text, left, right, foot - 0.3 * size, size, box_around(w.box for w in phrase)))
    return headings
