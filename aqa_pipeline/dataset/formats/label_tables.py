"""Tables and lists of labels, pairs or elements, told apart by their contents."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

from aqa_pipeline.base import limits
from aqa_pipeline.base.apparatus import RHYTHMIC
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import read_text
from aqa_pipeline.base.tables import Row, read_rows
from aqa_pipeline.base.values import keyword, parse_number
from aqa_pipeline.dataset.schema import SPLIT_SYNONYMS, SPLITS, Findings, Kind, Placed

HEADINGS = {"video_name": "clip_id", "difficulty_score": "d", "execution_score": "e", "total_score": "total"}
# In a list that `export` wrote, this column has the clip's id, and all text is percent-encoded.
EXPORTED_ID = "aqa_clip_id"
_EXPORTED_NOTHING = "nan"

_FIRST_HEADINGS = {"video_name", "clip_id", "id", "name", "video", "better"}
_HEADER_WITHIN_LINES = 50
_RG = ("clip_id", "d", "e", "total", "penalty", "video_length")
_FISV = ("clip_id", "tes", "pcs", "penalty")

Line = tuple[int, list[str]]  # its number, and its values


def lines_of(path: Path) -> list[tuple[int, str]]:
    """Numbered lines, without empty ones and comments."""
    text = read_text(path)
    if text.count("\n") > limits.TABLE_ROWS:
        raise AqaError(f"{path}: past the limit of {limits.TABLE_ROWS:,} lines. Split it into smaller files.")
    lines = enumerate((line.strip().strip("\ufeff\u200b\x1a") for line in text.split("\n")), start=1)
    return [(number, line) for number, line in lines if line and not line.startswith("# ")]


def read_plain_list(path: Path, clip_ids: Container[str], findings: Findings) -> list[Row]:
    """Rows under the list's header, or under the one that its shape implies. `clip_ids` tells ids from numbers."""
    lines = [(number, [line] if line in clip_ids else line.split()) for number, line in lines_of(path)]
    if not lines:
        return []
    header = next((line for line in lines[:_HEADER_WITHIN_LINES] if keyword(line[1][0]) in _FIRST_HEADINGS), None)
    if header:
        words = [keyword(word) for word in header[1]]
        headings = ["better" if words[0] == "better" else "clip_id", *(HEADINGS.get(word, word) for word in words[1:])]
        lines = [line for line in lines if line[0] > header[0] and line[1] != header[1]]
    else:
        headings = list(_implied_headings(path, lines, clip_ids))
    rows = []
    for number, values in lines:
        if len(values) == len(headings):
            rows.append(Row(str(path), number, _cells(dict(zip(headings, values, strict=True)))))
        else:
            findings.fail(
                "bad_row",
                f"{path}, row {number}: it has {len(values)} values, not {len(headings)} "
                f"({' '.join(headings):.80}). Correct the line.",
            )
    return rows


def exported_cell(value: object) -> str:
    """A value as one word of a list."""
    if not isinstance(value, str):
        return _EXPORTED_NOTHING if value is None else str(value)
    return "%6Ean" if value == _EXPORTED_NOTHING else quote(value, safe="")


def _cells(cells: dict[str, str]) -> dict[str, str]:
    if EXPORTED_ID in cells:
        cells = {column: "" if text == _EXPORTED_NOTHING else unquote(text) for column, text in cells.items()}
        cells["clip_id"] = cells.pop(EXPORTED_ID)
    elif "tes" in cells:
        cells.setdefault("apparatus", "SKATING")
    elif (prefix := cells.get("clip_id", "").split("_")[0].upper()) in RHYTHMIC:
        cells.setdefault("apparatus", prefix)
    cells.pop("video_length", None)
    return cells


def _implied_headings(path: Path, lines: list[Line], clip_ids: Container[str]) -> tuple[str, ...]:
    width = Counter(len(values) for _, values in lines).most_common(1)[0][0]
    usual = [values for _, values in lines if len(values) == width]
    numeric = [numbers for values in usual if (numbers := _numbers(values[1:]))]
    mostly_numbers = len(numeric) > len(usual) / 2
    if width == 1:
        return ("clip_id",)
    if width == 2:
        second_is_a_clip = sum(values[1] in clip_ids for values in usual) > len(usual) / 2
        return ("clip_id", "total") if mostly_numbers and not second_is_a_clip else ("better", "worse")
    if mostly_numbers and width == len(_FISV):
        # Fis-V's last number is a deduction. One that exceeds both scores is their total.
        return _RG[:width] if sum(last > max(d, e) for d, e, last in numeric) > len(numeric) / 2 else _FISV
    if mostly_numbers and width <= len(_RG):
        return _RG[:width]
    raise AqaError(
        f"{path}: not a list of scores, pairs or clips that is known. Save it as CSV with a header: "
        "clip_id and any of d, e, penalty, total and split; or better and worse."
    )


def _numbers(values: list[str]) -> list[float] | None:
    try:
        return [parse_number(value) for value in values]
    except ValueError:
        return None


def has_table_header(path: Path) -> bool:
    """Whether a text file is CSV or TSV under one of our own headers, whatever its suffix."""
    return any(
        len(cells := re.split(r"[,;\t|]", line)) > 1 and {"clip_id", "better"} & {keyword(cell) for cell in cells}
        for _, line in lines_of(path)[:_HEADER_WITHIN_LINES]
    )


TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx"}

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
    if path.suffix.lower() in TABLE_SUFFIXES or has_table_header(path):
        rows = read_rows(path, (_KEY,), _ALIASES)
    else:
        rows = read_plain_list(path, clip_ids, findings)
    if rows and keyword(rows[0].headings.get(_KEY, "")) == "better":
        require_columns(rows, "worse")
    named = _named_by_file(path)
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


def _named_by_file(path: Path) -> dict[str, str]:
    """`train.txt` names a split, and `test_split2.txt` a fold too."""
    name = path.stem.casefold()
    splits = {SPLIT_SYNONYMS.get(word, word) for word in re.findall("[a-z]+", name)} & set(SPLITS)
    if len(splits) != 1:
        return {}
    fold = re.search(r"(?:split|fold)[_ -]?(\d+)", name)
    return {"split": splits.pop()} | ({"fold": fold[1]} if fold else {})
