"""The review as the page sees it. A save goes to the record at once, and the sheet catches up behind it."""

import logging
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock, RLock, Timer

from aqa_pipeline.annotation.review import outcome
from aqa_pipeline.annotation.review.answers import ADJUDICATOR
from aqa_pipeline.annotation.review.entries import ChangedMeanwhile, Entry, Missing, Reply, Review
from aqa_pipeline.annotation.review.matches import MatchQuestion
from aqa_pipeline.annotation.review.sheets import Sheet
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_stamp
from aqa_pipeline.base.records import Clip
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.review import agenda_sources, load_review, review_lock

__all__ = ["ChangedMeanwhile", "Missing", "Reply", "Session"]

_LOG = logging.getLogger(__name__)

_LEAST_WAIT_SECONDS = 0.1
_RETRY_SECONDS = 2.0
_WAIT_PER_WRITING = 20  # so that writing long sheets takes a twentieth of the time at most


class Session:
    """Safe to use from several threads. Each call first takes in whatever has changed on disk."""

    def __init__(self, manifest_path: Path) -> None:
        self._manifest_path = manifest_path
        self._lock, self._write_lock = RLock(), Lock()
        self._project: tuple[object, Project] | None = None
        self._loaded: tuple[object, Review, dict[str, Sheet]] | None = None
        self._load_id = ""
        self._behind: set[str] = set()  # whose sheets wait to be written
        self._being_written: Path | None = None
        self._notices: dict[tuple[str, str], str] = {}
        self._timer: Timer | None = None
        self._wait = _LEAST_WAIT_SECONDS
        self._is_closed = False

    @property
    def project(self) -> Project:
        stamp, kept = file_stamp(self._manifest_path), self._project
        if not kept or kept[0] != stamp:
            self._project = kept = stamp, Project.open(self._manifest_path)
        return kept[1]

    @property
    def people(self) -> tuple[str, ...]:
        annotators = self.project.manifest.review.annotators
        return (*annotators, ADJUDICATOR) if len(annotators) > 1 else annotators

    def clip(self, clip_id: str) -> Clip:
        with self._review() as review:
            if clip := review.agenda.clips.get(clip_id):
                return clip
        raise Missing(f"'{clip_id:.80}' is not under review. Reload the page.")

    def match(self, clip_id: str) -> MatchQuestion:
        with self._review() as review:
            if isinstance(question := review.agenda.questions.get(clip_id), MatchQuestion):
                return question
        raise Missing(f"'{clip_id:.80}' is not under review. Reload the page.")

    def entries(self, who: str) -> list[Entry]:
        with self._review(who) as review:
            return review.entries(who)

    def entry(self, who: str, item_id: str) -> Entry:
        with self._review(who) as review:
            return review.found(who, item_id)

    def agreement(self) -> outcome.Agreement:
        with self._review() as review:
            return outcome.agreement(review)

    def save(self, who: str, replies: Sequence[Reply], token: str = "") -> list[str]:
        """Record answers as one step that can be undone, and return the items whose state may have changed."""
        with self._review(who) as review:
            since = len(review.changes)
            review.save(who, replies, token)
            self._fall_behind(review, who)
            return list(dict.fromkeys([*(reply.item_id for reply in replies), *_changes(review, who, since)]))

    def undo(self, who: str, token: str = "") -> list[str]:
        """Take back her last save, and return its items."""
        with self._review(who) as review:
            undone = review.undo(who, token)
            self._fall_behind(review, who)
            return undone

    def last_answered(self, who: str) -> str:
        with self._review(who) as review:
            steps = review.record.undoable.get(who)
            return review.agenda.place_of(steps[-1].words[-1].question)[0] if steps else ""

    def changed(self, who: str, since: str) -> tuple[str, list[str] | None]:
        """The revision now, and the items that have changed since another one; None if any may have."""
        with self._review(who) as review:
            load_id, _, count = since.partition("-")
            is_known = load_id == self._load_id and count.isdecimal() and len(count) < 12
            return f"{self._load_id}-{len(review.changes)}", _changes(review, who, int(count)) if is_known else None

    def notices(self, who: str) -> list[str]:
        """What is amiss with her files. None of it stops the page."""
        with self._review(who):
            return [text for (person, _), text in self._notices.items() if person == who]

    def write_sheets(self) -> None:
        """Write the sheets that are behind the record. One that is locked is tried again later."""
        with self._write_lock:
            with self._lock:
                waiting, self._behind, self._timer = sorted(self._behind), set(), None
            started = time.monotonic()
            failed = [who for who in waiting if not self._write_sheet(who)]
            with self._lock:
                self._wait = max(_LEAST_WAIT_SECONDS, _WAIT_PER_WRITING * (time.monotonic() - started))
                self._behind.update(failed)
                self._write_later(max(self._wait, _RETRY_SECONDS) if failed else self._wait)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._timer:
                self._timer.cancel()
        self.write_sheets()

    @contextmanager
    def _review(self, who: str | None = None) -> Iterator[Review]:
        project = self.project
        with self._lock, review_lock(project):
            stamps = [file_stamp(path) for path in agenda_sources(project)]
            if not self._loaded or self._loaded[0] != stamps or self._loaded[1].record.has_shrunk:
                self._loaded, self._load_id = (stamps, *load_review(project)), uuid.uuid4().hex
            _, review, sheets = self._loaded
            if who is not None and who not in sheets:
                raise Missing(f"'{who:.60}' has no part in this review. Reload the page.")
            review.catch_up()
            for sheet in sheets.values():
                for path in (sheet.csv, sheet.xlsx):
                    self._take(review, sheet, path)
            yield review

    def _take(self, review: Review, sheet: Sheet, path: Path) -> None:
        if path == self._being_written:
            return
        before = review.record.last_number
        try:
            sheet.take(review, path)
            self._notices.pop((sheet.who, path.name), None)
        except (AqaError, OSError) as error:
            self._notices[sheet.who, path.name] = f"{error} Until it can be read, what is new in it does not count."
        if review.record.last_number > before and any(one.refusal for one in _entries_since(review, sheet.who, before)):
            self._fall_behind(review, sheet.who)

    def _fall_behind(self, review: Review, who: str) -> None:
        """Her sheet, and those that ask something because of what she says."""
        followers = review.people[review.people.index(who) + 1 :]
        self._behind |= {who, *(one for one in followers if one == ADJUDICATOR or review.settings.second_look != "all")}
        self._write_later(self._wait)

    def _write_later(self, seconds: float) -> None:
        if self._behind and not self._timer and not self._is_closed:
            self._timer = Timer(seconds, self.write_sheets)
            self._timer.daemon = True
            self._timer.start()

    def _write_sheet(self, who: str) -> bool:
        if who not in self.people:
            return True
        try:
            with self._review(who) as review:
                entries: dict[str, Entry | None] = dict.fromkeys(review.agenda.questions)
                since = len(review.changes)
            for item_id in entries:  # one at a time, so that saves need not wait
                with self._lock:
                    entries[item_id] = review.entry(who, item_id)
            with self._review(who) as latest:
                assert self._loaded
                sheet = self._loaded[2][who]
                if latest is not review or (who, sheet.csv.name) in self._notices:
                    return False
                entries |= {item_id: review.entry(who, item_id) for _, item_id in review.changes[since:]}
                contents, self._being_written = sheet.contents(review, list(filter(None, entries.values()))), sheet.csv
            try:
                sheet.write(contents)
            finally:
                self._being_written = None
            with self._lock:
                self._notices.pop((who, ""), None)
        except (AqaError, OSError) as error:
            _LOG.info("%s's sheet was not written: %s", who, error)
            cause = (
                "is locked by a spreadsheet" if isinstance(error, PermissionError) else f"cannot be written ({error})"
            )
            with self._lock:
                self._notices[who, ""] = f"Your sheet {cause}. Your answers are saved, and it will catch up later."
            return False
        return True


def _changes(review: Review, who: str, since: int) -> list[str]:
    follows = who == ADJUDICATOR or (who != review.people[0] and review.settings.second_look != "all")
    return list(dict.fromkeys(item_id for person, item_id in review.changes[since:] if follows or person == who))


def _entries_since(review: Review, who: str, number: int) -> Iterator[Entry]:
    for later in range(number + 1, review.record.last_number + 1):
        if entry := review.entry(who, review.agenda.place_of(review.record.words[later][1].question)[0]):
            yield entry
