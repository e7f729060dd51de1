from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aqa_pipeline import AqaError, train
from aqa_pipeline.dataset.hdf5 import write_feature_file
from tests.models.made_datasets import EVERY_AID, SMALL, made_clips, read_strict_json, write_dataset

LABEL_CHANGES = {
    "totals only": lambda labels: labels.assign(d=np.nan, e=np.nan),
    "some totals only": lambda labels: labels.assign(d=labels["d"].where(labels.index > 5), e=np.nan),
    "constant d": lambda labels: labels.assign(d=5.0),
    "some without scores": lambda labels: labels.assign(**labels[["d", "e", "total"]].drop(index=[0, 2])),
    "no splits": lambda labels: labels.assign(split=""),
    "no apparatus": lambda labels: labels.assign(apparatus=""),
    "three clips": lambda labels: labels.assign(apparatus="VT")[:3],
    "few columns": lambda labels: labels[["clip_id", "total"]],
}


@pytest.mark.parametrize(("model", "preset"), [("finegrade", "fisv"), ("harp", "best")])
def test_a_dozen_clips(tmp_path, cli, model, preset):
    dataset = write_dataset(tmp_path / "d.h5", *made_clips(12, lengths=(2, 7), width=64))
    result = cli("train", model, dataset, "-o", tmp_path / "run", "--epochs", 2, "--preset", preset)
    assert result.exit_code == 0
    assert "SRCC undefined" in result.output and ("no validation clips" in result.output) == (preset == "best")
    assert read_strict_json(tmp_path / "run/metrics.json")["test"]["model"]["srcc_by_apparatus"] == {
        "BB": None,
        "VT": None,
    }
    predictions = pd.read_csv(tmp_path / "run/predictions.csv")
    columns = ["clip_id", "split", "score", *(["d", "e"] if model == "finegrade" else ["sigma"])]
    assert list(predictions)[: len(columns)] == columns and predictions[columns].notna().sum().tolist() == [12] * len(
        columns
    )
    assert all(
        (tmp_path / "run" / name).read_bytes().startswith(b"\x89PNG") for name in ("curves.png", "predictions.png")
    )


@pytest.mark.parametrize(
    ("model", "change"),
    [
        *(("finegrade", change) for change in LABEL_CHANGES),
        *(("harp", change) for change in ("some without scores", "no apparatus", "three clips", "few columns")),
        *(("covariance", change) for change in ("some totals only", "three clips")),
    ],
)
def test_awkward_labels(tmp_path, quick_results, model, change):
    labels, clips = made_clips(12, lengths=(1, 4))
    labels = LABEL_CHANGES[change](labels)
    settings = (
        SMALL | EVERY_AID | {"epochs": 1, "ensemble": 1} | ({"normalise_scores": True} if model == "finegrade" else {})
    )
    settings = {} if model == "covariance" else settings
    train(model, write_dataset(tmp_path / "d.h5", labels, clips), tmp_path, settings=settings)
    assert read_strict_json(tmp_path / "metrics.json")["train"]["model"]["mse"] < 2
    assert np.isfinite(pd.read_csv(tmp_path / "predictions.csv")["score"]).sum() == len(labels)


def test_bad_features_cost_only_their_clips(tmp_path, quick_results):
    labels, clips = made_clips()
    for clip in clips:
        clip.features[:, -2:] = 0.1, np.nan
    clips[1], clips[3] = replace(clips[1], features=np.empty((0, 12))), replace(clips[3], features=np.ones((4, 5)))
    report = train("harp", write_dataset(tmp_path / "d.h5", labels, clips[:-1]), tmp_path, settings=SMALL | EVERY_AID)
    assert [reject.clip_id for reject in report.failures] == ["clip/001", "clip/003", "clip/047"]
    assert "NaN or infinite" in report.warnings[0]
    assert np.isfinite(pd.read_csv(tmp_path / "predictions.csv")["score"]).sum() == 45


def test_finegrade_does_not_guess_at_an_apparatus_that_it_never_saw(tmp_path, quick_results):
    labels, clips = made_clips()
    labels.loc[2, "apparatus"] = "UB"
    report = train("finegrade", write_dataset(tmp_path / "d.h5", labels, clips), tmp_path, settings=SMALL)
    assert "'UB', so its 1 clip cannot be scored" in report.warnings[0]
    assert "clip/002" not in (tmp_path / "predictions.csv").read_text()


def test_what_cannot_be_trained_on_is_refused_before_anything_is_written(tmp_path):
    labels, clips = made_clips(6)
    write_feature_file(tmp_path / "features.h5", "external", clips)
    write_dataset(tmp_path / "tied.h5", labels.assign(total=13.0), clips)
    for name, options, message in (
        ("features.h5", {}, "no labels"),
        ("missing.h5", {}, "no such file"),
        ("tied.h5", {}, "needs training pairs"),
        ("tied.h5", {"fold": 1}, "no folds"),
        ("tied.h5", {"device": "cuda:99"}, "no device"),
    ):
        with pytest.raises(AqaError, match=message):
            train("harp", tmp_path / name, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
