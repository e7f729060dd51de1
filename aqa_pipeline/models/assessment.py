"""One split's figures for a model and its baselines, as they go into metrics.json and as a person reads them."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtr

from aqa_pipeline.base.report import counted
from aqa_pipeline.models.metrics import (
    FEWEST_FOR_INTERVAL,
    Z_95,
    fisher_means,
    known_mean,
    pair_outcomes,
    rank_correlations,
    ratio,
    relative_errors,
)
from aqa_pipeline.models.partition import Partition, rule_named

Figures = dict[str, Any]

MEASURES = {
    "srcc": "SRCC",
    "srcc_d": "SRCC of D",
    "srcc_e": "SRCC of E",
    "mse": "MSE",
    "relative_l2": "relative L2",
    "pair_accuracy": "pair accuracy",
}
BESIDE = {"network": "network alone", "covariance": "covariance", "ridge": "ridge"}  # what a model is compared with
RESAMPLES = 1000
_PARTS = ("score", "points", "d", "e")
_RESAMPLES_AT_ONCE = 100
_SMALLEST_STRATUM = 5  # a smaller one comes out much the same in every resample


def assess(
    predictions: pd.DataFrame, partition: Partition, split: str, seen: Collection[str], resamples: int = 0
) -> Figures:
    """`predictions` is by row; `seen` are the ids of the clips that the run was trained or validated on."""
    judge = Judge(partition, split, predictions.index.to_numpy())
    figures: Figures = {"clips": len(judge.rows), "pairs": len(judge.pairs)}
    if split == "test":
        trained_on = judge.labels["clip_id"].isin(seen).to_numpy()
        figures["clips_seen_in_training"] = int(trained_on.sum())
        figures["pairs_with_training_clip"] = int(trained_on[judge.pairs].any(axis=1).sum())
    entrants = judge.entrants(predictions)
    for name, columns in entrants.items():
        figures[name] = judge.figures(columns)
    if "sigma" in predictions or "points_sigma" in predictions:
        figures["model"]["sigma"] = judge.sigma(predictions.loc[judge.rows])
    if resamples and len(judge.rows):
        model, ridge = (judge.resampled(entrants[name], resamples) for name in ("model", "ridge"))
        figures["model"]["intervals"], figures["ridge"]["intervals"] = intervals(model), intervals(ridge)
        figures["model"]["intervals_of_lead_over_ridge"] = intervals(model - ridge)
    return plain(figures)


def intervals(samples: pd.DataFrame) -> dict[str, np.ndarray | None]:
    """The 95% percentile interval of each column."""
    return {
        str(key): np.percentile(values.dropna(), [2.5, 97.5]) if values.notna().mean() > 0.5 else None
        for key, values in samples.items()
    }


def plain(value: Any) -> Any:
    """What JSON can hold: an undefined number is None."""
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list | np.ndarray) and np.ndim(value):
        return [plain(inner) for inner in value]
    if isinstance(value, float | np.floating | np.ndarray):
        return round(float(value), 6) if np.isfinite(value) else None
    return value


class Judge:
    """Measures predictions on those of a split's clips that are `predicted`. Its pairs may bring in other clips."""

    def __init__(self, partition: Partition, split: str, predicted: np.ndarray) -> None:
        self.rows = np.intersect1d(partition.rows_judged(split), predicted)
        pairs = partition.pairs(split)
        self.pairs = np.searchsorted(self.rows, pairs[np.isin(pairs, self.rows).all(axis=1)])
        self.labels = labels = partition.labels.iloc[self.rows].reset_index(drop=True)
        self._listed = partition.listed_pairs is not None
        self._true = {key: labels[key].where(labels["split"] == split).to_numpy() for key in ("total", "d", "e")}
        self._events = {str(name): np.asarray(rows) for name, rows in labels.groupby("event").indices.items()}
        self._one_rule = labels["rule"][np.isfinite(self._true["total"])].nunique() <= 1
        # Resampling among clips with the same labels known keeps each place's gaps where they are.
        kinds = pd.DataFrame(self._true).isna().assign(event=labels["event"])
        self._strata = list(kinds.groupby(list(kinds.columns)).indices.values())

    def entrants(self, predictions: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """For the model and each thing beside it: the `score` that ranks, and `points`, `d` and `e` or NaN."""
        own, in_points = predictions.loc[self.rows], "d" in predictions
        sources = {"model": ["score", "points" if "points" in own or not in_points else "score", "d", "e"]}
        for name in (name for name in BESIDE if name in own):
            has_unit = in_points or (not self._listed and (name == "ridge" or "network" not in own))
            sources[name] = [name, name if has_unit else "", f"{name}_d", f"{name}_e"]
        return {
            name: pd.DataFrame({key: own.get(column, np.nan) for key, column in zip(_PARTS, columns, strict=True)})
            for name, columns in sources.items()
        }

    def figures(self, columns: pd.DataFrame) -> Figures:
        scores, points, total = columns["score"].to_numpy(), columns["points"].to_numpy(), self._true["total"]
        events = self._known(total).items()
        return {
            **{key: values[0] for key, values in self._measure(columns, np.arange(len(self.rows))[None]).items()},
            "srcc_by_apparatus": {name: rank_correlations(scores[rows], total[rows]) for name, rows in events},
            "mse_by_apparatus": {name: known_mean((points[rows] - total[rows]) ** 2) for name, rows in events},
        }

    def resampled(self, columns: pd.DataFrame, count: int) -> pd.DataFrame:
        """Each measure on `count` resamples of the clips; NaN where they are too few. Every call draws the same."""
        random, pieces = np.random.default_rng(0), []
        for start in range(0, count, _RESAMPLES_AT_ONCE):
            draws = np.empty((min(_RESAMPLES_AT_ONCE, count - start), len(self.rows)), int)
            for rows in self._strata:
                draws[:, rows] = random.choice(rows, (len(draws), len(rows)))
            pieces.append(pd.DataFrame(self._measure(columns, draws)))
        samples = pd.concat(pieces, ignore_index=True)
        varied = np.zeros(len(self.rows), bool)
        for rows in self._strata:
            varied[rows] = len(rows) >= _SMALLEST_STRATUM
        counted_in = {"srcc_d": np.isfinite(self._true["d"]), "srcc_e": np.isfinite(self._true["e"])}
        counted_in["pair_accuracy"] = np.isin(np.arange(len(self.rows)), self.pairs)
        for measure in MEASURES:
            if (varied & counted_in.get(measure, np.isfinite(self._true["total"]))).sum() < FEWEST_FOR_INTERVAL:
                samples[measure] = np.nan
        return samples

    def sigma(self, predicted: pd.DataFrame) -> Figures:
        """How often the truth is within the model's intervals, and how sure its sigma is of the pairs' order."""
        score, sigma, points, spread = (
            predicted.reindex(columns=["score", "sigma", "points", "points_sigma"]).to_numpy().T
        )
        off = np.abs(ratio(self._true["total"] - points, spread))
        gaps = ratio(-np.diff(score[self.pairs])[:, 0], np.sqrt((sigma[self.pairs] ** 2).sum(axis=1)))
        return {
            "coverage_68": known_mean(np.heaviside(1 - off, 1)),
            "coverage_95": known_mean(np.heaviside(Z_95 - off, 1)),
            "pair_coverage_95": known_mean(np.heaviside(gaps + Z_95, 1)),
            "pair_confidence": known_mean(ndtr(np.abs(gaps))),
        }

    def _measure(self, columns: pd.DataFrame, draws: np.ndarray) -> dict[str, np.ndarray]:
        """Each measure for each row of `draws` (R, clips)."""
        scores, points, total = columns["score"].to_numpy(), columns["points"].to_numpy(), self._true["total"]
        relative = np.full(len(scores), np.nan)
        for rows in self._known(total).values():
            relative[rows] = relative_errors(points[rows], total[rows])
        return {
            "srcc": self._mean_srcc(scores, total, draws),
            **{f"srcc_{key}": self._mean_srcc(columns[key].to_numpy(), self._true[key], draws) for key in "de"},
            "mse": known_mean(((points - total) ** 2)[draws]) * (1 if self._one_rule else np.nan),
            "relative_l2": known_mean(relative[draws]),
            "pair_accuracy": self._pair_accuracy(scores, draws),
        }

    def _known(self, true: np.ndarray) -> dict[str, np.ndarray]:
        known = {code: rows[np.isfinite(true[rows])] for code, rows in self._events.items()}
        return {code: rows for code, rows in known.items() if len(rows)}

    def _mean_srcc(self, scores: np.ndarray, true: np.ndarray, draws: np.ndarray) -> np.ndarray:
        each = [rank_correlations(scores[draws[:, rows]], true[draws[:, rows]]) for rows in self._known(true).values()]
        return fisher_means(np.array(each).reshape(-1, len(draws)).T)

    def _pair_accuracy(self, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Pairs that share a clip are not independent, so a pair counts as often as both its clips were drawn."""
        outcomes = pair_outcomes(scores, self.pairs)
        known, shape = np.isfinite(outcomes), (len(scores), len(scores))
        times = np.stack([np.bincount(draw, minlength=len(scores)) for draw in draws], axis=1).astype(float)
        right, judged = (
            (times * (csr_array((weights, tuple(self.pairs[known].T)), shape) @ times)).sum(axis=0)
            for weights in (outcomes[known], np.ones(known.sum()))
        )
        return ratio(right, judged)


def shown(measure: str, value: float | None) -> str:
    if value is None:
        return "undefined"
    return format(value, {"pair_accuracy": "z.1%", "share": "z.1%", "relative_l2": "z.4f"}.get(measure, "z.3f"))


def shown_interval(measure: str, interval: list[float] | None) -> str:
    low, high = (shown(measure, end) for end in interval or (None, None))
    return "" if low == high else f" (95%: {low} to {high})"


def describe_figures(split: str, figures: Figures, model: str) -> list[str]:
    """Lines for a person. `model` is not compared with itself."""
    if not figures["clips"]:
        return [f"There are no {split} clips, so nothing is measured."]
    own, beside = figures["model"], [name for name in BESIDE if name in figures and name != model]
    lines = [f"On {counted(figures['clips'], f'{split} clip')} and {counted(figures['pairs'], 'pair')}:"]
    few = figures["clips"] < FEWEST_FOR_INTERVAL
    for measure, name in MEASURES.items():
        if (value := own.get(measure)) is not None or (measure == "srcc" and own["srcc_by_apparatus"]):
            interval = None if few or value is None else own.get("intervals", {}).get(measure)
            others = [
                f"; {BESIDE[other]} {shown(measure, figures[other][measure])}"
                for other in beside
                if figures[other].get(measure) is not None
            ]
            lines.append(f"  {name} {shown(measure, value)}{shown_interval(measure, interval)}{''.join(others)}")
    if len(own["srcc_by_apparatus"]) > 1:
        lines += _describe_by_apparatus(figures, "srcc", "ridge" in beside)
        if {1, -1} & {*own["srcc_by_apparatus"].values(), *figures["ridge"]["srcc_by_apparatus"].values()}:
            lines.append("  An SRCC of 1 or -1 swamps the Fisher mean; read those by apparatus instead.")
    if own["mse"] is None and any(own.get("mse_by_apparatus", {}).values()):  # of several rules
        lines += _describe_by_apparatus(figures, "mse", "ridge" in beside)
    if (sigma := own.get("sigma", {})).get("coverage_95") is not None:
        covered = " and ".join(shown("share", sigma[key]) for key in ("coverage_68", "coverage_95"))
        lines.append(f"  The 68% and 95% intervals of the points hold {covered} of the true totals")
    if figures.get("pairs_with_training_clip"):
        lines.append(
            f"  {figures['pairs_with_training_clip']:,} of {figures['pairs']:,} test pairs include a training clip"
        )
    if few:
        lines.append(
            f"  So few clips say little. An interval needs {FEWEST_FOR_INTERVAL}, and an SRCC three of one apparatus."
        )
    return lines


def _describe_by_apparatus(figures: Figures, measure: str, with_ridge: bool) -> list[str]:
    own, ridge = (figures[name][f"{measure}_by_apparatus"] for name in ("model", "ridge"))
    each = [
        f"{name or 'none'} {shown(measure, own[name])}" + f", ridge {shown(measure, ridge[name])}" * with_ridge
        for name in own
    ]
    return [f"  {MEASURES[measure]} by apparatus: {'; '.join(each)}"]


def describe_scores(total: float, d: float, e: float, rule: str) -> str:
    """Such as '14.200 (D 5.800, E 8.400)', with whatever is known."""
    named = ((rule_named(rule).d.name, d), (rule_named(rule).e.name, e))
    parts = ", ".join(f"{name} {value:.3f}" for name, value in named if not math.isnan(value))
    return parts if math.isnan(total) else f"{total:.3f}" + (f" ({parts})" if parts else "")


def describe_prediction(prediction: pd.Series, rule: str) -> str:
    """A row of predictions."""
    score, d, e, sigma, points, spread = prediction.reindex(["score", "d", "e", "sigma", "points", "points_sigma"])
    text = describe_scores(score, d, e, rule) + ("" if math.isnan(sigma) else f", sigma {sigma:.3f}")
    interval = "" if math.isnan(spread) else f"; 95%: {points - Z_95 * spread:.2f} to {points + Z_95 * spread:.2f}"
    return text if math.isnan(points) else f"{text} (about {points:.2f} points{interval})"
