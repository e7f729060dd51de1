"""pydantic field types that take values as people type them."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from aqa_pipeline.base import limits, scoring
from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.errors import AqaError, suggest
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


def _name_of(find: Callable[[str], scoring.Rule | scoring.Sport]) -> BeforeValidator:
    def name(text: str) -> str:
        try:
            return text and find(text).name
        except AqaError as error:
            raise ValueError(str(error)) from None

    return from_text(name)


def _marks(text: str) -> str:
    """'8,5 8' and '8.5, 8' give '8.5 8.0'."""
    marks = re.split(r"[\s;/,]+" if "." in text else r",?[\s;/]+", text)
    return scoring.format_marks([parse_number(mark) for mark in marks if mark])


def _details(parse: Callable[[str], Any], write: Callable[[Any], str], example: str) -> BeforeValidator:
    def tidy(text: str) -> str:
        try:
            return write(parse(text.replace(",", ".")))
        except ValueError:
            raise ValueError(f"'{text:.40}' cannot be read; write it like {example}") from None

    return from_text(tidy)


ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)

_Stage = Literal["qualification", "team_final", "aa_final", "apparatus_final", "semifinal", "final"]
_Discipline = Literal["women", "men", "mixed", "pairs", "dance"]
_Kind = Literal["routine", "replay", "warm-up", "training"]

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
        {
            "qualifications": "qualification",
            "preliminary": "qualification",
            "all_around_final": "aa_final",
            "event_final": "apparatus_final",
        },
    ),
]
Discipline = Annotated[
    _Discipline, one_of(_Discipline, {"wag": "women", "ladies": "women", "mag": "men", "ice_dance": "dance"})
]
Kind = Annotated[_Kind, one_of(_Kind)]
ScoreStatus = Annotated[scoring.Status, one_of(scoring.Status)]
RuleName = Annotated[str, _name_of(scoring.rule_named)]
SportName = Annotated[str, _name_of(scoring.sport_named)]
Marks = Annotated[str, from_text(_marks)]
Parts = Annotated[str, _details(scoring.parse_parts, scoring.format_parts, "DB=5.1 DA=4.2 A=7.5 E=7.35")]
ScoredElements = Annotated[str, _details(scoring.parse_elements, scoring.format_elements, "3Lz+2T 7.3 0.4; 3Lo 5 -1")]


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
