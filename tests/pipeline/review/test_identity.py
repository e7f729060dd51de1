"""An answer outlives whatever leaves it true, and nothing else."""

from random import Random

import pytest

from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base.records import Alignment
from tests.pipeline.review.meet import ANA, BEA, CHO_2, EVA, Meet, clip, matched

LABELS = {
    0: ("Ana Lima", None, 14.9, False),
    4: ("CHO Min Ji", 2, 14.6, True),
    6: ("Dee Park", None, 14.5, True),
    8: ("Gia Neri", None, 13.1, True),
}


def answer_all(meet):
    """An accept, a reject, a resolved conflict, mended numbers, and a score read off the screen."""
    meet.sheets()
    meet.type("first", "cho", verdict="correct", correct_attempt="1")
    meet.type("second", "cho", verdict="correct", correct_score_id=meet.scores[3].score_id)
    meet.merge()
    meet.type("conflicts", "cho", resolution="second")
    meet.both("ana", "accept", note="clear bib")
    meet.both("bea", "reject")
    meet.both("dee", "correct", correct_e="9.5")
    meet.both("who", "correct", correct_source="broadcast", correct_athlete="Gia Neri", correct_total="13.1")


def labels(meet):
    """By the second at which the clip first started."""
    starts = {one.clip_id: 2 * round(one.start / 2) for one in meet.clips}
    return {
        starts[clip_id]: (label.score.athlete, label.score.attempt, label.score.total, label.corrected)
        for clip_id, label in meet.settled().labels.items()
    }


def changed(records, **changes):
    return [record.model_copy(update=changes) for record in records]


def change_book(meet, change):
    """With new ids, as if nothing had kept the old ones."""
    scores = [one.model_copy(update={"score_id": score_id_for(one)}) for one in map(change, meet.scores)]
    ids = {old.score_id: new.score_id for old, new in zip(meet.scores, scores, strict=True)} | {"": ""}
    meet.scores = scores
    meet.alignments = [
        one.model_copy(
            update={"score_id": ids[one.score_id], "runners_up": " ".join(map(ids.get, one.runners_up.split()))}
        )
        for one in meet.alignments
    ]


def rename_competition(meet, random):
    name = meet.manifest["competitions"][0]["id"] = f"cup {random.random()}"
    meet.clips = changed(meet.clips, competition=name)
    change_book(meet, lambda score: score.model_copy(update={"competition": name}))


def rename_video(meet, random):
    """Clips get each other's ids, too."""
    ids = random.sample(["ana", "bea", "cho", "dee", "who", "007", "7", "x"], len(meet.clips))
    video = {"video": f"{random.random()}.mkv", "video_id": "other"}
    meet.clips = [one.model_copy(update=video | {"clip_id": new}) for one, new in zip(meet.clips, ids, strict=True)]
    meet.alignments = [one.model_copy(update={"clip_id": new}) for one, new in zip(meet.alignments, ids, strict=True)]


def name_round(meet, random):
    place = {"day": random.choice([None, 2]), "discipline": random.choice([None, "women"])}
    meet.clips = changed(meet.clips, apparatus=random.choice(["", "VT"]), **place)
    change_book(meet, lambda score: score.model_copy(update=place))


def move_ends(meet, random):
    shifts = [-0.5, -0.04, 0, 0.3, 0.5]
    meet.clips = [
        one.model_copy(
            update={"start": max(0, 2 * at + random.choice(shifts)), "end": 2 * at + 2 + random.choice(shifts)}
        )
        for at, one in enumerate(meet.clips)
    ]


def carry_over(meet, random):
    meet.clips = changed(meet.clips, video_sha256=f"{random.random()}", footage_id="a" * 64)


def match_anew(meet, random):
    """The matcher loses a match, or finds the one that people found."""
    ana, cho = (meet.alignments[index].clip_id for index in (0, 2))
    meet.alignments[0] = random.choice([matched(ana, meet.scores[0]), Alignment(clip_id=ana, status="unmatched")])
    meet.alignments[2] = random.choice([matched(cho, meet.scores[3]), Alignment(clip_id=cho, status="unmatched")])


def lose_for_one_run(meet, random):
    name = random.choice(["scores", "clips", "alignments"])
    kept = getattr(meet, name)
    setattr(meet, name, [])
    meet.sheets()
    meet.merge()
    setattr(meet, name, kept)


def delete_sheets(meet, random):
    meet.merge()
    meet.path(random.choice(["first", "second", "conflicts"])).unlink(missing_ok=True)


