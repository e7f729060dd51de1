"""An element's difficulty value, where only its code is given."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.fields import Apparatus, Number
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.tables import read_rows

DifficultyTable = Mapping[tuple[str, str], float]  # by apparatus ('' for any) and code

_DECIMAL_CODE = re.compile(r"(\d+)(?:[.,](\d+))?")


class _Entry(Record):
    code: str
    dv: Number = Field(ge=0)
    apparatus: Apparatus = ""


def read_difficulty_table(path: Path) -> DifficultyTable:
    values: dict[tuple[str, str], float] = {}
    for row in read_rows(path, ("code", "dv")):
        entry = row.parse(_Entry)
        if values.setdefault((entry.apparatus, code_key(entry.code)), entry.dv) != entry.dv:
            raise AqaError(f"{row.place}: the code {entry.code} has another value above. Keep one, or name apparatus.")
    return values


def difficulty_value(code: str, apparatus: str, table: DifficultyTable) -> float | None:
    """The user's value; else a vault's code itself, or another code's first decimal digit in tenths."""
    key = code_key(code)
    for place in (apparatus, ""):
        if (place, key) in table:
            return table[place, key]
    if not _DECIMAL_CODE.fullmatch(key):
        return None
    if apparatus == "VT":
        return float(key) if 0 < float(key) <= 10 else None
    return int(key.partition(".")[2][:1] or 0) / 10 or None


def code_key(code: str) -> str:
    """The form in which codes are compared: a spreadsheet turns 1.210 into 1.21, or into 1,21."""
    if decimal := _DECIMAL_CODE.fullmatch(code):
        return f"{decimal[1].lstrip('0') or 0}.{(decimal[2] or '').rstrip('0') or 0}"
    return code.upper()
