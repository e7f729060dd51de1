"""Scores read off the screen, and pairs."""

from unittest.mock import ANY

import pytest

from aqa_pipeline.base.records import Alignment
from tests.pipeline.review.meet import Meet, clip

CAPTION = {"caption_d": 5.8, "caption_e": 9.1, "caption_penalty": -0.1, "caption_total": 14.8}


def captioned(clip_id, athlete="Ana Lima", **changes):
    return Alignment(clip_id=clip_id, status="unmatched", athlete=athlete, **CAPTION | changes)


@pytest.fixture
def broadcast(tmp_path):
    meet = Meet(tmp_path).without_book()
    meet.alignments = [captioned("ana"), captioned("bea", "Béa Roux", caption_e=9.7), captioned("cho")]
    meet.sheets()
    return meet


@pytest.fixture
def latte(tmp_path):
    meet = Meet(tmp_path).without_book(apparatus="LATTE_ART")
    meet.clips = [clip(name, 2 * number, "LATTE_ART") for number, name in enumerate("abcd")]
    meet.sheets()
    return meet


def test_a_caption_is_proposed_and_needs_both_reviews(broadcast):
    row = broadcast.row("first", "ana")
    assert (row["source"], row["d"], row["penalty"], row["total"]) == ("broadcast", "5.8", "0.1", "14.8")
    broadcast.type("first", "ana", verdict="accept")
    assert not broadcast.settled().labels
    broadcast.type("second", "ana", verdict="correct", correct_athlete="LIMA Ana", correct_total="14,800")
    label = broadcast.settled().labels["ana"].score
    assert (label.source, label.status, label.athlete, label.penalty) == ("broadcast", "verified", "Ana Lima", 0.1)


def test_a_misread_caption_must_pass_the_arithmetic(broadcast):
    broadcast.both("bea", "accept")
    assert "arithmetic" in broadcast.merge().failures[0].reason
    broadcast.both("bea", "correct", correct_e="9.1")
    assert broadcast.settled().labels["bea"].score.status == "verified"


def test_a_score_is_typed_in_where_no_caption_was_read(broadcast):
    broadcast.both("who", "correct", correct_total="13.5")
    assert "correct_athlete" in broadcast.merge().failures[0].reason
    broadcast.both("who", "correct", correct_athlete="Eva Park")
    label = broadcast.settled().labels["who"].score
    assert (label.status, label.d, label.total) == ("partial", None, 13.5)


def test_two_vaults_off_the_screen_are_attempts_1_and_2(broadcast):
    broadcast.alignments[2] = captioned("cho", caption_e=8.1, caption_total=13.8)
    broadcast.sheets()
    broadcast.both("ana", "accept")
    broadcast.both("cho", "accept")
    assert {name: label.score.attempt for name, label in broadcast.settled().labels.items()} == {"ana": 1, "cho": 2}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"correct_apparatus": "BBB"}, "correct_apparatus: the apparatus 'BBB' is not known. Did you mean 'BB'?"),
        ({"correct_d": "-", "correct_e": "-", "correct_total": "14966"}, "reads 14.966 as 14966"),
    ],
)
def test_what_no_routine_can_have_is_refused_with_its_cause(broadcast, cells, cause):
    broadcast.both("ana", "correct", **cells)
    assert cause in broadcast.merge().failures[0].reason


def test_scores_out_of_ten_get_their_rule(broadcast):
    broadcast.both("who", "correct", correct_athlete="Eva Park", correct_total="9.925")
    assert broadcast.settled().labels["who"].score.rule == "artistic-10"


def test_the_same_score_twice_needs_its_attempts(broadcast):
    broadcast.both("ana", "accept")
    broadcast.both("cho", "accept")
    assert not broadcast.settled().labels
    broadcast.both("cho", "correct", correct_attempt="2")
    assert set(broadcast.settled().labels) == {"ana", "cho"}


