"""What is fitted in closed form: ridge regression, and the descriptions of a clip by its second moments.

The mean of a clip's features mostly describes its hall and camera. A matrix root of its second moments evens out the
clip's directions, so that what varies within the routine counts as much as what stays the same.
"""

from functools import cache, lru_cache

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, normalize

from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.models.clips import Clips, evenly, sample_segments
from aqa_pipeline.models.layers import Standardiser
from aqa_pipeline.models.settings import CovarianceSettings

TARGETS = ["score", "d", "e"]
MOST_CLIPS = 2000  # of an event; their descriptors are held at once
_PENALTIES = torch.logspace(-3, 2, 21, dtype=torch.float64)
_TREND_SEGMENTS = 9
_PROTOTYPE_WIDTH = 128
_MEAN_WEIGHTS = (0.0, 1.0, 10.0, 100.0)  # against one other view
# The mean also tells the hall. On Fis-V that lowers the left-out error by a tenth, but ranks new clips worse.
_HALL_GAIN = 1.25


class Ridge(nn.Module):
    """It predicts NaN for an event and target that it has seen no label of."""

    weights: Tensor
    intercepts: Tensor

    def __init__(self, events: int, width: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.zeros(events, len(TARGETS), width))
        self.register_buffer("intercepts", torch.full((events, len(TARGETS)), torch.nan))

    def fit(
        self, event: int, inputs: Tensor, targets: np.ndarray, penalty: float = 0, originals: int | None = None
    ) -> None:
        """`targets` (N, TARGETS) may have gaps. Without a `penalty`, leave-one-out error chooses it.

        Rows after the first `originals` are mirrored copies. Columns beyond the width are fitted, then dropped.
        """
        known, width = np.isfinite(targets), self.weights.shape[2]
        # Targets that are known for the same clips share the work.
        for pattern in {column.tobytes(): column.copy() for column in known.T}.values():
            if pattern.any():
                columns = torch.from_numpy((known == pattern[:, None]).all(axis=0))
                own = torch.tensor(targets[pattern])[:, columns]
                weights, mean = _solve(inputs[pattern], own, penalty, int(pattern[:originals].sum()))
                self.weights[event, columns] = weights[:width].T
                self.intercepts[event, columns] = own.mean(0).float() - mean[:width] @ weights[:width]

    def forward(self, event: int, inputs: Tensor) -> Tensor:
        return inputs @ self.weights[event].T + self.intercepts[event]


def _solve(inputs: Tensor, targets: Tensor, penalty: float, originals: int) -> tuple[Tensor, Tensor]:
    """The weights, and the inputs' mean. Penalties count in mean squared lengths of an input, to suit any scale."""
    mean = inputs.mean(0)
    inputs, targets = inputs.sub_(mean), targets - targets.mean(0)
    energies, directions = _spectrum(inputs)
    if penalty:
        chosen = _PENALTIES.new_tensor(penalty)
    elif originals == len(inputs):
        chosen = _PENALTIES[_left_out_errors(energies, directions, targets).argmin(0)]
    else:  # a clip that is left out would be given away by its copy
        chosen = _PENALTIES[_errors_under(_gram(inputs[:originals]), targets[:originals]).argmin(0)]
    shrunk = directions.T @ targets / (energies[:, None] + chosen * energies.sum() / originals)
    return inputs.T @ (directions @ shrunk).float(), mean


def _left_out_errors(energies: Tensor, directions: Tensor, targets: Tensor) -> Tensor:
    """(penalties, targets): the mean squared error of leaving out one clip at a time."""
    count, targets = len(targets), targets - targets.mean(0)
    kept = energies / (energies + _PENALTIES[:, None] * energies.sum() / count)  # (penalties, directions)
    leverage = 1 / count + kept @ directions.square().T
    fitted = torch.einsum("nd,pdt->pnt", directions, kept[..., None] * (directions.T @ targets))
    errors = (targets - fitted) / (1 - leverage[..., None]).clamp(min=1e-9)
    return errors.square().mean(1)


def _gram(inputs: Tensor) -> Tensor:
    """X X' of the centred inputs."""
    gram = (inputs @ inputs.T).double()
    return gram - gram.mean(0) - gram.mean(1, keepdim=True) + gram.mean()


def _errors_under(gram: Tensor, targets: Tensor) -> Tensor:
    return _left_out_errors(*_eigen(gram), targets)


