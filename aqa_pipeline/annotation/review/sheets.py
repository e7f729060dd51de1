"""A person's sheet: read against the questions that are asked now, and written out again."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypedDict

from aqa_pipeline.annotation.review.questions import Answer, Cells, Form, Question, Refused, Stale, tag_of
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_sha256, read_json, read_text, write_bytes, write_json
from aqa_pipeline.base.tables import Row, read_rows, write_rows

QUESTION_CHANGED = "what it answered has changed"


@dataclass
class Entry:
    """All that a sheet has on one question."""

    question: Question
    rows: list[Row] = field(default_factory=list)
    standing: list[Row] = field(default_factory=list)  # those with an answer to this very question, each different
    stale: list[tuple[Row, str]] = field(default_factory=list)  # with the reason
    answer: Answer | None = None
    problem: str = ""

    @property
    def state(self) -> str:
        if self.problem:
            return "refused"
        if self.answer:
            return "answered"
        return "stale" if self.stale or any(row.cells.get("earlier_answer") for row in self.rows) else "open"

    def refuse(self, problem: str) -> None:
        self.answer, self.problem = None, problem


@dataclass
class Sheet:
    form: Form
    entries: dict[str, Entry]  # by item id, one for every question
    strays: list[Row]  # rows with something typed, of no question that is asked now

    def count(self, state: str) -> int:
        return sum(entry.state == state for entry in self.entries.values())


def fingerprint_in(row: Row) -> str:
    return row.cells.get("fingerprint", "").casefold()


def read_sheet(form: Form, questions: Sequence[Question], rows: Iterable[Row]) -> Sheet:
    sheet = Sheet(form, {question.item_id: Entry(question) for question in questions}, [])
    by_tag = {tag_of(entry.question.fingerprint): entry for entry in sheet.entries.values()}
    for row in rows:
        if entry := _entry_of(row, sheet.entries, by_tag):
            entry.rows.append(row)
        elif form.typed_answer(row.cells) or form.remarks(row.cells) or not fingerprint_in(row).startswith("v1-"):
            sheet.strays.append(row)
    for entry in sheet.entries.values():
        _judge(entry, form)
    answers = {item_id: entry.answer for item_id, entry in sheet.entries.items() if entry.answer}
    for item_id, problem in shared_scores(answers).items():
        sheet.entries[item_id].refuse(problem)
    return sheet


def shared_scores(answers: Mapping[str, Answer]) -> dict[str, str]:
    """Why each answer is refused that gives a clip another's score. A plain accept outranks a correction."""
    claims = defaultdict(list)
    for item_id, answer in answers.items():
        if answer.score:
            claims[answer.score.score_id].append(item_id)
    problems = {}
    for claimants in (claimants for claimants in claims.values() if len(claimants) > 1):
        accepted = [item_id for item_id in claimants if answers[item_id].verdict == "accept"]
        for item_id in claimants:
            if accepted != [item_id]:
                other = claimants[0] if item_id != claimants[0] else claimants[1]
                problems[item_id] = (
                    f"this gives one score to two clips: {other} has it too. "
                    "Reject one of them, or correct its athlete or attempt."
                )
    return problems


def _entry_of(row: Row, by_id: Mapping[str, Entry], by_tag: Mapping[str, Entry]) -> Entry | None:
    typed_id, fingerprint = row.cells["clip_id"], fingerprint_in(row)
    named, tagged = by_id.get(typed_id), by_tag.get(tag_of(fingerprint))
    if not fingerprint.startswith("v1-"):
        return named
    # A spreadsheet can turn 007 into another clip's 7, but not into another clip's name.
    return named if named and any(character.isalpha() for character in typed_id) else tagged


def _judge(entry: Entry, form: Form) -> None:
    readings: dict[object, tuple[Row, Answer | None, str]] = {}
    for row in entry.rows:
        if typed := form.typed_answer(row.cells):
            try:
                answer = _answer_in(row, entry.question, form)
                readings.setdefault(answer.meaning if answer else repr(typed), (row, answer, ""))
            except Refused as problem:
                readings.setdefault(repr(typed), (row, None, str(problem)))
            except Stale as reason:
                entry.stale.append((row, str(reason)))
    entry.standing = [row for row, _, _ in readings.values()]
    if len(readings) > 1:
        entry.refuse(f"it has another answer in {entry.standing[1].place}. Delete or clear the wrong one.")
    elif readings:
        _, entry.answer, entry.problem = next(iter(readings.values()))


