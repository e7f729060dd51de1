"""A video's clip list, as the timeline shows and edits it."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel, ValidationError

from aqa_pipeline.annotation.review.sheets import rewrite_table, with_unheaded_in_note
from aqa_pipeline.base.clip_lists import ListedClip, read_clip_list
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import file_name_for, file_stamp
from aqa_pipeline.base.report import Reject
from aqa_pipeline.base.tables import Row
from aqa_pipeline.extractors.video.reader import open_video
from aqa_pipeline.pipeline.manifest import Video, set_video_keys
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.server.media import PIECE_FRAMES
from aqa_pipeline.pipeline.server.session import ChangedMeanwhile
from aqa_pipeline.pipeline.stages.ingest import ListReader
from aqa_pipeline.pipeline.stages.review import review_lock

_FOLDER = "clip_lists"
_COLUMNS = ("clip_id", "start", "end", "apparatus", "kind")


class Change(BaseModel):
    """A row's cells as they were and as they are to be; None for a row that is added, or deleted."""

    before: dict[str, str] | None = None
    after: dict[str, str] | None = None


def timeline_view(project: Project, video: Video) -> dict[str, Any]:
    with open_video(project.path(video.path)) as reader:
        duration_seconds = reader.duration_seconds
    name = _list_name(project, video)
    path = project.path(name)
    if _is_editable(path):
        clips, notice = [_row_view(row) for row in _rows(path)], ""
    else:
        listed = ListReader().read(path, video.video_id)
        clips = [{"cells": {}, "clip": vars(item.clip)} for item in listed if not isinstance(item, Reject)]
        notice = _read_only(path)
    return {
        "id": video.video_id,
        "duration": duration_seconds,
        "piece_frames": PIECE_FRAMES,
        "apparatus": video.apparatus or "",
        "file": name,
        "read_only": notice,
        "clips": clips,
    }


def change_clip_list(project: Project, video: Video, changes: Sequence[Change]) -> None:
    """Make all of the changes or none. Rows that they do not name stay as they are, even unreadable ones.

    A list that the timeline starts is named in the manifest, and taken out again with its last clip.
    """
    name = _list_name(project, video)
    path = project.path(name)
    if not _is_editable(path):
        raise AqaError(_read_only(path))
    with review_lock(project):
        stamp, read = file_stamp(path), _rows(path)
        for row in read:
            if row.surplus:  # written again, its shifted cells would pass for right ones
                row.parse(ListedClip)
        rows = [_filled(row.cells) for row in read]
        if _are_made(changes, rows):  # they are sent again when the reply was lost
            return
        for change in changes:
            _apply(change, rows)
        if not rows and path.parent == project.output / _FOLDER:
            set_video_keys(project.manifest_path, video, {"clips": None})
            path.unlink()
            return
        used = [*(read[0].cells if read else _COLUMNS), *(column for cells in rows for column in cells)]
        rewrite_table(path, stamp, list(dict.fromkeys(used)), rows, read, project.review_folder / "set_aside")
        if not video.clips:
            set_video_keys(project.manifest_path, video, {"clips": name})


def _list_name(project: Project, video: Video) -> str:
    """The list's path as in the manifest; for a video that has none, a path that is still free."""
    stem = PurePath(project.manifest.output, _FOLDER, file_name_for(video.path)).as_posix()
    names = (f"{stem}-{number}.csv" if number else f"{stem}.csv" for number in count())
    return video.clips or next(name for name in names if not project.path(name).exists())


def _are_made(changes: Sequence[Change], rows: Sequence[dict[str, str]]) -> bool:
    made = [_filled(change.after) for change in changes if change.after]
    gone = {change.before.get("clip_id") for change in changes if change.before}
    return all(cells in rows for cells in made) and all(cells in made for cells in rows if cells.get("clip_id") in gone)


def _apply(change: Change, rows: list[dict[str, str]]) -> None:
    place = None
    if change.before is not None:
        if (before := _filled(change.before)) not in rows:
            raise ChangedMeanwhile("That clip has changed elsewhere. The list is shown as it is now.")
        place = rows.index(before)
        del rows[place]
    if change.after is not None:
        after = _filled(change.after)
        try:
            clip = ListedClip.model_validate(after)
        except ValidationError as error:
            raise AqaError(f"{describe_invalid(error)}.") from error
        if any(cells.get("clip_id") == clip.clip_id for cells in rows):
            raise ChangedMeanwhile(f"The list already has a clip '{clip.clip_id}'.")
        rows.insert(_place_by_time(clip.start, rows) if place is None else place, after)


def _place_by_time(start_seconds: float, rows: Sequence[dict[str, str]]) -> int:
    clips = (_row_view(Row("", 0, cells)).get("clip") for cells in rows)
    return next((index for index, clip in enumerate(clips) if clip and clip["start"] > start_seconds), len(rows))


def _row_view(row: Row) -> dict[str, Any]:
    try:
        return {"cells": row.cells, "clip": vars(row.parse(ListedClip))}
    except AqaError as error:
        return {"cells": row.cells, "problem": str(error)}


def _rows(path: Path) -> list[Row]:
    rows = read_clip_list(path) if path.is_file() and path.stat().st_size else []
    return [with_unheaded_in_note(row) for row in rows]


def _filled(cells: dict[str, str]) -> dict[str, str]:
    return {column: text.strip() for column, text in cells.items() if text.strip()}


def _is_editable(path: Path) -> bool:
    return path.suffix.lower() not in {".json", ".xlsx"}


def _read_only(path: Path) -> str:
    return f"{path.name} can be watched here but not edited. To edit it, name a CSV as the video's clips."
