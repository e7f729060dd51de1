"""Simulated reviewers. They know the drawn truth, and fill in the same files that people would."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from aqa_pipeline.base.tables import read_rows, write_rows
from aqa_pipeline.pipeline.demo.meet import Routine

CAREFUL, HASTY = "simulated_a", "simulated_b"
_SLIP = "beam-4"  # the hasty one rejects this clip, which is right

Cells = Mapping[str, str]


def answer_sheets(review_folder: Path, routines: Sequence[Routine]) -> None:
    truth = {routine.clip_id: routine for routine in routines}

    def careful(cells: Cells) -> Cells:
        routine = truth[cells["clip_id"]]
        if cells["athlete"] == routine.athlete.name and cells["total"] and float(cells["total"]) == routine.total:
            return {"verdict": "accept"}
        attempt = str(routine.attempt or "")
        return {"verdict": "correct", "correct_athlete": routine.athlete.name, "correct_attempt": attempt}

    def hasty(cells: Cells) -> Cells:
        return {"verdict": "reject"} if cells["clip_id"] == _SLIP else careful(cells)

    _fill_in(review_folder / f"{CAREFUL}.csv", "verdict", careful)
    _fill_in(review_folder / f"{HASTY}.csv", "verdict", hasty)


def resolve_conflicts(review_folder: Path) -> None:
    _fill_in(review_folder / "conflicts.csv", "resolution", lambda cells: {"resolution": CAREFUL})


def _fill_in(sheet: Path, column: str, answer: Callable[[Cells], Cells]) -> None:
    """Answer the rows whose `column` is empty; what a person has typed there stays."""
    rows = [row.cells for row in read_rows(sheet, ["clip_id", column])]
    if rows:
        answered = [cells if cells[column] else {**cells, **answer(cells)} for cells in rows]
        write_rows(sheet, list(rows[0]), answered, for_excel=True)
