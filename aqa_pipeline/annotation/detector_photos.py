"""Photos with their bibs' boxes: a YOLO-format folder, or a folder with labels.csv."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

from aqa_pipeline.annotation.detector import bib_classes
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.fields import Number
from aqa_pipeline.base.files import read_text, value_sha256
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.report import Reject
from aqa_pipeline.base.tables import read_rows
from aqa_pipeline.base.values import parse_number
from aqa_pipeline.base.yaml_text import read_yaml

_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp"}
_VALIDATION_FOLDERS = {"val", "valid", "validation"}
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


def find_photos(folder: Path) -> Photos:
    """A photo without labels shows no bib. One that cannot be used is rejected, and the rest go on."""
    if not folder.is_dir():
        raise AqaError(f"{folder}: there is no such folder. Check the path.")
    in_pixels = _table_boxes(folder) if (folder / "labels.csv").is_file() else None
    classes = _classes(folder)
    parts = {path: path.relative_to(folder).parts for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES}
    paths = {path for path in parts if not any(part.startswith(".") or part == "test" for part in parts[path])}
    photos, rejects = [], []
    for path in sorted(paths | set(in_pixels or ())):
        try:
            size = _size_of(path)
            boxes = (
                _yolo_boxes(path, classes) if in_pixels is None else [_scaled(box, *size) for box in in_pixels[path]]
            )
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


def _table_boxes(folder: Path) -> dict[Path, list[_PixelBox]]:
    boxes = defaultdict(list)
    for row in read_rows(folder / "labels.csv", list(_PixelBox.model_fields)):
        box = row.parse(_PixelBox)
        boxes[folder / box.file.replace("\\", "/")].append(box)
    return boxes


def _scaled(box: _PixelBox, width: int, height: int) -> Box:
    x1, y1, x2, y2 = box.x1 / width, box.y1 / height, box.x2 / width, box.y2 / height
    return (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1


def _classes(folder: Path) -> list[int] | None:
    """The bib classes that the folder's YAML file names; None, for all, if there is no such file."""
    for path in sorted(folder.glob("*.y*ml")):
        if isinstance(data := read_yaml(path), dict) and isinstance(names := data.get("names"), dict | list):
            numbered = {
                int(key): name for key, name in (names.items() if isinstance(names, dict) else enumerate(names))
            }
            if classes := bib_classes(numbered):
                return classes
            raise AqaError(
                f"{path}: it has several classes, and none is named 'bib' or 'number'. Rename the right one."
            )
    return None


def _yolo_boxes(photo: Path, classes: list[int] | None) -> list[Box]:
    before, found, after = photo.absolute().as_posix().rpartition("/images/")
    places = [photo, Path(f"{before}/labels/{after}")] if found else [photo]
    labels = next((path for place in places if (path := place.with_suffix(".txt")).is_file()), None)
    boxes: list[Box] = []
    for number, line in enumerate(read_text(labels).splitlines() if labels else [], start=1):
        try:
            if line.strip():
                kind, x, y, width, height = map(parse_number, line.split())
                boxes += [(x, y, width, height)] if classes is None or kind in classes else []
        except ValueError as error:
            raise AqaError(f"{labels}, line {number}: write five numbers: class, x, y, width, height.") from error
    return boxes
