"""Which clips and pairs train a model, which choose its epoch, and which test it."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.report import counted
from aqa_pipeline.dataset.pairs import pairs_from_scores
from aqa_pipeline.models.clips import SCORES, Data

SPLITS = ("train", "val", "test")
_MOST_PAIRS = 500_000  # every pair of 1,000 clips; of more clips, an even sample
_PAIR_BLANKS: dict[str, str | int] = {"split": "", "fold": 0, "origin": "list"}
_NO_FOLDS = "it has no folds. Leave out --fold, or give its pairs a `fold` column."


@dataclass(frozen=True)
class Partition:
    """`labels` has a row per clip. A pair is two rows, the better first."""

    labels: pd.DataFrame
    listed_pairs: dict[str, np.ndarray] | None  # by split; None where pairs follow from the totals
    min_gap: float
    fold: int | None = None
    carved: bool = False  # the validation clips were taken from the training clips
    warnings: list[str] = field(default_factory=list)

    def rows(self, *splits: str) -> np.ndarray:
        return np.flatnonzero(self.labels["split"].isin(splits))

    def pairs(self, split: str) -> np.ndarray:
        if self.listed_pairs is not None:
            return self.listed_pairs[split]
        rows = self.rows(split)
        numbered = self.labels.iloc[rows].assign(clip_id=rows.astype(str))
        pairs = pairs_from_scores(numbered, self.min_gap, per_clip=max(1, _MOST_PAIRS // max(1, len(rows))))
        return pairs[["better", "worse"]].astype(int).to_numpy().reshape(-1, 2)

    def rows_judged(self, split: str) -> np.ndarray:
        """A split's clips. Listed pairs may also bring in clips of other splits."""
        return self.rows(split) if self.listed_pairs is None else np.union1d(self.rows(split), self.pairs(split))

    def without_test_labels(self) -> "Partition":
        """All that training gets to see."""
        labels = self.labels.copy()
        labels.loc[~labels["split"].isin(["train", "val"]) | (labels["given_split"] == "test"), SCORES] = np.nan
        pairs = self.listed_pairs and self.listed_pairs | {"test": np.empty((0, 2), int)}
        return replace(self, labels=labels, listed_pairs=pairs)


def partition_of(data: Data, model: str, fold: int | None) -> Partition:
    """By the dataset's listed pairs for HARP or a fold, and otherwise by its clips' splits."""
    labels = data.clips.table.assign(given_split=data.clips.table["split"])
    pairs = data.file.table("pairs")
    if pairs is not None and len(pairs) and (model == "harp" or fold is not None):
        pairs = pairs.assign(**{key: blank for key, blank in _PAIR_BLANKS.items() if key not in pairs})
        if (pairs["origin"] != "scores").any():
            return _by_pairs(data, labels, _of_fold(data, pairs, fold), fold)
    if fold is not None:
        raise AqaError(f"{data.file.path}: {_NO_FOLDS}")
    if (labels["split"] == "").all():
        labels["split"] = "train"
    return Partition(labels, None, data.min_gap)


def with_validation(partition: Partition, share: float, seed: int) -> Partition:
    """Where there are no validation clips, take that share of each apparatus's training clips."""
    listed = partition.listed_pairs
    if len(partition.rows("val") if listed is None else listed["val"]):
        return partition
    labels, random = partition.labels.copy(), np.random.default_rng(seed)
    training = labels[labels["split"] == "train"]
    if listed is None:
        training = training[training["total"].notna() | training[["d", "e"]].notna().all(axis=1)]
    for _, clips in training.groupby("apparatus"):
        if (count := round(share * len(clips))) >= 2:  # one clip cannot be ranked
            labels.loc[random.choice(clips.index, count, replace=False), "split"] = "val"
    held_out = np.flatnonzero(labels["split"] != partition.labels["split"])
    if listed is not None:
        moved = np.isin(listed["train"], held_out).any(axis=1)
        if moved.all():
            return partition
        listed = listed | {"train": listed["train"][~moved], "val": listed["train"][moved]}
    return replace(partition, labels=labels, listed_pairs=listed, carved=len(held_out) > 0)


def _of_fold(data: Data, pairs: pd.DataFrame, fold: int | None) -> pd.DataFrame:
    """One fold's test pairs are another's training pairs, so folds are never mixed."""
    numbers = pairs["fold"].fillna(0).astype(int)
    folds = sorted(set(numbers))
    if fold is None and len(folds) == 1:
        return pairs
    if folds == [0]:
        raise AqaError(f"{data.file.path}: {_NO_FOLDS}")
    if fold not in folds:
        cause = "its pairs come in folds" if fold is None else f"it has no fold {fold}"
        raise AqaError(f"{data.file.path}: {cause}. Give --fold one of: {', '.join(map(str, folds))}.")
    return pairs[numbers == fold]


def _by_pairs(data: Data, labels: pd.DataFrame, pairs: pd.DataFrame, fold: int | None) -> Partition:
    rows = np.stack([data.clips.rows_of(pairs[column]) for column in ("better", "worse")], axis=1)
    usable = (rows >= 0).all(axis=1) & (rows[:, 0] != rows[:, 1])
    warnings = []
    if not usable.all():
        example = " and ".join(pairs[~usable].iloc[0][["better", "worse"]])
        count = counted(int((~usable).sum()), "pair")
        warnings.append(f"Left out {count} naming an unknown clip, or one clip twice, such as {example}.")
    splits = pairs["split"].to_numpy(object)
    in_test = np.isin(rows, np.flatnonzero(labels["split"] == "test")).any(axis=1)
    splits = np.where(splits == "", np.where(in_test, "test", "train"), splits)
    listed = {split: rows[usable & (splits == split)] for split in SPLITS}
    labels.loc[labels["split"] != "test", "split"] = ""
    for split in reversed(SPLITS):  # a clip that is trained on is a training clip, wherever else it is
        labels.loc[np.unique(listed[split]), "split"] = split
    return Partition(labels, listed, data.min_gap, fold, warnings=warnings)