def _eigen(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues that are not 0, and their vectors."""
    energies, vectors = torch.linalg.eigh(matrix.double())
    real = energies > 1e-6 * energies[-1].clamp(min=1e-6)
    return energies[real], vectors[:, real]


def _spectrum(inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues of X X' that are not 0 and their vectors, from whichever of X X' and X' X is smaller."""
    wide = len(inputs) <= inputs.shape[1]
    energies, vectors = _eigen(inputs @ inputs.T if wide else inputs.T @ inputs)
    return energies, vectors if wide else inputs.double() @ vectors / energies.sqrt()


def matrix_power_of_moments(segments: Tensor, power: float) -> Tensor:
    """(X' X / T) ** power for X (T, C), through the smaller matrix X X'."""
    rows = segments / len(segments) ** 0.5
    if len(rows) > rows.shape[1]:
        rows = torch.linalg.qr(rows, mode="r").R
    precise = rows.double()
    energies, vectors = torch.linalg.eigh(precise @ precise.T)
    evened = ((vectors * energies.clamp(min=1e-8) ** ((power - 1) / 2)).T @ precise).float()
    return evened.T @ evened


def _flat_moments(segments: Tensor, power: float) -> Tensor:
    return matrix_power_of_moments(segments, power).flatten()[_upper_triangle(segments.shape[1])]


@cache
def _upper_triangle(width: int) -> Tensor:
    return torch.ones(width, width).triu().flatten().nonzero()[:, 0]


def _trend(segments: Tensor) -> Tensor:
    """A moving average, which holds the hall, the camera's position and the costume."""
    return avg_pool1d(segments.T, _TREND_SEGMENTS, 1, _TREND_SEGMENTS // 2, count_include_pad=False).T


class _Components(nn.Module):
    """Segments on their leading principal components, partly whitened; the strongest comes last."""

    projection: Tensor

    def __init__(self, features: int, width: int, whitening: float) -> None:
        super().__init__()
        self.whitening, self.width = whitening, min(width, features)
        self.moment_count = self.width * (self.width + 1) // 2
        self.standardiser = Standardiser(features)
        self.register_buffer("projection", torch.zeros(features, self.width))

    def fit_projection(self, clips: Clips, rows: np.ndarray) -> None:
        segments = sample_segments(clips, rows)
        self.standardiser.fit(segments)
        segments = self.standardiser(segments)
        energies, vectors = torch.linalg.eigh((segments.T @ segments / len(segments)).double())
        self.projection.copy_((vectors / (energies.clamp(min=0) + 0.1) ** self.whitening)[:, -self.width :])

    def project(self, clips: Clips, row: int, mirrored: bool = False) -> Tensor:
        return self.standardiser(clips.features(row, mirrored)) @ self.projection


class SecondOrderPooling(_Components):
    """The root of a clip's second moments, at a typical length of 1, as an input of a network. It sees no label."""

    centre: Tensor
    gain: Tensor
    _TREND_REMOVED = 0.7

    def __init__(self, features: int, width: int) -> None:
        super().__init__(features, width, whitening=0.25)
        self.register_buffer("centre", torch.zeros(self.moment_count))
        self.register_buffer("gain", torch.ones(()))
        self._moments = lru_cache(8192)(self._pool)  # every epoch asks again

    def fit_projection(self, clips: Clips, rows: np.ndarray) -> None:
        super().fit_projection(clips, rows)
        moments = torch.stack([self._moments(clips, row, False) for row in evenly(rows, MOST_CLIPS).tolist()])
        self.centre.copy_(moments.mean(0))
        length = (moments - self.centre).norm(dim=1).mean()
        self.gain.fill_(1 / length if length > 1e-6 else 0)

    def forward(self, clips: Clips, row: int, mirrored: bool) -> Tensor:
        return (self._moments(clips, row, mirrored) - self.centre) * self.gain

    def _pool(self, clips: Clips, row: int, mirrored: bool) -> Tensor:
        segments = self.project(clips, row, mirrored)
        return _flat_moments(segments - self._TREND_REMOVED * _trend(segments), 0.5)


class CovarianceRegression(_Components):
    """Ridge regression on several views of a clip, of equal weight but for the mean, whose weight is chosen."""

    prototypes: Tensor

    def __init__(self, settings: CovarianceSettings, features: int, events: int) -> None:
        super().__init__(features, settings.covariance_width, settings.covariance_whitening)
        self.settings, count = settings, settings.covariance_prototypes
        views = [self.width, *[self.moment_count] * 4] if settings.covariance_views else [self.moment_count]
        self._view_sizes = views + [count] * bool(count)
        self.register_buffer("prototypes", torch.zeros(count, min(self.width, _PROTOTYPE_WIDTH)), bool(count))
        self.ridge = Ridge(events, sum(self._view_sizes))
        self._descriptor = lru_cache(512)(self._describe)  # training describes a clip for two fits and a prediction

    def fit_projection(self, clips: Clips, rows: np.ndarray) -> None:
        super().fit_projection(clips, rows)
        if count := len(self.prototypes):
            rows = evenly(rows, MOST_CLIPS)
            movements = (self._movements(self.project(clips, row)) for row in rows)
            found = torch.cat([own[evenly(np.arange(len(own)), -(-count // len(rows)))] for own in movements])
            found = found[evenly(np.arange(len(found)), count)]
            self.prototypes[: len(found)] = found

    def fit(self, event: int, clips: Clips, rows: np.ndarray, targets: np.ndarray) -> None:
        """`targets` has a row for every clip."""
        rows, width = evenly(rows, MOST_CLIPS), sum(self._view_sizes)
        copies = evenly(rows, MOST_CLIPS - len(rows)) if clips.has_mirrored(rows) else rows[:0]
        both = np.concatenate([rows, copies])
        # A column for each competition takes up its panel's strictness, which a new competition will not share.
        panels = torch.tensor(pd.get_dummies(clips.table["competition"].iloc[both]).to_numpy(np.float32))
        inputs = torch.empty(len(both), width + panels.shape[1])
        with progress_bar("Describing clips", len(both)) as advance:
            for index, row in enumerate(both.tolist()):
                inputs[index, :width] = self._descriptor(clips, row, index >= len(rows))
                advance(1)
        energies = (inputs[:, :width] - inputs[:, :width].mean(0)).square_().mean(0).split(self._view_sizes)
        scales = torch.cat(
            [(own.sum() * len(energies)).rsqrt().expand(len(own)) * (own.sum() > 1e-8) for own in energies]
        )
        inputs[:, :width] *= scales.nan_to_num_()
        inputs[:, width:] = panels * self.settings.covariance_competitions**0.5
        if self.settings.covariance_views:
            factor = self._weight_of_mean(inputs[: len(rows)], targets[rows, 0]) ** 0.5
            inputs[:, : self.width] *= factor
            scales[: self.width] *= factor
        self.ridge.fit(event, inputs, targets[both], self.settings.covariance_penalty, len(rows))
        self.ridge.weights[event] *= scales

    def forward(self, clips: Clips, rows: np.ndarray, events: np.ndarray) -> pd.DataFrame:
        """TARGETS by row; NaN for an unknown event."""
        values = np.full((len(rows), len(TARGETS)), np.nan)
        with progress_bar("Describing clips", len(rows)) as advance:
            for index in np.flatnonzero(events >= 0):
                values[index] = self.ridge(events[index], self._descriptor(clips, int(rows[index]), False)).numpy()
                advance(1)
        return pd.DataFrame(values, rows, TARGETS)

    def _weight_of_mean(self, inputs: Tensor, scores: np.ndarray) -> float:
        """Moments are blind to a feature's sign, and a short clip has little but its mean. A long one needs none."""
        if len(known := np.flatnonzero(np.isfinite(scores))) < 3:
            return 1
        mean, rest = (_gram(part[known]) for part in inputs.split([self.width, inputs.shape[1] - self.width], 1))
        target = torch.tensor(scores[known, None])
        errors = torch.stack([_errors_under(weight * mean + rest, target).min() for weight in _MEAN_WEIGHTS])
        return _MEAN_WEIGHTS[int((errors <= _HALL_GAIN * errors.min()).int().argmax())]

    def _describe(self, clips: Clips, row: int, mirrored: bool) -> Tensor:
        segments = self.project(clips, row, mirrored)
        views = [segments]
        if self.settings.covariance_views:
            views.append(segments - _trend(segments))
            views += [view[: (len(view) + 1) // 2] for view in views]
        described = [_flat_moments(view, self.settings.covariance_power) for view in views]
        if self.settings.covariance_views:
            described.insert(0, segments.mean(0))
        if len(self.prototypes):
            described.append((self._movements(segments) @ self.prototypes.T).amax(0))
        return torch.cat(described)

    def _movements(self, segments: Tensor) -> Tensor:
        """The direction in which each segment departs from its neighbours."""
        return normalize((segments - _trend(segments))[:, -self.prototypes.shape[1] :], dim=1, eps=1e-3)
