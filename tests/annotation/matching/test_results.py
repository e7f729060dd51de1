"""Result graphics: whose they are, which round they show, and what they add to the book."""

import pytest

from tests.annotation.matching.meet import BOOK, bib, caption, clip, match, matches_of, outcome, score, vault

RESULTS = {
    "ana": "ABREU Ana|13.733",
    "mei": "TANAKA Mei|14.466",
    "lea": "SCHÄFER Lea|12.966",
    "ida": "LINDQVIST Ida|12.033",
}


def broadcast(lag, *bibs, pause=90, **options):
    """Ana, Mei, Lea and Ida in turn. The first ones show their bibs, and each result comes `lag` routines late."""
    starts = [20 + (10 + pause) * turn for turn in range(4)]
    clips = [clip(start, *map(bib, bibs[turn : turn + 1]), **options) for turn, start in enumerate(starts)]
    return [
        *clips,
        *(caption(start + 11, start + 13, text) for start, text in zip(starts[lag:], RESULTS.values(), strict=False)),
    ]


@pytest.mark.parametrize("pause", [5, 90])
@pytest.mark.parametrize("lag", [0, 1])
def test_results_alone_match_nothing_but_give_candidates(lag, pause):
    rows = match(*broadcast(lag, pause=pause))
    assert not any(row.score_id for row in rows)
    assert all(right in row.runners_up.split() for row, right in zip(rows[:3], RESULTS, strict=False))


def test_one_bib_shows_that_results_are_prompt():
    assert outcome(*broadcast(0, "412")) == ["ana", "mei", "lea", "ida"]


def test_bibs_show_that_results_are_one_routine_late():
    ana, mei, _, ida, last = match(*broadcast(1, "412", "355", "68"), clip(420), caption(431, 433, RESULTS["ida"]))
    assert (ana.confirmed_by, mei.confirmed_by) == ("name bib score",) * 2
    assert (ida.status, ida.runners_up.split()[0], last.score_id) == ("ambiguous", "ida", "")


def test_a_late_first_vault_is_not_given_to_the_second():
    late = clip(20, bib("355")), vault(120), caption(131, 134, "ABREU Ana|15.166")
    shown = vault(20), vault(120, bib("412")), caption(131, 134, "ABREU Ana|15.166")
    assert not {"ana-v1", "ana-v2"} & {*outcome(*late), *outcome(*shown)}


def test_a_result_may_take_the_judges_most_of_a_minute():
    assert outcome(vault(20, bib("412")), caption(80, 84, "ABREU Ana|14.633")) == ["ana-v2"]


def test_the_round_is_worked_out_from_the_scores_shown():
    shown = (
        clip(420, bib("355"), stage=None, apparatus="BB"),
        *broadcast(0, "412", stage=None)[:1],
        caption(31, 33, RESULTS["ana"]),
    )
    assert outcome(*shown)[0] == "ambiguous"  # one result is too few
    matches = matches_of(*shown, clip(220, stage=None), caption(231, 233, RESULTS["ida"]))
    assert {row.score_id for row, _ in matches.proposals} == {"ana", "mei", "ida"}
    assert matches.rounds == ["a.mp4: stage: apparatus_final for 3 clips, from the scores shown"]


def test_a_clip_between_two_rounds_gets_neither():
    heat = clip(20, bib("412"), stage=None), caption(31, 33, "ABREU Ana|13.466")
    final = clip(420, bib("412"), stage=None), caption(431, 433, RESULTS["ana"])
    assert outcome(*heat, clip(220, bib("355"), stage=None), *final) == ["ana-q", "ambiguous", "ana"]


def test_the_round_is_the_books_only_one_unless_the_manifest_says_otherwise():
    [row] = match(vault(20, bib="412", attempt=1, stage=None))
    assert row.score_id == "ana-v1"
    assert "stage: apparatus_final) is worked out from the book" in row.reason
    assert outcome(vault(20, bib="412", attempt=1, stage="qualification")) == ["unmatched"]


