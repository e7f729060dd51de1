"""What a run learns. Every model is a Scorer, and has the ridge baseline beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from torch import nn

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.models.baselines import MOST_CLIPS, TARGETS, CovarianceRegression, Ridge, SecondOrderPooling
from aqa_pipeline.models.clips import Batcher, Clips, Data, sample_segments
from aqa_pipeline.models.layers import Outputs, Standardiser
from aqa_pipeline.models.loop import Checkpoint, History, Task, Tensors, Trainer, network_outputs, train_networks
from aqa_pipeline.models.partition import Event, Partition, events_of, score_targets
from aqa_pipeline.models.plots import CurveView, Pictures, View
from aqa_pipeline.models.settings import CovarianceSettings, NetworkSettings, RunSettings

_STRETCHES_LEFT_OUT = 24


@dataclass(frozen=True)
class Shape:
    """What a scorer takes from its dataset before it learns."""

    feature_width: int
    events: list[Event]  # an event's number is its place in this list
    from_pairs: bool = False  # the baselines learn ratings from listed pairs, and give no points


@dataclass(frozen=True)
class Fitted:
    history: History
    predictions: pd.DataFrame  # by row
    clips_trained_on: int
    warnings: list[str]


class Scorer(nn.Module):
    """Its tensors are a run's weights file. A model overrides `learn` and `outputs`."""

    needs_event: ClassVar[bool] = True

    def __init__(self, settings: RunSettings, shape: Shape) -> None:
        super().__init__()
        self.settings, self.shape = settings, shape
        self.baseline_standardiser = Standardiser(shape.feature_width)
        self.baseline = Ridge(len(shape.events), shape.feature_width)
        self.readout: CovarianceRegression | None = None

    @classmethod
    def shape_for(cls, data: Data, partition: Partition, settings: Any) -> Shape:
        """Refuses data that the model cannot learn from."""
        from_pairs = partition.listed_pairs is not None
        targets = partition.ratings("train") if from_pairs else score_targets(partition.labels)
        rows = np.intersect1d(partition.rows("train"), np.flatnonzero(targets["score"].notna()))
        if not len(rows):
            raise AqaError(f"{data.file.path}: no training clip has a score or is in a pair. Add results, or pairs.")
        return Shape(data.clips.width, events_of(partition.labels.iloc[rows]), from_pairs)

    @classmethod
    def untrained(cls, settings: RunSettings, shape: Shape) -> Self:
        with torch.random.fork_rng(devices=[]):
            return cls(settings, shape)

    def fit(
        self, data: Data, partition: Partition, device: torch.device, checkpoint: Checkpoint, trial: bool = False
    ) -> Fitted:
        """Learn without the test labels, and predict every clip; in a `trial`, only the validation clips."""
        clips, blind = data.clips, partition.without_test_labels()
        history, warnings = self.learn(data, blind, device, checkpoint, trial)
        rows = self.scorable(clips)
        trained = np.intersect1d(blind.rows("train"), rows)
        if self.readout is not None:
            self.readout.fit_projection(clips, trained)
            if blind.labels["event"].iloc[trained].value_counts().max() > MOST_CLIPS:
                warnings.append(f"The covariance model is fitted to {MOST_CLIPS:,} clips of an apparatus, not to all.")
        self._fit_closed_forms(clips, blind, ["train"], device)
        held_out = np.isin(rows, blind.rows_judged("val") if trial else blind.rows("val"))
        predictions = [self.predict(clips, rows[held_out], device, held_out=blind.carved)]
        if not trial:
            # The closed forms have no epoch to choose, so they get back the training clips that were lent for that.
            if blind.carved:
                self._fit_closed_forms(clips, blind, ["train", "val"], device)
            predictions.append(self.predict(clips, rows[~held_out], device))
        warnings += self.warnings_about(clips)
        return Fitted(history, pd.concat(predictions).sort_index(), self._clips_trained_on(data, blind), warnings)

    def learn(
        self, data: Data, partition: Partition, device: torch.device, checkpoint: Checkpoint, trial: bool
    ) -> tuple[History, list[str]]:
        """Train whatever is not fitted in closed form. Gives the curves, and warnings."""
        return History(), []

    def outputs(self, clips: Clips, rows: np.ndarray, device: torch.device, held_out: bool) -> pd.DataFrame:
        """The model's own columns of predictions.csv, by row. `held_out` rows were lent from training to validate."""
        raise NotImplementedError

    def predict(self, clips: Clips, rows: np.ndarray, device: torch.device, held_out: bool = False) -> pd.DataFrame:
        """The columns of predictions.csv, by row."""
        table, ridge = self.outputs(clips, rows, device, held_out), self._ridge(clips, rows)
        parts = {"ridge_d": ridge["d"], "ridge_e": ridge["e"]} if "d" in table else {}
        return table.assign(ridge=ridge["score"], **parts)

    def views(self, clips: Clips, rows: np.ndarray, device: torch.device) -> Iterator[tuple[int, View]]:
        """What `explain` draws of each row. This serves any model: how the score falls when a stretch is left out."""
        for row in rows:
            features = clips.features(row).numpy()
            stretches = np.array_split(np.arange(len(features)), min(len(features), _STRETCHES_LEFT_OUT))
            versions = [features] + [np.delete(features, steps, 0) for steps in stretches if len(stretches) > 1]
            named = {str(number): version for number, version in enumerate(versions)}
            cut = Clips(clips.table.iloc[[row] * len(named)].assign(clip_id=list(named)), named.__getitem__)
            scores = self.outputs(cut, np.arange(len(cut)), device, False)["score"].to_numpy()
            adds = np.repeat(scores[0] - scores[-len(stretches) :], list(map(len, stretches)))
            yield int(row), CurveView(adds, "adds to the score", 0, "nothing")

    def draw_overview(
        self, clips: Clips, rows: np.ndarray, device: torch.device, pictures: Pictures, report: Report
    ) -> None:
        """Add to the report the pictures of many clips together; `rows` are in the order of their scores."""

    def load(self, tensors: Tensors, format_version: int) -> None:
        self.load_state_dict(tensors)

    def events(self, clips: Clips) -> np.ndarray:
        """Each clip's event as a number; -1 for one that the run does not know."""
        numbers = {}
        for own in set(clips.events):
            fitting = [
                number
                for number, event in enumerate(self.shape.events)
                if event.apparatus == own.apparatus and (event.rule == own.rule or not event.rule or not own.rule)
            ]
            found = [number for number in fitting if self.shape.events[number] == own] or fitting
            numbers[own] = found[0] if len(found) == 1 else -1
        return np.array([numbers[own] for own in clips.events], int)

    def scorable(self, clips: Clips) -> np.ndarray:
        return np.flatnonzero((self.events(clips) >= 0) | (not self.needs_event))

    def warnings_about(self, clips: Clips) -> list[str]:
        unknown = [clips.events[row] for row in np.setdiff1d(np.arange(len(clips)), self.scorable(clips))]
        known = {event.apparatus for event in self.shape.events}
        names = [f"'{code}'" + (f" under the rule '{rule}'" if code in known else "") for code, rule in unknown]
        return [
            f"No training clip with a score is of {name}, so its {counted(names.count(name), 'clip')} cannot be scored."
            for name in sorted(set(names))
        ]

    def readout_targets(
        self, clips: Clips, partition: Partition, splits: Sequence[str], device: torch.device
    ) -> pd.DataFrame:
        """By row, what the covariance regression should predict."""
        return self._baseline_targets(partition, splits)

    def _baseline_targets(self, partition: Partition, splits: Sequence[str]) -> pd.DataFrame:
        return partition.ratings(*splits) if self.shape.from_pairs else score_targets(partition.labels)

    def _fit_closed_forms(
        self, clips: Clips, partition: Partition, splits: Sequence[str], device: torch.device
    ) -> None:
        rows, events = np.intersect1d(partition.rows(*splits), self.scorable(clips)), self.events(clips)
        targets = self._baseline_targets(partition, splits).reindex(columns=TARGETS).to_numpy()
        if self.readout is not None:
            learnt = self.readout_targets(clips, partition, splits, device).reindex(columns=TARGETS).to_numpy()
        self.baseline_standardiser.fit(clips.means[rows])
        for event in np.unique(events[rows][events[rows] >= 0]):
            own = rows[events[rows] == event]
            copies = own if clips.has_mirrored(own) else own[:0]
            means = torch.cat([clips.means[own], *(clips.features(row, True).mean(0)[None] for row in copies)])
            self.baseline.fit(event, self.baseline_standardiser(means), targets[[*own, *copies]], originals=len(own))
            if self.readout is not None:
                self.readout.fit(event, clips, own, learnt)

    def _ridge(self, clips: Clips, rows: np.ndarray) -> pd.DataFrame:
        values, events = np.full((len(rows), len(TARGETS)), np.nan), self.events(clips)[rows]
        for event in np.unique(events[events >= 0]):
            means = self.baseline_standardiser(clips.means[rows[events == event]])
            values[events == event] = self.baseline(event, means).numpy()
        return pd.DataFrame(values, rows, TARGETS)

    def _clips_trained_on(self, data: Data, partition: Partition) -> int:
        splits = ["train", "val"] if partition.carved else ["train"]
        return int(self._baseline_targets(partition, splits)["score"].iloc[partition.rows(*splits)].notna().sum())


