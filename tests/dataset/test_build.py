import json
import shutil

import h5py
import numpy as np

from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.build import BUILD
from tests.dataset.made import RECIPE, assert_own_features, labels, table
from tests.pipeline.review.meet import ANA, BEA, FAY, matched


def approve(meet, *clip_ids):
    meet.sheets()
    for clip_id in clip_ids:
        meet.both(clip_id, "accept")


def test_a_label_says_where_it_is_from_and_who_approved_it(meet):
    approve(meet, "ana", "bea")
    output = meet.build()
    bea = labels(meet.dataset).loc["bea"]
    assert (bea.athlete, bea.apparatus, bea.d, bea.e, bea.penalty, bea.total) == (
        "Béa Roux",
        "VT",
        5.4,
        8.733,
        0.1,
        14.033,
    )
    assert (bea.source, bea.page, bea.evidence, bea.approved_by) == ("book.pdf", 1, "Her bib.", "first, second")
    assert (bea.score_id, bea.score_status, bea.reviewed, bea.corrected) == (BEA.score_id, "verified", True, False)
    assert np.isnan(bea.bonus)
    assert_own_features(meet.dataset)
    assert "2 labelled clips; 3 clips left out" in output
    assert meet.reasons().keys() == {"cho", "dee", "who"}
    with h5py.File(meet.dataset) as file:
        assert json.loads(file.attrs["recipe"]) == RECIPE
        assert sum(json.loads(file.attrs["left_out"]).values()) == 3


def test_unreviewed_takes_only_sound_matches_that_nobody_disputes(meet):
    approve(meet)
    meet.type("first", "bea", verdict="reject")
    assert "1 of them unreviewed" in meet.build("--unreviewed")
    assert labels(meet.dataset)["reviewed"].to_dict() == {"ana": False}
    assert "mismatch" in meet.reasons()["dee"]
    assert meet.reasons()["cho"].startswith("ambiguous")


def test_a_mismatch_is_a_label_only_once_it_is_corrected(meet):
    approve(meet, "ana", "dee")
    meet.build()
    assert list(labels(meet.dataset).index) == ["ana"]
    meet.both("dee", "correct", correct_total="13.5")
    meet.build()
    dee = labels(meet.dataset).loc["dee"]
    assert (dee.total, dee.corrected, dee.score_status) == (13.5, True, "verified")


def test_a_row_with_no_score_is_no_label(meet):
    meet.alignments[-1] = matched("who", FAY)
    meet.build("--unreviewed")
    assert "no score" in meet.reasons()["who"]


def test_one_score_never_labels_two_clips(meet):
    meet.alignments[-1] = matched("who", ANA)
    meet.build("--unreviewed")
    assert list(labels(meet.dataset).index) == ["bea"]


def test_an_answer_does_not_outlive_the_score_or_times_that_it_covered(meet):
    approve(meet, "ana", "bea")
    meet.build()
    meet.revise(BEA, e=8.833, total=14.133)
    meet.build()
    assert list(labels(meet.dataset).index) == ["ana"]
    assert "stale" in meet.reasons()["bea"]

    meet.clips[0] = meet.clips[0].model_copy(update={"start": 0.6})
    result = meet.run("build")
    assert result.exit_code == 2
    assert "stale" in result.output
    assert not meet.dataset.exists()
    assert meet.dataset.with_name("dataset.outdated.h5").exists()


def test_before_any_review_it_says_what_to_do(meet):
    result = meet.run("build")
    assert result.exit_code == 2
    assert "review sheets" in result.output
    assert "build --unreviewed" in result.output


def test_a_clip_without_features_is_counted(meet):
    meet.without_features = {"ana"}
    assert "Left out 1: extract gave it no features" in meet.build("--unreviewed")
    assert_own_features(meet.dataset)


def test_it_is_up_to_date_until_an_answer_changes_even_when_moved(meet, tmp_path_factory):
    approve(meet, "ana", "bea")
    meet.build("--group-by", "athlete")
    assert "up to date" in meet.build()
    moved = shutil.copytree(meet.folder, tmp_path_factory.mktemp("moved") / "project")
    assert BUILD.kept_report(Project.open(moved))
    meet.type("second", "bea", verdict="reject")
    assert not BUILD.kept_report(Project.open(meet.folder))


def test_unreviewed_is_not_remembered(meet):
    approve(meet, "ana")
    meet.build("--unreviewed")
    assert not BUILD.kept_report(Project.open(meet.folder))
    meet.build()
    assert list(labels(meet.dataset).index) == ["ana"]


def test_pairs_from_scores_keep_to_an_apparatus_a_split_and_the_gap(big_meet):
    big_meet.build("--unreviewed", "--min-gap", "0.2")
    pairs, by_id = table(big_meet.dataset, "pairs"), labels(big_meet.dataset)
    better, worse = (by_id.loc[pairs[side]].reset_index() for side in ("better", "worse"))
    assert set(pairs.split) == {"train", "test"}
    assert (better.total - worse.total >= 0.2).all()
    assert (better.apparatus == worse.apparatus).all()
    assert ((better.split == pairs.split) & (worse.split == pairs.split)).all()
