"""From the readings of books to the rows of scores.csv, and what to tell the user about them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from aqa_pipeline.annotation.books.kept_ids import with_kept_ids
from aqa_pipeline.annotation.books.merging import DISPUTED, merge_book, merge_books
from aqa_pipeline.annotation.books.reading import Printed, Reading
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.manifest import Book, Competition
from aqa_pipeline.pipeline.results.corrections import apply_corrections
from aqa_pipeline.pipeline.results.placing import holds_several_unnamed, own_failures, own_rows, placed_rows

_STATUSES = ("verified", "partial", "mismatch", "no_score")


@dataclass
class Collected:
    competition_ids: Collection[str] = ()
    earlier: Sequence[Printed] = ()  # the scores as they were
    scores: list[Printed] = field(default_factory=list)
    report: Report = field(default_factory=lambda: Report(""))
    books_read: int = 0

    def add(self, competition: Competition, readings: Sequence[Reading | TaskFailed]) -> None:
        """`readings` are those of the competition's books, in order."""
        by_file: dict[str, list[Printed]] = {}  # one file may be listed for each of its page ranges
        for book, reading in zip(competition.results, readings, strict=True):
            if isinstance(reading, TaskFailed):
                cause = reading.reason.split(Path(book.path).name, 1)  # without the path on this machine
                self._fail(book.path, book.path + (cause[1] if len(cause) > 1 else f": {cause[0]}"))
                continue
            self.books_read += 1
            own = own_rows(reading.rows, book, competition, self.competition_ids)
            rows = placed_rows(own, book, competition)
            before = by_file.setdefault(book.path, [])
            first_report = max((row.report + 1 for row in before), default=0)
            before += [row.model_copy(update={"report": row.report + first_report}) for row in rows]
            for failure in own_failures(reading.failures, book, competition):
                self._fail(book.path, f"{book.path}, {failure}")
            self._remark_on(book, reading, rows)
        books = {path: merge_book(rows) for path, rows in by_file.items()}
        for path, rows in books.items():
            self._describe(path, rows)
        rows = [row for rows in books.values() for row in rows]
        earlier = [row for row in self.earlier if row.competition == competition.id]
        merged = merge_books(rows, _superseded(competition.results), {row.score_id for row in earlier})
        self.scores += with_kept_ids(merged, earlier)

    def write(self, target: Path, corrections: Path | None) -> Report:
        if corrections and corrections.is_file():
            self.scores, faults = apply_corrections(self.scores, corrections)
            for fault in faults:
                self._fail(corrections.name, fault)
        write_records(target, Score, self.scores)
        statuses = Counter[str](score.status for score in self.scores)
        by_status = ", ".join(f"{statuses[status]} {status}" for status in _STATUSES if statuses[status])
        scores, books = counted(len(self.scores), "score"), counted(self.books_read, "book")
        self.report.summary = f"parse-results: {scores} from {books}: {by_status}".removesuffix(": ")
        self.report.outputs = [target]
        if open_disputes := [score for score in self.scores if score.note.startswith(DISPUTED)]:
            first = open_disputes[0]
            self.report.warnings.append(
                f"Sources disagree about {counted(len(open_disputes), 'routine')}, marked mismatch; the first is "
                f"{first.score_id}, {first.athlete} {first.apparatus}, {first.note}. In a manifest, say which book "
                "`supersedes` the other, or give each its own `stage` or `day`; or put the right values in "
                f"{corrections.name if corrections else 'a file for --corrections'}."
            )
        return self.report

    def _fail(self, source: str, reason: str) -> None:
        self.report.rejects.append(Reject(source=source, reason=reason, failed=True))

    def _remark_on(self, book: Book, reading: Reading, rows: list[Printed]) -> None:
        warnings = self.report.warnings
        if reading.unread_pages:
            reason = (
                f"{book.path}: {_pages(reading.unread_pages)} seemed to hold scores that gave no row. "
                "If they are routines' scores, type them into a CSV table and list that as a book too."
            )
            warnings.append(reason)
            self.report.rejects.append(Reject(source=book.path, reason=reason))
        if reading.rows and not rows:
            warnings.append(
                f"{book.path}: none of its scores is this competition's. A table's `competition` must be the "
                "competition's id, and a JSON file's keys the ids of its videos."
            )
        elif not rows and not reading.unread_pages and not reading.failures:
            warnings.append(f"{book.path}: holds no routine's score. Start lists and tie-break reports give none.")

    def _describe(self, path: str, rows: list[Printed]) -> None:
        rounds = Counter(map(describe_round, rows))
        self.report.details += [f"{path}: {counted(count, 'score')} ({words})" for words, count in rounds.items()]
        if unnamed := [row for row in rows if not row.apparatus and not row.clip_id]:
            place = f" on {_pages(row.page for row in unnamed if row.page)}" if unnamed[0].page else ""
            remedy = (
                "They are of several: list the book in a manifest once for each, with `pages` and `apparatus`."
                if holds_several_unnamed(unnamed)
                else "Name it with `apparatus` on the book in the manifest, or with --apparatus."
            )
            self.report.warnings.append(
                f"{path}: nothing names the apparatus of {counted(len(unnamed), 'score')}{place}. {remedy}"
            )


def _superseded(books: Sequence[Book]) -> Mapping[str, set[str]]:
    """What each book replaces, directly or through others."""
    replaced: dict[str, set[str]] = {book.path: set() for book in books}
    for _ in range(sum(bool(book.supersedes) for book in books)):
        for book in books:
            replaced[book.path] |= {path for older in book.supersedes for path in (older, *replaced[older])}
    return replaced


def _pages(numbers: Iterable[int]) -> str:
    """'page 3' or 'pages 3-7, 12', as the manifest takes them."""
    pages = sorted(set(numbers))
    runs = [[page for _, page in run] for _, run in groupby(enumerate(pages), key=lambda pair: pair[1] - pair[0])]
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"pages {listed}" if len(pages) > 1 else f"page {listed}"
