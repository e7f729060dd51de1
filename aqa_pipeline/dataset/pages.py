"""The templates of the report and the dataset card, and the histograms in them. Users' text stays text."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"markdown_text": _markdown_text, "grouped": "{:,}".format}
    return environment.get_template(template).render(values)


def _markdown_text(value: object) -> str:
    text = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*_\[\]|#]", r"\\\g<0>", text)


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
