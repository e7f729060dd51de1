"""The label files of GDLT's and FineGym-AQA's layouts. What a layout has no place for goes in CSV beside it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from aqa_pipeline.base.files import write_bytes, write_json
from aqa_pipeline.base.tables import write_rows
from aqa_pipeline.dataset.formats.finegym_json import annotations_of
from aqa_pipeline.dataset.formats.label_tables import EXPORTED_ID, exported_cell
from aqa_pipeline.dataset.hdf5 import Contents

# GDLT's loader takes the first four by position, and ignores the rest.
_GDLT_COLUMNS = {"d": "Difficulty_Score", "e": "Execution_Score", "total": "Total_Score", "penalty": "Penalty"}


@dataclass(frozen=True)
class Export:
    contents: Contents
    stems: Mapping[str, str]  # of each clip's .npy file
    folder: Path
    license: str | None

    def write_csv(self, *names: str) -> list[str]:
        """Those of the named tables that have rows."""
        tables = {name: table for name, table in self.contents.tables.items() if name in names}
        for name, table in tables.items():
            write_rows(self.folder / f"{name}.csv", list(table.columns), self.contents.cells(name))
        return [f"{name}.csv" for name in tables]


def write_gdlt(export: Export) -> list[str]:
    labels = export.contents.labels
    columns = [*_GDLT_COLUMNS, *(column for column in labels.columns if column not in _GDLT_COLUMNS)]
    headings = _GDLT_COLUMNS | {"clip_id": EXPORTED_ID}
    names = []
    for split in sorted(set(labels["split"])):
        lines = [["Video_Name", *(headings.get(column, column) for column in columns)]]
        lines += [
            [export.stems[label["clip_id"]], *(exported_cell(label.get(column)) for column in columns)]
            for label in export.contents.cells("labels")
            if label.get("split", "") == split
        ]
        names.append(f"{split or 'unsplit'!s}.txt")
        write_bytes(export.folder / names[-1], "".join("\t".join(line) + "\n" for line in lines).encode())
    return names + export.write_csv("pairs", "elements")


def write_finegym(export: Export) -> list[str]:
    write_json(export.folder / "annotations.json", annotations_of(export.contents))
    return ["annotations.json", *export.write_csv("pairs")]
