"""The manifest's `review` section."""

import re

from pydantic import Field, field_validator

from aqa_pipeline.base.fields import Settings, WholeNumber
from aqa_pipeline.base.values import keyword

# A name is also a file's name, the start of a heading, and a resolution.
_NAME = re.compile(r"[^\W\d_](?:[\w .'-]{0,58}\w)?")
_RESERVED = {"accept", "reject", "correct", "left", "right", "tie", "conflicts", "adjudicator", "earlier"}


class ReviewSettings(Settings):
    annotators: tuple[str, str] = ("first", "second")
    pairs_per_clip: WholeNumber | None = Field(None, ge=1, le=1000)
    seed: WholeNumber = 0

    @field_validator("annotators", mode="before")
    @classmethod
    def _check_count(cls, names: object) -> object:
        if not isinstance(names, list | tuple) or len(names) != 2:
            raise ValueError("name exactly two annotators, like [ana, ben]")
        return names

    @field_validator("annotators")
    @classmethod
    def _check_names(cls, names: tuple[str, str]) -> tuple[str, str]:
        for name in names:
            if not _NAME.fullmatch(name):
                raise ValueError(f"'{name:.60}' cannot name a sheet; start with a letter, and use letters and digits")
            if keyword(name) in _RESERVED:
                raise ValueError(f"'{name}' has another meaning in the sheets; choose another name")
        if keyword(names[0]) == keyword(names[1]):
            raise ValueError("the two annotators need different names")
        return names
