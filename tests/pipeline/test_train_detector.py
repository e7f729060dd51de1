"""train-detector on a project: two short videos with a moving bib each, and a board."""

import json

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

import aqa_pipeline
from aqa_pipeline.annotation.bibs.detector import import_ultralytics, load_model
from aqa_pipeline.pipeline import detector
from benchmarks.made_videos import write_video
from tests.pipeline.alignment.test_stage import plate
from tests.pipeline.answering import answer_everything


def frames(bib):
    for number in range(25):
        frame = Image.new("RGB", (320, 180), (40, 60, 90))
        frame.paste(plate("724"), (250, 10))
        frame.paste(plate(bib), (40 + 4 * number, 90))
        yield np.asarray(frame)


def test_a_project_teaches_a_detector_its_reviewed_bibs(tmp_path, monkeypatch):
    try:
        import_ultralytics()
    except aqa_pipeline.AqaError:
        pytest.skip("the yolo extra is not installed")
    from ultralytics.nn.tasks import DetectionModel

    for bib in ("357", "412"):
        write_video(tmp_path / f"{bib}.mp4", frames(bib))
    (tmp_path / "book.csv").write_text("bib,athlete,apparatus,total\n357,TANAKA Mei,BB,13.5\n412,ABREU Ana,BB,14.1")
    videos = [{"path": f"{bib}.mp4", "apparatus": "BB"} for bib in ("357", "412")]
    manifest = {"name": "test", "competitions": [{"id": "meet", "results": ["book.csv"], "videos": videos}]}
    (tmp_path / "data_manifest.yaml").write_text(yaml.safe_dump(manifest))
    aqa_pipeline.align_scores(tmp_path, workers=0)
    with pytest.raises(aqa_pipeline.AqaError, match="Of 0 reviewed clips"):
        aqa_pipeline.train_detector(tmp_path, tmp_path / "bibs.pt")

    aqa_pipeline.review_sheets(tmp_path)
    answer_everything(tmp_path)
    start = DetectionModel("yolov5n.yaml", nc=80, verbose=False)
    start.model[0].conv.weight.data.fill_(0.25)
    torch.save({"model": start}, tmp_path / "coco.pt")
    given, train = [], detector.train
    monkeypatch.setattr(detector, "train", lambda photos, *rest: given.append(photos) or train(photos, *rest))
    options = {"start_from": tmp_path / "coco.pt", "epochs": 1, "image_size": 64, "device": "cpu"}
    report = aqa_pipeline.train_detector(tmp_path, tmp_path / "bibs.pt", **options)

    boxes = np.array([box for photo in given[0].train + given[0].val for box in photo.boxes])
    assert len(given[0].train) > 2 < len(given[0].val)
    assert boxes[:, 1] == pytest.approx(103 / 180, abs=0.03)  # the bib's row, and never the board's
    metrics = json.loads((tmp_path / "bibs.metrics.json").read_text())
    assert (len(metrics["held_out_videos"]), metrics["held_out_clips"], metrics["read_without"]) == (1, 1, 1)
    assert "held-out video" in report.details[0]
    first_layer = load_model(tmp_path / "bibs.pt")[0].model[0].conv.weight
    assert first_layer.std(dim=(1, 2, 3)).max() < 0.1 * first_layer.abs().mean()  # still that of the start
