"""The manifest's `align` and `review` sections."""

import re
from typing import Annotated, Literal

from pydantic import Field, field_validator

from aqa_pipeline.base.fields import ONE_OR_MANY, Number, Settings, WholeNumber, one_of
from aqa_pipeline.base.values import keyword

_Engine = Literal["rapidocr", "easyocr"]
# A name is also a file's name, the start of a heading, and a resolution.
_NAME = re.compile(r"[^\W\d_](?:[\w .'-]{0,58}\w)?")
_RESERVED = {"accept", "reject", "correct", "replay", "left", "right", "tie", "conflicts", "adjudicator", "earlier"}
_SecondLook = Literal["all", "doubtful"]


class AlignSettings(Settings):
    ocr: Annotated[_Engine, one_of(_Engine)] = "rapidocr"
    bib_weights: str | None = None
    seconds_before: Number = Field(8.0, ge=0, le=600)
    seconds_after: Number = Field(60.0, ge=0, le=600)


class ReviewSettings(Settings):
    annotators: Annotated[tuple[str, ...], ONE_OR_MANY] = ("first", "second")
    second_look: Annotated[_SecondLook, one_of(_SecondLook)] = "all"
    audit_share: Number = Field(0.1, ge=0, le=1)
    pairs_per_clip: WholeNumber | None = Field(None, ge=1, le=1000)
    seed: WholeNumber = 0

    @field_validator("annotators")
    @classmethod
    def _check_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) not in (1, 2):
            raise ValueError("name one annotator or two, like [ana, ben]")
        for name in names:
            if not _NAME.fullmatch(name):
                raise ValueError(f"'{name:.60}' cannot name a sheet; start with a letter, and use letters and digits")
            if keyword(name) in _RESERVED:
                raise ValueError(f"'{name}' has another meaning in the sheets; choose another name")
        if len(set(map(keyword, names))) < len(names):
            raise ValueError("the two annotators need different names")
        return names
