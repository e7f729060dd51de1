"""The Hugging Face layout: a folder of Parquet files for each table, by split, and a dataset card."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import write_bytes
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.dataset.formats import Export
from aqa_pipeline.dataset.formats.npy import FEATURES_FOLDER, FILE_COLUMN, ExportIndex
from aqa_pipeline.dataset.hdf5 import ClipFeatures, FeatureFile
from aqa_pipeline.dataset.schema import COLUMN_TYPES, TABLES, WHOLE_NUMBERS
from aqa_pipeline.dataset.summary import describe, render, review_sentences, score_ranges

_HUB_SPLITS = {"train": "train", "val": "validation", "test": "test", "": "unsplit"}
_ARROW_TYPES = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}
_ARRAYS = {"features": pa.float32(), "segment_times": pa.float64(), "mirrored_features": pa.float32()}
_ARRAY_MEANINGS = {
    "features": "The clip's features: segments by channels",
    "segment_times": "Each segment's start and end, in seconds of the clip; NaN where unknown",
    "mirrored_features": "The features of the mirrored clip, for training only",
}
_FILE_MEANING = "The clip's features: a NumPy array of float32, segments by channels"
_ROW_GROUP_BYTES = 16 * limits.MIB  # what a reader must unpack to get at one clip
_ROW_GROUPS_A_FILE = 32
_SPDX_IDS = (
    "MIT Apache-2.0 BSD-2-Clause BSD-3-Clause GPL-2.0 GPL-3.0 LGPL-2.1 LGPL-3.0 AGPL-3.0 MPL-2.0 Unlicense CC0-1.0 "
    "CC-BY-2.0 CC-BY-2.5 CC-BY-3.0 CC-BY-4.0 CC-BY-SA-3.0 CC-BY-SA-4.0 CC-BY-ND-4.0 CC-BY-NC-2.0 CC-BY-NC-3.0 "
    "CC-BY-NC-4.0 CC-BY-NC-ND-3.0 CC-BY-NC-ND-4.0 CC-BY-NC-SA-2.0 CC-BY-NC-SA-3.0 CC-BY-NC-SA-4.0 "
    "CDLA-Permissive-1.0 CDLA-Permissive-2.0 CDLA-Sharing-1.0"
)
_LICENCES = {spdx.lower(): spdx for spdx in _SPDX_IDS.split()}  # by the Hub's id
_LICENCES |= {"odbl": "ODbL-1.0", "odc-by": "ODC-By-1.0", "pddl": "PDDL-1.0"}
_LICENCE_WORDS = {  # applied in order, so that a licence's name, id and address come to the same letters
    r"https?://(www\.)?|\.org/(licenses|publicdomain)|/(deed|legalcode).*": "",
    r"\b(the|licen[sc]e|version|international|universal)\b": "",
    r"creative ?commons": "cc",
    "attribution": "by",
    "non.?commercial": "nc",
    "share.?alike": "sa",
    r"no.?deriv\w*": "nd",
    "zero": "0",
    r"v(?=\d)|\W|_": "",
}


def write_huggingface(export: Export) -> list[str]:
    files = write_parquet(export, with_arrays=export.features is not None)
    write_card(export, files, meanings(export, with_arrays=export.features is not None))
    return [name for splits in files.values() for names in splits.values() for name in names]


def write_parquet(export: Export, *, with_arrays: bool = False) -> dict[str, dict[str, list[str]]]:
    """The names of the files, by table and split. The labels hold the features, or name their .npy files."""
    contents = export.contents
    split_of = dict(zip(contents.labels["clip_id"], contents.labels["split"], strict=True))
    files: dict[str, dict[str, list[str]]] = {}
    for name, table in contents.tables.items():
        if name == "labels" and export.features and not with_arrays:
            table = table.assign(**{FILE_COLUMN: [f"{FEATURES_FOLDER}/{export.stems[id]}.npy" for id in split_of]})
        splits = table["clip_id"].map(split_of) if name == "elements" else table["split"]
        (export.folder / name).mkdir()
        for split, hub_split in _HUB_SPLITS.items():
            if len(rows := table[splits == split]):
                groups = _arrow(rows, export.features if with_arrays and name == "labels" else None)
                files.setdefault(name, {})[hub_split] = _write_files(export.folder, f"{name}/{hub_split}", groups)
    return files


def meanings(export: Export, *, with_arrays: bool = False) -> dict[str, dict[str, str]]:
    """What each column of the Parquet files means, by table."""
    tables = {
        name: {column: field.description or "" for column, field in TABLES[name].model_fields.items()}
        for name in export.contents.tables
    }
    if export.features and with_arrays:
        tables["labels"] |= {name: _ARRAY_MEANINGS[name] for name in _arrays_in(export.features)}
    elif export.features:
        tables["labels"][FILE_COLUMN] = _FILE_MEANING
    return tables


def write_card(
    export: Export, files: Mapping[str, Mapping[str, list[str]]], columns: dict[str, dict[str, str]]
) -> None:
    contents = export.contents

    def config(name: str, table: str) -> dict[str, Any]:
        splits = [{"split": split, "path": f"{table}/{split}-*.parquet"} for split in files[table]]
        return {"config_name": name, "data_files": splits}

    hub_id = hub_licence(export.license)
    header: dict[str, Any] = {"pretty_name": contents.attributes.get("name") or "dataset", "license": hub_id}
    if hub_id == "other":
        header["license_name"] = re.sub(r"[^a-z0-9.]+", "-", str(export.license).lower()).strip("-.")[:60] or "other"
    header["tags"] = ["action-quality-assessment"]
    header["configs"] = [
        config("default", "labels"),
        config("labels", "labels") | {"columns": list(TABLES["labels"].model_fields)},
        *(config(table, table) for table in files if table != "labels"),
    ]
    card = render(
        "card.md",
        header=yaml.safe_dump(header, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120),
        name=header["pretty_name"],
        export=export,
        labels=contents.labels,
        ranges=score_ranges(contents.labels),
        facts=describe(contents),
        review=review_sentences(contents.labels, json.loads(contents.attributes.get("review", "{}"))),
        left_out=json.loads(contents.attributes.get("left_out", "{}")),
        recipe=contents.recipe,
        meanings=columns,
        first_split=next(iter(files["labels"])),
    )
    write_bytes(export.folder / "README.md", card.encode())


def hub_licence(text: str | None) -> str:
    """'CC BY 4.0', its long name and its address all give 'cc-by-4.0'. What the Hub does not list is 'other'."""
    if not text or text.lower() == "unknown":
        return "unknown"
    typed = _licence_key(text)
    spellings = ((hub_id, _licence_key(name)) for hub_id, spdx in _LICENCES.items() for name in (hub_id, spdx))
    return next((hub_id for hub_id, key in spellings if key in (typed, f"{typed}0", f"{typed}10")), "other")


def licence_url(text: str | None) -> str | None:
    spdx = _LICENCES.get(hub_licence(text))
    return spdx and f"https://spdx.org/licenses/{spdx}.html"


class ParquetFeatures:
    """The features in an export's Parquet files, for `import`."""

    def __init__(self, folder: Path, index: ExportIndex) -> None:
        self.recipe, self.attributes = index.recipe, index.attributes
        self._places: dict[str, tuple[Path, int, int]] = {}
        self._unpacked: dict[str, tuple[tuple[Path, int], pa.Table]] = {}  # the last row group of each split
        for path in (folder / name for name in index.label_files if name.endswith(".parquet")):
            with _opened(path) as file:
                for group in range(file.num_row_groups) if "features" in file.schema_arrow.names else ():
                    ids = file.read_row_group(group, ["clip_id"])["clip_id"].to_pylist()
                    self._places |= {clip_id: (path, group, row) for row, clip_id in enumerate(ids)}

    def clip_ids(self) -> list[str]:
        return list(self._places)

    def clip(self, clip_id: str) -> ClipFeatures:
        path, group, row = self._places[clip_id]
        split = path.stem.partition("-")[0]
        if self._unpacked.get(split, (None,))[0] != (path, group):
            with _opened(path) as file:
                self._unpacked[split] = (path, group), file.read_row_group(group)
        table = self._unpacked[split][1]
        cells = (table[name][row].values if name in table.column_names else None for name in _ARRAYS)
        features, times, mirrored = (
            None if cell is None else cell.flatten().to_numpy().reshape(len(cell), -1) for cell in cells
        )
        if features is None or times is None:
            raise AqaError(f"{path}: the row of '{clip_id}' has no features. Fetch the file again.")
        return ClipFeatures(clip_id, features, times, mirrored)


