"""Tables of several apparatus."""

import pytest

from tests.annotation.books.made_books import brief

ANA = [
    "ALDER Ana VT 5.0 9.1 14.1 verified",
    "ALDER Ana UB 6.2 8.433 14.633 verified",
    "ALDER Ana BB 5.5 7.966 0.1 13.366 verified",
    "ALDER Ana FX 5.4 8.033 13.433 verified",
]
LEGEND = "\n\n\nLegend:\nVault | Uneven Bars | Balance Beam | Floor Exercise"
LAYOUTS = {
    "D and total above E and penalty": """
        Rank | Name | NOC | | | Score | | Score | | Score | | Score | Total
        1 | ALDER Ana | BRA | D | 5.000 | 14.100 | 6.200 | 14.633 | 5.500 | 13.366 | 5.400 | 13.433 | 55.532
          |           |     | E | 9.100 |        | 8.433 |        | 7.966 | -0.1   | 8.033 |        |""",
    "the same, told by the header": """
        Rank | Name | D | Total | D | Total | D | Total | D | Total | Total
             |      | E | Pen.  | E | Pen.  | E | Pen.  | E | Pen.  |
           |           | 5.0   | 14.100 | 6.2   | 14.633 | 5.5   | 13.366 | 5.4   | 13.433 |
        ~1 | ALDER Ana |       |        |       |        |       |        |       |        | 55.532
        ~  |           | 9.100 | 0.000  | 8.433 | 0.000  | 7.966 | 0.100  | 8.033 | 0.000  |""",
    "a labelled line for each part": """
        Rank | Num | Name |  |  |  |  |  | AA
        |  | Gym |  |  |  |  |  |
        1 | 8 | ALDER Ana | Diff:  | 5.000  | 6.200  | 5.500  | 5.400  |
          |   | Oak Hill  | Exec:  | 9.100  | 8.433  | 7.966  | 8.033  |
          |   |           | ND:    | __.___ | __.___ | -0.100 | __.___ |
          |   |           | Final: | 14.100 | 14.633 | 13.366 | 13.433 | 55.532
          |   |           | Place: | 1      | 3T     | 2      | 4T     | 1""",
    "total above D / E": """
        Rank | Name |  |  |  |  |  | AA
        1 | ALDER Ana | Final: | 14.100      | 14.633      | 13.366      | 13.433      | 55.532
          |           | D/E:   | 5.0 / 9.100 | 6.2 / 8.433 | 5.5 / 7.966 | 5.4 / 8.033 |
          |           | ND:    |             |             | -0.1        |             |""",
    "all on one line": """
        Rank | Name | E | D | Total | E | D | Total | E | D | Pen | Total | E | D | Total | AA
        1|ALDER Ana|9.100|5.0|14.100|8.433|6.2|14.633|7.966|5.5|0.1|13.366|8.033|5.4|13.433|55.532""",
    "a line for each apparatus": """
        Rank | Name | Apparatus | D | E | Pen | Total
        1 | ALDER Ana |             |     |       |     | 55.532
          |           | Vault       | 5.0 | 9.100 |     | 14.100
          |           | Uneven Bars | 6.2 | 8.433 |     | 14.633
          |           | Beam        | 5.5 | 7.966 | 0.1 | 13.366
          |           | Floor       | 5.4 | 8.033 |     | 13.433""",
    "total above labelled parts": """
        Rank | Name | Vault | Bars | Beam | Floor | Total
        1 | ALDER Ana | 14.100   | 14.633   | 13.366    | 13.433   | 55.532
          |           | D: 5.0   | D: 6.2   | D: 5.5    | D: 5.4   |
          |           | E: 9.100 | E: 8.433 | E: 7.966  | E: 8.033 |
          |           |          |          | Pen: 0.1  |          |""",
}


