"""HARP as a model: its batches of pairs, its scores in points, and what `explain` draws of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import stats
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.report import Report
from aqa_pipeline.models.clips import Batch, Batcher, Clips, Data, evenly
from aqa_pipeline.models.harp import HarpSettings
from aqa_pipeline.models.harp.network import Harp, subspace_similarity
from aqa_pipeline.models.layers import Outputs
from aqa_pipeline.models.loop import Checkpoint, History, Tensors
from aqa_pipeline.models.metrics import FEWEST_FOR_INTERVAL, Z_95, pair_outcomes
from aqa_pipeline.models.partition import Partition, events_of, score_targets, wins
from aqa_pipeline.models.plots import CurveView, Pictures, panels, whole_ticks
from aqa_pipeline.models.scorer import Fitted, NetworkScorer, Shape

_ROUNDING = 1e-7  # the difference of two totals can fall just short of the true one
_CLIPS_SAMPLED = 100  # for the mean and the spread of a network's scores
_FEWEST_FOR_LINE = 10
_LEAST_CORRELATION = 0.1  # so that points never turn the order of the scores round


class HarpScorer(NetworkScorer):
    needs_event = False  # the network is the same for all
    settings: HarpSettings
    to_points: Tensor  # (events, 2): slope and intercept from the score to the total
    to_points_sigma: Tensor  # (events, 2): the same from sigma

    def __init__(self, settings: HarpSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self._calibrated = True
        for name in ("to_points", "to_points_sigma"):
            self.register_buffer(name, torch.full((len(shape.events), 2), torch.nan))

    @classmethod
    def shape_for(cls, data: Data, partition: Partition, settings: HarpSettings) -> Shape:
        if not len(HarpTask(partition, settings).rows):
            gap = f" by {partition.min_gap:g}" if partition.min_gap else ""
            raise AqaError(
                f"{data.file.path}: HARP needs training pairs, and there are none. List some, or give it two training "
                f"clips of one apparatus whose totals differ{gap}."
            )
        training = partition.labels.iloc[partition.rows("train", "val")]
        return Shape(data.clips.width, events_of(training), from_pairs=partition.listed_pairs is not None)

    def new_network(self) -> Harp:
        return Harp(self.settings, self.shape.feature_width)

    def task(self, data: Data, partition: Partition) -> "HarpTask":
        return HarpTask(partition, self.settings)

    def learn(
        self, data: Data, partition: Partition, device: torch.device, checkpoint: Checkpoint, trial: bool
    ) -> tuple[History, list[str]]:
        learnt = super().learn(data, partition, device, checkpoint, trial)
        if len(self.networks) > 1:  # pairs fix no zero, so the networks are given the same one
            rows = evenly(partition.rows("train", "val"), _CLIPS_SAMPLED)
            for member, network in enumerate(self.networks):
                scores = self.run_networks(data.clips, rows, device, slice(member, member + 1))["score"]
                network.get_parameter("head.3.bias").detach()[0] -= scores.mean()
        return learnt

    def fit(
        self, data: Data, partition: Partition, device: torch.device, checkpoint: Checkpoint, trial: bool = False
    ) -> Fitted:
        fitted = super().fit(data, partition, device, checkpoint, trial)
        if trial:
            return fitted
        warnings = self._calibrate(data.clips, partition.without_test_labels(), fitted.predictions, device)
        predictions = self._in_points(data.clips, fitted.predictions)
        return replace(fitted, predictions=predictions, warnings=fitted.warnings + warnings)

    def readout_targets(
        self, clips: Clips, partition: Partition, splits: Sequence[str], device: torch.device
    ) -> pd.DataFrame:
        """Each clip's rating, or its rank within its event, with the mean and the spread of the network's scores."""
        targets = pd.Series(np.nan, partition.labels.index)
        rated = partition.ratings(*splits)["score"] if self.shape.from_pairs else None
        for _, own in partition.labels.iloc[partition.rows(*splits)].groupby("event"):
            ranks = own["total"].rank() if rated is None else rated[own.index]
            scores = self.run_networks(clips, evenly(own.index.to_numpy(), _CLIPS_SAMPLED), device)["score"]
            targets[own.index] = scores.mean() + scores.std(ddof=0) * (ranks - ranks.mean()) / (ranks.std(ddof=0) or 1)
        return targets.to_frame("score")

    def outputs(self, clips: Clips, rows: np.ndarray, device: torch.device, held_out: bool) -> pd.DataFrame:
        return super().outputs(clips, rows, device, held_out).drop(columns=["d", "e"])

    def predict(self, clips: Clips, rows: np.ndarray, device: torch.device, held_out: bool = False) -> pd.DataFrame:
        return self._in_points(clips, super().predict(clips, rows, device, held_out))

    def load(self, tensors: Tensors, format_version: int) -> None:
        if format_version == 1 and "to_points" in tensors:
            tensors["to_points_sigma"] = tensors["to_points"].abs() * torch.tensor([1, 0])
            self._calibrated = False
        super().load(tensors, format_version)

    def warnings_about(self, clips: Clips) -> list[str]:
        if self._calibrated or self.to_points.isnan().all():
            return []
        return ["This run's points and points_sigma are from an earlier release, and not calibrated. Train it again."]

    def view(self, outputs: Outputs, length: int, event: int) -> "AttentionView":
        levels = [values for name, values in outputs.items() if name.startswith("subspaces_") and len(values) > 1]
        cosines = [subspace_similarity(level[None])[0].numpy() for level in levels]
        return AttentionView(outputs["attention"][:length].numpy(), "attention", 1 / length, "even attention", cosines)

    def draw_overview(
        self, clips: Clips, rows: np.ndarray, device: torch.device, pictures: Pictures, report: Report
    ) -> None:
        """The clips' mean cosine between subspaces, a panel for each level."""
        views: list[Any] = [view for _, view in self.views(clips, rows, device)]
        if not views or not views[0].similarities:
            return
        figure, axes = panels(len(views[0].similarities))
        for level, axis in enumerate(axes):
            cosines = np.mean([view.similarities[level] for view in views], axis=0)
            edge = len(cosines) + 0.5
            image = axis.imshow(cosines, cmap="RdBu_r", vmin=-1, vmax=1, extent=(0.5, edge, edge, 0.5))
            axis.set(title=f"{len(cosines)} subspaces")
            whole_ticks(axis)
            if len(cosines) <= 8:
                for (row, column), value in np.ndenumerate(cosines):
                    colour = "white" if abs(value) > 0.6 else "black"
                    axis.text(column + 1, row + 1, f"{value:z.2f}", ha="center", va="center", fontsize=7, color=colour)
        figure.colorbar(image, ax=axes, label="cosine similarity")
        report.outputs.append(pictures.save(figure, "subspace_similarity"))

    def _in_points(self, clips: Clips, table: pd.DataFrame) -> pd.DataFrame:
        events = self.events(clips)[table.index]
        lines = torch.cat([self.to_points, self.to_points_sigma], 1)
        slope, intercept, gain, floor = np.where(events >= 0, lines[events].numpy().T, np.nan)
        spread = pd.Series(gain * table["sigma"].fillna(0) + floor)
        return table.assign(points=slope * table["score"] + intercept, points_sigma=spread.where(spread > 0))

    def _calibrate(
        self, clips: Clips, partition: Partition, predictions: pd.DataFrame, device: torch.device
    ) -> list[str]:
        """Fit each event's points and their spread to the scores of clips that the scoring network did not fit."""
        unseen = [predictions.loc[partition.rows("val")]]
        if self.readout is None:  # a blend's other part has by now been fitted to all of them
            for member, rows in list(enumerate(self.rotation(partition)))[1 : len(partition.parts)]:
                unseen.append(self.run_networks(clips, rows, device, slice(member, member + 1)))
        known = partition.labels[["event", "competition"]].assign(
            total=score_targets(partition.labels)["score"], number=self.events(clips)
        )
        known = known[known["total"].notna() & (known["number"] >= 0)]
        held_out, too_few = pd.concat(unseen).join(known, how="inner"), []
        every = predictions.join(known, how="inner")
        for number in np.unique(every["number"]):
            own, fresh = (table[table["number"] == number] for table in (every, held_out))
            used = fresh if len(fresh) >= _FEWEST_FOR_LINE else own
            self.to_points[number] = torch.tensor(points_line(used["score"].to_numpy(), used["total"].to_numpy()))
            if len(fresh) >= FEWEST_FOR_INTERVAL:
                self.to_points_sigma[number] = torch.tensor(sigma_line(fresh))
            else:
                too_few.append(own["event"].iloc[0] or "these clips")
        if not too_few:
            return []
        return [
            f"Points have no interval for {', '.join(too_few)}: that needs {FEWEST_FOR_INTERVAL} validation clips "
            "with totals of each apparatus."
        ]


