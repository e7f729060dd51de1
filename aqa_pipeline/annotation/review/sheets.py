"""A person's sheet. It is written from the record, and what she changes in a saved copy is added to the record."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from aqa_pipeline.annotation.review import format_1
from aqa_pipeline.annotation.review.answers import ADJUDICATOR, NO_BOOK, Cells, item_id_of, same_cells
from aqa_pipeline.annotation.review.corrections import CORRECTION_COLUMNS
from aqa_pipeline.annotation.review.entries import ANSWER_COLUMNS, Edition, Entry, Review, beside, merged_remarks
from aqa_pipeline.annotation.review.questions import SIDE_PARTS, side_columns
from aqa_pipeline.annotation.review.record import PAGE, Seen, Statement, Step, Word
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import Stamp, file_sha256, file_stamp, renew_file, write_bytes
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.report import counted
from aqa_pipeline.base.tables import Row, csv_bytes, read_rows

_LOG = logging.getLogger(__name__)

# What she reads to answer, then the verdict and the usual corrections, then all the rest.
_MATCH_READS = ("video", "time", "status", "athlete", "bib", "apparatus", "attempt", "d", "e", "penalty", "total")
_MATCH_REST = (
    *("note", *CORRECTION_COLUMNS[:2], "runners_up", "state", "problem", "earlier_answer", *CORRECTION_COLUMNS[2:]),
    *("bonus", "code", "marks", "stage", "day", "score_status", "reason", "confidence", "caption", "source", "page"),
    *("evidence", "start", "end", "score_id"),
)
_PAIR_READS = ("apparatus", "left", "left_video", "left_time", "right", "right_video", "right_time")
_PAIR_REST = ("note", "state", "problem", "earlier_answer", "reason")
_OF_DIVES = ("code", "marks", "correct_code", "correct_marks")
_OURS = {"clip_id", "verdict", "fingerprint", *_MATCH_READS, *_MATCH_REST, *_PAIR_READS, *_PAIR_REST}
_OURS = (_OURS | set(format_1.COLUMNS)) - {"note"}
_GONE = "Nothing with this footage is under review now. The answer is kept, and counts again if its clip comes back."


class _Saved(NamedTuple):
    """What a person has in one row of a saved file."""

    fingerprint: str
    edition: Edition
    row: Row
    cells: Cells  # her answer, and whatever she has typed over the proposal


@dataclass(frozen=True)
class Contents:
    """All that writing a sheet needs of the review, so that the review can go on meanwhile."""

    columns: Sequence[str]
    entries: Sequence[Entry]
    gone: Sequence[Cells]
    stamp: Stamp  # of the CSV whose changes are in the record


class Sheet:
    """`<name>.csv`, and the workbook that its owner may have saved beside it, which is never written."""

    def __init__(self, folder: Path, who: str) -> None:
        self.who = who
        self.csv = folder / f"{'conflicts' if who == ADJUDICATOR else who}.csv"
        self.xlsx = self.csv.with_suffix(".xlsx")
        self.verdict = "resolution" if who == ADJUDICATOR else "verdict"
        self.places: dict[Path, dict[str, str]] = {}  # each file's row for each item that it asks as it is now
        self.unusable: dict[Path, list[str]] = {}  # why some of its rows do not count
        self._stamps: dict[Path, Stamp] = {}
        self._first_rows: dict[Path, Row] = {}
        self._unreadable: dict[Path, tuple[object, str]] = {}
        self._fingerprints: set[str] = set()  # in the CSV, like the next
        self._answered: set[str] = set()
        self._needs_copy = False

    def take(self, review: Review, path: Path) -> None:
        """Add to the record what has been changed in one of her two files."""
        if (stamp := file_stamp(path)) == self._stamps.get(path):
            return
        if self._unreadable.get(path, (None,))[0] == stamp is not None:
            raise AqaError(self._unreadable[path][1])
        try:
            rows = self._rows_in(path)
        except AqaError as error:
            self._unreadable[path] = stamp, str(error)
            raise
        if is_old := any(map(format_1.is_old, rows)):
            self._migrate(review)
        saved, self.unusable[path] = self._saved(review, rows)
        if (step := self._changes(review, path.name, saved)).seen:
            _LOG.info("%s: %s added to the record", path, counted(len(step.words), "changed row"))
            review.add([step])
        self._stamps[path], self.places[path] = stamp, _places(review, saved)
        if rows:
            self._first_rows[path] = rows[0]
        if path == self.csv:
            self._needs_copy = is_old or bool(self.unusable[path])
            self._fingerprints = {one.fingerprint for one in saved}
            self._answered = {review.agenda.place_of(one.edition.question)[0] for one in saved if one.cells}

    def contents(self, review: Review, entries: Sequence[Entry]) -> Contents:
        review.agenda.remember(entry.question for entry in entries)
        reads, rest = (_PAIR_READS, _PAIR_REST) if review.agenda.asks_pairs else (_MATCH_READS, _MATCH_REST)
        sides = [column for name in review.annotators for column in side_columns(name) if self.who == ADJUDICATOR]
        gone = [] if self.who == ADJUDICATOR else [_gone_row(*item) for item in review.gone(self.who)]
        apparatus = {clip.apparatus for clip in review.agenda.clips.values()}
        has_dives = any(roster.has_marks(apparatus) for roster in review.agenda.rosters.values()) or any(
            column in entry.cells for entry in entries for column in _OF_DIVES
        )
        ours = ["clip_id", *reads, *sides, self.verdict, *(name for name in rest if has_dives or name not in _OF_DIVES)]
        own = [self._remarks(row.cells) for row in self._first_rows.values()] + [one.remarks for one in entries]
        own += map(self._remarks, gone)
        columns = dict.fromkeys([*ours, *(column for remarks in own for column in remarks), "fingerprint"])
        return Contents(list(columns), entries, gone, self._stamps.get(self.csv))

    def write(self, contents: Contents) -> None:
        """Raises PermissionError while a spreadsheet has the file locked."""
        copies = self.csv.parent / "set_aside"
        if self._needs_copy and self.csv.is_file():
            _keep_copy(self.csv, copies)
        read = [
            replace(row, cells=own, headings={name: text for name, text in row.headings.items() if name in own})
            for path in (self.csv, self.xlsx)
            if (row := self._first_rows.get(path)) and (own := {"note": ""} | self._remarks(row.cells))
        ]
        rows = (*map(self._row, contents.entries), *contents.gone)
        self._stamps[self.csv] = rewrite_table(self.csv, contents.stamp, contents.columns, rows, read, copies)
        self.unusable[self.csv], self._needs_copy = [], False
        if first := self._first_rows.get(self.csv):
            self._first_rows[self.csv] = replace(first, number=2)
        self._fingerprints = {entry.fingerprint for entry in contents.entries}
        self._answered = {entry.item_id for entry in contents.entries if entry.cells}
        numbered = enumerate(contents.entries, start=2)
        self.places[self.csv] = {entry.item_id: f"{self.csv}, row {number}" for number, entry in numbered}

    def is_behind(self, entries: Iterable[Entry]) -> bool:
        """Whether the CSV lacks one of her answers, other than from her workbook."""
        return any(one.cells and one.source != self.xlsx.name and one.item_id not in self._answered for one in entries)

    def fails_to_ask(self, entry: Entry) -> bool:
        """Whether she could not tell from her files that this waits for her."""
        if entry.state in ("stale", "clash"):
            return entry.fingerprint not in self._fingerprints
        return entry.state == "open" and not any(entry.item_id in places for places in self.places.values())

    def place_of(self, entry: Entry) -> str:
        """Where she finds an entry's answer."""
        paths = (self.xlsx, self.csv) if entry.source == self.xlsx.name else (self.csv, self.xlsx)
        return next((at for path in paths if (at := self.places.get(path, {}).get(entry.item_id))), str(self.csv))

    def _row(self, entry: Entry) -> dict[str, object]:
        cells = {self.verdict if column == "verdict" else column: text for column, text in entry.cells.items()}
        state = {"state": entry.state, "problem": problem_in_sheet(entry), "earlier_answer": entry.earlier}
        ids = {"clip_id": entry.item_id, "fingerprint": entry.fingerprint}
        return {**entry.question.shown(), **entry.remarks, **cells, **state, **ids}

    def _rows_in(self, path: Path) -> list[Row]:
        rows = read_rows(path, ("clip_id", self.verdict, "fingerprint")) if path.is_file() else []
        if self.verdict != "verdict":
            rows = [replace(row, cells=row.cells | {"verdict": row.cells[self.verdict]}) for row in rows]
        return [with_unheaded_in_note(row) for row in rows]

    def _remarks(self, cells: Cells) -> dict[str, str]:
        """A row's note, and its cells in columns that a person added."""
        remarks = {column: text for column, text in cells.items() if column not in _OURS}
        if self.who != ADJUDICATOR:
            return remarks
        ours = (self.verdict, *(f"_{part}" for part in SIDE_PARTS))
        return {column: text for column, text in remarks.items() if not column.endswith(ours)}

    def _saved(self, review: Review, rows: Sequence[Row]) -> tuple[list[_Saved], list[str]]:
        agenda, saved, unusable = review.agenda, [], []
        older = format_1.editions(review, self.csv.parent, rows, is_conflict=self.who == ADJUDICATOR)
        editions = [old or Edition.parse(row.cells["fingerprint"]) for row, old in zip(rows, older, strict=True)]
        if lost := {edition.question for edition in editions if edition} - review.record.questions.keys():
            agenda.remember(entry.question for entry in review.entries(self.who) if entry.question.key in lost)
        for row, edition in zip(rows, editions, strict=True):
            fingerprint, typed_id = row.cells["fingerprint"].casefold(), row.cells["clip_id"]
            cells = {column: text for column in ANSWER_COLUMNS if (text := row.cells.get(column))}
            if not edition or not _belongs(review, edition, typed_id):
                if cells or not edition or any(self._remarks(row.cells).values()):
                    unusable.append(f"{row.place}: '{typed_id:.80}' does not count, as it lacks its own fingerprint.")
                continue
            if cells.get("verdict") and (then := agenda.recall(edition.question, edition.book)):
                cells |= then.overtyped(row.cells)
            saved.append(_Saved(fingerprint, edition, row, cells))
        return saved, unusable

    def _changes(self, review: Review, via: str, saved: Sequence[_Saved]) -> Step:
        """Each row against its edition or, if this copy has been saved before, against that save."""
        words: dict[tuple[str, bool], Word] = {}
        seen = []
        for fingerprint, twins in grouped(saved, lambda one: one.fingerprint).items():
            for index, one in enumerate(twins):
                name = f"{fingerprint} {index}" if index else fingerprint
                base, shown = review.shown_in(self.who, one.edition)
                states = [Seen(name, shown, base.remarks), *review.record.seen.get((self.who, via, name), ())]
                before, typed = states[-1], self._remarks(one.row.cells)
                # A column that she has deleted says nothing.
                cells = {column: text for column, text in before.cells.items() if column not in one.row.cells}
                cells |= {column: _unmangled(text, before.cells.get(column, "")) for column, text in one.cells.items()}
                now = Seen(name, cells, merged_remarks(before.remarks, before.remarks, typed))
                if (is_same := same_cells(now.cells, before.cells)) and now.remarks == before.remarks:
                    continue
                key, place = one.edition.question, review.agenda.place_of(one.edition.question)
                word = words.get(place) or review.last_word(self.who, key)
                statements, remarks = word.statements, word.remarks
                if not is_same:
                    new = Statement(key, one.edition.book, now.cells, via)
                    others = _rivals(review.words_on(self.who, key), word, base, states, new)
                    others += [new._replace(cells=twin.cells) for twin in twins if twin.cells and twin is not one]
                    statements = beside(others, new)
                if is_same or not any(_same_state(now, state) for state in states):
                    remarks = merged_remarks(remarks, before.remarks, typed)
                words[place] = Word(key, statements, remarks)
                seen.append(now)
        return Step(self.who, via, list(words.values()), seen)

    def _migrate(self, review: Review) -> None:
        """Once, take all that format 1 knew. The files as they are now then count as seen."""
        if any(step.who == self.who and step.via == format_1.SOURCE for step in review.record.steps):
            return
        aside = self._rows_in(self.csv.parent / "set_aside" / self.csv.name)
        rows = {path: list(filter(format_1.is_old, self._rows_in(path))) for path in (self.csv, self.xlsx)}
        merged = format_1.merged_rows(self.csv, rows[self.csv], rows[self.xlsx], aside)
        steps = [self._changes(review, format_1.SOURCE, self._saved(review, merged)[0])]
        for path, found in rows.items():
            steps.append(replace(self._changes(review, path.name, self._saved(review, found)[0]), words=[]))
        review.add([*steps[:1], *(step for step in steps[1:] if step.seen)])


