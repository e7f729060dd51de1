import pytest

from aqa_pipeline.base.records import Alignment
from aqa_pipeline.pipeline.stages import review
from tests.pipeline.review.meet import ANA, BEA, CHO_1, CHO_2, DEE, EVA, EVA_BEAM, EVA_QUALIFYING, Meet


def disagree_on_cho(meet):
    meet.type("first", "cho", verdict="correct", correct_attempt="1", note="she lands short")
    meet.type("second", "cho", verdict="correct", correct_attempt="2")
    return meet.merge()


def test_before_any_sheet_every_clip_awaits_and_nothing_is_written(tmp_path):
    result = Meet(tmp_path).settled()
    assert (result.labels, result.complete) == ({}, False)
    assert result.awaiting == set(result.left_out) == {"ana", "bea", "cho", "dee", "who"}
    assert not (tmp_path / "work" / "review").exists()


def test_only_what_both_have_answered_is_reviewed(meet):
    meet.both("ana", "accept")
    meet.type("first", "bea", verdict="accept")
    meet.type("first", "cho", verdict="reject")
    meet.both("who", "reject")
    result, both = meet.settled(), ("first", "second")
    assert {clip_id: vars(label) for clip_id, label in result.labels.items()} == {
        "ana": {"score": ANA, "approved_by": both, "corrected": False, "seen_by": both}
    }
    assert result.awaiting == {"bea", "dee"}
    codes = {clip_id: why.code for clip_id, why in result.left_out.items()}
    assert codes == {"bea": "one_answer", "cho": "one_answer", "dee": "open", "who": "rejected"}
    assert not result.complete


def test_a_conflict_shows_both_answers_and_waits(meet):
    report = disagree_on_cho(meet)
    [row] = meet.rows("conflicts")
    assert "attempt 1: D 6, E 9.2, total 15.2" in row["first_answer"]
    assert "attempt 2" in row["second_answer"]
    assert (row["clip_id"], row["first_note"], row["resolution"]) == ("cho", "she lands short", "")
    assert "1 open conflict" in report.summary
    assert "cho" not in meet.settled().labels.keys() | meet.settled().awaiting


@pytest.mark.parametrize(
    ("cells", "score", "approved_by"),
    [
        ({"resolution": "Second"}, CHO_2, ("second", "adjudicator")),
        ({"resolution": "correct", "correct_bib": "45"}, EVA, ("adjudicator",)),
    ],
)
def test_a_resolution_settles_it_and_survives_merging(meet, cells, score, approved_by):
    disagree_on_cho(meet)
    meet.type("conflicts", "cho", **cells)
    assert "0 open conflicts" in meet.merge().summary
    label = meet.settled().labels["cho"]
    assert (label.score, label.approved_by, label.corrected) == (score, approved_by, True)


def test_a_resolution_counts_only_for_the_two_answers_that_it_settled(meet):
    disagree_on_cho(meet)
    meet.type("conflicts", "cho", resolution="first")
    meet.type("first", "cho", correct_attempt="", correct_athlete="Eva Park")
    assert "cho" not in meet.settled().labels  # even with no merge in between
    meet.merge()
    row = meet.row("conflicts", "cho")
    assert (row["resolution"], row["state"]) == ("", "stale")
    assert "first" in row["earlier_answer"]


def test_a_conflict_that_the_annotators_end_leaves_the_file_but_is_not_lost(meet):
    disagree_on_cho(meet)
    meet.type("conflicts", "cho", resolution="second", note="checked twice")
    meet.type("second", "cho", correct_attempt="1")
    meet.merge()
    assert meet.rows("conflicts") == []
    assert meet.settled().labels["cho"].score == CHO_1
    meet.sheets()
    meet.type("second", "cho", correct_attempt="2")
    meet.merge()
    assert [meet.row("conflicts", "cho")[column] for column in ("resolution", "note")] == ["second", "checked twice"]


def test_an_unknown_resolution_is_refused_with_its_row(meet):
    disagree_on_cho(meet)
    meet.type("conflicts", "cho", resolution="frist")
    [refusal] = meet.merge().failures
    assert "conflicts.csv, row 2" in refusal.reason
    assert "Did you mean 'first'?" in refusal.reason
    assert meet.row("conflicts", "cho")["resolution"] == "frist"


