"""A run's plots, and the parts of `explain`'s pictures that every model shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import atomic_path
from aqa_pipeline.models.partition import Partition, rule_named
from aqa_pipeline.models.registry import PLOT_FORMATS

ANNOTATED = "tab:green"
KEY_FRAMES = 4
_COLOURS = {"train": "#b0b0b0", "val": "tab:orange", "test": "tab:blue"}
_CURVE_NAMES = {"loss": "training loss", "val_mse": "validation MSE", "val_pair_error": "validation pairs wrong"}


@dataclass(frozen=True)
class Pictures:
    """Where pictures go. Each is headed by what its model is called."""

    folder: Path
    title: str
    format: str = "png"

    def __post_init__(self) -> None:
        if self.format not in PLOT_FORMATS:
            raise AqaError(f"'{self.format}' is not a format for plots. Use one of: {', '.join(PLOT_FORMATS)}.")

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.{self.format}"

    def save(self, figure: Figure, name: str, heading: str = "") -> Path:
        # matplotlib would read users' text between dollar signs as mathematics.
        figure.suptitle(f"{self.title}\n{heading}".strip().replace("$", r"\$"), fontsize=11, wrap=True)
        with atomic_path(self.path(name)) as scratch:
            figure.savefig(scratch, dpi=110)
        return self.path(name)


def panels(count: int, rows: int = 1) -> tuple[Figure, list[Axes]]:
    """Side by side. Figures are made without pyplot, which would take over the caller's back end."""
    figure = Figure(figsize=(max(5, 4.2 * count), 0.3 + 3.8 * rows), layout="constrained")
    return figure, list(figure.subplots(rows, count, squeeze=False).flat)


def whole_ticks(axis: Axes) -> None:
    for direction in (axis.xaxis, axis.yaxis):
        direction.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def plot_curves(curves: pd.DataFrame, chosen_epochs: Sequence[int]) -> Figure:
    columns = [column for column in _CURVE_NAMES if column in curves]
    figure, axes = panels(len(columns))
    for axis, column in zip(axes, columns, strict=True):
        for (_, own), epoch in zip(curves.groupby("network"), chosen_epochs, strict=True):
            axis.plot(*own[["epoch", column]].dropna().to_numpy().T, linewidth=1.2)
            kept = axis.plot(epoch, own[column].iloc[epoch - 1], "ko", zorder=3)
        axis.set(xlabel="epoch", ylabel=_CURVE_NAMES[column])
        axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axis.legend(kept, ["the epoch kept"])
    return figure


def plot_predictions(predictions: pd.DataFrame, partition: Partition) -> Figure:
    """Against the true scores, with a row of panels for each rule; without any, the gap that each pair gets."""
    labels = partition.labels.loc[predictions.index]
    points = "points" if "points" in predictions else "score" if "d" in predictions else ""
    shown = {
        true: predictions[column]
        for true, column in (("total", points), ("d", "d"), ("e", "e"))
        if column in predictions and (predictions[column] + labels[true]).notna().any()
    }
    rules = sorted(set(labels["rule"][labels[list(shown)].notna().any(axis=1)]))
    figure, axes = panels(len(shown) or 1, len(rules) or 1)
    if not shown:
        _plot_gaps(axes[0], predictions["score"].reindex(partition.labels.index).to_numpy(), partition)
    for axis, (rule, true) in zip(axes, ((rule, true) for rule in rules for true in shown), strict=False):
        own = labels.assign(predicted=shown[true])[labels["rule"] == rule]
        for split, colour in _COLOURS.items():
            if len(part := own[own["split"] == split]):
                axis.plot(part[true], part["predicted"], ".", color=colour, label=split, alpha=0.8)
        ends = pd.concat([own[true], own["predicted"]]).agg(["min", "max"]).to_numpy()
        axis.plot(ends, ends, color="black", linewidth=0.8)
        name = true if true == "total" else rule_named(rule).parts[true].name
        axis.set(xlabel=f"true {name}", ylabel=f"predicted {name}", title=rule if len(rules) > 1 else "")
    if axes[0].get_legend_handles_labels()[0]:
        axes[0].legend()
    return figure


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


class View(Protocol):
    """What a model shows of one clip."""

    panels: ClassVar[int]

    @property
    def steps(self) -> int: ...

    def key_steps(self) -> list[int]:
        """The steps whose frames are worth showing."""

    def draw(self, axes: Sequence[Axes], times: np.ndarray, elements: np.ndarray) -> None: ...


@dataclass(frozen=True)
class CurveView:
    """One value for each step, and a level to compare it with."""

    panels: ClassVar[int] = 1
    values: np.ndarray
    name: str
    level: float
    level_name: str

    @property
    def steps(self) -> int:
        return len(self.values)

    def key_steps(self) -> list[int]:
        """The highest steps, kept apart so that they show different moments."""
        chosen: list[int] = []
        for step in np.argsort(-self.values):
            if len(chosen) < KEY_FRAMES and all(abs(step - other) > self.steps / 20 for other in chosen):
                chosen.append(int(step))
        return sorted(chosen)

    def draw(self, axes: Sequence[Axes], times: np.ndarray, elements: np.ndarray) -> None:
        axes[0].stairs(self.values, np.append(times[:, 0], times[-1, 1]), linewidth=1.5, label=self.name)
        axes[0].axhline(self.level, color="black", linestyle=":", linewidth=1, label=self.level_name)
        axes[0].set(ylabel=self.name)


@dataclass(frozen=True)
class Timeline:
    """What is known of a clip apart from the model. Without `times`, the axis counts steps."""

    times: np.ndarray | None  # (T, 2) seconds
    elements: np.ndarray  # (N, 3): start, end, dv
    frames: dict[int, np.ndarray] = field(default_factory=dict)  # pictures, by step


def plot_clip(view: View, timeline: Timeline) -> Figure:
    times = np.arange(view.steps)[:, None] + np.arange(2) if timeline.times is None else timeline.times
    heights = [1.2 + 1.2 * view.panels] + [1.8] * bool(timeline.frames)
    figure = Figure(figsize=(10, 0.7 + sum(heights)), layout="constrained")
    parts = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    axes = parts[0].subplots(view.panels, 1, sharex=True, squeeze=False)[:, 0]
    elements = timeline.elements[: 0 if timeline.times is None else None]
    for number, (start, end, _) in enumerate(elements):
        axes[0].axvspan(start, end, color=ANNOTATED, alpha=0.2, linewidth=0, label=None if number else "annotated")
    view.draw(axes, times, elements)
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
    return figure
