"""Replays that the clip list calls routines."""

import pytest

from tests.annotation.matching.meet import bib, caption, clip, match, outcome, vault

NAMED = clip(100), caption(100, 103, "LINDQVIST Ida")


@pytest.mark.parametrize(
    ("replay", "sign"),
    [
        (clip(225, bib("355"), seconds=5), "lasts 5.0 s"),
        (clip(225, bib("355"), seconds=20), "lasts 20.0 s"),
        (clip(212, bib("355")), "pause of 2.0 s"),
    ],
    ids=["a part", "slow motion", "at once"],
)
def test_a_replay_does_not_take_the_score_of_a_routine_that_was_not_recognised(replay, sign):
    *_, row = match(*NAMED, clip(200), replay)
    assert (row.status, row.athlete) == ("ambiguous", "TANAKA Mei")
    assert sign in row.reason
    assert "replay of a.mp4@200" in row.reason


def test_a_clip_in_step_with_the_others_is_a_routine():
    assert outcome(clip(20), clip(35), clip(50, bib("355")))[-1] == "mei"


def test_an_odd_clip_is_a_routine_if_it_is_named_or_typed_or_follows_somebody_else():
    assert outcome(*NAMED, clip(200), clip(212, seconds=5), caption(212, 214, "TANAKA Mei"))[-1] == "mei"
    assert outcome(*NAMED, clip(200), clip(212, seconds=5, bib="355"))[-1] == "mei"
    assert outcome(*NAMED, clip(200, bib("412")), clip(212, bib("355"), seconds=5))[-1] == "mei"
    assert outcome(*NAMED, clip(200, bib("68")), clip(212, bib("355"), seconds=5))[-1] == "mei"


def test_a_routine_keeps_its_score_from_its_replay():
    assert outcome(*NAMED, clip(200, bib("355")), clip(212, bib("355"), seconds=5)) == ["ida", "mei", "ambiguous"]


def test_a_replay_after_every_routine_does_not_set_the_usual_pause():
    shown = clip(20), clip(32, bib("355")), clip(120), clip(132, bib("412"))
    assert outcome(*shown) == ["unmatched", "ambiguous"] * 2


def test_a_warm_up_that_says_so_claims_nothing():
    assert outcome(clip(20, bib("355")), caption(20, 30, "WARM-UP"), clip(90, bib("355"))) == ["ambiguous", "mei"]


def test_a_replay_is_not_the_second_vault():
    assert outcome(vault(20, bib("412")), vault(35, bib("412"), seconds=4)) == ["ambiguous"] * 2
    shown = vault(20, bib("412")), vault(35, bib("412")), caption(46, 49, "ABREU Ana|15.166")
    assert outcome(*shown) == ["ambiguous"] * 2


def test_a_replay_is_left_out_of_the_order():
    first, marked, second = (vault(start, bib("412")) for start in (20, 40, 80))
    assert outcome(first, marked, second, caption(40, 50, "REPLAY", top=0.05)) == ["ana-v1", "ambiguous", "ana-v2"]
    assert outcome(first, vault(40, bib("412"), seconds=4), second) == ["ana-v1", "ambiguous", "ana-v2"]
