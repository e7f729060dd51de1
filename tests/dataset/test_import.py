import json

import numpy as np
import pytest

from aqa_pipeline import import_dataset
from aqa_pipeline.dataset.hdf5 import FeatureFile
from tests.dataset.made import (
    RECIPE,
    assert_own_features,
    features_of,
    labels,
    rows,
    write_csv,
    write_features_h5,
    write_npy,
)


@pytest.fixture
def run(tmp_path, cli):
    """Import label files, with features for the clips named."""

    def run(clip_ids, *words):
        return cli("import", write_npy(tmp_path / "features", clip_ids), *words, "-o", tmp_path / "out.h5")

    return run


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.h5"


def test_a_table_may_have_any_columns_and_unknown_is_nan(run, out, tmp_path):
    lines = [["007", "vault", "5,8", "9,1", "-0,1", "14,8", "Train"], ["NA", "FX", "", "NaN", "", "13", "test"]]
    table = write_csv(tmp_path / "l.csv", ["Clip ID", "apparatus", "D", "E", "penalty", "total", "split"], *lines)
    assert run(["007", "NA", "spare"], table).exit_code == 0
    np.testing.assert_equal(
        rows(out, "labels", "clip_id", "apparatus", "d", "penalty", "total", "split", "score_status", "reviewed"),
        [
            ("007", "VT", 5.8, 0.1, 14.8, "train", "verified", False),
            ("NA", "FX", np.nan, np.nan, 13, "test", "partial", False),
        ],
    )
    assert_own_features(out)
    with FeatureFile(out) as file:
        assert file.recipe == "external"
        assert np.isnan(file.clip("007").segment_times).all()


def test_a_features_h5_keeps_its_recipe_and_a_split_is_drawn(tmp_path, out):
    ids = [f"a/{number}%" for number in range(10)]
    table = write_csv(tmp_path / "scores.csv", ["clip_id", "score"], *([clip_id, 0] for clip_id in ids))
    import_dataset(write_features_h5(tmp_path / "features.h5", ids), table, out, apparatus="latte art")
    assert labels(out).groupby(["apparatus", "total", "split"]).size().tolist() == [2, 8]
    assert_own_features(out)
    with FeatureFile(out) as file:
        assert file.recipe == RECIPE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 30.5 28 1\n", ("SKATING", 30.5, 28, 1, 57.5)),
        ("id TES PCS deduction\r\n1 30,5 28 1\r\n", ("SKATING", 30.5, 28, 1, 57.5)),
        ("1 5.5 8 13.5\n", ("", 5.5, 8, np.nan, 13.5)),
        ("1\t77.5\n", ("", np.nan, np.nan, np.nan, 77.5)),
        ("clip_id;apparatus;total\n1;Balance Beam;12\n", ("BB", np.nan, np.nan, np.nan, 12)),
    ],
)
def test_a_list_is_recognised_by_its_contents(run, out, tmp_path, text, expected):
    (tmp_path / "test.txt").write_text(text)
    assert run(["1"], tmp_path / "test.txt").exit_code == 0
    np.testing.assert_equal(rows(out, "labels", "apparatus", "d", "e", "penalty", "total"), [expected])
    assert labels(out).split["1"] == "test"


def test_clips_with_numbers_for_ids_make_pairs(run, out, tmp_path):
    (tmp_path / "train_split2.txt").write_text("1 2\n2 3\n")
    run(["1", "2", "3"], tmp_path / "train_split2.txt")
    assert rows(out, "pairs", "better", "worse", "split", "fold") == [("1", "2", "train", 2), ("2", "3", "train", 2)]


def test_each_bad_label_costs_only_its_clip(run, out, tmp_path):
    lines = [["good", 5, 8, 0, 13], ["sum", 5, 8, 0, 14], ["word", "five", 8, 0, 13], ["twice", 5, 8, 0, 13]]
    train = write_csv(tmp_path / "train.csv", ["clip_id", "d", "e", "penalty", "total"], *lines, ["../up", 5, 8, 0, 13])
    test = write_csv(tmp_path / "test.csv", ["clip_id", "total"], ["twice", 13])
    names = write_csv(tmp_path / "names.csv", ["clip_id", "athlete"], ["word", "W"], ["good", "G"], ["spare", "S"])
    result = run(["good", "sum", "word", "twice", "../up", "spare"], train, test, names)
    assert result.exit_code == 1
    assert labels(out).athlete.to_dict() == {"good": "G"}
    recorded = (tmp_path / "out.rejects.csv").read_text()
    for message in (
        "row 3: D + E - penalty",
        "row 4: d: 'five'",
        "its split is train in",
        "has no features",
        "no score",
    ):
        assert message in recorded

    run([], train, "--keep-mismatches")
    assert labels(out).score_status["sum"] == "mismatch"


