"""Writing a table over one that a person has edited."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_sha256, write_bytes
from aqa_pipeline.base.tables import Row, write_rows

Cells = Mapping[str, object]


def file_stamp(path: Path) -> tuple[int, ...] | None:
    """Changes whenever the file is saved."""
    status = path.stat() if path.is_file() else None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else None


def unless_saved_since(stamp: tuple[int, ...] | None, path: Path, rows: Iterable[Cells]) -> Iterator[Cells]:
    """The rows, and at the last moment before they are written, a check that no newer file would be lost."""
    yield from rows
    if file_stamp(path) != stamp:
        raise AqaError(f"{path} was saved while it was being renewed, so it has been left alone. Try again.")


def with_unheaded_in_note(row: Row) -> Row:
    """Text typed beside the table needs a column, or it would not be written again."""
    if not row.unheaded:
        return row
    return replace(row, cells=row.cells | {"note": " | ".join(filter(None, (row.cells.get("note"), *row.unheaded)))})


def rewrite_table(path: Path, columns: Sequence[str], rows: Iterable[Cells], read: Sequence[Row], copies: Path) -> None:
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
