"""Replays that the clip list calls routines."""

import pytest

from aqa_pipeline.annotation.ocr.readings import Appearance
from tests.annotation.matching.meet import bib, caption, clip, match, outcome, vault

NAMED = clip(100), caption(100, 103, "LINDQVIST Ida")  # it also gives the video the pace of a live one
SLOWED = Appearance(is_slowed=True, follows_a_wipe=True)


def test_a_replay_is_no_label_and_names_its_routine():
    _, routine, replay = match(*NAMED, clip(200, bib("355")), clip(218, bib("355")))
    assert (routine.score_id, routine.replay_of) == ("mei", "")
    assert (replay.status, replay.replay_of, replay.score_id, replay.athlete) == (
        "replay",
        "a.mp4@200",
        "",
        "TANAKA Mei",
    )
    assert "8 s after the clip before" in replay.reason


@pytest.mark.parametrize("look", [SLOWED, Appearance(repeats="a.mp4@200")])
def test_a_sure_replay_lends_its_bib(look):
    _, routine, replay = match(*NAMED, clip(200), clip(218, bib("355")), looks={218: look})
    assert (routine.score_id, replay.status) == ("mei", "replay")
    assert "in its replay bib 355" in routine.reason.lower()


def test_a_replay_by_timing_alone_lends_only_a_candidate():
    """One such clip in nine is the next athlete's routine."""
    _, routine, replay = match(*NAMED, clip(200), clip(218, bib("355")), caption(230, 233, "TANAKA Mei|14.466"))
    assert (routine.status, routine.runners_up.split()[0]) == ("ambiguous", "mei")
    assert (replay.status, replay.confirmed_by, replay.runners_up) == ("replay", "timing", "mei")


@pytest.mark.parametrize("first", [221, 232], ids=["during the replay", "after it"])
def test_a_result_that_waits_for_the_replay_tells_the_vault(first):
    shown = vault(200, bib("412")), vault(218), caption(first, first + 3, "ABREU Ana|14.633")
    _, routine, _ = match(*NAMED, *shown, looks={218: SLOWED})
    assert (routine.score_id, routine.confirmed_by, routine.shown_score) == ("ana-v2", "name bib score", "agrees")


def test_a_replay_of_a_doubtful_replay_lends_only_a_candidate():
    shown = clip(200), clip(225), clip(243, bib("355"))
    assert outcome(*NAMED, clip(0), *shown, looks={243: SLOWED})[2:] == ["ambiguous", "replay", "replay"]


def test_a_replay_is_not_the_second_vault():
    for pause in (2, 10, 24):
        assert outcome(vault(20, bib("412")), vault(30 + pause, bib("412")))[1] in ("replay", "ambiguous")
    shown = vault(20, bib("412")), vault(35, bib("412"))
    assert outcome(*shown, caption(46, 49, "ABREU Ana|15.166")) == ["ana-v1", "replay"]
    # Nor is a second vault in an edited video, taken for a replay, allowed to give its score to the first.
    assert outcome(*shown, caption(46, 49, "ABREU Ana|14.633"))[0] == "ambiguous"


def test_a_later_replay_behind_a_wipe_is_not_the_second_vault():
    shown = vault(20, bib("412")), vault(100, bib("412"))
    assert outcome(*shown, looks={100: Appearance(follows_a_wipe=True)}) == ["ambiguous"] * 2


def test_a_replay_is_left_out_of_the_order():
    first, marked, second = (vault(start, bib("412")) for start in (20, 40, 90))
    assert outcome(first, marked, second, caption(40, 50, "REPLAY", top=0.05)) == ["ana-v1", "replay", "ana-v2"]
    assert outcome(first, marked, second) == ["ana-v1", "replay", "ana-v2"]


def test_a_quick_clip_is_a_routine_if_it_is_named_or_typed_or_of_somebody_else():
    assert outcome(*NAMED, clip(200), clip(212, seconds=5), caption(212, 214, "TANAKA Mei"))[-1] == "mei"
    assert outcome(*NAMED, clip(200), clip(212, seconds=5, bib="355"))[-1] == "mei"
    assert outcome(*NAMED, clip(200, bib("412")), clip(212, bib("355"), seconds=5))[-2:] == ["ana", "mei"]


def test_a_quick_second_vault_with_a_result_of_its_own_is_a_routine():
    first = vault(200, bib("412")), caption(211, 214, "ABREU Ana|15.166")
    assert outcome(*NAMED, *first, vault(220, bib("412")), caption(231, 234, "ABREU Ana|14.633"))[1:] == [
        "ana-v1",
        "ana-v2",
    ]


def test_short_pauses_are_no_sign_in_a_tightly_edited_video():
    assert outcome(clip(20), clip(35), clip(50, bib("355")))[-1] == "mei"


def test_a_recap_repeats_her_routine_and_not_the_clip_before_it():
    live = clip(20), caption(20, 23, "TANAKA Mei"), clip(200, bib("412"))
    *_, other, recap = match(*live, clip(900), clip(913, bib("355")), looks={913: SLOWED})
    assert (other.status, recap.status, recap.replay_of) == ("unmatched", "replay", "a.mp4@20")


def test_likeness_is_no_sign_where_different_athletes_look_alike():
    clips = clip(20, bib("412")), clip(200, bib("355")), clip(400)
    again = Appearance(repeats="a.mp4@20")
    assert outcome(*clips, looks={400: again})[-1] == "replay"
    assert outcome(*clips, looks={200: again, 400: again}) == ["ana", "mei", "unmatched"]


def test_a_routine_that_is_listed_twice_keeps_its_result():
    shown = vault(20, bib("412")), vault(20.4), caption(45, 48, "ABREU Ana|14.633")
    assert outcome(*shown) == ["ana-v2", "replay"]


def test_a_warm_up_or_a_lone_replay_claims_nothing():
    assert outcome(clip(20, bib("355")), caption(20, 30, "WARM-UP"), clip(90, bib("355"))) == ["ambiguous", "mei"]
    assert outcome(clip(20, bib("355")), looks={20: SLOWED}) == ["ambiguous"]


def test_a_second_replay_does_not_take_the_score_of_its_routine():
    shown = clip(200), clip(218, bib("355")), clip(257, bib("355")), caption(270, 273, "TANAKA Mei|14.466")
    assert outcome(*NAMED, clip(0), *shown)[2:] == ["ambiguous", "replay", "ambiguous"]


def test_a_clip_behind_a_wipe_needs_a_caption_to_be_matched():
    recap, wiped = clip(900, bib("355")), {900: Appearance(follows_a_wipe=True)}
    assert outcome(*NAMED, clip(300), recap, looks=wiped)[-1] == "ambiguous"
    assert outcome(*NAMED, clip(300), recap, caption(900, 903, "TANAKA Mei"), looks=wiped)[-1] == "mei"
