import pytest

from tests.annotation.matching.meet import BOOK, bib, caption, clip, match, outcome, score, vault


@pytest.mark.parametrize(
    "rows",
    [
        ["LINDQVIST Ida"],
        ["106 Ida Lindqvist SWE"],
        ["IDA|LINDQVIST"],
        ["Ida", "LINDQVIST"],
        ["SWELINDQVIST Ida"],
        ["LINDQVISTIda"],
        ["L1NDQVIST lda"],
        ["Ida LINDQV"],
        ["LlNDQVIST Ida"],
        ["Women's Balance Beam Final", "Ida Lindqvist (Sweden) Rk. 3"],
        ["LINDQVIST Ida", "Cuatfcatlon Score: 13.533"],
    ],
)
def test_names_as_captions_and_ocr_give_them(rows):
    assert outcome(clip(20), caption(20, 23, *rows)) == ["ida"]


@pytest.mark.parametrize(
    "rows",
    [
        ["LINDQVIST Karin"],
        ["Karin", "LINDQVIST"],
        ["K. LINDQVIST"],
        ["LINDQVIST Idalina"],
        ["1 LINDQVIST Ida 12.033", "2 ROSSI Noor 11.900"],
        ["SWE LINDQVIST Ida", "ITA ROSSI Noor", "NGR OKAFOR Nadia"],
        ["SCHÄFER"],
        ["LINDQVIST Ida|JPN"],
        ["NEXT: LINDQVIST Ida"],
        ["Coming up", "LINDQVIST Ida"],
        ["LINDQVIST Ida", "UP NEXT"],
        ["Leader|LINDQVIST Ida|12.033"],
        ["STANDINGS", "1 LINDQVIST Ida"],
        ["1 TANAKA Mei 14.466", "2 ABREU Ana 13.733", "3 LINDQVIST Ida 12.033"],
        ["1 OKAFOR Nadia 14.466", "2 PETROVA Hana 13.733", "3 LINDQVIST Ida 12.033"],
        ["LINDQVIST Ida", "TANAKA Mei"],
        ["LINDQVIST Ida|12.033", "TANAKA Mei"],
    ],
)
@pytest.mark.parametrize("first", [20, 31])
def test_captions_that_do_not_name_the_athlete_in_the_picture(rows, first):
    assert outcome(clip(20), caption(first, first + 3, *rows))[0] in ("unmatched", "ambiguous")


def test_the_next_athlete_under_the_current_one():
    assert outcome(clip(20), caption(20, 23, "LINDQVIST Ida", "Next: TANAKA Mei")) == ["ida"]


def test_a_table_does_not_stand_against_a_bib():
    table = caption(21, 25, "1 TANAKA Mei 14.466", "2 SCHÄFER Lea 12.966", "3 LINDQVIST Ida 12.033")
    assert outcome(clip(20, bib("412")), table) == ["ana"]


def test_a_name_between_two_clips_belongs_to_the_one_it_introduces():
    assert outcome(clip(20), clip(36), caption(33, 35.5, "TANAKA Mei")) == ["unmatched", "mei"]


def test_a_name_at_the_end_of_a_clip_may_be_the_next_athletes():
    assert outcome(clip(20), caption(28.5, 30, "TANAKA Mei")) == ["ambiguous"]
    assert outcome(clip(20, bib("412")), caption(28.5, 30, "TANAKA Mei")) == ["ana"]


def test_a_name_left_over_from_the_clip_before_is_not_enough():
    assert outcome(clip(20), clip(30), caption(22, 32, "TANAKA Mei")) == ["mei", "ambiguous"]


def test_a_name_shown_again_over_the_next_routine_takes_nothing_from_either():
    shown = clip(20), caption(20, 23, "TANAKA Mei"), clip(40, bib("412")), caption(40, 42, "TANAKA Mei")
    assert outcome(*shown) == ["mei", "ana"]


def test_a_score_at_the_far_end_of_the_row_belongs_to_the_name():
    name, total = caption(19, 22, "TANAKA Mei|14.466")
    assert outcome(clip(20), [name, total._replace(left=1.55, right=1.7)]) == ["ambiguous"]


def test_a_result_belongs_to_the_clip_before_it_even_if_it_lingers():
    result = caption(31, 38, "TANAKA Mei|14.466")
    assert outcome(clip(20, bib("355")), clip(35), result)[0] == "mei"
    assert outcome(clip(20), clip(35), result)[1] == "ambiguous"
    assert outcome(clip(20), clip(35, bib("412")), result)[1] == "ana"


@pytest.mark.parametrize("result", [caption(30.5, 42, "TANAKA Mei"), caption(33, 42, "TANAKA Mei|14.486")])
def test_a_lingering_result_that_is_misread_does_not_name_the_next_clip(result):
    assert outcome(clip(20), clip(40), result)[1] == "ambiguous"
    assert outcome(clip(20, bib("412")), clip(40), result)[1] == "mei"


