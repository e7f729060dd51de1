"""One annotator, a second look at the doubtful alone, replays, and the review's figures."""

import pytest

from aqa_pipeline.annotation.review.outcome import upper_bound
from aqa_pipeline.base.records import Alignment
from tests.pipeline.review.meet import ANA, CHO_2, EVA, Meet, clip, matched, score


@pytest.fixture
def doubtful(tmp_path):
    """Two videos of 20 clips. All but the first of each are confirmed."""
    meet = Meet(tmp_path, review={"second_look": "doubtful"})
    meet.scores = [score(f"Athlete {number}", str(number), 5.0, 8 + number / 100) for number in range(40)]
    meet.clips = [clip(f"c{at}", 2 * at, video=f"{at // 20}.mp4", video_sha256=str(at // 20)) for at in range(40)]
    meet.alignments = [
        matched(f"c{at}", found, confirmed_by="name score" if at % 20 else "name")
        for at, found in enumerate(meet.scores)
    ]
    meet.sheets()
    return meet


def asked(meet, name):
    return [row["clip_id"] for row in meet.rows(name)]


def accept_the_rest(meet, name):
    meet.write(name, [row | {"verdict": row["verdict"] or "accept"} for row in meet.rows(name)])


def test_one_annotator_decides_alone(tmp_path):
    meet = Meet(tmp_path, review={"annotators": "Ann"})
    assert meet.sheets().summary == "review sheets: 5 clips for Ann"
    meet.write(
        "Ann", [row | {"verdict": "accept" if row["clip_id"] == "ana" else "reject"} for row in meet.rows("Ann")]
    )
    assert meet.merge().summary == "review merge: 5 of 5 clips reviewed"
    result = meet.settled()
    assert (result.complete, result.labels["ana"].seen_by, result.figures.seen_once) == (True, ("Ann",), 1)
    assert sorted(path.name for path in meet.path("Ann").parent.iterdir()) == ["Ann.csv", "record.jsonl"]


def test_the_second_gets_the_unconfirmed_the_corrected_and_an_audit(doubtful):
    before = asked(doubtful, "second")
    assert ({"c0", "c20"} < set(before), len(before)) == (True, 2 + 4)
    corrected = next(name for name in asked(doubtful, "first") if name not in before)
    doubtful.type("first", corrected, verdict="correct", correct_d="-")
    accept_the_rest(doubtful, "first")
    accept_the_rest(doubtful, "second")
    assert "review sheets" in doubtful.merge().next_step
    assert doubtful.sheets().summary == "review sheets: 40 clips for first, 7 for second"
    assert not any("audit" in text for row in doubtful.rows("second") for text in row.values())
    doubtful.type("second", corrected, verdict="correct", correct_d="-")
    result = doubtful.settled()
    assert result.complete
    assert {name for name, label in result.labels.items() if label.seen_by == ("first", "second")} == {
        *before,
        corrected,
    }
    figures = result.figures
    assert (figures.seen_once, figures.audited, figures.audit_errors) == (33, 4, 0)
    assert figures.error_bound == pytest.approx(1 - 0.05 ** (1 / 4), abs=1e-5)
    assert figures.evidence == {"confirmed": (38, 38), "name": (40, 40), "score": (38, 38)}


def test_the_audit_follows_its_seed_and_not_the_clips_names(doubtful):
    before = asked(doubtful, "second")
    doubtful.clips = [
        one.model_copy(update={"clip_id": f"{one.clip_id}x", "end": one.end + 0.2}) for one in doubtful.clips
    ]
    doubtful.alignments = [one.model_copy(update={"clip_id": f"{one.clip_id}x"}) for one in doubtful.alignments]
    doubtful.sheets()
    assert asked(doubtful, "second") == [f"{name}x" for name in before]
    doubtful.manifest["review"]["seed"] = 1
    doubtful.sheets()
    assert asked(doubtful, "second") != [f"{name}x" for name in before]


@pytest.mark.parametrize(("ending", "errors"), [("", 1), ("second", 1), ("first", 0), ("first gives in", 1)])
def test_an_error_in_the_audit_sends_its_video_to_both(doubtful, ending, errors):
    audited = next(name for name in asked(doubtful, "second") if name not in ("c0", "c20"))
    video = {one.clip_id for one in doubtful.clips if one.video == f"{int(audited[1:]) // 20}.mp4"}
    doubtful.type("second", audited, verdict="reject")
    accept_the_rest(doubtful, "first")
    accept_the_rest(doubtful, "second")
    doubtful.merge()
    if ending == "first gives in":
        doubtful.type("first", audited, verdict="reject")
    else:
        doubtful.type("conflicts", audited, resolution=ending)
    doubtful.sheets()
    result = doubtful.settled()
    assert (result.figures.audit_errors, video <= set(asked(doubtful, "second"))) == (errors, bool(errors))
    assert result.complete == (not errors)
    assert len(asked(doubtful, "second")) < 30
    assert not errors or all(len(result.labels[name].seen_by) > 1 for name in video & result.labels.keys())


@pytest.mark.parametrize(("errors", "trials", "bound"), [(0, 300, 0.009936), (2, 100, 0.061619), (5, 5, 1)])
def test_the_bound_is_clopper_and_pearsons(errors, trials, bound):
    assert upper_bound(errors, trials) == pytest.approx(bound, abs=2e-6)


@pytest.fixture
def replayed(meet):
    meet.alignments[4] = Alignment(
        clip_id="who", status="replay", replay_of="cho", athlete="CHO Min Ji", runners_up=CHO_2.score_id
    )
    meet.sheets()
    for name in ("ana", "bea", "cho", "dee"):
        meet.both(name, "reject")
    return meet


@pytest.mark.parametrize("verdicts", [("", ""), ("accept", ""), ("accept", "reject"), ("replay", "accept")])
def test_a_replay_is_no_label_and_nobody_has_to_say_so(replayed, verdicts):
    for name, verdict in zip(("first", "second"), verdicts, strict=True):
        replayed.type(name, "who", verdict=verdict)
    result = replayed.settled()
    assert (result.complete, result.left_out["who"], result.awaiting) == (True, ("replay", "a replay of cho"), set())


def test_annotators_overrule_a_replay_either_way(replayed):
    replayed.type("first", "who", verdict="1")
    replayed.both("ana", "replay")
    assert not replayed.settled().complete
    replayed.type("second", "who", verdict="correct", correct_attempt="2")
    result = replayed.settled()
    assert (result.labels["who"].score, result.left_out["ana"].code) == (CHO_2, "replay")
    assert result.figures.evidence["replay"] == (0, 1)


def test_an_accept_stands_when_its_clip_is_later_taken_for_a_replay(meet):
    meet.both("ana", "accept")
    meet.alignments[0] = Alignment(clip_id="ana", status="replay", replay_of="bea")
    meet.sheets()
    assert (meet.settled().labels["ana"].score, meet.row("first", "ana")["verdict"]) == (ANA, "correct")


def test_a_score_on_screen_fills_a_gap_in_the_book(meet):
    shown = {
        "athlete": "Gia Neri",
        "caption_d": 5.0,
        "caption_e": 8.1,
        "caption_total": 13.1,
        "shown_score": "fills_gap",
    }
    meet.alignments[2:5] = [Alignment(clip_id=name, status="unmatched", **shown) for name in ("cho", "dee", "who")]
    meet.sheets()
    meet.both("cho", "accept")
    meet.both("dee", "correct", correct_attempt="2", correct_e="8", correct_total="13")
    meet.both("who", "correct", correct_athlete="Eva Park")
    labels = {name: (label.score.source, label.score.total) for name, label in meet.settled().labels.items()}
    assert labels == {"cho": ("broadcast", 13.1), "dee": ("broadcast", 13), "who": ("book.pdf", EVA.total)}


def test_a_dive_is_corrected_by_its_own_rule(tmp_path):
    meet = Meet(tmp_path)
    marks = "8.0 8.5 8.0 7.5 8.0 9.0 7.0"
    dive = score("Ana Lima", "", 3.4, 24.0, "10M", rule="diving", total=81.6, attempt=3, code="207C", marks=marks)
    meet.scores, meet.clips, meet.alignments = [dive], [clip("ana", 0, "10M")], [matched("ana", dive)]
    meet.sheets()
    assert meet.row("first", "ana").items() >= {"code": "207C", "marks": marks, "correct_marks": ""}.items()
    meet.both("ana", "correct", correct_d="3.3", correct_total="27.3")
    assert "makes 79.2" in meet.merge().failures[0].reason
    meet.both("ana", "correct", correct_code="207b", correct_marks="8,5 8,5 8,5 8 8 9 9", correct_total="84.15")
    label = meet.settled().labels["ana"].score
    assert (label.code, label.e, label.marks, label.status) == ("207B", 25.5, "8.5 8.5 8.5 8.0 8.0 9.0 9.0", "verified")


def test_a_skaters_elements_go_when_her_technical_score_is_overruled(tmp_path):
    meet = Meet(tmp_path)
    skate = score("Ana Lima", "", 12.7, 30.0, "SP", rule="skating", elements="3Lz+2T 7.3 0.4; 3Lo 5 0")
    meet.scores, meet.clips, meet.alignments = [skate], [clip("ana", 0, "SP")], [matched("ana", skate)]
    meet.sheets()
    meet.both("ana", "correct", correct_penalty="1", correct_total="41.7")
    assert meet.settled().labels["ana"].score.elements == skate.elements
    meet.both("ana", "correct", correct_d="32.7", correct_total="61.7")
    label = meet.settled().labels["ana"].score
    assert (label.total, label.elements, label.status) == (61.7, "", "verified")
