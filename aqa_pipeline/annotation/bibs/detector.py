"""Finding bibs with a YOLO checkpoint."""

import atexit
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np

from aqa_pipeline.annotation.ocr.engines import outline_of
from aqa_pipeline.base.errors import AqaError, import_extra
from aqa_pipeline.base.files import check_size
from aqa_pipeline.base.limits import MIB


@cache
def import_ultralytics() -> ModuleType:
    import torch

    # A settings folder of our own: the user's may switch on reporting, and is not ours to write.
    settings = Path(tempfile.mkdtemp(prefix="aqa-ultralytics-"))
    atexit.register(shutil.rmtree, settings, ignore_errors=True)
    # Even offline it downloads a font for plots, unless a file of that name is there. We draw no plots.
    (settings / "Ultralytics").mkdir()
    (settings / "Ultralytics" / "Arial.ttf").touch()
    os.environ.update(
        YOLO_OFFLINE="1",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",
        YOLO_CONFIG_DIR=str(settings),
        ULTRALYTICS_SAFE_LOAD="1",
    )
    save, had_threads = torch.save, "OMP_NUM_THREADS" in os.environ
    try:
        ultralytics = import_extra("ultralytics", "yolo")
    finally:
        torch.save = save
        if not had_threads:
            os.environ.pop("OMP_NUM_THREADS", None)
    # Its switches are for reporting: to its makers, and to Ray Tune, Comet, MLflow and the like where installed.
    if ultralytics.settings.file.is_relative_to(settings):  # else the caller imported it first, with her own
        ultralytics.settings.update({key: False for key, value in ultralytics.settings.items() if value is True})
    return ultralytics


WEIGHTS_BYTES = 1024 * MIB
_LEAST_CONFIDENCE = 0.1  # a false box costs only a little OCR
_MOST_BIBS = 10
_REMEDY = "Use a detection checkpoint saved by ultralytics, or make one: aqa-pipeline train-detector FOLDER -o bibs.pt"


def bib_classes(names: Mapping[int, str]) -> list[int]:
    """The classes that are bibs: those so named, or else the only one."""
    named = [index for index, name in names.items() if re.search("bib|number", str(name), re.IGNORECASE)]
    return named or (list(names) if len(names) == 1 else [])


def read_model(weights: Path) -> tuple[Any, int]:
    """A checkpoint's network and the picture size that it was trained at. No code in the file can run."""
    check_size(weights, WEIGHTS_BYTES)
    import_ultralytics()
    import torch
    from ultralytics.nn.tasks import DetectionModel

    if not zipfile.is_zipfile(weights):
        raise AqaError(f"{weights}: not a PyTorch checkpoint, or cut off. {_REMEDY}")
    try:
        classes = torch.serialization.get_unsafe_globals_in_checkpoint(weights)
        is_legacy = any(name.startswith("models.") for name in classes)
        checkpoint = {} if is_legacy else _read_checkpoint(weights)
    except Exception as error:  # ultralytics and torch raise many kinds for a file that they will not load
        raise AqaError(f"{weights}: it is damaged, or holds more than weights and is not loaded. {_REMEDY}") from error
    if is_legacy:
        raise AqaError(
            f"{weights}: this was saved by the old yolov5 repository, whose files ultralytics cannot load. "
            "Train on the same folder of photos again: aqa-pipeline train-detector FOLDER -o bibs.pt"
        )
    model = checkpoint.get("ema") or checkpoint.get("model")
    if type(model) is not DetectionModel:
        raise AqaError(f"{weights}: it holds no detection model. {_REMEDY}")
    return model.float(), int(np.max((checkpoint.get("train_args") or {}).get("imgsz", 640)))


def load_model(weights: Path) -> tuple[Any, int]:
    """The same, ready to find bibs."""
    model, image_size = read_model(weights)
    if not bib_classes(model.names):
        raise AqaError(f"{weights}: none of its {len(model.names)} classes is named 'bib' or 'number'. {_REMEDY}")
    return model.fuse(verbose=False).eval(), image_size


def _read_checkpoint(weights: Path) -> Any:
    from ultralytics.nn.tasks import torch_safe_load

    # ultralytics drops quotes from a path, and takes some names for files to download.
    with TemporaryDirectory() as scratch:
        return torch_safe_load(shutil.copyfile(weights, Path(scratch) / "bibs.pt"), safe_only=True)[0]


@cache
def load_detector(weights: Path) -> Callable[[np.ndarray], list[np.ndarray]]:
    """A function from an RGB picture to the outlines of its bibs, surest first."""
    model, image_size = load_model(weights)
    import torch
    from ultralytics.data.augment import LetterBox
    from ultralytics.utils.nms import non_max_suppression
    from ultralytics.utils.ops import scale_boxes

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model.to(device)
    fit = LetterBox(image_size, auto=True, stride=int(model.stride.max()))

    @torch.inference_mode()
    def detect(image: np.ndarray) -> list[np.ndarray]:
        batch = torch.from_numpy(fit(image=image)).to(device).permute(2, 0, 1)[None] / 255
        [found] = non_max_suppression(
            model(batch), _LEAST_CONFIDENCE, classes=bib_classes(model.names), max_det=_MOST_BIBS, max_time_img=60
        )
        return [
            outline_of(*box)
            for box in scale_boxes((batch.shape[2], batch.shape[3]), found[:, :4], image.shape).tolist()
        ]

    return detect