HARMLESS = [rename_competition, rename_video, name_round, move_ends, carry_over, match_anew, lose_for_one_run]


@pytest.mark.parametrize("edit", HARMLESS)
def test_answers_typed_before_a_harmless_edit_count_after_it(tmp_path, edit):
    answer_all(meet := Meet(tmp_path))
    edit(meet, Random(1))
    assert labels(meet) == LABELS
    meet.sheets()
    assert [row["state"] for row in meet.rows("first")] == ["answered"] * 5
    assert meet.rows("first")[0]["note"] == "clear bib"


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_harmless_edits_keeps_every_label(tmp_path, seed):
    random = Random(seed)
    answer_all(meet := Meet(tmp_path))
    for edit in random.choices([*HARMLESS, delete_sheets], k=8):
        edit(meet, random)
        random.choice([meet.sheets, meet.merge, meet.save])()
        assert labels(meet) == LABELS, edit.__name__
    assert meet.settled().complete


def test_half_a_second_counts_from_where_the_clip_was_judged(meet):
    meet.both("bea", "accept")
    for start, counts in ((2.3, True), (2.6, False), (2.5, True)):
        meet.clips[1] = clip("bea", start, end=4)
        meet.sheets()
        meet.type("first", "bea", note=f"seen at {start}")
        assert ("bea" in meet.settled().labels) == counts


@pytest.mark.parametrize(
    "change",
    [
        lambda meet: meet.revise(CHO_2, athlete="CHO Min Seo"),
        lambda meet: meet.revise(CHO_2, total=14.5, penalty=0.1),
        lambda meet: meet.clips.__setitem__(2, clip("cho", 4, "FX")),
        lambda meet: meet.clips.__setitem__(2, clip("cho", 4, attempt=1)),
        lambda meet: meet.clips.__setitem__(2, clip("cho", 4, stage="qualification")),
        lambda meet: meet.clips.__setitem__(2, clip("cho", 4, athlete="Gia Neri")),
        lambda meet: meet.clips.__setitem__(2, clip("cho", 4, bib="99")),
        lambda meet: meet.alignments.__setitem__(2, matched("cho", EVA)),
    ],
)
def test_a_changed_score_athlete_or_routine_asks_again(meet, change):
    meet.both("cho", "correct", correct_attempt="2")
    change(meet)
    assert meet.settled().left_out["cho"].code == "stale"


def test_a_clip_that_was_renamed_and_moved_too_far_shows_its_earlier_answer(meet):
    meet.both("bea", "accept", note="clear bib")
    meet.clips[1], meet.alignments[1] = clip("renamed", 2.6), matched("renamed", BEA)
    meet.sheets()
    assert [meet.row("first", "renamed")[column] for column in ("state", "note")] == ["stale", "clear bib"]


def test_a_reject_is_asked_again_only_for_a_score_that_she_has_not_seen(meet):
    meet.both("cho", "reject")
    meet.both("who", "reject")
    meet.alignments[2], meet.alignments[4] = matched("cho", CHO_2), matched("who", EVA)
    assert [meet.settled().left_out[name].code for name in ("cho", "who")] == ["rejected", "stale"]


def test_mended_numbers_stand_when_the_book_is_given_them_too(meet):
    meet.both("dee", "correct", correct_e="9.5")
    meet.revise(meet.scores[4], e=9.5, status="verified")
    assert meet.settled().labels["dee"].score == meet.scores[4]


def test_an_accept_whose_proposal_has_gone_is_spelt_out_and_can_be_edited(meet):
    meet.both("ana", "accept")
    meet.alignments[0] = Alignment(clip_id="ana", status="unmatched")
    meet.sheets()
    assert [meet.row("first", "ana")[column] for column in ("verdict", "correct_athlete")] == ["correct", "Ana Lima"]
    meet.type("first", "ana", note="still her")
    assert meet.settled().labels["ana"].score == ANA
    meet.both("ana", "correct", correct_athlete="Roux")
    assert meet.settled().labels["ana"].score == BEA


def test_clips_of_the_same_footage_keep_their_own_answers(meet):
    meet.clips[1] = clip("bea", 0)
    meet.sheets()
    meet.both("ana", "reject")
    meet.both("bea", "accept")
    meet.sheets()
    del meet.clips[1]
    assert meet.settled().left_out["ana"].code == "rejected"
    meet.clips.append(clip("renamed", 0))
    meet.alignments[1] = matched("renamed", BEA)
    assert {name: label.score for name, label in meet.settled().labels.items()} == {"renamed": BEA}
