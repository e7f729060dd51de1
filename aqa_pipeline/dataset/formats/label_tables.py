"""Tables and lists of labels, pairs or elements, told apart by their contents."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.tables import Row, read_rows
from aqa_pipeline.base.values import keyword
from aqa_pipeline.dataset.formats.gdlt import HEADINGS, has_table_header, read_plain_list
from aqa_pipeline.dataset.schema import SPLIT_SYNONYMS, SPLITS, Findings, Kind, Placed

TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".parquet"}

_KEY = "clip_id or better"  # one of them marks the header row
_ALIASES = (
    HEADINGS
    | dict.fromkeys(("clip_id", "clipid", "video_name", "better"), _KEY)
    | {"start_time": "start", "end_time": "end"}
)
# These stand in for our own headings only in a table that lacks ours.
_STAND_INS = {
    "d": ("tes", "difficulty", "diff", "d_score"),
    "e": ("pcs", "execution", "e_score"),
    "penalty": ("deduction", "deductions", "nd"),
    "total": ("score",),
}
_NOT_AVAILABLE = {"nan", "na", "n/a", "#n/a", "null", "none", "-"}
_MAY_BE_UNKNOWN = {"d", "e", "penalty", "bonus", "total", "dv", "attempt", "day", "page", "start", "end", "fold"}


def label_files_in(path: Path) -> list[Path]:
    """A file itself, or a folder's files that may hold labels."""
    if not path.is_dir():
        return [path]
    files = (file for file in path.iterdir() if not file.name.startswith((".", "~")))
    return sorted(file for file in files if file.suffix.lower() in {*TABLE_SUFFIXES, ".txt", ".json"})


def read_label_table(path: Path, clip_ids: Container[str], findings: Findings) -> list[Row]:
    """Rows that have `clip_id`, or `better` and `worse`. The file's name gives a split and fold that they lack."""
    if path.suffix.lower() == ".parquet":
        rows = _parquet_rows(path)
    elif path.suffix.lower() in TABLE_SUFFIXES or has_table_header(path):
        rows = read_rows(path, (_KEY,), _ALIASES)
    else:
        rows = read_plain_list(path, clip_ids, findings)
    if rows and keyword(rows[0].headings.get(_KEY, "")) == "better":
        require_columns(rows, "worse")
    named = named_by_file(path)
    if rows and "worse" not in rows[0].cells:
        named.pop("fold", None)
    return [replace(row, cells=named | _in_our_words(row.cells)) for row in rows]


def parse_all(rows: Iterable[Row], model: type[Kind], findings: Findings) -> list[Placed[Kind]]:
    """A row that cannot be read fails by itself."""
    parsed = []
    for row in rows:
        try:
            parsed.append(Placed(row.parse(model), row.place))
        except AqaError as error:
            findings.fail("bad_row", error, row.cells.get("clip_id", ""))
    return parsed


def require_columns(rows: Sequence[Row], *columns: str) -> None:
    if rows and (missing := [column for column in columns if column not in rows[0].cells]):
        raise AqaError(f"{rows[0].source}: no column named {', '.join(missing)}. Add it to the header row.")


def _parquet_rows(path: Path) -> list[Row]:
    from aqa_pipeline.dataset.formats.huggingface import read_parquet  # it loads pyarrow and pandas

    rows = []
    for number, cells in enumerate(read_parquet(path), start=1):
        headings = {_ALIASES.get(word := keyword(heading), word): heading for heading in cells}
        rows.append(Row(str(path), number, {ours: cells[typed] for ours, typed in headings.items()}, headings=headings))
    require_columns(rows, _KEY)
    return rows


def _in_our_words(cells: dict[str, str]) -> dict[str, str]:
    ours = {
        other: column
        for column, others in _STAND_INS.items()
        if column not in cells and (other := next((other for other in others if other in cells), None))
    }
    ours[_KEY] = "better" if "worse" in cells else "clip_id"
    if "score_id" in cells and "score_status" not in cells:  # as in scores.csv
        ours["status"] = "score_status"
    renamed = ((ours.get(column, column), text) for column, text in cells.items())
    return {
        column: "" if column in _MAY_BE_UNKNOWN and text.casefold() in _NOT_AVAILABLE else text
        for column, text in renamed
    }


def named_by_file(path: Path) -> dict[str, str]:
    """`train.txt` names a split, and `test_split2.txt` a fold too."""
    name = path.stem.casefold()
    splits = {SPLIT_SYNONYMS.get(word, word) for word in re.findall("[a-z]+", name)} & set(SPLITS)
    if len(splits) != 1:
        return {}
    fold = re.search(r"(?:split|fold)[_ -]?(\d+)", name)
    return {"split": splits.pop()} | ({"fold": fold[1]} if fold else {})
