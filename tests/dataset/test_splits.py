from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline.dataset.schema import Label
from aqa_pipeline.dataset.settings import SplitRule
from aqa_pipeline.dataset.splits import add_footage, draw_splits, find_duplicates
from tests.dataset.made import labels, write_csv
from tests.extractors.video.test_hashes import film
from tests.pipeline.review.meet import matched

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
    splits = draw_splits(rows, SplitRule(group_by="clip"))
    assert splits == draw_splits(rows[::-1], SplitRule(group_by="clip"))
    tested = Counter(row.apparatus for row in rows if splits[row.clip_id] == "test")
    assert all(abs(tested[code] - 0.2 * count) < 1 for code, count in Counter(row.apparatus for row in rows).items())
    assert set(splits.values()) == ({"train", "test"} if len(rows) > 1 else {"train"})


def test_the_seed_decides():
    rows = labelled([("VT", number) for number in range(50)])
    assert draw_splits(rows, SplitRule(seed=1)) != draw_splits(rows, SplitRule(seed=2))


def test_spellings_of_a_name_are_one_athlete():
    names = [
        "Simone Biles",
        "Biles, Simoné",
        "BILES Simone Arianne",
        "Kim Ross / Simone BILES",
        "Kim Ross",
        "Aly Biles",
    ]
    splits = draw_splits([Label(clip_id=name, athlete=name) for name in names], SplitRule())
    assert [splits[name] for name in names] == ["train"] * 5 + ["test"]


def test_the_overlap_of_athletes_is_reported(big_meet):
    output = big_meet.build("--unreviewed", "--group-by", "clip")
    assert "leak" not in output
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


def test_splits_that_exist_stay_and_build_says_what_leaks_and_how_to_draw_again(big_meet):
    big_meet.build("--unreviewed", "--group-by", "clip")
    before = labels(big_meet.dataset).split
    del big_meet.manifest["build"]
    output = " ".join(big_meet.build("--unreviewed").split())
    torn = labels(big_meet.dataset).groupby("athlete").split.nunique().loc[lambda sides: sides > 1]
    assert f"The splits leak {len(torn)} athletes: {torn.index[0]}" in output
    assert "delete splits.csv" in output
    assert labels(big_meet.dataset).split.equals(before)
    (big_meet.folder / "work" / "splits.csv").unlink()
    assert "Test athletes also in training: 0 of 2" in big_meet.build("--unreviewed")


@pytest.mark.parametrize("group_by", ["clip", "athlete", "competition"])
@pytest.mark.parametrize("shared", ["footage", "score"])
def test_one_routine_is_never_on_both_sides(group_by, shared):
    def routine(clip_id, number, **cells):
        place = {"footage_id": "a", "start": 10 * number, "end": 10 * number + 8}
        who = {"athlete": f"Gymnast {number // 2}", "competition": f"meet{number // 4}", "total": 12 + number / 30}
        return Label(clip_id=clip_id, **place | who | cells)

    def twin(number):
        other = {"footage": {"athlete": f"Other {number}", "start": 10 * number + 3}, "score": {"footage_id": "b"}}
        return routine(f"again{number}", number, competition=f"again{number}", **other[shared])

    rule, firsts, twins = (
        SplitRule(group_by=group_by),
        [routine(f"c{n}", n) for n in range(40)],
        list(map(twin, range(40))),
    )
    duplicates = find_duplicates(firsts + twins)
    assert [duplicate.shared for duplicate in duplicates] == [shared] * 40
    earlier = draw_splits(firsts, SplitRule(group_by="clip"))
    added = earlier | draw_splits([row.in_split(earlier[row.clip_id]) for row in firsts] + twins, rule, duplicates)
    for splits in (added, draw_splits(firsts + twins, rule, duplicates)):
        assert [splits[row.clip_id] for row in twins] == [splits[row.clip_id] for row in firsts]
        assert set(splits.values()) == {"train", "test"}


