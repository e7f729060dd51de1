"""export: a dataset.h5 in another project's layout."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory
from urllib.parse import quote as percent_encoded

import numpy as np

from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.files import PathLike, file_name_for, file_sha256
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.dataset.formats.croissant import write_croissant
from aqa_pipeline.dataset.formats.gdlt import Export, write_finegym, write_gdlt
from aqa_pipeline.dataset.formats.npy import FEATURES_FOLDER, INDEX_NAME, ExportIndex
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile

# Each writes its files, and names those that `import` reads.
_FORMATS: dict[str, Callable[[Export], list[str]]] = {
    "gdlt": write_gdlt,
    "finegym": write_finegym,
    "croissant": write_croissant,
}
_LONGEST_STEM = 200
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def export_dataset(dataset: PathLike, output: PathLike, *, format: str, license: str | None = None) -> Report:
    """Write a folder in the format `gdlt`, `finegym` or `croissant`. An earlier export there is replaced."""
    if format not in _FORMATS:
        raise AqaError(f"'{format}' is not a format. {suggest(format, _FORMATS)}")
    folder = Path(output)
    with FeatureFile(Path(dataset)) as file:
        contents = Contents.read(dataset)
        stems = file_stems(contents.labels["clip_id"])
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            export = Export(contents, stems, Path(scratch), license)
            label_files = _FORMATS[format](export)
            hashes = {path.name: file_sha256(path) for path in sorted(export.folder.iterdir())}
            earlier = _earlier_files(folder, hashes)
            index = ExportIndex(
                recipe=contents.recipe, attributes=contents.attributes, label_files=label_files, sha256=hashes
            )
            _write_features(file, stems, index, export.folder / FEATURES_FOLDER)
            _move_in(export.folder, folder, earlier)
    quoted = quote(str(folder))
    unlicensed = format == "croissant" and not license
    return Report(
        f"export: {counted(len(stems), 'clip')} in the format {format}",
        outputs=[folder / name for name in (*hashes, FEATURES_FOLDER)],
        warnings=["The dataset card names no licence. Give one with --license before publishing."] * unlicensed,
        next_step=f"share the folder. To read it back: aqa-pipeline import {quoted} {quoted} -o dataset.h5",
    )


def file_stems(clip_ids: Iterable[str]) -> dict[str, str]:
    """A name for each clip that is one word, no option, no path, and its own on any file system."""
    stems = {
        clip_id: re.sub(r"^[-.~]|\.$", lambda found: f"%{ord(found[0]):02X}", percent_encoded(clip_id, safe=""))
        for clip_id in clip_ids
    }
    alike = Counter(stem.lower() for stem in stems.values())
    return {
        clip_id: stem
        if alike[stem.lower()] == 1 and len(stem) <= _LONGEST_STEM and not _WINDOWS_DEVICE.fullmatch(stem)
        else f"{file_name_for(clip_id)}+"  # no encoded id has a plus
        for clip_id, stem in stems.items()
    }


def _write_features(file: FeatureFile, stems: Mapping[str, str], index: ExportIndex, folder: Path) -> None:
    folder.mkdir()
    with progress_bar("Writing features", len(stems)) as advance:
        for clip_id, stem in stems.items():
            clip = file.clip(clip_id)
            index.features[clip_id] = f"{stem}.npy"
            np.save(folder / f"{stem}.npy", clip.features)
            if np.isfinite(clip.segment_times).all():
                index.segment_times[clip_id] = clip.segment_times.ravel().tolist()
            advance(1)
    index.write(folder)


def _earlier_files(folder: Path, new_names: Iterable[str]) -> list[Path]:
    """The files of an earlier export. Nothing else, and nothing that a person has edited, may be replaced."""
    features = folder / FEATURES_FOLDER
    index = ExportIndex.read(features)
    ours = [features / name for name in (*index.features.values(), INDEX_NAME)] if index else []
    hashes = index.sha256 if index else {}
    ours += [
        folder / name for name in hashes if (folder / name).is_file() and file_sha256(folder / name) == hashes[name]
    ]
    in_the_way = {*(folder / name for name in (*new_names, *hashes)), *features.glob("*")} - set(ours)
    if others := sorted(path for path in in_the_way if path.exists()):
        raise AqaError(f"{others[0]}: it is not as an export left it. Move it away, or export to another folder.")
    return ours


def _move_in(scratch: Path, folder: Path, earlier: Iterable[Path]) -> None:
    for path in earlier:
        path.unlink(missing_ok=True)
    if (folder / FEATURES_FOLDER).is_dir():
        (folder / FEATURES_FOLDER).rmdir()
    for path in list(scratch.iterdir()):
        path.replace(folder / path.name)
