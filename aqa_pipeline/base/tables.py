"""The one reader and writer of tables: CSV and XLSX as people save them."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import ParseError

from pydantic import BaseModel, ValidationError

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import check_size, read_text, write_bytes
from aqa_pipeline.base.scoring import VALUES
from aqa_pipeline.base.values import clean_text, keyword

Model = TypeVar("Model", bound=BaseModel)

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_LAST_ROW = 2**20  # of a spreadsheet
# A spreadsheet would run such text as a formula; an apostrophe before it keeps it text.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


@dataclass(frozen=True)
class Row:
    """One row's text by column; headings are in the form that `keyword` gives."""

    source: str
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]
    surplus: bool = False  # it has text beyond the last heading
    headings: Mapping[str, str] = field(default_factory=dict)  # each column's heading as typed
    unheaded: tuple[str, ...] = ()  # text under an empty heading, or beyond the last

    @property
    def place(self) -> str:
        return f"{self.source}, row {self.number}"

    def parse(self, model: type[Model]) -> Model:
        """The row as a record; an empty cell takes the field's default."""
        if self.surplus:
            raise AqaError(
                f"{self.place}: there are more cells than headings. Put quotes around a value with a comma in it, "
                "and write a decimal comma as a point."
            )
        try:
            return model.model_validate({column: text for column, text in self.cells.items() if text})
        except ValidationError as error:
            raise AqaError(f"{self.place}: {describe_invalid(error)}") from error


def read_rows(path: Path, required: Collection[str], aliases: Mapping[str, str] | None = None) -> list[Row]:
    """The rows under the first line that has the `required` headings. `aliases` maps other headings to ours."""
    if path.suffix.lower() == ".xlsx":
        grids = {f"{path}, sheet '{name}'": grid for name, grid in read_sheets(path).items()}
    else:
        grids = {str(path): _csv_grid(path, required, aliases or {})}
    rows: list[Row] = []
    missing = []
    for source, grid in grids.items():
        index, headings = _likeliest_header(grid, required, aliases or {})
        if len(headings) > limits.TABLE_COLUMNS:
            raise limits.too_many_columns(path)
        missing.append([column for column in required if column not in headings])
        if not missing[-1]:
            rows += _rows_under(source, grid, index, headings)
    if all(missing):
        fewest = min(missing or [list(required)], key=len)
        raise AqaError(f"{path}: no column named {', '.join(fewest)}. The header row needs: {', '.join(required)}.")
    return rows


def read_records(path: Path, model: type[Model]) -> list[Model]:
    """Every row as a record. To go on past a bad row, use `read_rows` and `Row.parse`."""
    required = [name for name, column in model.model_fields.items() if column.is_required()]
    return [row.parse(model) for row in read_rows(path, required or list(model.model_fields)[:1])]


def write_rows(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]], *, for_excel: bool = False
) -> None:
    """Write CSV atomically."""
    write_bytes(path, csv_bytes(columns, rows, for_excel=for_excel))


