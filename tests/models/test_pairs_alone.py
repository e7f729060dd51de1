from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from aqa_pipeline import AqaError, evaluate, train
from aqa_pipeline.dataset.hdf5 import ClipFeatures
from tests.models.made_datasets import SMALL, made_clips, read_strict_json, write_dataset

pytestmark = pytest.mark.usefixtures("quick_results")


def pair_tables():
    """Two folds. In each, a third of the clips is never trained on, and any pair with one of them is a test pair."""
    labels, clips = made_clips(36)
    ranked = labels.sort_values("total", ascending=False)["clip_id"]
    pairs = [
        (ranked[better], ranked[worse], "test" if fold in (better % 3, worse % 3) else "train", fold)
        for fold in (0, 1)
        for better, worse in combinations(ranked.index, 2)
    ]
    labels = labels.assign(d=np.nan, e=np.nan, total=np.nan, split="", apparatus="")
    return {
        "labels": labels,
        "clips": clips,
        "pairs": pd.DataFrame(pairs, columns=["better", "worse", "split", "fold"]),
    }


def test_harp_learns_from_pairs_and_counts_those_with_a_training_clip(tmp_path):
    dataset = write_dataset(tmp_path / "d.h5", **pair_tables())
    report = train("harp", dataset, tmp_path / "run", fold=1, settings=SMALL, epochs=12)
    assert any("288 of 354 test pairs include a training clip" in line for line in report.details)
    figures = read_strict_json(tmp_path / "run/metrics.json")["test"]
    assert figures["model"]["pair_accuracy"] > 0.8 and figures["ridge"]["pair_accuracy"] > 0.8
    assert figures["model"]["mse"] is None and figures["model"]["sigma"]["pair_confidence"] > 0.5
    assert not evaluate(tmp_path / "run", fold=1).warnings
    assert "not trained on fold 0" in evaluate(tmp_path / "run", fold=0).warnings[0]
    assert read_strict_json(tmp_path / "run/evaluation.json")["runs"][0]["test"]["pairs_with_training_clip"] == 354


def test_test_pairs_and_other_folds_influence_nothing(tmp_path):
    tables = pair_tables()
    for name in ("first", "second"):
        dataset = write_dataset(tmp_path / f"{name}.h5", **tables)
        train(
            "harp",
            dataset,
            tmp_path / name,
            fold=0,
            settings=SMALL | {"covariance_weight": 0.5, "covariance_prototypes": 32},
        )
        pairs = tables["pairs"]
        unseen = (pairs["split"] == "test") | (pairs["fold"] == 1)
        pairs.loc[unseen, ["better", "worse"]] = pairs.loc[unseen, ["worse", "better"]].to_numpy()
    assert (tmp_path / "first/predictions.csv").read_text() == (tmp_path / "second/predictions.csv").read_text()


def test_finegrade_says_that_it_needs_scores(tmp_path, cli):
    result = cli("train", "finegrade", write_dataset(tmp_path / "d.h5", **pair_tables()), "-o", tmp_path / "run")
    assert result.exit_code == 2 and "FineGrade needs scores" in result.output and "train harp" in result.output


@pytest.mark.parametrize("fold", [None, 7])
def test_folds_are_never_mixed(tmp_path, fold):
    with pytest.raises(AqaError, match="--fold one of: 0, 1"):
        train("harp", write_dataset(tmp_path / "d.h5", **pair_tables()), tmp_path / "run", fold=fold)


def test_a_single_pair_beside_one_that_names_an_unknown_clip(tmp_path):
    tables = pair_tables()
    tables["pairs"] = pd.DataFrame({"better": ["clip/000", "lost"], "worse": "clip/001"})
    report = train(
        "harp", write_dataset(tmp_path / "d.h5", **tables), tmp_path, settings=SMALL | {"share_clips": False}
    )
    assert "on 2 clips" in report.summary and "such as lost and clip/001" in report.warnings[0]


def test_epic_skills_first_fold(tmp_path, real_data):
    folder = real_data / "labels" / "epic_surgery"
    pairs = pd.concat(
        pd.read_csv(folder / f"{split}_split1.txt", sep=" ", names=["better", "worse"]).assign(split=split, fold=1)
        for split in ("train", "test")
    )
    ids = sorted({*pairs["better"], *pairs["worse"]})
    clips = [ClipFeatures(name, np.full((2, 4), number / 100), np.zeros((2, 2))) for number, name in enumerate(ids)]
    dataset = write_dataset(tmp_path / "d.h5", pd.DataFrame({"clip_id": ids}), clips, pairs=pairs)
    train("harp", dataset, tmp_path, fold=1, settings=SMALL, epochs=1)
    figures = read_strict_json(tmp_path / "metrics.json")["test"]
    assert (figures["pairs_with_training_clip"], figures["pairs"]) == (666, 776)


@pytest.mark.parametrize("model", ["covariance", "ridge"])
def test_the_closed_forms_learn_from_pairs(tmp_path, model):
    train(model, write_dataset(tmp_path / "d.h5", **pair_tables()), tmp_path, fold=1)
    figures = read_strict_json(tmp_path / "metrics.json")["test"]
    assert figures["model"]["pair_accuracy"] > 0.75 and figures["model"]["mse"] is None
