"""Features as a folder of .npy or .npz files, and the index that says what an export holds."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self
from unicodedata import normalize
from urllib.parse import unquote

import numpy as np
from pydantic import AfterValidator, BaseModel, ValidationError

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import read_json, write_bytes
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.dataset.formats import Export
from aqa_pipeline.dataset.hdf5 import EXTERNAL_RECIPE, ClipFeatures, FeatureFile, Recipe

FEATURES_FOLDER = "features"
FILE_COLUMN = "features_file"  # of an export's labels
ARRAY_BYTES = 512 * limits.MIB  # one clip's features, unpacked

_MIRRORED_FOLDER = "mirrored_features"
_INDEX_NAMES = (f"{FEATURES_FOLDER}/index.json", "index.json")  # with .npy files, and without
_MARK = "aqa_pipeline_export"
_FORMAT_VERSION = 2
_ARRAY_NAMES = ("features", "arr_0")


def _check_name(name: str) -> str:
    parts = name.split("/")
    if len(parts) > 2 or {"", ".", ".."} & set(parts) or "\\" in name or ":" in name:
        raise ValueError(f"'{name:.40}' is not the name of a file in the folder")
    return name


_FileName = Annotated[str, AfterValidator(_check_name)]


class ExportIndex(BaseModel):
    """Which file of an export is what, and all that its format has no place for."""

    aqa_pipeline_export: int = _FORMAT_VERSION
    recipe: dict[str, Any] | str
    attributes: dict[str, str]
    label_files: list[_FileName] = []
    sha256: dict[_FileName, str] = {}  # of all that the export wrote, but the .npy files
    features: dict[str, _FileName] = {}  # by clip id
    mirrored: list[str] = []  # the clips that have a file of the same name among the mirrored features
    segment_times: dict[str, list[float]] = {}  # start, end, start, end, ...; only where known

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The index of the export in this folder, if it holds one."""
        for path in (folder / name for name in _INDEX_NAMES):
            if path.is_file() and isinstance(index := read_json(path), dict) and _MARK in index:
                if index[_MARK] not in range(1, _FORMAT_VERSION + 1):
                    raise AqaError(f"{path}: written by a newer release. Upgrade aqa-pipeline.")
                if path.parent == folder and index.get("features"):
                    return None  # this is the features' own folder, within an export
                try:
                    return cls.model_validate(index)
                except ValidationError as error:
                    raise AqaError(f"{path}: {describe_invalid(error)}. Export the dataset again.") from error
        return None

    def write(self, folder: Path) -> None:
        write_bytes(folder / self.files[0], self.model_dump_json().encode())

    @property
    def files(self) -> list[str]:
        """All of the export's files, this index first."""
        return [
            _INDEX_NAMES[0 if self.features else 1],
            *self.sha256,
            *(f"{FEATURES_FOLDER}/{name}" for name in self.features.values()),
            *(f"{_MIRRORED_FOLDER}/{self.features[clip_id]}" for clip_id in self.mirrored if clip_id in self.features),
        ]


def write_arrays(export: Export, features: FeatureFile, index: ExportIndex) -> None:
    """Write a file for each clip, and note it in the index."""
    with progress_bar("Writing features", len(export.stems)) as advance:
        for clip_id, stem in export.stems.items():
            clip = features.clip(clip_id)
            index.features[clip_id] = f"{stem}.npy"
            for folder, array in ((FEATURES_FOLDER, clip.features), (_MIRRORED_FOLDER, clip.mirrored)):
                if array is not None:
                    (export.folder / folder).mkdir(exist_ok=True)
                    np.save(export.folder / folder / f"{stem}.npy", array)
            if clip.mirrored is not None:
                index.mirrored.append(clip_id)
            if np.isfinite(clip.segment_times).all():
                index.segment_times[clip_id] = clip.segment_times.ravel().tolist()
            advance(1)


