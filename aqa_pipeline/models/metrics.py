"""The measures. Each works along the last axis, so one call does all of a bootstrap's resamples; NaN is undefined."""

import numpy as np
from scipy.stats import rankdata

_FEWEST_TO_RANK = 3  # two clips can only give 1 or -1


def srcc(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Spearman's rank correlation; undefined for fewer than three clips, or if either side is constant."""
    if (count := true.shape[-1]) < _FEWEST_TO_RANK:
        return np.full(true.shape[:-1], np.nan)
    first, second = (rankdata(values, axis=-1) - (count + 1) / 2 for values in (predicted, true))
    return ratio((first * second).sum(-1), np.sqrt((first**2).sum(-1) * (second**2).sum(-1)))


def fisher_mean(correlations: np.ndarray) -> np.ndarray:
    """tanh of the mean of atanh, over those that are defined."""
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
