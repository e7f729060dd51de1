"""The one reader and writer of features.h5 and dataset.h5. They share a layout; a dataset has tables too."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
import pandas as pd

from aqa_pipeline.base import scoring
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, atomic_path
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Record
from aqa_pipeline.dataset.schema import COLUMN_TYPES, TABLES, Element, Kind, Label, Pair

FORMAT_VERSION = 2
EXTERNAL_RECIPE = "external"
_DECIMALS = 6  # as in our CSV files, so that an export loses nothing

Recipe = dict[str, Any] | str


@dataclass(frozen=True)
class ClipFeatures:
    clip_id: str
    features: np.ndarray  # (K, C) float32
    segment_times: np.ndarray  # (K, 2) seconds from the clip's start; NaN where unknown
    mirrored: np.ndarray | None = None  # the features of the mirrored clip, for training only


def hdf5_name(clip_id: str) -> str:
    return clip_id.replace("%", "%25").replace("/", "%2F")


def write_feature_file(
    path: Path,
    recipe: Recipe,
    clips: Iterable[ClipFeatures],
    tables: Mapping[str, pd.DataFrame] | None = None,
    attributes: Mapping[str, str | float] | None = None,
) -> None:
    """Write a whole file and swap it in. Each table (labels, pairs, elements) is a dataset per column."""
    # Through a Python file a full disk is one OSError. HDF5's own driver prints tracebacks, and may crash.
    with atomic_path(path) as scratch, scratch.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs.update(attributes or {}, format_version=FORMAT_VERSION)
        file.attrs["recipe"] = json.dumps(recipe, sort_keys=True)
        features, times = file.create_group("features"), file.create_group("segment_times")
        for clip in clips:
            features[hdf5_name(clip.clip_id)] = np.asarray(clip.features, np.float32)
            times[hdf5_name(clip.clip_id)] = np.asarray(clip.segment_times, np.float64)
            if clip.mirrored is not None:
                file.require_group("mirrored_features")[hdf5_name(clip.clip_id)] = np.asarray(clip.mirrored, np.float32)
        for name, table in (tables or {}).items():
            group = file.create_group(name, track_order=True)
            for column, values in table.items():
                if pd.api.types.is_numeric_dtype(values):
                    group[column] = values.to_numpy()
                else:
                    texts = values.fillna("").to_numpy(object)
                    group.create_dataset(column, data=texts, dtype=h5py.string_dtype())


class FeatureFile:
    """An open features.h5 or dataset.h5."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise AqaError(f"{path}: there is no such file. `extract`, `build` and `import` make them.")
        # Through a Python file HDF5 takes no lock, which some file systems lack. A file is only ever swapped in whole.
        self._raw = path.open("rb", buffering=0)
        try:
            self._file = h5py.File(self._raw, "r")
        except OSError as error:
            self._raw.close()
            raise AqaError(f"{path}: not a readable HDF5 file ({error}). Make or copy it again.") from error
        self.attributes = dict(self._file.attrs)
        if "features" not in self._file or not {"format_version", "recipe"} <= self.attributes.keys():
            raise AqaError(f"{path}: not written by aqa-pipeline. `aqa-pipeline import` reads other layouts.")
        if int(self.attributes["format_version"]) > FORMAT_VERSION:
            raise AqaError(f"{path}: written by a newer release. Upgrade aqa-pipeline.")
        self.recipe: Recipe = json.loads(self.attributes["recipe"])
        self._features, self._times = self._file["features"], self._file["segment_times"]
        self._mirrored = self._file.get("mirrored_features", {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        self._raw.close()

    def clip_ids(self) -> list[str]:
        return [name.replace("%2F", "/").replace("%25", "%") for name in self._features]

    def features(self, clip_id: str) -> np.ndarray:
        return self._features[hdf5_name(clip_id)][()]

    @property
    def has_labels(self) -> bool:
        return "labels" in self._file

    @property
    def has_mirrored(self) -> bool:
        return len(self._mirrored) > 0

    def mirrored(self, clip_id: str) -> np.ndarray | None:
        return self._mirrored[name][()] if (name := hdf5_name(clip_id)) in self._mirrored else None

    def clip(self, clip_id: str) -> ClipFeatures:
        times = self._times[hdf5_name(clip_id)][()]
        return ClipFeatures(clip_id, self.features(clip_id), times, self.mirrored(clip_id))

    def _columns(self, table: str) -> dict[str, np.ndarray]:
        return {
            column: (values.asstr() if h5py.check_string_dtype(values.dtype) else values)[()]
            for column, values in self._file.get(table, {}).items()
        }


@dataclass
class Contents:
    """Everything in a dataset.h5 but its features.

    Each table has all the columns of the schema, and may have no rows. Unknown numbers are NaN, unknown text ''.
    """

    labels: pd.DataFrame
    pairs: pd.DataFrame
    elements: pd.DataFrame
    recipe: Recipe
    attributes: dict[str, str]

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Read a dataset.h5 of this or any earlier format version."""
        with FeatureFile(Path(path)) as file:
            if not file.has_labels:
                raise AqaError(f"{path}: it has features but no labels. `build` and `import` make a dataset.")
            labels, pairs, elements = (_typed(model, file._columns(name)) for name, model in TABLES.items())
        if (unruled := (labels["rule"] == "") & labels[["d", "e", "total"]].notna().any(axis=1)).any():
            rows = labels[unruled].astype(object).where(labels[unruled].notna(), None)  # format 1 has no rules
            labels.loc[unruled, "rule"] = scoring.infer_rules(list(rows.itertuples()))
        texts = {name: text for name, text in file.attributes.items() if name != "recipe" and isinstance(text, str)}
        return cls(labels, pairs, elements, file.recipe, texts)

    @classmethod
    def of_rows(
        cls,
        labels: Sequence[Label],
        pairs: Sequence[Pair],
        elements: Sequence[Element],
        recipe: Recipe,
        attributes: dict[str, str],
    ) -> Self:
        """Labels and elements are sorted, so that the order of the files they came from does not matter."""
        return cls(
            table_of(Label, sorted(labels, key=lambda label: label.clip_id)),
            table_of(Pair, pairs),
            table_of(Element, sorted(elements, key=lambda element: (element.clip_id, element.start, element.end))),
            recipe,
            attributes,
        )

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that have rows, by name."""
        return {name: table for name in TABLES if len(table := getattr(self, name))}

    def cells(self, name: str) -> Iterator[dict[str, Any]]:
        """Each row of a table, without its unknown values."""
        columns = getattr(self, name).to_dict("list")
        for values in zip(*columns.values(), strict=True):
            yield {key: value for key, value in zip(columns, values, strict=True) if value == value and value != ""}

    def rows(self, model: type[Kind]) -> list[Kind]:
        name = next(name for name, kind in TABLES.items() if kind is model)
        return [model.model_validate(cells) for cells in self.cells(name)]

    def write(self, path: Path, clips: Iterable[ClipFeatures]) -> None:
        """`clips` is consumed one at a time, so only one clip's features are ever in memory."""
        with progress_bar(f"Writing {path.name}", len(self.labels)) as advance:

            def counting() -> Iterator[ClipFeatures]:
                for clip in clips:
                    yield clip
                    advance(1)

            write_feature_file(path, self.recipe, counting(), self.tables, self.attributes)


def shared_attributes(attributes: Mapping[str, object]) -> dict[str, str]:
    """What an export or an import passes on: not the recipe, which goes by itself, nor the way to the project."""
    return {key: text for key, text in attributes.items() if key not in ("recipe", "project") and isinstance(text, str)}


def table_of(model: type[Record], rows: Sequence[Record]) -> pd.DataFrame:
    return _typed(model, {column: [getattr(row, column) for row in rows] for column in model.model_fields})


def _typed(model: type[Record], columns: Mapping[str, Any]) -> pd.DataFrame:
    """The model's columns, each of its type; one that is not given is unknown throughout."""
    unknown = [None] * len(next(iter(columns.values()), ()))

    def typed(column: str) -> Any:
        kind, values = COLUMN_TYPES.get(column, str), columns.get(column, unknown)
        if kind is float:
            return np.array(values, float).round(_DECIMALS)
        known = [kind() if value is None or value != value else kind(value) for value in values]
        return pd.Series(known, dtype=str) if kind is str else np.array(known, kind)

    return pd.DataFrame({column: typed(column) for column in model.model_fields})