def test_each_bad_array_costs_only_its_clip(run, out, tmp_path):
    folder = write_npy(tmp_path / "features", ["a", "cut", "both"])
    np.savez(folder / "b_rgb.npz", features_of("b"))
    np.savez(folder / "c.npz", features=features_of("c")[:, None].astype(float), other=[1])
    np.savez(folder / "both.npz", features_of("a"))
    np.savez(folder / "unnamed.npz", x=[1], y=[2])
    np.save(folder / "nan.npy", np.full((2, 4), np.nan))
    np.save(folder / "wide.npy", np.zeros((2, 5)))
    np.save(folder / "none.npy", np.zeros((0, 4)))
    np.save(folder / "pickled.npy", np.array([{}]))
    (folder / "cut.npy").write_bytes((folder / "cut.npy").read_bytes()[:-3])
    (folder / "empty.npy").touch()
    bad = ["both", "unnamed", "nan", "wide", "none", "pickled", "cut", "empty"]
    result = run([], write_csv(tmp_path / "l.csv", ["clip_id", "total"], *([name, 1] for name in [*"abc", *bad])))
    assert result.exit_code == 1
    assert all(f"Failed: {name}: " in result.output for name in bad)
    assert list(labels(out).index) == ["a", "b", "c"]
    assert_own_features(out)


def test_features_in_another_folder_are_taken_only_when_they_can_be_nobody_elses(run, out, tmp_path):
    ids = ["deep", "task/flat", "one/x", "two/x", "here/y", "-a/b"]
    table = write_csv(tmp_path / "l.csv", ["clip_id", "total"], *([clip_id, 1] for clip_id in ids))
    run(["sub/deep", "flat", "x", "there/y", "%2Da%2Fb"], table)
    assert list(labels(out).index) == ["-a/b", "deep", "task/flat"]


def test_finegym_aqas_json(run, out, tmp_path):
    def routine(**score):
        segments = {"A_0001_0004": {"stages": 1, "timestamps": [[1, 4]], "code": "6.50"}}
        return {
            "event": 1,
            "timestamps": [[133, 140]],
            "name": "A B",
            "number": 8,
            "score": score,
            "segments": segments,
        }

    routines = {
        "E_1": routine(diff=6.5, execution=9.6, nd=-0.1, total=16.0),
        "E_2": routine(diff=6.5, execution=9.6, nd=0, total=15.0),
        "E_3": routine(diff=0, execution=0, nd=0, total=0),
        "E_4": {"event": 2, "timestamps": [[1, 2]]},
    }
    (tmp_path / "aqa.json").write_text(json.dumps({"-Hv3": routines}))
    assert run([f"-Hv3_{key}" for key in routines], tmp_path / "aqa.json").exit_code == 1
    assert rows(out, "labels", "clip_id", "apparatus", "bib", "penalty", "total") == [("-Hv3_E_1", "VT", "8", 0.1, 16)]
    assert rows(out, "elements", "clip_id", "start", "end", "dv") == [("-Hv3_E_1", 1, 4, 6.5)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.csv", "name,points\na,1\n", "no column named clip_id or better"),
        ("l.csv", "better,wrse\na,b\n", "no column named worse"),
        ("l.csv", "clip_id,total\nb,1\n", "nothing to import"),
        ("l.txt", "some words on a line\n", "not a list of scores"),
        ("l.txt", "", "name no clip"),
        ("l.json", "[1]", "not FineGym JSON"),
    ],
)
def test_unusable_labels_are_an_error(run, out, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    result = run(["a"], tmp_path / name)
    assert (result.exit_code, out.exists()) == (2, False)
    assert message in result.output


def test_an_input_is_never_overwritten(cli, tmp_path):
    features = write_features_h5(tmp_path / "features.h5", ["a"])
    result = cli("import", features, write_csv(tmp_path / "l.csv", ["clip_id"], ["a"]), "-o", features)
    assert "one of the inputs" in result.output


def test_each_sport_is_checked_by_its_own_rule_and_an_impossible_score_is_refused_by_cause(run, out, tmp_path):
    heading = ["clip_id", "apparatus", "d", "e", "total", "code", "marks", "start", "end"]
    lines = [
        ["dive", "10M", 3.2, 24, 76.8, "407C", "8 8 8 8 8 7.5 9", 1, 4],
        ["open", "3M", 2, 21, "", "", "", "", ""],
        ["sum", "10M", 3.2, 24, 86.8, "", "", "", ""],
        ["german", "BB", 5400, 8266, 13666, "", "", "", ""],
    ]
    result = run([line[0] for line in lines], write_csv(tmp_path / "train.csv", heading, *lines))
    assert rows(out, "labels", "clip_id", "rule", "total", "code", "score_status") == [
        ("dive", "diving", 76.8, "407C", "verified"),
        ("open", "diving", 42, "", "partial"),
    ]
    assert "decimal comma" in result.output
    run([], tmp_path / "train.csv", "--keep-mismatches")
    assert list(labels(out).index) == ["dive", "open", "sum"]
    run([], tmp_path / "train.csv", "--keep-mismatches", "--sport", "other")
    assert labels(out).total["german"] == 13666


def test_clips_with_the_same_features_are_drawn_to_one_side(run, out, tmp_path):
    ids = [f"c{number}" for number in range(20)]
    for clip_id in ids:
        np.save(write_npy(tmp_path / "features", ids[:1]) / f"copy-{clip_id}.npy", features_of(clip_id))
    lines = ([f"{prefix}{clip_id}", 12] for clip_id in ids for prefix in ("", "copy-"))
    assert "Found 20 duplicates" in run(ids, write_csv(tmp_path / "l.csv", ["clip_id", "total"], *lines)).output
    splits = labels(out).split
    assert [splits[clip_id] for clip_id in ids] == [splits[f"copy-{clip_id}"] for clip_id in ids]
