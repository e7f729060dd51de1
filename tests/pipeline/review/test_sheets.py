import pytest

from aqa_pipeline.annotation.review.questions import Agenda
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.pipeline.stages.review import review_progress
from tests.pipeline.review.meet import ANA, BEA, CHO_1, CHO_2, EVA, Meet, clip, matched


def test_a_sheet_shows_the_proposal_and_never_the_other_annotators_answer(meet):
    meet.type("second", "ana", verdict="reject", note="a secret")
    before = meet.path("first").read_bytes()
    meet.sheets()
    assert meet.path("first").read_bytes() == before
    shown = {"athlete": "Béa Roux", "d": "5.4", "e": "8.733", "penalty": "0.1", "total": "14.033", "reason": "Her bib."}
    shown |= {"video": "final.mp4", "time": "0:00:02 to 0:00:04", "source": "book.pdf", "page": "1", "verdict": ""}
    assert meet.row("first", "bea").items() >= shown.items()
    assert f"attempt 2: D 5.6, E 9, total 14.6 ({CHO_2.score_id})" in meet.row("first", "cho")["runners_up"]


def test_what_she_reads_and_fills_in_comes_first(meet):
    first = "clip_id video time status athlete bib apparatus attempt d e penalty total verdict note correct_athlete"
    assert list(meet.rows("first")[0])[:15] == first.split()


def test_rows_come_in_the_order_of_each_video(meet):
    meet.clips = [clip("b2", 9, video="b.mp4"), clip("a", 5), clip("b1", 1, video="b.mp4")]
    meet.sheets()
    assert [row["clip_id"] for row in meet.rows("first")] == ["b1", "b2", "a"]


def test_a_deleted_sheet_is_written_again_and_a_deleted_record_is_made_again_from_the_sheets(meet):
    meet.both("cho", "correct", correct_attempt="2", note="second vault", Rating="4")
    meet.sheets()
    before = meet.rows("first")
    meet.path("first").unlink()
    meet.sheets()
    assert [{column.lower(): text for column, text in row.items()} for row in before] == meet.rows("first")
    meet.path("record", ".jsonl").unlink()
    assert meet.settled().labels["cho"].score == CHO_2


def test_a_deleted_row_or_column_takes_no_answer_away(meet):
    meet.both("ana", "accept", note="clear bib")
    meet.both("cho", "correct", correct_attempt="2")
    meet.sheets()
    meet.write("first", [row for row in meet.rows("first") if row["clip_id"] != "ana"])
    meet.write(
        "second", [{name: row[name] for name in ("clip_id", "verdict", "fingerprint")} for row in meet.rows("second")]
    )
    meet.sheets()
    assert set(meet.settled().labels) == {"ana", "cho"}
    assert meet.row("second", "ana")["note"] == "clear bib"


def test_an_older_copy_put_over_a_newer_one_loses_nothing(meet):
    meet.both("ana", "accept")
    older = meet.path("first").read_bytes()
    meet.merge()
    meet.type("first", "ana", verdict="reject")
    meet.both("bea", "accept", note="sure")
    newer = meet.path("first").read_bytes()
    meet.merge()
    meet.path("first").write_bytes(older)
    report = meet.merge()
    assert [(refusal.clip_id, refusal.code) for refusal in report.failures] == [("ana", "clash")]
    assert "bea is asked again: you gave 'accept' in first.csv and 'no answer'" in report.warnings[0]
    assert not meet.settled().labels
    meet.path("first").write_bytes(newer)
    meet.sheets()
    assert [(row["state"], row["note"]) for row in meet.rows("first")[:2]] == [("clash", ""), ("answered", "sure")]


def test_an_annotator_is_renamed_with_her_sheet(meet):
    meet.both("ana", "accept")
    meet.sheets()
    meet.path("first").rename(meet.path("Ann"))
    meet.manifest["review"] = {"annotators": ["Ann", "second"]}
    assert meet.settled().labels["ana"].approved_by == ("Ann", "second")


def test_running_again_adds_new_clips_and_keeps_all_that_was_typed(meet):
    meet.type("first", "ana", verdict="Accept", note='she said "yes",\nthen left', **{"My Rating (1-5)": "4"})
    meet.type("first", "cho", correct_attempt="2")
    meet.clips.append(clip("eva", 20))
    meet.alignments.append(matched("eva", EVA))
    meet.sheets()
    row = meet.row("first", "ana")
    assert (row["verdict"], row["note"], row["My Rating (1-5)"]) == ("Accept", 'she said "yes",\nthen left', "4")
    assert meet.row("first", "cho")["correct_attempt"] == "2"
    assert meet.row("first", "eva")["state"] == "open"


