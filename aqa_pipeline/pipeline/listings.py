"""What each video's clip list says, whatever its format."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from aqa_pipeline.base.clip_lists import ListedClip, read_clip_list
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.finegym import finegym_clip_id, parse_routine, read_finegym
from aqa_pipeline.base.report import Reject


@dataclass(frozen=True)
class Listing:
    clip: ListedClip
    place: str


class ListReader:
    def __init__(self) -> None:
        # All of FineGym's videos share one large file.
        self._read_finegym = lru_cache(maxsize=4)(read_finegym)

    def read(self, path: Path, video_id: str) -> Iterator[Listing | Reject]:
        """Each of a video's clips, or why it cannot be read. A file that cannot be read at all raises."""
        return self._from_finegym(path, video_id) if path.suffix.lower() == ".json" else _from_table(path)

    def _from_finegym(self, path: Path, video_id: str) -> Iterator[Listing | Reject]:
        videos = self._read_finegym(path)
        if video_id not in videos:
            raise AqaError(f"{path}: it has no video '{video_id}'. Give the video its `id` in the manifest.")
        for key, entry in videos[video_id].items():
            clip_id, place = finegym_clip_id(video_id, key), f"{path}, {video_id}/{key}"
            try:
                routine = parse_routine(entry, place)
                clip = ListedClip(
                    clip_id=clip_id,
                    start=min(start for start, _ in routine.timestamps),
                    end=max(end for _, end in routine.timestamps),
                    apparatus=routine.apparatus,
                    bib=routine.number,
                    athlete=routine.name,
                )
                yield Listing(clip, place)
            except AqaError as error:
                yield Reject(clip_id=clip_id, reason=str(error), failed=True)
            except ValidationError as error:
                yield Reject(clip_id=clip_id, reason=f"{place}: {describe_invalid(error)}", failed=True)


def _from_table(path: Path) -> Iterator[Listing | Reject]:
    for row in read_clip_list(path):
        try:
            clip = row.parse(ListedClip)
            # A name that propose-clips read, and nobody has confirmed, must not outrank the matcher's own reading.
            is_unconfirmed = clip.athlete == row.cells.get("athlete_as_read")
            yield Listing(clip.model_copy(update={"athlete": ""}) if is_unconfirmed else clip, row.place)
        except AqaError as error:
            yield Reject(clip_id=row.cells["clip_id"], reason=str(error), failed=True)
