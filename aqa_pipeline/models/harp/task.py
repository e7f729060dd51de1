"""What HARP is trained on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.models.batches import Batch
from aqa_pipeline.models.clips import Data
from aqa_pipeline.models.harp.network import Harp
from aqa_pipeline.models.harp.pairs import ListedPairs, ScoredPairs, ratings
from aqa_pipeline.models.metrics import pair_outcomes
from aqa_pipeline.models.partition import Partition
from aqa_pipeline.models.settings import HarpSettings


class HarpTask:
    validation_measure = "pair_error"

    def __init__(self, data: Data, partition: Partition, settings: HarpSettings) -> None:
        self._settings, self._width, self._partition = settings, data.clips.width, partition
        self._pairs: ListedPairs | ScoredPairs
        if partition.listed_pairs is None:
            totals = partition.labels["total"].to_numpy()
            self._pairs = ScoredPairs(partition.rows("train"), totals, data.clips.apparatus, partition.min_gap)
        else:
            self._pairs = ListedPairs(partition.pairs("train"), len(data.clips))
        self.rows = self._pairs.rows
        if not len(self.rows):
            raise AqaError(
                f"{data.file.path}: HARP needs training pairs, and there are none. List some, or give it two training "
                f"clips of one apparatus whose totals differ{f' by {data.min_gap:g}' if data.min_gap else ''}."
            )
        self.apparatus = sorted(set(data.clips.apparatus))  # the network is the same for all
        self.warnings: list[str] = []
        validation_pairs = partition.pairs("val")
        self.validation_rows = np.unique(validation_pairs)
        self._validation_pairs = np.searchsorted(self.validation_rows, validation_pairs)

    def new_network(self) -> Harp:
        return Harp(self._settings, self._width)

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

    def regression_targets(self, splits: Sequence[str]) -> pd.DataFrame:
        """What the pairs say of each clip: its place among its apparatus's totals, or else its rating."""
        labels, listed = self._partition.labels, self._partition.listed_pairs
        if listed is None:
            return pd.DataFrame(
                {"score": labels.iloc[self._partition.rows(*splits)].groupby("apparatus")["total"].rank()}, labels.index
            )
        return pd.DataFrame({"score": ratings(np.concatenate([listed[split] for split in splits]), len(labels))})
