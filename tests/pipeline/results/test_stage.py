"""parse-results in a project."""

import json
import shutil

import pytest
import yaml
from openpyxl import Workbook

import aqa_pipeline
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages import results
from tests.annotation.books.made_books import FLOOR_FINAL, ONE_CHANGED, OTHER_SCORES, UNTITLED, brief, write_book


@pytest.fixture
def parse(tmp_path):
    """Parse a competition's books, and return the report and the scores."""
    write_book(tmp_path / "floor.pdf", FLOOR_FINAL)

    def run(*books, others=(), **competition):
        competitions = [{"id": "cup", "results": list(books), **competition}, *others]
        (tmp_path / "data_manifest.yaml").write_text(yaml.safe_dump({"name": "x", "competitions": competitions}))
        return aqa_pipeline.parse_results(tmp_path), Project.open(tmp_path).scores()

    return run


def test_the_report_counts_statuses_and_lists_rounds_in_the_manifests_words(parse):
    report, scores = parse("floor.pdf")
    assert report.summary == "parse-results: 4 scores from 1 book: 4 verified"
    assert report.details == ["floor.pdf: 4 scores (stage: apparatus_final, discipline: women)"]
    assert brief(scores[:1], "competition source page") == ["cup floor.pdf 1"]
    assert parse("floor.pdf")[0].up_to_date


def test_adding_a_book_reads_only_it_and_changes_no_id(parse, tmp_path, monkeypatch):
    before = {score.score_id for score in parse("floor.pdf")[1]}
    (tmp_path / "more.csv").write_text("athlete,apparatus,total\nAna Alder,FX,14.166\nEva Elm,FX,12.1\n")
    read, read_book = [], results.read_book
    monkeypatch.setattr(results, "read_book", lambda task: read.append(task.path.name) or read_book(task))
    scores = parse("more.csv", "floor.pdf")[1]
    assert read == ["more.csv"]
    assert len(scores) == 5
    assert before < {score.score_id for score in scores}


def test_a_person_decides_between_two_books_unless_one_supersedes(parse, tmp_path):
    write_book(tmp_path / "revised.pdf", "REVISED" + ONE_CHANGED)
    score_id = parse("floor.pdf")[1][2].score_id
    report, scores = parse("floor.pdf", "revised.pdf")
    assert [score.status for score in scores] == ["verified", "verified", "mismatch", "verified"]
    assert "13.766 (floor.pdf, page 1)" in scores[2].note and "13.666 (revised.pdf, page 1)" in scores[2].note
    assert "supersedes" in report.warnings[0]
    report, scores = parse("floor.pdf", {"path": "revised.pdf", "supersedes": "floor.pdf"})
    assert brief(scores[2:3], "score_id total status source") == [f"{score_id} 13.666 verified revised.pdf"]
    assert (len(scores), report.warnings) == (4, [])


def test_namesakes_in_two_books_keep_apart(parse, tmp_path):
    (tmp_path / "more.csv").write_text("athlete,country,apparatus,total\nALDER Ana,POR,FX,12.1\n")
    scores = parse("floor.pdf", "more.csv", stage="apparatus_final", discipline="women")[1]
    assert len({score.score_id for score in scores}) == 5
    assert scores[0].status == "verified"


def test_the_nearest_round_wins(parse, tmp_path):
    scores = parse({"path": "floor.pdf", "day": 2}, stage="qualification", day=1, age_group="senior")[1]
    assert set(brief(scores, "stage day age_group")) == {"apparatus_final 2 senior"}
    assert {score.stage for score in parse({"path": "floor.pdf", "stage": "team_final"})[1]} == {"team_final"}
    write_book(tmp_path / "both.pdf", FLOOR_FINAL, FLOOR_FINAL.replace("Final", "Qualification"))
    scores = parse({"path": "both.pdf", "stage": "qualification"})[1]
    assert {score.stage for score in scores} == {"qualification", "apparatus_final"}


