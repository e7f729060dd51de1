"""The manifest's `extract` section."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.fields import Settings, WholeNumber, one_of
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.values import parse_number
from aqa_pipeline.extractors.backbones import backbone_name

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
Decoder = Literal["pyav", "decord"]
Crop = Literal["center", "gdlt"]

SEGMENT_FRAMES = 32
RECIPE_VERSION = 2
MOST_FPS = 1000
MOST_SEGMENT_FRAMES = 256


class ExtractSettings(Settings):
    backbone: Annotated[str, AfterValidator(backbone_name)] = "swin3d_b"
    weights: str | None = None
    precision: Annotated[Precision, one_of(Precision)] = "auto"
    device: str = "auto"
    decoder: Annotated[Decoder, one_of(Decoder)] = "pyav"
    fps: float | Literal["auto", "native"] | None = None  # None: auto, or native in a recipe of version 1
    crop: Annotated[Crop, one_of(Crop, {"centre": "center"})] = "center"
    segment_frames: WholeNumber = Field(SEGMENT_FRAMES, ge=1, le=MOST_SEGMENT_FRAMES)
    segment_stride: WholeNumber | None = Field(None, ge=1, le=100_000)  # None: segment_frames
    flip: bool = False
    recipe_version: WholeNumber | None = Field(None, ge=1, le=RECIPE_VERSION)  # None: as stored, or else the latest

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d{1,2})?", device.lower()):
            raise ValueError(f"'{device:.40}' is not a device. Use one of: auto, cpu, cuda, cuda:N, mps.")
        return device.lower()

    @field_validator("fps", mode="before")
    @classmethod
    def _check_fps(cls, fps: object) -> object:
        if fps is None or (word := str(fps).strip().lower()) in {"auto", "native"}:
            return fps and word
        try:
            if 0 < (rate := parse_number(word)) <= MOST_FPS:
                return rate
        except ValueError:
            pass
        raise ValueError(
            f"'{word:.40}' is not a frame rate. Use auto, native, or a number over 0 and up to {MOST_FPS}."
        )


def existing_checkpoint(weights: PathLike | None) -> Path | None:
    if weights is not None and not Path(weights).is_file():
        raise AqaError(
            f"{weights}: there is no such checkpoint. Check --weights, or `extract.weights` in the manifest."
        )
    return None if weights is None else Path(weights).absolute()
