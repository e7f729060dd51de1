"""The distribution of each score by apparatus, ready to draw."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_TITLES = {"d": "D", "e": "E", "total": "Total"}
_BINS = 20


@dataclass(frozen=True)
class Histogram:
    title: str
    counts: list[int]
    edges: list[float]
    mean: float
    deviation: float


def histograms(labels: pd.DataFrame) -> dict[str, list[Histogram]]:
    """By apparatus. A score has the same bins on every apparatus, so that they can be compared by eye."""
    by_apparatus: dict[str, list[Histogram]] = {}
    for column, title in _TITLES.items():
        known = labels[labels[column].notna()]
        edges = np.histogram_bin_edges(known[column].to_numpy(float), _BINS)
        for apparatus, rows in known.groupby("apparatus"):
            values = rows[column].to_numpy(float)
            counts = np.histogram(values, edges)[0].tolist()
            by_apparatus.setdefault(str(apparatus), []).append(
                Histogram(title, counts, edges.tolist(), float(values.mean()), float(values.std()))
            )
    return by_apparatus
