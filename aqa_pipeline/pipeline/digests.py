"""Hashes of files' contents, taken again only when a file's size or time has changed."""

import os
from pathlib import Path

from aqa_pipeline.base.files import file_sha256, read_json, write_json


class Digests:
    def __init__(self, root: Path, store: Path) -> None:
        self._root = root
        self._store = store
        self._known: dict[str, list] = read_json(store) if store.is_file() else {}

    def of(self, path: Path) -> str | None:
        if not path.is_file():
            return None
        # Relative names keep the store valid when the project's folder moves.
        name = os.path.relpath(path, self._root) if path.is_relative_to(self._root) else str(path)
        status = path.stat()
        stamp = [status.st_size, status.st_mtime_ns]
        if self._known.get(name, [])[:2] != stamp:
            self._known[name] = [*stamp, file_sha256(path)]
        return self._known[name][2]

    def save(self) -> None:
        write_json(self._store, self._known)
