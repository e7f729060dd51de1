"""Answers of format 1. `format-1/` has review folders as that release wrote them for `Meet`: never write them again."""

import shutil
from pathlib import Path

import pytest

from aqa_pipeline.base.records import Alignment
from aqa_pipeline.pipeline.stages.review import migrate_review
from tests.pipeline.review.meet import ANA, BEA, CHO_2, Meet, clip
from tests.pipeline.review.test_without_a_book import captioned

LABELS = {
    "ana": (14.9, ("first", "second")),
    "cho": (14.6, ("second", "adjudicator")),
    "dee": (14.5, ("first", "second")),
}


def released(meet, name):
    folder = meet.path("first").parent
    shutil.copytree(Path(__file__).with_name("format-1") / name, folder, copy_function=shutil.copy)
    for workbook in folder.glob("*.xlsx"):
        workbook.touch()  # it was saved last
    return meet


@pytest.fixture
def meet(tmp_path):
    """`first` answered on the page, then saved an older copy with a reject over her correction of `who`. `second` has
    a workbook. Both accepted `bea`, whose numbers then changed. The adjudicator resolved `cho`."""
    meet = Meet(tmp_path)
    meet.revise(BEA, d=5.5, e=8.633)
    return released(meet, "matches")


def labels(meet):
    return {name: (label.score.total, label.approved_by) for name, label in meet.settled().labels.items()}


def test_sheets_workbooks_the_pages_log_and_resolutions_all_count(meet):
    old = meet.path("first").read_bytes()
    for _ in range(2):
        assert labels(meet) == LABELS
        meet.sheets()
        meet.merge()
    assert [row["state"] for row in meet.rows("first")] == ["answered", "stale", "answered", "answered", "clash"]
    assert (meet.row("first", "ana")["note"], meet.row("first", "cho")["My Rating"]) == ("on the page", "4")
    assert meet.row("conflicts", "cho")["note"] == "checked twice"
    assert "page_save" not in meet.row("first", "ana")
    assert [copy.read_bytes() for copy in meet.path("set_aside", "").glob("first-*.csv")] == [old]


def test_an_answer_that_was_set_aside_returns_with_its_score(meet):
    meet.sheets()
    meet.scores[1] = BEA
    assert meet.settled().labels["bea"].score == BEA


def test_they_outlive_new_ids_and_a_new_matcher(meet):
    meet.alignments[0] = Alignment(clip_id="ana", status="unmatched")
    meet.alignments[2] = Alignment(clip_id="cho", status="ambiguous", runners_up=CHO_2.score_id)
    migrate_review(meet.save())
    meet.clips = [one.model_copy(update={"clip_id": one.clip_id.upper(), "end": one.end - 0.3}) for one in meet.clips]
    meet.alignments = []
    assert labels(meet) == {name.upper(): label for name, label in LABELS.items()}


@pytest.mark.parametrize("name", ["scores", "clips"])
def test_they_wait_for_a_table_that_is_missing_at_the_upgrade(meet, name):
    kept = getattr(meet, name)
    setattr(meet, name, [])
    meet.sheets()
    meet.merge()
    setattr(meet, name, kept)
    assert labels(meet) == LABELS


def test_what_had_changed_before_the_upgrade_is_stale(meet):
    meet.revise(ANA, d=5.9, e=9.0)
    meet.revise(CHO_2, d=5.7, e=8.9)
    assert set(labels(meet)) == {"dee"}


def test_a_sheet_that_was_out_with_its_annotator_counts_when_it_comes_back(meet):
    away = meet.rows("second")
    meet.sheets()
    meet.type("first", "who", verdict="correct", correct_athlete="Eva Park")
    meet.clips[4] = clip("renamed", 8)
    meet.sheets()
    meet.write(
        "second",
        [row | {"verdict": "correct", "correct_bib": "45"} if row["clip_id"] == "who" else row for row in away],
    )
    assert labels(meet) == LABELS | {"renamed": (12.6, ("first", "second"))}


def test_scores_read_off_the_screen(tmp_path):
    meet = released(Meet(tmp_path).without_book(), "captions")
    meet.alignments = [captioned("ana"), captioned("bea", "Béa Roux", caption_e=9.7)]
    assert {name: label.score.e for name, label in meet.settled().labels.items()} == {"ana": 9.1, "bea": 9.1}


def test_pairs_that_were_drawn_in_two_steps(tmp_path):
    meet = released(Meet(tmp_path).without_book(apparatus="LATTE_ART", review={"pairs_per_clip": 1}), "pairs")
    meet.clips = [clip(name, 2 * number, "LATTE_ART") for number, name in enumerate("abcd")]
    for _ in range(2):
        result = meet.settled()
        assert (result.pairs, result.complete) == ([("a", "b"), ("a", "c"), ("b", "d")], True)
        meet.sheets()