def test_pages_and_apparatus_name_what_only_icons_show(parse, tmp_path):
    write_book(
        tmp_path / "icons.pdf",
        UNTITLED,
        OTHER_SCORES,
    )
    report, scores = parse({"path": "icons.pdf", "apparatus": "BB"})
    assert {score.apparatus for score in scores} == {""}
    assert "pages 1-2" in report.warnings[0] and "`pages` and `apparatus`" in report.warnings[0]
    report, scores = parse(
        *({"path": "icons.pdf", "pages": page, "apparatus": code} for page, code in ((1, "BB"), (2, "FX")))
    )
    assert brief(scores[::4], "apparatus total page") == ["BB 14.166 1", "FX 13.166 2"]
    assert "there is no page 9" in parse({"path": "icons.pdf", "pages": "9-12"})[0].failures[0].reason


def test_the_manifest_overrules_an_icon_or_names_the_table_that_has_none(parse, tmp_path):
    write_book(tmp_path / "one.pdf", "@BB" + UNTITLED)
    assert {score.apparatus for score in parse({"path": "one.pdf", "apparatus": "UB"})[1]} == {"UB"}
    write_book(tmp_path / "two.pdf", "@BB" + UNTITLED, OTHER_SCORES)
    assert brief(parse({"path": "two.pdf", "apparatus": "UB"})[1][::4], "apparatus page") == ["BB 1", "UB 2"]


def test_a_row_keeps_its_id_and_correction_once_its_apparatus_and_round_are_named(parse, tmp_path):
    write_book(tmp_path / "icons.pdf", UNTITLED, OTHER_SCORES)
    ids = [score.score_id for score in parse("icons.pdf")[1]]
    (tmp_path / "work" / "score_corrections.csv").write_text(f"score_id,d,total\n{ids[4]},5.8,13.066\n")
    books = [{"path": "icons.pdf", "pages": page, "apparatus": code} for page, code in ((1, "BB"), (2, "FX"))]
    for competition in ({}, {"stage": "qualification"}, {"stage": "qualification", "day": 1}):
        report, scores = parse(*books, **competition)
        assert [score.score_id for score in scores] == ids
        assert (brief(scores[4:5], "apparatus total"), report.failures) == (["FX 13.066"], [])


def test_a_row_keeps_its_id_when_its_name_is_read_otherwise(parse, tmp_path):
    page = "Beam\nName | D | E | Total\n{} | 5.4 | 8.266 | 13.666\nBea Birch | 5.0 | 7.933 | 12.933"
    write_book(tmp_path / "beam.pdf", page.format("Ana Alder Oak Hill"))
    before = parse("beam.pdf")[1][0]
    write_book(tmp_path / "beam.pdf", page.format("Ana Alder"))
    assert brief(parse("beam.pdf")[1][:1], "score_id athlete") == [f"{before.score_id} Ana Alder"]


def test_an_id_does_not_pass_to_another_routine(parse, tmp_path):
    write_book(tmp_path / "icons.pdf", UNTITLED, OTHER_SCORES)
    first = {score.score_id for score in parse({"path": "icons.pdf", "pages": 1})[1]}
    assert first.isdisjoint(score.score_id for score in parse({"path": "icons.pdf", "pages": 2, "apparatus": "FX"})[1])


def test_corrections_survive_parsing_again(parse, tmp_path):
    ids = [score.score_id for score in parse("floor.pdf")[1]]
    lines = [f"{ids[0]},ALDER Anna,,,,", f"{ids[1]},,6.3,none,,inquiry", f"{ids[2]},,,,9,", "s0,,,,1,"]
    text = "\n".join(["score_id,athlete,d,penalty,total,note", *lines])
    (tmp_path / "work" / "score_corrections.csv").write_text(text)
    write_book(tmp_path / "floor.pdf", "Cup" + FLOOR_FINAL)
    report, scores = parse("floor.pdf")
    assert [score.score_id for score in scores] == ids
    assert brief(scores[:3], "athlete d penalty status note") == [
        "ALDER Anna 5.9 verified corrected by a person",
        "BIRCH Bea 6.3 verified corrected by a person: inquiry",
        "CEDAR Cleo 5.9 mismatch corrected by a person",
    ]
    assert "row 5: no score has the id 's0'" in report.failures[0].reason
    assert (tmp_path / "work" / "score_corrections.csv").read_text() == text


