"""Two vaults and their average, in the ways that books print them."""

import pytest

from tests.annotation.books.made_books import brief, reading_of, write_book

HEADER = "Rank | Name | NOC | D | E | Pen | Score | Average"
LAYOUTS = {
    "second on a nameless line": f"""
        {HEADER}
        1 | ALDER Ana | BRA | 5.6 | 9.500 |     | 15.100 | 14.950
          |           |     | 5.4 | 9.400 |     | 14.800 |
        2 | BIRCH Bea | USA | 5.0 | 9.100 | 0.3 | 13.800 | 13.700
          |           |     | 4.6 | 9.000 |     | 13.600 |""",
    "both under the name": """
        Rank | Name | NOC | D | E | Pen | Total
        1 | ALDER Ana | BRA |     |       |     | 14.950
          | Vault 1   |     | 5.6 | 9.500 |     | 15.100
          | Vault 2   |     | 5.4 | 9.400 |     | 14.800
        2 | BIRCH Bea | USA |     |       |     | 13.700
          | Vault 1   |     | 5.0 | 9.100 | 0.3 | 13.800
          | Vault 2   |     | 4.6 | 9.000 |     | 13.600""",
    "average below": """
        Rank | Name | NOC | D | E | Pen | Total
        1 | ALDER Ana | BRA | 5.6 | 9.500 |     | 15.100
          |           |     | 5.4 | 9.400 |     | 14.800
          |           |     |     |       |     | 14.950
        2 | BIRCH Bea | USA | 5.0 | 9.100 | 0.3 | 13.800
          |           |     | 4.6 | 9.000 |     | 13.600
          | Average   |     |     |       |     | 13.700""",
    "name between them": f"""
        {HEADER}
           |           |     | 5.6 | 9.500 |     | 15.100 |
        ~1 | ALDER Ana | BRA |     |       |     |        | 14.950
        ~  |           |     | 5.4 | 9.400 |     | 14.800 |
           |           |     | 5.0 | 9.100 | 0.3 | 13.800 |
        ~2 | BIRCH Bea | USA |     |       |     |        | 13.700
        ~  |           |     | 4.6 | 9.000 |     | 13.600 |""",
    "name wrapped over both": f"""
        {HEADER}
        1 | ALDER     | BRA | 5.6 | 9.500 |     | 15.100 | 14.950
          | Ana       |     | 5.4 | 9.400 |     | 14.800 |
        2 | BIRCH Bea | USA | 5.0 | 9.100 | 0.3 | 13.800 | 13.700
          |           |     | 4.6 | 9.000 |     | 13.600 |""",
    "name wrapped around the rank": f"""
        {HEADER}
           | ALDER     |     | 5.6 | 9.500 |     | 15.100 |
        ~1 |           | BRA |     |       |     |        | 14.950
        ~  | Ana       |     | 5.4 | 9.400 |     | 14.800 |
           |           |     | 5.0 | 9.100 | 0.3 | 13.800 |
        ~2 | BIRCH Bea | USA |     |       |     |        | 13.700
        ~  |           |     | 4.6 | 9.000 |     | 13.600 |""",
    "name on both": f"""
        {HEADER}
        1 | ALDER Ana | BRA | 5.6 | 9.500 |     | 15.100 | 14.950
        1 | ALDER Ana | BRA | 5.4 | 9.400 |     | 14.800 | 14.950
        2 | BIRCH Bea | USA | 5.0 | 9.100 | 0.3 | 13.800 | 13.700
        2 | BIRCH Bea | USA | 4.6 | 9.000 |     | 13.600 | 13.700""",
    "one line": """
        Rank | Name | D | E | Pen | Score 1 | D | E | Pen | Score 2 | Total
        1 | ALDER Ana | 5.6 | 9.500 |     | 15.100 | 5.4 | 9.400 | | 14.800 | 14.950
        2 | BIRCH Bea | 5.0 | 9.100 | 0.3 | 13.800 | 4.6 | 9.000 | | 13.600 | 13.700""",
}
VAULTS = [
    "ALDER Ana VT 1 5.6 9.5 15.1 verified",
    "ALDER Ana VT 2 5.4 9.4 14.8 verified",
    "BIRCH Bea VT 1 5.0 9.1 0.3 13.8 verified",
    "BIRCH Bea VT 2 4.6 9.0 13.6 verified",
]


@pytest.mark.parametrize("title", ["Vault Final\n", "Final\n"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_vaults_are_two_rows_and_their_average_none(read, title, layout):
    assert brief(read(title + LAYOUTS[layout])) == VAULTS


@pytest.mark.parametrize(
    ("layout", "cut"), [("second on a nameless line", 4), *(("both under the name", n) for n in (5, 6))]
)
@pytest.mark.parametrize("repeats_header", [True, False])
def test_a_page_break_within_an_athlete(read, layout, cut, repeats_header):
    lines = LAYOUTS[layout].strip().splitlines()
    first, second = ["Vault Final", *lines[:cut]], ["Vault Final", lines[0]] * repeats_header + lines[cut:]
    assert brief(read("\n".join(first), "\n".join(second), like=LAYOUTS[layout])) == VAULTS


def test_totals_only(read):
    rows = read("""
        Vault Final
        Rank | Name      | VT1    | VT2    | Total
        1    | ALDER Ana | 15.100 | 14.800 | 14.950
        2    | BIRCH Bea | 13.800 | 13.600 | 13.700
    """)
    assert brief(rows, "attempt total") == ["1 15.1", "2 14.8", "1 13.8", "2 13.6"]


@pytest.mark.parametrize("title", ["Vault Final", "@VT"])
def test_a_lone_total_on_vault_may_be_an_average_and_only_its_page_is_named(tmp_path, title):
    page = f"{title}\nRank | Name | Total\n1 | ALDER Ana | 14.950\n2 | BIRCH Bea | 13.700"
    reading = reading_of(write_book(tmp_path / "book.pdf", page))
    assert (reading.rows, reading.unread_pages) == ([], [1])


def test_two_vaults_in_one_cell(read):
    rows = read("""
        Rank | Name       | D           | E           | Pen   | Total
        1    | ALDER Ana  | 5.400/5.000 | 8.600/9.100 | /-0.3 | 13.900
        2    | BIRCH Bea  | 4.600/4.200 | 8.500/8.100 | 0.3   | 12.550
        3    | CEDAR Cleo | 4.600       | 7.900       |       | 12.500
    """)
    assert brief(rows, "apparatus attempt d total status") == [
        "VT 1 5.4 14.0 partial",
        "VT 2 5.0 13.8 partial",
        "VT 1 4.6 partial",  # the penalty may be either's
        "VT 2 4.2 partial",
        "VT 4.6 12.5 verified",
    ]


def test_where_only_the_average_is_printed_it_is_not_the_first_vaults_total(read):
    rows = read("""
        Event Results - Vault
        Rank | Name      | Diff  | Exec  | ND   | Score
        1    | Ana Alder | 5.000 | 9.400 |      | 13.900
             |           | 4.800 | 8.900 | -0.3 |
        2    | Bea Birch | 4.600 | 9.000 |      | 13.600
    """)
    assert brief(rows) == [
        "Ana Alder VT 1 5.0 9.4 14.4 partial",
        "Ana Alder VT 2 4.8 8.9 0.3 13.4 partial",
        "Bea Birch VT 4.6 9.0 13.6 verified",
    ]
