"""The papers' figures, for `explain`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aqa_pipeline.models.inspection import FineGradeView, HarpView, View
from aqa_pipeline.models.plots import literal, panels, save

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
