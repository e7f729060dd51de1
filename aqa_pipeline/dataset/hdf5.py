"""features.h5 and dataset.h5: one layout, the second with tables beside the features."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
import pandas as pd

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import atomic_path

FORMAT_VERSION = 1
EXTERNAL_RECIPE = "external"

Recipe = dict[str, Any] | str


@dataclass(frozen=True)
class ClipFeatures:
    clip_id: str
    features: np.ndarray  # (K, C) float32
    segment_times: np.ndarray  # (K, 2) seconds from the clip's start; NaN where unknown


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
        try:
            self._file = h5py.File(path, "r", locking=False)  # a file is only ever swapped in whole
        except OSError as error:
            raise AqaError(f"{path}: not a readable HDF5 file ({error}). Make or copy it again.") from error
        self.attributes = dict(self._file.attrs)
        if "features" not in self._file or not {"format_version", "recipe"} <= self.attributes.keys():
            raise AqaError(f"{path}: not written by aqa-pipeline. `aqa-pipeline import` reads other layouts.")
        if int(self.attributes["format_version"]) > FORMAT_VERSION:
            raise AqaError(f"{path}: written by a newer release. Upgrade aqa-pipeline.")
        self.recipe: Recipe = json.loads(self.attributes["recipe"])
        self._features, self._times = self._file["features"], self._file["segment_times"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def clip_ids(self) -> list[str]:
        return [name.replace("%2F", "/").replace("%25", "%") for name in self._features]

    def features(self, clip_id: str) -> np.ndarray:
        return self._features[hdf5_name(clip_id)][()]

    def clip(self, clip_id: str) -> ClipFeatures:
        return ClipFeatures(clip_id, self.features(clip_id), self._times[hdf5_name(clip_id)][()])

    def table(self, name: str) -> pd.DataFrame | None:
        """`labels`, `pairs` or `elements`, if the file has it. Unknown numbers are NaN, unknown text ''."""
        if name not in self._file:
            return None
        return pd.DataFrame(
            {
                column: (values.asstr() if h5py.check_string_dtype(values.dtype) else values)[()]
                for column, values in self._file[name].items()
            }
        )
