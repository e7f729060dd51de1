"""From files as people have them to dataset.h5, with every stage real."""

import csv
import json

import numpy as np
import pytest
import yaml

from aqa_pipeline.dataset.hdf5 import FeatureFile
from benchmarks.made_videos import numbered_frames, write_video
from tests.dataset.made import labels, rows, write_csv
from tests.pipeline.answering import answer_everything


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, exit_code=0):
        result = cli(*command.split())
        assert result.exit_code == exit_code, result.output
        return result.output

    return run


def test_finegym_as_published(run, tmp_path):
    def routine(event, start, name, d, e, code):
        return {
            "event": event,
            "timestamps": [[start, start + 2]],
            "name": name,
            "score": {"diff": d, "execution": e, "nd": -0.1, "total": round(d + e - 0.1, 3)},
            "segments": {"A_0000_0001": {"stages": 1, "timestamps": [[0.25, 1.5]], "code": code}},
        }

    annotations = {
        "-Hv3aaaaaaa": {
            "E_000000_000002": routine(1, 0, "Ana Lima", 5.8, 9.1, "5.80"),
            "E_000002_000004": routine(3, 2, "Bea Roux", 5.4, 8.2, ""),
            "E_000001_000003": routine(7, 1, "Cal Dunn", 5.0, 8.0, ""),
        },
        "goneaaaaaaa": {"E_000000_000002": routine(1, 0, "Dee Park", 5.0, 9.0, "5.00")},
    }
    (tmp_path / "aqa.json").write_text(json.dumps(annotations))
    (tmp_path / "gym99_val_element.txt").write_text("-Hv3aaaaaaa_E_000002_000004_A_0000_0001 0\n")
    (tmp_path / "gym99_categories.txt").write_text("Clabel:   0; set: 31; Glabel:   7; (BB) split leap\n")
    (tmp_path / "finegym_glabel_to_Qtree.json").write_text('{"7": {"code": "2.301"}}')
    write_video(tmp_path / "Worlds final [-Hv3aaaaaaa].mp4", numbered_frames(64), fps=16)

    assert "goneaaaaaaa: annotated, but there is no video" in run("init . --finegym aqa.json")
    manifest = tmp_path / "data_manifest.yaml"
    changes = {"extract": {"backbone": "resnet18"}, "elements": "gym99_val_element.txt"}
    manifest.write_text(json.dumps(yaml.safe_load(manifest.read_text(encoding="utf-8")) | changes))
    assert "stopped at the review" in run("run")
    answer_everything(tmp_path)
    assert "2 (100%) have a difficulty value" in run("run")

    dataset = tmp_path / "work" / "dataset.h5"
    vault, beam = "-Hv3aaaaaaa_E_000000_000002", "-Hv3aaaaaaa_E_000002_000004"
    assert rows(dataset, "labels", "clip_id", "apparatus", "athlete", "penalty", "total", "reviewed") == [
        (vault, "VT", "Ana Lima", 0.1, 14.8, True),
        (beam, "BB", "Bea Roux", 0.1, 13.5, True),
    ]
    assert rows(dataset, "elements", "clip_id", "start", "end", "dv") == [
        (vault, 0.25, 1.5, 5.8),
        (beam, 0.25, 1.5, 0.3),
    ]
    with FeatureFile(dataset) as built, FeatureFile(tmp_path / "work" / "features.h5") as extracted:
        assert built.features(beam).shape == (1, 512)
        np.testing.assert_equal(vars(built.clip(beam)), vars(extracted.clip(beam)))
    assert "nothing to do" in run("run")
    assert "labels differ for 0 of the 2 clips" in run("report --against aqa.json")


def test_pairs_alone(run, tmp_path):
    write_video(tmp_path / "pours.mp4", numbered_frames(4 * 32), fps=32)
    write_csv(tmp_path / "pours.csv", ["clip_id", "start", "end"], *([f"cup/{n}", n, n + 1] for n in range(4)))
    pairs = [(0, 1, "train"), (1, 2, "train"), (0, 2, "train"), (2, 3, "test")]
    lines = ([f"cup/{better}", f"cup/{worse}", split] for better, worse, split in pairs)
    write_csv(tmp_path / "pairs.csv", ["better", "worse", "split"], *lines)
    manifest = {
        "name": "latte",
        "apparatus": ["LATTE_ART"],
        "competitions": [{"id": "cafe", "videos": [{"path": "pours.mp4", "clips": "pours.csv"}]}],
        "pairs": "pairs.csv",
        "extract": {"backbone": "resnet18"},
    }
    (tmp_path / "data_manifest.yaml").write_text(json.dumps(manifest))

    assert "test pairs that include a training clip: 1 of 1" in run("build")
    assert not (tmp_path / "work" / "alignments.csv").exists()
    assert set(labels(tmp_path / "work" / "dataset.h5").apparatus) == {"LATTE_ART"}
    assert "scores" in run("train finegrade work/dataset.h5 -o finegrade", exit_code=2)
    run("train harp work/dataset.h5 -o harp --epochs 1")
    with (tmp_path / "harp" / "predictions.csv").open() as file:
        assert {row["clip_id"] for row in csv.DictReader(file)} == {f"cup/{n}" for n in range(4)}
