"""A video's clip list, as the timeline shows and edits it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from aqa_pipeline.annotation.review.sheets import rewrite_table, with_unheaded_in_note
from aqa_pipeline.base.clip_lists import ListedClip, read_clip_list
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.report import Reject
from aqa_pipeline.base.tables import Row
from aqa_pipeline.extractors.video.reader import probe
from aqa_pipeline.pipeline.manifest import Video
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.server.session import ChangedMeanwhile
from aqa_pipeline.pipeline.stages.ingest import ListReader
from aqa_pipeline.pipeline.stages.review import review_lock

_COLUMNS = ("clip_id", "start", "end", "apparatus", "kind")


class Change(BaseModel):
    """A row's cells as they were and as they are to be; None for a row that is added, or deleted."""

    before: dict[str, str] | None = None
    after: dict[str, str] | None = None


def timeline_view(project: Project, video: Video) -> dict[str, Any]:
    info, path = probe(project.path(video.path)), project.clip_list_of(video)
    if _is_editable(path):
        clips, notice = [_row_view(row) for row in _rows(path)], ""
    else:
        listed = ListReader().read(path, video.video_id)
        clips = [{"cells": {}, "clip": vars(item.clip)} for item in listed if not isinstance(item, Reject)]
        notice = _read_only(path)
    return {
        "id": video.video_id,
        "duration": info.duration_seconds,
        "fps": info.fps,
        "apparatus": video.apparatus or "",
        "file": video.clips or str(Path(project.manifest.output) / path.relative_to(project.output)),
        "read_only": notice,
        "clips": clips,
    }


def change_clip_list(project: Project, video: Video, changes: Sequence[Change]) -> None:
    """Make all of the changes or none. Rows that they do not name stay as they are, even unreadable ones."""
    path = project.clip_list_of(video)
    if not _is_editable(path):
        raise AqaError(_read_only(path))
    with review_lock(project):
        read = _rows(path)
        for row in read:
            if row.surplus:  # written again, its shifted cells would pass for right ones
                row.parse(ListedClip)
        rows = [_filled(row.cells) for row in read]
        for change in changes:
            _apply(change, rows, path)
        used = [*(read[0].cells if read else _COLUMNS), *(column for cells in rows for column in cells)]
        rewrite_table(path, list(dict.fromkeys(used)), rows, read, project.review_folder / "set_aside")


def _apply(change: Change, rows: list[dict[str, str]], path: Path) -> None:
    place = None
    if change.before is not None:
        if (before := _filled(change.before)) not in rows:
            raise ChangedMeanwhile(
                "That clip has changed elsewhere, so nothing was saved. The list is shown as it is now."
            )
        place = rows.index(before)
        del rows[place]
    if change.after is not None:
        after = _filled(change.after)
        clip = Row(path.name, (len(rows) if place is None else place) + 2, after).parse(ListedClip)
        if any(cells.get("clip_id") == clip.clip_id for cells in rows):
            raise ChangedMeanwhile(f"The list already has a clip '{clip.clip_id}', so nothing was saved.")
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
