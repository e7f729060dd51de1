"""Figures as lines for a person to read."""

import math

import pandas as pd

from aqa_pipeline.base.report import counted
from aqa_pipeline.models.assessment import Figures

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