def problem_in_sheet(entry: Entry) -> str:
    columns = ", ".join(f"correct_{name}" for name in (entry.refusal.fields if entry.refusal else ()))
    return f"{columns}: {entry.problem}" if columns else entry.problem


def _belongs(review: Review, edition: Edition, typed_id: str) -> bool:
    """A spreadsheet can turn 007 into another clip's 7, but only sorting half a table gives a row another's name."""
    if (basis := review.record.questions.get(edition.question)) is None:
        return False
    names_another = typed_id in review.agenda.questions and any(map(str.isalpha, typed_id))
    own_ids = item_id_of([clip["clip_id"] for clip in basis["clips"]]), review.agenda.place_of(edition.question)[0]
    return not names_another or typed_id in own_ids


def _rivals(words: Sequence[Word], last: Word, base: Word, states: Sequence[Seen], new: Statement) -> list[Statement]:
    """The standing answers that a changed row must not replace unasked. `states` are that row's, oldest first."""
    standing = [one for one in last.statements if one.cells]
    if any(same_cells(new.cells, state.cells) for state in states):
        # A row that goes back to how it was may be her edit, or an older copy put in the place of a newer one.
        return standing
    unseen = [
        one
        for one in standing
        if one not in base.statements
        and not any(
            same_cells(one.cells, state.cells) for state in (states if one.source == new.source else states[-1:])
        )
    ]
    # If she has given both plain verdicts on the page, she knows of both, and the sheet says which she has settled on.
    on_page = (one for word in words if word.number > base.number for one in word.statements if one.source == PAGE)
    are_plain = all(one.cells.keys() == {"verdict"} for one in (*unseen, new))
    return [] if are_plain and any(same_cells(one.cells, new.cells) for one in on_page) else unseen