def test_a_table_is_checked_row_by_row(parse, tmp_path):
    workbook = Workbook()
    for row in [
        ["Name", "Apparatus", "D", "E", "Penalty", "Total", "Status"],
        ["Ana Alder", "beam", 5.4, 8.3, -0.1, 13.6],
        ["Bea Birch", "BB", 5.4, 8.3, None, 13.6, "verified"],
        ["Cleo Cedar", "BB", "NA", None, None, 13.6],
        ["Dora Damson", "BB", None, None, None, "DNS"],
        ["Eva Elm", "BB", 5, 8, None, "high"],
        ["Fay Fir", "BB", 5, 8, None, 13, "partial"],
        ["Gail Gum", "BB", 5, 8, None, 13],
        ["Gail Gum", "BB", 5, 7, None, 12],
        ["Total", None, 20, 30, None, 50],
    ]:
        workbook.active.append(row)
    workbook.save(tmp_path / "scores.xlsx")
    report, scores = parse("scores.xlsx")
    assert brief(scores, "penalty status") == [
        "0.1 verified",
        "mismatch",
        "partial",
        "no_score",
        "partial",
        "mismatch",
        "mismatch",
    ]
    assert len({score.score_id for score in scores}) == 7
    assert report.failures[0].reason.startswith("scores.xlsx, sheet 'Sheet', row 6: total: 'high' is not a number")
    assert "'Total' is not an athlete" in report.failures[1].reason


def test_scores_csv_can_be_read_back_and_each_competition_takes_its_own(parse, tmp_path):
    others = [{"id": "open", "results": ["floor.pdf"]}]
    first = parse("floor.pdf", others=others)[1]
    (tmp_path / "work" / "scores.csv").rename(tmp_path / "all.csv")
    again = parse("all.csv", others=[{"id": "open", "results": ["all.csv"]}])[1]
    assert brief(again, "score_id competition d status") == brief(first, "score_id competition d status")


def test_finegym_scores_are_tied_to_the_clips_of_the_competitions_videos(parse, tmp_path):
    def routine(**more):
        return {"event": 1, "timestamps": [[1, 5]], **more}

    score = {"diff": 5.8, "execution": 9.0, "total": 14.7}
    clips = {
        "E_1": routine(name="Ana Alder", number=8, score=score | {"nd": -0.1}),
        "E_2": routine(name="Ana Alder", number=8, score=score | {"nd": 0.1}),
        "E_3": routine(score={"total": 13.2}),
        "E_4": routine(),
    }
    elsewhere = {"E_1": routine(score=score), "E_2": {"event": "?"}}
    (tmp_path / "aqa.json").write_text(json.dumps({"ours": clips, "theirs": elsewhere}))
    report, scores = parse("aqa.json", videos=["ours.mp4"])
    assert brief(scores, "clip_id bib apparatus penalty status source") == [
        "ours_E_1 8 VT 0.1 verified aqa.json",
        "ours_E_2 8 VT 0.1 verified aqa.json",
        "ours_E_3 VT partial aqa.json",
    ]
    assert len({score.score_id for score in scores}) == 3
    assert not report.failures


def correct(tmp_path, score, columns="d,total", cells="6.0,14.266"):
    (tmp_path / "work" / "score_corrections.csv").write_text(f"score_id,{columns}\n{score.score_id},{cells}\n")


def test_ids_and_corrections_outlive_derived_files_a_missing_book_and_new_names(parse, tmp_path):
    write_book(tmp_path / "icons.pdf", UNTITLED)
    before = parse("icons.pdf")[1]
    correct(tmp_path, before[0])
    named = {"stage": "qualification", "id": "spring-cup"}
    parse({"path": "icons.pdf", "apparatus": "BB"}, **named)
    (tmp_path / "icons.pdf").rename(tmp_path / "beam.pdf")
    assert parse({"path": "icons.pdf", "apparatus": "BB"}, **named)[1] == []
    (tmp_path / "work" / "scores.csv").unlink()
    shutil.rmtree(tmp_path / "work" / "cache")
    report, scores = parse({"path": "beam.pdf", "apparatus": "BB"}, id="cup-2019", day=2)
    assert brief(scores, "score_id") == brief(before, "score_id")
    assert (scores[0].total, report.failures) == (14.266, [])


