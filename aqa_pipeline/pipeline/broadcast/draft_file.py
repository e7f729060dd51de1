"""Writing a draft clip list, and never over one that a person has touched.

A hidden file beside the list holds the hash of the draft as it was written.
"""

from collections.abc import Iterable
from pathlib import Path

from aqa_pipeline.base.clip_lists import ListedClip
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_sha256, write_bytes
from aqa_pipeline.base.tables import write_rows

_COLUMNS = ("clip_id", "start", "end", "apparatus", "kind", "bib", "athlete", "attempt", "athlete_as_read")


def check_replaceable(path: Path) -> None:
    if path.is_dir() or path.suffix.lower() == ".xlsx":
        raise AqaError(f"{path}: the draft is a CSV file. Give a name such as clips.csv.")
    if not path.exists() or not path.stat().st_size:
        return
    if not _mark_of(path).is_file() or _mark_of(path).read_bytes() != file_sha256(path).encode():
        raise AqaError(
            f"{path}: this file has been edited, or is not a draft of propose-clips, so it is kept. "
            "Give another output, or delete it first."
        )


def write_draft(path: Path, clips: Iterable[ListedClip]) -> None:
    check_replaceable(path)  # again: it may have been edited while the video was read
    # While `athlete` equals `athlete_as_read`, no person has typed or confirmed it.
    rows = [vars(clip) | {"athlete_as_read": clip.athlete} for clip in clips]
    write_rows(path, _COLUMNS, rows, for_excel=not str(rows).isascii())
    write_bytes(_mark_of(path), file_sha256(path).encode())


def _mark_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")