def read_parquet(path: Path) -> list[dict[str, str]]:
    """Each row's cells as text, as any other table gives them, without the columns that hold arrays."""
    with _opened(path) as file:
        if file.metadata.num_rows > limits.TABLE_ROWS:
            raise limits.too_many_rows(path)
        plain = [column.name for column in file.schema_arrow if not pa.types.is_nested(column.type)]
        rows = file.read(plain).to_pylist()
    return [{column: "" if value is None else str(value) for column, value in row.items()} for row in rows]


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as raw:
            yield pq.ParquetFile(raw)
    except (OSError, pa.ArrowException) as error:
        raise AqaError(f"{path}: not a readable Parquet file ({error}). Fetch or copy it again.") from error


def _licence_key(text: str) -> str:
    key = text.lower()
    for words, short in _LICENCE_WORDS.items():
        key = re.sub(words, short, key)
    return key


def _arrays_in(features: FeatureFile) -> list[str]:
    return [name for name in _ARRAYS if name != "mirrored_features" or features.has_mirrored]


def _arrow(rows: pd.DataFrame, features: FeatureFile | None) -> Iterator[pa.Table]:
    """The rows as row groups. With features, only one group's are in memory at a time."""
    kinds = {column: int if column in WHOLE_NUMBERS else COLUMN_TYPES.get(column, str) for column in rows.columns}
    table = pa.table({name: pa.array(rows[name], _ARROW_TYPES[kind], from_pandas=True) for name, kind in kinds.items()})
    if features is None:
        yield table
        return
    clips: list[ClipFeatures] = []
    with progress_bar("Writing features", len(rows)) as advance:
        for done, clip_id in enumerate(rows["clip_id"], start=1):
            clips.append(features.clip(clip_id))
            if done == len(rows) or len(clips) * clips[-1].features.nbytes >= _ROW_GROUP_BYTES:
                group = table.slice(done - len(clips), len(clips))
                arrays = zip(*((clip.features, clip.segment_times, clip.mirrored) for clip in clips), strict=True)
                for name, values in zip(_arrays_in(features), arrays, strict=False):
                    group = group.append_column(name, _matrices(values, _ARRAYS[name]))
                yield group
                advance(len(clips))
                clips = []


def _matrices(arrays: Sequence[np.ndarray | None], kind: pa.DataType) -> pa.Array:
    return pa.array([None if array is None else list(array) for array in arrays], pa.list_(pa.list_(kind)))


def _write_files(folder: Path, prefix: str, groups: Iterator[pa.Table]) -> list[str]:
    names = []
    for number, numbered in groupby(enumerate(groups), lambda item: item[0] // _ROW_GROUPS_A_FILE):
        names.append(f"{prefix}-{number:05d}.parquet")
        _, first = next(numbered)
        with (folder / names[-1]).open("wb") as raw, pq.ParquetWriter(raw, first.schema) as file:
            file.write_table(first)
            for _, group in numbered:  # noqa: B031
                file.write_table(group)
    return names
