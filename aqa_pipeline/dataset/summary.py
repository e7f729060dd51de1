"""What a dataset holds, in figures and sentences: for `build`, `import`, the dataset card and the report."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from aqa_pipeline.base import scoring
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.report import Reject, counted
from aqa_pipeline.dataset.hdf5 import Contents
from aqa_pipeline.dataset.schema import SPLITS
from aqa_pipeline.dataset.splits import athlete_keys

_BINS = 20
_MOST_REASONS = 10
_REASON_LENGTH = 160
# By a reject's code. One that is not here goes by the reason that all its rejects give, or by its own words.
_REASONS = {
    "ambiguous": "ambiguous, and not settled in review",
    "unmatched": "unmatched, and not settled in review",
    "no_score": "it has no score",
    "mismatch": "its parts do not make its total",
    "impossible_score": "its score is impossible under its rule",
    "score_taken": "its score is given to another clip",
    "replay": "it is a replay",
    "tie": "too close to call",
    "stale": "an answer is stale",
    "conflict": "the annotators disagree",
    "bad_row": "a row cannot be read",
    "bad_pair": "a pair cannot be used",
    "bad_element": "an element cannot be used",
    "contradictory_pair": "a pair contradicts another",
    "pair_without_clip": "a pair's clip was left out",
    "missing_video": "its video is missing",
    "other_pictures": "the video at hand does not show it",
}
_EVIDENCE = {
    "results": "results that name the clip",
    "typed": "a name or bib typed in the clip list",
    "name": "a name on screen",
    "bib": "a bib",
    "score": "a shown score equal to the book's",
    "attempt": "the attempt on screen",
    "order": "the order of the routines",
    "confirmed": "a name or bib together with the shown score",
    "one_candidate": "the only candidate of an ambiguous clip",
    "shown_score": "a score that only the screen gave",
    "replay": "the signs of a replay",
}


@dataclass(frozen=True)
class Histogram:
    title: str
    counts: list[int]
    edges: list[float]
    mean: float
    deviation: float


def describe(contents: Contents) -> list[str]:
    return [
        *rebuilt_sentences(contents),
        *split_sentences(contents.labels),
        *pair_sentences(contents.pairs),
        *element_sentences(contents.elements),
    ]


def rebuilt_sentences(contents: Contents) -> list[str]:
    """How much of the published dataset this one is, if it is a rebuild."""
    if not (published := json.loads(contents.attributes.get("published_clips", "{}"))):
        return []
    sizes, count, whole = Counter(contents.labels["split"]), len(contents.labels), sum(published.values())
    shares = ", ".join(f"{split} {sizes[split]:,} of {published[split]:,}" for split in SPLITS if split in published)
    return [f"Rebuilt {count:,} of {whole:,} published clips ({100 * count // whole}%)" + (shares and f": {shares}")]


def split_sentences(labels: pd.DataFrame) -> list[str]:
    sizes = Counter(labels["split"])
    if not sizes.keys() & set(SPLITS):
        return []
    sentences = ["Clips by split: " + _by_split(sizes) + (f", {sizes['']:,} in none" if sizes[""] else "")]
    competitions = {name: {name} - {""} for name in set(labels["competition"])}
    for column, keys in (("athlete", athlete_keys(labels["athlete"])), ("competition", competitions)):
        train, test = (
            {key for name in labels.loc[labels["split"] == split, column] for key in keys[name]}
            for split in ("train", "test")
        )
        if test:
            sentences.append(f"Test {column}s also in training: {len(test & train):,} of {len(test):,}")
    return sentences


def pair_sentences(pairs: pd.DataFrame) -> list[str]:
    sentences = []
    from_scores = bool((pairs["origin"] == "scores").all())
    for fold, rows in pairs.groupby("fold"):
        sizes = Counter(rows["split"])
        which = f" of fold {fold}" if pairs["fold"].any() else " from scores" if from_scores else ""
        sentences.append(f"Pairs{which}: {_by_split(sizes)}")
        if sizes["test"] and not from_scores:
            train, test = (rows.loc[rows["split"] == split, ["better", "worse"]] for split in ("train", "test"))
            seen = int(test.isin({*train["better"], *train["worse"]}).any(axis=1).sum())
            sentences[-1] += f"; test pairs that include a training clip: {seen:,} of {len(test):,}"
    return sentences


def element_sentences(elements: pd.DataFrame) -> list[str]:
    if elements.empty:
        return []
    valued = int(elements["dv"].notna().sum())
    return [
        f"Elements: {len(elements):,} in {counted(elements['clip_id'].nunique(), 'clip')}; "
        f"{valued:,} ({valued / len(elements):.0%}) have a difficulty value"
    ]


def review_sentences(labels: pd.DataFrame, figures: Mapping[str, Any]) -> list[str]:
    """Who saw the labels, and the review's `figures` as the dataset stores them."""
    scored = labels[labels["total"].notna()]
    seen = Counter(scored["seen_by"].where(scored["seen_by"] != "", scored["approved_by"]))
    sentences = [f"Seen by {who}: {counted(count, 'label')}" for who, count in seen.most_common() if who]
    if corrected := int(scored["corrected"].sum()):
        sentences.append(f"Corrected in review: {counted(corrected, 'label')}")
    if (bound := figures.get("error_bound")) is not None:
        sentences.append(
            f"A blind audit looked again at {counted(figures['audited'], 'label')} that one annotator had accepted, "
            f"and found {counted(figures['audit_errors'], 'error')}. With 95% confidence, at most {bound:.1%} of such "
            "labels are wrong"
        )
    if timed := sum(figures.get("timed", {}).values()):
        seconds = sum(figures["seconds"].values())
        sentences.append(
            f"Time on the review page: {duration(seconds)} for {counted(timed, 'answer')}, {seconds / timed:.1f} s each"
        )
    return sentences + [
        f"Proposals from {_EVIDENCE.get(kind, kind)}: {right:,} of {judged:,} right ({100 * right // judged}%)"
        for kind, (right, judged) in figures.get("evidence", {}).items()
        if judged
    ]


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{seconds:.0f} s" if seconds < 90 else f"{minutes} min" if minutes < 90 else f"{seconds / 3600:.1f} hours"


