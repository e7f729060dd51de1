"""Other projects' label files, as they are published. The features are made up."""

import numpy as np

from aqa_pipeline import import_dataset
from tests.dataset.made import assert_own_features, features_of, labels, rows, table, write_csv, write_npy


def first_words(paths, count=1):
    return {word for path in paths for line in path.read_text().splitlines() for word in line.split()[:count]}


def test_rg(real_data, tmp_path):
    lists = [real_data / "labels" / "rg" / name for name in ("train.txt", "test.txt")]
    report = import_dataset(write_npy(tmp_path, first_words(lists)), lists, tmp_path / "rg.h5")
    found = labels(tmp_path / "rg.h5")
    assert not report.rejects + report.warnings
    assert found.apparatus.value_counts().to_dict() == dict.fromkeys(("BALL", "CLUBS", "HOOP", "RIBBON"), 250)
    assert found.loc["Ball_002", ["d", "e", "penalty", "total", "split"]].tolist() == [7.2, 4.2, 0.6, 10.8, "train"]
    assert ((found.penalty > 0).sum(), (found.split == "test").sum()) == (143, 200)


def test_fisv(real_data, tmp_path):
    files = [real_data / "fisv" / name for name in ("train.txt", "test.txt", "skaters.csv")]
    import_dataset(write_npy(tmp_path, first_words(files[:2])), files, tmp_path / "fisv.h5")
    found = labels(tmp_path / "fisv.h5")
    columns = ["d", "e", "penalty", "total", "athlete", "competition", "split"]
    assert found.loc["1", columns].tolist() == [28.71, 29.36, 1, 57.07, "Kaetlyn OSMOND", "2015 NHK", "train"]
    assert found.split.value_counts().to_dict() == {"train": 400, "test": 100}


def test_best(real_data, tmp_path):
    folder = real_data / "labels" / "best_tie_tie"
    for clip_id in first_words(folder.glob("*vid_list.txt")):
        np.savez(tmp_path / f"{clip_id}_rgb.npz", features_of(clip_id))
    report = import_dataset(tmp_path, folder, tmp_path / "best.h5")
    assert "Pairs: 2,176 train, 233 test; test pairs that include a training clip: 0 of 233" in report.details
    assert ("DqpQ_a0ckbI", "EJPgVjGMft8", "test", 0) in rows(
        tmp_path / "best.h5", "pairs", "better", "worse", "split", "fold"
    )
    assert_own_features(tmp_path / "best.h5")


def test_epic_skills(real_data, tmp_path):
    lists = sorted((real_data / "labels" / "epic_surgery").iterdir())
    report = import_dataset(write_npy(tmp_path, first_words(lists, 2)), lists, tmp_path / "epic.h5")
    assert "Pairs of fold 1: 883 train, 776 test; test pairs that include a training clip: 666 of 776" in report.details
    assert table(tmp_path / "epic.h5", "pairs").fold.value_counts().to_dict() == dict.fromkeys((1, 2, 3, 4), 1659)
    assert_own_features(tmp_path / "epic.h5")


def test_finegyms_lists_agree_on_every_code(real_data, tmp_path):
    folder = real_data / "labels" / "finegym"
    clip_ids = sorted({name.rpartition("_A_")[0] for name in first_words(folder.glob("*element.txt"))})[:100]
    scores = write_csv(tmp_path / "train.csv", ["clip_id", "total"], *([clip_id, 1] for clip_id in clip_ids))
    report = import_dataset(write_npy(tmp_path, clip_ids), [scores, folder], tmp_path / "gym.h5")
    assert not report.rejects + report.warnings
    found = rows(tmp_path / "gym.h5", "elements", "clip_id", "start", "end", "code", "dv")
    assert ("0LtLS9wROrk_E_002407_002435", 3, 5, "3.201", 0.2) in found