def test_a_later_book_does_not_take_the_id_that_a_routine_kept(parse, tmp_path):
    for name, total in (("first.csv", 13.5), ("second.csv", 14.1)):
        (tmp_path / name).write_text(f"athlete,apparatus,total\nAna Alder,BB,{total}\n")
    (kept,) = parse("first.csv")[1]
    parse({"path": "first.csv", "day": 1, "stage": "qualification"})
    scores = parse({"path": "second.csv", "stage": "aa_final"}, {"path": "first.csv", "stage": "qualification"})[1]
    assert {score.total: score.score_id == kept.score_id for score in scores} == {13.5: True, 14.1: False}


def test_a_correction_follows_a_routine_that_two_books_turn_out_to_share(parse, tmp_path):
    for name, athlete in (("first.csv", "Ana Alder"), ("second.csv", "ALDER Ana")):
        (tmp_path / name).write_text(f"bib,athlete,d,e,total\n7,{athlete},5.9,8.266,14.166\n")
    scores = parse("first.csv", "second.csv")[1]
    correct(tmp_path, scores[1])
    report, scores = parse(*({"path": name, "apparatus": "BB"} for name in ("first.csv", "second.csv")))
    assert (brief(scores, "total"), report.failures) == (["14.266"], [])


def test_corrections_may_be_a_workbook_with_columns_of_ones_own(parse, tmp_path):
    first, second = parse("floor.pdf")[1][:2]
    correct(tmp_path, first)
    workbook = Workbook()
    workbook.active.append(["Score ID", "D", "Total", "Checked by", "Athlet"])
    workbook.active.append([first.score_id, 6.0, 14.266, "K"])
    workbook.active.append([second.score_id, second.d + 1, second.total + 1, "K"])
    workbook.save(tmp_path / "work" / "score_corrections.xlsx")
    report, scores = parse("floor.pdf")
    assert [score.total for score in scores[:2]] == pytest.approx([14.266, second.total + 1])
    assert {score.status for score in scores} == {"verified"}
    assert len(report.warnings) == 1 and "Did you mean 'athlete'" in report.warnings[0]


def test_an_impossible_correction_is_refused_and_the_row_is_no_label(parse, tmp_path):
    correct(tmp_path, parse("floor.pdf")[1][0], "d,e,total", "6000,8266,14266")
    report, scores = parse("floor.pdf")
    assert brief(scores[:1], "total status") == ["14.166 mismatch"]
    assert "row 2" in report.failures[0].reason


def test_naming_the_stage_of_a_title_with_two_verifies_its_rows(parse, tmp_path):
    write_book(tmp_path / "both.pdf", FLOOR_FINAL.replace("Final", "Qualification and Final"))
    assert set(brief(parse("both.pdf")[1], "stage status")) == {"partial"}
    assert set(brief(parse("both.pdf", stage="qualification")[1], "stage status")) == {"qualification verified"}


def test_pages_are_drawn_even_when_up_to_date(parse, tmp_path):
    parse("floor.pdf")
    assert aqa_pipeline.parse_results(tmp_path, draw=tmp_path / "drawn").up_to_date
    assert [path.name for path in (tmp_path / "drawn").iterdir()] == ["floor-1.png"]


def test_a_sport_with_no_rule_gives_no_rows_and_says_why(parse, tmp_path):
    write_book(tmp_path / "jumps.pdf", "Ski Jumping World Cup" + UNTITLED)
    report, scores = parse("jumps.pdf")
    assert (scores, [reject.code for reject in report.rejects], report.failures) == ([], ["no_rule"], [])
    assert len(report.warnings) == 1 and "no scoring rule" in report.warnings[0]


def test_an_unknown_icon_is_named_once_from_its_picture(parse, tmp_path, cli):
    write_book(tmp_path / "icons.pdf", "@star" + UNTITLED, "@star" + OTHER_SCORES)
    report, before = parse("icons.pdf")
    shutil.rmtree(tmp_path / "work" / "icons")
    parse("icons.pdf")
    (picture,) = (tmp_path / "work" / "icons").iterdir()
    assert f"--icon {picture.stem}=" in report.warnings[-1]
    assert "icons" in cli("parse-results", "-m", tmp_path, "--icon", f"{picture.stem}=beam").output
    scores = Project.open(tmp_path).scores()
    assert set(brief(scores, "apparatus")) == {"BB"} and brief(scores, "score_id") == brief(before, "score_id")
    assert Project.open(tmp_path).manifest.icons == {picture.stem: "BB"}
    assert cli("parse-results", "-m", tmp_path, "--icon", "star=beam").exit_code == 2
