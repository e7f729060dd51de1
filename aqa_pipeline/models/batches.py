"""Clips of different lengths as one padded batch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from aqa_pipeline.models.clips import Clips

_SEGMENTS_AT_ONCE = 4096
_CLIPS_FOR_STATISTICS = 2000


@dataclass(frozen=True)
class Batch:
    rows: np.ndarray  # (B,) of the clips' table
    features: Tensor  # (B, T, C)
    mask: Tensor  # (B, T), True where there is a segment
    steps: Tensor  # (B, T), each segment's number in its whole clip
    lengths: Tensor  # (B,) of the whole clips
    events: Tensor  # (B,) the apparatus's number

    @property
    def progress(self) -> Tensor:
        """(B, T): how far through its clip each segment's middle is, from 0 to 1."""
        return (self.steps + 0.5) / self.lengths[:, None]


class Standardiser(nn.Module):
    """Gives each feature mean 0 and variance 1; it changes nothing until it is fitted."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, values: Tensor) -> None:
        spread, mean = torch.std_mean(values, 0, correction=0)
        varies = spread > 1e-5 * mean.abs()  # beyond what rounding does to a constant
        self.mean.copy_(mean)
        self.scale.copy_(torch.where(varies, 1 / spread, 0))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean.to(values.device)).mul_(self.scale.to(values.device))


def evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def sample_segments(clips: Clips, rows: np.ndarray, most: int = 30_000) -> Tensor:
    """Segments spread evenly over the clips, for statistics of the features."""
    rows = evenly(rows, _CLIPS_FOR_STATISTICS)
    each = most // len(rows)
    return torch.cat([clips.features(row)[evenly(np.arange(clips.lengths[row]), each)] for row in rows])


@dataclass(frozen=True)
class Batcher:
    clips: Clips
    events: np.ndarray  # by row
    standardiser: Standardiser | None
    device: torch.device

    def whole(self, rows: np.ndarray) -> Batch:
        steps = [np.arange(length) for length in self.clips.lengths[rows]]
        return self._pad(rows, [self.clips.features(row) for row in rows], steps)

    def cropped(self, rows: np.ndarray, segments: int, scatter: bool, random: np.random.Generator) -> Batch:
        """At most `segments` of each clip, in order: one stretch, or with `scatter` from anywhere."""
        steps = [
            np.sort(random.permutation(length)[:segments])
            if scatter or length <= segments
            else np.arange(segments) + random.integers(length - segments + 1)
            for length in self.clips.lengths[rows]
        ]
        pieces = [self.clips.features(row).numpy()[kept] for row, kept in zip(rows, steps, strict=True)]
        return self._pad(rows, list(map(torch.from_numpy, pieces)), steps)

    def in_order_of_length(self, rows: np.ndarray) -> Iterator[Batch]:
        """Batches with little padding, for prediction."""
        rows = rows[np.argsort(-self.clips.lengths[rows], kind="stable")]
        while len(rows):
            count = min(256, max(1, _SEGMENTS_AT_ONCE // self.clips.lengths[rows[0]]))
            yield self.whole(rows[:count])
            rows = rows[count:]

    def _pad(self, rows: np.ndarray, pieces: list[Tensor], steps: list[np.ndarray]) -> Batch:
        features = pad_sequence(pieces, batch_first=True).to(self.device)
        numbers = pad_sequence(list(map(torch.from_numpy, steps)), batch_first=True, padding_value=-1).to(self.device)
        return Batch(
            rows,
            self.standardiser(features) if self.standardiser else features,
            numbers >= 0,
            numbers.clamp(min=0),
            torch.from_numpy(self.clips.lengths[rows]).to(self.device),
            torch.from_numpy(self.events[rows]).to(self.device),
        )
