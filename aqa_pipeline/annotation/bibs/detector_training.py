"""Photos with their bibs' boxes, and training YOLOv5 on them, offline."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

from PIL import Image, ImageOps
from pydantic import model_validator

from aqa_pipeline.annotation.bibs.detector import bib_classes, import_ultralytics
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.fields import Number
from aqa_pipeline.base.files import read_text, value_sha256, write_bytes, write_json
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Record, grouped
from aqa_pipeline.base.report import Reject
from aqa_pipeline.base.tables import Row, read_rows
from aqa_pipeline.base.values import parse_number
from aqa_pipeline.base.yaml_text import read_yaml

SIZES = ("n", "s", "m", "l", "x")
_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp"}
_VALIDATION_FOLDERS = {"val", "valid", "validation"}
_LEAST_PIXELS = 3
_HELD_OUT = 7  # one photo in so many, where the folder names none for validation

Box = tuple[float, ...]  # centre x, centre y, width and height, as parts of the photo's width and height


class Photo(NamedTuple):
    path: Path
    boxes: list[Box]


class Photos(NamedTuple):
    train: list[Photo]
    val: list[Photo]
    rejects: list[Reject]


class _PixelBox(Record):
    file: str
    x1: Number
    y1: Number
    x2: Number
    y2: Number

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        # Parts of the photo's size come out this small, and so does 1,200 read as 1.2.
        if min(self.x2 - self.x1, self.y2 - self.y1) < _LEAST_PIXELS:
            raise ValueError(
                f"the box is under {_LEAST_PIXELS} pixels wide or high. Give its top left and bottom right corners in "
                "pixels, with no thousands separator."
            )
        return self


def find_photos(folder: Path) -> Photos:
    """A photo without labels shows no bib. One that cannot be used is rejected, and the rest go on."""
    if not folder.is_dir():
        raise AqaError(f"{folder}: there is no such folder. Check the path.")
    table = next((path for path in sorted(folder.iterdir()) if path.name.lower() == "labels.csv"), None)
    rows, classes = (_rows_by_photo(table), None) if table else ({}, _classes(folder))
    parts = {
        path: path.relative_to(folder).as_posix().lower().split("/")
        for path in folder.rglob("*")
        if path.suffix.lower() in _SUFFIXES
    }
    paths = {path for path in parts if not any(part.startswith(".") or part == "test" for part in parts[path])}
    photos, rejects = [], []
    for path in sorted(paths | set(rows)):
        try:
            size = _size_of(path)
            boxes = _table_boxes(rows.get(path, []), *size) if table else _yolo_boxes(path, classes)
            if not all(min(box[2:]) > 0 and min(box) >= 0 and max(box) <= 1.001 for box in boxes):
                raise AqaError(f"{path}: one of its boxes is empty or outside the photo. Mend its labels.")
            photos.append(Photo(path, boxes))
        except AqaError as error:
            rejects.append(Reject(source=str(path), reason=str(error), failed=True))
    val = [photo for photo in photos if _VALIDATION_FOLDERS & set(parts.get(photo.path, ()))]
    val = val or sorted(photos, key=lambda photo: value_sha256(photo.path.name))[::_HELD_OUT]
    held_out = {photo.path for photo in val}
    return Photos([photo for photo in photos if photo.path not in held_out], val, rejects)


def _size_of(path: Path) -> tuple[int, int]:
    try:
        with Image.open(path) as image:
            return ImageOps.exif_transpose(image).size
    except (OSError, Image.DecompressionBombError) as error:
        raise AqaError(f"{path}: the photo cannot be read ({error}). Replace or remove it.") from error


def _rows_by_photo(table: Path) -> dict[Path, list[Row]]:
    def photo_of(row: Row) -> Path:
        if not row.cells["file"]:
            raise AqaError(f"{row.place}: it names no file. Fill that in, or delete the row.")
        return table.parent / row.cells["file"].replace("\\", "/")

    return grouped(read_rows(table, list(_PixelBox.model_fields)), photo_of)


def _table_boxes(rows: list[Row], width: int, height: int) -> list[Box]:
    """A row with a file and no corners is a photo without a bib."""
    boxes = [row.parse(_PixelBox) for row in rows if any(row.cells[side] for side in ("x1", "y1", "x2", "y2"))]
    corners = [(box.x1 / width, box.y1 / height, box.x2 / width, box.y2 / height) for box in boxes]
    return [((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1) for x1, y1, x2, y2 in corners]


def _classes(folder: Path) -> list[int] | None:
    """The folder's bib classes; None if it names no classes."""
    for path, names in _class_lists(folder):
        if classes := bib_classes(names):
            return classes
        raise AqaError(f"{path}: it has several classes, and none is named 'bib' or 'number'. Rename the right one.")
    return None


