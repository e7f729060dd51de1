"""A clip list: the stretches of one video that a person, or `propose-clips`, has marked."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from aqa_pipeline.base.fields import (
    Apparatus,
    Discipline,
    Identifier,
    Keyword,
    Kind,
    Seconds,
    StageOfMeet,
    WholeNumber,
)
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.tables import Row, read_rows

_OTHER_HEADINGS = {"clipid": "clip_id", "start_time": "start", "end_time": "end", "agegroup": "age_group"}


class ListedClip(Record):
    clip_id: Identifier
    start: Seconds = Field(ge=0)
    end: Seconds
    apparatus: Apparatus = ""
    kind: Kind = "routine"
    bib: str = ""
    athlete: str = ""
    attempt: WholeNumber | None = Field(None, ge=1)
    stage: StageOfMeet | None = None
    day: WholeNumber | None = None
    discipline: Discipline | None = None
    age_group: Keyword | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end <= self.start:
            raise ValueError(f"end ({self.end:g} s) must come after start ({self.start:g} s)")
        return self


def read_clip_list(path: Path) -> list[Row]:
    """The rows of a CSV or XLSX clip list; `row.parse(ListedClip)` gives each clip."""
    return read_rows(path, ("clip_id", "start", "end"), _OTHER_HEADINGS)