@pytest.mark.parametrize(
    "other", [{"attempt": 2}, {"stage": "qualification"}, {"bib": "8"}, {"d": 5.1, "e": 8.9}, {"athlete": "Bea Lima"}]
)
def test_an_equal_total_is_no_duplicate_where_something_tells_the_routines_apart(other):
    cells = {"athlete": "Ana Lima", "d": 5, "e": 9, "total": 14, "attempt": 1, "stage": "final", "bib": "7"}
    first = Label(clip_id="a", **cells)
    assert len(find_duplicates([first, Label(clip_id="b", **cells)])) == 1
    assert not find_duplicates([first, Label(clip_id="b", **cells | other)])


def test_splits_follow_the_footage_when_clips_are_renamed_and_their_ends_drift(big_meet):
    big_meet.build("--unreviewed", "--group-by", "clip")
    before = labels(big_meet.dataset).split
    for turn in (1, 2):  # each clip takes the name that another had
        names = [f"c{(n + 7 * turn) % 40}" for n in range(40)]
        big_meet.clips = [
            old.model_copy(update={"clip_id": name, "start": old.start + 0.5, "end": old.end + 0.5, "video_id": "new"})
            for old, name in zip(big_meet.clips, names, strict=True)
        ]
        big_meet.alignments = [matched(name, row) for name, row in zip(names, big_meet.scores, strict=True)]
        big_meet.build("--unreviewed")
        assert labels(big_meet.dataset).split[names].tolist() == [before[f"c{n}"] for n in range(40)]


def test_a_clip_keeps_its_split_by_name_when_its_video_is_another_file(big_meet):
    big_meet.build("--unreviewed", "--seed", "4")
    before = labels(big_meet.dataset).split
    big_meet.clips = [old.model_copy(update={"video_sha256": "b" * 64}) for old in big_meet.clips]
    big_meet.build("--unreviewed", "--seed", "5")
    assert labels(big_meet.dataset).split.equals(before)


def test_an_athlete_keeps_her_side_while_her_first_clips_are_left_out(big_meet):
    everything = list(big_meet.alignments)
    for number, alignments in enumerate((everything[::2], everything[1::2], everything)):
        big_meet.alignments = alignments
        output = big_meet.build("--unreviewed", "--seed", str(number))
    assert "Test athletes also in training: 0 of 2" in output


def test_a_file_of_format_1_gets_its_footage_and_its_last_row_counts(big_meet):
    path = big_meet.save().output / "splits.csv"
    write_csv(path, ["clip_id", "split", "chosen"], ["c0", "train", ""], ["c1", "train", ""], ["c0", "val", "given"])
    add_footage(path, big_meet.clips)
    big_meet.clips[0] = big_meet.clips[0].model_copy(update={"clip_id": "renamed"})
    big_meet.alignments[0] = matched("renamed", big_meet.scores[0])
    big_meet.build("--unreviewed")
    assert labels(big_meet.dataset).split[["renamed", "c1"]].tolist() == ["val", "train"]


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


def test_a_video_that_was_encoded_again_is_known_by_its_pictures(meet):
    meet.clips, meet.scores, meet.alignments = [], [], []
    meet.add_routines(4)
    for number, (name, fps) in enumerate((("final.mp4", 10), ("again.mp4", 15))):
        film(meet.folder / name, np.arange(0, 4, 1 / fps), fps)
        for at in (0, 1):
            video = {"video": name, "video_sha256": str(number) * 64, "start": 2 * at, "end": 2 * at + 2}
            meet.clips[2 * number + at] = meet.clips[2 * number + at].model_copy(update=video)
    output = " ".join(meet.build("--unreviewed", "--group-by", "clip").split())
    assert "Found 2 duplicates: 'c0' and 'c2' (the same footage); 'c1' and 'c3'" in output
    assert labels(meet.dataset).split.tolist() in (["train", "test"] * 2, ["test", "train"] * 2)
