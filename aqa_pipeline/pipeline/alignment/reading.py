"""Reading the clips that are not in the cache yet."""

from collections.abc import Mapping, Sequence

from aqa_pipeline.annotation.detector import load_model
from aqa_pipeline.annotation.matching.footage import Window
from aqa_pipeline.annotation.ocr.engines import load_ocr
from aqa_pipeline.annotation.settings import AlignSettings
from aqa_pipeline.base.files import file_name_for, write_bytes
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Clip, Score
from aqa_pipeline.base.report import Reject
from aqa_pipeline.pipeline.alignment.cache import ReadingCache
from aqa_pipeline.pipeline.alignment.options import settings_of
from aqa_pipeline.pipeline.alignment.worker import ClipFailed, ClipRead, ClipToRead, VideoTask, read_video
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.project import Project


def check_tools(project: Project, settings: AlignSettings) -> None:
    """So that unusable weights or a missing extra are one error, and not one for each clip."""
    if settings.bib_weights:
        load_model(project.path(settings.bib_weights))
    if settings.ocr == "easyocr":
        load_ocr(settings.ocr)


def read_clips(
    project: Project,
    videos: Sequence[Sequence[Clip]],
    windows: Mapping[str, Window],
    scores: Mapping[str, Sequence[Score]],
) -> list[Reject]:
    """Put each clip's reading into the cache as it arrives, and return the clips that failed."""
    if not videos:
        return []
    settings, cache = settings_of(project), ReadingCache(project)
    check_tools(project, settings)
    weights = project.path(settings.bib_weights) if settings.bib_weights else None

    def task_for(clips: Sequence[Clip]) -> VideoTask:
        to_read = [
            ClipToRead(clip, windows[clip.clip_id], f"evidence/{file_name_for(clip.clip_id)}-{cache.key(clip)[:6]}")
            for clip in sorted(clips, key=lambda clip: clip.start)
        ]
        return VideoTask(
            project.path(clips[0].video), to_read, scores.get(clips[0].competition, ()), settings.ocr, weights
        )

    unread = {clip.clip_id: clip for clips in videos for clip in clips}
    failures: dict[str, str] = {}
    with progress_bar("Reading bibs and captions", sum(clip.end - clip.start for clip in unread.values())) as advance:
        for task, result in project.executor.run(read_video, [task_for(clips) for clips in videos]):
            if isinstance(result, TaskFailed):
                failures = {clip.clip_id: result.reason for clip, *_ in task.clips} | failures
            elif isinstance(result, ClipFailed):
                failures[result.clip.clip_id] = result.reason
            elif isinstance(result, ClipRead) and result.clip.clip_id in unread:
                del unread[result.clip.clip_id]
                for name, picture in result.pictures.items():
                    write_bytes(project.output / name, picture)
                cache.save(result.clip, result.reading)
                advance(result.clip.end - result.clip.start)
    return [Reject(clip_id=key, source=clip.video, reason=failures[key], failed=True) for key, clip in unread.items()]
