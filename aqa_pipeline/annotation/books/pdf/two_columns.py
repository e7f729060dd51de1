"""A page that is set in two columns, like a newspaper's, is unfolded into one long column."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from math import inf

from aqa_pipeline.annotation.books.pdf.headers import header_strength
from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, HEADINGS, known_share
from aqa_pipeline.annotation.books.pdf.words import Line, Word, aligned, phrases_of, span_of

_FEWEST_LINES = 2  # with a name and a score, in each column


def unfolded(lines: list[Line]) -> list[Line]:
    """One page's lines in reading order. The words' boxes stay where they are printed."""
    if not (found := _gutter_and_shift(lines)):
        return lines
    gutter, shift = found
    bands = [(crosses, list(band)) for crosses, band in groupby(lines, key=lambda line: _crosses(line, gutter))]
    if _in_step([line for crosses, band in bands if not crosses for line in band], gutter):
        return lines
    result: list[Line] = []
    drop = 0.0
    for crosses, band in bands:
        result += _moved(band, -inf, inf if crosses else gutter, 0, drop)
        if not crosses:
            drop += band[-1].y - band[0].y + 2 * band[0].size
            result += _moved(band, gutter, inf, shift, drop)
    return result


def _gutter_and_shift(lines: list[Line]) -> tuple[float, float] | None:
    """The second column is the first over again: its names and its scores stand equally far to the right."""
    names = [(line, name) for line in lines for name in _names_before_scores(line)]
    starts = Counter(round(name.left) for _, name in names)
    columns = sorted(start for start, count in starts.items() if count >= _FEWEST_LINES)
    scored = dict.fromkeys(line for line, _ in names)
    scores = [word for line in scored for word in line.words if word.is_score]
    for second in columns[1:]:
        if not (left := [word for word in scores if word.right < second]):
            continue
        shift, margin = second - columns[0], min(line.words[0].left for line in lines)
        gutter = max(margin + shift - left[0].size, *(word.right + 1 for word in left))
        moved = [word.moved(-shift, 0) for word in scores if word.left > second]
        if moved and all(any(aligned(word, other) for other in left) for word in moved):
            return gutter, shift
    return None


def _names_before_scores(line: Line) -> Iterator[Word]:
    """The first word of each."""
    last = max((word.left for word in line.words if word.is_score), default=-inf)
    for phrase in phrases_of(word for word in line.words if word.text[0].isalpha() and word.left < last):
        if len(phrase) > 1 and not known_share(phrase, HEADINGS, APPARATUS):
            yield phrase[0]


def _crosses(line: Line, gutter: float) -> bool:
    return any(span.left < gutter < span.right for span in map(span_of, phrases_of(line.words)))


def _in_step(lines: list[Line], gutter: float) -> bool:
    """Whether both columns have their headers on the same lines. Such tables may share a title."""
    sides = [[_moved([line], *edges, 0, 0) for edges in pairwise((-inf, gutter, inf))] for line in lines]
    headers = [[bool(side) and header_strength(side[0]) == 2 for side in pair] for pair in sides]
    return any(map(any, headers)) and all(left == right for left, right in headers)


def _moved(lines: list[Line], left: float, right: float, shift: float, drop: float) -> list[Line]:
    moved = []
    for line in lines:
        words = [word for word in line.words if left <= word.left < right]
        if words:
            moved.append(Line([word.moved(-shift, drop) for word in words], line.page))
    return moved
