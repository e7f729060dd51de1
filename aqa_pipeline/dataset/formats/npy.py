"""Features as files: a folder of .npy or .npz with or without an index, or a features.h5."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Protocol, Self
from unicodedata import normalize
from urllib.parse import unquote

import numpy as np
from pydantic import AfterValidator, BaseModel, ValidationError

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import read_json, write_bytes
from aqa_pipeline.dataset.hdf5 import EXTERNAL_RECIPE, ClipFeatures, FeatureFile, Recipe

FEATURES_FOLDER = "features"
INDEX_NAME = "index.json"
FILE_COLUMN = "features_file"  # of an exported labels.csv

_MARK = "aqa_pipeline_export"
_FORMAT_VERSION = 1


def _check_name(name: str) -> str:
    if PurePosixPath(name).name != name or name in {"", ".."} or "\\" in name or ":" in name:
        raise ValueError(f"'{name:.40}' is not the name of a file in the folder")
    return name


_FileName = Annotated[str, AfterValidator(_check_name)]


class ExportIndex(BaseModel):
    aqa_pipeline_export: int = _FORMAT_VERSION
    recipe: dict[str, Any] | str
    attributes: dict[str, str]
    label_files: list[_FileName] = []  # in the folder above
    sha256: dict[_FileName, str] = {}  # of all that the export wrote there
    features: dict[str, _FileName] = {}  # by clip id
    segment_times: dict[str, list[float]] = {}  # start, end, start, end, ...; only where known

    @classmethod
    def read(cls, features_folder: Path) -> Self | None:
        path = features_folder / INDEX_NAME
        if not path.is_file() or not isinstance(index := read_json(path), dict) or _MARK not in index:
            return None
        if index[_MARK] != _FORMAT_VERSION:
            raise AqaError(f"{path}: written by a newer release. Upgrade aqa-pipeline.")
        try:
            return cls.model_validate(index)
        except ValidationError as error:
            raise AqaError(f"{path}: {describe_invalid(error)}. Export the dataset again.") from error

    def write(self, features_folder: Path) -> None:
        write_bytes(features_folder / INDEX_NAME, self.model_dump_json().encode())


ARRAY_BYTES = 512 * limits.MIB  # one clip's features, unpacked
_ARRAY_NAMES = ("features", "arr_0")


class FeatureSource(Protocol):
    recipe: Recipe
    attributes: dict[str, Any]

    def clip_ids(self) -> list[str]: ...
    def clip(self, clip_id: str) -> ClipFeatures: ...


@contextmanager
def open_features(path: Path) -> Iterator[FeatureSource]:
    if not path.exists():
        raise AqaError(f"{path}: there is no such file or folder. Name a folder of .npy or .npz, or a features.h5.")
    if path.is_file():
        with FeatureFile(path) as file:
            yield file
    else:
        yield _exported(path) or _exported(path / FEATURES_FOLDER) or _any_folder(path)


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


@dataclass
class _Folder:
    files: dict[str, list[Path]]
    recipe: Recipe = EXTERNAL_RECIPE
    attributes: dict[str, Any] = field(default_factory=dict)
    segment_times: dict[str, list[float]] = field(default_factory=dict)

    def clip_ids(self) -> list[str]:
        return list(self.files)

    def clip(self, clip_id: str) -> ClipFeatures:
        path, *others = self.files[clip_id]
        if others:
            raise AqaError(f"both {path} and {others[0]} could be its features. Move one away.")
        features = _read_array(path)
        times = np.array(self.segment_times.get(clip_id, []), float)
        known = times.size == 2 * len(features)
        return ClipFeatures(clip_id, features, times.reshape(-1, 2) if known else np.full((len(features), 2), np.nan))


def _exported(folder: Path) -> _Folder | None:
    if not (index := ExportIndex.read(folder)):
        return None
    files = {clip_id: [folder / name] for clip_id, name in index.features.items()}
    return _Folder(files, index.recipe, index.attributes, index.segment_times)


def _any_folder(folder: Path) -> _Folder:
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
    return _Folder(dict(files))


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