def test_a_caption_read_anew_asks_again_only_where_it_was_accepted(broadcast):
    broadcast.both("ana", "accept")
    broadcast.both("who", "correct", correct_athlete="Eva Park", correct_total="13.5")
    assert len(broadcast.settled().labels) == 2
    broadcast.alignments[0] = captioned("ana", caption_d=5.9, caption_e=9.0)
    broadcast.alignments.append(Alignment(clip_id="who", status="unmatched", caption_d=4.0))
    assert {name: (label.score.d, label.score.total) for name, label in broadcast.settled().labels.items()} == {
        "who": (None, 13.5)
    }


def test_beside_a_book_a_score_from_the_screen_must_be_called_so(meet):
    meet.alignments[4] = captioned("who", "")
    meet.sheets()
    meet.both("who", "correct", correct_athlete="Gia Neri")
    assert "correct_source" in meet.merge().failures[0].reason
    meet.both("who", "correct", correct_source="Broadcast")
    label = meet.settled().labels["who"].score
    assert (label.source, label.athlete, label.total) == ("broadcast", "Gia Neri", 14.8)


def test_pairs_go_through_the_same_conflicts_and_agreement(latte):
    rows = latte.rows("first")
    answers = [("left", "LEFT"), ("right", "right"), ("tie", "too close to call"), ("left", "right"), ("tie", "left")]
    for row, (one, other) in zip(rows, answers, strict=False):
        latte.type("first", row["clip_id"], verdict=one)
        latte.type("second", row["clip_id"], verdict=other)
    assert "Agreement: 3 of 5 (60.0%); Cohen's kappa 0.412" in latte.merge().details
    latte.type("conflicts", rows[3]["clip_id"], resolution="second")
    latte.type("conflicts", rows[4]["clip_id"], resolution="tie")
    latte.both(rows[5]["clip_id"], "reject")
    result = latte.settled()
    assert result.pairs == [
        (rows[0]["left"], rows[0]["right"]),
        *((row["right"], row["left"]) for row in (rows[1], rows[3])),
    ]
    assert result.complete
    assert result.pairs_left_out == {
        (rows[index]["left"], rows[index]["right"]): (code, ANY)
        for index, code in ((2, "tie"), (4, "tie"), (5, "rejected"))
    }


def test_pairs_keep_their_answers_when_their_clips_get_new_ids(latte):
    rows = latte.rows("first")
    for row in rows:
        latte.both(row["clip_id"], "left")
    latte.clips = [
        one.model_copy(update={"clip_id": f"new {one.clip_id}", "end": one.end - 0.4}) for one in latte.clips
    ]
    assert latte.settled().pairs == [(f"new {row['left']}", f"new {row['right']}") for row in rows]


def test_new_clips_add_pairs_and_a_changed_clip_makes_its_pairs_stale(latte):
    before = latte.rows("first")
    for row in before:
        latte.both(row["clip_id"], "left")
    latte.clips = [clip("a", 0.6, "LATTE_ART"), *latte.clips[1:], clip("e", 20, "LATTE_ART")]
    latte.sheets()
    after = latte.rows("first")
    assert [row["clip_id"] for row in after[:6]] == [row["clip_id"] for row in before]
    assert ["e" in (row["left"], row["right"]) for row in after[6:]] == [True] * 4
    assert {frozenset(pair) for pair in latte.settled().pairs} == set(map(frozenset, ("bc", "bd", "cd")))


@pytest.mark.parametrize(
    ("text", "complete"), [(None, False), ("better,worse\n", False), ("better,worse\nana,bea\n", True)]
)
def test_only_a_project_with_no_pairs_of_its_own_waits_for_annotators(tmp_path, text, complete):
    meet = Meet(tmp_path).without_book(pairs="pairs.csv")
    if text:
        (tmp_path / "pairs.csv").write_text(text)
    assert meet.settled().complete == complete
