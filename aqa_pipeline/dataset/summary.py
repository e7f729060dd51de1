"""What is in a dataset, in figures and in sentences: for `build`, `import`, the dataset card and the report."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from aqa_pipeline.base.names import name_key
from aqa_pipeline.base.report import Reject, counted
from aqa_pipeline.dataset.hdf5 import Contents
from aqa_pipeline.dataset.schema import SPLITS

_MOST_REASONS = 10
_REASON_LENGTH = 160


def describe(contents: Contents) -> list[str]:
    return [*split_sentences(contents.labels), *pair_sentences(contents.pairs), *element_sentences(contents.elements)]


def split_sentences(labels: pd.DataFrame) -> list[str]:
    sizes = Counter(labels["split"])
    if not sizes.keys() & set(SPLITS):
        return []
    sentences = ["Clips by split: " + _by_split(sizes) + (f", {sizes['']:,} in none" if sizes[""] else "")]
    for column, key in (("athlete", name_key), ("competition", str)):
        train, test = (
            {key(name) for name in set(labels.loc[labels["split"] == split, column]) if name}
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


def reason_counts(rejects: Iterable[Reject]) -> dict[str, int]:
    """Clips left out by a rule, counted by the part of the reason before any particulars."""
    reasons = (reject.reason for reject in rejects if reject.clip_id and not reject.failed)
    return dict(Counter(reason.partition(": ")[0][:_REASON_LENGTH] for reason in reasons).most_common())


def left_out_sentences(rejects: list[Reject]) -> list[str]:
    counts = list(reason_counts(rejects).items())
    sentences = [f"Left out {count:,}: {reason}" for reason, count in counts[:_MOST_REASONS]]
    if rest := sum(count for _, count in counts[_MOST_REASONS:]):
        sentences.append(f"Left out {rest:,} for other reasons")
    if others := sum(not reject.clip_id for reject in rejects):
        sentences.append(f"Rows of pairs, elements or lists left out: {others:,}")
    return sentences


def _by_split(sizes: Counter[str]) -> str:
    return ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS if sizes[split])
