"""Blends as format 1 stored them. The folder was written by that release; never make it again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from aqa_pipeline import evaluate, predict, train
from tests.models.made_datasets import SMALL


@pytest.mark.parametrize("model", ["finegrade", "harp"])
def test_a_stored_blend_predicts_as_it_did_and_is_called_a_blend(tmp_path, quick_results, model):
    folder = shutil.copytree(Path(__file__).parent / "format-1-blends", tmp_path / "copy")
    run, dataset = folder / model, folder / "dataset.h5"
    report = predict(run, dataset, output=tmp_path / "again.csv")
    stored, again = (pd.read_csv(path) for path in (run / "predictions.csv", tmp_path / "again.csv"))
    columns, test = stored.columns.drop("split"), stored["split"] == "test"
    pd.testing.assert_frame_equal(again.loc[test, columns], stored.loc[test, columns], atol=1e-4, rtol=1e-3)
    assert ("not calibrated" in "".join(report.warnings)) == (model == "harp")

    aids = {"standardise": True, "crop_segments": 4, "weight_average": 0.9, "feature_noise": 0.05}
    blend = {"covariance_weight": 0.5, "covariance_width": 384, "covariance_penalty": 0.01}
    weights = (run / "weights.safetensors").read_bytes()
    trained = train(model, dataset, run, settings=SMALL | aids | blend | {"width": 8, "epochs": 2})
    assert (run / "weights.safetensors").read_bytes() == weights
    for text in (report.summary, trained.summary, evaluate(run).details[0]):
        assert f"blend of {model} (50%) and covariance (50%)" in text
