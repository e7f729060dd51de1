"""parse-results: result books become scores.csv, in a project or without one."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from pydantic import ValidationError

from aqa_pipeline.annotation.books.corrections import apply_corrections
from aqa_pipeline.annotation.books.ids import ScoreIds
from aqa_pipeline.annotation.books.merging import (
    disputed,
    group_repeats,
    merge_book,
    merge_books,
    same_values,
)
from aqa_pipeline.annotation.books.reading import Printed, Reading
from aqa_pipeline.annotation.books.sources import BookTask, read_book, sport_of_book
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.apparatus import KNOWN, apparatus_code
from aqa_pipeline.base.cache import JsonCache, code_digest
from aqa_pipeline.base.errors import AqaError, describe_invalid, suggest
from aqa_pipeline.base.files import PathLike, check_size, one_or_many, shortest
from aqa_pipeline.base.limits import TABLE_BYTES
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import ROUND_FIELDS, Score, grouped
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.scoring import sports
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.executors import choose_executor
from aqa_pipeline.pipeline.executors.contract import Executor, TaskFailed
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME, Book, Competition, Manifest, parse_pages
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stage import Stage

Readings = dict[BookTask, Reading | TaskFailed]


def read_books(tasks: Sequence[BookTask], executor: Executor, project: Project | None = None) -> Readings:
    """With a project, each reading is kept in its cache under the book's contents."""
    tasks = list(dict.fromkeys(tasks))
    cache = JsonCache(project.cache / "books") if project else None
    keys = {task: _reading_key(project, task) for task in tasks} if project else {}
    kept = {task: cache.get(key) for task, key in keys.items()} if cache else {}
    readings: Readings = {task: Reading.model_validate(value) for task, value in kept.items() if value is not None}
    done = {task: 0.0 for task in tasks if task not in readings}
    if not done:
        return readings
    with progress_bar("Reading result books", len(done)) as advance:
        for task, result in executor.run(read_book, list(done)):
            share = result if isinstance(result, float) else 1.0
            advance(share - done[task])
            done[task] = share
            if not isinstance(result, float):
                readings[task] = result
            if isinstance(result, Reading) and cache:
                cache.put(keys[task], result.model_dump(mode="json", exclude_defaults=True))
    return readings


def _reader_digest() -> str:
    """Another vocabulary, rule or release may read a book differently."""
    return code_digest("annotation/books", "annotation/ocr/engines.py", "annotation/rounds.py", "base")


def _reading_key(project: Project, task: BookTask) -> object:
    return [_reader_digest(), project.digest(task.path), task.path.suffix, repr(replace(task, path=Path()))]


def covers_videos(book: Book) -> bool:
    return book.path.lower().endswith(".json")


def own_rows(rows: Sequence[Printed], book: Book, competition: Competition, all_ids: Collection[str]) -> list[Printed]:
    """One JSON file may cover many videos, and one table many competitions."""
    if covers_videos(book) and competition.videos:
        videos = {video.video_id for video in competition.videos}
        return [row for row in rows if row.source in videos]
    named = {row.competition for row in rows} - {""}
    if len(named) > 1 or not named.isdisjoint(all_ids):
        return [row for row in rows if row.competition in ("", competition.id)]
    return list(rows)


def own_failures(failures: Sequence[str], book: Book, competition: Competition) -> list[str]:
    if covers_videos(book) and competition.videos:
        places = tuple(f"{video.video_id}, " for video in competition.videos)
        return [failure for failure in failures if failure.startswith(places)]
    return list(failures)


def placed_rows(rows: Sequence[Printed], book: Book, competition: Competition) -> list[Printed]:
    """The nearest wins: the row's own round, then the book's entry, then the competition's.

    A book's entry also overrules a PDF's title, unless the PDF holds several rounds.
    """
    overruled = {
        field
        for field in ROUND_FIELDS
        if getattr(book, field) and len({getattr(row, field) for row in rows} - {None}) == 1 and rows[0].box
    }
    # The entry's apparatus overrules an icon too, unless the book has tables on several.
    names_all = not holds_several_unnamed(rows)
    names_the_rest = names_all or not holds_several_unnamed([row for row in rows if not row.hint])
    placed = []
    for row in rows:
        in_round = {
            field: (field not in overruled and getattr(row, field))
            or getattr(book, field)
            or getattr(competition, field)
            for field in ROUND_FIELDS
        }
        given = book.apparatus if (names_all if row.hint else names_the_rest) else None
        place = {"source": book.path, "apparatus": row.apparatus or given or ""}
        row = row.with_stage_named() if in_round["stage"] and not row.stage else row
        placed.append(row.model_copy(update={"competition": competition.id, **in_round, **place}))
    return placed


