"""Hashes of files' contents, taken again only when a file's size or time has changed."""

import os
from collections.abc import Sequence
from pathlib import Path

from aqa_pipeline.base.files import file_sha256, read_json, write_json
from aqa_pipeline.base.progress import progress_bar


class Digests:
    def __init__(self, root: Path, store: Path) -> None:
        self._root = root
        self._store = store
        self._known: dict[str, list] = read_json(store) if store.is_file() else {}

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
        write_json(self._store, self._known)

    def _name_and_stamp(self, path: Path) -> tuple[str, list[int]]:
        status = path.stat()
        # Relative names keep the store valid when the project's folder moves.
        return str(path).removeprefix(f"{self._root}{os.sep}"), [status.st_size, status.st_mtime_ns]
