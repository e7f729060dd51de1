"""parse-results without a project: books in, one CSV out."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from aqa_pipeline.annotation.books.merging import disputed
from aqa_pipeline.annotation.books.reading import Printed, Reading
from aqa_pipeline.annotation.books.repeats import group_repeats, same_values
from aqa_pipeline.annotation.books.sources import BookTask
from aqa_pipeline.base.apparatus import KNOWN, apparatus_code
from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.files import PathLike, check_size, one_or_many
from aqa_pipeline.base.limits import TABLE_BYTES
from aqa_pipeline.base.report import Report
from aqa_pipeline.pipeline.executors.choice import choose_executor
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.manifest import Book, Competition, parse_pages
from aqa_pipeline.pipeline.results.collecting import Collected
from aqa_pipeline.pipeline.results.readings import read_books


def parse_books(
    books: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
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
    `apparatus` is given to the scores whose book does not name theirs.
    """
    given = [Path(book) for book in one_or_many(books)]
    paths = list({path.resolve(): path for path in given}.values())
    target, fixes = Path(output), Path(corrections) if corrections else None
    _check_arguments(paths, target, fixes, apparatus)
    try:
        ranges = tuple(parse_pages(pages)) if pages else ()
    except ValueError as error:
        raise AqaError(f"pages: {error}") from error
    tasks = {path: BookTask(path.absolute(), ranges) for path in paths}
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
    report = collected.write(target, fixes)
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
