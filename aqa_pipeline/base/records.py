"""The rows that stages hand to each other. A record's fields are its file's columns, in order."""

from collections.abc import Callable, Hashable, Iterable
from typing import Literal, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict

from aqa_pipeline.base.fields import (
    Apparatus,
    Discipline,
    Identifier,
    Keyword,
    Marks,
    Number,
    Parts,
    RuleName,
    ScoredElements,
    ScoreStatus,
    Seconds,
    StageOfMeet,
    WholeNumber,
)

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


ROUND_FIELDS = ("stage", "day", "discipline", "age_group")


class Record(BaseModel):
    """An unknown value is None, or '' for text."""

    model_config = ConfigDict(frozen=True)


class InRound(Protocol):
    """Anything that may say which round of a meet it belongs to."""

    @property
    def stage(self) -> str | None: ...
    @property
    def day(self) -> int | None: ...
    @property
    def discipline(self) -> str | None: ...
    @property
    def age_group(self) -> str | None: ...


def nearest_round(*nearest_first: InRound) -> dict[str, object]:
    """Each round field from the first of the arguments that names it."""
    return {
        field: next((value for place in nearest_first if (value := getattr(place, field))), None)
        for field in ROUND_FIELDS
    }


class Clip(Record):
    """A row of clips.csv: frames with start <= time < end, in seconds from the video's first frame."""

    clip_id: Identifier
    competition: str
    video_id: str
    video: str  # as in the manifest, so relative to it
    start: Seconds
    end: Seconds
    apparatus: Apparatus = ""
    stage: StageOfMeet | None = None
    day: WholeNumber | None = None
    discipline: Discipline | None = None
    age_group: Keyword | None = None
    bib: str = ""  # bib, athlete and attempt were typed in by a person
    athlete: str = ""
    attempt: WholeNumber | None = None
    video_sha256: str  # of the file in which these very frames were first seen; a lossless remux keeps it
    footage_id: str = ""  # what answers and splits are tied to; `carry-over` passes it on to another encoding

    @property
    def footage(self) -> str:
        return self.footage_id or self.video_sha256


class Score(Record):
    """A row of scores.csv: one routine."""

    score_id: str = ""
    competition: str = ""
    stage: StageOfMeet | None = None
    day: WholeNumber | None = None
    discipline: Discipline | None = None
    age_group: Keyword | None = None
    bib: str = ""
    athlete: str = ""
    country: str = ""
    apparatus: Apparatus = ""
    attempt: WholeNumber | None = None
    d: Number | None = None
    e: Number | None = None
    penalty: Number | None = None
    bonus: Number | None = None
    total: Number | None = None
    status: ScoreStatus = "partial"
    source: str = ""  # the book as in the manifest, or 'broadcast'
    page: WholeNumber | None = None  # from 1
    box: str = ""  # 'left top right bottom' in points from the page's top left corner
    clip_id: str = ""  # where the source itself ties the score to a clip
    note: str = ""
    rule: RuleName = ""  # where empty, `scoring.rule_of` and `scoring.with_rules` tell it
    code: str = ""  # of a dive, such as 407C
    marks: Marks = ""  # each judge's, between spaces
    parts: Parts = ""  # what d and e are made of, as printed: 'DB=5.1 DA=4.2 A=7.5 E=7.35'
    elements: ScoredElements = ""  # each one's code, base value and GOE: '3Lz+2T 7.3 0.4; 3Lo 5 -1'
    cell_box: str = ""  # like box, around this routine's own numbers
    heading_box: str = ""  # around the headings over them, if those are on the same page


class Alignment(Record):
    """A row of alignments.csv: the proposal for one clip."""

    clip_id: Identifier
    status: Literal["matched", "ambiguous", "unmatched", "replay"]
    score_id: str = ""  # only when matched
    bib: str = ""
    athlete: str = ""
    apparatus: Apparatus = ""
    total: Number | None = None
    confidence: Number = 0.0
    reason: str = ""
    runners_up: str = ""  # score ids, best first, between spaces
    evidence: str = ""  # images relative to the output folder, best first, between spaces
    caption_d: Number | None = None  # the score shown on screen after the routine
    caption_e: Number | None = None
    caption_penalty: Number | None = None
    caption_total: Number | None = None
    replay_of: str = ""  # with status replay, the clip whose routine it shows again
    confirmed_by: str = ""  # the kinds of evidence that bear the row out, between spaces
    shown_score: Literal["", "agrees", "fills_gap", "disagrees"] = ""  # the caption's score beside the book's
    caption: str = ""  # as read
    caption_picture: str = ""  # relative to the output folder
