"""XLSX workbooks as grids of text."""

import zipfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from xml.etree.ElementTree import ParseError

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import check_size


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
            grids = {}
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # some programs state a size that is wrong
                rows = sheet.iter_rows(values_only=True)
                grids[sheet.title] = [[_text_of(value) for value in row[: limits.TABLE_COLUMNS + 1]] for row in rows]
            return grids
    except (zipfile.BadZipFile, KeyError, ValueError, ParseError) as error:
        raise AqaError(f"{path}: not a readable XLSX workbook ({error}). Save it again as XLSX or CSV.") from error


def _text_of(value: object) -> str:
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)
