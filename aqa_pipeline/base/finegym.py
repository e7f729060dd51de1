"""FineGym's and FineGym-AQA's annotation JSON: video id -> clip key -> routine."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from aqa_pipeline.base.apparatus import FINEGYM_EVENTS
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.fields import Number, Seconds, WholeNumber
from aqa_pipeline.base.files import read_json
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.values import clean_text

_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value), AfterValidator(clean_text)]
_MaybeNumber = Annotated[Number | None, BeforeValidator(lambda value: None if value == "" else value)]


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
