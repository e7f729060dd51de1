from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from aqa_pipeline import AqaError, train
from aqa_pipeline.models import clips, loop
from aqa_pipeline.models import loop as checkpoints
from aqa_pipeline.models.clips import open_data
from aqa_pipeline.models.inspection import inspect
from aqa_pipeline.models.loop import Trainer
from aqa_pipeline.models.runs import RESULTS, Run, sole_writer
from tests.models.made_datasets import EVERY_AID, SMALL, made_clips, read_strict_json, with_elements, write_dataset

pytestmark = pytest.mark.usefixtures("quick_results")
both_models = pytest.mark.parametrize("model", ["finegrade", "harp"])


def trained(folder, model, dataset, **changes):
    train(model, dataset, folder, device="cpu", settings=SMALL | changes)
    return read_strict_json(folder / "metrics.json")


def learnt(folder):
    return [(folder / name).read_bytes() for name in ("weights.safetensors", "predictions.csv", "curves.csv")]


@both_models
def test_it_learns_and_keeps_the_best_epoch_on_validation(tmp_path, model):
    metrics = trained(tmp_path, model, write_dataset(tmp_path / "d.h5", *made_clips(96)), epochs=15)
    assert metrics["test"]["model"]["srcc"] > 0.8 and metrics["test"]["ridge"]["srcc"] > 0.8
    assert metrics["test"]["model"]["mse"] < 0.2
    assert (metrics["validation"], metrics["train"]["clips"], metrics["val"]["clips"]) == ("carved", 54, 10)
    errors = pd.read_csv(tmp_path / "curves.csv").iloc[:, -1]
    assert errors[metrics["chosen_epochs"][0] - 1] == errors.min()
    if model == "harp":
        assert 1 - metrics["val"]["model"]["pair_accuracy"] == pytest.approx(errors.min(), abs=1e-5)


@both_models
def test_test_labels_influence_nothing(tmp_path, model):
    tables = with_elements(*made_clips())
    trained(tmp_path / "a", model, write_dataset(tmp_path / "a.h5", **tables), **EVERY_AID)
    labels, elements = tables["labels"], tables["elements"]
    is_test = labels["split"] == "test"
    labels.loc[is_test, ["d", "e", "penalty", "total"]] = np.random.default_rng(0).choice([np.nan, 1, 50], (16, 4))
    elements.loc[is_test, ["start", "dv"]] = 0.0
    trained(tmp_path / "b", model, write_dataset(tmp_path / "b.h5", **tables), **EVERY_AID)
    assert learnt(tmp_path / "a") == learnt(tmp_path / "b")


@pytest.mark.parametrize(("model", "epochs_before_the_kill"), [("finegrade", 3), ("finegrade", 1), ("harp", 4)])
def test_a_killed_run_resumes_to_the_same_result(tmp_path, monkeypatch, model, epochs_before_the_kill):
    dataset, run_epoch, calls = write_dataset(tmp_path / "d.h5"), Trainer.run_epoch, []
    trained(tmp_path / "whole", model, dataset, **EVERY_AID)

    def run_or_die(*arguments):
        calls.append(arguments)
        if len(calls) == epochs_before_the_kill + 1:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    monkeypatch.setattr(Trainer, "run_epoch", run_or_die)
    monkeypatch.setattr(checkpoints, "_WORK_PER_SAVE", 0)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "killed", model, dataset, **EVERY_AID)
    with pytest.raises(AqaError, match="has not finished"):
        Run.open(tmp_path / "killed")
    trained(tmp_path / "killed", model, dataset, **EVERY_AID)
    assert len(calls) == 2 * 3 + 1
    assert learnt(tmp_path / "whole") == learnt(tmp_path / "killed")


def test_the_seed_matters_and_the_cache_does_not(tmp_path, monkeypatch):
    dataset, state = write_dataset(tmp_path / "d.h5"), torch.get_rng_state()
    trained(tmp_path / "a", "harp", dataset, seed=1)
    monkeypatch.setattr(clips, "_CACHE_BYTES", 0)
    trained(tmp_path / "b", "harp", dataset, seed=1)
    trained(tmp_path / "c", "harp", dataset, seed=2)
    assert learnt(tmp_path / "a") == learnt(tmp_path / "b") != learnt(tmp_path / "c")
    assert torch.get_rng_state().equal(state) and not torch.are_deterministic_algorithms_enabled()


@both_models
def test_every_layer_and_loss_takes_bf16(tmp_path, monkeypatch, model):
    """The CPU's autocast stands in for CUDA's."""
    dataset = write_dataset(tmp_path / "d.h5", **with_elements(*made_clips()))
    trained(tmp_path / "full", model, dataset, epochs=1)
    monkeypatch.setattr(loop, "training_precision", lambda *_: "bf16")
    trained(tmp_path / "half", model, dataset, epochs=1)
    full, half = (pd.read_csv(tmp_path / name / "curves.csv")["loss"][0] for name in ("full", "half"))
    assert half != full and half == pytest.approx(full, rel=0.05)


