"""The built wheel, outside the checkout, without the extras and without a network."""

import json
import os
import shutil
import sysconfig
import zipfile
from pathlib import Path

import h5py
import pandas as pd
import pytest

from aqa_pipeline.extractors.backbones.weights import default_weights
from aqa_pipeline.pipeline.demo.meet import programme
from tests.processes import ROOT, guarded_environment, run_command, run_python

needs_gcc = pytest.mark.skipif(
    sysconfig.get_platform() != "linux-x86_64"
    or not (shutil.which("gcc") and Path(sysconfig.get_path("include"), "Python.h").exists()),
    reason="not x86-64 Linux with gcc and Python's headers",
)


def unpack_wheel(folder, **variables):
    """Built from a copy, so that nothing is left in the checkout or taken from an earlier build."""
    source = folder / "source"
    shutil.copytree(ROOT / "aqa_pipeline", source / "aqa_pipeline")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('.')"
    built = run_python("-c", build, cwd=source, env=os.environ | variables)
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(source.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


@pytest.mark.parametrize("compiler", ["false", pytest.param("gcc", marks=needs_gcc)])
def test_the_wheel_has_the_kernels_where_they_compile(tmp_path, compiler):
    site = unpack_wheel(tmp_path, CC=compiler)
    assert [path.name for path in site.rglob("*.so")] == (["_fused.abi3.so"] if compiler == "gcc" else [])


def test_the_demo_runs_from_the_wheel(tmp_path):
    default_weights("resnet18")
    site, log = unpack_wheel(tmp_path), tmp_path / "beyond-loopback"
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
