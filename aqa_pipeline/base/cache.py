"""Results that are kept only to save work. Deleting or damaging one costs time, and nothing else."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from aqa_pipeline.base.files import file_sha256, value_sha256, write_bytes
from aqa_pipeline.base.progress import progress_bar

_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class JsonCache:
    """JSON values in a folder, a file for each key. A key is any JSON value, and holds all that its value rests on."""

    folder: Path

    def get(self, key: object) -> Any:
        """The value, or None if it is missing or damaged."""
        return _read(self._file(key))

    def values(self) -> list[Any]:
        return [value for path in self.folder.glob("[!.]*.json") if (value := _read(path)) is not None]

    def put(self, key: object, value: object) -> None:
        write_bytes(self._file(key), json.dumps(value).encode())

    def get_or_make(self, key: object, make: Callable[[], object]) -> Any:
        if (value := self.get(key)) is None:
            self.put(key, value := make())
        return value

    def _file(self, key: object) -> Path:
        return self.folder / f"{value_sha256(key)[:32]}.json"


def _read(path: Path) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None


@cache
def code_digest(*parts: str) -> str:
    """For a cache's key: a hash of the code and data files in these parts of the package, such as 'annotation/ocr'."""
    paths = [path for part in parts for path in (_PACKAGE / part, *sorted((_PACKAGE / part).rglob("*")))]
    return value_sha256([file_sha256(path) for path in paths if path.suffix in {".py", ".toml"}])


class Digests:
    """Hashes of files' contents, taken again only when a file's size or time has changed."""

    def __init__(self, root: Path, cache: JsonCache) -> None:
        self._root = root
        self._cache = cache
        self._known: dict[str, list] = cache.get("digests") or {}

    def of(self, path: Path) -> str | None:
        if not path.is_file():
            return None
        name, stamp = self._name_and_stamp(path)
        if self._known.get(name, [])[:2] != stamp:
            self._known[name] = [*stamp, file_sha256(path)]
        return self._known[name][2]

    def of_many(self, paths: Sequence[Path]) -> list[str | None]:
        """For files as large as videos, with a progress bar."""
        stamps = {path: self._name_and_stamp(path) for path in paths if path.is_file()}
        sizes = {path: stamp[0] for path, (name, stamp) in stamps.items() if self._known.get(name, [])[:2] != stamp}
        if sizes:
            with progress_bar("Hashing files", sum(sizes.values())) as advance:
                for path, size in sizes.items():
                    self.of(path)
                    advance(size)
        return [self.of(path) for path in paths]

    def save(self) -> None:
        self._cache.put("digests", self._known)

    def _name_and_stamp(self, path: Path) -> tuple[str, list[int]]:
        status = path.stat()
        # Relative names keep the store valid when the project's folder moves.
        return str(path).removeprefix(f"{self._root}{os.sep}"), [status.st_size, status.st_mtime_ns]