@pytest.mark.parametrize(
    ("clip_id", "one", "other", "score"),
    [
        ("who", {"correct_athlete": "PARK, eva"}, {"correct_bib": "045"}, EVA),
        ("who", {"correct_athlete": "roux"}, {"correct_score_id": BEA.score_id.upper()}, BEA),
        ("cho", {"correct_attempt": "2.0"}, {"correct_bib": "31", "correct_attempt": "2", "correct_e": "9,0"}, CHO_2),
        ("ana", {"verdict": "accept"}, {"correct_bib": "7", "correct_penalty": "0"}, ANA),
        (
            "who",
            {"correct_bib": "45", "correct_apparatus": "beam"},
            {"correct_score_id": EVA_BEAM.score_id, "correct_apparatus": "BB"},
            EVA_BEAM,
        ),
    ],
)
def test_corrections_that_mean_the_same_agree(meet, clip_id, one, other, score):
    meet.type("first", clip_id, **{"verdict": "correct"} | one)
    meet.type("second", clip_id, **{"verdict": "correct"} | other)
    assert not meet.merge().failures
    assert meet.settled().labels[clip_id].score == score


@pytest.mark.parametrize(
    ("clip_id", "cells", "cause"),
    [
        ("ana", {"correct_total": "15.9"}, "arithmetic"),
        ("ana", {"correct_d": "six"}, "correct_d: 'six' is not a number"),
        ("ana", {"correct_d": "-1", "correct_total": "8.1"}, "correct_d"),
        ("ana", {"correct_total": "14966"}, "correct_total: total is 14966, but in artistic"),
        ("ana", {"correct_d": "45", "correct_total": "54.1"}, "correct_d: d is 45, but"),
        ("ana", {"correct_total": "-"}, "needs its total"),
        ("ana", {"correct_marks": "8 8 8"}, "no judges' marks"),
        ("ana", {}, "nothing is corrected"),
        ("ana", {"verdict": "acept"}, "Did you mean 'accept'?"),
        ("ana", {"verdict": "accept", "correct_athlete": "Eva Park"}, "a correction is filled in"),
        ("who", {"verdict": "accept"}, "none to accept"),
        ("dee", {"verdict": "accept"}, "arithmetic"),
        ("who", {"correct_athlete": "Dee Park"}, "arithmetic"),
        ("who", {"correct_athlete": "Fay Wong"}, "no total"),
        ("who", {"correct_athlete": "Ana Lema"}, "nobody in the book is named 'Ana Lema'. Did you mean 'Ana Lima'?"),
        ("who", {"correct_athlete": "Park"}, "Dee Park or Eva Park"),
        ("who", {"correct_bib": "999"}, "nobody in the book"),
        ("who", {"correct_athlete": "Eva Park", "correct_bib": "12"}, "not of one athlete"),
        ("who", {"correct_total": "14"}, "whose routine"),
        ("who", {"correct_bib": "31"}, "2 scores fit"),
        ("who", {"correct_score_id": EVA_QUALIFYING.score_id}, "no score fits"),
        ("cho", {"correct_attempt": "3"}, "no score fits"),
    ],
)
def test_an_answer_that_cannot_stand_is_refused_with_its_row(meet, clip_id, cells, cause):
    meet.both(clip_id, **{"verdict": "correct"} | cells)
    first, _ = meet.merge().failures
    number = [row["clip_id"] for row in meet.rows("first")].index(clip_id) + 2
    assert f"first.csv, row {number}: " in first.reason
    assert cause in first.reason
    result = meet.settled()
    assert not result.labels
    assert clip_id not in result.awaiting
    meet.sheets()
    assert {column: meet.row("first", clip_id)[column].lstrip("'") for column in cells} == cells
    assert cause in meet.row("first", clip_id)["problem"]