def _unmangled(text: str, before: str) -> str:
    """A spreadsheet with decimal commas saves 14.533 as 14533, which is no edit of hers."""
    return before if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", before) and text == before.replace(".", "") else text


def _same_state(one: Seen, other: Seen) -> bool:
    return same_cells(one.cells, other.cells) and one.remarks == other.remarks


def _places(review: Review, saved: Iterable[_Saved]) -> dict[str, str]:
    places: dict[str, str] = {}
    for one in saved:
        item_id, same_footage = review.agenda.place_of(one.edition.question)
        then, today = review.agenda.recall(*one.edition[:2]), review.agenda.questions.get(item_id)
        if same_footage and then and today and today.is_still(then):
            places.setdefault(item_id, one.row.place)
    return places


def _gone_row(item_id: str, word: Word) -> Cells:
    statement = word.statements[0] if word.statements else Statement(word.question, NO_BOOK, {}, "")
    cells = {column: text for column, text in statement.cells.items() if column in ANSWER_COLUMNS}
    fingerprint = str(Edition.of(statement.question, statement.book, word))
    return {**word.remarks, **cells, "clip_id": item_id, "state": "gone", "problem": _GONE, "fingerprint": fingerprint}


def _keep_copy(path: Path, copies: Path) -> None:
    write_bytes(copies / f"{path.stem}-{file_sha256(path)[:8]}{path.suffix}", path.read_bytes())