def points_line(scores: np.ndarray, totals: np.ndarray) -> tuple[float, float]:
    """Slope and intercept by least squares, but always rising; NaN where the clips do not settle them."""
    if len(scores) < 2 or not np.ptp(scores) or not np.ptp(totals):
        return np.nan, np.nan
    slope = max(np.corrcoef(scores, totals)[0, 1], _LEAST_CORRELATION) * totals.std() / scores.std()
    return slope, totals.mean() - slope * scores.mean()


def sigma_line(held_out: pd.DataFrame) -> tuple[float, float]:
    """From sigma to the standard deviation of the total. Sigma counts only as far as it foretells the errors."""
    scores, totals = held_out["score"].to_numpy(), held_out["total"].to_numpy()
    # Each competition meets a line that was fitted without it, as a new one will.
    groups = pd.factorize(held_out["competition"])[0]
    if np.bincount(groups).max() > len(groups) - _FEWEST_FOR_LINE:
        groups = np.arange(len(groups)) % 10
    errors = np.empty(len(totals))
    for own in (groups == group for group in np.unique(groups)):
        errors[own] = totals[own] - np.polyval(points_line(scores[~own], totals[~own]), scores[own])
    sigma = held_out["sigma"].fillna(1).to_numpy()
    shares = np.array([0, 0.25, 0.5, 0.75])[:, None]
    shapes = 1 - shares + shares * sigma / sigma.mean()
    scales = np.sqrt(((errors / shapes) ** 2).mean(axis=1))
    likeliest = np.log(scales[:, None] * shapes).mean(axis=1).argmin()
    share, scale = shares[likeliest, 0], scales[likeliest] * stats.t.ppf(0.975, len(errors) - 2) / Z_95
    return scale * share / sigma.mean(), scale * (1 - share)


