"""Whatever people type and whatever changes, only what both meant, or the adjudicator chose, is a label."""

from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pipeline.review.meet import ANA, BEA, CHO_1, CHO_2, EVA, Meet

CLIPS = ("ana", "bea", "cho", "dee", "who")
PROPOSED = {"ana": ANA, "bea": BEA}
# What may be typed, and the score that it names.
TYPED = [
    ({"verdict": "accept"}, "proposed"),
    ({"verdict": "Accepted"}, "proposed"),
    ({"verdict": ""}, None),
    ({"verdict": "REJECT"}, "reject"),
    ({"verdict": "perhaps"}, None),
    ({"verdict": "correct", "correct_athlete": "lima ana"}, ANA),
    ({"verdict": "correct", "correct_bib": "45"}, EVA),
    ({"verdict": "correct", "correct_athlete": "Eva Park"}, EVA),
    ({"verdict": "correct", "correct_bib": "31", "correct_attempt": "1"}, CHO_1),
    ({"verdict": "correct", "correct_score_id": CHO_2.score_id}, CHO_2),
    ({"verdict": "correct", "correct_bib": "12", "correct_total": "1"}, None),
]
ANSWERS = st.lists(st.sampled_from(TYPED), min_size=len(CLIPS), max_size=len(CLIPS))


def meanings(answers):
    """What one annotator has validly said of each clip, worked out apart from the code under test."""
    said = {
        name: PROPOSED.get(name) if meant == "proposed" else meant
        for name, (_, meant) in zip(CLIPS, answers, strict=True)
    }
    return without_shared_scores(said)


def without_shared_scores(said):
    def stands(name, meant):
        return meant == "reject" or PROPOSED.get(name) == meant or list(said.values()).count(meant) == 1

    return {name: meant for name, meant in said.items() if meant and stands(name, meant)}


@settings(max_examples=12)
@given(
    ANSWERS, ANSWERS, st.sampled_from(["", "first", "second", "reject"]), st.permutations(range(len(CLIPS))), st.data()
)
def test_merge(firsts, others, resolution, order, data):
    seconds = [data.draw(st.sampled_from(pair)) for pair in zip(firsts, others, strict=True)]
    said = {"first": meanings(firsts), "second": meanings(seconds)}
    both = said["first"].keys() & said["second"].keys()
    disputed = {name for name in both if said["first"][name] != said["second"][name]}
    decided = {name: said["first"][name] for name in both - disputed}
    if resolution:
        decided |= {name: said.get(resolution, {}).get(name, "reject") for name in disputed}
    expected = {name: meant for name, meant in without_shared_scores(decided).items() if meant != "reject"}

    with TemporaryDirectory() as folder:
        meet = Meet(folder)
        meet.sheets()
        for name, answers in (("first", firsts), ("second", seconds)):
            rows = [row | cells for row, (cells, _) in zip(meet.rows(name), answers, strict=True)]
            meet.write(name, [rows[index] for index in order])
        meet.merge()
        assert {row["clip_id"] for row in meet.rows("conflicts")} == disputed
        for name in disputed:
            meet.type("conflicts", name, resolution=resolution)
        result = meet.settled()
        assert {name: label.score for name, label in result.labels.items()} == expected
        assert sorted([*result.labels, *result.left_out]) == list(CLIPS)
        assert (result.agreement.answered_by_both, result.agreement.agreed) == (len(both), len(both - disputed))

        meet.sheets()
        meet.merge()
        assert meet.settled() == result
        assert all(row.items() >= cells.items() for row, (cells, _) in zip(meet.rows("first"), firsts, strict=True))

        meet.revise(revised := data.draw(st.sampled_from([ANA, EVA, CHO_1])), d=revised.d + 0.1, e=revised.e - 0.1)
        assert revised.score_id not in {label.score.score_id for label in meet.settled().labels.values()}
