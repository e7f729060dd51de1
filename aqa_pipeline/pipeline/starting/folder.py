"""Sorting a folder's files into videos, books and lists."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.tables import read_rows

_VIDEO_SUFFIXES = frozenset(
    {".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
)


@dataclass
class FolderContents:
    """Paths relative to the folder."""

    videos: list[Path] = field(default_factory=list)
    books: list[Path] = field(default_factory=list)
    clip_lists: list[Path] = field(default_factory=list)
    pairs: list[Path] = field(default_factory=list)
    elements: list[Path] = field(default_factory=list)


def survey(folder: Path) -> FolderContents:
    contents = FolderContents()
    by_headings = {
        ("clip_id", "start", "end", "code"): contents.elements,
        ("clip_id", "start", "end"): contents.clip_lists,
        ("better", "worse"): contents.pairs,
        ("athlete", "total"): contents.books,
    }
    for path in _files_under(folder):
        suffix, relative = path.suffix.lower(), path.relative_to(folder)
        if suffix in _VIDEO_SUFFIXES:
            contents.videos.append(relative)
        elif suffix == ".pdf":
            contents.books.append(relative)
        elif re.fullmatch(r"gym\d+_\w+_element.*\.txt", path.name):  # FineGym's lists, as published
            contents.elements.append(relative)
        elif suffix in {".csv", ".xlsx"}:
            next((kind for headings, kind in by_headings.items() if _has(path, headings)), []).append(relative)
    return contents


def _files_under(folder: Path) -> Iterator[Path]:
    """Every file but hidden ones and a project's own outputs. People often link to their videos' folder."""
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited or "format.json" in files or "pyvenv.cfg" in files:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$")))


def _has(table: Path, headings: tuple[str, ...]) -> bool:
    try:
        read_rows(table, headings)
    except AqaError:
        return False
    return True
