"""Which footage a video shows, whatever file holds it. Answers and splits are tied to that, and outlive a file."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from aqa_pipeline.base.cache import JsonCache, code_digest
from aqa_pipeline.base.fields import Number, Seconds
from aqa_pipeline.base.files import file_lock
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Clip, Record, grouped
from aqa_pipeline.base.tables import Model, read_records, write_records
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.project import Project

SAME_END_SECONDS = 0.5  # an end that moves no further leaves a clip what it was
_SAME_LENGTH_SECONDS = 0.1  # containers round times, and differ about the last frame's length

_Measures = tuple[str, float, float, bool]  # the hash of the frames, seconds, frame rate, and whether it is cut off
_log = logging.getLogger(__name__)


class VideoFacts(NamedTuple):
    sha256: str  # of the file in which these frames were first seen
    duration_seconds: float
    fps: float
    cut_off: bool  # the file ends before its own structure says, as a broken download does


class _VideoFile(Record):
    """A row of ids/videos.csv."""

    file_sha256: str
    frames_sha256: str
    duration_seconds: Number
    video_sha256: str


class Pictures(Record):
    """A row of ids/pictures.csv: what a clip showed."""

    video_sha256: str
    start: Seconds
    end: Seconds
    footage_id: str
    hashes: str = ""

    def has_times_of(self, clip: Clip) -> bool:
        return max(abs(self.start - clip.start), abs(self.end - clip.end)) <= SAME_END_SECONDS + 1e-6


@dataclass(frozen=True)
class _HashTask:
    video: Path
    clips: Sequence[Clip]


def probe_videos(project: Project, videos: Sequence[str]) -> dict[str, VideoFacts | str]:
    """For each video as the manifest names it: its facts, or why it cannot be used."""
    digests = dict(zip(videos, project.digests.of_many([project.path(video) for video in videos]), strict=True))
    measured = _measured(project, {digest: project.path(video) for video, digest in digests.items() if digest})
    known = {file.file_sha256: file for file in _stored(videos_csv(project), _VideoFile)}
    by_frames = grouped(known.values(), lambda file: file.frames_sha256)

    def facts(video: str, digest: str | None) -> VideoFacts | str:
        if digest is None:
            return f"the video {video} is missing. Put it there, or correct its path in the manifest."
        if isinstance(result := measured[digest], TaskFailed):
            return result.reason
        frames, seconds, fps, cut_off = result
        twins = by_frames.setdefault(frames, [])
        remuxed = (file for file in twins if abs(file.duration_seconds - seconds) <= _SAME_LENGTH_SECONDS)
        first = known.get(digest) or next(remuxed, None)
        sha256 = first.video_sha256 if first else digest
        known[digest] = _VideoFile(
            file_sha256=digest, frames_sha256=frames, duration_seconds=seconds, video_sha256=sha256
        )
        twins.append(known[digest])
        return VideoFacts(sha256, seconds, fps, cut_off)

    found = {video: facts(video, digest) for video, digest in digests.items()}
    write_records(videos_csv(project), _VideoFile, known.values())
    return found


def with_footage_ids(project: Project, clips: Sequence[Clip]) -> list[Clip]:
    """A clip's footage is its video's, unless `carry-over` found it to be an earlier copy's."""
    carried = grouped(_stored(carried_csv(project), Pictures), lambda row: row.video_sha256)

    def footage_id(clip: Clip) -> str:
        middle = (clip.start + clip.end) / 2
        rows = reversed(carried.get(clip.video_sha256, []))
        return next((row.footage_id for row in rows if row.start <= middle <= row.end), clip.video_sha256)

    return [clip.model_copy(update={"footage_id": footage_id(clip)}) for clip in clips]


def picture_hashes(project: Project, clips: Sequence[Clip]) -> dict[str, str]:
    """Perceptual hashes by clip id. They are kept, to know the footage again when its file is gone."""
    with file_lock(project.cache / "pictures.lock"):
        kept = {(row.video_sha256, row.start, row.end): row for row in _stored(_pictures_csv(project), Pictures)}
        missing = [clip for clip in clips if _place(clip) not in kept and project.path(clip.video).is_file()]
        tasks = [_HashTask(project.path(video), own) for video, own in grouped(missing, lambda c: c.video).items()]
        with progress_bar("Noting what the clips show", len(missing)) as advance:
            try:
                for _, result in project.executor.run(_hash_clips, tasks):
                    if not isinstance(result, TaskFailed):
                        kept[_place(result)] = result
                        advance(1)
            finally:
                if missing:
                    write_records(_pictures_csv(project), Pictures, kept.values())
    return {clip.clip_id: kept[_place(clip)].hashes for clip in clips if _place(clip) in kept}


def earlier_pictures(project: Project, clips: Sequence[Clip]) -> dict[str, list[Pictures]]:
    """By clip id: what videos that are no longer in the project showed at the clip's times, the latest first."""
    present = {clip.video_sha256 for clip in clips}
    gone = [row for row in reversed(_stored(_pictures_csv(project), Pictures)) if row.video_sha256 not in present]
    by_second = grouped((row for row in gone if row.hashes), lambda row: round(row.start))
    found = {
        clip.clip_id: [
            row for step in (0, -1, 1) for row in by_second.get(round(clip.start) + step, ()) if row.has_times_of(clip)
        ]
        for clip in clips
        if clip.footage == clip.video_sha256
    }
    return {clip_id: rows for clip_id, rows in found.items() if rows}


def record_carried(project: Project, rows: Sequence[Pictures]) -> None:
    write_records(carried_csv(project), Pictures, [*_stored(carried_csv(project), Pictures), *rows])


def videos_csv(project: Project) -> Path:
    return project.ids_folder / "videos.csv"


def carried_csv(project: Project) -> Path:
    return project.ids_folder / "carried.csv"


def _pictures_csv(project: Project) -> Path:
    return project.ids_folder / "pictures.csv"


def _stored(path: Path, model: type[Model]) -> list[Model]:
    return read_records(path, model) if path.is_file() else []


def _place(clip: Clip | Pictures) -> tuple[str, float, float]:
    return clip.video_sha256, clip.start, clip.end


def _measured(project: Project, paths: dict[str, Path]) -> dict[str, _Measures | TaskFailed]:
    """By the hash of each file, which is read only once."""
    cache, code = JsonCache(project.cache / "videos"), code_digest("extractors/video")
    measured = {digest: cache.get([code, digest]) for digest in paths}
    unknown = {path: digest for digest, path in paths.items() if measured[digest] is None}
    with progress_bar("Reading videos", len(unknown)) as advance:
        for path, result in project.executor.run(_measure, list(unknown)):
            measured[unknown[path]] = result
            if not isinstance(result, TaskFailed):
                cache.put([code, unknown[path]], result)
            advance(1)
    return measured


def _measure(path: Path) -> Iterator[_Measures]:
    from aqa_pipeline.extractors.video.hashes import frames_sha256  # only workers need FFmpeg
    from aqa_pipeline.extractors.video.timeline import probe

    info = probe(path)
    _log.info("%s: %s", path, info)
    yield frames_sha256(path), float(info.duration_seconds), float(info.fps), info.cut_off


def _hash_clips(task: _HashTask) -> Iterator[Pictures]:
    from aqa_pipeline.extractors.video.hashes import hash_clips

    for clip in task.clips:
        (hashes,) = hash_clips(task.video, [(clip.start, clip.end)])
        yield Pictures(**vars(clip) | {"footage_id": clip.footage, "hashes": hashes})
