"""The rows of dataset.h5's tables. A record's fields are its table's columns, in order."""

from dataclasses import dataclass, field
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from aqa_pipeline.base.fields import Apparatus, Identifier, Number, ScoreStatus, Seconds, WholeNumber, one_of
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.report import Reject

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
