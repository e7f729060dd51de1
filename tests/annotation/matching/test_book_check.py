"""A book of another meet has the same bibs, and other names."""

import pytest

from tests.annotation.matching.meet import bib, caption, clip, match_with_warnings, outcome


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
    assert outcome(clip(20), caption(20, 23, "ITA|ROSSI Noor"), shown) == ["ambiguous"]


def test_a_title_over_every_routine_is_no_name():
    starts = range(20, 220, 40)
    titles = [caption(start, start + 3, "USA Gymnastics Championships") for start in starts]
    assert outcome(clip(20, bib("412")), *map(clip, starts[1:]), *titles)[0] == "ana"


@pytest.mark.parametrize("names", [("ITA|ROSSI Noor", "NGR|OKAFOR Nadia"), ("SCHÄFER Lea", "SCHÄFER Eva")])
def test_bibs_that_captions_keep_contradicting_match_nothing(names):
    clips = clip(20, bib("412")), clip(60, bib("355")), clip(100, bib("106"))
    rows, [warning] = match_with_warnings(*clips, caption(20, 23, names[0]), caption(60, 63, names[1]))
    assert [row.status for row in rows] == ["ambiguous"] * 3
    assert "book is of this meet" in warning
    assert outcome(*clips, caption(20, 23, names[0])) == ["ambiguous", "mei", "ida"]
