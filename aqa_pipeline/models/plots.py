"""A run's curves, predicted against true, and the papers' figures for `explain`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aqa_pipeline.base.files import atomic_path
from aqa_pipeline.models.inspection import FineGradeView, HarpView, View
from aqa_pipeline.models.loop import History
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


_ANNOTATED = "tab:green"


@dataclass(frozen=True)
class Timeline:
    """What is known of a clip apart from the model. Without `times`, the axis counts steps."""

    title: str
    times: np.ndarray | None  # (T, 2) seconds
    elements: np.ndarray  # (N, 3): start, end, dv
    frames: dict[int, np.ndarray] = field(default_factory=dict)  # pictures, by step


def draw_clip(path: Path, view: View, timeline: Timeline, threshold: float) -> Path:
    is_finegrade = isinstance(view, FineGradeView)
    steps = len(view.actionness if isinstance(view, FineGradeView) else view.attention)
    times = np.arange(steps)[:, None] + np.arange(2) if timeline.times is None else timeline.times
    heights = [4.8 if is_finegrade else 2.4] + [1.8] * bool(timeline.frames)
    figure = Figure(figsize=(10, 0.5 + sum(heights)), layout="constrained")
    figure.suptitle(literal(timeline.title), fontsize=11)
    parts = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    axes = parts[0].subplots(3 if is_finegrade else 1, 1, sharex=True, squeeze=False)[:, 0]
    elements = timeline.elements[: 0 if timeline.times is None else None]
    for number, (start, end, _) in enumerate(elements):
        axes[0].axvspan(start, end, color=_ANNOTATED, alpha=0.2, linewidth=0, label=None if number else "annotated")
    if isinstance(view, FineGradeView):
        _draw_finegrade(axes, view, times, elements, threshold)
    else:
        axes[0].stairs(view.attention, np.append(times[:, 0], times[-1, 1]), linewidth=1.5, label="attention")
        axes[0].axhline(1 / steps, color="black", linestyle=":", linewidth=1, label="even attention")
        axes[0].set(ylabel="attention")
    for axis in axes:
        if axis.get_legend_handles_labels()[0]:
            axis.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, frameon=False)
    axes[-1].set(xlabel="feature step" if timeline.times is None else "seconds", xlim=(0, times[-1, 1]))
    if timeline.frames:
        frame_axes = parts[1].subplots(1, len(timeline.frames), squeeze=False)[0]
        for axis, (step, pixels) in zip(frame_axes, timeline.frames.items(), strict=True):
            axis.imshow(pixels)
            axis.set_title(f"key frame at {times[step].mean():.1f} s", fontsize=9)
            axis.set_axis_off()
    return save(figure, path)


def _draw_finegrade(
    axes: np.ndarray, view: FineGradeView, times: np.ndarray, elements: np.ndarray, threshold: float
) -> None:
    starts, ends = times[view.segments[:, 0], 0], times[view.segments[:, 1], 1]
    axes[0].plot(times.mean(axis=1), view.actionness, ".-", markersize=3, label="actionness")
    axes[0].axhline(threshold, color="black", linestyle=":", linewidth=1, label="threshold")
    axes[0].hlines(np.full(len(starts), -0.05), starts, ends, color="tab:orange", linewidth=5, label="segments")
    axes[0].set(ylabel="actionness", ylim=(-0.1, 1.05))
    axes[1].bar(starts, view.attention, ends - starts, align="edge", color="tab:orange", edgecolor="white")
    axes[1].set(ylabel="attention")
    axes[2].bar(
        starts, view.values, ends - starts, align="edge", color="tab:purple", edgecolor="white", label="predicted"
    )
    if len(valued := elements[np.isfinite(elements[:, 2])]):
        axes[2].hlines(valued[:, 2], valued[:, 0], valued[:, 1], color=_ANNOTATED, linewidth=3, label="annotated")
    axes[2].set(ylabel="difficulty value")


def draw_responses(path: Path, apparatus: str, views: Sequence[FineGradeView]) -> Path:
    """Attention and difficulty value by segment, for clips in the order of their scores."""
    figure, axes = panels(2)
    figure.suptitle(literal(apparatus))
    most = max(len(view.values) for view in views)
    for axis, (name, title) in zip(axes, {"attention": "attention", "values": "difficulty value"}.items(), strict=True):
        grid = np.full((most, len(views)), np.nan)
        for column, view in enumerate(views):
            grid[: len(view.values), column] = getattr(view, name)
        figure.colorbar(
            axis.imshow(grid, aspect="auto", interpolation="nearest", extent=(0.5, len(views) + 0.5, most + 0.5, 0.5))
        )
        axis.set(title=title, xlabel="clips, from the lowest score to the highest", ylabel="segment, in order of time")
        _whole_ticks(axis)
    return save(figure, path)


def draw_similarity(path: Path, views: Sequence[HarpView]) -> Path:
    """The clips' mean cosine between subspaces, a panel for each level."""
    figure, axes = panels(len(views[0].similarities))
    for level, axis in enumerate(axes):
        cosines = np.mean([view.similarities[level] for view in views], axis=0)
        edge = len(cosines) + 0.5
        image = axis.imshow(cosines, cmap="RdBu_r", vmin=-1, vmax=1, extent=(0.5, edge, edge, 0.5))
        axis.set(title=f"{len(cosines)} subspaces")
        _whole_ticks(axis)
        if len(cosines) <= 8:
            for (row, column), value in np.ndenumerate(cosines):
                colour = "white" if abs(value) > 0.6 else "black"
                axis.text(column + 1, row + 1, f"{value:z.2f}", ha="center", va="center", fontsize=7, color=colour)
    figure.colorbar(image, ax=axes, label="cosine similarity")
    return save(figure, path)


def _whole_ticks(axis: Axes) -> None:
    for direction in (axis.xaxis, axis.yaxis):
        direction.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
