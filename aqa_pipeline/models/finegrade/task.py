"""What FineGrade is trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.report import counted
from aqa_pipeline.models.clips import Batch, Data
from aqa_pipeline.models.finegrade.network import QUANTITIES, FineGrade, pseudo_actionness
from aqa_pipeline.models.partition import Partition
from aqa_pipeline.models.settings import FineGradeSettings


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
    table = data.file.table("elements")
    if table is None or table.empty:
        return {}, []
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


def squared_error(predicted: Tensor, target: Tensor, scale: Tensor) -> Tensor:
    """The mean of ((predicted - target) / scale) ** 2 where the target is known."""
    return _mean_where(((predicted - target.nan_to_num()) / scale).square(), ~target.isnan())


def ranking_loss(predicted: Tensor, target: Tensor, scale: Tensor, events: Tensor) -> Tensor:
    """The mean of log(1 + exp(-gap / scale)) over the pairs of one event whose targets differ."""
    ordered = (target[:, None] > target) & (events[:, None] == events)
    return _mean_where(softplus((predicted - predicted[:, None]) / scale), ordered)


def actionness_loss(logits: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    return _mean_where(binary_cross_entropy_with_logits(logits, target, reduction="none"), mask)


def _mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    return (values * chosen).sum() / chosen.sum().clamp(min=1)


def training_targets(labels: pd.DataFrame, total_target: str) -> pd.DataFrame:
    """Columns score, d and e. Whichever of the total and D + E is missing follows from the other."""
    adjustment = labels["bonus"].fillna(0) - labels["penalty"].fillna(0)
    parts, total = labels["d"] + labels["e"], labels["total"]
    score = total.fillna(parts + adjustment) if total_target == "official" else parts.fillna(total - adjustment)
    return labels[["d", "e"]].assign(score=score)[["score", "d", "e"]]


class FineGradeTask:
    validation_measure = "mse"

    def __init__(self, data: Data, partition: Partition, settings: FineGradeSettings) -> None:
        self._settings, self._width = settings, data.clips.width
        self._targets = training_targets(partition.labels, settings.total_target)
        scored = np.flatnonzero(self._targets["score"].notna())
        self.rows = np.intersect1d(partition.rows("train"), scored)
        if not len(self.rows):
            raise AqaError(
                f"{data.file.path}: FineGrade needs scores, and no training clip here has a total, or D and E. "
                "Use `aqa-pipeline train harp`, which learns from pairs alone, or build the dataset with results."
            )
        self.apparatus = sorted(set(data.clips.apparatus[self.rows]))
        known = np.flatnonzero(np.isin(data.clips.apparatus, self.apparatus))
        self.validation_rows = np.intersect1d(np.intersect1d(partition.rows("val"), scored), known)
        self._elements, self.warnings = place_elements(data, self.rows, settings.segment_seconds)
        self._target_tensor = torch.tensor(self._targets.to_numpy(np.float32))
        self._uniform = torch.tensor([settings.segmenting(code).uniform_segments for code in self.apparatus])
        units = [self._units(code, self.rows[data.clips.apparatus[self.rows] == code]) for code in self.apparatus]
        self._offsets, self._scales = torch.tensor(np.array(units), dtype=torch.float32).unbind(1)
        annotated = set(data.clips.apparatus[list(self._elements)])
        self._unannotated = torch.tensor([code not in annotated for code in self.apparatus])
        if unscored := len(partition.rows("train")) - len(self.rows):
            self.warnings.append(f"Left out {counted(unscored, 'training clip')} with no total, nor both D and E.")

    def new_network(self) -> FineGrade:
        network = FineGrade(self._settings, self._width, self.apparatus)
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
        uniform = self._uniform.to(batch.mask.device)[batch.events]
        actionness = pseudo_actionness(batch.progress, batch.lengths, uniform)
        if self._elements:
            covered, values, annotated = self._elements_in(batch)
            actionness = torch.where(annotated[:, None], covered.any(1).float(), actionness)
            predicted = network.element_values(outputs["encoded"], covered, batch.events)
            loss = loss + settings.dv_weight * squared_error(predicted, values, scale["dv"][:, None])
        return loss + settings.actionness_weight * actionness_loss(outputs["actionness_logits"], actionness, batch.mask)

    def validate(self, scores: np.ndarray) -> float:
        return float(np.mean((scores - self._targets["score"].to_numpy()[self.validation_rows]) ** 2))

    def regression_targets(self, splits: Sequence[str]) -> pd.DataFrame:
        return self._targets

    def _units(self, apparatus: str, rows: np.ndarray) -> np.ndarray:
        """(2, QUANTITIES): an apparatus's training means, and its spreads or ones."""
        targets = self._targets.iloc[rows]
        values = pd.Series([value for row in rows if row in self._elements for value in self._elements[row].values])
        mean, spread = targets.mean(), targets.std(ddof=0)
        mean["dv"], spread["dv"] = values.astype(float).mean(), values.astype(float).std(ddof=0)
        if mean[["d", "e"]].isna().all():
            mean["d"] = mean["e"] = mean["score"] / 2
            if self._settings.variant == "rule-consistent":
                self.warnings.append(
                    f"No training clip of '{apparatus}' has D or E, so only the sum of the predicted two has a meaning."
                )
        mean = mean.fillna({"d": mean["score"] - mean["e"], "e": mean["score"] - mean["d"], "dv": 0})
        spread = spread.where(spread > 1e-6).fillna({"d": spread["score"], "e": spread["score"]})
        spread = spread.where(spread > 1e-6, 1)
        if not self._settings.normalise_scores:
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
