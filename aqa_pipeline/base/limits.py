"""Limits on input, each far above real use. docs/limits.md lists them."""

from pathlib import Path

from aqa_pipeline.base.errors import AqaError

MIB = 1024 * 1024

MANIFEST_BYTES = 8 * MIB
MANIFEST_VALUES = 1_000_000  # counted with aliases expanded
NESTING_DEPTH = 32
TABLE_BYTES = 128 * MIB  # for XLSX, unpacked
TABLE_ROWS = 1_000_000
TABLE_COLUMNS = 256
JSON_BYTES = 128 * MIB
BOOK_BYTES = 512 * MIB
BOOK_PAGES = 5_000
FRAME_PIXELS = 8192 * 4320
ID_LENGTH = 200


def too_many_rows(path: Path) -> AqaError:
    return AqaError(f"{path}: past the limit of {TABLE_ROWS:,} rows. Split it into smaller files.")


def too_many_columns(path: Path) -> AqaError:
    return AqaError(f"{path}: past the limit of {TABLE_COLUMNS} columns. Delete those not needed, empty ones too.")
