"""train-detector: YOLOv5 bib weights from labelled photos, offline and from scratch."""

import shutil
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory
from typing import Any

from aqa_pipeline.annotation.detector_library import import_ultralytics
from aqa_pipeline.annotation.detector_photos import Photos, find_photos
from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.files import PathLike, write_bytes, write_json
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import Report, counted

_SIZES = ("n", "s", "m", "l", "x")


def train_detector(
    photos: PathLike,
    output: PathLike = "bibs.pt",
    *,
    epochs: int = 150,
    minutes: float | None = None,
    size: str = "n",
    image_size: int = 640,
    batch_size: int = 16,
    device: str | None = None,
    seed: int = 0,
) -> Report:
    """Train on a folder of labelled photos, for `epochs` or else `minutes`, and keep the last epoch's weights."""
    folder, weights = Path(photos), Path(output)
    folder = folder.parent if folder.is_file() else folder
    weights = weights if weights.suffix == ".pt" else weights / "bibs.pt"
    if size not in _SIZES:
        raise AqaError(f"There is no YOLOv5 of size '{size}'. {suggest(size, _SIZES)}")
    found = find_photos(folder)
    if not all(any(photo.boxes for photo in part) for part in (found.train, found.val)):
        raise AqaError(
            f"{folder}: it needs photos with boxes both to train and to validate on. Give it images/ and labels/ in "
            f"YOLO's format, or labels.csv with file,x1,y1,x2,y2. {' '.join(r.reason for r in found.rejects[:3])}"
        )
    weights.parent.mkdir(parents=True, exist_ok=True)
    options = {
        "epochs": epochs,
        "time": minutes and minutes / 60,
        "imgsz": image_size,
        "batch": batch_size,
        "seed": seed,
    }
    with TemporaryDirectory(prefix="aqa-detector-") as scratch:
        trainer = _train(_lay_out(found, Path(scratch)), f"yolov5{size}.yaml", device, options)
        write_bytes(weights, trainer.last.read_bytes())
    metrics = {
        "ap50": round(float(trainer.metrics["metrics/mAP50(B)"]), 4),
        "ap50_95": round(float(trainer.metrics["metrics/mAP50-95(B)"]), 4),
        "epochs": trainer.epoch + 1,
        "train_photos": len(found.train),
        "val_photos": len(found.val),
    }
    write_json(weights.with_suffix(".metrics.json"), metrics)
    return Report(
        f"train-detector: AP50 {metrics['ap50']:.3f} on {counted(len(found.val), 'validation photo')}, after "
        f"{counted(trainer.epoch + 1, 'epoch')} on {len(found.train)}",
        outputs=[weights, weights.with_suffix(".metrics.json")],
        rejects=found.rejects,
        next_step=f"aqa-pipeline align-scores --bib-weights {quote(str(weights))}",
    )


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


def _train(data: Path, model: str, device: str | None, options: dict[str, Any]) -> Any:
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
        "model": model,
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
    with progress_bar("Training the bib detector", 1) as advance:
        trainer.add_callback("on_train_epoch_end", lambda trainer: advance(1 / trainer.epochs))
        trainer.train()
    return trainer
