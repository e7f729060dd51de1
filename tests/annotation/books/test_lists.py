"""Tables of one apparatus."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.annotation.books.made_books import FLOOR_FINAL, brief, reading_of, rows_of, write_book


def test_a_list_gives_every_field(read):
    rows = read(FLOOR_FINAL)
    assert brief(rows, "stage discipline bib athlete country apparatus d e penalty total status page") == [
        "apparatus_final women 311 ALDER Ana BRA FX 5.9 8.266 14.166 verified 1",
        "apparatus_final women 391 BIRCH Bea USA FX 6.9 7.833 0.6 14.133 verified 1",
        "apparatus_final women 393 CEDAR Cleo USA FX 5.9 7.866 13.766 verified 1",
        "apparatus_final women 082 DAMSON Dora FIN FX 5.8 8.0 0.1 13.7 verified 1",
    ]


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_any_order_and_style_of_columns_reads_the_same(tmp_path_factory, seed):
    chance = random.Random(seed)
    point, minus = chance.choice(".,"), chance.choice(["", "-"])
    headings = chance.choice([("D", "E"), ("D Score", "E Score"), ("Diff", "Exec"), ("A", "B"), ("D-Note", "E-Note")])
    who, what = chance.sample(["Bib", "Name", "NOC"], 3), chance.sample([*headings, "Pen."], 3)
    columns = chance.choice(
        [["Rank", *who, *what, "Total"], [*who, *what, "Total", "Rank"], ["Rank", *who, "Total", *what]]
    )
    lines, expected = ["Balance Beam", " | ".join(columns)], []
    for rank in range(1, chance.randint(2, 10)):
        d, e, penalty = (
            chance.randint(30, 69) / 10,
            int(chance.randint(150, 280) / 0.03) / 1000,
            chance.choice([0, 0, 0.1, 0.3]),
        )
        name, bib, total = (
            f"{'ABCDEFGHI'[rank - 1]}LD{'ER' * chance.randint(1, 5)} Ana",
            chance.randint(1, 99) * 10 + rank,
            round(d + e - penalty, 3),
        )
        numbers = {
            headings[0]: f"{d:.1f}",
            headings[1]: f"{e:.3f}",
            "Total": f"{total:.3f}",
            "Pen.": f"{minus}{penalty}" if penalty else "",
        }
        cells = {"Rank": rank, "Bib": bib, "Name": name, "NOC": "GBR"} | {
            key: text.replace(".", point) for key, text in numbers.items()
        }
        lines.append(" | ".join(str(cells[column]) for column in columns))
        expected.append((str(bib), name, "GBR", "BB", d, e, penalty or None, total, "verified"))
    style = {
        "align": chance.choice(["left", "right", "centre"]),
        "font": chance.choice(["Helvetica", "Times-Roman", "Courier"]),
        "size": chance.randint(7, 12),
        "gap": chance.randint(10, 35),
    }
    rows = rows_of(write_book(tmp_path_factory.mktemp("book") / "book.pdf", "\n".join(lines), **style))
    assert [
        (r.bib, r.athlete, r.country, r.apparatus, r.d, r.e, r.penalty, r.total, r.status) for r in rows
    ] == expected


def test_headings_say_which_is_d_even_where_it_is_the_higher(read):
    rows = read("""
        Uneven Bars
        Rank | Name      | E     | D     | Total
        1    | ALDER Ana | 5.200 | 6.500 | 11.700
        2    | BIRCH Bea | 4.900 | 6.100 | 11.000
    """)
    assert brief(rows) == ["ALDER Ana UB 6.5 5.2 11.7 verified", "BIRCH Bea UB 6.1 4.9 11.0 verified"]


def test_without_headings_d_is_never_verified(read):
    page = "Beam\n1 | ALDER Ana | {} | 5.4 | {}\n2 | BIRCH Bea | {} | 5.0 | {}"
    assert brief(read(page.format("8.266", "13.666", "7.933", "12.933"))) == [
        "ALDER Ana BB 5.4 8.266 13.666 partial",
        "BIRCH Bea BB 5.0 7.933 12.933 partial",
    ]
    assert brief(read(page.format("8.2", "13.600", "7.9", "12.900"))) == [
        "ALDER Ana BB 13.6 partial",
        "BIRCH Bea BB 12.9 partial",
    ]


def test_rows_that_do_not_add_up_or_hold_no_score_are_kept_as_such(read):
    rows = read(
        FLOOR_FINAL
        + """5 | 401 | ELM Eva  | ITA | 5.500 | 7.900 | -0.1 | 13.100
             6 | 402 | FIR Fay  | ITA | 5.100 |       |      | 12.100
             7 | 403 | GUM Gail | ITA | 0.000 | 0.000 |      | 0.000
               | 404 | HAW Hana | ITA |       |       |      | DNS"""
    )
    assert brief(rows[4:]) == [
        "ELM Eva FX 5.5 7.9 0.1 13.1 mismatch",
        "FIR Fay FX 5.1 12.1 partial",
        "GUM Gail FX no_score",
        "HAW Hana FX no_score",
    ]


def test_a_lone_extra_is_a_bonus_or_a_penalty_as_the_sum_says(read):
    rows = read("""
        Men's Parallel Bars
        Rank | Name     | D   | E     | Pen | Bonus | Total
        1    | ASH Abe  | 7.0 | 9.467 |     | 0.20  | 16.667
        2    | BOX Ben  | 6.4 | 8.833 | 0.3 | 0.10  | 15.033
        3    | COX Carl | 6.2 | 8.633 | 0.3 |       | 14.533
    """)
    assert [(row.penalty, row.bonus, row.status) for row in rows] == [
        (None, 0.2, "verified"),
        (0.3, 0.1, "verified"),
        (0.3, None, "verified"),
    ]


def test_the_total_is_the_one_after_penalties_and_they_add_up(read):
    rows = read("""
        Floor
        Rank | Name      | D   | E     | Score  | Line | Time | Total
        1    | ALDER Ana | 5.4 | 8.966 | 14.366 |      |      | 14.366
        2    | BIRCH Bea | 5.0 | 8.733 | 13.733 | 0.3  | 0.1  | 13.333
    """)
    assert brief(rows) == ["ALDER Ana FX 5.4 8.966 14.366 verified", "BIRCH Bea FX 5.0 8.733 0.4 13.333 verified"]


def test_diff_after_the_total_is_the_gap_to_the_leader(read):
    rows = read("""
        Beam Results
        Rank | Name       | Total  | Diff
        1    | ALDER Ana  | 14.200 |
        2    | BIRCH Bea  | 9.100  | 5.100
        3    | CEDAR Cleo | 8.900  | 5.300
    """)
    assert brief(rows) == ["ALDER Ana BB 14.2 partial", "BIRCH Bea BB 9.1 partial", "CEDAR Cleo BB 8.9 partial"]


def test_judges_marks_are_neither_routines_nor_e_scores(read):
    rows = read("""
        Gymnast Name | 1    | 2    | 3    | 4    | ND   | AVG
        Ana Alder    | 9.75 | 9.75 | 9.80 | 9.80 |      | 9.7750
        Bea Birch    | 9.70 | 9.70 | 9.70 | 9.75 | 0.10 | 9.6000
        Vault Score: |      |      |      |      |      | 19.3750
        Ana Alder    | 9.90 | 9.85 | 9.85 | 9.90 |      | 9.8750
        Cleo Cedar   | 9.90 | 9.90 | 9.90 | 9.90 |      | 9.9000
        Beam Score:  |      |      |      |      |      | 19.7750
    """)
    assert brief(rows) == [
        "Ana Alder VT 9.775 partial",
        "Bea Birch VT 0.1 9.6 partial",
        "Ana Alder BB 9.875 partial",
        "Cleo Cedar BB 9.9 partial",
    ]


def test_tables_side_by_side(read):
    rows = read("""
        | Beam      |     |       |        |      | Floor     |     |       |
        Rank | Name | D | E | Total | Rank | Name | D | E | Total
        1 | ALDER Ana | 5.4 | 8.266 | 13.666 | 1 | BIRCH Bea | 5.2 | 8.100 | 13.300
        2 | BIRCH Bea | 5.0 | 7.933 | 12.933 | 2 | ALDER Ana | 4.8 | 8.033 | 12.833
    """)
    assert brief(rows, "athlete apparatus total") == [
        "ALDER Ana BB 13.666",
        "BIRCH Bea BB 12.933",
        "BIRCH Bea FX 13.3",
        "ALDER Ana FX 12.833",
    ]


@pytest.mark.parametrize("title", ["Start List", "Tie-Break Report", "List of Qualifiers"])
def test_reports_that_only_quote_scores_give_none(tmp_path, title):
    reading = reading_of(write_book(tmp_path / "book.pdf", title + FLOOR_FINAL))
    assert (reading.rows, reading.unread_pages) == ([], [])


def test_a_page_of_scores_that_gives_no_row_is_named(tmp_path):
    puzzle = "Beam\n13.200 | 12.100 | 11.050\n12.950 | 13.333 | 10.100"
    assert reading_of(write_book(tmp_path / "book.pdf", FLOOR_FINAL, puzzle)).unread_pages == [2]


def test_a_teams_sums_are_no_routine_and_its_name_no_athletes(read):
    rows = read("""
        Team Final - Beam
        Rank | Name      | D    | E      | Total
        1    | Brazil    | 10.9 | 16.533 | 27.433
             | Ana Alder | 5.6  | 8.500  | 14.100
             | Bea Birch | 5.3  | 8.033  | 13.333
        2    | Italy     | 10.0 | 16.500 | 26.500
             | Eva Elm   | 5.0  | 8.500  | 13.500
             | Fay Fir   | 5.0  | 8.000  | 13.000
    """)
    assert brief(rows, "athlete total") == ["Ana Alder 14.1", "Bea Birch 13.333", "Eva Elm 13.5", "Fay Fir 13.0"]


def test_sums_over_two_apparatus_are_no_routine(read):
    assert not read(
        "Name | Total D | Total E | Total\nAbe Ash | 10.6 | 17.500 | 28.100\nBen Box | 10.3 | 16.033 | 26.333"
    )


def test_a_bib_under_the_name(read):
    block = "{} | {} | D | {}\n| Oak Hill | E | {}\n| {} | T | {}"
    blocks = [(1, "ALDER Ana", 5.4, 8.266, 604, 13.666), (2, "BIRCH Bea", 5.0, 7.933, 611, 12.933)]
    rows = read("Beam\nPlace | Name | |\n" + "\n".join(block.format(*values) for values in blocks))
    assert brief(rows, "bib athlete total") == ["604 ALDER Ana 13.666", "611 BIRCH Bea 12.933"]


def test_a_club_beside_the_second_vault_is_not_the_end_of_the_name(read):
    rows = read("""
        Vault Final
        Rank | Name      | Vault | D   | E     | Score
        1    | ALDER Ana | 1     | 5.6 | 9.500 | 15.100
             | Oak Hill  | 2     | 5.4 | 9.400 | 14.800
        2    | BIRCH Bea | 1     | 5.0 | 9.100 | 14.100
             | Elm Park  | 2     | 4.6 | 9.000 | 13.600
    """)
    assert brief(rows, "athlete attempt") == ["ALDER Ana 1", "ALDER Ana 2", "BIRCH Bea 1", "BIRCH Bea 2"]


def test_the_next_title_is_not_the_end_of_the_last_name(read):
    assert read(FLOOR_FINAL + "| | Official Results | | | | |")[3].athlete == "DAMSON Dora"


def test_a_spreadsheets_whole_numbers(read):
    rows = read("""
        Beam
        Rank | Name       | D   | E    | ND | Total
        1    | Ana Alder  | 5   | 8.5  | 0  | 13.5
        2    | Bea Birch  | 5.3 | 8    | 1  | 12.3
        3    | Cleo Cedar | 4.3 | 7.95 | 0  | 12.25
        4    | Eva Elm    | 4.3 | 7.7  | 0  | 12
    """)
    assert brief(rows, "d e penalty total status") == [
        "5.0 8.5 13.5 verified",
        "5.3 8.0 1.0 12.3 verified",
        "4.3 7.95 12.25 verified",
        "4.3 7.7 12.0 verified",
    ]


def test_a_deduction_in_place_of_e(read):
    rows = read("Floor\nName | D | E | Total\nAna Alder | 5.6 | 1.500 | 14.100\nBea Birch | 5.0 | 1.950 | 13.050")
    assert brief(rows) == ["Ana Alder FX 5.6 8.5 14.1 partial", "Bea Birch FX 5.0 8.05 13.05 partial"]


def test_under_unknown_headings_the_name_is_the_column_that_does_not_repeat(read):
    rows = read("""
        Sija | Seura    | Voimistelija | D   | E     | Yht
        1    | Oak Hill | Ana Alder    | 5.6 | 8.500 | 14.100
        2    | Oak Hill | Bea Birch    | 5.3 | 8.033 | 13.333
    """)
    assert brief(rows, "athlete d status") == ["Ana Alder 5.6 verified", "Bea Birch 5.3 verified"]


def test_a_wrapped_name_may_end_beside_its_scores(read):
    wrapped = FLOOR_FINAL.replace("2    | 391 | BIRCH Bea ", "| | BIRCH-HAWTHORN | | | | |\n2 | 391 | Beatrice")
    assert brief(read(wrapped), "athlete") == ["ALDER Ana", "BIRCH-HAWTHORN Beatrice", "CEDAR Cleo", "DAMSON Dora"]


def test_a_page_that_begins_and_ends_between_a_name_and_its_club(read):
    rows = read("""
        Beam
        Rank | Name / Club | D   | E     | Total
             | Oak Hill    |     |       |
        5    | Ana Alder   | 5.9 | 8.266 | 14.166
             | Elm Park    |     |       |
        6    | Bea Birch   | 5.2 | 7.833 | 13.033
             | Oak Hill    |     |       |
        7    | Cleo Cedar  | 5.0 | 7.866 | 12.866
             | Elm Park    |     |       |
        8    | Dora Damson | 4.8 | 7.500 | 12.300
    """)
    assert brief(rows, "athlete") == ["Ana Alder", "Bea Birch", "Cleo Cedar", "Dora Damson"]


def test_one_score_too_many_puts_all_of_an_athletes_in_doubt(read):
    rows = read("""
        Rank | Name      | Apparatus | D   | E     | Total
        1    | Ana Alder | Vault     | 5.0 | 9.166 | 14.166
             |           | Beam      | 5.2 | 7.833 | 13.033
             |           | Vault     | 4.6 | 8.866 | 13.466
             |           | Beam      | 4.8 | 7.500 | 12.300
        3    | Bea Birch | Vault     | 4.2 | 8.700 | 12.900
             |           | Beam      | 4.4 | 7.033 | 11.433
    """)
    assert brief(rows, "athlete status") == ["Ana Alder partial"] * 4 + ["Bea Birch verified"] * 2


def test_two_athletes_d_scores_are_no_sum(read):
    rows = read("""
        Floor
        Rank | Name        | D    | Total
        1    | Ana Alder   | 6.20 | 15.45
        2    | Bea Birch   | 6.10 | 14.40
        3    | Cleo Cedar  | 5.70 | 12.30
    """)
    assert brief(rows, "d total") == ["6.2 15.45", "6.1 14.4", "5.7 12.3"]


@pytest.mark.parametrize("totals", ["13.5 12.9 12.1", "13.55 13 12.1", "14 13 12", "13.56667 12.93333 12.1"])
def test_totals_alone_with_any_number_of_decimals(read, totals):
    page = "Beam\nRank | Name | Total\n1 | Ana Alder | {}\n2 | Bea Birch | {}\n3 | Cleo Cedar | {}"
    assert [row.total for row in read(page.format(*totals.split()))] == list(map(float, totals.split()))


def test_a_record_under_the_list_is_not_verified(read):
    rows = read(FLOOR_FINAL + "| | Record: IVY Ida | USA | 6.000 | 8.900 | | 14.900")
    assert [row.status for row in rows] == ["verified"] * 4 + ["partial"]


def test_stand_ins_for_names_are_not_verified(read):
    rows = read("Floor\nName | D | E | Total\nGymnast A | 6.0 | 9.3 | 15.3\nGymnast B | 5.8 | 9.5 | 15.3")
    assert [row.status for row in rows] == ["partial", "partial"]


@pytest.mark.parametrize("title", ["Example:", "Sample calculation"])
def test_a_worked_example_is_no_routine(read, title):
    example = title + "\nName | D | E | Total\nGymnast A | 6.0 | 9.3 | 15.3\nGymnast B | 5.8 | 9.5 | 15.3"
    assert len(read(example, "Example Cup" + FLOOR_FINAL)) == 4


@pytest.mark.parametrize(
    ("page", "sport"),
    [
        ("Trampoline\nRank | Name | D | E | Total\n1 | Ana Alder | 6.0 | 8.100 | 14.100", "trampoline"),
        ("Balance\nRank | Name | E | A | D | Total\n1 | Ana Alder | 17.600 | 8.800 | 1.20 | 27.600", "another sport"),
    ],
)
def test_a_sport_without_a_rule_gives_no_rows_and_is_named(tmp_path, page, sport):
    reading = reading_of(write_book(tmp_path / "book.pdf", page))
    assert (reading.rows, reading.other_sports, reading.unread_pages) == ([], {sport: [1]}, [])


def test_a_meet_of_two_sports_keeps_its_gymnastics(read):
    assert len(read("Gymnastics and Trampoline Cup" + FLOOR_FINAL)) == 4


def test_only_a_whole_book_of_low_totals_is_out_of_ten(read):
    low = "Beam\nRank | Name | Total\n1 | Eva Elm | 9.775\n2 | Fay Fir | 9.600"
    assert {row.rule for row in read(low)} == {"artistic-10"}
    assert {row.rule for row in read(low, low.replace("Beam", "Floor").replace("9.7", "12.7"))} == {"artistic"}
