"""Athletes who are not in the book, and the book of another meet, which has the same bibs."""

import pytest

from tests.annotation.matching.meet import BOOK, bib, caption, clip, match, match_with_warnings, outcome, score, vault


@pytest.mark.parametrize(
    "shown",
    [
        caption(20, 23, "ITA|ROSSI Noor"),
        caption(20, 23, "ROSSI Noor (ITA)", "Qualification score 13.533"),
        caption(31, 34, "ROSSI Noor|13.533"),
    ],
)
def test_a_strangers_name_stands_against_a_bib(shown):
    [row], _ = match_with_warnings(clip(20, bib("412")), shown)
    assert (row.status, row.athlete, row.runners_up) == ("ambiguous", "", "ana")
    assert "ROSSI Noor" in row.reason
    [row], [warning] = match_with_warnings(clip(20, bib="412"), shown)
    assert row.score_id == "ana"
    assert "ROSSI Noor" in warning


@pytest.mark.parametrize(
    "shown",
    [
        caption(20, 23, "GLASGOW CHAMPIONSHIPS"),
        caption(12, 40, "USA Gymnastics Championships"),
        caption(20, 23, "BRA|A8REV Arna"),
        caption(20, 23, "Next: ROSSI Noor ITA"),
        caption(20, 23, "ITA|ROSSI Noor|13.533"),
        caption(31, 34, "АБРЭЙЮЖ Анночка|13.733"),
    ],
    ids=["a title", "a logo", "misread", "the next", "the last one's result", "her score in another script"],
)
def test_words_that_do_not_stand_against_a_bib(shown):
    assert outcome(clip(20, bib("412")), shown) == ["ana"]


@pytest.mark.parametrize("shown", [caption(16, 18, "TANAKA Mei"), caption(31, 34, "TANAKA Mei|14.466")])
def test_a_stranger_in_the_clip_stands_against_a_name_outside_it(shown):
    assert outcome(clip(20), caption(20, 23, "ITA|ROSSI Noor"), shown) != ["mei"]


def test_a_title_over_every_routine_is_no_name():
    starts = range(20, 220, 40)
    titles = [caption(start, start + 3, "USA Gymnastics Championships") for start in starts]
    assert outcome(clip(20, bib("412")), *map(clip, starts[1:]), *titles)[0] == "ana"


@pytest.mark.parametrize("names", [("ITA|ROSSI Noor", "NGR|OKAFOR Nadia"), ("SCHÄFER Lea", "SCHÄFER Eva")])
def test_bibs_that_captions_keep_contradicting_match_nothing(names):
    clips = clip(20, bib("412")), clip(60, bib("355")), clip(100, bib("777"))
    book = [row.model_copy(update={"bib": "777"}) if row.score_id == "ida" else row for row in BOOK]
    rows, [warning] = match_with_warnings(*clips, caption(20, 23, names[0]), caption(60, 63, names[1]), book=book)
    assert [row.status for row in rows] == ["ambiguous"] * 3
    assert "book is of this meet" in warning
    assert outcome(*clips, caption(20, 23, names[0]), book=book) == ["ambiguous", "mei", "ida"]


NAMESAKES = [
    score("li", "301", "LI Shijie", 5.8, 8.9, country="CHN"),
    score("silva", "435", "SILVA Amanda", 4.8, 8.9, country="BRA"),
    score("raisman", "412", "RAISMAN Alexandra", 6.3, 8.7, country="USA"),
    score("petrov", "520", "PETROV Daniel", 5.0, 8.0, country="BUL"),
    score("birch", "89", "BIRCH Bea", 5.9, 8.0, country="GBR"),
]


@pytest.mark.parametrize(
    ("name", "near"),
    [
        ("CHN|LI Shijia", "li"),
        ("BRA|SILVA A.", "silva"),
        ("BRA|SILVA", "silva"),
        ("ALY RAISMAN USA", "raisman"),
        ("BUL|PETROVA Daniela", "petrov"),
    ],
)
def test_a_name_that_could_be_a_namesakes_needs_a_second_clue(name, near):
    [hers] = [row for row in NAMESAKES if row.score_id == near]
    shown = caption(20, 23, name)
    [row] = match(clip(20), shown, book=NAMESAKES)
    assert (row.status, row.runners_up.split()[0]) == ("ambiguous", near)
    assert row.caption_picture
    assert outcome(clip(20, bib(hers.bib)), shown, book=NAMESAKES) == [near]
    assert outcome(clip(20), shown, caption(40, 43, f"{name}|{hers.total:.3f}"), book=NAMESAKES) == [near]
    assert outcome(clip(20), shown, caption(40, 43, f"{name}|12.345"), book=NAMESAKES) != [near]


def test_a_bib_that_is_not_in_the_book_stands_against_a_name():
    assert outcome(clip(20, bib("555")), caption(20, 23, "BRA|SILVA Amanda"), book=NAMESAKES) == ["ambiguous"]
    assert outcome(clip(20, bib("436")), caption(20, 23, "BRA|SILVA Amanda"), book=NAMESAKES) == ["silva"]
    assert outcome(clip(20, bib("436")), caption(20, 23, "BRA|SILVA A."), book=NAMESAKES) == ["ambiguous"]


@pytest.mark.parametrize("number", ["68", "89"])
def test_a_bib_may_be_a_missing_athletes_upside_down(number):
    [row] = match(clip(20, bib(number)), book=NAMESAKES)
    assert (row.status, row.runners_up.split()[0]) == ("ambiguous", "birch")


def test_a_typed_name_may_be_a_namesakes_too():
    assert outcome(clip(20, athlete="LI Shijia"), book=NAMESAKES) == ["ambiguous"]
    assert outcome(clip(20, athlete="LI Shijia", bib="301"), book=NAMESAKES) == ["li"]


def test_the_letter_before_a_mark_is_nobodys_name():
    book = [*NAMESAKES, score("amato", "77", "D AMATO Alice", 5, 8, country="ITA")]
    shown = caption(20, 23, "ALY RAISMAN USA"), caption(40, 43, "ALY RAISMAN USA", "D6.300|E 8.700|15.000")
    assert outcome(clip(20), *shown, book=book) == ["raisman"]


def test_part_of_a_bib_gives_candidates():
    [row] = match(clip(20, bib("43")), book=NAMESAKES)
    assert (row.score_id, row.runners_up.split()[0]) == ("", "silva")


@pytest.mark.parametrize(
    ("printed", "shown", "expected"),
    [
        ("KIM Su Min", "KIM Su Jin", "ambiguous"),
        ("VAN GERNER Céline", "NED VAN GERNER Anna", "ambiguous"),
        ("DE JESUS DOS SANTOS Mélanie", "Ana DE JESUS DOS SANTOS", "ambiguous"),
        ("BILES Simone Arianne", "USA Simone BILES", "hers"),
    ],
)
def test_two_words_in_common_do_not_outweigh_a_third_that_differs(printed, shown, expected):
    assert outcome(clip(20), caption(20, 23, shown), book=[score("hers", "1", printed, 5, 8)]) == [expected]


def test_more_clues_to_who_she_is_do_not_tell_which_vault_the_book_has():
    book = [score("first", "412", "ABREU Ana", 6, 9, "VT", attempt=1)]
    shown = vault(20, bib("412")), vault(220, bib("412")), caption(220, 223, "ABREU Ana")
    assert outcome(*shown, book=book) == ["ambiguous", "ambiguous"]