class HarpTask:
    validation_measure = "pair_error"

    def __init__(self, partition: Partition, settings: HarpSettings) -> None:
        self._settings, labels = settings, partition.labels
        self._pairs: ListedPairs | ScoredPairs
        if partition.listed_pairs is None:
            totals, events = labels["total"].to_numpy(), labels["event"].to_numpy(object)
            self._pairs = ScoredPairs(partition.rows("train"), totals, events, partition.min_gap)
        else:
            self._pairs = ListedPairs(partition.pairs("train"), len(labels))
        self.rows = self._pairs.rows
        self.warnings: list[str] = []
        validation_pairs = partition.pairs("val")
        self.validation_rows = np.unique(validation_pairs)
        self._validation_pairs = np.searchsorted(self.validation_rows, validation_pairs)

    def prepare(self, network: Harp, batcher: Batcher) -> Harp:
        return network

    def epoch(self, random: np.random.Generator) -> Sequence[np.ndarray]:
        if self._settings.share_clips:
            return self._pairs.epoch(self._settings.batch_size, random)
        return [drawn.ravel() for drawn in self._pairs.draws(self._settings.batch_size, random)]

    def pairs_in(self, rows: np.ndarray) -> np.ndarray:
        """(P, 2) places in a batch of `epoch`, the better first."""
        return self._pairs.among(rows) if self._settings.share_clips else np.arange(len(rows)).reshape(-1, 2)

    def loss(self, network: Harp, batch: Batch) -> Tensor:
        return network.loss(network(batch), torch.from_numpy(self.pairs_in(batch.rows)).to(batch.mask.device))

    def validate(self, scores: np.ndarray) -> float:
        return 1 - float(pair_outcomes(scores, self._validation_pairs).mean())