def test_her_only_row_is_no_match_while_the_round_is_open():
    assert outcome(clip(20, stage=None), caption(20, 23, "LINDQVIST Ida")) == ["ambiguous"]


@pytest.mark.parametrize(
    ("shown", "athlete"),
    [
        ([caption(20, 23, "ITA|ROSSI Noor"), caption(40, 44, "ROSSI Noor", "D 5.400|E 8.133|13.533")], "ROSSI Noor"),
        ([caption(20, 23, "JPN|TANAKA Mei"), caption(40, 44, "TANAKA Mei", "D 5.400|E 8.133|13.533")], "TANAKA Mei"),
    ],
    ids=["no such athlete", "no such routine"],
)
def test_a_score_shown_fills_a_gap_in_the_book(shown, athlete):
    [row] = match(vault(20), *shown)
    assert (row.status, row.shown_score, row.athlete) == ("unmatched", "fills_gap", athlete)
    assert (row.caption_d, row.caption_e, row.caption_total) == (5.4, 8.133, 13.533)
    assert row.caption_picture.replace(".detail", "") in row.evidence.split()


def test_a_score_shown_fills_in_the_parts_of_a_total():
    book = [BOOK[4].model_copy(update={"d": None, "e": None})]
    [row] = match(clip(20, bib("355")), caption(40, 44, "TANAKA Mei", "D 6.100|E 8.366|14.466"), book=book)
    assert (row.status, row.shown_score, row.runners_up, row.caption_d) == ("ambiguous", "fills_gap", "mei", 6.1)
    assert outcome(clip(20, bib("355")), caption(40, 44, "TANAKA Mei|14.466"), book=book) == ["mei"]


@pytest.mark.parametrize("marks", ["D 6.200|E 8.366|14.566", "D 6.200|E 8.266|14.466", "14.566"])
def test_a_disagreement_goes_to_a_person(marks):
    [row] = match(clip(20, bib("355")), caption(40, 44, "TANAKA Mei", marks))
    assert (row.status, row.shown_score, row.runners_up.split()[0]) == ("ambiguous", "disagrees", "mei")


def test_a_misread_part_is_no_disagreement():
    assert outcome(clip(20, bib("355")), caption(40, 44, "TANAKA Mei", "D 8.100|E 8.366|14.466")) == ["mei"]


def dive(name, attempt, d, total, apparatus="3M"):
    row = score(
        f"{name.split()[0].lower()}-{attempt}", "", name, d, total / d, apparatus, attempt=attempt, rule="diving"
    )
    return row.model_copy(update={"total": total})


PAIR = "HAUSDING Patrick / KLEIN Sascha"
DIVES = [
    *(dive("CAO Yuan", n, d, total) for n, (d, total) in enumerate([(3.1, 83.7), (3.4, 86.7), (3.6, 90.0)], 1)),
    dive("CAO Yuan / QIN Kai", 1, 2.0, 54.0, "3M_SYNCHRO"),
    *(dive(PAIR, n, 2.0, total, "3M_SYNCHRO") for n, total in ((1, 50.4), (2, 52.2))),
]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ([caption(20, 23, "CHN|CAO Yuan", "ROUND 2|DIFFICULTY 3.4|PIKE POSITION")], "cao-2"),
        ([caption(20, 23, "CHN|CAO Yuan|83.70", "ROUND 2|DIFFICULTY 3.4")], "cao-2"),
        ([caption(20, 23, "CHN|CAO Yuan", "ROUND 2|DIFFICULTY 3.6")], "ambiguous"),
        ([caption(20, 23, "CHN|CAO Yuan", "ROUND 5")], "ambiguous"),
        ([caption(20, 23, "CHN|CAO Yuan")], "ambiguous"),
    ],
    ids=["round", "points so far", "round misread", "round not in the book", "no round"],
)
def test_a_dive_matches_by_name_and_round(shown, expected):
    assert outcome(clip(20, apparatus="3M"), *shown, book=DIVES) == [expected]


