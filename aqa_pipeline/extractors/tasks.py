"""A worker's job: the features of one video's clips. torch is imported only once a job begins."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aqa_pipeline.base.errors import AqaError, import_extra
from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.sampling import Segments, sample_segments

if TYPE_CHECKING:
    from aqa_pipeline.extractors.model import Model
    from aqa_pipeline.extractors.video.reader import VideoReader


@dataclass(frozen=True)
class Span:
    """The footage of a clip. Its features depend on this and the recipe alone, so a renamed clip keeps them."""

    video_sha256: str
    start_seconds: float = 0.0
    end_seconds: float | None = None  # None: to the video's end

    @property
    def key(self) -> str:
        times = [None if time is None else f"{time:.6f}" for time in (self.start_seconds, self.end_seconds)]
        return value_sha256([self.video_sha256, *times])[:32]


@dataclass(frozen=True)
class Job:
    clip_id: str
    source: str  # the video as the user named it
    video: Path  # absolute
    span: Span
    effort: float  # for the time left, in any unit that all jobs share


@dataclass(frozen=True)
class Method:
    recipe: FeatureRecipe
    weights: Path | None  # None: the backbone's default ones
    device: str


@dataclass(frozen=True)
class VideoTask:
    video: Path
    spans: tuple[Span, ...]
    method: Method


@dataclass(frozen=True)
class Ready:
    """A task's first message: the recipe with nothing left open."""

    recipe: FeatureRecipe
    cosine: float | None  # to fp32, if a lower precision has been tried


@dataclass(frozen=True)
class Unusable:
    """No video can be done with this method."""

    reason: str


@dataclass(frozen=True)
class Progress:
    span: Span
    share: float  # of the span, since the last message


@dataclass(frozen=True)
class Finished:
    span: Span
    frame_count: int
    features: np.ndarray  # (K, C); K is 0 if the span is too short
    segment_times: np.ndarray


@dataclass(frozen=True)
class Failed:
    span: Span
    reason: str


Message = Ready | Unusable | Progress | Finished | Failed


def extract_video(task: VideoTask) -> Iterator[Message]:
    from aqa_pipeline.extractors.video.reader import open_video

    recipe = task.method.recipe
    try:
        model = loaded_model(task.method)
        if recipe.decoder == "decord":
            import_extra("decord", "decord")
    except AqaError as error:
        yield Unusable(str(error))
        return
    with open_video(task.video, recipe.decoder) as reader:
        clips = {span: _sample(reader, span, recipe.fps) for span in task.spans}
        whole = {span: segments for span, segments in clips.items() if len(segments.times)}
        try:
            _prepare(model, reader, list(whole.values()))
        except AqaError as error:
            yield Unusable(str(error))
            return
        yield Ready(model.recipe, model.cosine)
        for span, segments in clips.items():
            if span not in whole:
                yield Finished(span, segments.frame_count, np.empty((0, 0), np.float32), segments.times)
        if whole:
            yield from _features(model, reader, whole)


@lru_cache(maxsize=1)
def loaded_model(method: Method) -> "Model":
    from aqa_pipeline.extractors.model import Model

    return Model(method.recipe, method.weights, method.device)


def _sample(reader: "VideoReader", span: Span, fps: float | None) -> Segments:
    if span.end_seconds is None and reader.cut_off:
        raise AqaError(f"{reader.path}: the file is cut off after {reader.duration_seconds:.1f} s. Download it again.")
    end_seconds = math.inf if span.end_seconds is None else span.end_seconds
    frames = reader.indices_between(span.start_seconds, end_seconds)
    return sample_segments(
        reader.frame_times, frames, span.start_seconds, min(end_seconds, reader.duration_seconds), fps
    )


def _prepare(model: "Model", reader: "VideoReader", clips: list[Segments]) -> None:
    from aqa_pipeline.extractors.features import middle_segment

    for segments in clips:
        if model.needs_trial:
            segment = None
            with suppress(AqaError):  # the clip fails again below, and is reported there
                segment = middle_segment(reader, segments, model.recipe)
            if segment is not None:
                model.try_precision(segment)
    model.network()


def _features(model: "Model", reader: "VideoReader", clips: dict[Span, Segments]) -> Iterator[Message]:
    from aqa_pipeline.extractors.features import running, stream_features

    with running(model.network(), model.device) as runner:
        gathered: dict[Span, list[np.ndarray]] = {span: [] for span in clips}
        for span, outcome in stream_features(reader, clips, model.recipe, runner):
            segments = clips[span]
            if isinstance(outcome, AqaError):
                yield Failed(span, str(outcome))
                continue
            gathered[span].extend(outcome)
            yield Progress(span, len(outcome) / len(segments.times))
            if len(gathered[span]) == len(segments.times):
                features = np.stack(gathered.pop(span))
                if np.isfinite(features).all():
                    yield Finished(span, segments.frame_count, features, segments.times)
                else:
                    yield Failed(span, "its features are not finite. Check the weights, or use --precision fp32.")
