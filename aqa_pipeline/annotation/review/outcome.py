"""What two sheets and the resolutions come to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from aqa_pipeline.annotation.review.corrections import CORRECTION_COLUMNS
from aqa_pipeline.annotation.review.pairs import PAIR_VERDICTS, PairQuestion
from aqa_pipeline.annotation.review.questions import (
    Answer,
    Cells,
    Form,
    Question,
    Refused,
    describe_answer,
    fingerprint,
    known_word,
)
from aqa_pipeline.annotation.review.sheets import QUESTION_CHANGED, Entry, Sheet, earlier_answer, shared_scores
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


ADJUDICATOR = "adjudicator"
_WAITING = {
    "refused": "an answer was refused",
    "stale": f"an answer is stale: {QUESTION_CHANGED}",
    "answered": "reviewed by one annotator only",
    "open": "not reviewed yet",
}


@dataclass(frozen=True)
class Agreement:
    items: int = 0
    answered_by_both: int = 0
    agreed: int = 0
    open_conflicts: int = 0
    kappa: float | None = None  # None where chance alone would make the two agree


@dataclass(frozen=True)
class Decision:
    answer: Answer
    approved_by: tuple[str, ...]


@dataclass
class Outcome:
    decisions: dict[str, Decision] = field(default_factory=dict)
    undecided: dict[str, str] = field(default_factory=dict)  # with the reason
    undisputed: set[str] = field(default_factory=set)  # undecided, and nobody has said anything but accept
    shared: dict[str, str] = field(default_factory=dict)  # decided, but with another clip's score
    agreement: Agreement = Agreement()


def decide(sheets: Mapping[str, Sheet], resolutions: Sheet) -> Outcome:
    outcome = Outcome()
    both = []
    first, second = sheets.values()
    for item_id, one in first.entries.items():
        other = second.entries[item_id]
        if one.answer and other.answer:
            both.append((one.answer, other.answer))
        if conflict := resolutions.entries.get(item_id):
            _resolve(outcome, conflict, dict(zip(sheets, both[-1], strict=True)))
        elif one.answer and other.answer:
            outcome.decisions[item_id] = Decision(one.answer, tuple(sheets))
        else:
            _wait(outcome, item_id, (one, other), first.form)
    outcome.shared = shared_scores({item_id: decision.answer for item_id, decision in outcome.decisions.items()})
    for item_id in outcome.shared:
        del outcome.decisions[item_id]
        outcome.undecided[item_id] = "the review gives its score to another clip too"
    open_conflicts = sum(item_id in outcome.undecided for item_id in resolutions.entries)
    agreed = len(both) - len(resolutions.entries)
    outcome.agreement = Agreement(len(first.entries), len(both), agreed, open_conflicts, cohens_kappa(both))
    return outcome


def cohens_kappa(answers: Sequence[tuple[Answer, Answer]]) -> float | None:
    """Chance agreement is by verdict. Two corrections agree only if they mean the same."""
    count = len(answers)
    firsts, seconds = (Counter(pair[side].verdict for pair in answers) for side in (0, 1))
    by_chance = sum(firsts[verdict] * seconds[verdict] for verdict in firsts)
    agreed = sum(one.meaning == other.meaning for one, other in answers)
    return (agreed * count - by_chance) / (count**2 - by_chance) if by_chance < count**2 else None


def _resolve(outcome: Outcome, conflict: Entry, answers: Mapping[str, Answer]) -> None:
    item_id = conflict.question.item_id
    if conflict.answer:
        upheld = [name for name, answer in answers.items() if answer.meaning == conflict.answer.meaning]
        outcome.decisions[item_id] = Decision(conflict.answer, (*upheld, ADJUDICATOR))
    else:
        detail = {"refused": "the resolution was refused", "stale": "the resolution is stale"}
        outcome.undecided[item_id] = f"the annotators disagree, and {detail.get(conflict.state, 'it is not resolved')}"


def _wait(outcome: Outcome, item_id: str, entries: Sequence[Entry], form: Form) -> None:
    states = {entry.state for entry in entries}
    outcome.undecided[item_id] = next(reason for state, reason in _WAITING.items() if state in states)
    if not any(_objects(entry, form) for entry in entries):
        outcome.undisputed.add(item_id)


def _objects(entry: Entry, form: Form) -> bool:
    if entry.standing:
        return not entry.answer or entry.answer.verdict != "accept"
    # A correction that has gone stale while the proposal stayed the same still says that the proposal is wrong.
    return entry.state == "stale" and not earlier_answer(entry, form).endswith(QUESTION_CHANGED)