CHANGES = {
    "video": lambda meet: meet.clips.__setitem__(0, clip("ana", 0, video_sha256="b" * 64)),
    "times": lambda meet: meet.clips.__setitem__(0, clip("ana", 0, end=1.49)),
    "values": lambda meet: meet.revise(ANA, d=5.9, e=9.0),
    "match": lambda meet: meet.alignments.__setitem__(0, matched("ana", EVA)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_answer_to_a_changed_proposal_is_stale_and_asked_again(meet, change):
    meet.both("ana", "accept", note="clear bib")
    meet.both("bea", "accept")
    CHANGES[change](meet)
    assert set(meet.settled().labels) == {"bea"}
    assert "stale" in meet.merge().warnings[0]
    for _ in range(2):
        meet.sheets()
        row = meet.row("first", "ana")
        assert (row["state"], row["verdict"], row["note"]) == ("stale", "", "clear bib")
        assert "accept (for Ana Lima, VT, apparatus_final: D 5.8, E 9.1, total 14.9" in row["earlier_answer"]
    meet.both("ana", "accept")
    assert set(meet.settled().labels) == {"ana", "bea"}


def test_what_the_fingerprint_does_not_cover_may_change(meet):
    meet.both("ana", "accept")
    meet.both("cho", "correct", correct_attempt="1")
    meet.clips[0] = clip("ana", 0, video="renamed.mp4")
    meet.alignments[0] = matched("ana", ANA, 0.5)
    meet.alignments[2] = meet.alignments[2].model_copy(update={"caption_total": 15.2})
    meet.revise(ANA, page=7, source="other.pdf")
    meet.revise(BEA, d=5.5, e=8.633)
    meet.sheets()
    assert set(meet.settled().labels) == {"ana", "cho"}


def test_a_correction_is_stale_when_the_score_that_it_names_changes(meet):
    meet.both("cho", "correct", correct_attempt="1")
    meet.revise(CHO_1, d=6.2, e=9.0)
    assert not meet.settled().labels
    meet.sheets()
    assert meet.row("first", "cho")["state"] == "stale"
    meet.both("cho", "correct", correct_attempt="1")
    assert meet.settled().labels["cho"].score.d == 6.2


def test_a_correction_is_stale_when_the_clip_moves_to_another_round(meet):
    meet.both("who", "correct", correct_athlete="Eva Park")
    meet.clips[4] = clip("who", 8, stage="qualification")
    assert not meet.settled().labels


def test_answers_come_back_with_a_book_that_was_missing_for_a_while(meet):
    meet.both("ana", "accept")
    meet.both("cho", "correct", correct_attempt="2")
    meet.both("who", "correct", correct_bib="45")
    book, meet.scores = meet.scores, []
    meet.sheets()
    assert not meet.settled().labels
    report = meet.merge()
    assert report.warnings == ["meet has no scores now. Its 6 answers will count again with its book."]
    assert report.next_step.startswith("bring back the book of meet")
    meet.scores = book
    assert review_progress(meet.save()).sheets_behind
    meet.sheets()
    assert not review_progress(meet.save()).sheets_behind
    assert {clip_id: label.score for clip_id, label in meet.settled().labels.items()} == {
        "ana": ANA,
        "cho": CHO_2,
        "who": EVA,
    }
    meet.type("first", "ana", verdict="")
    meet.sheets()
    assert meet.row("first", "ana")["verdict"] == ""


def test_an_answer_for_a_clip_that_has_gone_is_kept_until_it_returns(meet):
    meet.both("ana", "accept")
    clips, meet.clips = meet.clips, meet.clips[2:]
    meet.sheets()
    assert [(row["clip_id"], row["state"]) for row in meet.rows("first")][-2:] == [("who", "open"), ("ana", "gone")]
    assert not meet.settled().labels
    meet.clips = clips
    assert set(meet.settled().labels) == {"ana"}


@pytest.mark.parametrize("cells", [{"total": "15.9"}, {"athlete": "Eva Park"}, {"bib": "45"}, {"fingerprint": ""}])
def test_accepting_a_row_that_was_typed_over_accepts_nothing(meet, cells):
    meet.both("ana", "accept", **cells)
    assert not meet.settled().labels
    meet.sheets()
    assert not meet.settled().labels
    assert meet.row("first", "ana")["state"] == ("open" if "fingerprint" in cells else "stale")
    meet.both("ana", "accept")
    assert set(meet.settled().labels) == {"ana"}


def test_a_name_typed_over_an_ambiguous_proposal_is_not_passed_over(meet):
    meet.both("cho", "correct", athlete="Eva Park", correct_attempt="1")
    assert not meet.settled().labels
    assert "type that in correct_athlete" in meet.merge().warnings[0]


def test_a_proposal_that_a_stale_correction_disputed_is_not_left_for_unreviewed_builds(meet):
    meet.type("first", "ana", verdict="correct", correct_bib="45")
    meet.type("first", "bea", verdict="accept")
    meet.revise(EVA, d=4.7, e=7.9)
    meet.revise(BEA, d=5.5, e=8.633)
    for _ in range(2):
        assert meet.settled().awaiting & {"ana", "bea"} == {"bea"}
        meet.sheets()


def test_fingerprints_sorted_apart_from_their_rows_count_for_nothing(meet):
    meet.both("ana", "reject", fingerprint=meet.row("first", "bea")["fingerprint"])
    assert meet.settled().agreement.answered_by_both == 0


def test_two_rows_for_one_clip_count_only_if_they_agree(meet):
    meet.both("ana", "accept")
    row = meet.row("first", "ana")
    meet.write("first", [*meet.rows("first"), row | {"verdict": "ACCEPT"}])
    assert set(meet.settled().labels) == {"ana"}
    meet.write("first", [*meet.rows("first"), row | {"verdict": "reject"}])
    assert "'ACCEPT' in first.csv and 'reject' in first.csv" in meet.merge().failures[0].reason
    meet.sheets()
    assert [meet.row("first", "ana")[column] for column in ("state", "verdict")] == ["clash", ""]
    meet.type("first", "ana", verdict="accept")
    assert set(meet.settled().labels) == {"ana"}


def test_text_outside_the_table_is_kept(meet):
    header, ana, *others = meet.path("first").read_text(encoding="utf-8-sig").splitlines()
    lines = ["Checked on Monday", header, f"{ana},ask Ben", *others, "lunch break"]
    meet.path("first").write_text("\n".join([*lines, ",,,,half a row"]), encoding="utf-8")
    assert "row 8: 'lunch break' does not count" in meet.sheets().warnings[0]
    assert meet.row("first", "ana")["note"] == "ask Ben"
    [copy] = meet.path("set_aside", "").glob("first-*.csv")
    assert all(text in copy.read_text(encoding="utf-8") for text in ("Checked on Monday", "lunch break", "half a row"))


def test_a_sheet_that_cannot_be_read_is_left_as_it_is(meet):
    saved = meet.path("second").read_text(encoding="utf-8-sig").encode("cp1252")
    meet.path("second").write_bytes(saved)
    with pytest.raises(AqaError, match=r"second\.csv.*UTF-8"):
        meet.sheets()
    assert meet.path("second").read_bytes() == saved


def test_a_sheet_saved_while_it_is_being_renewed_is_left_alone(meet, monkeypatch):
    monkeypatch.setattr(Agenda, "remember", lambda *_: meet.type("first", "ana", verdict="accept"))
    with pytest.raises(AqaError, match="Try again"):
        meet.sheets()
    assert meet.row("first", "ana")["verdict"] == "accept"


def test_a_sheet_under_another_name_is_pointed_out(meet):
    meet.path("first", ".ods").write_bytes(b"")
    meet.manifest["review"] = {"annotators": ["first", "Zoë B"]}
    warnings = meet.sheets().warnings
    assert [name in warning for name, warning in zip(("first.ods", "second.csv"), warnings, strict=True)] == [True] * 2
    meet.type("first", "ana", verdict="accept")
    meet.type("Zoë B", "ana", verdict="reject")
    meet.merge()
    meet.type("conflicts", "ana", resolution="ZOË B")
    assert meet.settled().left_out["ana"].code == "rejected"


@pytest.mark.parametrize("names", [[], ["a", "b", "c"], ["a", "A"], ["../a", "b"], ["reject", "b"], ["conflicts", "b"]])
def test_names_that_cannot_be_annotators_are_refused(tmp_path, names):
    with pytest.raises(AqaError, match=r"review\.annotators"):
        Meet(tmp_path, review={"annotators": names}).save()
