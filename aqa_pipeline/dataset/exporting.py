"""Writing a dataset into a folder to share, in place of an earlier export and of nothing else."""

import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_name_for, file_sha256
from aqa_pipeline.dataset.formats import Export
from aqa_pipeline.dataset.formats.croissant import write_croissant
from aqa_pipeline.dataset.formats.finegym import write_finegym
from aqa_pipeline.dataset.formats.gdlt import gdlt_name, write_gdlt
from aqa_pipeline.dataset.formats.huggingface import write_huggingface, write_parquet
from aqa_pipeline.dataset.formats.npy import ExportIndex, write_arrays

FORMATS: dict[str, Callable[[Export], list[str]]] = {
    "huggingface": write_huggingface,
    "croissant": write_croissant,
    "gdlt": write_gdlt,
    "finegym": write_finegym,
}
WITH_CARD = ("huggingface", "croissant")

_LONGEST_STEM = 200
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def write_export(export: Export, format: str) -> list[Path]:
    """Write one of the `FORMATS` into `export.folder`. Returns what is new at the top of that folder."""
    folder, labels = export.folder, export.contents.labels
    names = map(gdlt_name, labels["clip_id"], labels["apparatus"]) if format == "gdlt" else labels["clip_id"]
    with _scratch_beside(folder) as scratch:
        export = replace(export, folder=scratch, stems=file_stems(dict(zip(labels["clip_id"], names, strict=True))))
        label_files = FORMATS[format](export)
        if format not in WITH_CARD:  # CSV is for spreadsheets, and marks an id such as -Hv3 with an apostrophe
            write_parquet(export)
        index = ExportIndex(
            recipe=export.contents.recipe,
            attributes=export.contents.attributes,
            label_files=label_files,
            sha256={name: file_sha256(scratch / name) for name in _files_in(scratch)},
        )
        if export.features and format != "huggingface":
            write_arrays(export, export.features, index)
        index.write(scratch)
        _move_in(scratch, folder, index)
    return [folder / top for top in sorted({name.partition("/")[0] for name in index.files})]


def file_stems(names: Mapping[str, str]) -> dict[str, str]:
    """Each clip's name made one word, no option, no path, and its own on any file system."""
    stems = {
        clip_id: re.sub(r"^[-.~]|\.$", lambda found: f"%{ord(found[0]):02X}", quote(name, safe=""))
        for clip_id, name in names.items()
    }
    alike = Counter(stem.lower() for stem in stems.values())
    return {
        clip_id: stem
        if alike[stem.lower()] == 1 and len(stem) <= _LONGEST_STEM and not _WINDOWS_DEVICE.fullmatch(stem)
        else f"{file_name_for(names[clip_id])}+{number}"  # no encoded name has a plus
        for number, (clip_id, stem) in enumerate(stems.items())
    }


@contextmanager
def _scratch_beside(folder: Path) -> Iterator[Path]:
    """Outside the folder, so that a killed export leaves nothing in what is shared. The next one clears it away."""
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    parent = folder.parent if os.access(folder.parent, os.W_OK) else Path(tempfile.gettempdir())
    scratch = parent / f".{file_name_for(str(folder))[-40:]}.partial"
    for old in (scratch, *folder.glob(".partial-????????")):  # the first release kept its scratch inside
        shutil.rmtree(old, ignore_errors=True)
    scratch.mkdir()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _move_in(scratch: Path, folder: Path, index: ExportIndex) -> None:
    """An index leaves last and comes first, so that whenever this is killed, the next export knows its own files."""
    earlier = ExportIndex.read(folder)
    old = [folder / name for name in reversed(earlier.files)] if earlier else []
    edited = {
        folder / name
        for name, digest in (earlier.sha256.items() if earlier else ())
        if (folder / name).is_file() and file_sha256(folder / name) != digest
    }
    _refuse_to_replace(edited | ({folder / name for name in index.files} - set(old)))
    for path in old:
        path.unlink(missing_ok=True)
    for parent in {path.parent for path in old} - {folder}:
        with suppress(OSError):  # it holds a file of the user's
            parent.rmdir()
    for name in index.files:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.move(scratch / name, folder / name)


def _refuse_to_replace(paths: Iterable[Path]) -> None:
    if others := sorted(path for path in paths if path.exists()):
        raise AqaError(f"{others[0]}: it is not as an export left it. Move it away, or export to another folder.")
