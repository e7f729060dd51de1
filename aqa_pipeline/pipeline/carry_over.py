"""carry-over: answers and splits pass to a video that was downloaded or encoded again, where the pictures agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Clip, grouped
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.pipeline.executors import choose_executor
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.footage import SAME_END_SECONDS, Pictures, earlier_pictures, record_carried
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.ingest import INGEST
from aqa_pipeline.pipeline.stages.review import answered_footage


@dataclass(frozen=True, eq=False)
class _Comparison:
    """Clips of one video, each with what one earlier video showed at its times."""

    video: Path
    pairs: Sequence[tuple[Clip, Pictures]]


def carry_over(
    manifest: PathLike = MANIFEST_NAME,
    *,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Give the clips of a replaced video the answers and splits that they had, where they show the same pictures.

    A clip that has already been answered on the new video keeps that answer.
    """
    project = Project.open(manifest, choose_executor(workers, executor, address))
    INGEST.run(project)
    answered = grouped(answered_footage(project), lambda place: place[0])
    comparisons = _comparisons(project, answered)
    carried: dict[str, list[Pictures]] = {}
    rejects: dict[str, Reject] = {}
    with progress_bar("Comparing pictures", len(comparisons)) as advance:
        for task, shifts in project.executor.run(_find_shifts, comparisons):
            for index, (clip, old) in enumerate(task.pairs):
                if reason := shifts.reason if isinstance(shifts, TaskFailed) else _why_not(clip, shifts[index]):
                    rejects[clip.clip_id] = Reject(
                        clip_id=clip.clip_id, source=clip.video, reason=reason, code="other_pictures", failed=True
                    )
                else:
                    row = old.model_copy(update={"video_sha256": clip.video_sha256, "hashes": ""})
                    carried.setdefault(clip.clip_id, []).append(row)
            advance(1)
    # A video may have been replaced more than once. The copy that was answered on counts.
    record_carried(project, [max(rows, key=lambda row: _is_answered(row, answered)) for rows in carried.values()])
    failed = [reject for clip_id, reject in rejects.items() if clip_id not in carried]
    summary = f"{counted(len(carried), 'clip')} carried over; {len(failed)} not" if comparisons else "nothing to do"
    return Report(
        f"carry-over: {summary}",
        details=[] if comparisons else ["No clip has the times of one that was reviewed in a video that is gone."],
        rejects=failed,
        earlier=[INGEST.run(project)],
        next_step=project.command("run"),
    )


def _comparisons(project: Project, answered: dict[str, list[tuple[str, float, float]]]) -> list[_Comparison]:
    clips = project.clips()
    earlier = earlier_pictures(project, clips)
    pairs = [(clip, old) for clip in clips if not _is_answered(clip, answered) for old in earlier.get(clip.clip_id, ())]
    by_videos = grouped(pairs, lambda pair: (pair[0].video, pair[1].video_sha256))
    return [_Comparison(project.path(video), own) for (video, _), own in by_videos.items()]


def _is_answered(clip: Clip | Pictures, answered: dict[str, list[tuple[str, float, float]]]) -> bool:
    return any(start <= (clip.start + clip.end) / 2 <= end for _, start, end in answered.get(clip.footage_id, ()))


def _why_not(clip: Clip, shift_seconds: float | None) -> str:
    if shift_seconds is None:
        return f"{clip.video} shows other pictures at its times than the earlier video did, so it is asked again."
    if abs(shift_seconds) <= SAME_END_SECONDS:
        return ""
    place, remedy = ("later", "Cut") if shift_seconds > 0 else ("earlier", "Pad")
    return (
        f"its pictures come {abs(shift_seconds):.2f} s {place} in {clip.video}. "
        f"{remedy} the video's start by that much, and run this again."
    )


def _find_shifts(task: _Comparison) -> Iterator[list[float | None]]:
    from aqa_pipeline.extractors.video.hashes import find_clips  # only workers need FFmpeg

    yield find_clips(task.video, [(old.start, old.end, old.hashes) for _, old in task.pairs])
