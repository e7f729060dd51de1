"""What HARP is trained on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg
from torch import Tensor

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.models.clips import Batch, Data
from aqa_pipeline.models.harp.network import Harp
from aqa_pipeline.models.metrics import pair_outcomes
from aqa_pipeline.models.partition import Partition
from aqa_pipeline.models.settings import HarpSettings

_ROUNDING = 1e-7  # the difference of two totals can fall just short of the true one


class ListedPairs:
    def __init__(self, pairs: np.ndarray, clip_count: int) -> None:
        self._pairs = pairs
        self._wins = _wins(pairs, clip_count)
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
        wins = self._wins[rows][:, rows].tocoo()
        return np.repeat(np.stack([wins.row, wins.col], axis=1).astype(int), wins.data, axis=0)


class ScoredPairs:
    """Any two clips of one apparatus whose totals are `min_gap` apart. They are too many to list."""

    def __init__(self, rows: np.ndarray, totals: np.ndarray, apparatus: np.ndarray, min_gap: float) -> None:
        self._totals, self._gap = totals, max(min_gap - _ROUNDING, _ROUNDING)
        scored = rows[np.isfinite(totals[rows])]
        groups = [scored[apparatus[scored] == code] for code in sorted(set(apparatus[scored]))]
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


def ratings(pairs: np.ndarray, clip_count: int) -> np.ndarray:
    """A number per clip whose gaps are nearest to 1 over the pairs, by least squares; NaN for a clip in none."""
    wins = _wins(pairs, clip_count).astype(float)
    won, lost = wins.sum(axis=1), wins.sum(axis=0)
    solution = cg(sparse.diags_array(won + lost + 0.1) - wins - wins.T, won - lost)[0]
    return np.where(won + lost > 0, solution, np.nan)


def _wins(pairs: np.ndarray, clip_count: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(pairs), int), tuple(pairs.T)), shape=(clip_count, clip_count))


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
