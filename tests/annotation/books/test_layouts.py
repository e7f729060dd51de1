"""Made-up books in the layouts of benchmarks/layouts."""

import pytest

from benchmarks.layouts.books import LAYOUTS, make_book, verdicts
from tests.annotation.books.made_books import rows_of, write_book


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_routine_is_read_or_at_least_none_is_wrongly_verified(tmp_path, name):
    answers = make_book(tmp_path / "book.pdf", LAYOUTS[name], f"{name} 2")
    allowed = {"right", "missed", "doubted"} if "falls_short" in LAYOUTS[name] else {"right"}
    assert [found for found in verdicts(answers, rows_of(tmp_path / "book.pdf")) if found[0] not in allowed] == []


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        pytest.param("dutch-two-lines", 100, id="a year in a club's name begins no column"),
        pytest.param("all-around-sums-only", 100, id="a specialist's sums are sums too"),
        pytest.param("athletes-under-each-apparatus-of-a-duel", 5, id="points of 1 and 2 are no attempts"),
        pytest.param("total-first-then-a-line-per-apparatus", 7, id="a club on a page of one athlete"),
        pytest.param("age-groups-below-one-another", 6, id="a sequel on a page without a title"),
        pytest.param("score-points-duel", 200, id="a total is no E score"),
        pytest.param("score-points-duel", 600, id="nor is a total under 10"),
        pytest.param("spanish-labelled-lines", 403, id="a stack takes no penalty from the next"),
        pytest.param("club-first-without-headings", 300, id="a text with a year is no name"),
        pytest.param("spaced-ideographs", 204, id="a page whose digits PDFium drops"),
        pytest.param("name-above-the-ranked-line", 500, id="a Sol in the first row is no title"),
        pytest.param("club-above-name", 501, id="a Sol in the last row is no title"),
    ],
)
def test_rare_draws_are_read_in_full(tmp_path, name, seed):
    answers = make_book(tmp_path / "book.pdf", LAYOUTS[name], f"{name} {seed}")
    assert [found for found in verdicts(answers, rows_of(tmp_path / "book.pdf")) if found[0] != "right"] == []


def test_headings_that_stand_a_column_astray_verify_nothing(tmp_path):
    make_book(tmp_path / "book.pdf", LAYOUTS["equation"], "equation 301")
    assert [row.status for row in rows_of(tmp_path / "book.pdf")] == ["partial"] * 3


def test_a_subtotal_is_not_verified_where_the_sum_goes_on(tmp_path):
    make_book(tmp_path / "book.pdf", LAYOUTS["bonus-and-subtotal"], "bonus-and-subtotal 601")
    notes = {row.total: row.note for row in rows_of(tmp_path / "book.pdf") if row.status != "verified"}
    assert notes.keys() == {15.4, 14.833, 13.966, 12.4}
    assert "15.500" in notes[15.4]


def test_a_title_is_told_from_a_name_in_the_same_column(tmp_path):
    page = """
        Poutre
        Rank | Name       | D     | E     | Total
        1    | ALDER      | 5.900 | 8.266 | 14.166
             | Anastasia  |       |       |
        2    | BIRCH      | 5.400 | 7.833 | 13.233
             | Bea        |       |       |
             | Sol Rouge  |       |       |
        1    | CEDAR      | 5.800 | 7.866 | 13.666
             | Cleo       |       |       |
        2    | DAMSON     | 5.100 | 8.000 | 13.100
             | Dora       |       |       |
    """
    rows = rows_of(write_book(tmp_path / "book.pdf", page))
    assert {row.athlete: row.apparatus for row in rows} == {
        "ALDER Anastasia": "BB",
        "BIRCH Bea": "BB",
        "CEDAR Cleo": "FX",
        "DAMSON Dora": "FX",
    }
