import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aqa_pipeline import AqaDataset, AqaError, ablate, evaluate, train
from aqa_pipeline.models import evaluation
from tests.models.made_datasets import EVERY_AID, RECIPE, SMALL, made_clips, quickly, read_strict_json, write_dataset


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    dataset = write_dataset(folder / "dataset.h5")
    for name, model, seed in (("one", "finegrade", 1), ("two", "finegrade", 2), ("harp", "harp", 1)):
        with quickly():
            train(model, dataset, folder / name, seed=seed, settings=SMALL | EVERY_AID)
    return folder


@pytest.fixture
def folder(made, tmp_path, monkeypatch):
    """A copy, which also shows that a run can be moved with its dataset."""
    monkeypatch.setattr(evaluation, "RESAMPLES", 40)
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
        evaluate(folder / "none")
    (folder / "one/weights.safetensors").write_bytes(b"cut")
    with pytest.raises(AqaError, match="cannot be read"):
        evaluate(folder / "one", dataset=write_dataset(folder / "fewer.h5", *made_clips(9)))
    (folder / "dataset.h5").unlink()
    with pytest.raises(AqaError, match="--dataset"):
        evaluate(folder / "two")


def test_a_blend_is_called_one_in_every_output(folder, cli):
    blend = "blend of harp with second-order pooling (50%) and covariance (50%)"
    settings = SMALL | EVERY_AID
    again = train("harp", folder / "dataset.h5", folder / "harp", seed=1, settings=settings, plot_format="svg")
    assert blend in again.summary and "network alone" in again.details[1]
    assert [blend in " ".join(re.findall("<!-- (.*) -->", path.read_text())) for path in again.outputs] == [True] * 2
    assert blend in cli("predict", folder / "harp", folder / "dataset.h5").output
    assert blend in cli("evaluate", folder / "harp", "--table", folder / "t.md").output
    assert blend in (folder / "t.md").read_text()


@pytest.fixture
def scored(tmp_path, quick_results):
    labels, clips = made_clips(90)
    noise = np.random.default_rng(3).normal(size=len(labels))
    for name, spread in (("good", 0.1), ("poor_&_odd", 2)):
        labels.assign(score=labels["total"] + spread * noise)[["clip_id", "score"]].to_csv(tmp_path / f"{name}.csv")
    return write_dataset(tmp_path / "d.h5", labels, clips)


def test_anybodys_predictions_get_the_figures_and_baselines_of_our_runs(scored, tmp_path):
    train("covariance", scored, tmp_path / "run")
    evaluate(predictions=tmp_path / "run/predictions.csv", dataset=scored, output=tmp_path / "out.json")
    found = read_strict_json(tmp_path / "out.json")["runs"][0]["test"]
    stored = read_strict_json(tmp_path / "run/metrics.json")["test"]
    for key in ("srcc", "srcc_d", "mse", "pair_accuracy"):
        assert found["model"][key] == pytest.approx(found["covariance"][key], abs=1e-4)
        for entrant in ("model", "ridge"):
            assert found[entrant][key] == pytest.approx(stored[entrant][key], abs=1e-4)
            assert found[entrant]["intervals"][key] == pytest.approx(stored[entrant]["intervals"][key], abs=1e-4)


def test_two_models_are_compared_and_tabled(scored, tmp_path):
    files = [
        tmp_path / "poor_&_odd.csv",
        tmp_path / "good.csv",
        shutil.copy(tmp_path / "poor_&_odd.csv", tmp_path / "twin.csv"),
    ]
    for name in ("t.csv", "t.tex"):
        evaluate(predictions=files, dataset=scored, table=tmp_path / name, output=tmp_path / "out.json")
    table = pd.read_csv(tmp_path / "t.csv", index_col=["name", "model"]).droplevel("model")
    good, twin = table.loc["good"], table.loc["twin"]
    assert good["srcc_lead"] == pytest.approx(good["srcc"] - table["srcc"].iloc[0], abs=1e-5)
    assert 0 < good["srcc_lead_low"] < good["srcc_lead"] < good["srcc_lead_high"] and good["srcc_lead_p"] < 0.05
    assert (twin["srcc_lead_low"], twin["srcc_lead_high"], twin["srcc_lead_p"]) == (0, 0, 1)
    latex = (tmp_path / "t.tex").read_text()
    assert r"poor\_\&\_odd & predictions & 1 & " in latex and "baseline & covariance" in latex and r"95\%" in latex


