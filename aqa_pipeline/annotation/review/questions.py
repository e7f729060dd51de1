"""What every sheet has in common: a row asks a question, and a person types an answer into it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from aqa_pipeline.annotation.review.fingerprints import score_values
from aqa_pipeline.base.errors import suggest
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.values import keyword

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