def test_a_dive_matches_by_its_points_and_not_by_the_total_so_far():
    result = caption(40, 44, "CHN|CAO Yuan", "8.5 8.5 9.0 8.5 8.5", "DIFFICULTY 3.4|SCORE 86.70|TOTAL 170.40")
    [row] = match(clip(20, apparatus="3M"), caption(20, 23, "CHN|CAO Yuan"), result, book=DIVES)
    assert (row.score_id, row.caption_d, row.caption_e, row.caption_total) == ("cao-2", 3.4, 25.5, 86.7)


def test_a_pair_is_named_by_both_its_surnames():
    synchro = clip(20, apparatus="3M_SYNCHRO")
    assert outcome(synchro, caption(20, 23, "GER|P. HAUSDING/S.KLEIN", "ROUND 2"), book=DIVES) == ["hausding-2"]
    assert outcome(synchro, caption(20, 23, "CAO YUAN/ QIN KAI", "ROUND 1"), book=DIVES) == ["cao-1"]
    assert outcome(synchro, caption(20, 23, "CAO YUAN/ ZHANG YANQUAN", "ROUND 1"), book=DIVES) != ["cao-1"]


SKATERS = [score("evan", "", "LYSACEK Evan", 84.57, 82.8, "FS"), score("pat", "", "CHAN Patrick", 79.3, 82.0, "FS")]
PROGRAMME = clip(20, apparatus="FS", seconds=270)


def test_a_programme_matches_by_name_and_its_score_is_read():
    result = caption(330, 335, "USA|Evan LYSACEK", "TECHNICAL ELEMENTS 84.57", "PRESENTATION 82.80", "167.37")
    [row] = match(PROGRAMME, caption(20, 26, "USA|Evan LYSACEK"), result, book=SKATERS)
    assert (row.score_id, row.caption_d, row.caption_e, row.caption_total) == ("evan", 84.57, 82.8, 167.37)


@pytest.mark.parametrize("book", [SKATERS, []], ids=["book", "no book"])
@pytest.mark.parametrize(
    "box",
    [
        caption(286, 300, "Ch Combo Spin 4", "BV3.50|GOE 1.30", "CURRENT|161.30", "LEADER|167.37", top=0.1),
        caption(286, 300, "TECHNICAL SCORE", "CHN|167.37", "JPN|161.30", top=0.1),
        [
            line
            for n in range(5)
            for line in caption(206 + 20 * n, 225.8 + 20 * n, f"Evan LYSACEK|{157.3 + n:.2f}", top=0.1)
        ],
    ],
    ids=["current and leader", "two countries", "a counter"],
)
def test_a_running_score_is_nobodys_result(box, book):
    [row] = match(PROGRAMME, box, book=book)
    assert (row.score_id, row.caption_d, row.caption_total, row.shown_score) == ("", None, None, "")


def test_the_bib_in_a_caption_tells_twins_apart():
    twins = [
        score("jessica", "323", "GADIROVA Jessica", 5.4, 8.9),
        score("jennifer", "319", "GADIROVA Jennifer", 5.4, 9),
    ]
    shown = clip(20), caption(20, 23, "323 J. GADIROVA"), caption(35, 38, "323 J. GADIROVA|14.400")
    assert outcome(*shown, book=twins) == ["ambiguous"]


def test_one_score_does_not_put_a_clip_into_another_round_than_its_video():
    shown = [
        *(clip(20, bib("355"), stage=None), caption(35, 38, "TANAKA Mei|14.466")),
        *(clip(220, bib("412"), stage=None), caption(235, 238, "ABREU Ana|13.466")),
        *(clip(420, bib("106"), stage=None), caption(435, 438, "LINDQVIST Ida|12.033")),
    ]
    assert outcome(*shown) == ["mei", "ambiguous", "ida"]


def test_a_bare_clip_after_her_first_result_is_not_her_second_vault_by_order_alone():
    shown = vault(20, bib("412")), caption(35, 38, "ABREU Ana|15.166"), vault(110, bib("412"))
    assert outcome(*shown) == ["ana-v1", "ambiguous"]
