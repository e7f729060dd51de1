import pytest

from tests.annotation.matching.meet import BOOK, bib, caption, clip, match, match_with_warnings, outcome, score, vault


def test_one_clip_of_two_vaults_is_ambiguous_but_names_her():
    [row] = match(vault(20, bib("412")))
    assert (row.status, row.athlete, row.score_id, row.runners_up) == ("ambiguous", "ABREU Ana", "", "ana-v1 ana-v2")


@pytest.mark.parametrize(
    "shown", ["ABREU Ana|14.633", "14.633", "ABREU Ana|E 9.033", "ABREU Ana|D 5.6", "ABREU Ana 14,63"]
)
def test_a_mark_shown_afterwards_tells_the_vault(shown):
    assert outcome(vault(20, bib("412")), caption(31, 34, shown)) == ["ana-v2"]


@pytest.mark.parametrize(
    ("first", "shown"),
    [
        (20, "ABREU Ana|15.166"),
        (20, "ABREU Ana|Vault 1: 15.166"),
        (31, "ABREU Ana|15.166|14.633"),
        (31, "ABREU Ana|14.899"),
        (31, "5.600"),
        (31, "ABREU Ana|15.166|14.638"),
    ],
    ids=["earlier", "earlier and labelled", "both", "average", "anybody's D", "the second misread"],
)
def test_marks_that_do_not_tell_the_vault(first, shown):
    assert outcome(vault(20, bib("412")), caption(first, first + 3, shown)) == ["ambiguous"]


def test_a_caption_may_announce_the_vault():
    assert outcome(vault(20), caption(20, 23, "ABREU Ana|2nd vault")) == ["ana-v2"]
    assert outcome(vault(20), caption(20, 23, "ABREU Ana|Vault 2"), caption(31, 34, "ABREU Ana|15.166")) == [
        "ambiguous"
    ]


def test_order_in_one_video_tells_the_vaults():
    assert outcome(vault(80, bib("412")), vault(20, bib("412"))) == ["ana-v2", "ana-v1"]


def test_order_does_not_make_a_first_vault_of_one_that_shows_the_first_score():
    assert outcome(vault(20, bib("412")), caption(20, 23, "ABREU Ana|15.166"), vault(40, bib("412")))[0] == "ambiguous"


def test_elimination_never_tells_the_vault():
    assert outcome(vault(20, bib="412", attempt=1), vault(80, bib("412"), video="b.mp4")) == ["ana-v1", "ambiguous"]
    assert outcome(vault(20, bib="412", attempt=1), vault(80)) == ["ana-v1", "unmatched"]


def test_a_second_vault_is_not_matched_because_the_book_lacks_the_first():
    book = [row for row in BOOK if row.score_id != "ana-v1"]
    assert outcome(vault(20, bib("412")), book=book) == ["ambiguous"]
    assert outcome(vault(20, bib("412")), caption(31, 34, "ABREU Ana|14.633"), book=book) == ["ana-v2"]


def test_order_does_not_tell_three_clips_apart():
    assert outcome(*(vault(start, bib("412")) for start in (20, 80, 140))) == ["ambiguous"] * 3


def test_a_score_belongs_to_one_clip():
    assert outcome(clip(20, bib("355")), clip(200, bib("355"))) == ["ambiguous", "ambiguous"]
    assert outcome(clip(20, bib("355")), clip(200, bib="355")) == ["ambiguous", "mei"]
    assert outcome(clip(20), caption(20, 23, "TANAKA Mei"), clip(35, bib("355"))) == ["mei", "replay"]


def test_the_apparatus_is_kept_to():
    [row] = match(vault(20, bib("355")))
    assert (row.status, row.athlete) == ("unmatched", "TANAKA Mei")
    assert outcome(clip(20, bib("37")), book=[score("x", "37", "ROSSI Noor", 5, 7, apparatus="")]) == ["ambiguous"]


def test_without_a_round_other_evidence_must_tell():
    assert outcome(clip(20, bib("355"), stage=None)) == ["ambiguous"]
    assert outcome(clip(20, bib("355"), stage=None), caption(31, 34, "TANAKA Mei|14.466")) == ["mei"]
    assert outcome(clip(20, bib("355"), stage=None), caption(31, 34, "TANAKA Mei|Qualification 14.033")) == [
        "ambiguous"
    ]


def test_two_spellings_in_two_books_are_one_athlete():
    book = [
        score("q", "", "MUSTAFINA Aliia", 5, 7, stage="qualification", source="a.pdf"),
        score("f", "31", "MUSTAFINA Aliya", 5, 8, source="b.pdf"),
    ]
    assert outcome(clip(20, bib("31"), stage=None), book=book) == ["ambiguous"]
    assert outcome(clip(20, bib("31"), stage="qualification"), book=book) == ["q"]


def test_a_final_named_as_qualification_is_caught_for_the_whole_video():
    clips = [clip(start, bib(number), stage="qualification") for start, number in ((20, "355"), (60, "412"))]
    rows, [warning] = match_with_warnings(*clips, caption(31, 34, "TANAKA Mei|14.466"))
    assert [row.status for row in rows] == ["ambiguous", "ambiguous"]
    assert "stage: apparatus_final" in warning
    assert rows[0].runners_up.split()[:2] == ["mei-q", "mei"]


def test_a_qualification_score_shown_beforehand_is_not_this_routines():
    intro = caption(20, 23, "TANAKA Mei", "Qualification score 14.033")
    assert outcome(clip(20), intro) == ["mei"]
    rows, warnings = match_with_warnings(clip(20, stage="qualification"), intro)
    assert (rows[0].status, len(warnings)) == ("ambiguous", 1)


def test_a_total_that_is_not_in_the_book_casts_doubt():
    assert outcome(clip(20, bib("355")), caption(31, 34, "TANAKA Mei|13.900")) == ["ambiguous"]


@pytest.mark.parametrize("typed", [{"bib": "0355"}, {"athlete": "mei tanaka"}, {"athlete": "Tanaka"}])
def test_what_is_typed_wins_and_contrary_evidence_is_flagged(typed):
    [row], [warning] = match_with_warnings(clip(20, bib("412"), **typed))
    assert (row.score_id, row.runners_up.split()[0]) == ("mei", "ana")
    assert "412" in row.reason
    assert "412" in warning
    assert row.confidence < match(clip(20, **typed))[0].confidence


def test_a_typed_attempt_wins_over_the_score_shown():
    [row], [warning] = match_with_warnings(vault(20, bib="412", attempt=1), caption(31, 34, "ABREU Ana|14.633"))
    assert row.score_id == "ana-v1"
    assert "14.633" in warning


def test_typing_that_the_book_does_not_bear_out():
    assert outcome(clip(20, bib="412", athlete="TANAKA Mei")) == ["ambiguous"]
    assert outcome(clip(20, bib("412"), bib="999")) == ["unmatched"]
    assert outcome(clip(20, athlete="TANAKA Meiko")) == ["unmatched"]
    assert match(clip(20, athlete="ROSSI Noor"))[0].athlete == "ROSSI Noor"


def test_a_score_that_names_its_clip_is_matched_to_that_clip_alone():
    book = [score("tied", "37", "ROSSI Noor", 5, 7, clip_id="a.mp4@20")]
    assert outcome(clip(20), clip(60, bib("37")), book=book) == ["tied", "unmatched"]
