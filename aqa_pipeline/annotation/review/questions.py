"""What every sheet has in common: a row asks a question, and a person types an answer into it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, Self

from aqa_pipeline.base.errors import suggest
from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.base.records import Clip, Score
from aqa_pipeline.base.values import keyword, parse_whole_number

# Fingerprints tie an answer to what was asked. People's sheets hold them, so version 1 must never change.
# One reads `v1-<tag>-<content>`. The tag stands for the item's id, and finds a row whose id a spreadsheet has
# turned into a number or a date. Both are consonants, which no spreadsheet takes for anything but text.
_CONSONANTS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")


def digest(value: object) -> str:
    return value_sha256(value)[:12].translate(_CONSONANTS)


def fingerprint(item_id: str, content: object) -> str:
    return f"v1-{digest(item_id)}-{digest(content)}"


def tag_of(fingerprint: str) -> str:
    return fingerprint.rpartition("-")[0]


def footage(clip: Clip) -> tuple[str, int, int]:
    return clip.footage, _thousandths(clip.start), _thousandths(clip.end)


def score_values(score: Score) -> tuple[int | None, ...]:
    """D, E, total, penalty and bonus. To print no penalty or bonus is to print one of zero."""
    stated = (None if value is None else _thousandths(value) for value in (score.d, score.e, score.total))
    return *stated, _thousandths(score.penalty or 0), _thousandths(score.bonus or 0)


def _thousandths(value: float) -> int:
    return round(value * 1000)


Cells = Mapping[str, str]


class Refused(Exception):
    """An answer that cannot stand. It stays in its row for its author to mend."""


class Stale(Exception):
    """An answer to something other than what is asked now. It is set aside, and the question asked again."""


@dataclass(frozen=True)
class Answer:
    verdict: str
    score: Score | None = None  # the label that it gives

    @property
    def meaning(self) -> object:
        """Equal for two answers that come to the same, however they were typed."""
        return (self.score.score_id, score_values(self.score)) if self.score else self.verdict


class Question(Protocol):
    @property
    def item_id(self) -> str: ...
    @property
    def fingerprint(self) -> str: ...

    def shown(self) -> dict[str, object]:
        """The cells that put the question."""
        ...

    def answer(self, verdict: str, cells: Cells) -> Answer:
        """What a row means, or else Refused or Stale."""
        ...


@dataclass(frozen=True)
class Form:
    """The columns of a kind of sheet."""

    before: tuple[str, ...]  # what a person needs in order to answer
    verdict: str
    corrections: tuple[str, ...]
    after: tuple[str, ...]
    keeps_gone: bool = True  # whether an answered row stays when its question has gone

    @cached_property
    def answer_columns(self) -> tuple[str, ...]:
        return self.verdict, *self.corrections

    @cached_property
    def columns(self) -> tuple[str, ...]:
        remarks = ("note", "problem", "earlier_answer")
        stamps = ("edition", "page_save", "fingerprint")
        return "clip_id", "state", *self.before, *self.answer_columns, *remarks, *self.after, *stamps

    @cached_property
    def _ours(self) -> frozenset[str]:
        return frozenset(self.columns) - {"note"}

    def typed_answer(self, cells: Cells) -> dict[str, str]:
        return {column: text for column in self.answer_columns if (text := cells.get(column))}

    def remarks(self, cells: Cells) -> dict[str, str]:
        """A row's note, and what it has in columns that a person added."""
        return {column: text for column, text in cells.items() if text and column not in self._ours}


def known_word(text: str, allowed: Mapping[str, str], column: str) -> str:
    """What a typed word means; `allowed` has the meaning of each spelling."""
    if (word := allowed.get(keyword(text))) is None:
        raise Refused(
            f"{column} '{text:.40}' is not known. {suggest(text.casefold(), dict.fromkeys(allowed.values()))}"
        )
    return word


# Which edition of the sheets first showed each score as it now stands.
# A correction may name any score of the book, and its row's fingerprint covers only the proposed one. So each
# row carries the edition in which it was written, and a correction is stale if what it rests on is newer.
@dataclass(frozen=True)
class Editions:
    current: int = 0
    since: Mapping[str, tuple[int, str]] = field(default_factory=dict)  # by key: the edition, and a digest

    def updated(self, digests: Mapping[str, str]) -> Self:
        """The next edition, if anything is new or changed. What has gone is remembered, as it may come back."""
        following = self.current + 1
        changed = {key: (following, now) for key, now in digests.items() if self.since.get(key, (0, ""))[1] != now}
        return type(self)(following, {**self.since, **changed}) if changed else self

    def changed_since(self, cells: Cells, key: str) -> bool:
        try:
            edition = parse_whole_number(cells.get("edition") or "1")
        except ValueError:
            return True
        return not self.since[key][0] <= edition <= self.current


def describe_routine(score: Score) -> str:
    parts = (
        score.athlete or f"bib {score.bib or '?'}",
        score.apparatus,
        score.stage,
        score.day and f"day {score.day}",
        score.attempt and f"attempt {score.attempt}",
    )
    return ", ".join(str(part) for part in parts if part)


def describe_values(score: Score) -> str:
    parts = {"D": score.d, "E": score.e, "penalty": score.penalty or None, "bonus": score.bonus or None}
    parts["total"] = score.total
    return ", ".join(f"{name} {value:g}" for name, value in parts.items() if value is not None) or "no score"


def describe_score(score: Score) -> str:
    return f"{describe_routine(score)}: {describe_values(score)}"


def describe_answer(answer: Answer) -> str:
    return describe_score(answer.score) if answer.score else answer.verdict


def describe_span(start_seconds: float, end_seconds: float) -> str:
    return f"{_clock(start_seconds)} to {_clock(end_seconds)}"


def _clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
