import shutil

import numpy as np
import pytest

from aqa_pipeline import AqaError, evaluate, train
from tests.models.made_datasets import EVERY_AID, RECIPE, SMALL, made_clips, read_strict_json, write_dataset


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    dataset = write_dataset(folder / "dataset.h5")
    for name, model, seed in (("one", "finegrade", 1), ("two", "finegrade", 2), ("harp", "harp", 1)):
        train(model, dataset, folder / name, seed=seed, settings=SMALL | EVERY_AID)
    return folder


@pytest.fixture
def folder(made, tmp_path):
    """A copy, which also shows that a run can be moved with its dataset."""
    return shutil.copytree(made, tmp_path / "moved")


def test_mean_and_spread_over_seeds_but_not_over_models(folder, cli):
    result = cli("evaluate", folder / "one", folder / "two", folder / "harp")
    assert result.exit_code == 0 and "+/-" in result.output and "ridge" in result.output
    errors = [read_strict_json(folder / name / "metrics.json")["test"]["model"]["mse"] for name in ("one", "two")]
    (summary,) = read_strict_json(folder / "one/evaluation.json")["over_runs"]
    assert summary["model"]["mse"] == pytest.approx({"mean": np.mean(errors), "sd": np.std(errors, ddof=1)}, abs=1e-5)


@pytest.mark.parametrize("name", ["one", "harp"])
def test_the_saved_weights_give_the_figures_of_training(folder, cli, name):
    labels, clips = made_clips()
    other = write_dataset(folder / "other.h5", labels[::-1], clips)
    assert cli("evaluate", folder / name, other, "-o", folder / "out.json").exit_code == 0
    found, stored = read_strict_json(folder / "out.json")["runs"][0], read_strict_json(folder / name / "metrics.json")
    for entrant in ("model", "network", "covariance", "ridge"):
        for measure in ("srcc", "mse", "pair_accuracy"):
            assert found["test"][entrant][measure] == pytest.approx(stored["test"][entrant][measure], abs=1e-4)


def test_test_clips_that_were_trained_on_are_pointed_out(folder):
    labels, clips = made_clips()
    report = evaluate(folder / "one", dataset=write_dataset(folder / "other.h5", labels.assign(split="test"), clips))
    assert "trained on 32 of these test clips" in report.warnings[0]


def test_refusals(folder):
    with pytest.raises(AqaError, match=r"another recipe.*resnet18 against swin3d_b"):
        evaluate(folder / "one", dataset=write_dataset(folder / "swin.h5", recipe=RECIPE | {"backbone": "swin3d_b"}))
    with pytest.raises(AqaError, match="have 20 values"):
        evaluate(folder / "one", dataset=write_dataset(folder / "wide.h5", *made_clips(width=20)))
    with pytest.raises(AqaError, match="part of the run"):
        evaluate(folder / "one", output=folder / "one/metrics.json")
    with pytest.raises(AqaError, match="not a run's folder"):
        evaluate(folder)
    (folder / "one/weights.safetensors").write_bytes(b"cut")
    with pytest.raises(AqaError, match="cannot be read"):
        evaluate(folder / "one", dataset=write_dataset(folder / "fewer.h5", *made_clips(9)))
    (folder / "dataset.h5").unlink()
    with pytest.raises(AqaError, match="--dataset"):
        evaluate(folder / "two")
