"""What all questions have in common, what an answer is, and both in the few words that fit a cell."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel

from aqa_pipeline.base import scoring
from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.base.records import Clip, Score
from aqa_pipeline.base.values import keyword, parse_number

ADJUDICATOR = "adjudicator"
NO_BOOK = "none"
SLACK_SECONDS = 0.5  # how far a clip's ends may move from where they were judged

Cells = Mapping[str, str]
Basis = dict[str, Any]

_CONSONANTS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")


class Refused(AqaError):
    """An answer that cannot stand until its author mends it. `fields` are the parts of a correction to look at."""

    def __init__(self, message: str, *fields: str) -> None:
        super().__init__(message)
        self.fields = fields
        self.item_id = ""


class Stale(Exception):
    """An answer about something that is no longer so. It stays in the record, and the question is asked again."""


@dataclass(frozen=True)
class Answer:
    verdict: str
    score: Score | None = None  # the label that it gives
    routine: Score | None = None  # the book's row behind that label
    changes: Mapping[str, object] = field(default_factory=dict)  # what was typed over that row

    @cached_property
    def meaning(self) -> object:
        """Equal for two answers that come to the same, however they were typed."""
        if self.score:
            return self.score.score_id, numbers_of(self.score), self.score.code, self.score.marks
        return "reject" if self.verdict == "replay" else self.verdict


class Question:
    """One row of a sheet. Its basis is all that is needed to put it again, long after the project has changed."""

    @property
    def book(self) -> str:
        """The id of the scores that it may be answered from."""
        return NO_BOOK

    @property
    def clips(self) -> tuple[Clip, ...]:
        raise NotImplementedError

    @property
    def basis(self) -> Basis:
        raise NotImplementedError

    @cached_property
    def item_id(self) -> str:
        return item_id_of([clip.clip_id for clip in self.clips])

    @cached_property
    def key(self) -> str:
        return digest(self.basis)

    def shown(self) -> dict[str, object]:
        """The cells that put the question."""
        raise NotImplementedError

    def answer(self, cells: Cells) -> Answer:
        """What cells with a verdict mean, or else Refused or Stale."""
        raise NotImplementedError

    def carried(self, then: Self, answer: Answer) -> Answer:
        """What an answer to an earlier form of this question means today, or else Stale."""
        if not all(map(same_footage, self.clips, then.clips)):
            raise Stale("the footage has changed")
        return answer

    def is_still(self, then: "Question") -> bool:
        """Whether a row that put an earlier form of this question can still be answered as it stands."""
        return True

    def overtyped(self, cells: Cells) -> dict[str, str]:
        """The cells of a saved row that put the question, and no longer say what they did."""
        return {}

    def describe(self, cells: Cells) -> str:
        try:
            return describe_answer(self.answer(cells)) if cells.get("verdict") else describe_cells(cells)
        except (Refused, Stale):
            return describe_cells(cells)


def digest(value: object) -> str:
    """In consonants, which no spreadsheet takes for anything but text. Stored keys are made of it."""
    return value_sha256(value)[:12].translate(_CONSONANTS)


def item_id_of(clip_ids: Collection[str]) -> str:
    return " vs ".join(clip_ids)


def stated(record: BaseModel, without: Collection[str] = ()) -> Basis:
    """A record's known values, so that a new column changes no stored key."""
    return {name: value for name, value in vars(record).items() if value not in (None, "") and name not in without}


def same_footage(one: Clip, other: Clip) -> bool:
    moved = max(abs(one.start - other.start), abs(one.end - other.end))
    return one.footage == other.footage and round(moved, 4) <= SLACK_SECONDS


def numbers_of(score: Score) -> tuple[int | None, ...]:
    """D, E, total, penalty and bonus in thousandths. To print no penalty or bonus is to print one of zero."""
    values = (score.d, score.e, score.total, score.penalty or 0, score.bonus or 0)
    return tuple(None if value is None else round(value * 1000) for value in values)


def same_cells(one: Cells, other: Cells) -> bool:
    """Whether two answers are typed alike, but for what a spreadsheet does to numbers and case."""
    return one.keys() == other.keys() and all(
        text == other[column] or _plain(text) == _plain(other[column]) for column, text in one.items()
    )


def known_word(text: str, allowed: Mapping[str, str], column: str) -> str:
    """What a typed word means; `allowed` has the meaning of each spelling."""
    if (word := allowed.get(keyword(text))) is None:
        remedy = suggest(text.casefold(), dict.fromkeys(allowed.values()))
        raise Refused(f"{column} '{text:.40}' is not known. {remedy}")
    return word


def describe_routine(score: Score) -> str:
    parts = (
        score.athlete or f"bib {score.bib or '?'}",
        score.apparatus,
        score.stage,
        score.day and f"day {score.day}",
        score.attempt and f"attempt {score.attempt}",
        score.code,
    )
    return ", ".join(str(part) for part in parts if part)


def describe_values(score: Score) -> str:
    rule = scoring.rule_of(score)
    parts = {rule.d.name: score.d, rule.e.name: score.e, "penalty": score.penalty or None}
    parts |= {"bonus": score.bonus or None, "total": score.total}
    return ", ".join(f"{name} {value:g}" for name, value in parts.items() if value is not None) or "no score"


def describe_score(score: Score) -> str:
    return f"{describe_routine(score)}: {describe_values(score)}"


def describe_answer(answer: Answer) -> str:
    return describe_score(answer.score) if answer.score else answer.verdict


def describe_cells(cells: Cells) -> str:
    parts = (text if name == "verdict" else f"{name.removeprefix('correct_')} {text}" for name, text in cells.items())
    return ", ".join(parts) or "no answer"


def describe_span(start_seconds: float, end_seconds: float) -> str:
    return f"{_clock(start_seconds)} to {_clock(end_seconds)}"


def _clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def _plain(text: str) -> object:
    try:
        return parse_number(text)
    except ValueError:
        return " ".join(text.casefold().split())