@dataclass
class ArrayFolder:
    """The features in a folder, for `import`."""

    files: dict[str, list[Path]]  # by each name that they might go by
    recipe: Recipe = EXTERNAL_RECIPE
    attributes: dict[str, Any] = field(default_factory=dict)
    segment_times: dict[str, list[float]] = field(default_factory=dict)
    mirrored: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def of_export(cls, folder: Path, index: ExportIndex) -> Self:
        files = {clip_id: [folder / FEATURES_FOLDER / name] for clip_id, name in index.features.items()}
        mirrored = {key: folder / _MIRRORED_FOLDER / index.features[key] for key in files.keys() & index.mirrored}
        return cls(files, index.recipe, index.attributes, index.segment_times, mirrored)

    @classmethod
    def of_any(cls, folder: Path) -> Self:
        files = defaultdict(list)
        for path in sorted(folder.rglob("*.[nN][pP][yzYZ]")):
            if not path.name.startswith("._"):  # macOS leaves these beside files that it copies
                name = normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())
                files[name].append(path)
        for name in [name for name in files if name.endswith("_rgb")]:  # as BEST and EPIC-Skills name theirs
            files.setdefault(name.removesuffix("_rgb"), files[name])
        for name in [name for name in files if "%" in name]:  # as in our HDF5 files and exports
            files.setdefault(unquote(name), files[name])
        if not files:
            raise AqaError(f"{folder}: there is no .npy or .npz file in it. Check the path.")
        return cls(dict(files))

    def clip_ids(self) -> list[str]:
        return list(self.files)

    def clip(self, clip_id: str) -> ClipFeatures:
        path, *others = self.files[clip_id]
        if others:
            raise AqaError(f"both {path} and {others[0]} could be its features. Move one away.")
        features = _read_array(path)
        times = np.array(self.segment_times.get(clip_id, []), float)
        times = times.reshape(-1, 2) if times.size == 2 * len(features) else np.full((len(features), 2), np.nan)
        mirrored = _read_array(self.mirrored[clip_id]) if clip_id in self.mirrored else None
        return ClipFeatures(clip_id, features, times, mirrored)


def stored_names(clip_ids: Iterable[str], stored: Iterable[str]) -> dict[str, str]:
    """The name under which each clip's features are stored, for the clips that have any.

    Failing the id itself, it is the only name that differs from it in leading folders alone, if no other clip
    could claim that name too.
    """
    names, wanted = set(stored), set(clip_ids)
    found = {clip_id: clip_id for clip_id in wanted & names}
    spare, seeking = defaultdict(list), defaultdict(list)
    for name in names - wanted:
        spare[PurePosixPath(name).name].append(name)
    for clip_id in wanted - names:
        seeking[PurePosixPath(clip_id).name].append(clip_id)
    for last, (clip_id, *rivals) in seeking.items():
        if not rivals and len(spare[last]) == 1:
            name = spare[last][0]
            if name.endswith(f"/{clip_id}") or clip_id.endswith(f"/{name}"):
                found[clip_id] = name
    return found


def _read_array(path: Path) -> np.ndarray:
    try:
        array = _array_in_archive(path) if zipfile.is_zipfile(path) else np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise AqaError(f"{path}: not a plain NumPy array ({error}). Save it again with numpy.save.") from error
    sizes = [size for size in array.shape if size != 1]
    if array.dtype.kind not in "fiu" or not array.ndim or len(sizes) > 2 or not 0 < array.nbytes <= ARRAY_BYTES:
        raise AqaError(
            f"{path}: it holds {array.dtype} of shape {array.shape}. Save numbers of shape (segments, channels), "
            f"within {ARRAY_BYTES // limits.MIB} MiB."
        )
    with np.errstate(over="ignore"):
        return np.array(array, np.float32).reshape(array.shape if array.ndim == 2 else (-1, (sizes or [1])[-1]))


def _array_in_archive(path: Path) -> np.ndarray:
    with np.load(path) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > ARRAY_BYTES:
            raise AqaError(f"{path}: unpacked, it is past the limit of {ARRAY_BYTES // limits.MIB} MiB.")
        names = archive.files if len(archive.files) == 1 else [name for name in _ARRAY_NAMES if name in archive]
        if not names:
            raise AqaError(
                f"{path}: none of its arrays ({', '.join(archive.files):.80}) is named features. Rename one."
            )
        return np.asarray(archive[names[0]])
