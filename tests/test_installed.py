"""The built wheel, outside the checkout, without the extras and without a network."""

import json
import os
import zipfile

import h5py
import pandas as pd
import pytest

from aqa_pipeline.extractors.backbones.weights import default_weights
from aqa_pipeline.pipeline.demo.meet import programme
from tests.processes import ROOT, guarded_environment, run_command, run_python


def test_the_demo_runs_from_the_wheel(tmp_path):
    default_weights("resnet18")
    site, log = tmp_path / "site", tmp_path / "beyond-loopback"
    built = run_python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    for extra in ("decord", "easyocr", "ultralytics", "ray"):
        (site / f"{extra}.py").write_text("raise ModuleNotFoundError('not installed')")
    environment = guarded_environment(log)
    environment["PYTHONPATH"] = os.pathsep.join([str(site), environment["PYTHONPATH"]])
    outside = {"cwd": tmp_path, "env": environment}
    assert str(site) in run_python("-c", "import aqa_pipeline; print(aqa_pipeline.__file__)", **outside).stdout

    result = run_command("demo", "demo", **outside)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "synthetic" in result.stdout and "mean nothing" in result.stdout and "1 open conflict" in result.stdout
    assert not log.exists(), log.read_text()

    truth = {routine.clip_id: routine.total for routine in programme() if routine.kind == "routine"}
    matched = pd.read_csv(tmp_path / "demo/work/alignments.csv").query("status == 'matched'")
    assert dict(zip(matched.clip_id, matched.total, strict=True)) == {c: t for c, t in truth.items() if c != "beam-6"}
    with h5py.File(tmp_path / "demo/work/dataset.h5") as file:
        assert dict(zip(file["labels/clip_id"].asstr()[()], file["labels/total"][()], strict=True)) == truth
    for model in ("finegrade", "harp"):
        run = tmp_path / "demo/runs" / model
        predictions = pd.read_csv(run / "predictions.csv")
        assert set(predictions.clip_id) == truth.keys() and predictions.score.notna().all()
        assert json.loads((run / "metrics.json").read_text())
    assert "nothing to do" in run_command("run", "-m", "demo", **outside).stdout

    for extra, command in {
        "ray": ["parse-results", "demo/books/results.pdf", "-o", "scores.csv", "--executor", "ray"],
        "decord": ["extract", "-m", "demo", "--decoder", "decord"],
        "easyocr": ["align-scores", "-m", "demo", "--ocr", "easyocr"],
    }.items():
        result = run_command(*command, **outside)
        assert result.returncode == 2
        assert f'pip install ".[{extra}]"' in result.stderr


@pytest.mark.parametrize("name", ["data_manifest.yaml", "notes.txt"])
def test_the_demo_leaves_other_peoples_folders_alone(tmp_path, cli, name):
    (tmp_path / name).write_text("mine")
    assert cli("demo", tmp_path).exit_code == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]
