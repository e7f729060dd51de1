"""XLSX workbooks as grids of text."""

import zipfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import check_size

_LAST_ROW = 2**20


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
        with closing(load_workbook(path, read_only=True, data_only=True)) as workbook:
            return {sheet.title: _grid_of(path, sheet) for sheet in workbook.worksheets}
    except (zipfile.BadZipFile, KeyError, ValueError, ParseError) as error:
        raise AqaError(f"{path}: not a readable XLSX workbook ({error}). Save it again as XLSX or CSV.") from error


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
        grid.append([_text_of(value) for value in row[: filled[-1] + 1]] if filled else [])
    return grid


def _text_of(value: object) -> str:
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)