def test_a_folder_is_only_replaced_on_request(tmp_path):
    dataset, run = write_dataset(tmp_path / "d.h5"), tmp_path / "run"
    assert [train("finegrade", dataset, run, settings=SMALL).up_to_date for _ in range(2)] == [False, True]
    assert {path.name for path in run.glob("[a-z]*")} == {"run.json", *RESULTS}
    with pytest.raises(AqaError, match=r"epochs 3, not 2.*--overwrite"):
        train("finegrade", dataset, run, settings=SMALL, epochs=2)
    with sole_writer(run), pytest.raises(AqaError, match="another command"):
        train("finegrade", dataset, run, settings=SMALL)
    train("harp", dataset, run, settings=SMALL, overwrite=True)
    assert Run.open(run).record.model == "harp"
    (tmp_path / "predictions.csv").write_text("mine")
    with pytest.raises(AqaError, match="would be lost"):
        train("harp", dataset, tmp_path, settings=SMALL)


def test_elements_teach_actionness_and_difficulty_values(tmp_path):
    tables = with_elements(*made_clips(96, lengths=(8, 12)))
    dataset = write_dataset(tmp_path / "d.h5", **tables)
    trained(tmp_path, "finegrade", dataset, epochs=25, actionness_weight=1, dv_weight=1, validation_share=0)
    with open_data(dataset) as data:
        views = dict(inspect(Run.open(tmp_path).scorer(), data.clips, np.arange(2, 96, 3), torch.device("cpu")))
    elements = tables["elements"]
    assert (
        np.mean(
            [
                view.segments.tolist() == [[elements["start"][row], elements["end"][row] - 1]]
                for row, view in views.items()
            ]
        )
        > 0.9
    )
    assert np.mean([abs(view.values[0] - elements["dv"][row]) for row, view in views.items()]) < 0.05


def test_elements_of_features_without_times(tmp_path):
    tables = with_elements(*made_clips())
    trained(tmp_path / "timed", "finegrade", write_dataset(tmp_path / "timed.h5", **tables))
    tables["clips"] = [replace(clip, segment_times=clip.segment_times * np.nan) for clip in tables["clips"]]
    dataset = write_dataset(tmp_path / "untimed.h5", **tables)
    assert "segment_seconds" in trained(tmp_path / "untimed", "finegrade", dataset)["warnings"][0]
    trained(tmp_path / "told", "finegrade", dataset, segment_seconds=1)
    tables["labels"] = tables["labels"].assign(start=60.0, end=[60.0 + len(clip.features) for clip in tables["clips"]])
    trained(tmp_path / "spread", "finegrade", write_dataset(tmp_path / "spread.h5", **tables))
    assert (
        learnt(tmp_path / "timed")
        == learnt(tmp_path / "told")
        == learnt(tmp_path / "spread")
        != learnt(tmp_path / "untimed")
    )


@pytest.mark.parametrize(("target", "expected"), [("d-plus-e", 4), ("official", 0)])
def test_the_target_is_chosen_but_errors_are_against_the_official_total(tmp_path, target, expected):
    labels, made = made_clips()
    dataset = write_dataset(tmp_path / "d.h5", labels.assign(penalty=2.0, total=labels["d"] + labels["e"] - 2), made)
    metrics = trained(tmp_path, "finegrade", dataset, total_target=target, covariance_weight=1, covariance_penalty=1e3)
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert (predictions["score"] - predictions["d"] - predictions["e"]).abs().max() < 2e-6
    assert metrics["test"]["model"]["mse"] == pytest.approx(expected + 0.5, abs=1)


def test_scores_of_any_scale_train_alike_when_normalised(tmp_path):
    labels, made = made_clips()
    scores = ["d", "e", "penalty", "total"]
    for name, factor in (("small", 1), ("large", 64)):
        dataset = write_dataset(tmp_path / f"{name}.h5", labels.assign(**labels[scores] * factor), made)
        trained(tmp_path / name, "finegrade", dataset, normalise_scores=True, rank_weight=0.1)
    small, large = (pd.read_csv(tmp_path / name / "predictions.csv")["score"] for name in ("small", "large"))
    assert large.to_numpy() == pytest.approx(64 * small.to_numpy(), rel=1e-5)


@pytest.mark.parametrize("variant", ["dagg-t", "direct-t"])
def test_the_direct_variants_predict_no_parts(tmp_path, variant):
    trained(tmp_path, "finegrade", write_dataset(tmp_path / "d.h5"), variant=variant, covariance_weight=0.5)
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert predictions["score"].notna().all() and predictions[["d", "e"]].isna().all(axis=None)


def test_given_validation_clips_are_used(tmp_path):
    labels, made = made_clips()
    labels.loc[:5, "split"] = "val"
    metrics = trained(tmp_path, "finegrade", write_dataset(tmp_path / "d.h5", labels, made))
    assert metrics["validation"] == "given"
    assert pd.read_csv(tmp_path / "predictions.csv")["split"].tolist() == labels["split"].tolist()


def test_a_loss_that_is_no_number_stops_the_run(tmp_path):
    with pytest.raises(AqaError, match="Lower the learning_rate"):
        trained(tmp_path, "finegrade", write_dataset(tmp_path / "d.h5"), learning_rate=1e20)