def holds_several_unnamed(rows: Sequence[Printed]) -> bool:
    """Whether a PDF's rows without an apparatus are of more than one, so that no one name fits them all."""
    unnamed = [row for row in rows if not row.apparatus and row.box]
    routines = Counter((row.athlete, row.bib, row.stage, row.day, row.attempt) for row in unnamed)
    rounds = {(row.report, row.stage, row.day, row.discipline, row.age_group) for row in unnamed}
    return any(count > 1 for count in routines.values()) or len({round[1:] for round in rounds}) < len(rounds)


_STATUSES = ("verified", "partial", "mismatch", "no_score")


@dataclass
class Collected:
    competition_ids: Collection[str] = ()
    known_ids: Collection[str] = ()  # where two books name one routine differently, it goes by one of these
    scores: list[Printed] = field(default_factory=list)
    report: Report = field(default_factory=lambda: Report(""))
    books_read: int = 0
    icons: dict[str, Mapping[str, str]] = field(default_factory=dict)  # those that are unknown, by book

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
            if reading.unknown_icons and any(not row.apparatus or row.status == "partial" for row in rows):
                self.icons[book.path] = {**self.icons.get(book.path, {}), **reading.unknown_icons}
        books = {path: merge_book(rows) for path, rows in by_file.items()}
        for path, rows in books.items():
            self._describe(path, rows)
        rows = [row for rows in books.values() for row in rows]
        self.scores += merge_books(rows, _superseded(competition.results), self.known_ids)

    def write(self, target: Path, corrections: Sequence[Path], ids: ScoreIds) -> Report:
        self.scores = apply_corrections(self.scores, [path for path in corrections if path.is_file()], ids, self.report)
        self.scores = [  # a manifest, another book or a correction may have named it by now
            score.doubted("nothing names the apparatus") if score.box and not score.apparatus else score
            for score in self.scores
        ]
        write_records(target, Score, self.scores)
        statuses = Counter[str](score.status for score in self.scores)
        by_status = ", ".join(f"{statuses[status]} {status}" for status in _STATUSES if statuses[status])
        scores, books = counted(len(self.scores), "score"), counted(self.books_read, "book")
        self.report.summary = f"parse-results: {scores} from {books}: {by_status}".removesuffix(": ")
        self.report.outputs = [target]
        if open_disputes := [score for score in self.scores if score.in_dispute]:
            first = open_disputes[0]
            self.report.warnings.append(
                f"Sources disagree about {counted(len(open_disputes), 'routine')}, marked mismatch; the first is "
                f"{first.score_id}, {first.athlete} {first.apparatus}, {first.note}. In a manifest, say which book "
                "`supersedes` the other, or give each its own `stage` or `day`; or put the right values in "
                f"{corrections[0].name if corrections else 'a file for --corrections'}."
            )
        return self.report

    def write_icons(self, folder: Path) -> None:
        """A picture of each unknown icon, for the user to name."""
        if self.icons:
            from aqa_pipeline.annotation.books.pdf.icons import write_icons  # loads OpenCV

            names = write_icons(self.icons.values(), folder)
            self.report.warnings.append(
                f"The apparatus is shown by {counted(len(names), 'unknown icon')}. Look at the pictures in "
                f"{shortest(folder)}, and name each one once, like this: parse-results --icon {names[0]}=hoop"
            )

    def _fail(self, source: str, reason: str) -> None:
        self.report.rejects.append(Reject(source=source, reason=reason, code="unreadable_scores", failed=True))

    def _remark_on(self, book: Book, reading: Reading, rows: list[Printed]) -> None:
        warnings = self.report.warnings
        if reading.unread_pages:
            reason = (
                f"{book.path}: {_pages(reading.unread_pages)} seemed to hold scores that gave no row. "
                "If they are routines' scores, type them into a CSV table and list that as a book too."
            )
            warnings.append(reason)
            self.report.rejects.append(Reject(source=book.path, reason=reason, code="unread_pages"))
        for sport, pages in reading.other_sports.items():
            reason = f"{book.path}: there are no rows from {_pages(pages)}. " + (
                f"Of {sport} it takes the pages with each dive or each judge's marks, and these are summaries."
                if sport in sports()
                else f"The results are of {sport}, which has no scoring rule. If they are of another sport, name it "
                "with --sport; docs/scoring.md shows how to add a rule."
            )
            warnings.append(reason)
            self.report.rejects.append(Reject(source=book.path, reason=reason, code="no_rule"))
        if reading.rows and not rows:
            warnings.append(
                f"{book.path}: none of its scores is this competition's. A table's `competition` must be the "
                "competition's id, and a JSON file's keys the ids of its videos."
            )
        elif not (rows or reading.unread_pages or reading.failures or reading.other_sports):
            warnings.append(f"{book.path}: holds no routine's score. Start lists and tie-break reports give none.")

    def _describe(self, path: str, rows: list[Printed]) -> None:
        rounds = Counter(map(describe_round, rows))
        self.report.details += [f"{path}: {counted(count, 'score')} ({words})" for words, count in rounds.items()]
        if unnamed := [row for row in rows if not row.apparatus and not row.clip_id]:
            place = f" on {_pages(row.page for row in unnamed if row.page)}" if unnamed[0].page else ""
            remedy = (
                "Name its icons, as below."
                if path in self.icons
                else "They are of several: list the book in a manifest once for each, with `pages` and `apparatus`."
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


def parse_results(
    manifest: PathLike = MANIFEST_NAME,
    *,
    sport: str | None = None,
    icons: Mapping[str, str] | None = None,
    draw: PathLike | None = None,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Read the manifest's result books into scores.csv.

    `sport` and `icons` are written into the manifest. `draw` is a folder for pictures of how each page was read.
    """
    project = Project.open(manifest, choose_executor(workers, executor, address))
    project = project.with_options("", sport=sport, icons={**project.manifest.icons, **icons} if icons else None)
    report = PARSE_RESULTS.run(project)
    if draw:
        _draw([task for own in _tasks(project).values() for task in own], Path(draw), report)
    report.next_step = project.command("align-scores")
    return report


def _corrections_files(project: Project) -> list[Path]:
    return [project.output / f"score_corrections{suffix}" for suffix in (".csv", ".xlsx")]


def _inputs(project: Project) -> object:
    competitions = [
        [
            competition.model_dump(exclude={"videos"}),
            [project.digest(project.path(book.path)) for book in competition.results],
            [video.video_id for video in competition.videos if any(map(covers_videos, competition.results))],
        ]
        for competition in project.manifest.competitions
    ]
    corrections = project.digests.of_many(_corrections_files(project))
    return [_reader_digest(), project.manifest.sport, project.manifest.icons, competitions, corrections]


def _tasks(project: Project) -> dict[str, list[BookTask]]:
    """By competition."""

    def task_for(book: Book, competition: Competition) -> BookTask:
        pages = tuple(parse_pages(book.pages)) if book.pages else ()
        path = project.path(book.path)
        sport = sport_of_book(path, book.apparatus or "", project.sport_of(competition.id))
        return BookTask(path, pages, sport, tuple(sorted(project.manifest.icons.items())))

    return {meet.id: [task_for(book, meet) for book in meet.results] for meet in project.manifest.competitions}


def _draw(tasks: Sequence[BookTask], folder: Path, report: Report) -> None:
    from aqa_pipeline.annotation.books.pdf.reader import draw_pdf  # slow to import

    count, stems = 0, grouped(dict.fromkeys(task.path for task in tasks), lambda path: path.stem)
    for task in dict.fromkeys(task for task in tasks if task.path.suffix.lower() == ".pdf"):
        namesakes = stems[task.path.stem]
        place = folder / str(namesakes.index(task.path) + 1) if namesakes[1:] else folder
        with suppress(AqaError):  # the report has it already
            count += len(draw_pdf(task.path, place, task.pages, task.sport, dict(task.icons)))
    report.details.append(f"Drew the reading of {counted(count, 'page')} in {folder}")


def _work(project: Project) -> Report:
    competitions, tasks = project.manifest.competitions, _tasks(project)
    readings = read_books([task for own in tasks.values() for task in own], project.executor, project)
    ids = ScoreIds.read(project.score_ids_csv)
    collected = Collected(tasks.keys(), ids.drawn_ids)
    for competition in competitions:
        collected.add(competition, [readings[task] for task in tasks[competition.id]])
    hashes = {book.path: project.digest(project.path(book.path)) for meet in competitions for book in meet.results}
    collected.scores = ids.give(collected.scores, hashes)
    ids.write(project.score_ids_csv)
    collected.write_icons(project.output / "icons")
    return collected.write(project.scores_csv, _corrections_files(project), ids)


PARSE_RESULTS = Stage(
    "parse-results",
    2,
    needs=lambda project: [],
    inputs=_inputs,
    outputs=lambda project: [project.scores_csv, project.score_ids_csv, *sorted(project.output.glob("icons/*.png"))],
    work=_work,
)


def parse_books(
    books: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    sport: str | None = None,
    icons: Mapping[str, str] | None = None,
    draw: PathLike | None = None,
    apparatus: str | None = None,
    pages: str | None = None,
    competition: str | None = None,
    corrections: PathLike | None = None,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Read result books into one CSV with the columns of scores.csv.

    Each book is a competition of its own, named after its file, unless `competition` names one for them all.
    `apparatus` is given to the scores whose book does not name theirs, and `sport` is for books that name none.
    `icons` gives the apparatus of unknown icons by name. `draw` is a folder for pictures of how each page was read.
    """
    given = [Path(book) for book in one_or_many(books)]
    paths = list({path.resolve(): path for path in given}.values())
    target, fixes = Path(output), Path(corrections) if corrections else None
    _check_arguments(paths, target, fixes, apparatus)
    try:
        ranges = tuple(parse_pages(pages)) if pages else ()
    except ValueError as error:
        raise AqaError(f"pages: {error}") from error
    try:
        named = Manifest.model_validate({"name": "", "competitions": [], "sport": sport, "icons": icons or {}})
    except ValidationError as error:
        raise AqaError(describe_invalid(error)) from error
    code, icon_names = apparatus_code(apparatus or ""), tuple(sorted(named.icons.items()))
    tasks = {
        path: BookTask(path.absolute(), ranges, sport_of_book(path, code, named.sport or ""), icon_names)
        for path in paths
    }
    readings = read_books(list(tasks.values()), choose_executor(workers, executor, address))
    failures = [reading.reason for reading in readings.values() if isinstance(reading, TaskFailed)]
    if len(failures) == len(paths):
        raise AqaError("\n".join(failures))
    collected = Collected()
    meets = {competition: paths} if competition else _meets_of({path: readings[tasks[path]] for path in paths})
    for name, files in meets.items():
        results = tuple(Book(path=path.as_posix(), apparatus=apparatus) for path in files)
        collected.add(Competition.model_construct(id=name, results=results), [readings[tasks[path]] for path in files])
    collected.scores = _with_revisions_doubted(collected.scores) if len(meets) > 1 else collected.scores
    collected.write_icons(target.with_name(f"{target.stem}-icons"))
    report = collected.write(target, [fixes] if fixes else [], ScoreIds())
    if draw:
        _draw(list(tasks.values()), Path(draw), report)
    report.next_step = f"check the rows of {target} that are not verified, or start a project: aqa-pipeline init DIR"
    return report


def _check_arguments(paths: list[Path], target: Path, corrections: Path | None, apparatus: str | None) -> None:
    if not paths:
        raise AqaError("No result book was given. Name at least one.")
    if target.suffix.lower() != ".csv":
        raise AqaError(f"{target}: the scores are written as CSV. Give the output a name that ends in .csv.")
    if target.resolve() in {path.resolve() for path in (*paths, corrections) if path}:
        raise AqaError(f"{target}: is also an input, and would be overwritten. Choose another output.")
    if corrections:
        check_size(corrections, TABLE_BYTES)
    if apparatus is not None and (code := apparatus_code(apparatus)) not in KNOWN:
        raise AqaError(f"'{apparatus}' is not an apparatus. {suggest(code, KNOWN)} A manifest can declare others.")


def _meets_of(readings: dict[Path, Reading | TaskFailed]) -> dict[str, list[Path]]:
    """A book is of the competitions that its rows name, or else of one named after its file."""
    stems = Counter(path.stem for path in readings)
    meets: dict[str, list[Path]] = {}
    for path, reading in readings.items():
        rows = reading.rows if isinstance(reading, Reading) else ()
        named = dict.fromkeys(row.competition for row in rows if row.competition)
        for name in named or [path.stem if stems[path.stem] == 1 else path.as_posix()]:
            meets.setdefault(name, []).append(path)
    return meets


def _with_revisions_doubted(scores: list[Printed]) -> list[Printed]:
    """Two files that agree in most of a table are editions of one book, and where they differ a person decides."""
    doubted: dict[str, Printed] = {}
    for group in group_repeats(scores, across_books=True):
        if not all(same_values(row, group[0]) for row in group[1:]):
            doubted |= {row.score_id: disputed(row, group) for row in group}
    return [doubted.get(score.score_id, score) for score in scores]
