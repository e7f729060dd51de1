"""Sheets as spreadsheets save them."""

import shutil
import subprocess

import pytest

from aqa_pipeline.base.tables import read_rows
from tests.pipeline.review.meet import BEA, CHO_2, Meet, clip, matched, score, write_workbook

MANGLED = {
    "007": "7",
    "7": "7",
    "3E5": "3.00E+05",
    "1:30": "01:30:00",
    "-Hv3": "#NAME?",
    "true": "TRUE",
    "1-2": "2-Jan",
}


@pytest.fixture
def awkward(tmp_path):
    meet = Meet(tmp_path)
    names = ["=1+1", "@Ann", "+Bo", "-Cy", "李娜", "O'Neil, Jo", 'Zoë; "Z"']
    meet.scores = [score(name, f"0{number}", 5.0, (8333 + 100 * number) / 1000) for number, name in enumerate(names, 1)]
    meet.clips = [clip(clip_id, 2 * number) for number, clip_id in enumerate(MANGLED)]
    meet.alignments = [matched(clip_id, found) for clip_id, found in zip(MANGLED, meet.scores, strict=True)]
    meet.sheets()
    for clip_id, row in zip(MANGLED, meet.rows("first"), strict=True):
        meet.both(row["clip_id"], "reject" if clip_id == "7" else "accept")
    return meet


def assert_comes_back(meet):
    expected = {clip_id: found for clip_id, found in zip(MANGLED, meet.scores, strict=True) if clip_id != "7"}
    assert {clip_id: label.score for clip_id, label in meet.settled().labels.items()} == expected
    meet.sheets()
    assert meet.settled().complete
    rows = read_rows(meet.path("first"), ["clip_id"])
    assert [(row.cells["clip_id"], row.cells["athlete"]) for row in rows] == [
        (clip_id, found.athlete) for clip_id, found in zip(MANGLED, meet.scores, strict=True)
    ]


def save_as_workbook(meet, name, **edits):
    write_workbook(meet.path(name, ".xlsx"), [row | edits.get(row["clip_id"], {}) for row in meet.rows(name)])


def test_no_cell_of_a_sheet_starts_a_formula(awkward):
    awkward.sheets()
    assert not [text for row in awkward.rows("first") for text in row.values() if text.startswith(tuple("=+-@"))]


def test_a_sheet_sorted_and_saved_by_excel_in_germany(awkward):
    rows = [
        {column.upper(): text.replace(".", ",") for column, text in row.items()}
        | {"CLIP_ID": mangled, "VERDICT": row["verdict"].title(), "D": "05. Jan", "E": row["e"].replace(".", "")}
        for row, mangled in zip(awkward.rows("first"), MANGLED.values(), strict=True)
    ]
    awkward.write("first", rows[::-1], delimiter=";")
    assert_comes_back(awkward)


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_round_trip_through_libreoffice(awkward, tmp_path):
    def convert(path, kind, folder, *options):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", *options, "--convert-to", kind, "--outdir", folder, *path]
        subprocess.run(command, check=True, capture_output=True, timeout=240)

    review = awkward.path("first").parent
    # Read as UTF-8, taking whatever looks like a date, a number or a formula for one.
    guessing = "--infilter=CSV:44,34,76,1,,1033,false,true,false,false,false,0,true"
    convert([awkward.path("first"), awkward.path("second")], "xlsx", review, guessing)
    awkward.path("second").unlink()
    convert([awkward.path("first", ".xlsx")], "csv:Text - txt - csv (StarCalc):59,34,76", review)
    awkward.path("first", ".xlsx").unlink()
    assert "007" not in awkward.path("first").read_text(encoding="utf-8")
    assert_comes_back(awkward)


def test_a_correction_whose_point_a_spreadsheet_drops_still_stands(meet):
    meet.both("bea", "correct", correct_e="8.833", correct_total="14.133")
    meet.sheets()
    meet.type("first", "bea", correct_e="8833", correct_total="14133", note="opened in Germany")
    assert meet.settled().labels["bea"].score.total == 14.133


def test_a_workbook_beside_the_sheet_is_read_and_never_written(meet):
    meet.type("first", "bea", verdict="accept")
    save_as_workbook(meet, "first", cho={"verdict": "correct", "correct_attempt": 2}, bea={"note": "sure"})
    saved = meet.path("first", ".xlsx").read_bytes()
    meet.type("second", "cho", verdict="correct", correct_attempt="2")
    meet.type("second", "bea", verdict="accept")
    assert {clip_id: label.score for clip_id, label in meet.settled().labels.items()} == {"bea": BEA, "cho": CHO_2}
    meet.clips.append(clip("new", 30))
    assert "first.xlsx lacks 1 new or changed row" in meet.sheets().warnings[0]
    assert (meet.row("first", "cho")["correct_attempt"], meet.row("first", "bea")["note"]) == ("2", "sure")
    assert meet.path("first", ".xlsx").read_bytes() == saved


def test_whichever_copy_is_edited_last_stands(meet):
    save_as_workbook(meet, "first", ana={"verdict": "accept"})
    meet.sheets()
    save_as_workbook(meet, "first", bea={"verdict": "accept"})
    meet.type("first", "ana", verdict="reject")
    meet.sheets()
    assert [row["verdict"] for row in meet.rows("first")][:2] == ["reject", "accept"]
    save_as_workbook(meet, "first", bea={"verdict": "reject"})
    meet.sheets()
    assert meet.row("first", "bea")["verdict"] == "reject"


def test_copies_that_were_both_edited_must_agree(meet):
    save_as_workbook(meet, "first", ana={"verdict": "accept"})
    meet.type("first", "ana", verdict="reject")
    [refusal] = meet.merge().failures
    assert "'reject' in first.csv and 'accept' in first.xlsx" in refusal.reason


def test_a_stale_answer_in_a_workbook_does_not_return(meet):
    save_as_workbook(meet, "first", cho={"verdict": "correct", "correct_attempt": 2})
    meet.revise(CHO_2, d=5.7, e=8.9)
    for _ in range(2):
        meet.sheets()
        assert meet.row("first", "cho")["state"] == "stale"
    save_as_workbook(meet, "first", cho={"verdict": "correct", "correct_attempt": 2})
    meet.sheets()
    assert meet.row("first", "cho")["state"] == "answered"


def test_a_record_restored_from_a_backup_takes_later_answers_from_the_sheets(meet):
    backup = meet.path("record", ".jsonl").read_bytes()
    meet.type("first", "bea", verdict="accept")
    meet.sheets()
    save_as_workbook(meet, "first")
    meet.write("first", [row | {"verdict": "accept"} for row in meet.rows("first") if row["clip_id"] == "ana"])
    meet.path("record", ".jsonl").write_bytes(backup)
    meet.sheets()
    assert [row["verdict"] for row in meet.rows("first")][:3] == ["accept", "accept", ""]


def test_resolutions_may_come_in_a_workbook(meet):
    meet.type("first", "bea", verdict="accept")
    meet.type("second", "bea", verdict="reject")
    meet.merge()
    save_as_workbook(meet, "conflicts", bea={"resolution": "first"})
    assert set(meet.settled().labels) == {"bea"}
