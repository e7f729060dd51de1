"""Which clips and pairs train a model, which validate it, and which test it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import cg

from aqa_pipeline.base import scoring
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.report import counted
from aqa_pipeline.dataset.hdf5 import Contents
from aqa_pipeline.dataset.pairs import pairs_from_scores
from aqa_pipeline.models.settings import Lessons, RunSettings

SPLITS = ("train", "val", "test")
_SCORES = list(scoring.VALUES)
_NUMBERS = [*_SCORES, "start", "end"]
_TEXTS = ["clip_id", "apparatus", "rule", "split", "competition", "athlete"]
_MOST_PAIRS = 500_000  # every pair of 1,000 clips; of more clips, an even sample
_SHUFFLES = 20  # tries at sharing out whole competitions or athletes evenly
_NO_FOLDS = "it has no folds. Leave out --fold, or give its pairs a `fold` column."


class Event(NamedTuple):
    """An apparatus under one scoring rule. Only within an event are totals compared."""

    apparatus: str
    rule: str  # '' where it is not known, which fits any


def rule_named(name: str) -> scoring.Rule:
    return scoring.rule_named(name or "other")


def label_table(labels: pd.DataFrame) -> pd.DataFrame:
    """The columns that models read. `event` is the apparatus, with its rule where it has several."""
    table = labels.reindex(columns=_TEXTS + _NUMBERS).reset_index(drop=True)
    table[_TEXTS] = table[_TEXTS].astype(object).fillna("")
    table[_NUMBERS] = table[_NUMBERS].astype(float).replace([np.inf, -np.inf], np.nan)
    rules = table["rule"].mask(table["rule"] == "").groupby(table["apparatus"])
    several = rules.transform("nunique") > 1
    table["rule"] = table["rule"].where(several, rules.transform("first")).fillna("")
    named = [f"{code} ({rule or 'no rule'})".strip() for code, rule in table[["apparatus", "rule"]].to_numpy()]
    return table.assign(event=np.where(several, np.array(named, object), table["apparatus"]))


def events_of(labels: pd.DataFrame) -> list[Event]:
    return sorted({Event(*each) for each in labels[["apparatus", "rule"]].to_numpy()})


def score_targets(labels: pd.DataFrame, official: bool = True) -> pd.DataFrame:
    """Columns score, d and e. The score is the official total, or else what the rule makes of D and E alone."""
    d, e, penalty, bonus, total = (labels[column].to_numpy() for column in _SCORES)
    score, rules = total, labels["rule"].to_numpy()
    for name in set(rules):
        if (rule := rule_named(name)).operation != "printed":
            parts, extra = rule.combine(d, e), rule.combine(0, 0, np.nan_to_num(penalty), np.nan_to_num(bonus))
            first, second = (total, parts + extra) if official else (parts, total - extra)
            score = np.where(rules == name, np.where(np.isnan(first), second, first), score)
    return pd.DataFrame({"score": score, "d": d, "e": e}, labels.index)


def wins(pairs: np.ndarray, clip_count: int) -> sparse.csr_array:
    """How often each clip beats each other one."""
    return sparse.csr_array((np.ones(len(pairs), int), tuple(pairs.T)), shape=(clip_count, clip_count))


def ratings(pairs: np.ndarray, clip_count: int) -> np.ndarray:
    """A number per clip whose gaps are nearest to 1 over the pairs, by least squares; NaN for a clip in none."""
    beats = wins(pairs, clip_count).astype(float)
    won, lost = beats.sum(axis=1), beats.sum(axis=0)
    solution = cg(sparse.diags_array(won + lost + 0.1) - beats - beats.T, won - lost)[0]
    return np.where(won + lost > 0, solution, np.nan)


@dataclass(frozen=True)
class Partition:
    """`labels` has a row per clip. A pair is two rows, the better first."""

    labels: pd.DataFrame
    listed_pairs: dict[str, np.ndarray] | None  # by split; None where pairs follow from the totals
    min_gap: float
    fold: int | None = None
    warnings: list[str] = field(default_factory=list)
    parts: list[np.ndarray] = field(default_factory=list)  # training rows that can validate in turn; the first does
    grouped_by: str = ""  # what no two of those parts share
    _scored_pairs: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def carved(self) -> bool:
        """Whether the validation clips were taken from the training clips."""
        return bool(self.parts)

    def rows(self, *splits: str) -> np.ndarray:
        return np.flatnonzero(self.labels["split"].isin(splits))

    def pairs(self, split: str) -> np.ndarray:
        if self.listed_pairs is not None:
            return self.listed_pairs[split]
        if split not in self._scored_pairs:
            self._scored_pairs[split] = self._pairs_from_totals(self.rows(split))
        return self._scored_pairs[split]

    def _pairs_from_totals(self, rows: np.ndarray) -> np.ndarray:
        numbered = self.labels.iloc[rows].assign(clip_id=rows.astype(str), apparatus=lambda own: own["event"])
        pairs = pairs_from_scores(numbered, self.min_gap, per_clip=max(1, _MOST_PAIRS // max(1, len(rows))))
        return pairs[["better", "worse"]].astype(int).to_numpy().reshape(-1, 2)

    def rows_judged(self, split: str) -> np.ndarray:
        """A split's clips. Listed pairs may also bring in clips of other splits."""
        return self.rows(split) if self.listed_pairs is None else np.union1d(self.rows(split), self.pairs(split))

    def without_test_labels(self) -> "Partition":
        """All that training gets to see."""
        labels = self.labels.copy()
        labels.loc[~labels["split"].isin(["train", "val"]) | (labels["given_split"] == "test"), _SCORES] = np.nan
        pairs = self.listed_pairs and self.listed_pairs | {"test": np.empty((0, 2), int)}
        return replace(self, labels=labels, listed_pairs=pairs)

    def ratings(self, *splits: str) -> pd.DataFrame:
        """By row, the `score` that the listed pairs of these splits give a clip."""
        return pd.DataFrame({"score": ratings(np.concatenate(list(map(self.pairs, splits))), len(self.labels))})

    def with_validation(self, settings: RunSettings) -> "Partition":
        """Where there are no validation clips, take some from training: whole competitions if that can be done."""
        listed, share = self.listed_pairs, settings.validation_share
        if len(self.rows("val") if listed is None else listed["val"]):
            return self
        training = self.labels[self.labels["split"] == "train"]
        if listed is None:
            training = training[score_targets(training)["score"].notna()]
        sizes = training.groupby("event")["event"].transform("size")
        training = training[(share * sizes).round() >= 2]  # one clip cannot be ranked
        if training.empty:
            return self
        groupings = ["competition", "athlete", "clip"]
        for column in groupings[groupings.index(settings.validation_groups) :]:
            random = np.random.default_rng(settings.seed)
            parts = (
                _by_clip(training, share, random) if column == "clip" else _by_group(training, column, share, random)
            )
            if parts and len((carved := self.validating_on(parts[0])).rows("train")):
                usable = listed is None or (len(carved.pairs("train")) and len(carved.pairs("val")))
                if usable:
                    return replace(carved, parts=parts, grouped_by=column)
        return self

    def validating_on(self, rows: np.ndarray) -> "Partition":
        """With these training rows, and every pair that they are in, in place of the validation clips taken so far."""
        labels, listed = self.labels.copy(), self.listed_pairs
        labels.loc[labels["split"] == "val", "split"] = "train"
        labels.loc[rows, "split"] = "val"
        if listed is not None:
            pairs = np.concatenate([listed["train"], listed["val"]])
            moved = np.isin(pairs, rows).any(axis=1)
            listed = listed | {"train": pairs[~moved], "val": pairs[moved]}
        return replace(self, labels=labels, listed_pairs=listed)


