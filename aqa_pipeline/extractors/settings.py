"""The manifest's `extract` section."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.fields import Number, Settings, one_of
from aqa_pipeline.base.files import PathLike

Backbone = Literal["swin3d_b", "swin3d_s", "swin3d_t", "resnet18", "dinov2_small"]
Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
Decoder = Literal["pyav", "decord"]
Crop = Literal["center", "gdlt"]

MOST_FPS = 1000


class ExtractSettings(Settings):
    backbone: Annotated[Backbone, one_of(Backbone)] = "swin3d_b"
    weights: str | None = None
    precision: Annotated[Precision, one_of(Precision)] = "auto"
    device: str = "auto"
    decoder: Annotated[Decoder, one_of(Decoder)] = "pyav"
    fps: Number | None = Field(None, gt=0, le=MOST_FPS)
    crop: Annotated[Crop, one_of(Crop, {"centre": "center"})] = "center"

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d{1,2})?", device.lower()):
            raise ValueError(f"'{device:.40}' is not a device. Use one of: auto, cpu, cuda, cuda:N, mps.")
        return device.lower()


def existing_checkpoint(weights: PathLike | None) -> Path | None:
    if weights is not None and not Path(weights).is_file():
        raise AqaError(
            f"{weights}: there is no such checkpoint. Check --weights, or `extract.weights` in the manifest."
        )
    return None if weights is None else Path(weights).absolute()
