"""One person's rows, read against the questions that are asked now."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from aqa_pipeline.annotation.review.fingerprints import tag_of
from aqa_pipeline.annotation.review.questions import Answer, Form, Question, Refused, Stale
from aqa_pipeline.base.tables import Row

QUESTION_CHANGED = "what it answered has changed"


@dataclass
class Entry:
    """All that a sheet has on one question."""

    question: Question
    rows: list[Row] = field(default_factory=list)
    standing: list[Row] = field(default_factory=list)  # those with an answer to this very question, each different
    stale: list[tuple[Row, str]] = field(default_factory=list)  # with the reason
    answer: Answer | None = None
    problem: str = ""

    @property
    def state(self) -> str:
        if self.problem:
            return "refused"
        if self.answer:
            return "answered"
        return "stale" if self.stale or any(row.cells.get("earlier_answer") for row in self.rows) else "open"

    def refuse(self, problem: str) -> None:
        self.answer, self.problem = None, problem


@dataclass
class Sheet:
    form: Form
    entries: dict[str, Entry]  # by item id, one for every question
    strays: list[Row]  # rows with something typed, of no question that is asked now

    def count(self, state: str) -> int:
        return sum(entry.state == state for entry in self.entries.values())


def fingerprint_in(row: Row) -> str:
    return row.cells.get("fingerprint", "").casefold()


def read_sheet(form: Form, questions: Sequence[Question], rows: Iterable[Row]) -> Sheet:
    sheet = Sheet(form, {question.item_id: Entry(question) for question in questions}, [])
    by_tag = {tag_of(entry.question.fingerprint): entry for entry in sheet.entries.values()}
    for row in rows:
        if entry := _entry_of(row, sheet.entries, by_tag):
            entry.rows.append(row)
        elif form.typed_answer(row.cells) or form.remarks(row.cells) or not fingerprint_in(row).startswith("v1-"):
            sheet.strays.append(row)
    for entry in sheet.entries.values():
        _judge(entry, form)
    answers = {item_id: entry.answer for item_id, entry in sheet.entries.items() if entry.answer}
    for item_id, problem in shared_scores(answers).items():
        sheet.entries[item_id].refuse(problem)
    return sheet


def shared_scores(answers: Mapping[str, Answer]) -> dict[str, str]:
    """Why each answer is refused that gives a clip another's score. A plain accept outranks a correction."""
    claims = defaultdict(list)
    for item_id, answer in answers.items():
        if answer.score:
            claims[answer.score.score_id].append(item_id)
    problems = {}
    for claimants in (claimants for claimants in claims.values() if len(claimants) > 1):
        accepted = [item_id for item_id in claimants if answers[item_id].verdict == "accept"]
        for item_id in claimants:
            if accepted != [item_id]:
                other = claimants[0] if item_id != claimants[0] else claimants[1]
                problems[item_id] = (
                    f"this gives one score to two clips: {other} has it too. "
                    "Reject one of them, or correct its athlete or attempt."
                )
    return problems


def _entry_of(row: Row, by_id: Mapping[str, Entry], by_tag: Mapping[str, Entry]) -> Entry | None:
    typed_id, fingerprint = row.cells["clip_id"], fingerprint_in(row)
    named, tagged = by_id.get(typed_id), by_tag.get(tag_of(fingerprint))
    if not fingerprint.startswith("v1-"):
        return named
    # A spreadsheet can turn 007 into another clip's 7, but not into another clip's name.
    return named if named and any(character.isalpha() for character in typed_id) else tagged


def _judge(entry: Entry, form: Form) -> None:
    readings: dict[object, tuple[Row, Answer | None, str]] = {}
    for row in entry.rows:
        if typed := form.typed_answer(row.cells):
            try:
                answer = _answer_in(row, entry.question, form)
                readings.setdefault(answer.meaning if answer else repr(typed), (row, answer, ""))
            except Refused as problem:
                readings.setdefault(repr(typed), (row, None, str(problem)))
            except Stale as reason:
                entry.stale.append((row, str(reason)))
    entry.standing = [row for row, _, _ in readings.values()]
    if len(readings) > 1:
        entry.refuse(f"it has another answer in {entry.standing[1].place}. Delete or clear the wrong one.")
    elif readings:
        _, entry.answer, entry.problem = next(iter(readings.values()))


def _answer_in(row: Row, question: Question, form: Form) -> Answer | None:
    fingerprint = fingerprint_in(row)
    if fingerprint != question.fingerprint:
        if tag_of(fingerprint) != tag_of(question.fingerprint):
            raise Stale("its row did not have this clip's fingerprint")
        raise Stale(QUESTION_CHANGED)
    verdict = row.cells.get(form.verdict)
    return question.answer(verdict, row.cells) if verdict else None
