"""Which rows go with which name. A name stands on or above its first row, in their middle, or on the last."""

from collections.abc import Collection
from itertools import pairwise
from statistics import median

from aqa_pipeline.annotation.books.pdf.cells import value_of
from aqa_pipeline.annotation.books.pdf.rows import Row
from aqa_pipeline.base.arithmetic import TOLERANCE


def heads_of(rows: list[Row], heads: Collection[Row]) -> dict[Row, Row | None]:
    """The row with each row's name; None if that is on the page before."""
    scored = [row for row in rows if row.cells or row in heads]
    comes_last = _names_come_last(scored, heads)
    if not comes_last and _names_are_centred(scored, heads):
        return {row: min(heads, key=lambda head: head.distance(row.top, row.bottom)) for row in rows}
    found: dict[Row, Row | None] = {}
    head = None
    for row in rows[::-1] if comes_last else rows:
        found[row] = head = row if row in heads else head
    return {row: found[row] for row in rows if found[row] or not comes_last}


def _names_come_last(rows: list[Row], heads: Collection[Row]) -> bool:
    """A spreadsheet sets a merged cell's text at its foot."""
    if not heads or rows[0] in heads or not all(head.cells for head in heads):
        return False
    totals: list[float] = []
    closed = 0
    for row in rows:
        totals += [total for cell in row.cells if (total := value_of(cell.total))]
        if row in heads:
            aggregates = (sum(totals), sum(totals) / len(totals)) if len(set(totals)) > 1 else ()
            closed += any(abs(number - each) <= TOLERANCE for number in row.numbers for each in aggregates)
            totals = []
    return closed > len(heads) / 2 or (rows[-1] in heads and _begins_with_the_winner(heads))


def _names_are_centred(rows: list[Row], heads: Collection[Row]) -> bool:
    if heads and rows[0] not in heads and _begins_with_the_winner(heads):
        return True
    steps = [(a in heads, b in heads, b.top - a.bottom) for a, b in pairwise(rows)]
    to_head = [step for a_is_head, b_is_head, step in steps if b_is_head and not a_is_head]
    between = [step for a_is_head, b_is_head, step in steps if not a_is_head and not b_is_head]
    return bool(to_head and between) and median(to_head) < 0.7 * median(between)


def _begins_with_the_winner(heads: Collection[Row]) -> bool:
    return next(iter(heads)).first("rank") == 1
