"""The question which of two different answers is right."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from aqa_pipeline.annotation.review.corrections import CORRECTION_COLUMNS
from aqa_pipeline.annotation.review.fingerprints import fingerprint
from aqa_pipeline.annotation.review.pairs import PAIR_VERDICTS, PairQuestion
from aqa_pipeline.annotation.review.questions import Answer, Cells, Form, Question, Refused, known_word
from aqa_pipeline.annotation.review.sheet import Sheet
from aqa_pipeline.annotation.review.wording import describe_answer
from aqa_pipeline.base.values import keyword


@dataclass
class Conflict:
    question: Question
    answers: dict[str, Answer]  # by annotator
    notes: dict[str, str]

    @property
    def item_id(self) -> str:
        return self.question.item_id

    @cached_property
    def fingerprint(self) -> str:
        answers = sorted((keyword(name), answer.meaning) for name, answer in self.answers.items())
        return fingerprint(self.item_id, [self.question.fingerprint, answers])

    def shown(self) -> dict[str, object]:
        cells = self.question.shown()
        for name, answer in self.answers.items():
            sides = answer.verdict, describe_answer(answer), self.notes[name]
            cells |= zip(_side_columns(name), sides, strict=True)
        return cells

    def answer(self, verdict: str, cells: Cells) -> Answer:
        own = PAIR_VERDICTS if isinstance(self.question, PairQuestion) else {"reject": "reject", "correct": "correct"}
        word = known_word(verdict, {keyword(name): name for name in self.answers} | own, "resolution")
        if word not in self.answers:
            return self.question.answer(word, cells)
        if any(map(cells.get, CORRECTION_COLUMNS)):
            raise Refused(f"the resolution is {word}, but a correction is filled in. Answer correct, or clear it.")
        return self.answers[word]


def conflict_form(form: Form, annotators: tuple[str, str]) -> Form:
    sides = [column for name in annotators for column in _side_columns(name)]
    return Form((*form.before, *sides), "resolution", form.corrections, form.after, keeps_gone=False)


def find_conflicts(sheets: Mapping[str, Sheet]) -> list[Conflict]:
    conflicts = []
    first, second = sheets.values()
    for entries in zip(first.entries.values(), second.entries.values(), strict=True):
        one, other = entries[0].answer, entries[1].answer
        if one and other and one.meaning != other.meaning:
            notes = [entry.standing[0].cells.get("note", "") for entry in entries]
            answers = dict(zip(sheets, (one, other), strict=True))
            conflicts.append(Conflict(entries[0].question, answers, dict(zip(sheets, notes, strict=True))))
    return conflicts


def _side_columns(annotator: str) -> list[str]:
    return [f"{keyword(annotator)}_{part}" for part in ("verdict", "answer", "note")]
