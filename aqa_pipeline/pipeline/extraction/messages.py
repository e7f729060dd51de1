"""What passes between the process that writes features and the workers that compute them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.extractors.recipe import FeatureRecipe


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
