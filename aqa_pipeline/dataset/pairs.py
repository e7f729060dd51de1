"""Pairs of a better and a worse clip: made from scores, or listed, with the split and fold of each."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from aqa_pipeline.dataset.schema import SPLITS, Findings, Label, Pair, Placed

# Scores have three decimals; their difference as floats can fall just short of the true one.
_ROUNDING = 1e-7
_MOST_NAMED = 8


def pairs_from_scores(
    labels: pd.DataFrame, min_gap: float = 0.0, *, per_clip: int | None = None, seed: int = 0, score: str = "total"
) -> pd.DataFrame:
    """Columns better, worse, split and fold (0), for clips of one rule, apparatus and split, `min_gap` apart.

    Ties and unknown scores make no pair. All pairs grow with the square of the clips, so `per_clip` keeps an even
    sample of at most that many times the clips of each apparatus and split.
    """
    pieces = []
    known = labels[labels[score].notna()].sort_values([score, "clip_id"])
    for (*_, split), clips in known.groupby([column for column in ("rule", "apparatus", "split") if column in known]):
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


def usable_pairs(
    listed: Sequence[Placed[Pair]], labels: Iterable[Label], left_out: Collection[str], findings: Findings
) -> list[Pair]:
    """Each pair once, without those that contradict each other or name a clip that has no label."""
    present = {label.clip_id for label in labels}
    places = {(item.row.better, item.row.worse): item.place for item in reversed(listed)}
    splits: dict[tuple[str, str, int | None], set[str]] = defaultdict(set)
    for item in listed:
        splits[item.row.better, item.row.worse, item.row.fold].update([item.row.split] if item.row.split else [])
    with_a_split = {(better, worse) for (better, worse, _), named in splits.items() if named}
    kept: dict[tuple[str, str, int | None], Pair] = {}
    for item in listed:
        pair = item.row
        key = (pair.better, pair.worse, pair.fold)
        named = f"{item.place}: the pair '{pair.better}' better than '{pair.worse}'"
        absent = [clip_id for clip_id in (pair.better, pair.worse) if clip_id not in present]
        if unknown := [clip_id for clip_id in absent if clip_id not in left_out]:
            findings.fail(
                "bad_pair", f"{named} names the unknown clip '{unknown[0]}'. Correct the id, or add the clip."
            )
        elif pair.better == pair.worse:
            findings.fail("bad_pair", f"{named} names one clip twice. Correct or delete it.")
        elif other := places.get((pair.worse, pair.better)):
            findings.set_aside(
                "contradictory_pair", f"{named} contradicts {other}. Both are left out; delete the wrong one."
            )
        elif len(splits[key]) > 1:
            findings.set_aside(
                "contradictory_pair", f"{named} is in {' and '.join(sorted(splits[key]))}, and is left out. Keep one."
            )
        elif absent:
            findings.leave_out("pair_without_clip", f"a pair's clip was left out: '{absent[0]}' in {item.place}")
        elif pair.split or (pair.better, pair.worse) not in with_a_split:
            kept.setdefault(key, pair)
    pairs = _with_folds_spelt_out(list(kept.values()))
    findings.warnings += _circles(pairs)
    return pairs


def clips_in(pairs: Iterable[Pair]) -> set[str]:
    return {clip_id for pair in pairs for clip_id in (pair.better, pair.worse)}


def splits_of_clips(pairs: Sequence[Pair]) -> dict[str, str]:
    """For each clip in a pair that has a split: that split, or '' where its pairs are in several."""
    splits: dict[str, str] = {}
    for pair in pairs:
        for clip_id in (pair.better, pair.worse) if pair.split else ():
            splits[clip_id] = pair.split if splits.get(clip_id, pair.split) == pair.split else ""
    return splits


def with_splits(pairs: Sequence[Pair], labels: Iterable[Label], findings: Findings) -> list[Pair]:
    """A pair with no split takes its more withheld clip's, so that training never sees a test clip through it."""
    clip_splits = {label.clip_id: label.split for label in labels}
    least_withheld: dict[tuple[str, int | None], str] = {}
    for pair in sorted((pair for pair in pairs if pair.split), key=lambda pair: SPLITS.index(pair.split)):
        least_withheld.setdefault((pair.better, pair.fold), pair.split)
        least_withheld.setdefault((pair.worse, pair.fold), pair.split)

    def split_of(pair: Pair) -> str:
        of_clips = [
            least_withheld.get((clip_id, pair.fold)) or clip_splits.get(clip_id) or "train"
            for clip_id in (pair.better, pair.worse)
        ]
        return max(of_clips, key=SPLITS.index)

    split_pairs = [pair if pair.split else pair.model_copy(update={"split": split_of(pair)}) for pair in pairs]
    if pairs and not any(pair.split == "train" for pair in split_pairs):
        findings.warnings.append("No pair is left for training. Add pairs, or give each its split in a column `split`.")
    return split_pairs


def _with_folds_spelt_out(pairs: list[Pair]) -> list[Pair]:
    """A row for each fold: a pair with no fold is in them all, and one with only a fold is tested in that one."""
    folds = sorted({pair.fold for pair in pairs if pair.fold is not None})

    def rows_of(pair: Pair) -> Iterator[Pair]:
        if pair.fold is None and folds:
            yield from (pair.model_copy(update={"fold": fold}) for fold in folds)
        elif not pair.split and len(folds) > 1:
            for fold in folds:
                yield pair.model_copy(update={"fold": fold, "split": "test" if fold == pair.fold else "train"})
        else:
            yield pair

    return list({(row.better, row.worse, row.fold): row for pair in pairs for row in rows_of(pair)}.values())


def _circles(pairs: Sequence[Pair]) -> list[str]:
    """People's judgements are not always transitive, so pairs that run in a circle are kept."""
    if not pairs:
        return []
    clips = sorted(clips_in(pairs))
    number = {clip_id: index for index, clip_id in enumerate(clips)}
    ends = ([number[pair.better] for pair in pairs], [number[pair.worse] for pair in pairs])
    _, circle_of = connected_components(coo_array(([1] * len(pairs), ends), (len(clips),) * 2), connection="strong")
    circles = defaultdict(list)
    for clip_id, circle in zip(clips, circle_of, strict=True):
        circles[circle].append(clip_id)
    return [
        f"Pairs among these {len(members)} clips contradict each other in a circle, and are kept: "
        + ", ".join(members[:_MOST_NAMED])
        + (", ..." if len(members) > _MOST_NAMED else "")
        for members in circles.values()
        if len(members) > 1
    ]