def test_a_mismatch_becomes_a_label_once_it_is_corrected(meet):
    meet.type("first", "dee", verdict="correct", correct_e="9.8", correct_penalty="-0.3")
    meet.type("second", "dee", verdict="correct", correct_e="9,80", correct_penalty="0.3", correct_total="14.500")
    label = meet.settled().labels["dee"]
    assert label.score == DEE.model_copy(update={"e": 9.8, "penalty": 0.3, "status": "verified"})
    assert label.corrected


def test_a_dash_removes_a_number(meet):
    meet.both("dee", "correct", correct_d="-", correct_e="none")
    score = meet.settled().labels["dee"].score
    assert (score.d, score.e, score.total, score.status) == (None, None, 14.5, "partial")


def test_a_candidate_is_taken_by_its_number_and_a_lone_one_can_be_accepted(meet):
    meet.alignments[4] = Alignment(clip_id="who", status="ambiguous", runners_up=EVA.score_id)
    meet.sheets()
    meet.both("who", "accept")
    meet.both("cho", "2")
    labels = meet.settled().labels
    assert [(labels[name].score, labels[name].corrected) for name in ("who", "cho")] == [(EVA, False), (CHO_2, True)]


def test_a_resolution_may_not_take_the_score_of_a_reviewed_clip(meet):
    meet.both("ana", "accept")
    disagree_on_cho(meet)
    meet.type("conflicts", "cho", resolution="correct", correct_athlete="Ana Lima")
    [refusal] = meet.merge().failures
    assert "conflicts.csv, row 2: this gives one score to two clips: ana" in refusal.reason
    result = meet.settled()
    assert (set(result.labels), result.left_out["cho"].code, result.agreement.open_conflicts) == (
        {"ana"},
        "conflict",
        1,
    )


def test_a_correction_may_not_take_the_score_of_an_accepted_clip(meet):
    meet.both("ana", "accept")
    meet.both("who", "correct", correct_athlete="Ana Lima")
    assert ["one score to two clips: ana" in refusal.reason for refusal in meet.merge().failures] == [True, True]
    assert set(meet.settled().labels) == {"ana"}


def test_resolutions_may_not_give_one_score_to_two_clips(meet):
    for name, clip_id, other in (("first", "cho", "who"), ("second", "who", "cho")):
        meet.type(name, clip_id, verdict="correct", correct_bib="45")
        meet.type(name, other, verdict="reject")
    meet.merge()
    meet.type("conflicts", "cho", resolution="first")
    meet.type("conflicts", "who", resolution="second")
    assert {refusal.clip_id for refusal in meet.merge().failures} == {"cho", "who"}
    assert not meet.settled().labels


def test_a_proposal_whose_score_went_to_another_clip_is_not_left_for_unreviewed_builds(meet):
    meet.both("who", "correct", correct_athlete="Ana Lima")
    assert "ana" not in meet.settled().awaiting


def test_two_clips_may_swap_scores(meet):
    meet.both("ana", "correct", correct_bib="12")
    meet.both("bea", "correct", correct_bib="7")
    assert {clip_id: label.score for clip_id, label in meet.settled().labels.items()} == {"ana": BEA, "bea": ANA}


def test_agreement_and_kappa(meet):
    meet.both("ana", "accept")
    meet.type("first", "bea", verdict="accept")
    meet.type("second", "bea", verdict="reject")
    meet.both("dee", "reject")
    meet.both("who", "reject")
    # 3 of 4 agree; by chance (2 x 1 + 2 x 3) / 16 would.
    assert "Agreement: 3 of 4 (75.0%); Cohen's kappa 0.500" in meet.merge().details
    meet.type("conflicts", "bea", resolution="reject")
    meet.both("cho", "correct", correct_attempt="1")
    assert meet.settled().complete


def test_merge_leaves_the_annotators_sheets_as_they_are(meet):
    meet.both("ana", "ACCEPT")
    before = meet.path("first").read_bytes()
    meet.merge()
    assert meet.path("first").read_bytes() == before


def test_progress_is_worked_out_again_only_when_a_file_changes(meet, monkeypatch):
    assert review.review_progress(meet.save()).agreement.agreed == 0
    meet.both("ana", "accept")
    assert review.review_progress(meet.save()).agreement.agreed == 1
    monkeypatch.delattr(review, "settle")
    assert review.review_progress(meet.save()).agreement.agreed == 1
