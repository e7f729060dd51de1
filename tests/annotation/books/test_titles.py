"""Apparatus, rounds and names, from what stands around the scores."""

import pytest

from tests.annotation.books.made_books import FLOOR_FINAL, ONE_CHANGED, OTHER_SCORES, UNTITLED, brief

HEADER, *ROWS = UNTITLED.strip().splitlines()


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Men's and Women's Championships\nJunior Women\nQualification - Beam", "qualification women junior BB"),
        ("World Cup Final\nMen's Rings Qualification for the Apparatus Finals", "qualification men SR"),
        ("Team Final\nUneven Parallel Bars", "team_final women UB"),
        ("Championships - Day 2\nWomen / SR\nEvent Results - Floor", "2 women senior FX"),
        ("Ball State University\nFinal Results\nWomen", "women"),
        ("Gerätefinale Männer\nBarren", "apparatus_final men PB"),
        ("Final masculina\nParalelas", "apparatus_final men PB"),
        ("Finale GAF\nPoutre", "apparatus_final women BB"),
    ],
)
def test_titles(read, title, expected):
    assert set(brief(read(title + UNTITLED), "stage day discipline age_group apparatus")) == {expected}


def test_a_legend_on_a_later_page_names_the_icon(read):
    first, second = (f"Qualification\n{HEADER}\n" + "\n".join(rows) for rows in (ROWS[:2], ROWS[2:]))
    assert {row.apparatus for row in read(first, second, "Legend:\nD Difficulty | Balance Beam")} == {"BB"}


def test_the_next_tables_legend_does_not(read):
    rows = read("Qualification" + UNTITLED, "Qualification" + OTHER_SCORES + "\n\nLegend:\nBalance Beam")
    assert [row.apparatus for row in rows] == [""] * 4 + ["BB"] * 4


def test_several_tables_on_a_page_and_a_title_left_on_the_page_before(read):
    rows = read(f"Women\nBeam Final{UNTITLED}\nFloor Final\n" + "\n".join(ROWS) + "\n\nBars Final", UNTITLED)
    assert brief(rows[::4], "stage apparatus page") == [
        "apparatus_final BB 1",
        "apparatus_final FX 1",
        "apparatus_final UB 2",
    ]


def test_a_routine_in_two_reports_is_one_row_with_all_that_either_says(read):
    totals = "Floor Results\nRank | Name | Total\n1 | Ana Alder | 14.166\n2 | Bea Birch | 14.133"
    assert brief(read(totals, FLOOR_FINAL), "stage bib d page")[:2] == [
        "apparatus_final 311 5.9 2",
        "apparatus_final 391 6.9 2",
    ]


def test_two_stages_are_two_rows_and_so_are_two_unnamed_rounds(read):
    assert len({row.score_id for row in read(FLOOR_FINAL, FLOOR_FINAL.replace("Final", "Qualification"))}) == 8
    rows = read("Floor" + UNTITLED, "Floor" + OTHER_SCORES)
    assert len({row.score_id for row in rows if row.status == "verified"}) == 8


@pytest.mark.parametrize("pages", [(FLOOR_FINAL, "REVISED" + ONE_CHANGED), ("REVISED" + ONE_CHANGED, FLOOR_FINAL)])
def test_a_revised_score_replaces_the_original_under_its_id(read, pages):
    rows = read(*pages)
    assert (len(rows), rows[2].total, rows[2].status) == (4, 13.666, "verified")
    assert rows[2].score_id == read(FLOOR_FINAL)[2].score_id


def test_a_change_that_is_not_marked_is_left_to_a_person(read):
    rows = read(FLOOR_FINAL, ONE_CHANGED)
    assert [row.status for row in rows] == ["verified", "verified", "mismatch", "verified"]
    assert "13.766" in rows[2].note and "13.666" in rows[2].note


def test_namesakes_are_two_athletes(read):
    rows = read(FLOOR_FINAL.replace("CEDAR Cleo", "BIRCH Bea"))
    assert len({row.score_id for row in rows if row.status == "verified"}) == 4


def test_names_that_wrap_split_or_lack_a_rank(read):
    rows = read("""
        Beam
        Rank | Gymnast | D | E | Total
           | Ana Alder (BRA)  | 5.4 | 8.266 | 13.666
           | Bea Birch-       |     |       |
        ~2 |                  | 5.2 | 8.100 | 13.300
        ~  | Bramble (USA)    |     |       |
           | Cleo Cedar* (GBR) | 5.0 | 8.300 | 13.300
        4  | Dora van Damson (NED) | 4.8 | 8.033 | 12.833
    """)
    assert brief(rows, "athlete country") == [
        "Ana Alder BRA",
        "Bea Birch-Bramble USA",
        "Cleo Cedar GBR",
        "Dora van Damson NED",
    ]
    rows = read("""
        Beam
        Pl. | Surname | First name | Born | Club | D | E | Total
        1 | BALL  | Ana | 2004 | Oak Hill | 5.4 | 8.266 | 13.666
        2 | BIRCH | Bea | 2005 | Elm Park | 5.2 | 8.100 | 13.300
    """)
    assert brief(rows, "bib athlete country apparatus") == ["BALL Ana BB", "BIRCH Bea BB"]


def test_a_title_with_two_rounds_is_partial_until_the_stage_is_named(read):
    row = read("All-Around Final & Apparatus Qualification\nBeam" + UNTITLED)[0]
    assert (row.stage, row.status) == (None, "partial") and "qualification and a final" in row.note
    assert (row.with_stage_named().status, row.with_stage_named().note) == ("verified", "")


TWO_LISTS = """
    {}
    Pos | Name       | Club     | D   | E     | Total
    {}  | Ana Alder  | Oak Hill | 3.0 | 9.100 | 12.100
    {}  | Bea Birch  | Elm Park | 2.4 | 9.050 | 11.450
        | {}         |          |     |       |
    {}  | Cleo Cedar | Oak Hill | 3.3 | 8.100 | 11.400
    {}  | Dora Beam  | Elm Park | 2.7 | 7.950 | 10.650
"""


@pytest.mark.parametrize(
    ("subheading", "ranks", "apparatus"),
    [
        ("Beam", ("", ""), "BB"),
        ("Regional Grade Bronze Floor", (1, 2), "FX"),
        ("Otters Seals Whales Floor", (1, 2), ""),
    ],
)
def test_a_list_does_not_go_on_under_another_apparatus(read, subheading, ranks, apparatus):
    rows = read(TWO_LISTS.format("Women's Vault", *ranks, subheading, *ranks))
    assert [(row.athlete, row.apparatus) for row in rows[1:]] == [
        ("Bea Birch", "VT"),
        ("Cleo Cedar", apparatus),
        ("Dora Beam", apparatus),
    ]


def test_surnames_that_are_apparatus(read):
    rows = read("""
        Rang | Nom    | Prénom | Saut   | Barres | Poutre | Sol    | Total
        1    | BARRE  | Sol    | 13,250 | 12,100 | 11,950 | 12,600 | 49,900
        2    | CHEVAL | Zoé    | 13,050 | 11,700 | 11,200 | 12,450 | 48,400
        3    | PETIT  | Inès   | 12,750 | 11,000 | 12,100 | 11,050 | 46,900
    """)
    assert [(row.athlete, row.apparatus) for row in rows[::5]] == [
        ("BARRE Sol", "VT"),
        ("CHEVAL Zoé", "UB"),
        ("PETIT Inès", "BB"),
    ]