def with_unheaded_in_note(row: Row) -> Row:
    """Text typed beside the table needs a column, or it would not be written again."""
    if not row.unheaded:
        return row
    return replace(row, cells=row.cells | {"note": " | ".join(filter(None, (row.cells.get("note"), *row.unheaded)))})


def rewrite_table(
    path: Path,
    stamp: Stamp,
    columns: Sequence[str],
    rows: Iterable[Mapping[str, object]],
    read: Sequence[Row],
    copies: Path,
) -> Stamp:
    """Write `columns`, then those that a person added to the rows that were `read`, under the headings they typed.

    A file with lines above its header is first copied into `copies`. The stamps are those of `renew_file`.
    """
    if read and read[0].source == str(path) and read[0].number > 2:
        _keep_copy(path, copies)
    typed: dict[str, str] = {}
    for row in {row.source: row for row in read if row.headings}.values():
        typed = dict(row.headings) | typed
    added = dict.fromkeys(column for row in read for column in row.cells if column not in columns)
    headings = {column: typed.get(column, column) for column in (*columns, *added)}
    if renamed := {column: heading for column, heading in headings.items() if column != heading}:
        rows = ({renamed.get(column, column): value for column, value in row.items()} for row in rows)
    return renew_file(path, csv_bytes(list(headings.values()), rows, for_excel=True), stamp)