def _by_group(training: pd.DataFrame, column: str, share: float, random: np.random.Generator) -> list[np.ndarray]:
    """Parts that share no value of `column`, each with about `share` of the clips; none if they cannot be even."""
    if (training[column] == "").mean() > 0.5:
        return []
    groups = pd.factorize(training[column].mask(training[column] == "", training["clip_id"]), sort=True)[0]
    sizes, count = np.bincount(groups), round(1 / share)
    for _ in range(_SHUFFLES):
        order = random.permutation(len(sizes))
        middles = (sizes[order].cumsum() - sizes[order] / 2)[order.argsort()]
        part = (middles[groups] // (share * len(training))).astype(int)
        clips = pd.crosstab(part, training["event"].to_numpy()).reindex(range(count), fill_value=0)
        shares = clips / training["event"].value_counts()
        even = abs(clips.iloc[0].sum() / len(training) - share) <= share / 2
        if even and (clips.iloc[0] >= 2).all() and (shares <= 0.6).all(axis=None) and clips.any(axis=1).all():
            return [training.index[part == number].to_numpy() for number in range(count)]
    return []


def _by_clip(training: pd.DataFrame, share: float, random: np.random.Generator) -> list[np.ndarray]:
    """Parts with `share` of each event's clips."""
    events, parts = [own.index for _, own in training.groupby("event")], [np.empty(0, int)]
    for _ in range(round(1 / share)):
        left = [rows.difference(pd.Index(np.concatenate(parts))) for rows in events]
        counts = [min(round(share * len(rows)), len(free)) for rows, free in zip(events, left, strict=True)]
        parts.append(np.concatenate([random.choice(*each, replace=False) for each in zip(left, counts, strict=True)]))
    return [np.sort(part) for part in parts if len(part)]


def partition_of(path: Path, contents: Contents, table: pd.DataFrame, lessons: Lessons, fold: int | None) -> Partition:
    """By the dataset's listed pairs for a model that learns from them, or for a fold; else by its clips' splits."""
    labels, pairs = table.assign(given_split=table["split"]), contents.pairs
    min_gap = float(contents.attributes.get("min_gap") or 0)
    unscored = score_targets(labels[labels["split"] != "test"])["score"].isna().all()
    wants_pairs = fold is not None or lessons == "pairs" or (lessons == "either" and unscored)
    if wants_pairs and (pairs["origin"] != "scores").any():
        return _by_pairs(labels, _of_fold(path, pairs, fold), min_gap, fold)
    if fold is not None:
        raise AqaError(f"{path}: {_NO_FOLDS}")
    if (labels["split"] == "").all():
        labels["split"] = "train"
    return Partition(labels, None, min_gap)


def _of_fold(path: Path, pairs: pd.DataFrame, fold: int | None) -> pd.DataFrame:
    """One fold's test pairs are another's training pairs, so folds are never mixed."""
    numbers = pairs["fold"].fillna(0).astype(int)
    folds = sorted(set(numbers))
    if fold is None and len(folds) == 1:
        return pairs
    if folds == [0]:
        raise AqaError(f"{path}: {_NO_FOLDS}")
    if fold not in folds:
        cause = "its pairs come in folds" if fold is None else f"it has no fold {fold}"
        raise AqaError(f"{path}: {cause}. Give --fold one of: {', '.join(map(str, folds))}.")
    return pairs[numbers == fold]


def _by_pairs(labels: pd.DataFrame, pairs: pd.DataFrame, min_gap: float, fold: int | None) -> Partition:
    rows = np.stack(
        [pd.Index(labels["clip_id"]).get_indexer(pd.Index(pairs[column])) for column in ("better", "worse")], axis=1
    )
    usable = (rows >= 0).all(axis=1) & (rows[:, 0] != rows[:, 1])
    warnings = []
    if not usable.all():
        example = " and ".join(pairs[~usable].iloc[0][["better", "worse"]])
        count = counted(int((~usable).sum()), "pair")
        warnings.append(f"Left out {count} naming an unknown clip, or one clip twice, such as {example}.")
    rules = labels["rule"].to_numpy(object)[rows]  # format 1 made pairs from the totals of two rules
    usable &= (pairs["origin"] != "scores").to_numpy() | (rules[:, 0] == rules[:, 1])
    splits = pairs["split"].to_numpy(object)
    in_test = np.isin(rows, np.flatnonzero(labels["split"] == "test")).any(axis=1)
    splits = np.where(splits == "", np.where(in_test, "test", "train"), splits)
    listed = {split: rows[usable & (splits == split)] for split in SPLITS}
    labels.loc[labels["split"] != "test", "split"] = ""
    for split in reversed(SPLITS):  # a clip that is trained on is a training clip, wherever else it is
        labels.loc[np.unique(listed[split]), "split"] = split
    return Partition(labels, listed, min_gap, fold, warnings=warnings)
