"""features/index.json of an export: which file is whose, and what .npy files have no place for."""

from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ValidationError

from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import read_json, write_bytes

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
