"""Label lists as research code has them: a line per item, white space between values, seldom a header.

GDLT reads RG's in this form, and Fis-V, BEST and EPIC-Skills publish theirs so.
"""

import re
from collections import Counter
from collections.abc import Container
from pathlib import Path
from urllib.parse import quote, unquote

from aqa_pipeline.base import limits, scoring
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import read_text, write_bytes
from aqa_pipeline.base.tables import Row
from aqa_pipeline.base.values import keyword, parse_number
from aqa_pipeline.dataset.formats import Export
from aqa_pipeline.dataset.schema import Findings

HEADINGS = {"video_name": "clip_id", "difficulty_score": "d", "execution_score": "e", "total_score": "total"}
# In a list that `export` wrote, this column has the clip's id, and all text is percent-encoded.
_EXPORTED_ID = "aqa_clip_id"
_EXPORTED_NOTHING = "nan"

# GDLT's loader takes the first four by position, and ignores the rest.
_GDLT_COLUMNS = {"d": "Difficulty_Score", "e": "Execution_Score", "total": "Total_Score", "penalty": "Penalty"}
_FIRST_HEADINGS = {"video_name", "clip_id", "id", "name", "video", "better"}
_HEADER_WITHIN_LINES = 50
_RG = ("clip_id", "d", "e", "total", "penalty", "video_length")
_FISV = ("clip_id", "tes", "pcs", "penalty")

Line = tuple[int, list[str]]  # its number, and its values


def write_gdlt(export: Export) -> list[str]:
    labels = export.contents.labels
    columns = [*_GDLT_COLUMNS, *(column for column in labels.columns if column not in _GDLT_COLUMNS)]
    headings = _GDLT_COLUMNS | {"clip_id": _EXPORTED_ID}
    names = []
    for split in sorted(set(labels["split"])):
        lines = [["Video_Name", *(headings.get(column, column) for column in columns)]]
        lines += [
            [export.stems[label["clip_id"]], *(_exported_cell(label.get(column)) for column in columns)]
            for label in export.contents.cells("labels")
            if label.get("split", "") == split
        ]
        names.append(f"{split or 'unsplit'!s}.txt")
        write_bytes(export.folder / names[-1], "".join("\t".join(line) + "\n" for line in lines).encode())
    return names + export.write_csv("pairs", "elements")


def gdlt_name(clip_id: str, apparatus: str) -> str:
    """GDLT's loader picks an apparatus by the word before a name's first underscore, as in Ball_001."""
    word = apparatus.capitalize() if scoring.sport_on(apparatus) == "rhythmic" else apparatus
    prefix = f"{word.replace('_', '-')}_" if word else ""
    return clip_id if clip_id.startswith(prefix) else prefix + clip_id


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


def _exported_cell(value: object) -> str:
    """A value as one word of a list."""
    if not isinstance(value, str):
        return _EXPORTED_NOTHING if value is None else str(value)
    return "%6Ean" if value == _EXPORTED_NOTHING else quote(value, safe="")


def _cells(cells: dict[str, str]) -> dict[str, str]:
    if _EXPORTED_ID in cells:
        cells = {column: "" if text == _EXPORTED_NOTHING else unquote(text) for column, text in cells.items()}
        cells["clip_id"] = cells.pop(_EXPORTED_ID)
    elif "tes" in cells:
        cells.setdefault("apparatus", "SKATING")
    elif scoring.sport_on(prefix := cells.get("clip_id", "").split("_")[0].upper()) == "rhythmic":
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
