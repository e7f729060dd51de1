"""FineGrade as a model: what it is trained on, its losses, and what `explain` draws of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_name_for
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.base.scoring import Rule
from aqa_pipeline.models.clips import Batch, Batcher, Clips, Data, evenly
from aqa_pipeline.models.finegrade import FineGradeSettings
from aqa_pipeline.models.finegrade.network import QUANTITIES, FineGrade
from aqa_pipeline.models.layers import Outputs
from aqa_pipeline.models.loop import Checkpoint, Tensors
from aqa_pipeline.models.partition import Event, Partition, events_of, rule_named, score_targets
from aqa_pipeline.models.plots import ANNOTATED, KEY_FRAMES, Pictures, panels, whole_ticks
from aqa_pipeline.models.scorer import Fitted, NetworkScorer, Shape

_CLIPS_CHECKED = 100
_STEPS_FOR_PRIOR = 30_000
_STEPS_TO_SEGMENT = 12  # a shorter clip, such as a vault, may well be one element


class FineGradeScorer(NetworkScorer):
    settings: FineGradeSettings

    @classmethod
    def shape_for(cls, data: Data, partition: Partition, settings: FineGradeSettings) -> Shape:
        training = partition.labels.iloc[partition.rows("train")]
        scored = training[score_targets(training)["score"].notna()]
        if scored.empty:
            raise AqaError(
                f"{data.file.path}: FineGrade needs scores, and no training clip here has a total, or D and E. "
                "Use `aqa-pipeline train harp`, which learns from pairs alone, or build the dataset with results."
            )
        return Shape(data.clips.width, events_of(scored))

    def new_network(self) -> FineGrade:
        return FineGrade(self.settings, self.shape.feature_width, self.shape.events)

    def task(self, data: Data, partition: Partition) -> "FineGradeTask":
        return FineGradeTask(data, partition, self.settings, self.shape.events, self.events(data.clips))

    def fit(
        self, data: Data, partition: Partition, device: torch.device, checkpoint: Checkpoint, trial: bool = False
    ) -> Fitted:
        fitted = super().fit(data, partition, device, checkpoint, trial)
        rows = evenly(np.intersect1d(partition.rows("train", "val"), fitted.predictions.index), _CLIPS_CHECKED)
        return replace(
            fitted, warnings=fitted.warnings + self._collapses(self._views_by_event(data.clips, rows, device))
        )

    def readout_targets(
        self, clips: Clips, partition: Partition, splits: Sequence[str], device: torch.device
    ) -> pd.DataFrame:
        return score_targets(partition.labels, self.settings.total_target == "official")

    def outputs(self, clips: Clips, rows: np.ndarray, device: torch.device, held_out: bool) -> pd.DataFrame:
        """A mean of networks, or a blend, keeps the rule too: E is what makes the score out of D."""
        table, events = super().outputs(clips, rows, device, held_out).drop(columns="sigma"), self.events(clips)[rows]
        for number, event in enumerate(self.shape.events):
            rule, own = rule_named(event.rule), events == number
            if rule.operation == "printed":
                table.loc[own, "d"] = np.nan
            table.loc[own, "e"] = _other_part(rule, table["score"], table["d"])
        return table

    def load(self, tensors: Tensors, format_version: int) -> None:
        tensors.pop("to_points", None)  # format 1 kept HARP's line in every run
        super().load(tensors, format_version)

    def view(self, outputs: Outputs, length: int, event: int) -> "SegmentsView":
        used = outputs["segments"].any(1)
        bounds = np.array([np.flatnonzero(steps)[[0, -1]] for steps in outputs["segments"][used].numpy()])
        order = bounds[:, 0].argsort()
        attention, values = (outputs[name][used].numpy()[order] for name in ("attention", "dv"))
        actionness = outputs["actionness_logits"][:length].sigmoid().numpy()
        threshold = self.settings.segmenting(self.shape.events[event].apparatus).threshold
        return SegmentsView(actionness, threshold, bounds[order], attention, values)

    def draw_overview(
        self, clips: Clips, rows: np.ndarray, device: torch.device, pictures: Pictures, report: Report
    ) -> None:
        views = self._views_by_event(clips, rows, device)
        report.warnings += self._collapses(views)
        for name, own in views.items():
            figure, axes = panels(2)
            for axis, (key, title) in zip(axes, (("attention",) * 2, ("values", "difficulty value")), strict=True):
                grid = pd.DataFrame([getattr(view, key) for view in own]).T
                extent = (0.5, len(own) + 0.5, len(grid) + 0.5, 0.5)
                figure.colorbar(axis.imshow(grid, aspect="auto", interpolation="nearest", extent=extent))
                axis.set(title=title, xlabel="clips, from the lowest score to the highest", ylabel="segment")
                whole_ticks(axis)
            report.outputs.append(pictures.save(figure, f"segments-{file_name_for(name)}", name))
        if self.networks[0].get_buffer("unannotated").any():
            report.details.append("Where no elements were annotated, segments are equal parts of a clip, not elements.")

    def _views_by_event(self, clips: Clips, rows: np.ndarray, device: torch.device) -> dict[str, list[Any]]:
        views = dict(self.views(clips, rows, device))
        return {str(name): [views[row] for row in own.index] for name, own in clips.table.loc[rows].groupby("event")}

    def _collapses(self, views: Mapping[str, Sequence["SegmentsView"]]) -> list[str]:
        warnings = []
        for name, own in views.items():
            long = [view for view in own if view.steps >= _STEPS_TO_SEGMENT]
            whole = sum(len(view.segments) == 1 and np.ptp(view.segments) + 1 >= 0.9 * view.steps for view in long)
            if 2 * whole > len(long):
                warnings.append(
                    f"Segmentation has collapsed{f' for {name}' if name else ''}: {whole} of {len(long)} clips checked "
                    "are one segment from end to end, so difficulty rests on the whole clip. Train for more epochs, "
                    "or raise actionness_weight."
                )
        return warnings


def _other_part(rule: Rule, total: Any, part: Any) -> Any:
    """The D or E that makes `total` with `part`."""
    return total / part if rule.operation == "product" else total - part


class FineGradeTask:
    validation_measure = "mse"

    def __init__(
        self, data: Data, partition: Partition, settings: FineGradeSettings, events: list[Event], numbers: np.ndarray
    ) -> None:
        """`numbers` gives each row's place in `events`."""
        self._settings, self._numbers = settings, numbers
        self._targets = score_targets(partition.labels, settings.total_target == "official")
        printed = [number for number, event in enumerate(events) if rule_named(event.rule).operation == "printed"]
        self._targets.loc[np.isin(numbers, printed), ["d", "e"]] = np.nan  # they do not make the total
        usable = np.flatnonzero(self._targets["score"].notna() & (numbers >= 0))
        self.rows, self.validation_rows = (np.intersect1d(partition.rows(split), usable) for split in ("train", "val"))
        self._elements, self.warnings = place_elements(data, self.rows, settings.segment_seconds)
        self._target_tensor = torch.tensor(self._targets.to_numpy(np.float32))
        # Points of two rules have no common size, so their errors meet only as z-scores.
        self._mixed = len({event.rule for event in events}) > 1
        rows = [self.rows[numbers[self.rows] == number] for number in range(len(events))]
        units = np.array([self._units(*each) for each in zip(events, rows, strict=True)], np.float32)
        self._offsets, self._scales = torch.from_numpy(units).unbind(1)
        self._annotated = [own[np.isin(own, list(self._elements))] for own in rows]
        self._unannotated = torch.tensor([not len(own) for own in self._annotated])
        if unscored := len(partition.rows("train")) - len(self.rows):
            self.warnings.append(f"Left out {counted(unscored, 'training clip')} with no total, nor both D and E.")

    def prepare(self, network: FineGrade, batcher: Batcher) -> FineGrade:
        for number, rows in enumerate(self._annotated):
            if len(rows) and self._settings.boundary_prior:
                rows = evenly(rows, max(1, _STEPS_FOR_PRIOR // int(batcher.clips.lengths[rows].mean())))
                steps = torch.cat([batcher.clips.features(row) for row in rows])
                inside = torch.from_numpy(np.concatenate([self._elements[row].covered.any(0) for row in rows]))
                network.element_prior[number] = discriminant((batcher.standardise or torch.clone)(steps), inside)
        network.offsets.copy_(self._offsets)
        network.scales.copy_(self._scales)
        network.unannotated.copy_(self._unannotated)
        return network

    def epoch(self, random: np.random.Generator) -> Sequence[np.ndarray]:
        size = self._settings.batch_size
        return np.split(random.permutation(self.rows), range(size, len(self.rows), size))

    def loss(self, network: FineGrade, batch: Batch) -> Tensor:
        settings, outputs = self._settings, network(batch)
        score, d, e = self._target_tensor[batch.rows].to(batch.mask.device).unbind(1)
        scale = dict(zip(QUANTITIES, network.scales[batch.events].unbind(1), strict=True))
        loss = settings.total_weight * squared_error(outputs["score"], score, scale["score"])
        if "d" in outputs:
            loss = loss + settings.d_weight * squared_error(outputs["d"], d, scale["d"])
            loss = loss + settings.e_weight * squared_error(outputs["e"], e, scale["e"])
        if settings.rank_weight:
            loss = loss + settings.rank_weight * ranking_loss(outputs["score"], score, scale["score"], batch.events)
        actionness, taught = outputs["pseudo_actionness"], batch.mask
        if self._elements:
            covered, values, annotated = self._elements_in(batch)
            actionness = torch.where(annotated[:, None], covered.any(1).float(), actionness)
            if settings.boundary_prior:  # pseudo-segments would contradict the event's annotated clips
                taught = taught & (annotated | network.unannotated[batch.events].bool())[:, None]
            predicted = network.element_values(outputs["encoded"], covered, batch.events)
            loss = loss + settings.dv_weight * squared_error(predicted, values, scale["dv"][:, None])
        return loss + settings.actionness_weight * actionness_loss(outputs["actionness_logits"], actionness, taught)

    def validate(self, scores: np.ndarray) -> float:
        errors = scores - self._targets["score"].to_numpy()[self.validation_rows]
        scales = self._scales[self._numbers[self.validation_rows], 0].numpy() if self._mixed else 1
        return float(np.mean((errors / scales) ** 2))

    def _units(self, event: Event, rows: np.ndarray) -> np.ndarray:
        """(2, QUANTITIES): an event's training means, and its spreads or ones."""
        targets, rule = self._targets.iloc[rows], rule_named(event.rule)
        values = pd.Series([value for row in rows if row in self._elements for value in self._elements[row].values])
        mean, spread = targets.mean(), targets.std(ddof=0)
        mean["dv"], spread["dv"] = values.astype(float).mean(), values.astype(float).std(ddof=0)
        total, product = mean["score"], rule.operation == "product"
        if mean[["d", "e"]].isna().all():
            mean["d"] = (abs(total) ** 0.5 or 1) if product else total / 2
            if self._settings.variant == "rule-consistent" and rule.operation != "printed":
                self.warnings.append(
                    f"No training clip of '{event.apparatus}' has D or E, so only the predicted total has a meaning."
                )
        mean = mean.fillna(
            {"d": _other_part(rule, total, mean["e"]), "e": _other_part(rule, total, mean["d"]), "dv": 0}
        )
        # A part without a spread of its own gets the one that would explain the total's.
        unknown = {part: spread["score"] / (mean[other] if product else 1) for part, other in (("d", "e"), ("e", "d"))}
        spread = spread.where(spread > 1e-6).fillna(unknown)
        spread = spread.where(spread > 1e-6, 1)
        if not (self._settings.normalise_scores or self._mixed):
            spread[["score", "d", "e"]] = 1
        return np.stack([mean[list(QUANTITIES)], spread[list(QUANTITIES)]])

    def _elements_in(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The steps (B, N, T) and values (B, N) of the batch's elements, and which clips are annotated."""
        found = [self._elements.get(row) for row in batch.rows]
        steps, count = batch.steps.cpu().numpy(), max(len(own.values) if own else 1 for own in found)
        covered = np.zeros((len(found), count, steps.shape[1]), bool)
        values = np.full((len(found), count), np.nan, np.float32)
        for index, own in enumerate(found):
            if own:
                covered[index, : len(own.values)] = own.covered[:, steps[index]]
                values[index, : len(own.values)] = own.values
        device = batch.mask.device
        in_batch = torch.from_numpy(covered).to(device) & batch.mask[:, None]
        annotated = torch.tensor([own is not None for own in found], device=device)
        return in_batch, torch.from_numpy(values).to(device).masked_fill(~in_batch.any(-1), torch.nan), annotated


def squared_error(predicted: Tensor, target: Tensor, scale: Tensor) -> Tensor:
    """The mean of ((predicted - target) / scale) ** 2 where the target is known."""
    return _mean_where(((predicted - target.nan_to_num()) / scale).square(), ~target.isnan())


def ranking_loss(predicted: Tensor, target: Tensor, scale: Tensor, events: Tensor) -> Tensor:
    """The mean of log(1 + exp(-gap / scale)) over the pairs of one event whose targets differ."""
    ordered = (target[:, None] > target) & (events[:, None] == events)
    return _mean_where(softplus((predicted - predicted[:, None]) / scale), ordered)


def actionness_loss(logits: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    return _mean_where(binary_cross_entropy_with_logits(logits, target, reduction="none"), mask)


def discriminant(steps: Tensor, inside: Tensor) -> Tensor:
    """Weights and a bias that give the log-odds of `inside`, by linear discriminant analysis with shrinkage."""
    odds = ((inside.sum() + 1) / ((~inside).sum() + 1)).log()
    if inside.all() or not inside.any():
        return torch.cat([torch.zeros(steps.shape[1]), odds[None]])
    means = torch.stack([steps[~inside].mean(0), steps[inside].mean(0)])
    within = steps - means[inside.long()]
    covariance = (within.T @ within / len(steps)).double()
    covariance.diagonal().add_((0.05 + steps.shape[1] / len(steps)) * covariance.diagonal().mean() + 1e-6)
    weights = torch.linalg.solve(covariance, (means[1] - means[0]).double()).float()
    return torch.cat([weights, (odds - weights @ means.mean(0))[None]])


def _mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    return (values * chosen).sum() / chosen.sum().clamp(min=1)


@dataclass(frozen=True)
class Elements:
    covered: np.ndarray  # (N, T): the steps of each element
    values: np.ndarray  # (N,) difficulty values; NaN where unknown


def steps_covered(intervals: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The steps whose middle is in each interval, and always the step that it overlaps most."""
    starts, ends = intervals[:, :1], intervals[:, 1:]
    middles = times.mean(axis=1)
    overlap = np.minimum(ends, times[:, 1]) - np.maximum(starts, times[:, 0])
    most = (np.arange(len(times)) == overlap.argmax(axis=1)[:, None]) & (overlap > 0)
    return most | ((starts <= middles) & (middles < ends))


def place_elements(data: Data, rows: np.ndarray, segment_seconds: float) -> tuple[dict[int, Elements], list[str]]:
    """The elements of those rows that have some, and warnings."""
    table = data.contents.elements
    numbers = table.reindex(columns=["start", "end", "dv"]).to_numpy(float)
    of_clip = table.groupby("clip_id").indices
    placed, without_times = {}, 0
    for row in rows:
        if (clip_id := data.clips.ids[row]) not in of_clip:
            continue
        if (times := data.step_times(row, segment_seconds)) is None:
            without_times += 1
            continue
        own = numbers[of_clip[clip_id]]
        covered = steps_covered(own[:, :2], times)
        if (inside := covered.any(axis=1)).any():
            placed[int(row)] = Elements(covered[inside], own[inside, 2])
    warning = (
        f"The elements of {counted(without_times, 'clip')} are not used, because the features carry no times. "
        "Say how long a segment is: --set segment_seconds=1.28 for 32 frames at 25 a second."
    )
    return placed, [warning] if without_times else []


@dataclass(frozen=True)
class SegmentsView:
    """Its segments are in order of time."""

    panels: ClassVar[int] = 3
    actionness: np.ndarray  # (T,)
    threshold: float
    segments: np.ndarray  # (K, 2): the first and the last step
    attention: np.ndarray  # (K,)
    values: np.ndarray  # (K,)

    @property
    def steps(self) -> int:
        return len(self.actionness)

    def key_steps(self) -> list[int]:
        """The most active step of each of the most attended segments."""
        chosen = self.segments[np.argsort(-self.attention)[:KEY_FRAMES]]
        return sorted(int(first + self.actionness[first : last + 1].argmax()) for first, last in chosen)

    def draw(self, axes: Sequence[Axes], times: np.ndarray, elements: np.ndarray) -> None:
        starts, ends = times[self.segments[:, 0], 0], times[self.segments[:, 1], 1]
        axes[0].plot(times.mean(axis=1), self.actionness, ".-", markersize=3, label="actionness")
        axes[0].axhline(self.threshold, color="black", linestyle=":", linewidth=1, label="threshold")
        axes[0].hlines(np.full(len(starts), -0.05), starts, ends, color="tab:orange", linewidth=5, label="segments")
        axes[0].set(ylabel="actionness", ylim=(-0.1, 1.05))
        axes[1].bar(starts, self.attention, ends - starts, align="edge", color="tab:orange", edgecolor="white")
        axes[1].set(ylabel="attention")
        axes[2].bar(
            starts, self.values, ends - starts, align="edge", color="tab:purple", edgecolor="white", label="predicted"
        )
        if len(valued := elements[np.isfinite(elements[:, 2])]):
            axes[2].hlines(valued[:, 2], valued[:, 0], valued[:, 1], color=ANNOTATED, linewidth=3, label="annotated")
        axes[2].set(ylabel="difficulty value")
