from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from aqa_pipeline import AqaError, predict, train
from aqa_pipeline.base import progress
from aqa_pipeline.models import clips, loop
from aqa_pipeline.models.clips import open_data
from aqa_pipeline.models.harp.task import points_line
from aqa_pipeline.models.loop import Trainer
from aqa_pipeline.models.runs import RESULTS, Run, sole_writer
from benchmarks import segments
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
    tables["labels"]["rule"] = "artistic"
    trained(tmp_path / "a", model, write_dataset(tmp_path / "a.h5", **tables), **EVERY_AID)
    labels, elements = tables["labels"], tables["elements"]
    is_test = labels["split"] == "test"
    labels.loc[is_test, ["d", "e", "penalty", "total"]] = np.random.default_rng(0).choice([np.nan, 1, 50], (16, 4))
    elements.loc[is_test, ["start", "dv"]] = 0.0
    trained(tmp_path / "b", model, write_dataset(tmp_path / "b.h5", **tables), **EVERY_AID)
    assert learnt(tmp_path / "a") == learnt(tmp_path / "b")


@pytest.mark.parametrize(("model", "epochs_before_the_kill"), [("finegrade", 3), ("harp", 4)])
def test_a_killed_run_resumes_to_the_same_result(tmp_path, monkeypatch, model, epochs_before_the_kill):
    dataset, run_epoch, calls = write_dataset(tmp_path / "d.h5"), Trainer.run_epoch, []
    trained(tmp_path / "whole", model, dataset, **EVERY_AID)

    def run_or_die(*arguments):
        calls.append(arguments)
        if len(calls) == epochs_before_the_kill + 1:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    monkeypatch.setattr(Trainer, "run_epoch", run_or_die)
    monkeypatch.setattr(loop, "_WORK_PER_SAVE", 0)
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
    assert {path.name for path in run.glob("[a-z]*")} == {
        "run.json",
        "curves.csv",
        *RESULTS,
    }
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
        views = dict(Run.open(tmp_path).scorer().views(data.clips, np.arange(2, 96, 3), torch.device("cpu")))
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


def test_a_network_that_learns_nothing_gets_no_figure_from_elsewhere(tmp_path):
    dataset = write_dataset(tmp_path / "d.h5", *made_clips(150, width=64))
    train(
        "harp",
        dataset,
        tmp_path,
        preset="fisv",
        epochs=1,
        settings={"learning_rate": 1e-12, "ensemble": 1, "second_order": 8},
    )
    figures = read_strict_json(tmp_path / "metrics.json")["test"]
    assert figures["model"]["srcc"] < 0.4 and figures["ridge"]["srcc"] > 0.7


def test_covariance_sees_what_varies_within_a_clip_and_ridge_does_not(tmp_path):
    labels, made = made_clips(90, lengths=(30, 31))
    for clip, total in zip(made, labels["total"], strict=True):
        clip.features[:, :2] = np.resize([1, 1, -1, -1], (30, 2)) * (total - 10)
    train("covariance", write_dataset(tmp_path / "d.h5", labels, made), tmp_path, settings={"covariance_width": 12})
    figures = read_strict_json(tmp_path / "metrics.json")["test"]
    assert figures["model"]["srcc"] > 0.7 and figures["ridge"]["srcc"] < 0.4


@pytest.mark.parametrize("model", ["harp", "covariance"])
def test_mirrored_features_count_for_training_clips_alone(tmp_path, model):
    labels, made = made_clips(24)
    labels.loc[:5, "split"] = "val"
    settings = SMALL | {"second_order": 4, "epochs": 1} if model == "harp" else {"covariance_prototypes": 32}
    for name, splits in {"same": [], "held out": ["val", "test"], "training": ["train"]}.items():
        flips = np.where(labels["split"].isin(splits), -1, 1)
        own = [replace(clip, mirrored=flip * clip.features) for clip, flip in zip(made, flips, strict=True)]
        train(model, write_dataset(tmp_path / f"{name}.h5", labels, own), tmp_path / name, settings=settings)
    same, held_out, training = (
        (tmp_path / name / "predictions.csv").read_text() for name in ("same", "held out", "training")
    )
    assert same == held_out != training and same.count("\n") == 25


def two_sports():
    """Dives, programmes, and vaults under two rules."""
    labels, made = made_clips(192)
    kind, skill = labels.index % 4, (labels[["d", "e"]] - [5, 8]).to_numpy()
    parts = (
        np.array([[3, 20], [35, 30], [5, 8], [np.nan, np.nan]])[kind]
        + skill * np.array([[0.6, 4], [9, 7], [1, 1], [0, 0]])[kind]
    )
    d, e = parts.T
    labels["apparatus"] = np.array(["3M", "SP", "VT", "VT"])[kind]
    labels["rule"] = np.array(["diving", "skating", "artistic", "artistic-10"])[kind]
    total = np.select([kind == 0, kind == 3], [d * e, 9.5 + skill.sum(axis=1) / 8], d + e)
    return labels.assign(d=d, e=e, penalty=np.nan, total=total), made


