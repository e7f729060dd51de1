"""The measures. The public ones take the clips of one apparatus under one rule; NaN means undefined."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from aqa_pipeline.base.errors import AqaError

FEWEST_FOR_INTERVAL = 20  # clips
Z_95 = 1.96
_FEWEST_TO_RANK = 3  # two clips can only give 1 or -1
_ROUNDING = 1e-7  # the difference of two totals can fall just short of the true one


def srcc(predicted: ArrayLike, true: ArrayLike) -> float:
    """Spearman's rank correlation, over the clips whose true score is known.

    It is NaN for fewer than three clips, or if either side is constant.
    """
    return float(rank_correlations(*_where_known(predicted, true)))


def mse(predicted: ArrayLike, true: ArrayLike) -> float:
    """The mean squared error, over the clips whose true score is known."""
    predicted, true = _where_known(predicted, true)
    return float(ratio(((predicted - true) ** 2).sum(), len(true)))


def relative_l2(predicted: ArrayLike, true: ArrayLike) -> float:
    """The mean of (error / range of the true scores) squared. Papers often print 100 times this."""
    predicted, true = _where_known(predicted, true)
    return float(relative_errors(predicted, true).mean()) if len(true) else np.nan


def pair_accuracy(predicted: ArrayLike, true: ArrayLike, min_gap: float = 0.0) -> float:
    """Of the pairs whose true scores differ, by at least `min_gap`, the share in the right order. A tie counts half."""
    predicted, true = _where_known(predicted, true)
    right = pairs = 0.0
    for score, total in zip(predicted, true, strict=True):
        worse = predicted[total - true >= max(min_gap - _ROUNDING, _ROUNDING)]
        right, pairs = right + (np.sign(score - worse) + 1).sum() / 2, pairs + len(worse)
    return right / pairs if pairs else np.nan


def fisher_mean(correlations: ArrayLike) -> float:
    """The mean of several apparatus's correlations as papers take it: tanh of the mean of atanh, leaving out NaN."""
    return float(fisher_means(np.asarray(correlations, float)))


def _where_known(predicted: ArrayLike, true: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    predicted, true = np.asarray(predicted, float), np.asarray(true, float)
    if predicted.shape != true.shape or true.ndim != 1:
        raise AqaError(f"Give one predicted and one true score for each clip, not {predicted.shape} and {true.shape}.")
    return predicted[np.isfinite(true)], true[np.isfinite(true)]


# The rest work along the last axis, so that one call does all of a bootstrap's resamples.


def rank_correlations(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    if (count := true.shape[-1]) < _FEWEST_TO_RANK:
        return np.full(true.shape[:-1], np.nan)
    first, second = (rankdata(values, axis=-1) - (count + 1) / 2 for values in (predicted, true))
    return ratio((first * second).sum(-1), np.sqrt((first**2).sum(-1) * (second**2).sum(-1)))


def fisher_means(correlations: np.ndarray) -> np.ndarray:
    return np.tanh(known_mean(np.arctanh(np.clip(correlations, -1 + 1e-9, 1 - 1e-9))))


def relative_errors(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Squared errors as shares of the true scores' range; their mean is the relative L2 distance."""
    return ratio(predicted - true, np.ptp(true)) ** 2


def pair_outcomes(scores: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each pair: 1 if the better clip scores higher, 0 if lower, and a half for a tie."""
    return (np.sign(scores[pairs[:, 0]] - scores[pairs[:, 1]]) + 1) / 2


def known_mean(values: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(values, -1), np.isfinite(values).sum(-1))


def ratio(above: np.ndarray, below: np.ndarray | float) -> np.ndarray:
    return above / np.where(below == 0, np.nan, below)