class ListedPairs:
    """Each clip of a batch is encoded once, and every pair known among them is trained on."""

    def __init__(self, pairs: np.ndarray, clip_count: int) -> None:
        self._pairs = pairs
        self._wins = wins(pairs, clip_count)
        self._component = connected_components(self._wins, directed=False)[1]
        self.rows = np.unique(pairs)

    def epoch(self, size: int, random: np.random.Generator) -> list[np.ndarray]:
        """Batches of the clips of `size` pairs, until they hold as many pairs as the list."""
        batches, left = [], len(self._pairs)
        for drawn in self.draws(size, random):
            batches.append(np.unique(drawn))
            left -= len(self.among(batches[-1]))
            if left <= 0:
                break
        return batches

    def draws(self, size: int, random: np.random.Generator) -> list[np.ndarray]:
        """Every pair once, `size` at a time. Clips that pairs link are drawn together: they share the most."""
        shuffled = random.permutation(self._pairs)
        linked = shuffled[
            np.argsort(random.permutation(len(self._component))[self._component[shuffled[:, 0]]], stable=True)
        ]
        draws = np.split(linked, range(size, len(linked), size))
        return [draws[index] for index in random.permutation(len(draws))]

    def among(self, rows: np.ndarray) -> np.ndarray:
        """(P, 2) places in `rows`; a pair that is listed twice comes twice."""
        beats = self._wins[rows][:, rows].tocoo()
        return np.repeat(np.stack([beats.row, beats.col], axis=1).astype(int), beats.data, axis=0)


class ScoredPairs:
    """Any two clips of one event whose totals are `min_gap` apart. They are too many to list."""

    def __init__(self, rows: np.ndarray, totals: np.ndarray, events: np.ndarray, min_gap: float) -> None:
        self._totals, self._gap = totals, max(min_gap - _ROUNDING, _ROUNDING)
        scored = rows[np.isfinite(totals[rows])]
        groups = [scored[events[scored] == code] for code in sorted(set(events[scored]))]
        self._groups = [group for group in groups if np.ptp(totals[group]) >= self._gap]
        self.rows = np.sort(np.concatenate([np.empty(0, int), *self._groups]))

    def epoch(self, size: int, random: np.random.Generator) -> list[np.ndarray]:
        """Every clip once, in batches of at most twice `size`."""
        batches = [
            batch
            for group in self._groups
            for batch in np.array_split(random.permutation(group), -(-len(group) // (2 * size)))
            if np.ptp(self._totals[batch]) >= self._gap
        ]
        return [batches[index] for index in random.permutation(len(batches))]

    def draws(self, size: int, random: np.random.Generator) -> list[np.ndarray]:
        """For each batch of an epoch, `size` of its pairs."""
        return [batch[random.permutation(self.among(batch))[:size]] for batch in self.epoch(size, random)]

    def among(self, rows: np.ndarray) -> np.ndarray:
        return np.argwhere(self._totals[rows, None] - self._totals[rows] >= self._gap)


@dataclass(frozen=True)
class AttentionView(CurveView):
    similarities: list[np.ndarray]  # the cosines between the subspaces of each level that has several
