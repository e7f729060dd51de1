"""pydantic field types that take values as people type them."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from aqa_pipeline.base import limits
from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.errors import suggest
from aqa_pipeline.base.values import keyword, parse_number, parse_seconds, parse_whole_number


def from_text(parse: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def one_of(words: Any, synonyms: Mapping[str, str] | None = None) -> BeforeValidator:
    """Take any spelling of one of a Literal's words, or of a synonym."""
    allowed = get_args(words)
    spellings = {keyword(word).replace("_", ""): word for word in allowed}
    spellings |= {keyword(word).replace("_", ""): meant for word, meant in (synonyms or {}).items()}

    def choose(text: str) -> str:
        if (word := spellings.get(keyword(text).replace("_", ""))) is None:
            raise ValueError(f"'{text:.40}' is not known. {suggest(text.casefold(), allowed)}")
        return word

    return from_text(choose)


def _check_identifier(text: str) -> str:
    if text in {"", "."} or len(text) > limits.ID_LENGTH or not text.isprintable():
        raise ValueError(f"{text!r:.40} cannot be an id; use 1 to {limits.ID_LENGTH} printable characters")
    return text


ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)

_Stage = Literal["qualification", "team_final", "aa_final", "apparatus_final"]
_Discipline = Literal["women", "men"]
_Kind = Literal["routine", "replay", "warm-up", "training"]
_ScoreStatus = Literal["verified", "partial", "mismatch", "no_score"]

Number = Annotated[float, from_text(parse_number)]
WholeNumber = Annotated[int, from_text(parse_whole_number)]
Seconds = Annotated[float, from_text(parse_seconds)]
Identifier = Annotated[str, AfterValidator(_check_identifier)]
Apparatus = Annotated[str, from_text(apparatus_code)]
Keyword = Annotated[str, from_text(keyword)]
StageOfMeet = Annotated[
    _Stage,
    one_of(
        _Stage,
        {"qualifications": "qualification", "all_around_final": "aa_final", "event_final": "apparatus_final"},
    ),
]
Discipline = Annotated[_Discipline, one_of(_Discipline, {"wag": "women", "mag": "men"})]
Kind = Annotated[_Kind, one_of(_Kind)]
ScoreStatus = Annotated[_ScoreStatus, one_of(_ScoreStatus)]


class Settings(BaseModel):
    """A section of a settings file: an unknown key is an error that suggests the nearest one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in data:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return data
