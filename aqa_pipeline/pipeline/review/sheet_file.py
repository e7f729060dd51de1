"""A sheet on disk: its CSV, a workbook saved beside it, the answers set aside, and the page's saves."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from aqa_pipeline.annotation.review.copies import PageSave, typed_by_row, with_page_saves, with_workbook
from aqa_pipeline.annotation.review.questions import Form, Question
from aqa_pipeline.annotation.review.renewal import displaced_rows, renewed_rows
from aqa_pipeline.annotation.review.sheet import Sheet, fingerprint_in, read_sheet
from aqa_pipeline.base.files import read_json, read_text, write_json
from aqa_pipeline.base.tables import Row, read_rows
from aqa_pipeline.pipeline.review.rewriting import file_stamp, rewrite_table, unless_saved_since, with_unheaded_in_note

_WHY = "set_aside_as"


@dataclass
class Contents:
    """All that a person has typed, whichever copy it was typed into."""

    rows: list[Row]
    stamp: tuple[int, ...] | None  # of the CSV, when it was read
    stale: list[Row] = field(default_factory=list)  # already out of `rows`, to be set aside
    replaced: list[Row] = field(default_factory=list)  # likewise
    workbook: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class SheetFile:
    folder: Path
    name: str

    @property
    def csv(self) -> Path:
        return self.folder / f"{self.name}.csv"

    @property
    def xlsx(self) -> Path:
        return self.folder / f"{self.name}.xlsx"

    @property
    def sources(self) -> list[Path]:
        """The files that `read` depends on."""
        return [self.csv, self.xlsx, self._taken, self._page_saves]

    def read(self, form: Form) -> Contents:
        stamp, rows = file_stamp(self.csv), _rows_in(self.csv, form)
        contents = Contents(with_page_saves(form, rows, self.page_saves()), stamp, workbook=_rows_in(self.xlsx, form))
        if contents.workbook:
            taken = read_json(self._taken) if self._taken.is_file() and rows else {}
            newer = not rows or self.xlsx.stat().st_mtime_ns >= self.csv.stat().st_mtime_ns
            contents.rows, contents.replaced = with_workbook(
                form, contents.rows, contents.workbook, taken, workbook_is_newer=newer
            )
        return contents

    def renew(self, form: Form, questions: Sequence[Question], edition: int, contents: Contents) -> Sheet:
        """Write the sheet out with today's questions. What leaves it is set aside first, and may come back."""
        sheet = read_sheet(form, questions, contents.rows)
        aside = _rows_in(self._set_aside, form)
        if returning := _returning(sheet, aside):
            sheet = read_sheet(form, questions, contents.rows + [_unmarked(row) for row in returning.values()])
        leaving = [_marked(row, "stale") for row in (*contents.stale, *displaced_rows(sheet))]
        leaving += [_marked(row, "replaced") for row in contents.replaced]
        if leaving:
            self._write_aside(form, aside + leaving)
        rows = unless_saved_since(contents.stamp, self.csv, renewed_rows(sheet, edition))
        rewrite_table(self.csv, form.columns, rows, contents.rows, self._set_aside.parent)
        if returning:
            self._write_aside(form, [row for row in aside if returning.get(fingerprint_in(row)) is not row] + leaving)
        if contents.workbook:
            write_json(self._taken, typed_by_row(form, contents.workbook))
        else:
            self._taken.unlink(missing_ok=True)
        return sheet

    def page_saves(self) -> list[PageSave]:
        lines = read_text(self._page_saves).split("\n") if self._page_saves.is_file() else []
        return [json.loads(line) for line in lines if line.endswith("}}")]  # a power cut can leave half a line

    def record_page_save(self, save: PageSave) -> None:
        with self._page_saves.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps(save)}")
            file.flush()
            os.fsync(file.fileno())

    def _write_aside(self, form: Form, rows: Sequence[Row]) -> None:
        path = self._set_aside
        rewrite_table(path, (_WHY, *form.columns), (row.cells for row in rows), rows, path.parent)

    @property
    def _set_aside(self) -> Path:
        return self.folder / "set_aside" / f"{self.name}.csv"

    @property
    def _taken(self) -> Path:
        return self.folder / "records" / f"{self.name}.workbook.json"

    @property
    def _page_saves(self) -> Path:
        return self.folder / "records" / f"{self.name}.page.jsonl"


def _rows_in(path: Path, form: Form) -> list[Row]:
    rows = read_rows(path, ("clip_id", form.verdict, "fingerprint")) if path.is_file() else []
    return [with_unheaded_in_note(row) for row in rows]


def _returning(sheet: Sheet, aside: Sequence[Row]) -> dict[str, Row]:
    """Stale answers whose very question is asked again, and has not been answered anew."""
    latest = {fingerprint_in(row): row for row in aside if row.cells.get(_WHY) == "stale"}
    unanswered = [e.question for e in sheet.entries.values() if not e.standing and e.question.fingerprint in latest]
    trial = read_sheet(sheet.form, unanswered, (latest[question.fingerprint] for question in unanswered))
    return {entry.question.fingerprint: entry.standing[0] for entry in trial.entries.values() if entry.standing}


def _marked(row: Row, why: str) -> Row:
    return replace(row, cells=row.cells | {_WHY: why})


def _unmarked(row: Row) -> Row:
    return replace(row, cells={column: text for column, text in row.cells.items() if column != _WHY})
