"""The covariance read-out: ridge regression on a matrix root of a clip's second moments.

The mean of a clip's features mostly describes its hall and camera. The root evens out a clip's directions, so that
what varies within the routine counts as much as what stays the same.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from aqa_pipeline.models.batches import Standardiser, evenly, sample_segments
from aqa_pipeline.models.clips import Clips
from aqa_pipeline.models.ridge import Ridge
from aqa_pipeline.models.settings import TrainingSettings

MOST_CLIPS = 2000  # of an apparatus; their descriptors are held at once
_CLIPS_REMEMBERED = 512  # training describes each clip for two fits and a prediction


def matrix_power_of_moments(segments: Tensor, power: float) -> Tensor:
    """(X' X / T) ** power for X (T, C), through the smaller matrix X X'."""
    rows = segments / len(segments) ** 0.5
    if len(rows) > rows.shape[1]:
        rows = torch.linalg.qr(rows, mode="r").R
    precise = rows.double()
    energies, vectors = torch.linalg.eigh(precise @ precise.T)
    evened = ((vectors * energies.clamp(min=1e-8) ** ((power - 1) / 2)).T @ precise).float()
    return evened.T @ evened


class CovarianceReadout(nn.Module):
    projection: Tensor

    def __init__(self, settings: TrainingSettings, features: int, events: int) -> None:
        super().__init__()
        width = min(settings.covariance_width, features)
        self.settings = settings
        self.standardiser = Standardiser(features)
        self.register_buffer("projection", torch.zeros(features, width))
        self._upper = torch.ones(width, width).triu().flatten().nonzero()[:, 0]
        self.ridge = Ridge(events, len(self._upper))
        self._descriptor = lru_cache(_CLIPS_REMEMBERED)(self._describe)

    def fit_projection(self, clips: Clips, rows: np.ndarray) -> None:
        """Onto the leading principal components of the segments, partly whitened."""
        segments = sample_segments(clips, rows)
        self.standardiser.fit(segments)
        segments = self.standardiser(segments)
        energies, vectors = torch.linalg.eigh((segments.T @ segments / len(segments)).double())
        whitened = vectors / (energies.clamp(min=0) + 0.1) ** self.settings.covariance_whitening
        self.projection.copy_(whitened[:, -self.projection.shape[1] :])

    def fit(self, event: int, clips: Clips, rows: np.ndarray, targets: np.ndarray) -> None:
        """`targets` has a row for every clip."""
        rows = evenly(rows, MOST_CLIPS)
        descriptors = torch.empty(len(rows), len(self._upper))
        for index, row in enumerate(rows):
            descriptors[index] = self._descriptor(clips, row)
        self.ridge.fit(event, descriptors, targets[rows], self.settings.covariance_penalty)

    def forward(self, event: int, clips: Clips, row: int) -> Tensor:
        return self.ridge(event, self._descriptor(clips, row))

    def _describe(self, clips: Clips, row: int) -> Tensor:
        segments = self.standardiser(clips.features(row)) @ self.projection
        return matrix_power_of_moments(segments, self.settings.covariance_power).flatten()[self._upper]
