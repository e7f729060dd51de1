"""Batches of clips for HARP. Each clip is encoded once, and every pair known among a batch's clips is trained on."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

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
