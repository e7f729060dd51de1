"""A worker's job: the features of one video's clips. torch is imported only once a job begins."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from aqa_pipeline.base.errors import AqaError, import_extra
from aqa_pipeline.extractors.sampling import Segments, sample_segments
from aqa_pipeline.pipeline.extraction.messages import (
    Failed,
    Finished,
    Message,
    Method,
    Progress,
    Ready,
    Span,
    Unusable,
    VideoTask,
)

if TYPE_CHECKING:
    from aqa_pipeline.extractors.model import Model
    from aqa_pipeline.extractors.video.reader import VideoReader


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
    from aqa_pipeline.extractors.segments import middle_segment

    for segments in clips:
        if model.needs_trial:
            segment = None
            with suppress(AqaError):  # the clip fails again below, and is reported there
                segment = middle_segment(reader, segments, model.recipe)
            if segment is not None:
                model.try_precision(segment)
    model.network()


def _features(model: "Model", reader: "VideoReader", clips: dict[Span, Segments]) -> Iterator[Message]:
    from aqa_pipeline.extractors.runners import running
    from aqa_pipeline.extractors.segments import stream_features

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
