from datetime import time, timedelta

import openpyxl
import pytest

from aqa_pipeline.base.clip_lists import ListedClip, read_clip_list
from aqa_pipeline.base.errors import AqaError


def times_in(path, *spans, apparatus="VT"):
    lines = [["clip_id", "start", "end", "apparatus"], *([f"c{n}", *span, apparatus] for n, span in enumerate(spans))]
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for line in lines:
            workbook.active.append(line)
        workbook.save(path)
    else:
        path.write_text("\n".join(",".join(line) for line in lines))
    return [(clip.start, clip.end) for row in read_clip_list(path) if (clip := row.parse(ListedClip))]


@pytest.mark.parametrize(
    ("name", "spans", "seconds"),
    [
        ("typed.csv", [("00:01:00", "00:13:00")], [(60, 780)]),
        ("us.csv", [("12:00:04 AM", "12:00:10 AM"), ("01:02:03 AM", "1:02:09 am")], [(4, 10), (3723, 3729)]),
        ("us.csv", [("01:30:00 AM", "01:38:00 AM"), ("01:10:00 PM", "01:15:00 PM")], [(90, 98), (790, 795)]),
        ("german.csv", [("01:30:00", "01:38:00")], [(90, 98)]),
        ("excel.csv", [("1:30", "1:38"), ("23:55", "24:03:00")], [(90, 98), (1435, 1443)]),
        (
            "a.xlsx",
            [(time(1, 30), time(1, 38)), (time(23, 58), timedelta(hours=24, minutes=5))],
            [(90, 98), (1438, 1445)],
        ),
        ("a.xlsx", [(time(0, 1, 30, 500000), time(1, 38))], [(90.5, 98)]),
        ("a.xlsx", [(time(1, 30), time(1, 38)), (time(1, 40), time(1, 40, 7))], [(5400, 5880), (6000, 6007)]),
    ],
)
def test_times_mean_what_was_typed_before_a_spreadsheet_saved_them(tmp_path, name, spans, seconds):
    assert times_in(tmp_path / name, *spans) == seconds


def test_times_that_could_be_either_are_refused(tmp_path):
    with pytest.raises(AqaError, match="01:30:00 may mean 1:30"):
        times_in(tmp_path / "a.xlsx", (time(1, 30), time(1, 35)))


def test_long_clips_of_a_sport_of_the_users_own_stay_long(tmp_path):
    assert times_in(tmp_path / "a.csv", ("00:10:00", "00:30:00"), apparatus="suturing") == [(600, 1800)]
