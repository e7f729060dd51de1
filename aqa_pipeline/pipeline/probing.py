"""The length of each of a project's videos, measured once for given contents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from aqa_pipeline.base.files import read_json, write_json
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.project import Project


@dataclass(frozen=True)
class VideoFacts:
    sha256: str
    duration_seconds: float
    fps: float
    cut_off: bool  # the file ends before its own structure says, as a broken download does


def probe_videos(project: Project, videos: Sequence[str]) -> dict[str, VideoFacts | str]:
    """For each video as the manifest names it: its facts, or why it cannot be used."""
    store = project.cache / "video_lengths.json"
    lengths: dict[str, tuple[float, float, bool]] = read_json(store) if store.is_file() else {}
    digests = {video: project.digest(project.path(video)) for video in videos}
    unknown = {project.path(video): digest for video, digest in digests.items() if digest and digest not in lengths}
    failures = {}
    with progress_bar("Reading videos", len(unknown)) as advance:
        for path, result in project.executor.run(_measure, list(unknown)):
            if isinstance(result, TaskFailed):
                failures[path] = result.reason
            else:
                lengths[unknown[path]] = result
            advance(1)
    write_json(store, lengths)

    def facts(video: str, digest: str | None) -> VideoFacts | str:
        if digest is None:
            return f"the video {video} is missing. Put it there, or correct its path in the manifest."
        return failures.get(project.path(video)) or VideoFacts(digest, *lengths[digest])

    return {video: facts(video, digest) for video, digest in digests.items()}


def _measure(path: Path) -> Iterator[tuple[float, float, bool]]:
    from aqa_pipeline.extractors.video.reader import probe  # only workers need FFmpeg

    info = probe(path)
    yield float(info.duration_seconds), float(info.fps), info.cut_off
