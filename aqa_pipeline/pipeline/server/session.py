"""The project as the page sees it. The files are the only truth: whatever has changed on disk is read again."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar

from aqa_pipeline.annotation.review.matches import MatchQuestion
from aqa_pipeline.annotation.review.outcome import ADJUDICATOR, Outcome, conflict_form, decide, find_conflicts
from aqa_pipeline.annotation.review.questions import Cells, Form, Refused, Stale
from aqa_pipeline.annotation.review.sheets import (
    Contents,
    Entry,
    PageSave,
    Sheet,
    SheetFile,
    earlier_answer,
    file_stamp,
    page_save_in,
    read_sheet,
    remarks_of,
)
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.records import Clip
from aqa_pipeline.base.tables import Row
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.review import (
    Agenda,
    agenda_file,
    annotator_files,
    conflicts_file,
    load_agenda,
    review_lock,
)


class Missing(AqaError):
    """The project has no such thing."""


class ChangedMeanwhile(AqaError):
    """The page was about to write over something that it had not shown."""


Value = TypeVar("Value")


class Desk:
    def __init__(self, manifest_path: Path) -> None:
        self._manifest_path = manifest_path
        self._kept: dict[str, tuple[object, Any]] = {}
        self._lock = RLock()

    @property
    def project(self) -> Project:
        return self._cached("project", [self._manifest_path], lambda: Project.open(self._manifest_path))

    @property
    def agenda(self) -> Agenda:
        return self._cached("agenda", self._agenda_sources(), lambda: load_agenda(self.project))

    def clip(self, clip_id: str) -> Clip:
        clips = self._cached("clips", self._agenda_sources(), lambda: {c.clip_id: c for c in self.agenda.clips})
        return _found(clips.get(clip_id), clip_id)

    def match(self, clip_id: str) -> MatchQuestion:
        def by_id() -> dict[str, MatchQuestion]:
            return {asked.item_id: asked for asked in self.agenda.questions if isinstance(asked, MatchQuestion)}

        return _found(self._cached("matches", self._agenda_sources(), by_id).get(clip_id), clip_id)

    def sheet(self, who: str) -> Sheet:
        return self._opened(who)[1]

    def entry(self, who: str, item_id: str) -> Entry:
        return _found(self.sheet(who).entries.get(item_id), item_id)

    def outcome(self) -> Outcome:
        with self._lock:
            return decide(self._annotators_sheets(), self.sheet(ADJUDICATOR))

    def save(self, who: str, item_id: str, fingerprint: str, before: Cells, after: Cells, *, check: bool) -> Sheet:
        """Write one answer into its sheet, if the row still is as the page showed it."""
        with review_lock(self.project), self._lock:
            self._save_agenda()
            file, edition = self._file(who), self.agenda.editions.current
            (contents, sheet), entry = self._opened(who), self.entry(who, item_id)
            if fingerprint != entry.question.fingerprint or before != typed_in(entry, sheet.form):
                raise ChangedMeanwhile(
                    "This row has changed elsewhere, so nothing was saved. It is shown as it is now."
                )
            typed = {
                name: text for name in (*sheet.form.answer_columns, "note") if (text := after.get(name, "").strip())
            }
            cells = remarks_of(entry.rows, sheet.form) | {"note": ""} | typed | {"edition": str(edition)}
            if check and sheet.form.typed_answer(typed) != sheet.form.typed_answer(before):
                _check(entry, sheet.form, cells)
            numbers = [save["number"] for save in file.page_saves()] + [page_save_in(row.cells) for row in entry.rows]
            number = max(numbers, default=0) + 1
            cells |= {"clip_id": item_id, "fingerprint": fingerprint, "page_save": str(number)}
            cells["earlier_answer"] = earlier_answer(entry, sheet.form)
            renewed = _with_row(contents, entry, Row(str(file.csv), 0, cells))
            saved = file.renew(sheet.form, [entry.question for entry in sheet.entries.values()], edition, renewed)
            file.record_page_save(
                PageSave(number=number, fingerprint=fingerprint, edition=edition, before=dict(before), after=typed)
            )
            return saved

    def _save_agenda(self) -> None:
        self._cached("agenda saved", self._agenda_sources(), lambda: self.agenda.save(self.project))

    def _opened(self, who: str) -> tuple[Contents, Sheet]:
        def read() -> tuple[Contents, Sheet]:
            form, questions = self.agenda.form, self.agenda.questions
            if who != ADJUDICATOR:
                contents = file.read(form)
                return contents, read_sheet(form, questions, contents.rows)
            form = conflict_form(form, self.project.manifest.review.annotators)
            contents = file.read(form)
            return contents, read_sheet(form, find_conflicts(self._annotators_sheets()), contents.rows)

        file = self._file(who)
        files = [file, *annotator_files(self.project)] if who == ADJUDICATOR else [file]
        return self._cached(f"sheet {who}", [*self._agenda_sources(), *(p for f in files for p in f.sources)], read)

    def _annotators_sheets(self) -> dict[str, Sheet]:
        return {name: self.sheet(name) for name in self.project.manifest.review.annotators}

    def _file(self, who: str) -> SheetFile:
        files = {file.name: file for file in annotator_files(self.project)} | {
            ADJUDICATOR: conflicts_file(self.project)
        }
        return _found(files.get(who), who)

    def _agenda_sources(self) -> list[Path]:
        project = self.project
        return [
            self._manifest_path,
            project.clips_csv,
            project.scores_csv,
            project.alignments_csv,
            agenda_file(project),
        ]

    def _cached(self, name: str, sources: Iterable[Path], make: Callable[[], Value]) -> Value:
        stamps = [file_stamp(path) for path in sources]
        if name not in self._kept or self._kept[name][0] != stamps:
            with self._lock:
                self._kept[name] = stamps, make()
        return self._kept[name][1]


def typed_in(entry: Entry, form: Form) -> dict[str, str]:
    """The answer and the note that the page shows, and may replace."""
    answer = form.typed_answer(entry.standing[0].cells) if entry.standing else {}
    note = remarks_of(entry.rows, form).get("note")
    return answer | ({"note": note} if note else {})


def _check(entry: Entry, form: Form, cells: Cells) -> None:
    try:
        if verdict := cells.get(form.verdict):
            entry.question.answer(verdict, cells)
    except (Refused, Stale) as problem:
        raise AqaError(f"Not saved: {problem}") from problem


def _with_row(contents: Contents, entry: Entry, row: Row) -> Contents:
    """`row` in the place of the entry's rows. Answers that the page did not show are set aside."""
    ours = set(map(id, entry.rows))
    first, *_ = *entry.rows, row
    row = replace(first, cells=dict.fromkeys(first.cells, "") | row.cells)
    rows = [row if other is first else other for other in contents.rows if other is first or id(other) not in ours]
    stale = [row for row, _ in entry.stale]
    replaced = contents.replaced + entry.standing[1:]
    return replace(contents, rows=rows if entry.rows else [*rows, row], stale=stale, replaced=replaced)


def _found(thing: Value | None, name: str) -> Value:
    if thing is None:
        raise Missing(f"'{name:.80}' is not under review. Reload the page.")
    return thing
