"""One split's figures for a run and for ridge regression: for metrics.json, and as lines to read."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtr

from aqa_pipeline.base.report import counted
from aqa_pipeline.models.metrics import fisher_mean, known_mean, pair_outcomes, ratio, relative_errors, srcc
from aqa_pipeline.models.partition import Partition

Figures = dict[str, Any]

RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 100
_Z_95 = 1.96


def assess(
    predictions: pd.DataFrame, partition: Partition, split: str, seen: Collection[str], resamples: int = 0
) -> Figures:
    """`predictions` is by row; `seen` are the ids of the clips that the run was trained or validated on."""
    rows = np.intersect1d(partition.rows_judged(split), predictions.index)
    pairs = partition.pairs(split)
    pairs = np.searchsorted(rows, pairs[np.isin(pairs, rows).all(axis=1)])
    labels, predicted = partition.labels.iloc[rows].reset_index(drop=True), predictions.loc[rows].reset_index(drop=True)
    judge = _Judge(labels, pairs, own=(labels["split"] == split).to_numpy())
    figures: Figures = {"clips": len(rows), "pairs": len(pairs)}
    if split == "test":
        trained_on = labels["clip_id"].isin(seen).to_numpy()
        figures["clips_seen_in_training"] = int(trained_on.sum())
        figures["pairs_with_training_clip"] = int(trained_on[pairs].any(axis=1).sum())
    entrants = _entrants(predicted, ridge_in_points=partition.listed_pairs is None or "d" in predicted)
    for name, columns in entrants.items():
        figures[name] = {key: values[0] for key, values in judge.measure(columns, np.arange(len(rows))[None]).items()}
        figures[name]["srcc_by_apparatus"] = judge.by_apparatus(columns["score"])
    if "sigma" in predicted:
        figures["model"]["sigma"] = judge.sigma(predicted)
    if resamples and len(rows):
        _add_intervals(figures, judge, entrants, resamples)
    return plain(figures)


def plain(value: Any) -> Any:
    """What JSON can hold: an undefined number is None."""
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list | np.ndarray) and np.ndim(value):
        return [plain(inner) for inner in value]
    if isinstance(value, float | np.floating | np.ndarray):
        return round(float(value), 6) if np.isfinite(value) else None
    return value


def _entrants(predicted: pd.DataFrame, ridge_in_points: bool) -> dict[str, pd.DataFrame]:
    """For each thing that is measured: the `score` that ranks, and where it has them `points`, `d` and `e`."""
    in_points = "points" not in predicted
    sources = {
        "model": {"score": "score", "points": "score" if in_points else "points", "d": "d", "e": "e"},
        "ridge": {"score": "ridge", "points": "ridge" if ridge_in_points else "", "d": "ridge_d", "e": "ridge_e"},
        **{part: {"score": part, "points": part if in_points else ""} for part in ("network", "covariance")},
    }
    return {
        name: pd.DataFrame({key: predicted[column] for key, column in columns.items() if column in predicted})
        for name, columns in sources.items()
        if columns["score"] in predicted
    }


class _Judge:
    """Scores count for the split's `own` clips; its pairs may bring in others."""

    def __init__(self, labels: pd.DataFrame, pairs: np.ndarray, own: np.ndarray) -> None:
        self._pairs = pairs
        self._true = {key: labels[key].where(own).to_numpy() for key in ("total", "d", "e")}
        self._groups = {str(code): rows for code, rows in labels.groupby("apparatus").indices.items()}
        # Resampling among clips with the same labels known keeps each place's gaps where they are.
        kinds = pd.DataFrame(self._true).isna().assign(apparatus=labels["apparatus"])
        self._strata = list(kinds.groupby(list(kinds.columns)).indices.values())

    def resample(self, count: int, random: np.random.Generator) -> np.ndarray:
        draws = np.empty((count, len(self._true["total"])), int)
        for rows in self._strata:
            draws[:, rows] = random.choice(rows, (count, len(rows)))
        return draws

    def measure(self, columns: pd.DataFrame, draws: np.ndarray) -> dict[str, np.ndarray]:
        """Each measure for each row of `draws` (R, clips)."""
        scores, total = columns["score"].to_numpy(), self._true["total"]
        points = columns["points"].to_numpy() if "points" in columns else np.full(len(scores), np.nan)
        relative = np.full(len(scores), np.nan)
        for rows in self._known(total).values():
            relative[rows] = relative_errors(points[rows], total[rows])
        return {
            "srcc": self._mean_srcc(scores, total, draws),
            **{
                f"srcc_{key}": self._mean_srcc(columns[key].to_numpy(), self._true[key], draws)
                for key in "de"
                if key in columns
            },
            "mse": known_mean(((points - total) ** 2)[draws]),
            "relative_l2": known_mean(relative[draws]),
            "pair_accuracy": self._pair_accuracy(scores, draws),
        }

    def by_apparatus(self, scores: pd.Series) -> dict[str, np.ndarray]:
        total = self._true["total"]
        return {code: srcc(scores.to_numpy()[rows], total[rows]) for code, rows in self._known(total).items()}

    def sigma(self, predicted: pd.DataFrame) -> Figures:
        """How often the truth is within HARP's intervals, and how sure of its pairs it claims to be."""
        off = np.abs(ratio(self._true["total"] - predicted["points"].to_numpy(), predicted["points_sigma"].to_numpy()))
        scores, variances = predicted["score"].to_numpy()[self._pairs], predicted["sigma"].to_numpy()[self._pairs] ** 2
        gaps = ratio(scores[:, 0] - scores[:, 1], np.sqrt(variances.sum(axis=1)))
        return {
            "coverage_68": known_mean(np.heaviside(1 - off, 1)),
            "coverage_95": known_mean(np.heaviside(_Z_95 - off, 1)),
            "pair_coverage_95": known_mean(np.heaviside(gaps + _Z_95, 1)),
            "pair_confidence": known_mean(ndtr(np.abs(gaps))),
        }

    def _known(self, true: np.ndarray) -> dict[str, np.ndarray]:
        known = {code: rows[np.isfinite(true[rows])] for code, rows in self._groups.items()}
        return {code: rows for code, rows in known.items() if len(rows)}

    def _mean_srcc(self, scores: np.ndarray, true: np.ndarray, draws: np.ndarray) -> np.ndarray:
        each = [srcc(scores[draws[:, rows]], true[draws[:, rows]]) for rows in self._known(true).values()]
        return fisher_mean(np.array(each).reshape(-1, len(draws)).T)

    def _pair_accuracy(self, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Pairs that share a clip are not independent, so a pair counts as often as both its clips were drawn."""
        outcomes = pair_outcomes(scores, self._pairs)
        known, shape = np.isfinite(outcomes), (len(scores), len(scores))
        times = np.stack([np.bincount(draw, minlength=len(scores)) for draw in draws], axis=1).astype(float)
        right, judged = (
            (times * (csr_array((weights, tuple(self._pairs[known].T)), shape) @ times)).sum(axis=0)
            for weights in (outcomes[known], np.ones(known.sum()))
        )
        return ratio(right, judged)


def _add_intervals(figures: Figures, judge: _Judge, entrants: dict[str, pd.DataFrame], resamples: int) -> None:
    """95% percentile intervals. The model and ridge meet the same resamples, so their difference has one too."""
    random = np.random.default_rng(0)
    pieces: dict[str, list[pd.DataFrame]] = {"model": [], "ridge": []}
    for start in range(0, resamples, _RESAMPLES_AT_ONCE):
        draws = judge.resample(min(_RESAMPLES_AT_ONCE, resamples - start), random)
        for name, found in pieces.items():
            found.append(pd.DataFrame(judge.measure(entrants[name], draws)))
    model, ridge = (pd.concat(found, ignore_index=True) for found in pieces.values())
    figures["model"]["intervals"], figures["ridge"]["intervals"] = _intervals(model), _intervals(ridge)
    figures["model"]["intervals_of_lead_over_ridge"] = _intervals(model - ridge)


def _intervals(samples: pd.DataFrame) -> dict[str, np.ndarray | None]:
    return {
        str(key): np.percentile(values.dropna(), [2.5, 97.5]) if values.notna().mean() > 0.5 else None
        for key, values in samples.items()
    }


MEASURES = {
    "srcc": "SRCC",
    "srcc_d": "SRCC of D",
    "srcc_e": "SRCC of E",
    "mse": "MSE",
    "relative_l2": "relative L2",
    "pair_accuracy": "pair accuracy",
}
_FEW_CLIPS = 20


def shown(measure: str, value: float | None) -> str:
    if value is None:
        return "undefined"
    return format(value, {"pair_accuracy": ".1%", "share": ".1%", "relative_l2": ".4f"}.get(measure, ".3f"))


def describe_figures(split: str, figures: Figures) -> list[str]:
    if not figures["clips"]:
        return [f"There are no {split} clips, so nothing is measured."]
    model, ridge = figures["model"], figures["ridge"]
    lines = [f"On {counted(figures['clips'], f'{split} clip')} and {counted(figures['pairs'], 'pair')}:"]
    for measure, name in MEASURES.items():
        if model.get(measure) is not None or (measure == "srcc" and model["srcc_by_apparatus"]):
            interval = model.get("intervals", {}).get(measure) if model[measure] is not None else None
            bounds = f" (95%: {shown(measure, interval[0])} to {shown(measure, interval[1])})" if interval else ""
            lines.append(
                f"  {name} {shown(measure, model[measure])}{bounds}; ridge {shown(measure, ridge.get(measure))}"
            )
    lines += _describe_apparatus(model["srcc_by_apparatus"], ridge["srcc_by_apparatus"])
    lines += _describe_sigma(model.get("sigma", {}))
    if "pairs_with_training_clip" in figures and figures["pairs"]:
        lines.append(
            f"  {figures['pairs_with_training_clip']:,} of {figures['pairs']:,} test pairs include a training clip"
        )
    if figures["clips"] < _FEW_CLIPS:
        lines.append("  So few clips say little. An SRCC needs three of one apparatus, with different totals.")
    return lines


def _describe_apparatus(model: Figures, ridge: Figures) -> list[str]:
    if len(model) < 2:
        return []
    each = [f"{code or 'none'} {shown('srcc', model[code])}, ridge {shown('srcc', ridge[code])}" for code in model]
    lines = [f"  SRCC by apparatus: {'; '.join(each)}"]
    if {1, -1} & {*model.values(), *ridge.values()}:
        lines.append("  An SRCC of 1 or -1 swamps the Fisher mean; read those by apparatus instead.")
    return lines


def _describe_sigma(sigma: Figures) -> list[str]:
    shares = {key: shown("share", value) for key, value in sigma.items() if value is not None}
    lines = []
    if "coverage_95" in shares:
        lines.append(
            f"  sigma's 68% and 95% intervals cover {shares['coverage_68']} and {shares['coverage_95']} of totals"
        )
    if "pair_confidence" in shares:
        lines.append(
            f"  sigma claims {shares['pair_confidence']} of pairs right; its 95% interval covers the true order of "
            f"{shares['pair_coverage_95']}"
        )
    return lines


def describe_scores(total: float, d: float, e: float) -> str:
    """Such as '14.200 (D 5.800, E 8.400)', with whatever is known."""
    parts = ", ".join(f"{name} {value:.3f}" for name, value in (("D", d), ("E", e)) if not math.isnan(value))
    return parts if math.isnan(total) else f"{total:.3f}" + (f" ({parts})" if parts else "")


def describe_prediction(prediction: pd.Series) -> str:
    """A row of predictions."""
    if "sigma" not in prediction:
        return describe_scores(prediction["score"], prediction["d"], prediction["e"])
    sigma = "" if math.isnan(prediction["sigma"]) else f", sigma {prediction['sigma']:.3f}"
    points = "" if math.isnan(prediction["points"]) else f" (about {prediction['points']:.2f} points)"
    return f"{prediction['score']:.3f}{sigma}{points}"
