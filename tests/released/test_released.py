"""What earlier releases stored must open, whole. Each folder here is a project as one format version wrote it."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import aqa_pipeline

PROJECTS = sorted(Path(__file__).parent.glob("format-*"))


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


@pytest.mark.parametrize("model", ["finegrade", "harp"])
def test_a_run_predicts_as_it_did(project, model):
    run = project / "runs" / model
    aqa_pipeline.predict(run, project / "work" / "dataset.h5", output=project / "again.csv")
    stored, again = (
        pd.read_csv(path, index_col="clip_id").score for path in (run / "predictions.csv", project / "again.csv")
    )
    assert again.to_dict() == pytest.approx(stored.to_dict(), abs=1e-4)
