"""What earlier releases stored must open, whole. Each folder here is a project as one format version wrote it."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import aqa_pipeline
from aqa_pipeline.base.files import file_name_for
from aqa_pipeline.pipeline.project import Project

FOLDER = Path(__file__).parent
PROJECTS = sorted(FOLDER.glob("format-*"))


@pytest.fixture(params=PROJECTS, ids=lambda path: path.name)
def project(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "project")


def contents(path):
    """Every array of an HDF5 file, by name."""
    arrays = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: arrays.update({name: item[()]} if isinstance(item, h5py.Dataset) else {}))
    return arrays


def test_answers_features_and_splits_give_the_same_dataset(project):
    stored = contents(project / "work" / "dataset.h5")
    features = {path: path.stat().st_mtime_ns for path in project.rglob("*.npz")}
    (project / "work" / "dataset.h5").unlink()
    shutil.rmtree(project / "work" / "cache" / "stages")
    assert aqa_pipeline.run(project).summary == "run: the dataset is ready"
    assert {path: path.stat().st_mtime_ns for path in project.rglob("*.npz")} == features
    rebuilt = contents(project / "work" / "dataset.h5")
    for name in stored.keys() - {"labels/evidence", "labels/evidence_images", "labels/box"}:  # these may improve
        np.testing.assert_array_equal(rebuilt[name], stored[name], err_msg=name)


def test_the_dataset_opens(project):
    dataset = aqa_pipeline.AqaDataset(project / "work" / "dataset.h5")
    assert list(dataset.labels["clip_id"]) == ["-Hv3/a", "007", "corrected", "disputed", "vault"]
    assert dataset[1]["features"].shape == (1, 512)
    assert list(dataset.elements["dv"]) == [0.2]


@pytest.mark.parametrize("run", sorted(FOLDER.glob("format-*/runs/*")), ids=lambda run: f"{run.parts[-3]}-{run.name}")
def test_a_run_predicts_as_it_did(run, tmp_path):
    aqa_pipeline.predict(run, run.parents[1] / "work" / "dataset.h5", output=tmp_path / "again.csv")
    stored, again = (
        pd.read_csv(path, index_col="clip_id").score for path in (run / "predictions.csv", tmp_path / "again.csv")
    )
    assert again.to_dict() == pytest.approx(stored.to_dict(), abs=1e-4)


def test_hidden_state_moves_into_the_manifest_and_lasting_files(tmp_path):
    project = shutil.copytree(FOLDER / "format-1", tmp_path / "project")
    work = project / "work"
    ids = pd.read_csv(work / "scores.csv").score_id.tolist()
    manifest = (project / "data_manifest.yaml").read_text()
    (project / "data_manifest.yaml").write_text(manifest.replace("clips: clips.csv, ", ""))
    (work / "clip_lists").mkdir()
    (project / "clips.csv").rename(work / "clip_lists" / f"{file_name_for('finals')}.csv")
    options = {"options": {"fps": 10.0, "crop": "gdlt"}, "manifest": {"backbone": "resnet18", "crop": "center"}}
    (work / "options" / "extract.json").write_text(json.dumps(options))
    opened = Project.open(project).manifest
    assert (opened.build.seed, opened.extract.fps, opened.extract.crop) == (3, 10, "center")
    assert (project / "data_manifest.yaml").read_text().startswith(manifest.splitlines()[0])
    assert not (work / "options").exists()
    (work / "scores.csv").unlink()
    (project / "data_manifest.yaml").write_text((project / "data_manifest.yaml").read_text().replace("demo-cup", "cup"))
    assert aqa_pipeline.ingest(project).summary.startswith("ingest: 6 clips")
    aqa_pipeline.parse_results(project)
    assert pd.read_csv(work / "scores.csv").score_id.tolist() == ids
