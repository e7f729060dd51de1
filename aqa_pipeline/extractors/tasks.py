"""A worker's task, the features of some videos' clips, and the messages that it sends back.

torch is imported only once a task begins.
"""

import logging
import math
from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from aqa_pipeline.base.cores import usable_cores
from aqa_pipeline.base.errors import AqaError, import_extra
from aqa_pipeline.base.records import grouped
from aqa_pipeline.extractors.backbones import brief
from aqa_pipeline.extractors.recipe import FeatureRecipe, Segments, evenly_spaced, sample_segments
from aqa_pipeline.extractors.store import Finished, Span

if TYPE_CHECKING:
    from aqa_pipeline.extractors.features import Footage
    from aqa_pipeline.extractors.model import Model

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    recipe: FeatureRecipe
    weights: Path | None  # None: the backbone's default ones
    device: str


@dataclass(frozen=True)
class Task:
    videos: dict[Path, list[Span]]
    method: Method


@dataclass(frozen=True)
class Ready:
    """Comes before any clip: the recipe with nothing left open."""

    recipe: FeatureRecipe
    cosine: float | None  # to fp32, if a lower precision has been tried


@dataclass(frozen=True)
class Unusable:
    """No video can be done with this method."""

    reason: str


@dataclass(frozen=True)
class Slower:
    """A faster way failed its trial."""

    reason: str


@dataclass(frozen=True)
class Progress:
    span: Span
    share: float  # of the span, since the last message


@dataclass(frozen=True)
class Failed:
    span: Span
    reason: str


Message = Ready | Unusable | Slower | Progress | Finished | Failed


def extract_clips(task: Task) -> Iterator[Message]:
    try:
        model = loaded_model(task.method)
        if model.recipe.decoder == "decord":
            import_extra("decord", "decord")
    except AqaError as error:
        yield Unusable(str(error))
        return
    sampled: dict[Span, Segments] = {}
    footage: list[Footage] = []
    with ThreadPoolExecutor(usable_cores()) as pool:
        openings = [pool.submit(_sample, video, spans, model) for video, spans in task.videos.items()]
        for spans, opening in zip(task.videos.values(), openings, strict=True):
            try:
                for segments, each in opening.result():
                    sampled |= dict.fromkeys(cast(dict[Span, bool], each.views), segments)
                    footage += [each] if len(segments.times) else []
            except AqaError as error:
                yield from (Failed(span, str(error)) for span in spans)
    try:
        yield from _features(model, sampled, footage) if sampled else ()
    except AqaError as error:
        yield Unusable(str(error))
    except Exception as error:  # the decoders' errors are their clips', so this is the network's
        _log.info("The network failed", exc_info=True)
        yield Unusable(
            f"{model.recipe.backbone} fails on segments of {model.steps.frames} frames on {model.device}: "
            f"{brief(error)}. Try other --segment-frames, or another --device or --backbone."
        )


@lru_cache(maxsize=1)
def loaded_model(method: Method) -> "Model":
    from aqa_pipeline.extractors.model import Model

    return Model(method.recipe, method.weights, method.device)


def _sample(video: Path, spans: list[Span], model: "Model") -> list[tuple[Segments, "Footage"]]:
    """A span and its mirror image are decoded together."""
    from aqa_pipeline.extractors.features import Footage
    from aqa_pipeline.extractors.video.reader import open_video

    recipe, found = model.recipe, []
    reader = open_video(video, recipe.decoder)
    used = evenly_spaced(model.steps.frames or recipe.segment_frames, recipe.segment_frames)
    for span, twins in grouped(spans, partial(replace, mirrored=False)).items():
        if span.end_seconds is None and reader.cut_off:
            raise AqaError(f"{video}: the file is cut off after {reader.duration_seconds:.1f} s. Download it again.")
        end = math.inf if span.end_seconds is None else span.end_seconds
        segments = sample_segments(
            reader.frame_times,
            reader.indices_between(span.start_seconds, end),
            span.start_seconds,
            min(end, reader.duration_seconds),
            recipe.fps,
            recipe.segment_frames,
            recipe.segment_stride,
        )
        views: dict[Hashable, bool] = {twin: twin.mirrored for twin in twins}
        found.append((segments, Footage(reader, segments.frame_indices[:, used], views, recipe.version > 1)))
    return found


def _features(model: "Model", sampled: dict[Span, Segments], footage: list["Footage"]) -> Iterator[Message]:
    from aqa_pipeline.extractors.features import stream_features

    for each in footage:
        if model.needs_trial:
            model.try_on(each)
    network = model.network()
    yield from map(Slower, model.warnings)
    yield Ready(model.recipe, model.cosine)
    rows: dict[Span, dict[int, np.ndarray]] = {}
    for span, segments in sampled.items():
        if len(segments.times):
            rows[span] = {}
        else:
            yield Finished(span, segments.frame_count, np.empty((0, 0), np.float32), segments.times)
    with model.running(network) as runner:
        for clip, number, outcome in stream_features(footage, model.cropper, runner):
            if (span := cast(Span, clip)) not in rows:
                continue  # another piece of it has failed
            if isinstance(outcome, AqaError) or not np.isfinite(outcome).all():
                del rows[span]
                not_finite = "its features are not finite. Check the weights, or use --precision fp32."
                yield Failed(span, str(outcome) if isinstance(outcome, AqaError) else not_finite)
                continue
            rows[span][number], segments = outcome, sampled[span]
            yield Progress(span, 1 / len(segments.times))
            if len(rows[span]) == len(segments.times):
                features = np.stack([row for _, row in sorted(rows.pop(span).items())])
                yield Finished(span, segments.frame_count, features, segments.times)
    yield from map(Slower, model.warnings)