def test_predictions_as_people_write_them(scored, tmp_path):
    table, path = pd.read_csv(tmp_path / "good.csv", index_col=0), tmp_path / "mine.csv"
    z_scores = pd.DataFrame({"Clip ID": table["clip_id"], "Prediction": table["score"] - 13})
    z_scores.replace("clip/002", "typo").to_csv(path, sep=";", decimal=",", index=False)
    report = evaluate(predictions=path, dataset=scored)
    assert [reject.clip_id for reject in report.failures] == ["clip/002"]
    assert "such as typo" in report.warnings[0] and "only their order" in report.warnings[1]
    figures = read_strict_json(tmp_path / "mine.evaluation.json")["runs"][0]["test"]
    assert figures["clips"] == 29 and figures["model"]["mse"] is None and figures["model"]["srcc"] > 0.9
    for text, message in (
        ("a,1\na,2", "row 3.*second row"),
        ("a,high", "row 2"),
        ("a,1", "none of the 30"),
        ("", "none of"),
    ):
        path.write_text(f"clip_id,score\n{text}\n")
        with pytest.raises(AqaError, match=message):
            evaluate(predictions=path, dataset=scored)
    with pytest.raises(AqaError, match="holds the predictions"):
        evaluate(predictions=path, dataset=scored, table=path)


def test_seeds_and_ablations_go_on_where_they_stopped(tmp_path, cli, quick_results):
    dataset, settings = write_dataset(tmp_path / "d.h5"), SMALL | {"epochs": 1}
    words = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    result = cli("train", "finegrade", dataset, "-o", tmp_path / "all/full", "--seeds", "1,2", *words)
    assert result.exit_code == 0 and "+/-" in result.output
    first = (tmp_path / "all/full/seed-1/weights.safetensors").stat().st_mtime_ns
    report = ablate("finegrade", dataset, tmp_path / "all", seeds=[1, 2], settings=settings)
    assert not report.up_to_date and (tmp_path / "all/full/seed-1/weights.safetensors").stat().st_mtime_ns == first
    table = (tmp_path / "all/ablations.md").read_text()
    assert [line.split(" | ")[0] for line in table.splitlines()[2:]] == [
        "| full",
        "| dagg-t",
        "| direct-t",
        "| baseline",
    ]
    evaluate(tmp_path / "all", table=tmp_path / "again.md")
    assert (tmp_path / "again.md").read_text() == table and "±" in table
    with pytest.raises(AqaError, match="blend would hide"):
        ablate("harp", dataset, tmp_path / "blend", settings={"covariance_weight": 0.5})


@pytest.mark.parametrize("seed", [1, 2])
def test_the_torch_dataset_has_the_validation_clips_of_train(folder, seed):
    stored = pd.read_csv(folder / ("one", "two")[seed - 1] / "predictions.csv")
    for split in ("train", "val", "test"):
        found = AqaDataset(folder / "dataset.h5", split, seed=seed).labels["clip_id"]
        assert list(found) == list(stored["clip_id"][stored["split"] == split])
    assert len(AqaDataset(folder / "dataset.h5", "train")) == 32
    with pytest.raises(AqaError, match="Give seed=42"):
        AqaDataset(folder / "dataset.h5", "val")


def test_the_manuals_own_model_trains_and_is_measured(tmp_path, monkeypatch, quick_results):
    page = (Path(__file__).parents[2] / "docs" / "experiments.md").read_text()
    write_dataset(tmp_path / "work" / "dataset.h5", *made_clips(90))
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert read_strict_json(tmp_path / "mine.evaluation.json")["runs"][0]["test"]["model"]["srcc"] > 0.8