@both_models
def test_each_sport_is_learnt_by_its_own_rule(tmp_path, model):
    dataset = write_dataset(tmp_path / "d.h5", *two_sports())
    figures = trained(tmp_path, model, dataset, epochs=12)["test"]
    by_event = figures["model"]["srcc_by_apparatus"]
    assert list(by_event) == ["3M", "SP", "VT (artistic)", "VT (artistic-10)"] and min(by_event.values()) > 0.7
    assert figures["pairs"] == 4 * 16 * 15 / 2 and figures["model"]["mse"] is None
    assert figures["model"]["relative_l2"] < 0.03
    if model == "finegrade":
        own = dict(list(pd.read_csv(tmp_path / "predictions.csv").groupby("rule")))
        np.testing.assert_allclose(own["diving"]["score"], own["diving"]["d"] * own["diving"]["e"], rtol=1e-5)
        np.testing.assert_allclose(own["skating"]["score"], own["skating"]["d"] + own["skating"]["e"], rtol=1e-5)
        assert own["artistic-10"]["d"].isna().all() and figures["model"]["srcc_e"] > 0.7
    with pytest.raises(AqaError, match="--rule one of: artistic, artistic-10"):
        predict(tmp_path, dataset, apparatus="vault")
    assert "48 clips" in predict(tmp_path, dataset, apparatus="vault", rule="artistic-10").summary


@pytest.mark.parametrize(("competitions", "grouping"), [(12, "competition"), (1, "athlete")])
def test_validation_shares_no_competition_with_training_or_else_no_athlete(tmp_path, competitions, grouping):
    labels, made = made_clips(150)
    labels = labels.assign(
        competition=(labels.index // 6 % competitions).astype(str), athlete=(labels.index // 5).astype(str)
    )
    train("ridge", write_dataset(tmp_path / "d.h5", labels, made), tmp_path)
    assert read_strict_json(tmp_path / "metrics.json")["validation_groups"] == grouping
    groups = labels[grouping].groupby(pd.read_csv(tmp_path / "predictions.csv")["split"])
    assert not set(groups.get_group("val")) & set(groups.get_group("train")) and 7 <= groups.size()["val"] <= 23


def test_harps_points_rise_with_its_score_and_their_interval_holds_in_new_competitions(tmp_path):
    labels, made = made_clips(600, lengths=(2, 3))
    meets = labels.index // 15
    strictness = np.random.default_rng(0).normal(0, 0.4, 40)[meets]
    labels = labels.assign(apparatus="VT", competition=meets.astype(str), total=labels["total"] + strictness)
    dataset = write_dataset(tmp_path / "d.h5", labels.assign(split=np.where(meets < 20, "train", "test")), made)
    turns = {"ensemble": 3, "rotate_validation": True, "validation_share": 0.33}
    metrics = trained(tmp_path, "harp", dataset, epochs=1, **turns)
    assert 0.9 <= metrics["test"]["model"]["sigma"]["coverage_95"] <= 0.99 and metrics["clips_trained_on"] == 300
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert predictions["points"].corr(predictions["score"]) > 0.99


def test_points_never_turn_the_order_round():
    assert points_line(np.arange(9.0), -np.arange(9.0))[0] > 0


def test_too_few_clips_give_points_no_interval(tmp_path):
    assert "no interval for BB, VT" in trained(tmp_path, "harp", write_dataset(tmp_path / "d.h5"))["warnings"][0]
    assert pd.read_csv(tmp_path / "predictions.csv")["points_sigma"].isna().all()


@pytest.mark.parametrize("prior", [True, False])
def test_pseudo_segments_are_found_from_the_start_and_a_collapse_is_reported(tmp_path, prior):
    dataset = write_dataset(tmp_path / "d.h5", *made_clips(24, lengths=(36, 50)))
    warnings = trained(tmp_path, "finegrade", dataset, epochs=1, boundary_prior=prior, threshold=0.2)["warnings"]
    assert any("collapsed for BB" in warning for warning in warnings) != prior


def test_segments_meet_finegyms_real_element_times(tmp_path, real_data):
    dataset = segments.write_dataset(real_data, tmp_path / "d.h5", 40, signal=5)
    assert not trained(tmp_path, "finegrade", dataset, epochs=1, learning_rate=6e-5)["warnings"]
    found = segments.measure(dataset, tmp_path)
    assert found["collapsed"] == 0 and found["segments"] > 3 and found["overlap"] > 0.4


def test_a_full_disk_is_an_error_that_names_the_file(tmp_path, cli):
    resource = pytest.importorskip("resource")
    dataset, limits = write_dataset(tmp_path / "d.h5"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        result = cli("train", "harp", dataset, "-o", tmp_path / "run", "--epochs", 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.exit_code == 2 and "checkpoint.safetensors: File too large" in result.output


def test_without_a_terminal_long_work_writes_a_line_now_and_then(monkeypatch, capsys):
    clock = iter(range(0, 1000, 20))
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress.progress_bar("Training", 5) as advance:
        for _ in range(5):
            advance(1)
    assert capsys.readouterr().err == "Training: 40%, about 0:01:00 left\nTraining: 80%, about 0:00:20 left\n"
