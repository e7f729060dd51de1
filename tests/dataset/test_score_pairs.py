import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline.dataset.pairs import pairs_from_scores

TENTHS = st.none() | st.integers(130, 140)
CLIPS = st.lists(st.tuples(st.sampled_from(["VT", "FX"]), st.sampled_from(["train", "test"]), TENTHS), max_size=20)


def labels_of(clips):
    rows = [
        (f"c{n}", code, split, np.nan if tenths is None else tenths / 10)
        for n, (code, split, tenths) in enumerate(clips)
    ]
    return pd.DataFrame(rows, columns=["clip_id", "apparatus", "split", "total"])


@given(CLIPS, st.integers(0, 3))
def test_every_pair_at_least_the_gap_apart_and_no_other(clips, gap):
    known = [(f"c{n}", *clip) for n, clip in enumerate(clips) if clip[2] is not None]
    expected = [(a[0], b[0], a[2], 0) for a in known for b in known if a[1:3] == b[1:3] and a[3] - b[3] >= max(gap, 1)]
    assert sorted(pairs_from_scores(labels_of(clips), gap / 10).itertuples(index=False, name=None)) == sorted(expected)


def test_a_sample_is_seeded_and_grows_with_the_clips():
    labels = labels_of([("VT", "train", tenths) for tenths in range(5_000)])
    pairs = pairs_from_scores(labels, 1.0, per_clip=2)
    assert len(pairs.drop_duplicates()) == 10_000
    assert (pairs.better.str[1:].astype(int) - pairs.worse.str[1:].astype(int) >= 10).all()
    assert pairs.equals(pairs_from_scores(labels[::-1], 1.0, per_clip=2))
    assert not pairs.equals(pairs_from_scores(labels, 1.0, per_clip=2, seed=1))
