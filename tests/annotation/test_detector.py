import json
import sys
import types

import numpy as np
import pytest
import torch

from aqa_pipeline.annotation.bibs.detector import import_ultralytics, load_detector, load_model
from aqa_pipeline.annotation.bibs.detector_training import find_photos
from aqa_pipeline.base.errors import AqaError
from tests.annotation.made_photos import write_photo


@pytest.fixture
def ultralytics():
    try:
        return import_ultralytics()
    except AqaError:
        pytest.skip("the yolo extra is not installed")


@pytest.mark.parametrize(
    ("train", "val"), [("images/train", "images/val"), ("train/images", "valid/images"), ("train", "val")]
)
def test_yolo_folders_give_their_bib_class(tmp_path, train, val):
    (tmp_path / "data.yaml").write_text("names: [person, bib]\n")
    write_photo(tmp_path, f"{train}/a.jpg", "0 .5 .5 1 1\r\n1 0.5 0.5 0.2 0.4\r\n\r\n")
    write_photo(tmp_path, f"{train}/bad.jpg", "1 40 20 16 16")
    write_photo(tmp_path, f"{val}/b.jpg")
    photos = find_photos(tmp_path)
    assert [photo.boxes for photo in photos.train + photos.val] == [[(0.5, 0.5, 0.2, 0.4)], []]
    assert ["bad.jpg" in reject.reason for reject in photos.rejects] == [True]


def test_a_table_of_pixel_boxes_without_a_split(tmp_path):
    for number in range(8):
        write_photo(tmp_path, f"{number}.jpg")
    rows = [f"{number}.jpg;20;10;60;20" for number in range(9)]
    (tmp_path / "labels.csv").write_text("\n".join(["File;x1;y1;x2;y2", *rows]))
    photos = find_photos(tmp_path)
    assert (len(photos.train), len(photos.val), len(photos.rejects)) == (6, 2, 1)
    assert photos.train[0].boxes == [(0.5, 0.375, 0.5, 0.25)]


def test_a_bad_row_costs_only_its_photo_and_a_row_without_corners_shows_no_bib(tmp_path):
    for name in ("Train/bib.jpg", "Train/none.jpg", "Train/bad.jpg", "Val/bib.jpg"):
        write_photo(tmp_path, name)
    rows = ["Train\\bib.jpg,20,10,60,20", "Train/none.jpg,,,,", "Train/bad.jpg,n/a,10,60,20", "Val/bib.jpg,0,0,80,40"]
    (tmp_path / "Labels.CSV").write_text("\n".join(["file,x1,y1,x2,y2", *rows]))
    train, val, [reject] = find_photos(tmp_path)
    assert [[photo.boxes for photo in part] for part in (train, val)] == [
        [[(0.5, 0.375, 0.5, 0.25)], []],
        [[(0.5, 0.5, 1, 1)]],
    ]
    assert "row 4: x1" in reject.reason


@pytest.mark.parametrize("corners", ['"1,200",10,"1,350",20', "0.25,0.25,0.75,0.5", "60,10,20,20"])
def test_corners_that_are_not_pixels_are_not_taken_for_a_tiny_box(tmp_path, corners):
    write_photo(tmp_path, "a.jpg")
    (tmp_path / "labels.csv").write_text(f"file,x1,y1,x2,y2\na.jpg,{corners}\n")
    [reject] = find_photos(tmp_path).rejects
    assert "row 2: the box is under 3 pixels" in reject.reason


def test_several_classes_are_not_all_taken_for_bibs(tmp_path):
    write_photo(tmp_path, "images/val/a.jpg", "0 .5 .5 1 1\n1 0.5 0.5 0.2 0.4")
    assert "several classes" in find_photos(tmp_path).rejects[0].reason
    (tmp_path / "labels" / "classes.txt").write_text("runner\r\nrace number\r\n")
    assert find_photos(tmp_path).val[0].boxes == [(0.5, 0.5, 0.2, 0.4)]


def test_a_folder_without_boxes_is_refused(tmp_path, cli):
    result = cli("train-detector", tmp_path)
    assert result.exit_code == 2
    assert "labels.csv" in result.output


def test_training_leaves_weights_that_load_and_nothing_else(tmp_path, cli, ultralytics, monkeypatch):
    for name in ("train/a", "train/b", "val/c"):
        write_photo(tmp_path / "photos", f"images/{name}.jpg", "0 0.5 0.5 0.5 0.5")
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.rglob("*"))
    result = cli("train-detector", "photos", "--epochs", 1, "--image-size", 64, "--device", "cpu")
    assert result.exit_code == 0, result.output
    assert {path.name for path in set(tmp_path.rglob("*")) - before} == {"bibs.pt", "bibs.metrics.json"}
    assert json.loads((tmp_path / "bibs.metrics.json").read_text())["val_photos"] == 1
    assert load_model(tmp_path / "bibs.pt")[0].names == {0: "bib"}
    assert not ultralytics.utils.ONLINE
    assert not {f"ultralytics.utils.callbacks.{name}" for name in ("raytune", "comet", "mlflow")} & set(sys.modules)
    assert torch.save is torch.serialization.save


def test_boxes_come_back_in_the_pictures_own_pixels(tmp_path, ultralytics):
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel("yolov5n.yaml", nc=1, verbose=False)
    model.model[-1].cv3[0][-1].bias.data.fill_(5)  # so that it sees bibs everywhere
    torch.save({"model": model, "train_args": {"imgsz": 64}}, tmp_path / "it's.pt")
    corners = np.concatenate(load_detector(tmp_path / "it's.pt")(np.zeros((300, 640, 3), np.uint8)))
    assert corners.min() >= 0
    assert corners.max(axis=0).tolist() == [640, 300]


def test_a_checkpoint_of_the_old_repository_says_what_to_do(tmp_path, ultralytics, monkeypatch):
    with monkeypatch.context() as patch:
        module = types.ModuleType("models.yolo")
        module.Model = type("Model", (), {"__module__": "models.yolo"})
        patch.setitem(sys.modules, "models", types.ModuleType("models"))
        patch.setitem(sys.modules, "models.yolo", module)
        torch.save({"model": module.Model()}, tmp_path / "old.pt")
    with pytest.raises(AqaError, match=r"old yolov5 repository.*train-detector"):
        load_model(tmp_path / "old.pt")


def test_code_in_a_checkpoint_does_not_run(tmp_path, ultralytics):
    class Writes:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"model": Writes()}, tmp_path / "code.pt")
    with pytest.raises(AqaError, match="more than weights"):
        load_model(tmp_path / "code.pt")
    assert not (tmp_path / "ran").exists()


def test_other_files_are_refused(tmp_path, ultralytics):
    (tmp_path / "text.pt").write_text("weights")
    torch.save({"layer": torch.zeros(1)}, tmp_path / "state.pt")
    for name, message in (("text.pt", "not a PyTorch checkpoint"), ("state.pt", "no detection model")):
        with pytest.raises(AqaError, match=message):
            load_model(tmp_path / name)
