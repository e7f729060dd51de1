"""The rows of dataset.h5's tables. A record's fields are its table's columns, in order."""

from dataclasses import dataclass, field
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from aqa_pipeline.base.fields import Apparatus, Identifier, Number, ScoreStatus, Seconds, WholeNumber, one_of
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.report import Reject

MEANINGS = {
    "labels": {
        "clip_id": "The clip's id",
        "apparatus": "The apparatus or activity",
        "athlete": "The athlete's name",
        "competition": "The competition's id",
        "d": "Difficulty score",
        "e": "Execution score",
        "penalty": "Neutral deductions, never negative",
        "bonus": "Bonus",
        "total": "D + E - penalty + bonus",
        "split": "train, val or test",
        "score_id": "The routine's id in the project's scores",
        "score_status": "verified: the parts add up to the total; partial: too little is given to check",
        "reviewed": "Whether the match of clip and score passed the review",
        "approved_by": "Who approved it",
        "corrected": "Whether the review corrected the proposal",
        "country": "The athlete's country or club",
        "bib": "The athlete's bib number",
        "attempt": "Which of the athlete's attempts it is",
        "stage": "The stage of the competition",
        "day": "The day of the competition",
        "discipline": "women or men",
        "age_group": "The age group",
        "video_id": "The video that the clip is cut from",
        "start": "The clip's start, in seconds of the video",
        "end": "The clip's end, in seconds of the video",
        "source": "The result book or label file that gave the score, or broadcast",
        "page": "The page of the book, from 1",
        "box": "The score's place on the page: left, top, right and bottom, in points",
        "evidence": "Why the clip was matched to the score",
        "evidence_images": "The frames that show it, as paths in the project's output folder",
    },
    "pairs": {
        "better": "The id of the better clip",
        "worse": "The id of the worse clip",
        "split": "train, val or test",
        "fold": "The fold; 0 in every row where there are none",
        "origin": "list, annotators or scores",
    },
    "elements": {
        "clip_id": "The clip's id",
        "start": "The element's start, in seconds of the clip",
        "end": "The element's end, in seconds of the clip",
        "code": "The element's code in the Code of Points",
        "dv": "Its difficulty value",
    },
}


SPLITS = ("train", "val", "test")
SPLIT_SYNONYMS = {"training": "train", "validation": "val", "valid": "val", "testing": "test"}
SCORE_PARTS = ("d", "e", "penalty", "bonus", "total")

Split = Annotated[str, one_of(Literal["train", "val", "test"], SPLIT_SYNONYMS)]


class Label(Record):
    model_config = ConfigDict(allow_inf_nan=False)

    clip_id: Identifier
    apparatus: Apparatus = ""
    athlete: str = ""
    competition: str = ""
    d: Number | None = None
    e: Number | None = None
    penalty: Annotated[Number, AfterValidator(abs)] | None = None  # published with either sign
    bonus: Number | None = None
    total: Number | None = None
    split: Split = ""
    score_id: str = ""
    score_status: ScoreStatus | None = None
    reviewed: bool = False
    approved_by: str = ""
    corrected: bool = False
    country: str = ""
    bib: str = ""
    attempt: WholeNumber | None = None
    stage: str = ""
    day: WholeNumber | None = None
    discipline: str = ""
    age_group: str = ""
    video_id: str = ""
    start: Seconds | None = None
    end: Seconds | None = None
    source: str = ""
    page: WholeNumber | None = None
    box: str = ""
    evidence: str = ""
    evidence_images: str = ""

    @property
    def has_score(self) -> bool:
        return any(part is not None for part in (self.d, self.e, self.total))

    def in_split(self, split: str) -> Self:
        return self.model_copy(update={"split": split})

    def with_total(self) -> Self:
        """A missing total is what the judging rule makes of D and E."""
        if self.total is not None or self.d is None or self.e is None:
            return self
        return self.model_copy(update={"total": self.d + self.e - (self.penalty or 0) + (self.bonus or 0)})


class Pair(Record):
    better: Identifier
    worse: Identifier
    split: Split = ""
    fold: WholeNumber | None = Field(None, ge=0, lt=1_000)
    origin: str = "list"  # or 'annotators', or 'scores'


class Element(Record):
    clip_id: Identifier
    start: Seconds = Field(ge=0)
    end: Seconds
    code: str = ""
    dv: Number | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end <= self.start:
            raise ValueError(f"end ({self.end:g} s) must come after start ({self.start:g} s)")
        return self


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

    def fail(self, reason: object, clip_id: str = "") -> None:
        self.rejects.append(Reject(clip_id=clip_id, reason=str(reason), failed=True))

    def leave_out(self, reason: str, clip_id: str = "", source: str = "") -> None:
        self.rejects.append(Reject(clip_id=clip_id, source=source, reason=reason))

    def set_aside(self, reason: str) -> None:
        """Leave a row out, and say so at once."""
        self.leave_out(reason)
        self.warnings.append(reason)
