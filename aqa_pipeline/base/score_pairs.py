"""Pairs of a better and a worse clip, from their scores."""

import numpy as np
import pandas as pd

# Scores have three decimals; their difference as floats can fall just short of the true one.
_ROUNDING = 1e-7


def pairs_from_scores(
    labels: pd.DataFrame, min_gap: float = 0.0, *, per_clip: int | None = None, seed: int = 0, score: str = "total"
) -> pd.DataFrame:
    """Columns better, worse, split and fold (0), for clips of one apparatus and split at least `min_gap` apart.

    Ties and unknown scores make no pair. All pairs grow with the square of the clips, so `per_clip` keeps an even
    sample of at most that many times the clips of each apparatus and split.
    """
    pieces = []
    known = labels[labels[score].notna()].sort_values([score, "clip_id"])
    for (_, split), clips in known.groupby(["apparatus", "split"]):
        most = None if per_clip is None else per_clip * len(clips)
        better, worse = _rows_of_pairs(clips[score].to_numpy(float), min_gap, most, np.random.default_rng(seed))
        ids = clips["clip_id"].to_numpy(object)
        pieces.append(pd.DataFrame({"better": ids[better], "worse": ids[worse], "split": split}))
    pairs = pd.concat(pieces, ignore_index=True) if pieces else pd.DataFrame(columns=["better", "worse", "split"])
    return pairs.astype(str).assign(fold=0)


def _rows_of_pairs(
    ascending: np.ndarray, min_gap: float, most: int | None, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs are numbered clip by clip, so that a sample of them needs no list of them all."""
    beaten = np.searchsorted(ascending, ascending - max(min_gap - _ROUNDING, _ROUNDING), side="right")
    ends = np.cumsum(beaten)
    count = int(ends[-1])
    numbers = np.arange(count) if most is None or count <= most else np.sort(random.choice(count, most, replace=False))
    better = np.searchsorted(ends, numbers, side="right")
    return better, numbers - (ends - beaten)[better]
