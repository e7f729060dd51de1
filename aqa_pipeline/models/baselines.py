"""Models in closed form: ridge regression, and the covariance read-out."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from aqa_pipeline.models.clips import Clips, Standardiser, evenly, sample_segments
from aqa_pipeline.models.settings import TrainingSettings

TARGETS = ["score", "d", "e"]
_PENALTIES = torch.logspace(-3, 2, 21, dtype=torch.float64)


class Ridge(nn.Module):
    """It predicts NaN for an apparatus and target that it has seen no label of."""

    weights: Tensor
    intercepts: Tensor

    def __init__(self, events: int, width: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.zeros(events, len(TARGETS), width))
        self.register_buffer("intercepts", torch.full((events, len(TARGETS)), torch.nan))

    def fit(self, event: int, inputs: Tensor, targets: np.ndarray, penalty: float | None = None) -> None:
        """`targets` (N, TARGETS) may have gaps. Without a `penalty`, leave-one-out error chooses it."""
        known = np.isfinite(targets)
        # Targets that are known for the same clips share the work.
        for pattern in {column.tobytes(): column.copy() for column in known.T}.values():
            if pattern.any():
                columns = torch.from_numpy((known == pattern[:, None]).all(axis=0))
                weights, intercepts = _solve(inputs[pattern], torch.tensor(targets[pattern])[:, columns], penalty)
                self.weights[event, columns], self.intercepts[event, columns] = weights.T, intercepts

    def forward(self, event: int, inputs: Tensor) -> Tensor:
        return inputs @ self.weights[event].T + self.intercepts[event]


def _solve(inputs: Tensor, targets: Tensor, penalty: float | None) -> tuple[Tensor, Tensor]:
    """Penalties count in mean squared lengths of an input, so that they suit features of any scale."""
    count, input_mean, target_mean = len(inputs), inputs.mean(0), targets.mean(0)
    inputs, targets = inputs.sub_(input_mean), targets - target_mean
    energies, directions = _spectrum(inputs)
    penalties = (_PENALTIES if penalty is None else _PENALTIES.new_tensor([penalty])) * energies.sum() / count
    kept = energies / (energies + penalties[:, None])  # (penalties, directions)
    along = directions.T @ targets
    leverage = 1 / count + kept @ directions.square().T
    fitted = torch.einsum("nd,pdt->pnt", directions, kept[..., None] * along)
    errors = (targets - fitted) / (1 - leverage[..., None]).clamp(min=1e-9)
    chosen = penalties[errors.square().mean(1).argmin(0)]
    weights = inputs.T @ (directions @ (along / (energies[:, None] + chosen))).float()
    return weights, target_mean.float() - input_mean @ weights


def _spectrum(inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues of X X' that are not 0 and their vectors, from whichever of X X' and X' X is smaller."""
    wide = len(inputs) <= inputs.shape[1]
    energies, vectors = torch.linalg.eigh((inputs @ inputs.T if wide else inputs.T @ inputs).double())
    real = energies > 1e-6 * energies[-1].clamp(min=1e-6)
    energies, vectors = energies[real], vectors[:, real]
    return energies, vectors if wide else inputs.double() @ vectors / energies.sqrt()


# The covariance read-out: ridge regression on a matrix root of a clip's second moments.
# The mean of a clip's features mostly describes its hall and camera. The root evens out a clip's directions, so that
# what varies within the routine counts as much as what stays the same.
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
