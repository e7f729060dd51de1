"""Rhythmic tables whose apparatus or names are unlike an artistic table's."""

import pytest

from tests.annotation.books.made_books import brief

TWO_COLUMNS = """
    Rhythmic Gymnastics Spring Cup
          |           | {}  |      |      |       | Ball |      |      |
    Place | Name      | D   | A    | E    | Total | D    | A    | E    | Total
    1     | Ana Alder | 3.6 | 7.65 | 7.60 | 18.85 | 4.7  | 7.35 | 7.10 | 19.15
    2     | Bea Ball  | 3.5 | 7.50 | 7.40 | 18.40 | 4.0  | 7.05 | 6.10 | 17.15
"""


@pytest.mark.parametrize("heading", ["WA", "Floor", "Corpo Libero", "Free Hand"])
def test_free_hand_by_its_other_names(read, heading):
    rows = read(TWO_COLUMNS.format(heading))
    assert brief(rows, "apparatus status") == ["FREE_HAND verified", "BALL verified"] * 2


def test_a_column_under_an_unknown_word_does_not_take_its_neighbours_apparatus(read):
    assert [row.apparatus for row in read(TWO_COLUMNS.format("Libero"))] == ["", "BALL"] * 2


def test_an_abbreviation_among_the_apparatus_of_lines(read):
    rows = read("""
        Pos. | Gimnasta    | Aparato | DB  | DA  | A    | E    | Nota
        1    | GARCIA Sol  | ML      | 4,2 | 0,0 | 7,10 | 7,35 | 18,65
             |             | Cuerda  | 3,9 | 2,1 | 6,90 | 6,70 | 19,60
        2    | PEREZ Cinta | ML      | 3,8 | 0,0 | 6,80 | 7,05 | 17,65
             |             | Pelota  | 3,1 | 1,8 | 6,45 | 6,40 | 17,75
    """)
    assert brief(rows, "athlete apparatus") == [
        "GARCIA Sol FREE_HAND",
        "GARCIA Sol ROPE",
        "PEREZ Cinta FREE_HAND",
        "PEREZ Cinta BALL",
    ]


@pytest.mark.parametrize(
    ("first", "group"),
    [
        ("ITA - Italy", "Italy ITA"),
        ("Czech Republic", "Czech Republic"),
        ("FIR Fay", "FIR Fay, ALDER Ana, BIRCH Bea, CEDAR Cleo, ELM Eva"),
    ],
)
def test_a_group_over_its_members(read, first, group):
    members = "".join(f"| {name} | | | |\n" for name in ("ALDER Ana", "BIRCH Bea", "CEDAR Cleo", "ELM Eva"))
    head = "Group Final - 5 Hoops\nRank | Name | D | A | E | Total\n"
    rows = read(f"{head}1 | {first} | 17.6 | 8.65 | 8.60 | 34.85\n{members}")
    assert brief(rows, "athlete country apparatus") == [f"{group} HOOP"]
