"""From a dataset to a fitted scorer and its predictions. Nothing here is given a test label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from aqa_pipeline.models.baselines import MOST_CLIPS, TARGETS
from aqa_pipeline.models.clips import Data, sample_segments
from aqa_pipeline.models.finegrade.task import FineGradeTask, training_targets
from aqa_pipeline.models.hardware import repeatable
from aqa_pipeline.models.harp.task import HarpTask
from aqa_pipeline.models.loop import Checkpoint, History, Task, train_networks
from aqa_pipeline.models.partition import Partition
from aqa_pipeline.models.scorer import Scorer
from aqa_pipeline.models.settings import HarpSettings, ModelSettings


@dataclass(frozen=True)
class Fitted:
    scorer: Scorer
    history: History
    predictions: pd.DataFrame  # by row
    warnings: list[str]


class Fitting:
    """Making one refuses data that the model cannot learn from, before anything is written."""

    def __init__(self, data: Data, partition: Partition, settings: ModelSettings) -> None:
        self._clips, self._settings = data.clips, settings
        self._partition = blind = partition.without_test_labels()
        self.task: Task = (
            HarpTask(data, blind, settings)
            if isinstance(settings, HarpSettings)
            else FineGradeTask(data, blind, settings)
        )

    def run(self, device: torch.device, checkpoint: Checkpoint, *, validation_only: bool = False) -> Fitted:
        clips, task, partition = self._clips, self.task, self._partition
        with repeatable(device):
            scorer = Scorer(self._settings, clips.width, task.apparatus)
            if scorer.standardiser is not None:
                scorer.standardiser.fit(sample_segments(clips, task.rows))
            history = train_networks(scorer.networks, task, scorer.batcher(clips, device), self._settings, checkpoint)
            rows = scorer.scorable(clips)
            if validation_only:
                rows = np.intersect1d(rows, np.union1d(task.rows, partition.rows_judged("val")))
            outputs = scorer.run_networks(clips, rows, device)
        if scorer.readout is not None:
            scorer.readout.fit_projection(clips, task.rows)
        self._fit_closed_forms(scorer, outputs, ["train"])
        held_out = outputs.index.isin(partition.rows_judged("val") if validation_only else partition.rows("val"))
        predictions = [scorer.complete(clips, outputs[held_out])]
        if not validation_only:
            # The closed forms have no epoch to choose, so they get back the training clips that were lent for that.
            if partition.carved:
                self._fit_closed_forms(scorer, outputs, ["train", "val"])
            predictions.append(scorer.complete(clips, outputs[~held_out]))
        return Fitted(scorer, history, pd.concat(predictions).sort_index(), task.warnings + self._warnings(scorer))

    def _fit_closed_forms(self, scorer: Scorer, outputs: pd.DataFrame, splits: Sequence[str]) -> None:
        clips, partition = self._clips, self._partition
        learnt = self.task.regression_targets(splits).reindex(columns=TARGETS)
        official = training_targets(partition.labels, "official")
        is_harp = isinstance(self._settings, HarpSettings)
        baseline_targets = learnt if is_harp and partition.listed_pairs is not None else official
        rows = np.intersect1d(partition.rows(*splits), outputs.index)
        scorer.baseline_standardiser.fit(clips.means[rows])
        for event, code in enumerate(scorer.apparatus):
            if not len(own := rows[clips.apparatus[rows] == code]):
                continue
            scorer.baseline.fit(event, scorer.baseline_standardiser(clips.means[own]), baseline_targets.to_numpy()[own])
            targets = learnt.to_numpy(copy=True)
            if is_harp:
                scores = outputs["score"].loc[own].to_numpy()
                scorer.to_points[event] = torch.tensor(_line(scores, official["score"].to_numpy()[own]))
                targets[own, 0] = _on_scale_of(scores, learnt["score"].iloc[own])
            if scorer.readout is not None:
                scorer.readout.fit(event, clips, own, targets)

    def _warnings(self, scorer: Scorer) -> list[str]:
        warnings = scorer.warnings_about(self._clips)
        if not len(self.task.validation_rows):
            warnings.append("There are no validation clips to choose an epoch on, so the last one is kept.")
        if scorer.readout is not None and np.bincount(scorer.events(self._clips)[self.task.rows]).max() > MOST_CLIPS:
            warnings.append(f"The covariance read-out is fitted to {MOST_CLIPS:,} clips of an apparatus, not to all.")
        return warnings


def _line(scores: np.ndarray, totals: np.ndarray) -> tuple[float, float]:
    """Slope and intercept by least squares; NaN where the totals do not settle them."""
    scores, totals = scores[np.isfinite(totals)], totals[np.isfinite(totals)]
    if len(scores) < 2 or not np.ptp(scores):
        return np.nan, np.nan
    slope = np.cov(scores, totals)[0, 1] / scores.var(ddof=1)
    return slope, totals.mean() - slope * scores.mean()


def _on_scale_of(scores: np.ndarray, ratings: pd.Series) -> pd.Series:
    """HARP's score has no unit, so what is blended with it takes its mean and spread."""
    return scores.mean() + scores.std() * (ratings - ratings.mean()) / (ratings.std(ddof=0) or 1)