def _class_lists(folder: Path) -> Iterator[tuple[Path, dict[int, str]]]:
    """As ultralytics keeps them, then as labelImg and Label Studio do."""
    for path in sorted(folder.glob("*.[yY]*[mM][lL]")):
        if isinstance(data := read_yaml(path), dict) and isinstance(names := data.get("names"), dict | list):
            numbered = names.items() if isinstance(names, dict) else enumerate(names)
            try:
                yield path, {int(key): name for key, name in numbered}
            except ValueError as error:
                raise AqaError(f"{path}: `names` must give each class by its number, like `0: bib`.") from error
    for path in sorted(folder.rglob("classes.txt")):
        yield path, dict(enumerate(read_text(path).strip().splitlines()))


def _yolo_boxes(photo: Path, classes: list[int] | None) -> list[Box]:
    before, found, after = photo.absolute().as_posix().rpartition("/images/")
    places = [photo, Path(f"{before}/labels/{after}")] if found else [photo]
    labels = next((path for place in places if (path := place.with_suffix(".txt")).is_file()), None)
    boxes: dict[float, list[Box]] = defaultdict(list)
    for number, line in enumerate(read_text(labels).splitlines() if labels else [], start=1):
        try:
            if line.strip():
                kind, x, y, width, height = map(parse_number, line.split())
                boxes[kind].append((x, y, width, height))
        except ValueError as error:
            raise AqaError(f"{labels}, line {number}: write five numbers: class, x, y, width, height.") from error
    if classes is None and len(boxes) > 1:
        raise AqaError(f"{labels}: it has several classes. Say which is 'bib' under `names` in data.yaml.")
    return [box for kind in boxes if classes is None or kind in classes for box in boxes[kind]]


def train(photos: Photos, weights: Path, start: Any, device: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """Write the weights, and return their metrics. `start` is a network, or the name of one to train from scratch."""
    weights.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="aqa-detector-") as scratch:
        trainer = _train(_lay_out(photos, Path(scratch)), start, device, options)
        write_bytes(weights, trainer.last.read_bytes())
    return {
        "ap50": round(float(trainer.metrics["metrics/mAP50(B)"]), 4),
        "ap50_95": round(float(trainer.metrics["metrics/mAP50-95(B)"]), 4),
        "epochs": trainer.epoch + 1,
        "train_photos": len(photos.train),
        "val_photos": len(photos.val),
    }


def _lay_out(photos: Photos, scratch: Path) -> Path:
    """Copy the photos, because ultralytics writes caches beside them and rewrites those it finds faulty."""
    for split, part in (("train", photos.train), ("val", photos.val)):
        for kind in ("images", "labels"):
            (scratch / kind / split).mkdir(parents=True)
        for number, photo in enumerate(part):
            shutil.copyfile(photo.path, scratch / "images" / split / f"{number}{photo.path.suffix}")
            lines = [f"0 {' '.join(f'{value:.6f}' for value in box)}\n" for box in photo.boxes]
            (scratch / "labels" / split / f"{number}.txt").write_text("".join(lines))
    data = scratch / "data.yaml"
    write_json(data, {"train": "images/train", "val": "images/val", "names": ["bib"]})
    return data


def _train(data: Path, start: Any, device: str | None, options: dict[str, Any]) -> Any:
    import_ultralytics()
    import torch
    from ultralytics.models.yolo.detect import DetectionTrainer
    from ultralytics.utils.torch_utils import strip_optimizer

    class Trainer(DetectionTrainer):
        def read_results_csv(self) -> dict[str, object]:
            return {}  # the checkpoint needs no copy of the log

        def final_eval(self) -> None:
            """The last epoch, not the best: to choose by the validation photos would flatter the figure."""
            strip_optimizer(self.last)
            self.metrics = self.validator(model=self.last)  # type: ignore[misc]  # None only before training

    has_bf16 = device != "cpu" and torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    fixed = {
        "model": start if isinstance(start, str) else "yolov5n.yaml",
        "data": str(data),
        "project": str(data.parent),
        "device": device,
        "pretrained": False,
        "amp": "bf16" if has_bf16 else False,  # fp16 would download a model to check itself against
        "plots": False,
        "val": False,
        "patience": 0,
        "deterministic": False,
        "nbs": options["batch"],  # a step for every batch: few photos give few steps
        "flipud": 0.5,  # gymnasts turn over
    }
    try:
        trainer = Trainer(overrides=fixed | options)
    except ValueError as error:
        raise AqaError(f"Training cannot start: {str(error).strip().splitlines()[0]}") from error
    if not isinstance(start, str):
        trainer.model = trainer.get_model(cfg=start.yaml, weights=start, verbose=False)
    with progress_bar("Training the bib detector", 1) as advance:
        trainer.add_callback("on_train_epoch_end", lambda trainer: advance(1 / trainer.epochs))
        trainer.train()
    return trainer