def _answer_in(row: Row, question: Question, form: Form) -> Answer | None:
    fingerprint = fingerprint_in(row)
    if fingerprint != question.fingerprint:
        if tag_of(fingerprint) != tag_of(question.fingerprint):
            raise Stale("its row did not have this clip's fingerprint")
        raise Stale(QUESTION_CHANGED)
    verdict = row.cells.get(form.verdict)
    return question.answer(verdict, row.cells) if verdict else None


_GONE = "Nothing with this id is under review now. The row is kept, and counts again if its clip comes back."


def renewed_rows(sheet: Sheet, edition: int) -> Iterator[dict[str, object]]:
    for entry in sheet.entries.values():
        yield from renewed_entry(entry, sheet.form, edition)
    if sheet.form.keeps_gone:
        for row in sheet.strays:
            yield {**row.cells, "state": "gone", "problem": _GONE}


def renewed_entry(entry: Entry, form: Form, edition: int) -> Iterator[dict[str, object]]:
    """One row; but two different answers keep a row each, until their author deletes one."""
    cells = entry.question.shown() | remarks_of(entry.rows, form)
    cells |= {
        "clip_id": entry.question.item_id,
        "state": entry.state,
        "problem": entry.problem,
        "earlier_answer": earlier_answer(entry, form),
        "edition": edition,
        "page_save": max((page_save_in(row.cells) for row in entry.rows), default=0) or None,
        "fingerprint": entry.question.fingerprint,
    }
    for typed in [form.typed_answer(row.cells) for row in entry.standing] or [{}]:
        yield cells | typed


def displaced_rows(sheet: Sheet) -> list[Row]:
    """The answers that `renewed_rows` leaves out."""
    stale = [row for entry in sheet.entries.values() for row, _ in entry.stale]
    return stale if sheet.form.keeps_gone else stale + sheet.strays


def earlier_answer(entry: Entry, form: Form) -> str:
    if not entry.stale:
        return next((text for row in entry.rows if (text := row.cells.get("earlier_answer"))), "")
    row, reason = entry.stale[-1]
    typed = form.typed_answer(row.cells)
    answer = ", ".join(text if column == form.verdict else f"{column} {text}" for column, text in typed.items())
    then = ", ".join(text for column in ("athlete", "total", "time") if (text := row.cells.get(column)))
    return f"was: {answer}" + (f" (for {then})" if then else "") + f"; but {reason}"


def page_save_in(cells: Cells) -> int:
    """The number of the last answer that the page saved into this row."""
    text = cells.get("page_save", "").partition(".")[0]
    return int(text) if text.isdecimal() and len(text) < 12 else 0


def remarks_of(rows: Iterable[Row], form: Form) -> dict[str, str]:
    texts: dict[str, list[str]] = {}
    for row in rows:
        for column, text in form.remarks(row.cells).items():
            texts.setdefault(column, []).append(text)
    return {column: " | ".join(dict.fromkeys(parts)) for column, parts in texts.items()}


# These tell an answer that was typed again, into a newer copy, from the same one left standing in the old.
_STAMPS = ("edition", "earlier_answer", "page_save")


class PageSave(TypedDict):
    number: int
    fingerprint: str
    edition: int
    before: dict[str, str]  # the answer's cells and the note
    after: dict[str, str]


def typed_by_row(form: Form, rows: Iterable[Row]) -> dict[str, dict[str, str]]:
    """What has been typed into a workbook, to know later which of it is new."""
    return {_key(row): typed for row in rows if (typed := _typed(form, row.cells))}


