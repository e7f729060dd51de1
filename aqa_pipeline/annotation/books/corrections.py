"""A person's corrections to scores. They are only ever read, so they outlive any parsing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from aqa_pipeline.annotation.books.ids import ScoreIds
from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.annotation.books.sources import COLUMN_ALIASES
from aqa_pipeline.base import scoring
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.records import ROUND_FIELDS, Score
from aqa_pipeline.base.report import Reject, Report
from aqa_pipeline.base.tables import Row, read_rows

_CORRECTABLE = (*ROUND_FIELDS, "bib", "athlete", "country", "apparatus", "attempt", "rule", "code", *scoring.VALUES)
_CLEAR = "none"  # in a cell, to empty it; an empty cell changes nothing


def apply_corrections(scores: Sequence[Printed], paths: Sequence[Path], ids: ScoreIds, report: Report) -> list[Printed]:
    """The scores corrected, each under its old id. The report is told why any correction could not be made."""
    printed = {score.score_id: score for score in scores}
    corrected, earlier = dict(printed), dict[str, Row]()
    for path in paths:
        rows = read_rows(path, ["score_id"], COLUMN_ALIASES)
        report.warnings += _misspelt_headings(path, rows[0].cells if rows else ())
        for row in rows:
            typed_id = row.cells["score_id"]
            try:
                if not (score_id := typed_id if typed_id in printed else ids.present_id(typed_id, scores)):
                    raise AqaError(f"{row.place}: no score has the id '{typed_id}'. Copy the id from scores.csv.")
                score, first = _corrected(printed[score_id], row), earlier.setdefault(score_id, row)
                if first is not row and score != corrected[score_id]:  # a workbook saved beside its CSV repeats it
                    raise AqaError(f"{row.place}: {first.place} corrects the same score. Delete one of the two.")
                corrected[score_id] = score
            except AqaError as error:
                reject = Reject(source=path.name, reason=str(error), code="unusable_correction", failed=True)
                report.rejects.append(reject)
                if score_id:  # a person has said that the row is wrong
                    corrected[score_id] = corrected[score_id].noted("its correction was refused", status="mismatch")
    return list(corrected.values())


def _misspelt_headings(path: Path, columns: Iterable[str]) -> list[str]:
    return [
        f"{path}: the column '{column}' is taken for one of your own, and corrects nothing. Did you mean '{near}'?"
        for column in columns
        if column not in Score.model_fields
        for near in get_close_matches(column, _CORRECTABLE, n=1, cutoff=0.8)
    ]


def _corrected(score: Printed, row: Row) -> Printed:
    given = {column: text for column, text in row.cells.items() if text and column in _CORRECTABLE}
    typed = {column: text for column, text in given.items() if text.lower() != _CLEAR}
    values = replace(row, cells=typed).parse(Score)
    changes = {column: getattr(values, column) for column in given}
    if values.penalty:
        changes["penalty"] = abs(values.penalty)
    score = scoring.corrected(score, changes)
    remark = f"corrected by a person: {row.cells.get('note', '')}".removesuffix(": ")
    if given.keys().isdisjoint({*scoring.VALUES, "rule"}):  # a new name settles no doubt about the numbers
        return score.noted(remark) if given else score
    if why := scoring.rule_of(score).why_impossible(score):
        raise AqaError(f"{row.place}: {why}")
    return score.model_copy(update={"status": scoring.status_of(score), "in_dispute": False, "note": remark})
