"""A person's corrections to scores. They are only ever read, so they outlive any parsing."""

from collections.abc import Sequence
from pathlib import Path

from aqa_pipeline.annotation.books.reading import Printed, status_of
from aqa_pipeline.annotation.books.score_tables import COLUMN_ALIASES, VALUE_COLUMNS
from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.records import ROUND_FIELDS, Score
from aqa_pipeline.base.tables import Row, read_rows

_CORRECTABLE = (*ROUND_FIELDS, "bib", "athlete", "country", "apparatus", "attempt", *VALUE_COLUMNS)
_CLEAR = "none"  # in a cell, to empty it; an empty cell changes nothing


def apply_corrections(scores: Sequence[Printed], path: Path) -> tuple[list[Printed], list[str]]:
    """The scores corrected, each under its old id, and why any correction could not be made."""
    by_id = {score.score_id: score for score in scores}
    places: dict[str, str] = {}
    faults = []
    rows = read_rows(path, ["score_id"], COLUMN_ALIASES)
    for column in rows[0].cells if rows else ():
        if column not in Score.model_fields:
            raise AqaError(
                f"{path}: '{column}' is not a column of scores.csv. {suggest(column, [*_CORRECTABLE, 'note'])}"
            )
    for row in rows:
        score_id = row.cells["score_id"]
        try:
            if score_id not in by_id:
                raise AqaError(f"{row.place}: no score has the id '{score_id}'. Copy the id from scores.csv.")
            if places.setdefault(score_id, row.place) != row.place:
                by_id[score_id] = by_id[score_id].noted("corrected twice", status="mismatch")
                raise AqaError(f"{row.place}: {places[score_id]} corrects the same score. Delete one of the two.")
            by_id[score_id] = _corrected(by_id[score_id], row)
        except AqaError as error:
            faults.append(str(error))
    return list(by_id.values()), faults


def _corrected(score: Printed, row: Row) -> Printed:
    given = {column: text for column, text in row.cells.items() if text and column in _CORRECTABLE}
    typed = {column: text for column, text in given.items() if text.lower() != _CLEAR}
    values = Row(row.source, row.number, typed, row.surplus).parse(Score)
    changes = {column: getattr(values, column) for column in given}
    if values.penalty:
        changes["penalty"] = abs(values.penalty)
    score = score.model_copy(update=changes)
    remark = f"corrected by a person: {row.cells.get('note', '')}".removesuffix(": ")
    if given.keys().isdisjoint(VALUE_COLUMNS):  # a new name settles no doubt about the numbers
        return score.noted(remark)
    return score.model_copy(update={"status": status_of(score), "in_dispute": False, "note": remark})
