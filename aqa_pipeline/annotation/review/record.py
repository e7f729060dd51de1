"""The record: all that was asked and said in a review. Lines are only ever added to it.

Each line is JSON, and one of:

    {"format_version": 2}
    {"questions": {key: basis}, "books": {id: scores}}      what people were shown
    {"who": ..., "via": ..., "words": [...], ...}           one save, from the page or a sheet: a Step
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from aqa_pipeline.annotation.review.answers import Basis, Cells
from aqa_pipeline.base.errors import AqaError

FORMAT_VERSION = 2
PAGE, UNDO = "page", "undo"

_CUT_OFF = b" (cut off)"  # closes a line that a crash left unfinished


class Statement(NamedTuple):
    """An answer as typed, with what its author had before her."""

    question: str  # the key of its basis
    book: str
    cells: Cells
    source: str  # PAGE, or a file's name


class Word(NamedTuple):
    """All that one person says of one question, until her next word on it."""

    question: str
    statements: Sequence[Statement] = ()  # more than one are a clash; one without cells withdraws the others
    remarks: Cells = MappingProxyType({})  # her note, and columns of her own
    number: int = 0  # its place in the record, from 1
    seconds: float = 0.0


class Seen(NamedTuple):
    """A row that differed from its edition, as a saved sheet had it."""

    fingerprint: str
    cells: Cells
    remarks: Cells


@dataclass
class Step:
    who: str
    via: str  # PAGE, UNDO or a file's name
    words: Sequence[Word]
    seen: Sequence[Seen] = ()
    token: str = ""  # the page's own name for the save, which it may send twice


@dataclass
class Record:
    path: Path
    questions: dict[str, Basis] = field(default_factory=dict)
    books: dict[str, list[Basis]] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    words: dict[int, tuple[Step, Word]] = field(default_factory=dict)
    last_number: int = 0
    # By person, file and fingerprint: each state that the row was saved in.
    seen: dict[tuple[str, str, str], list[Seen]] = field(default_factory=dict)
    undoable: dict[str, list[Step]] = field(default_factory=dict)
    tokens: dict[str, Step] = field(default_factory=dict)
    _offset: int = 0
    _lines: int = 0

    def read(self) -> None:
        """Take in the lines that have been added since the last call, by any process."""
        if not self.path.is_file():
            return
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                try:
                    if line.strip() and not line.rstrip().endswith(_CUT_OFF.strip()):
                        self._take(json.loads(line))
                except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
                    raise AqaError(
                        f"{self.path}, line {self._lines + 1}: it is damaged ({error}). "
                        "Restore the file from a backup, or delete that line."
                    ) from error
                self._offset, self._lines = self._offset + len(line), self._lines + 1

    @property
    def has_shrunk(self) -> bool:
        """Whether the file has been deleted, or replaced by an earlier state of it."""
        return (self.path.stat().st_size if self.path.is_file() else 0) < self._offset

    def add_questions(self, questions: Mapping[str, Basis], books: Mapping[str, list[Basis]]) -> None:
        if questions or books:
            self._append([{"questions": questions, "books": books}])

    def add_steps(self, steps: Iterable[Step]) -> None:
        lines = []
        number, now = self.last_number, datetime.now(UTC).isoformat(timespec="seconds")
        for step in steps:
            words = [
                word._replace(remarks=dict(word.remarks), number=at) for at, word in enumerate(step.words, number + 1)
            ]
            number += len(words)
            lines.append({"at": now} | vars(step) | {"words": words})
        self._append(lines)

    def _append(self, lines: list[Basis]) -> None:
        """Only the holder of the review's lock may call this, having read the record to its end."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            start = _CUT_OFF + b"\n" if file.tell() > self._offset else b""
            lines = lines if self._offset else [{"format_version": FORMAT_VERSION}, *lines]
            file.write(start + b"".join(json.dumps(line, separators=(",", ":")).encode() + b"\n" for line in lines))
            file.flush()
            os.fsync(file.fileno())
        self.read()

    def _take(self, line: dict[str, Any]) -> None:
        if line.get("format_version", 0) > FORMAT_VERSION:
            raise AqaError(f"{self.path}: written by a newer release. Upgrade aqa-pipeline.")
        self.questions |= line.get("questions", {})
        self.books |= line.get("books", {})
        if "who" in line:
            words = [Word(key, [Statement(*one) for one in said], *rest) for key, said, *rest in line["words"]]
            self._take_step(Step(line["who"], line["via"], words, [Seen(*row) for row in line["seen"]], line["token"]))

    def _take_step(self, step: Step) -> None:
        self.steps.append(step)
        for word in step.words:
            self.words[word.number] = step, word
            self.last_number = max(self.last_number, word.number)
        for row in step.seen:
            self.seen.setdefault((step.who, step.via, row.fingerprint), []).append(row)
        if step.token:
            self.tokens[step.token] = step
        undoable = self.undoable.setdefault(step.who, [])
        if step.via == PAGE and step.words:
            undoable.append(step)
        elif step.via == UNDO and undoable:
            undoable.pop()
