"""The manifest's `align` section."""

from typing import Annotated, Literal

from pydantic import Field

from aqa_pipeline.base.fields import Number, Settings, one_of

_Engine = Literal["rapidocr", "easyocr"]


class AlignSettings(Settings):
    ocr: Annotated[_Engine, one_of(_Engine)] = "rapidocr"
    bib_weights: str | None = None
    seconds_before: Number = Field(8.0, ge=0, le=600)
    seconds_after: Number = Field(60.0, ge=0, le=600)