def test_a_result_held_back_past_the_next_routine():
    late = caption(51, 54, "TANAKA Mei|14.466")
    assert outcome(clip(20, bib("355")), clip(40), late)[0] == "mei"
    assert outcome(clip(20, bib("355")), clip(40), late)[1] != "mei"
    assert outcome(clip(20, bib("355")), clip(40, bib("412")), late) == ["mei", "ana"]


def test_results_alone_are_not_trusted_in_a_broadcast_that_holds_them_back():
    shown = [clip(20, bib("355")), clip(40, bib("412")), caption(51, 54, "TANAKA Mei|14.466")]
    assert outcome(*shown, clip(60), clip(80), caption(91, 94, "LINDQVIST Ida|12.033"))[-1] != "ida"


def test_names_work_where_the_book_has_no_bibs():
    book = [row.model_copy(update={"bib": ""}) for row in BOOK]
    assert outcome(clip(20, bib("412")), caption(20, 23, "Mei Tanaka"), book=book) == ["mei"]
    assert outcome(clip(20, bib="412", athlete="mei tanaka"), book=book) == ["mei"]
    assert outcome(clip(20, bib="412"), caption(20, 23, "Mei Tanaka"), book=book) == ["mei"]


def test_namesakes_are_told_apart_by_country():
    book = [score("a", "1", "WANG Yan", 5, 7, country="CHN"), score("b", "2", "WANG Yan", 5, 8, country="SGP")]
    assert outcome(clip(20), caption(20, 23, "WANG Yan"), book=book) == ["ambiguous"]
    assert outcome(clip(20), caption(20, 23, "SGP|WANG Yan"), book=book) == ["b"]


def test_an_initial_that_fits_two_is_told_by_the_score_beside_it():
    book = [*BOOK, score("mio", "356", "TANAKA Mio", 5, 8, country="JPN")]
    assert outcome(clip(20), caption(20, 23, "M. TANAKA"), book=book) == ["ambiguous"]
    assert outcome(clip(20), caption(20, 23, "M. TANAKA", "Qualification 14.033"), book=book) == ["mei"]


def test_a_name_shown_again_must_lead_straight_into_the_second_vault():
    shown = vault(20), caption(20, 23, "ABREU Ana"), vault(40)
    assert outcome(*shown, caption(37, 39.5, "ABREU Ana")) == ["ana-v1", "ana-v2"]
    assert outcome(*shown, caption(35, 37, "ABREU Ana")) == ["ambiguous", "ambiguous"]


def test_chinese_names_are_read_in_either_script():
    book = [score("a", "1", "王妍", 5, 7), score("b", "2", "刘婷婷", 5, 8)]
    assert outcome(clip(20), caption(20, 23, "刘婷婷"), book=book) == ["b"]
    assert outcome(clip(20), caption(20, 23, "LIU Tingting"), book=book) == ["b"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["ROSSI Noor", "D 5.400|E 8.133|PEN -0.1|13.433"], (5.4, 8.133, 0.1, 13.433)),
        (["ROSSI Noor", "Execution|Difficulty|Total", "8.1|5.4|13.500"], (5.4, 8.1, None, 13.5)),
        (["ROSSI Noor 8,133 5,400 13,533"], (5.4, 8.133, None, 13.533)),
        (["ROSSI Noor|13.533"], (None, None, None, 13.533)),
        (["ROSSI Noor", "Qualification score 13.533"], (None, None, None, None)),
        (["ROSSI Noor", "Needs 13.533"], (None, None, None, None)),
        (["Vault 1 13.533|Vault 2 13.100"], (None, None, None, None)),
    ],
)
def test_the_score_shown_is_kept_without_a_book(rows, expected):
    [row] = match(clip(20), caption(32, 36, *rows), book=[])
    assert row.status == "unmatched"
    assert (row.caption_d, row.caption_e, row.caption_penalty, row.caption_total) == expected


@pytest.mark.parametrize(
    "rows", [["412|ITA|ROSSI Noor|13.533"], ["Women's Vault Final", "ROSSI Noor (ITA)", "D 5.4 E 8.133"]]
)
def test_without_a_book_the_name_is_taken_as_shown(rows):
    assert match(clip(20), caption(32, 36, *rows), book=[])[0].athlete == "ROSSI Noor"


def test_somebody_elses_or_an_earlier_score_is_not_kept():
    assert match(clip(20, bib("412")), caption(32, 36, "TANAKA Mei|14.466"))[0].caption_total is None
    assert match(clip(20), caption(19, 23, "ROSSI Noor|13.533"), book=[])[0].caption_total is None
