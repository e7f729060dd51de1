"""With the weights cached, no stage reaches past loopback, on Ray and with ultralytics too."""

import shutil

import pandas as pd
import pytest

from aqa_pipeline.dataset.hdf5 import FeatureFile
from aqa_pipeline.extractors.backbones.weights import default_weights
from tests.annotation.made_photos import write_photo
from tests.processes import ROOT, guarded_environment, run_command

SINGLE_PROCESS = ROOT / "tests" / "released" / "format-1"


def test_ray_and_ultralytics_stay_on_loopback_and_give_a_single_process_results(tmp_path):
    default_weights("resnet18")
    project = shutil.copytree(SINGLE_PROCESS, tmp_path / "project", ignore=shutil.ignore_patterns("work", "runs"))
    log = tmp_path / "beyond-loopback"
    offline = {"cwd": project, "env": guarded_environment(log)}
    for name in ("train/a", "train/b", "val/c"):
        write_photo(project / "photos", f"images/{name}.jpg", "0 0.5 0.5 0.5 0.5")
    for command in (
        "train-detector photos --epochs 1 --image-size 64 --device cpu",
        "parse-results --workers 2",
        "align-scores --bib-weights bibs.pt --workers 2",
        "extract --executor ray --workers 2",
    ):
        result = run_command(*command.split(), **offline)
        assert result.returncode == 0, result.stdout + result.stderr
    assert not log.exists(), log.read_text()

    ours, single = (pd.read_csv(folder / "work" / "alignments.csv") for folder in (project, SINGLE_PROCESS))
    assert ours.score_id.equals(single.score_id)
    with FeatureFile(project / "work/features.h5") as ours, FeatureFile(SINGLE_PROCESS / "work/features.h5") as single:
        assert ours.clip_ids() == single.clip_ids()
        for clip_id in ours.clip_ids():
            assert ours.features(clip_id) == pytest.approx(single.features(clip_id), abs=1e-3)