def with_workbook(
    form: Form, rows: Sequence[Row], workbook: Iterable[Row], taken: Mapping[str, Cells], *, workbook_is_newer: bool
) -> tuple[list[Row], list[Row]]:
    """The rows with the workbook's edits since `taken`, and the rows that these replace."""
    merged, replaced = list(rows), []
    twins = {_key(row): index for index, row in enumerate(rows)}
    for row in workbook:
        now, before = _typed(form, row.cells), taken.get(_key(row), {})
        changed = {column for column in {*now, *before} if now.get(column) != before.get(column)}
        if not changed:
            continue
        if (index := twins.pop(_key(row), None)) is None:
            merged.append(row)
            continue
        twin, answered = rows[index], not changed.isdisjoint({*form.answer_columns, *_STAMPS})
        theirs = form.typed_answer(twin.cells)
        if answered and not workbook_is_newer and theirs not in ({}, form.typed_answer(before)):
            merged.append(row)  # both were edited: if they differ, their author must choose
            continue
        remarks = {column: now.get(column, "") for column in changed - {*form.answer_columns, *_STAMPS}}
        if answered:
            stamp = {"page_save": twin.cells.get("page_save", "")}
            merged[index] = replace(row, cells=row.cells | form.remarks(twin.cells) | remarks | stamp)
        else:
            merged[index] = replace(twin, cells=twin.cells | remarks)
        kept = merged[index].cells
        if any(kept.get(column) != text for column, text in (theirs | form.remarks(twin.cells)).items()):
            replaced.append(twin)
    return merged, replaced


def with_page_saves(form: Form, rows: Sequence[Row], saves: Iterable[PageSave]) -> list[Row]:
    """Put back what the page saved, where a spreadsheet has since saved an older copy over it.

    What was typed into that copy came later, and stands.
    """
    merged = list(rows)
    places = {_key(row): index for index, row in enumerate(rows)}
    for save in saves:
        index = places.get(save["fingerprint"])
        if index is None or page_save_in(merged[index].cells) >= save["number"]:
            continue
        cells = merged[index].cells | {"page_save": str(save["number"])}
        if form.typed_answer(cells) == form.typed_answer(save["before"]):
            cells |= {column: save["after"].get(column, "") for column in form.answer_columns}
            cells["edition"] = str(save["edition"])
        if cells.get("note", "") == save["before"].get("note", ""):
            cells["note"] = save["after"].get("note", "")
        merged[index] = replace(merged[index], cells=cells)
    return merged


def _key(row: Row) -> str:
    return fingerprint_in(row) or row.cells["clip_id"]


def _typed(form: Form, cells: Cells) -> dict[str, str]:
    answer = form.typed_answer(cells)
    stamps = {column: text for column in _STAMPS if answer and (text := cells.get(column))}
    return answer | stamps | form.remarks(cells)


WrittenCells = Mapping[str, object]


def file_stamp(path: Path) -> tuple[int, ...] | None:
    """Changes whenever the file is saved."""
    status = path.stat() if path.is_file() else None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else None


def unless_saved_since(
    stamp: tuple[int, ...] | None, path: Path, rows: Iterable[WrittenCells]
) -> Iterator[WrittenCells]:
    """The rows, and at the last moment before they are written, a check that no newer file would be lost."""
    yield from rows
    if file_stamp(path) != stamp:
        raise AqaError(f"{path} was saved while it was being renewed, so it has been left alone. Try again.")


def with_unheaded_in_note(row: Row) -> Row:
    """Text typed beside the table needs a column, or it would not be written again."""
    if not row.unheaded:
        return row
    return replace(row, cells=row.cells | {"note": " | ".join(filter(None, (row.cells.get("note"), *row.unheaded)))})


def rewrite_table(
    path: Path, columns: Sequence[str], rows: Iterable[WrittenCells], read: Sequence[Row], copies: Path
) -> None:
    """Write `columns`, then those that a person added to the rows that were `read`, under the headings they typed.

    A file with lines above its header is first copied into `copies`.
    """
    if read and read[0].source == str(path) and read[0].number > 2:
        write_bytes(copies / f"{path.stem}-{file_sha256(path)[:8]}{path.suffix}", path.read_bytes())
    typed: dict[str, str] = {}
    for row in {row.source: row for row in read if row.headings}.values():
        typed = dict(row.headings) | typed
    added = dict.fromkeys(column for row in read for column in row.cells if column not in columns)
    headings = {column: typed.get(column, column) for column in (*columns, *added)}
    if renamed := {column: heading for column, heading in headings.items() if column != heading}:
        rows = ({renamed.get(column, column): value for column, value in row.items()} for row in rows)
    write_rows(path, list(headings.values()), rows, for_excel=True)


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
