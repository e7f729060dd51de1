from datetime import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from aqa_pipeline import AqaError
from aqa_pipeline.base import limits
from aqa_pipeline.base.clip_lists import ListedClip, read_clip_list
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.tables import read_rows, write_rows
from aqa_pipeline.base.values import clean_text

EXPECTED = [
    ListedClip(clip_id="007", start=1.5, end=90, athlete="Pérez, José"),
    ListedClip(clip_id="3E5", start=100, end=110.25, athlete="NA"),
]


def clips_in(path):
    return [row.parse(ListedClip) for row in read_clip_list(path)]


@pytest.mark.parametrize(
    "text",
    [
        'clip_id,start,end,athlete\n007,1.5,90,"Pérez, José"\n3E5,100,110.25,NA',
        "\ufeffsep=;\r\nClip ID;START;End;Athlete\r\n007;1,5;1:30;Pérez, José\r\n3E5;100;110,25;NA\r\n",
        "Day 2\n\n\tend\tstart\tclip-id\tathlete\n\t90\t1.5\t007\tPérez,\u00a0José\n\t\t\n\t110.25\t100\t3E5\tNA",
        'clip_id, start, end, athlete,,\r007, 1.5, 90, "Pe\u0301rez, José" ,,\rclip_id, start, end, athlete,,\r'
        "3E5, 100, 110.25, NA\0",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    (tmp_path / "clips.csv").write_bytes(text.encode())
    assert clips_in(tmp_path / "clips.csv") == EXPECTED


def test_a_workbook_reads_like_its_csv(tmp_path):
    workbook = Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Clips")
    for row in [["Finals"], [], ["Clip ID", "Start", "End", "Athlete"], ["007", 1.5, time(0, 1, 30), "Pérez, José"]]:
        sheet.append(row)
    sheet.append(["3E5", 100, 110.25, "NA"])
    workbook.save(tmp_path / "clips.XLSX")
    assert clips_in(tmp_path / "clips.XLSX") == EXPECTED


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.csv", b"clip_id,start,end\na,1,5,9,5", "row 2: there are more cells than headings"),
        ("a.csv", b'clip_id,start,end,athlete\na,1,5,"Ann\nb,6,9,Bea', "row 2: a quote is not closed"),
        ("a.csv", b"clip_id,start,end,Start\n", "two columns are named start"),
        ("a.csv", b"clip_id,begin,end\n", "no column named start"),
        ("a.csv", b"clip_id,start,end\n\xe9,1,2", "line 2: the text is not UTF-8"),
        ("a.xlsx", b"clip_id,start,end", "not a readable XLSX"),
    ],
)
def test_an_ambiguous_file_names_the_cause(tmp_path, name, contents, cause):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(AqaError, match=cause):
        clips_in(tmp_path / name)


TEXTS = st.text("ab é=+-@'\",;\t\n|0", max_size=8).map(clean_text)


@given(st.lists(st.fixed_dictionaries({"first": TEXTS.filter(bool), "second": TEXTS}), max_size=5), st.booleans())
def test_text_comes_back_as_it_was(tmp_path_factory, rows, for_excel):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_rows(path, ["first", "second"], rows, for_excel=for_excel)
    assert [row.cells for row in read_rows(path, ["first"])] == rows


def test_text_is_never_written_as_a_formula(tmp_path):
    write_rows(tmp_path / "a.csv", ["a", "b", "c"], [{"a": "=1+1", "b": "-Hv3", "c": -0.3}])
    assert (tmp_path / "a.csv").read_text() == "a,b,c\n'=1+1,'-Hv3,-0.3\n"


def test_a_workbook_past_the_row_limit_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    workbook = Workbook()
    for line in (["total"], [1], [2]):
        workbook.active.append(line)
    workbook.active["A9"].number_format = "0.0"  # formatting alone is no row
    workbook.save(tmp_path / "a.xlsx")
    monkeypatch.setattr(limits, "TABLE_ROWS", 3)
    assert len(read_rows(tmp_path / "a.xlsx", ["total"])) == 2
    monkeypatch.setattr(limits, "TABLE_ROWS", 2)
    monkeypatch.delattr("openpyxl.reader.excel.ExcelReader")
    with pytest.raises(AqaError, match="past the limit of 2 rows"):
        read_rows(tmp_path / "a.xlsx", ["total"])


def test_a_score_split_by_its_decimal_comma_is_refused_though_only_an_empty_cell_is_surplus(tmp_path):
    (tmp_path / "a.csv").write_text("athlete,total,d,e\nALDER Ada,13,5,,\nBIRCH Bea,14,6,8\n")
    split, whole = read_rows(tmp_path / "a.csv", ["total"])
    assert whole.parse(Score).total == 14
    with pytest.raises(AqaError, match=r"row 2.*decimal comma"):
        split.parse(Score)
