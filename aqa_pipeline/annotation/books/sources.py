"""Reading a book of any kind, as a task that a worker can run."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from aqa_pipeline.annotation.books.reading import Reading
from aqa_pipeline.annotation.books.score_tables import read_finegym_scores, read_table
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.scoring import sport_on

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


@dataclass(frozen=True)
class BookTask:
    path: Path
    pages: tuple[range, ...] = ()  # none means all
    sport: str = ""  # none means that the book tells
    icons: tuple[tuple[str, str], ...] = ()  # the name of each icon that the user has named, and its apparatus


def sport_of_book(path: Path, apparatus: str, sport: str) -> str:
    """The sport to read a book as. A table has no title, so the apparatus that the user gives it tells."""
    if not apparatus or path.suffix.lower() not in TABLE_SUFFIXES:
        return sport
    return sport_on(apparatus) or sport or "other"


def read_book(task: BookTask) -> Iterator[float | Reading]:
    """Yield the share of the book that is done, page by page, and then the reading."""
    suffix = task.path.suffix.lower()
    if suffix == ".pdf":
        from aqa_pipeline.annotation.books.pdf.reader import read_pdf  # slow to import

        yield from read_pdf(task.path, task.pages, task.sport, dict(task.icons))
    elif suffix in TABLE_SUFFIXES:
        yield read_table(task.path, task.sport)
    elif suffix == ".json":
        yield read_finegym_scores(task.path)
    else:
        raise AqaError(f"{task.path}: not a kind of result book that is known. Save it as PDF, CSV or XLSX.")
