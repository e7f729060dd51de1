"""Importing ultralytics so that it calls nobody and changes nothing outside itself."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType

from aqa_pipeline.base.errors import import_extra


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
        return import_extra("ultralytics", "yolo")
    finally:
        torch.save = save
        if not had_threads:
            os.environ.pop("OMP_NUM_THREADS", None)