class RidgeScorer(Scorer):
    """The baseline as a model of its own."""

    def outputs(self, clips: Clips, rows: np.ndarray, device: torch.device, held_out: bool) -> pd.DataFrame:
        return self._ridge(clips, rows)[["score"] if self.shape.from_pairs else TARGETS]


class CovarianceScorer(Scorer):
    readout: CovarianceRegression

    def __init__(self, settings: CovarianceSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.readout = CovarianceRegression(settings, shape.feature_width, len(shape.events))

    def outputs(self, clips: Clips, rows: np.ndarray, device: torch.device, held_out: bool) -> pd.DataFrame:
        return self.readout(clips, rows, self.events(clips)[rows])[["score"] if self.shape.from_pairs else TARGETS]


class NetworkScorer(Scorer):
    """One network or several, trained by the loop. A model overrides `new_network`, `task` and `view`."""

    settings: NetworkSettings

    def __init__(self, settings: NetworkSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        features = shape.feature_width
        self.standardiser = Standardiser(features) if settings.standardise else None
        self.pooling = SecondOrderPooling(features, settings.second_order) if settings.second_order else None
        self.networks = nn.ModuleList(self.new_network() for _ in range(settings.ensemble))
        if settings.covariance_weight:
            self.readout = CovarianceRegression(settings, features, len(shape.events))

    def new_network(self) -> nn.Module:
        raise NotImplementedError

    def task(self, data: Data, partition: Partition) -> Task:
        raise NotImplementedError

    def view(self, outputs: Outputs, length: int, event: int) -> View:
        """What `explain` draws, from one clip's outputs."""
        raise NotImplementedError

    def batcher(self, clips: Clips, device: torch.device) -> Batcher:
        return Batcher(clips, self.events(clips), device, self.standardiser, self.pooling)

    def rotation(self, partition: Partition) -> list[np.ndarray]:
        """The rows that each network validates on, if they take turns."""
        if not (self.settings.rotate_validation and partition.carved):
            return []
        return [partition.parts[member % len(partition.parts)] for member in range(len(self.networks))]

    def learn(
        self, data: Data, partition: Partition, device: torch.device, checkpoint: Checkpoint, trial: bool
    ) -> tuple[History, list[str]]:
        first, turns, batcher = self.task(data, partition), self.rotation(partition), self.batcher(data.clips, device)
        if self.standardiser is not None:
            self.standardiser.fit(sample_segments(data.clips, first.rows))
        if self.pooling is not None:
            self.pooling.fit_projection(data.clips, first.rows)

        def trainer(member: int) -> Trainer:
            task = self.task(data, partition.validating_on(turns[member])) if turns and member else first
            return Trainer(self.new_network, task, batcher, self.settings, member)

        # Only the first network has not seen the validation clips, so a trial has no use for the others.
        if trial and turns:
            self.networks = self.networks[:1]
        history, warnings = train_networks(self.networks, trainer, self.settings, checkpoint), list(first.warnings)
        if self.settings.keep_best_epoch and not len(first.validation_rows):
            warnings.append("There are no validation clips to choose an epoch on, so the last one is kept.")
        return history, warnings

    def run_networks(
        self, clips: Clips, rows: np.ndarray, device: torch.device, members: slice = slice(None)
    ) -> pd.DataFrame:
        with progress_bar("Predicting", len(rows)) as advance:
            return network_outputs(self.networks.to(device)[members], self.batcher(clips, device), rows, advance)

    def outputs(self, clips: Clips, rows: np.ndarray, device: torch.device, held_out: bool) -> pd.DataFrame:
        members = slice(1 if held_out and self.settings.rotate_validation else None)
        table = self.run_networks(clips, rows, device, members)
        if self.readout is not None:
            read, weight = self.readout(clips, rows, self.events(clips)[rows]), self.settings.covariance_weight
            table["network"], table["covariance"] = table["score"], read["score"]
            table[TARGETS] = ((1 - weight) * table[TARGETS] + weight * read).fillna(table[TARGETS])
        return table

    @torch.no_grad()
    def views(self, clips: Clips, rows: np.ndarray, device: torch.device) -> Iterator[tuple[int, View]]:
        network = self.networks[0].to(device).eval()
        for batch in self.batcher(clips, device).in_order_of_length(rows):
            outputs = {name: values.cpu() for name, values in network(batch).items()}
            for index, row in enumerate(batch.rows):
                own = {name: values[index] for name, values in outputs.items()}
                yield int(row), self.view(own, clips.lengths[row], int(batch.events[index]))

    def _clips_trained_on(self, data: Data, partition: Partition) -> int:
        turns = [partition.validating_on(rows) for rows in self.rotation(partition)[:2]] or [partition]
        return len(np.unique(np.concatenate([self.task(data, turn).rows for turn in turns])))
