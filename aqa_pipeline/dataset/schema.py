"""The tables of dataset.h5. A record's fields are its table's columns, in order.

The descriptions go on the dataset card and into the Croissant metadata.
"""

from dataclasses import dataclass, field
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from aqa_pipeline.base import scoring
from aqa_pipeline.base.fields import (
    Apparatus,
    Identifier,
    Marks,
    Number,
    Parts,
    RuleName,
    ScoredElements,
    ScoreStatus,
    Seconds,
    WholeNumber,
    one_of,
)
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.report import Reject

SPLITS = ("train", "val", "test")
SPLIT_SYNONYMS = {"training": "train", "validation": "val", "valid": "val", "testing": "test"}
WHOLE_NUMBERS = ("attempt", "day", "page")  # stored as floats, so that they can be NaN
COLUMN_TYPES: dict[str, type] = {  # all others are text
    **dict.fromkeys((*scoring.VALUES, *WHOLE_NUMBERS, "start", "end", "dv"), float),
    "reviewed": bool,
    "corrected": bool,
    "fold": int,
}

Split = Annotated[str, one_of(Literal["train", "val", "test"], SPLIT_SYNONYMS)]


class Label(Record):
    model_config = ConfigDict(allow_inf_nan=False)

    clip_id: Identifier = Field(description="The clip's id")
    apparatus: Apparatus = Field(default="", description="The apparatus or activity")
    athlete: str = Field(default="", description="The athlete's name")
    competition: str = Field(default="", description="The competition's id")
    d: Number | None = Field(default=None, description="Difficulty, as the rule defines it")
    e: Number | None = Field(default=None, description="Execution, as the rule defines it")
    penalty: Annotated[Number, AfterValidator(abs)] | None = Field(
        default=None, description="Deductions, never negative"
    )
    bonus: Number | None = Field(default=None, description="Bonus")
    total: Number | None = Field(default=None, description="The score; comparable only under one rule")
    split: Split = Field(default="", description="train, val or test")
    score_id: str = Field(default="", description="The routine's id in the project's scores")
    score_status: ScoreStatus | None = Field(default=None, description="verified if the parts make the total")
    reviewed: bool = Field(default=False, description="Whether the match of clip and score passed the review")
    approved_by: str = Field(default="", description="Who approved it")
    corrected: bool = Field(default=False, description="Whether the review corrected the proposal")
    country: str = Field(default="", description="The athlete's country or club")
    bib: str = Field(default="", description="The athlete's bib number")
    attempt: WholeNumber | None = Field(default=None, description="Which vault it is, or the round of a dive")
    stage: str = Field(default="", description="The stage of the competition")
    day: WholeNumber | None = Field(default=None, description="The day of the competition")
    discipline: str = Field(default="", description="Such as women or men")
    age_group: str = Field(default="", description="The age group")
    video_id: str = Field(default="", description="The video that the clip is cut from")
    start: Seconds | None = Field(default=None, description="The clip's start, in seconds of the video")
    end: Seconds | None = Field(default=None, description="The clip's end, in seconds of the video")
    source: str = Field(default="", description="The result book or label file that gave the score, or broadcast")
    page: WholeNumber | None = Field(default=None, description="The page of the book, from 1")
    box: str = Field(default="", description="The score's place on the page: left, top, right, bottom, in points")
    evidence: str = Field(default="", description="Why the clip was matched to the score")
    evidence_images: str = Field(default="", description="The frames that show it, in the project's output folder")
    rule: RuleName = Field(default="", description="The scoring rule")
    code: str = Field(default="", description="A dive's code")
    marks: Marks = Field(default="", description="Each judge's mark, between spaces")
    parts: Parts = Field(default="", description="The printed parts that make d and e")
    elements: ScoredElements = Field(default="", description="Each skating element's code, base value and GOE")
    seen_by: str = Field(default="", description="Everyone who looked at the match in the review")
    video_file: str = Field(default="", description="The name of the video's file")
    url: str = Field(default="", description="Where the video was published")
    footage_id: str = Field(default="", description="The same for clips of one video, whatever its name")
    picture_hashes: str = Field(default="", description="Perceptual hashes, to find the clip in another copy")

    @property
    def has_score(self) -> bool:
        return any(part is not None for part in (self.d, self.e, self.total))

    def in_split(self, split: str) -> Self:
        return self.model_copy(update={"split": split})

    def with_total(self) -> Self:
        """A missing total is what the rule makes of the parts."""
        if self.total is not None:
            return self
        return self.model_copy(update={"total": scoring.rule_of(self).worked_out(self)})


class Pair(Record):
    better: Identifier = Field(description="The id of the better clip")
    worse: Identifier = Field(description="The id of the worse clip")
    split: Split = Field(default="", description="train, val or test")
    fold: WholeNumber | None = Field(default=None, ge=0, lt=1_000, description="The fold; 0 where there are none")
    origin: str = Field(default="list", description="list, annotators or scores")


class Element(Record):
    clip_id: Identifier = Field(description="The clip's id")
    start: Seconds = Field(ge=0, description="The element's start, in seconds of the clip")
    end: Seconds = Field(description="The element's end, in seconds of the clip")
    code: str = Field(default="", description="The element's code in the Code of Points")
    dv: Number | None = Field(default=None, ge=0, description="Its difficulty value")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end <= self.start:
            raise ValueError(f"end ({self.end:g} s) must come after start ({self.start:g} s)")
        return self


TABLES: dict[str, type[Record]] = {"labels": Label, "pairs": Pair, "elements": Element}
Kind = TypeVar("Kind", bound=Record)


@dataclass(frozen=True)
class Placed(Generic[Kind]):
    """A row and where it was read, for messages."""

    row: Kind
    place: str


@dataclass
class Findings:
    """What could not be used, and what a person should know; they end up in a Report."""

    rejects: list[Reject] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def fail(self, code: str, reason: object, clip_id: str = "") -> None:
        self.rejects.append(Reject(clip_id=clip_id, code=code, reason=str(reason), failed=True))

    def leave_out(self, code: str, reason: str, clip_id: str = "", source: str = "") -> None:
        self.rejects.append(Reject(clip_id=clip_id, source=source, code=code, reason=reason))

    def set_aside(self, code: str, reason: str) -> None:
        """Leave a row out, and say so at once."""
        self.leave_out(code, reason)
        self.warnings.append(reason)
