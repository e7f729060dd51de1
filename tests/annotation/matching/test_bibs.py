import pytest

from tests.annotation.matching.meet import BOOK, bib, caption, clip, match, outcome, score


def test_a_bib_read_in_several_frames_matches_and_says_why():
    [row] = match(clip(20, bib("412")))
    assert (row.status, row.score_id, row.bib, row.athlete, row.total) == ("matched", "ana", "412", "ABREU Ana", 13.733)
    assert row.reason.startswith("Bib 412 was read in 6 frames")


@pytest.mark.parametrize("frames", [1, 2])
def test_a_glimpse_is_not_enough(frames):
    assert outcome(clip(20, bib("412", frames, speed=0.05))) != ["ana"]


@pytest.mark.parametrize(
    "motion",
    [{"speed": 0}, {"speed": 0.02, "camera": 0.02}, {"speed": 0, "camera": 0.02}, {"speed": 0.05, "camera": 0.04}],
    ids=["still", "panned over", "overlay on a pan", "near the camera"],
)
def test_a_board_is_not_a_bib(motion):
    assert outcome(clip(20, bib("355", **motion))) == ["unmatched"]
    assert outcome(clip(20, bib("355", **motion), bib("412"))) == ["ana"]


@pytest.mark.parametrize("number", ["68", "89"])
def test_numbers_that_turn_into_each_other_go_to_a_person(number):
    [row] = match(clip(20, bib(number)))
    assert (row.status, row.athlete, set(row.runners_up.split()[:2])) == ("ambiguous", "", {"lea", "eva"})
    assert "upside down" in row.reason


def test_a_caption_tells_which_way_up():
    assert outcome(clip(20, bib("68")), caption(20, 23, "SCHÄFER Eva")) == ["eva"]


def test_the_range_of_the_books_bibs_tells_which_way_up_but_not_silently():
    others = [score(f"x{n}", str(n), "", 5, 7) for n in range(110, 120)]
    [row] = match(clip(20, bib("901")), book=[BOOK[-1], *others])
    assert row.score_id == "ida"
    assert "upside down it is 106" in row.reason


def test_elimination_does_not_tell_which_way_up():
    assert outcome(clip(20, bib("68")), clip(60, bib="89")) == ["ambiguous", "eva"]


def test_one_misread_frame_is_outvoted():
    assert outcome(clip(20, bib(["412", "412", "355", "412", "412"]))) == ["ana"]


def test_part_of_a_number_is_not_somebody_elses_bib():
    book = [*BOOK, score("twelve", "12", "ROSSI Noor", 5, 7)]
    assert outcome(clip(20, bib(["12", "12", "12", "12", "12", "412", "412"])), book=book) != ["twelve"]
    assert outcome(clip(20, bib("12", 3)), book=book) == ["ambiguous"]


def test_two_moving_bibs_are_ambiguous():
    assert outcome(clip(20, bib("412"), bib("355", 4))) == ["ambiguous"]


def test_a_bib_against_a_caption_is_ambiguous():
    assert outcome(clip(20, bib("412")), caption(20, 23, "TANAKA Mei")) == ["ambiguous"]


def test_a_number_in_a_ticker_and_a_year_in_a_logo_are_no_bibs():
    assert outcome(clip(20, bib("412", y=0.94))) == ["unmatched"]
    assert outcome(clip(20, bib("2016")), book=[score("x", "2016", "ROSSI Noor", 5, 7)]) == ["ambiguous"]
    assert outcome(clip(20, bib("2016")), caption(20, 23, "TANAKA Mei")) == ["mei"]


def test_leading_zeros_do_not_matter():
    assert outcome(clip(20, bib("37")), book=[score("x", "037", "ROSSI Noor", 5, 7)]) == ["x"]
    assert outcome(clip(20, bib("037")), book=[score("x", "37", "ROSSI Noor", 5, 7)]) == ["x"]


def test_a_number_shared_with_a_man_goes_by_apparatus():
    assert outcome(clip(20, bib("412")), book=[*BOOK, score("him", "412", "ROSSI Ugo", 5, 7, "SR")]) == ["ana"]


def test_a_bib_that_is_not_in_the_book_is_reported():
    [row] = match(clip(20, bib("777")))
    assert row.status == "unmatched"
    assert "777" in row.reason


def test_an_outline_that_jumps_about_on_a_board_is_not_movement():
    track = bib("355", speed=0)
    jumps = [seen._replace(y=seen.y + jump) for seen, jump in zip(track, (0, 0.01, -0.02, 0.01, 0, 0), strict=True)]
    assert outcome(clip(20, tuple(jumps))) == ["unmatched"]


def test_movement_across_a_cut_is_not_movement():
    sightings = [seen._replace(x=seen.x + 0.3 * (n // 3), shot=n // 3) for n, seen in enumerate(bib("355", speed=0))]
    assert outcome(clip(20, tuple(sightings))) == ["unmatched"]
