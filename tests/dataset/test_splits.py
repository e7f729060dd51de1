from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline.dataset.schema import Label
from aqa_pipeline.dataset.settings import SplitRule
from aqa_pipeline.dataset.splits import draw_splits
from tests.dataset.made import labels, write_csv

CLIPS = st.lists(st.tuples(st.sampled_from(["VT", "FX", "BB"]), st.integers(0, 12)), min_size=1, max_size=60)


def labelled(clips):
    return [Label(clip_id=f"c{n}", apparatus=code, athlete=f"No {who}") for n, (code, who) in enumerate(clips)]


@given(CLIPS, st.integers(0, 60), st.integers(0, 5))
def test_an_athlete_stays_in_one_split_as_clips_are_added(clips, first, seed):
    rule, rows = SplitRule(group_by="athlete", seed=seed, val_share=0.1), labelled(clips)
    before = draw_splits(rows[:first], rule)
    added = draw_splits([row.in_split(before.get(row.clip_id, "")) for row in rows], rule)
    assert added.keys() == {row.clip_id for row in rows[first:]}
    splits = before | added
    assert len({(row.athlete, splits[row.clip_id]) for row in rows}) == len({row.athlete for row in rows})


@given(CLIPS)
def test_each_apparatus_gets_its_share_whatever_the_order(clips):
    rows = labelled(clips)
    splits = draw_splits(rows, SplitRule())
    assert splits == draw_splits(rows[::-1], SplitRule())
    tested = Counter(row.apparatus for row in rows if splits[row.clip_id] == "test")
    assert all(abs(tested[code] - 0.2 * count) < 1 for code, count in Counter(row.apparatus for row in rows).items())
    assert set(splits.values()) == ({"train", "test"} if len(rows) > 1 else {"train"})


def test_the_seed_decides():
    rows = labelled([("VT", 0)] * 50)
    assert draw_splits(rows, SplitRule(seed=1)) != draw_splits(rows, SplitRule(seed=2))


def test_spellings_of_a_name_are_one_athlete():
    names = ["Simone Biles", "BILES Simone", "Biles, Simoné", "Aly Raisman"]
    splits = draw_splits([Label(clip_id=name, athlete=name) for name in names], SplitRule(group_by="athlete"))
    assert [splits[name] for name in names] == ["train", "train", "train", "test"]


def test_the_overlap_of_athletes_is_reported(big_meet):
    output = big_meet.build("--unreviewed")
    rows = labels(big_meet.dataset)
    train, test = (set(rows.athlete[rows.split == split]) for split in ("train", "test"))
    assert f"Test athletes also in training: {len(train & test)} of {len(test)}" in output


@pytest.mark.parametrize("column", ["athlete", "competition"])
def test_the_file_only_grows_and_grouping_is_remembered(big_meet, column):
    path = big_meet.folder / "work" / "splits.csv"
    big_meet.add_routines(2)
    big_meet.build("--unreviewed", "--group-by", column)
    before, text = labels(big_meet.dataset).split, path.read_text()
    del big_meet.alignments[0]
    big_meet.add_routines(22)
    assert f"Test {column}s also in training: 0 of" in big_meet.build("--unreviewed")
    after = labels(big_meet.dataset)
    assert after.split[before.index[1:]].equals(before[1:])
    assert after.groupby(column).split.nunique().max() == 1
    assert path.read_text().startswith(text)


def test_another_rule_moves_nothing_and_says_how_to_draw_again(big_meet):
    big_meet.build("--unreviewed")
    before = labels(big_meet.dataset).split
    assert "delete splits.csv" in big_meet.build("--unreviewed", "--group-by", "athlete")
    assert labels(big_meet.dataset).split.equals(before)
    (big_meet.folder / "work" / "splits.csv").unlink()
    assert "Test athletes also in training: 0 of 2" in big_meet.build("--unreviewed")


def test_editing_the_manifest_ends_a_remembered_option(big_meet):
    big_meet.build("--unreviewed", "--test-share", "0.4")
    (big_meet.folder / "work" / "splits.csv").unlink()
    big_meet.manifest["build"] = {"test_share": 0.1}
    assert "36 train, 4 test" in big_meet.build("--unreviewed")


def test_an_official_split_wins_over_a_drawn_one(big_meet):
    big_meet.build("--unreviewed")
    (big_meet.folder / "train.txt").write_text("".join(f"c{n}\n" for n in range(10, 39)))
    write_csv(big_meet.folder / "held.csv", ["Clip ID", "Split"], *([f"c{n}", "Test"] for n in range(10)))
    big_meet.manifest["build"] = {"official_split": ["train.txt", "held.csv"]}
    assert "does not name 1 clip, such as 'c39'" in big_meet.build("--unreviewed")
    splits = labels(big_meet.dataset).split
    assert [splits[f"c{n}"] for n in range(39)] == ["test"] * 10 + ["train"] * 29


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([["clip_id", "split"], ["ana", "tset"]], "row 2: split: 'tset' is not known"),
        ([["clip_id", "split"], ["ana", "test"], ["ana", "train"]], "row 3: 'ana' is train here but test"),
        ([["clip_id", "split"], ["nobody", "test"]], "names none of the project's clips"),
        ([["clip_id"], ["ana"]], "gives no clip a split"),
    ],
)
def test_a_faulty_official_split_draws_nothing_and_is_not_remembered(meet, lines, message):
    result = meet.run("build", "--unreviewed", "--official-split", write_csv(meet.folder / "official.csv", *lines))
    assert result.exit_code == 2
    assert message in result.output
    assert not (meet.folder / "work" / "splits.csv").exists()
    meet.build("--unreviewed")
