"""Handing out the clips that a store lacks, and saving each as it comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.grouping import grouped
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import Reject
from aqa_pipeline.extractors.sampling import SEGMENT_FRAMES
from aqa_pipeline.pipeline.executors.contract import Executor, TaskFailed
from aqa_pipeline.pipeline.extraction.messages import (
    Failed,
    Finished,
    Method,
    Progress,
    Ready,
    Span,
    Unusable,
    VideoTask,
)
from aqa_pipeline.pipeline.extraction.store import FeatureStore
from aqa_pipeline.pipeline.extraction.task import extract_video


class UnusableMethod(AqaError):
    """The weights, device, precision or decoder would fail on any video."""


@dataclass(frozen=True)
class Job:
    clip_id: str
    source: str  # the video as the user named it
    video: Path  # absolute
    span: Span
    effort: float  # for the time left, in any unit that all jobs share


class Extraction:
    """One run over a locked store."""

    def __init__(self, store: FeatureStore, method: Method, jobs: Sequence[Job]) -> None:
        self._store, self._jobs = store, jobs
        self.method = replace(method, recipe=store.settle(method.recipe))
        self.computed: set[Span] = set()
        self._frame_counts: dict[Span, int] = {}
        self._failures: dict[Span, str] = {}

    def run(self, executor: Executor) -> None:
        while not self._run_missing(executor):
            pass

    def finished(self) -> dict[str, Span]:
        """By clip id."""
        return {job.clip_id: job.span for job in self._jobs if self._frame_counts.get(job.span, 0) >= SEGMENT_FRAMES}

    def segment_count(self) -> int:
        return sum(self._frame_counts[span] // SEGMENT_FRAMES for span in self.finished().values())

    def rejects(self) -> list[Reject]:
        finished = self.finished()
        return [self._reject(job) for job in self._jobs if job.clip_id not in finished]

    def _reject(self, job: Job) -> Reject:
        if job.span not in self._frame_counts:
            return Reject(clip_id=job.clip_id, source=job.source, reason=self._failures[job.span], failed=True)
        reason = (
            f"it is too short: {self._frame_counts[job.span]} frames, where a segment takes {SEGMENT_FRAMES}. "
            "Lengthen the clip, or give a higher --fps."
        )
        return Reject(clip_id=job.clip_id, source=job.source, reason=reason)

    def _run_missing(self, executor: Executor) -> bool:
        """False if it must begin again, because workers on unlike machines chose unlike precisions."""
        missing = self._missing()
        request = self.method.recipe
        with progress_bar(f"Extracting ({request.backbone})", sum(job.effort for job in missing.values())) as advance:
            for task, message in executor.run(extract_video, self._tasks(list(missing.values()))):
                match message:
                    case Unusable(reason):
                        raise UnusableMethod(reason)
                    case Ready(recipe) if self.method.recipe not in (request, recipe):
                        return False
                    case Ready(recipe, cosine):
                        self._store.register(recipe, self.method.weights is None, cosine)
                        self.method = replace(self.method, recipe=recipe)
                    case Progress(span, share):
                        advance(missing[span].effort * share)
                    case Finished(span, frame_count):
                        self._store.save(self.method.recipe, message)
                        self._frame_counts[span] = frame_count
                        self.computed.add(span)
                    case Failed(span, reason):
                        self._failures[span] = reason
                    case TaskFailed(reason):
                        for span in task.spans:
                            self._failures.setdefault(span, reason)
        return True

    def _missing(self) -> dict[Span, Job]:
        jobs = {job.span: job for job in self._jobs}
        kept = (self._store.load(self.method.recipe, span) for span in jobs)
        self._frame_counts = {clip.span: clip.frame_count for clip in kept if clip}
        return {span: job for span, job in jobs.items() if span not in self._frame_counts}

    def _tasks(self, jobs: list[Job]) -> list[VideoTask]:
        return [
            VideoTask(video, tuple(sorted((job.span for job in own), key=lambda span: span.start_seconds)), self.method)
            for video, own in grouped(jobs, lambda job: job.video).items()
        ]
