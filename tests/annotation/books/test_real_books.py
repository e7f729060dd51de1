"""Short real books. benchmarks/books.py reads them all."""

import pytest

from benchmarks.books import judge, judge_listed, read_table
from tests.annotation.books.made_books import brief, rows_of


def test_jordyn_wieber(real_data):
    rows = brief(rows_of(real_data / "books" / "0jqn1vxdhls.pdf"), "athlete bib apparatus d e total status")
    assert "Jordyn Wieber 8 VT 6.5 9.6 16.1 verified" in rows


def test_the_reports_code_names_an_icon_that_is_not_known(real_data):
    rows = rows_of(real_data / "books" / "hp2PJMAJqyA.pdf")
    assert {(row.page, row.apparatus) for row in rows} == {(1, "FX"), (2, "PH"), (3, "SR"), (4, "VT"), (5, "UB")}
    assert brief([row for row in rows if row.bib == "719"], "athlete attempt total") == [
        "HONG Un Jong 1 15.666",
        "HONG Un Jong 2 15.6",
    ]


@pytest.mark.parametrize(
    ("book", "routines"),
    [
        ("asian-championships-2023-wag-bb-qual.pdf", 50),  # digits in private-use code points
        ("cottbus-world-cup-2023-mag-vt-qual.pdf", 80),  # decimal commas, vaults across page breaks
        ("euros-2022-wag-team-final.pdf", 96),  # doubled glyphs, a legend that runs backwards
        ("Xqra-PqzhD4.pdf", 96),  # a soft hyphen for the minus, sparse teams
        ("VuaiQO1Hio4.pdf", 16),  # Chinese
        ("CkNz9ZIQmZI.pdf", 128),  # a web page: wrapped names, team totals
        ("sEgELazFtxQ.pdf", 36),  # 'Diff' is the gap to the leader
        ("5X85zLeLmks.pdf", 176),  # routines printed twice
        ("qBlozVQ7NOc.pdf", 36),  # only icons name the apparatus
        ("olympics-2021-mag-vt-final-tiebreak.pdf", 0),
        ("olympics-2024-wag-aa-final-startlist.pdf", 0),
    ],
)
def test_every_listed_row_is_right(real_data, book, routines):
    rows = rows_of(real_data / "books" / book)
    truths = [truth for truth in read_table(real_data / "books" / "truth.csv") if truth["file"] == book]
    assert [truth for truth in truths if judge(truth, rows) != "right"] == []
    assert len(rows) == routines


def test_the_books_that_were_misread(real_data):
    truths = read_table(real_data / "misread" / "expected.csv")
    for book in read_table(real_data / "misread" / "faults.tsv", "\t"):
        rows = [row for row in rows_of(real_data / "misread" / book["file"]) if row.status != "no_score"]
        found = judge_listed([truth for truth in truths if truth["file"] == book["file"]], rows)
        assert (len(rows), found["right"]) == (int(book["routines"]), found.total()), book["file"]