def csv_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, object]], *, for_excel: bool = False) -> bytes:
    """Excel needs a byte-order mark to take it for UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([_cell_for(column) for column in columns])
    writer.writerows([_cell_for(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig" if for_excel else "utf-8")


def write_records(path: Path, model: type[Model], records: Iterable[Model]) -> None:
    write_rows(path, list(model.model_fields), map(vars, records))


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    from openpyxl import load_workbook  # slow to import, and most projects have no workbook

    check_size(path, limits.TABLE_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.TABLE_BYTES:
                raise AqaError(
                    f"{path}: unpacked, it is past the limit of {limits.TABLE_BYTES // limits.MIB} MiB. "
                    "Split it into smaller files."
                )
            sheets = (name for name in archive.namelist() if re.search(r"worksheets/[^/]+\.xml$", name))
            if any(_filled_rows(archive.read(name)) > limits.TABLE_ROWS for name in sheets):
                raise limits.too_many_rows(path)
        with closing(load_workbook(path, read_only=True, data_only=True)) as workbook:
            return {sheet.title: _grid_of(path, sheet) for sheet in workbook.worksheets}
    except (zipfile.BadZipFile, KeyError, ValueError, ParseError) as error:
        raise AqaError(f"{path}: not a readable XLSX workbook ({error}). Save it again as XLSX or CSV.") from error


def _filled_rows(sheet: bytes) -> int:
    """As far as its last value. Counting tags is a hundred times as quick as parsing them."""
    prefix = found[1] if (found := re.search(rb"<(\w+:|)sheetData", sheet)) else b""
    last = max(sheet.rfind(b"</%bv>" % prefix), sheet.rfind(b"</%bis>" % prefix))
    return sheet.count(b"</%brow>" % prefix, 0, last) + 1 if last >= 0 else 0


def _grid_of(path: Path, sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs state a size that is wrong
    grid = []
    for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        # Formatting alone makes cells, as far as a spreadsheet's last row and column.
        filled = [position for position, value in enumerate(row) if value is not None]
        if number > (limits.TABLE_ROWS if filled else _LAST_ROW):
            raise limits.too_many_rows(path)
        if filled and filled[-1] >= limits.TABLE_COLUMNS:
            raise limits.too_many_columns(path)
        grid.append([_workbook_text(value) for value in row[: filled[-1] + 1]] if filled else [])
    return grid


def _workbook_text(value: object) -> str:
    if isinstance(value, datetime) and value.year <= 1900:  # a time past 24 hours, in a format without days
        value = value - datetime(1899, 12, 31)
    if isinstance(value, timedelta) and value >= timedelta(0):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)


def _csv_grid(path: Path, required: Collection[str], aliases: Mapping[str, str]) -> list[list[str]]:
    text = read_text(path)
    if text.count("\n") > limits.TABLE_ROWS:
        raise limits.too_many_rows(path)
    top = text[: 64 * 1024]

    def headings_found(delimiter: str) -> tuple[int, int]:
        lines = csv.reader(io.StringIO(top), delimiter=delimiter)
        headings = _likeliest_header(lines, required, aliases)[1]
        return len(set(required) & set(headings)), len(headings)

    delimiter = max(_DELIMITERS, key=headings_found)
    # Counting is quick, and refuses a very wide file before its cells are built. Quoted text may hold delimiters.
    if any(line.count(delimiter) > 16 * limits.TABLE_COLUMNS for line in text.split("\n")):
        raise limits.too_many_columns(path)
    # The empty line added here comes back as an empty row, unless an open quote has swallowed it.
    grid: list[list[str]] = []
    with suppress(csv.Error):  # a cell past the csv module's size limit
        grid.extend(csv.reader(io.StringIO(f"{text}\n\n"), delimiter=delimiter, skipinitialspace=True))
        if not grid.pop():
            return grid
    raise AqaError(f"{path}, row {len(grid) + 1}: a quote is not closed, or a cell is too long. Mend it there.")


def _likeliest_header(
    grid: Iterable[list[str]], required: Collection[str], aliases: Mapping[str, str]
) -> tuple[int, list[str]]:
    lines = [[aliases.get(word, word) for word in map(keyword, cells)] for cells in islice(grid, _HEADER_WITHIN_ROWS)]
    return max(enumerate(lines), key=lambda line: len(set(required) & set(line[1])), default=(0, []))


def _rows_under(source: str, grid: list[list[str]], index: int, headings: list[str]) -> Iterator[Row]:
    named = [heading for heading in headings if heading]
    if twice := sorted({heading for heading in named if named.count(heading) > 1}):
        raise AqaError(f"{source}, row {index + 1}: two columns are named {twice[0]}. Rename or delete one.")
    typed = {heading: _text_of(cell) for heading, cell in zip(headings, grid[index], strict=True) if heading}
    unnamed = [position for position, heading in enumerate(headings) if not heading]
    usual_width = max(len(headings), min((len(cells) for cells in grid[index + 1 :] if any(cells)), default=0))
    for number, cells in enumerate(grid[index + 1 :], start=index + 2):
        texts = [cell and _text_of(cell) for cell in cells]
        if any(texts) and cells != grid[index]:
            texts += [""] * (len(headings) - len(texts))
            by_column = dict(zip(headings, texts, strict=False))
            by_column.pop("", None)
            beyond = texts[len(headings) :]
            unheaded = tuple(filter(None, [*(texts[position] for position in unnamed), *beyond]))
            surplus = any(beyond) or (len(cells) > usual_width and _splits_a_score(headings, texts))
            yield Row(source, number, by_column, surplus, typed, unheaded)


def _splits_a_score(headings: list[str], texts: list[str]) -> bool:
    """13,5 without quotes is two cells, and may push only an empty one past the last heading."""
    neighbours = zip(headings, pairwise(texts), strict=False)
    return any(heading in VALUES and whole.isdecimal() and rest.isdecimal() for heading, (whole, rest) in neighbours)


def _text_of(cell: str) -> str:
    text = clean_text(cell)
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _cell_for(value: object) -> object:
    if value is None or value == "":
        return ""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    if isinstance(value, float):
        return "" if value != value else round(float(value), 6)
    return value
