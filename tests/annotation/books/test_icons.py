"""Tables whose apparatus no word names."""

import pytest

from aqa_pipeline.annotation.books.pdf.icons import write_icons
from aqa_pipeline.annotation.books.pdf.reader import read_pdf
from tests.annotation.books.made_books import OTHER_SCORES, UNTITLED, brief, reading_of, write_book

GRID = """
    Women's All-Around
    {icons}
    Rank | Name      | Score  | Score  | Score  | Score  | Total
    1    | ALDER Ana | 14.100 | 13.200 | 12.300 | 11.400 | 51.000
    2    | BIRCH Bea | 13.150 | 12.250 | 11.350 | 10.450 | 47.200
"""


@pytest.mark.parametrize(("icon", "apparatus"), [("BB", "BB"), ("FX", "FX"), ("VT", "VT"), ("star", ""), ("blot", "")])
def test_only_a_known_pictogram_names_the_apparatus(read, icon, apparatus):
    assert {row.apparatus for row in read(f"@{icon}{UNTITLED}")} == {apparatus}


def test_an_icon_over_a_pages_second_column_does_not_name_the_first(read):
    rows = read("""
        | | | @BB | |
        1 | Ana Alder | 14.100 | 1 | Cleo Cedar | 13.300
        2 | Bea Birch | 13.150 | 2 | Eva Elm    | 12.850
        3 | Fay Fir   | 13.050 | 3 | Gail Gum   | 12.750
        4 | Hana Haw  | 13.000 | 4 | Ida Ivy    | 12.650
    """)
    assert brief(rows[:2], "athlete apparatus") == ["Ana Alder", "Bea Birch"]


def test_each_table_has_its_own_icon_and_no_id_depends_on_it(read):
    rows = read(f"@BB{UNTITLED}@star{OTHER_SCORES}")
    assert brief(rows[::4], "apparatus discipline status note") == [
        "BB women verified apparatus from the icon",
        "verified",
    ]
    assert brief(rows, "score_id") == brief(read(UNTITLED + OTHER_SCORES), "score_id")


@pytest.mark.parametrize(
    "page",
    [
        f"Men\n@BB{UNTITLED}",
        f"@BB | @star | @star{UNTITLED}",
        f"@BB{UNTITLED}GAW007100_73I",
    ],
)
def test_an_icon_in_doubt_names_nothing(read, page):
    assert {row.apparatus for row in read(page)} == {""}


@pytest.mark.parametrize("code", ["GAW007100_73I 1.0", "GARW1APUB-------------FNL---------_73I"])
def test_a_reports_code(read, code):
    assert {row.apparatus for row in read(UNTITLED + code)} == {"UB"}


@pytest.mark.parametrize(
    ("icons", "apparatus"),
    [("@VT | @star | @BB | @FX", ["VT", "UB", "BB", "FX"]), ("@FX | @VT | @star | @BB", ["FX", "VT", "", "BB"])],
)
def test_icons_overrule_the_olympic_order(read, icons, apparatus):
    assert [row.apparatus for row in read(GRID.format(icons=f"| | {icons} |"))[:4]] == apparatus


def test_the_icons_are_within_the_box_of_the_headings(read):
    row = read(GRID.format(icons="| | @VT | @star | @BB | @FX |"))[0]
    top, bottom = map(float, row.heading_box.split()[1::2])
    assert bottom - top > 30  # a line of words is 9 high


def test_an_unknown_icon_is_named_once_for_every_page_and_book(tmp_path):
    book = write_book(tmp_path / "book.pdf", f"@star{UNTITLED}", f"@blot{UNTITLED}", f"Men\n| @star{OTHER_SCORES}")
    other = write_book(tmp_path / "other.pdf", f"Women\n| | @star{UNTITLED}", size=8)
    star, blot = write_icons([reading_of(book).unknown_icons, reading_of(other).unknown_icons], tmp_path / "icons")
    assert {path.name for path in (tmp_path / "icons").iterdir()} == {f"{star}.png", f"{blot}.png"}
    *_, reading = read_pdf(book, icons={star: "FX"})
    assert [row.likely_apparatus for row in reading.rows[::4]] == ["FX", "", "FX"]
    assert list(reading.unknown_icons) == [blot]
    *_, reading = read_pdf(other, icons={star: "BB"})
    assert {row.likely_apparatus for row in reading.rows} == {"BB"}


def test_rhythmic_icons(read):
    header = "Rank | Name | D | A | E | Score | D | A | E | Score"
    scores = "1 | Ana Alder | 5.7 | 7.600 | 7.250 | 20.550 | 6.0 | 7.100 | 5.850 | 18.950"
    rows = read(f"| | | @HOOP | | | | @BALL | |\n{header}\n{scores}")
    assert brief(rows, "apparatus status") == ["HOOP verified", "BALL verified"]
    assert {row.apparatus for row in read(f"@BALL{UNTITLED}")} == {""}
