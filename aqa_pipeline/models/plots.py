"""A run's own plots: its curves, and predicted against true."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aqa_pipeline.base.files import atomic_path
from aqa_pipeline.models.checkpoints import History
from aqa_pipeline.models.partition import Partition

_COLOURS = {"train": "#b0b0b0", "val": "tab:orange", "test": "tab:blue"}
_CURVE_NAMES = {"loss": "training loss", "val_mse": "validation MSE", "val_pair_error": "validation pairs wrong"}


def panels(count: int) -> tuple[Figure, list[Axes]]:
    """Side by side. Figures are made without pyplot, which would take over the caller's back end."""
    figure = Figure(figsize=(max(5, 4.2 * count), 3.8), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def literal(text: str) -> str:
    """Users' text, which matplotlib would read as mathematics between dollar signs."""
    return text.replace("$", r"\$")


def save(figure: Figure, path: Path) -> Path:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110)
    return path


def plot_curves(path: Path, history: History) -> Path:
    curves = pd.DataFrame(history.curves)
    columns = [column for column in _CURVE_NAMES if column in curves]
    figure, axes = panels(len(columns))
    for axis, column in zip(axes, columns, strict=True):
        for (_, own), epoch in zip(curves.groupby("network"), history.chosen_epochs, strict=True):
            axis.plot(own["epoch"], own[column], linewidth=1.2)
            kept = axis.plot(epoch, own[column].iloc[epoch - 1], "ko", zorder=3)
        axis.set(xlabel="epoch", ylabel=_CURVE_NAMES[column])
        axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axis.legend(kept, ["the epoch kept"])
    return save(figure, path)


def plot_predictions(path: Path, predictions: pd.DataFrame, partition: Partition) -> Path:
    """Against the true scores; without any, the gap that each pair gets."""
    labels = partition.labels.loc[predictions.index]
    shown = {
        true: predictions[column]
        for true, column in (("total", "points" if "points" in predictions else "score"), ("d", "d"), ("e", "e"))
        if column in predictions and (predictions[column] + labels[true]).notna().any()
    }
    figure, axes = panels(len(shown) or 1)
    if not shown:
        _plot_gaps(axes[0], predictions["score"].reindex(partition.labels.index).to_numpy(), partition)
    for axis, (true, predicted) in zip(axes, shown.items(), strict=False):
        for split, colour in _COLOURS.items():
            if (own := labels["split"] == split).any():
                axis.plot(labels[true][own], predicted[own], ".", color=colour, label=split, alpha=0.8)
        ends = pd.concat([labels[true], predicted]).agg(["min", "max"]).to_numpy()
        axis.plot(ends, ends, color="black", linewidth=0.8)
        name = true if true == "total" else true.upper()
        axis.set(xlabel=f"true {name}", ylabel=f"predicted {name}")
    if axes[0].get_legend_handles_labels()[0]:
        axes[0].legend()
    return save(figure, path)


def _plot_gaps(axis: Axes, scores: np.ndarray, partition: Partition) -> None:
    gaps = {split: -np.diff(scores[partition.pairs(split)])[:, 0] for split in _COLOURS}
    gaps = {split: values[np.isfinite(values)] for split, values in gaps.items()}
    edges = np.histogram_bin_edges(np.concatenate([[0.0], *gaps.values()]), 30)
    for split, values in gaps.items():
        if len(values):
            shares = np.histogram(values, edges)[0] / len(values)
            axis.stairs(shares, edges, color=_COLOURS[split], label=split, linewidth=1.5)
    axis.axvline(0, color="black", linewidth=0.8)
    axis.set(xlabel="better clip's score minus the worse one's", ylabel="share of pairs")