def reason_counts(rejects: Iterable[Reject]) -> dict[str, int]:
    """How many were left out for each kind of reason, the commonest first."""
    counts: Counter[str] = Counter()
    for code, alike in grouped(rejects, lambda reject: reject.code).items():
        if code in _REASONS or (code and len({reject.reason for reject in alike}) > 1):
            counts[_REASONS.get(code) or code.replace("_", " ")] += len(alike)
        else:
            counts.update(reject.reason[:_REASON_LENGTH] for reject in alike)
    return dict(counts.most_common())


def left_out_sentences(rejects: list[Reject]) -> list[str]:
    """Failures are printed one by one, and so are not counted here."""
    by_rule = [reject for reject in rejects if not reject.failed]
    counts = list(reason_counts(reject for reject in by_rule if reject.clip_id).items())
    sentences = [f"Left out {count:,}: {reason}" for reason, count in counts[:_MOST_REASONS]]
    if rest := sum(count for _, count in counts[_MOST_REASONS:]):
        sentences.append(f"Left out {rest:,} for other reasons")
    others = reason_counts(reject for reject in by_rule if not reject.clip_id)
    return sentences + [f"Pairs or elements left out, {count:,}: {reason}" for reason, count in others.items()]


def score_ranges(labels: pd.DataFrame) -> list[tuple[scoring.Rule | None, str, int, list[float]]]:
    """By rule and apparatus: the number of clips, and their lowest, median and highest total."""
    return [
        (
            scoring.rules().get(str(rule)),
            str(apparatus),
            len(rows),
            rows["total"].quantile([0, 0.5, 1]).dropna().tolist(),
        )
        for (rule, apparatus), rows in labels.groupby(["rule", "apparatus"])
    ]


def histograms(labels: pd.DataFrame) -> dict[tuple[str, str], list[Histogram]]:
    """By the rule's title and apparatus. Under one rule a score has the same bins, to be compared by eye."""
    plots: dict[tuple[str, str], list[Histogram]] = {}
    for name, ruled in labels[labels["rule"] != ""].groupby("rule"):
        rule = scoring.rule_named(str(name))
        for column in ("d", "e", "total"):
            known = ruled[ruled[column].notna()]
            edges = np.histogram_bin_edges(known[column].to_numpy(float), _BINS)
            for apparatus, rows in known.groupby("apparatus"):
                values = rows[column].to_numpy(float)
                counts = np.histogram(values, edges)[0].tolist()
                plots.setdefault((rule.title, str(apparatus)), []).append(
                    Histogram(rule.parts[column].name, counts, edges.tolist(), values.mean(), values.std())
                )
    return plots


def render(template: str, **values: object) -> str:
    """The report or the dataset card. Users' text in them stays text."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"markdown_text": _markdown_text, "grouped": "{:,}".format, "duration": duration}
    return environment.get_template(template).render(values)


def _markdown_text(value: object) -> str:
    text = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*_\[\]|#]", r"\\\g<0>", text)


def _by_split(sizes: Counter[str]) -> str:
    return ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS if sizes[split])
