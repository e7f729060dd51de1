from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import DisjointSet

from aqa_pipeline.annotation.review.questions import grown_pairs
from tests.pipeline.review.meet import clip


def clips_of(count, apparatus="VT"):
    return [clip(f"{apparatus}{number}", number, apparatus) for number in range(count)]


@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 6), st.integers(0, 9))
def test_the_choice_only_grows_and_reaches_and_links_every_clip(count, added, per_clip, seed):
    earlier = grown_pairs([], clips_of(count), per_clip, seed)
    clips = clips_of(count + added)
    pairs = grown_pairs(earlier, clips, per_clip, seed)
    assert pairs[: len(earlier)] == earlier
    assert grown_pairs(pairs, clips, per_clip, seed) == pairs
    assert len({frozenset(pair) for pair in pairs if pair[0] != pair[1]}) == len(pairs) <= per_clip * len(clips)
    counts = Counter(clip_id for pair in pairs for clip_id in pair)
    assert all(counts[each.clip_id] >= min(per_clip, len(clips) - 1) for each in clips)
    linked = DisjointSet(counts)
    for pair in pairs:
        linked.merge(*pair)
    assert linked.n_subsets <= 1 or per_clip == 1


def test_the_choice_follows_the_seed_and_keeps_to_one_apparatus():
    clips = clips_of(20) + clips_of(20, "BB")
    pairs = grown_pairs([], clips, 4, 0)
    assert pairs == grown_pairs([], clips[::-1], 4, 0) != grown_pairs([], clips, 4, 1)
    assert all(left[:2] == right[:2] for left, right in pairs)