@pytest.mark.parametrize("align", ["left", "centre", "right"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_all_around_block(read, layout, align):
    rows = read("Women's All-Around Final" + LAYOUTS[layout] + LEGEND, align=align)
    assert brief(rows) == ANA
    assert {row.stage for row in rows} == {"aa_final"}


def test_the_olympic_order_alone_is_a_guess(read):
    rows = read("Women's All-Around Final" + LAYOUTS["all on one line"])
    assert brief(rows) == [row.replace("verified", "partial") for row in ANA]
    assert all("Olympic order" in row.note for row in rows)


def test_headings_overrule_the_olympic_order(read):
    rows = read(
        "Name | Boden | Balken | Sprung | Stufenbarren | Gesamt\nALDER Ana | 13,10 | 12,20 | 14,30 | 11,40 | 51,00"
    )
    assert brief(rows, "apparatus total discipline") == [
        "FX 13.1 women",
        "BB 12.2 women",
        "VT 14.3 women",
        "UB 11.4 women",
    ]


def test_a_sparse_team_table(read):
    rows = read("""
        Men's Team Final
        Rank | Bib | Name | Total | | | | | |
        1 |     | CHN - China | 178.000 | 29.100 | 29.200 | 30.300 | 31.400 | 28.500 | 29.500
          | 101 | ASH Abe     | 30.533  |        | 14.733 | 15.800 |        |        |
          | 102 | BOX Ben     | 14.400  | 14.400 |        |        |        |        |
          | 103 | COX Carl    | 47.166  |        |        |        | 16.216 | 15.950 | 15.000
    """)
    assert brief(rows, "stage bib country apparatus total") == [
        "team_final 101 CHN PH 14.733",
        "team_final 101 CHN SR 15.8",
        "team_final 102 CHN FX 14.4",
        "team_final 103 CHN VT 16.216",
        "team_final 103 CHN PB 15.95",
        "team_final 103 CHN HB 15.0",
    ]


def test_four_of_the_mens_six_columns_are_not_taken_for_the_womens(read):
    rows = read("Men\nName | | | | | Total\nASH Abe | 13.100 | 12.200 | 14.300 | 11.400 | 51.000")
    assert brief(rows, "apparatus total") == ["13.1", "12.2", "14.3", "11.4"]


def test_a_legend_that_runs_backwards_does_not_turn_the_columns(read):
    legend = "\n\n\nLegend:\nFloor Exercise | Balance Beam | Uneven Bars | Vault"
    assert brief(read(LAYOUTS["all on one line"] + legend)) == ANA


def test_prelims_and_finals_are_two_days_even_with_equal_scores(read):
    rows = read("""
        Meet Results - Floor
        Rank | Name      |        | Prelims | Finals | Total
        1    | Ana Alder | Final: | 14.550  | 14.550 | 29.100
             |           | D:     | 5.500   | 5.500  |
             |           | E:     | 9.050   | 9.050  |
    """)
    assert brief(rows, "stage day apparatus total status") == ["1 FX 14.55 verified", "2 FX 14.55 verified"]


def test_two_days_of_ten_point_scores_are_not_d_and_e(read):
    rows = read(
        "Beam\nName | Day 1 | Day 2 | Total\nAna Alder | 9.500 | 9.625 | 19.125\nBea Birch | 7.100 | 8.025 | 15.125"
    )
    assert brief(rows, "day d total") == ["1 9.5", "2 9.625", "1 7.1", "2 8.025"]


RHYTHMIC = {
    "since 2022": """Rank | Name | DB | DA | A | E | Pen | Total
        1 | ALDER Ana | 11.200 | 6.900 | 8.250 | 8.200 | 0.05 | 34.500""",
    "with D as well": """Rank | Name | DB | DA | D | E | A | Pen | Total
        1 | ALDER Ana | 11.2 | 6.9 | 18.100 | 8.200 | 8.250 | -0.05 | 34.500""",
    "stacked": """Rank | Name | | Score
        1 | ALDER Ana | DB  | 11.200
          |           | DA  | 6.900
          |           | A   | 8.250
          |           | E   | 8.200
          |           | Pen | -0.050
          |           | Total | 34.500""",
}


@pytest.mark.parametrize("layout", RHYTHMIC)
def test_rhythmic_parts_fold_into_d_and_e(read, layout):
    assert brief(read("Hoop Final\n" + RHYTHMIC[layout])) == ["ALDER Ana HOOP 18.1 16.45 0.05 34.5 verified"]


def test_a_rhythmic_all_around(read):
    rows = read("""
        Rank | Name | | DB | DA | A | E | Pen | Score | Total
           |           | Hoop   | 11.2 | 6.9 | 8.250 | 8.200 |      | 34.550 |
           |           | Ball   | 10.0 | 6.0 | 8.100 | 8.000 | 0.30 | 31.800 |
        ~1 | ALDER Ana |        |      |     |       |       |      |        | 126.350
        ~  |           | Clubs  | 9.5  | 5.5 | 8.000 | 8.000 |      | 31.000 |
           |           | Ribbon | 9.0  | 5.0 | 7.500 | 7.500 |      | 29.000 |
    """)
    assert brief(rows, "athlete apparatus total status") == [
        "ALDER Ana HOOP 34.55 verified",
        "ALDER Ana BALL 31.8 verified",
        "ALDER Ana CLUBS 31.0 verified",
        "ALDER Ana RIBBON 29.0 verified",
    ]


def test_four_unheaded_rhythmic_columns_are_not_artistic_apparatus(read):
    line = " | ".join(f"{d} | 8.250 | {d + 8.25:.3f}" for d in (14.1, 13.2, 12.3, 11.4))
    rows = read(f"Name{' | D | E | Total' * 4}\nALDER Ana | {line}")
    assert brief(rows, "apparatus d") == ["14.1", "13.2", "12.3", "11.4"]


def test_rhythmic_until_2021(read):
    rows = read("Ribbon\nRank | Name | D | E | Pen | Total\n1 | ALDER Ana | 15.100 | 8.450 | 0.05 | 23.500")
    assert brief(rows) == ["ALDER Ana RIBBON 15.1 8.45 0.05 23.5 verified"]


def test_columns_in_order_of_rotation_name_no_apparatus(read):
    rotations = " | ".join(f"Rotation {number}" for number in range(1, 5))
    rows = read(f"Women\nName | {rotations} | Total\nAna Alder | 14.100 | 14.633 | 13.466 | 13.433 | 55.632")
    assert [row.apparatus for row in rows] == [""] * 4


@pytest.mark.parametrize("layout", ["a labelled line for each part", "all on one line"])
def test_a_misprint_in_the_only_block_is_kept_and_shifts_no_column(read, layout):
    rows = read(LAYOUTS[layout].replace("14.633", "14.933") + LEGEND)
    assert brief(rows) == [ANA[0], "ALDER Ana UB 6.2 8.433 14.933 mismatch", *ANA[2:]]


@pytest.mark.parametrize(
    ("title", "headings", "numbers", "expected"),
    [
        ("", "D | A | E", "8.9 | 9.4 | 9.325 | 18.475", "rhythmic-2005 9.15 9.325 D=8.9 A=9.4"),
        ("", "D1 | D2 | A | E", "9.0 | 9.2 | 9.4 | 9.3 | 27.800", "rhythmic-2009 9.1 18.7 D1=9 D2=9.2 A=9.4 E=9.3"),
        ("12 May 2010", "D | A | E", "9.1 | 9.4 | 9.3 | 27.800", "rhythmic-2009 9.1 18.7 A=9.4 E=9.3"),
        ("12 May 2023", "D | A | E", "9.1 | 9.4 | 9.3 | 27.800", "rhythmic 9.1 18.7 A=9.4 E=9.3"),
        (
            "",
            "D1/D2 | D3/D4 | EA | ET | E",
            "4.5 | 8.2 | 0.6 | 1.1 | 8.3 | 21.000",
            "rhythmic-2013 12.7 8.3 DB=4.5 DA=8.2",
        ),
    ],
)
def test_each_rhythmic_era_is_told_by_its_sum_and_its_date(read, title, headings, numbers, expected):
    rows = read(f"Rope {title}\nRank | Name | {headings} | Total\n1 | Ana Alder | {numbers}")
    assert brief(rows, "apparatus status rule d e parts") == [f"ROPE verified {expected}"]


def test_rhythmic_groups_by_their_members_or_their_country(read):
    members = """
        Free Hand
        Rank | Name                  | D   | A     | E     | Score  | D   | A     | E     | Score  | Total
        1    | Alder, Birch, Cedar,  | 3.1 | 6.900 | 5.000 | 15.000 | 3.5 | 6.100 | 5.200 | 14.800 | 29.800
             | Damson, Elm           |     |       |       |        |     |       |       |        |
    """
    name = "Alder, Birch, Cedar, Damson, Elm"
    assert brief(read(members), "athlete apparatus attempt e") == [
        f"{name} FREE_HAND 1 11.9",
        f"{name} FREE_HAND 2 11.3",
    ]
    lines = "\n".join(f"| {name} | | | |" for name in ("Ana Alder", "Bea Birch", "Cleo Cedar"))
    country = f"5 Hoops\nRank | Team | D | A | E | Total\n1 | Bulgaria | 19.5 | 8.400 | 7.900 | 35.800\n{lines}"
    assert brief(read(country), "athlete apparatus status") == ["Bulgaria HOOP verified"]
