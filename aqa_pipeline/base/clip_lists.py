"""The marked stretches of a video: from a clip list, or from FineGym's JSON (video id -> clip key -> routine)."""

import logging
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from aqa_pipeline.base.apparatus import FINEGYM_EVENTS, KNOWN, apparatus_code
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.fields import (
    Apparatus,
    Discipline,
    Identifier,
    Keyword,
    Kind,
    Number,
    Seconds,
    StageOfMeet,
    WholeNumber,
)
from aqa_pipeline.base.files import read_json
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.tables import Row, read_rows
from aqa_pipeline.base.values import clean_text, parse_seconds

_OTHER_HEADINGS = {"clipid": "clip_id", "start_time": "start", "end_time": "end", "agegroup": "age_group"}
_TIMES = ("start", "end")
_WITH_HOURS = re.compile(r"\d+:\d\d?(:\d\d?|(:\d\d?)?\s*[ap]\.?\s?m\.?)", re.IGNORECASE)
_SHORTEST_ROUTINE, _LONGEST_ROUTINE = 2, 420  # seconds: a dive, and a free skate with its bows
_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value), AfterValidator(clean_text)]
_MaybeNumber = Annotated[Number | None, BeforeValidator(lambda value: None if value == "" else value)]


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
    return _with_typed_times(read_rows(path, ("clip_id", "start", "end"), _OTHER_HEADINGS), path)


def _with_typed_times(rows: list[Row], path: Path) -> list[Row]:
    """The rows with `start` and `end` as they were typed. A spreadsheet takes 1:30 for an hour and a half.

    It has done so if every time with hours falls on a whole minute, and a row then lasts longer than a routine can.
    """
    texts = [row.cells.get(column, "") for row in rows for column in _TIMES]
    clocks = [text for text in texts if _WITH_HOURS.fullmatch(text)]
    if not clocks or any(_seconds(text) is None or (_seconds(text) or 0) % 60 for text in clocks):
        return rows
    typed = [replace(row, cells=row.cells | {c: _as_minutes(row.cells[c]) for c in _TIMES}) for row in rows]
    as_hours, as_minutes = _lengths(rows), _lengths(typed)
    if not as_minutes or 2 * sum(0 < length <= _LONGEST_ROUTINE for length in as_minutes) <= len(as_minutes):
        return rows
    too_long = not all(0 < length <= _LONGEST_ROUTINE for length in as_hours)
    # Only a spreadsheet writes times so. Long clips may be meant in a sport of the user's own.
    saved_by_spreadsheet = path.suffix.lower() == ".xlsx" or any(text[-1] not in "0123456789" for text in clocks)
    own_sport = any((name := row.cells.get("apparatus")) and apparatus_code(name) not in KNOWN for row in rows)
    has_hours = any((_seconds(text) or 0) >= 3600 for text in clocks)
    if too_long and not own_sport and (saved_by_spreadsheet or has_hours):
        logging.getLogger(__name__).info("%s: times such as %s are read as minutes and seconds", path, clocks[0])
        return typed
    if saved_by_spreadsheet and min(as_minutes) >= _SHORTEST_ROUTINE:
        raise AqaError(
            f"{path}: a spreadsheet takes minutes and seconds for hours and minutes, so {clocks[0]} may mean "
            f"{_as_minutes(clocks[0])}. Write the times as seconds (90), or with a fraction (1:30.0)."
        )
    return rows


def _seconds(text: str) -> float | None:
    with suppress(ValueError):
        return parse_seconds(text)
    return None


def _as_minutes(text: str) -> str:
    if not _WITH_HOURS.fullmatch(text):
        return text
    return "{}:{:02}".format(*divmod(round((_seconds(text) or 0) / 60), 60))


def _lengths(rows: list[Row]) -> list[float]:
    spans = ([_seconds(row.cells[column]) for column in _TIMES] for row in rows)
    return [end - start for start, end in spans if start is not None and end is not None]


class _Entry(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class FineGymScore(_Entry):
    diff: _MaybeNumber = None
    execution: _MaybeNumber = None
    nd: _MaybeNumber = None  # published with either sign
    total: _MaybeNumber = None


class FineGymSegment(_Entry):
    timestamps: list[tuple[Seconds, Seconds]]  # one per stage, local to the clip
    code: _Text = ""
    dv: _MaybeNumber = None


class FineGymRoutine(_Entry):
    event: WholeNumber
    timestamps: list[tuple[Seconds, Seconds]] = Field(min_length=1)
    name: _Text = ""
    number: _Text = ""
    score: FineGymScore | None = None
    segments: dict[str, FineGymSegment] | None = None

    @property
    def apparatus(self) -> str:
        return FINEGYM_EVENTS.get(self.event, f"EVENT_{self.event}")


def finegym_clip_id(video_id: str, key: str) -> str:
    return f"{video_id}_{key}"


def read_finegym(path: Path) -> dict[str, dict[str, Any]]:
    """Entries by video id and clip key, left unparsed so that a bad one costs only itself."""
    videos = read_json(path)
    if not isinstance(videos, dict) or not all(isinstance(clips, dict) for clips in videos.values()):
        raise AqaError(f"{path}: not FineGym JSON. It must map each video's id to its clips by key.")
    return videos


def parse_routine(entry: Any, place: str) -> FineGymRoutine:
    try:
        return FineGymRoutine.model_validate(entry)
    except ValidationError as error:
        raise AqaError(f"{place}: {describe_invalid(error)}") from error
