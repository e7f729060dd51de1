"""The record read against today's questions: what each person is asked, what she has said, and what is decided.

A new word is filed without reading the others again, so a save costs the same however many clips there are.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple, Self

from aqa_pipeline.annotation.review.answers import (
    ADJUDICATOR,
    Answer,
    Cells,
    Question,
    Refused,
    Stale,
    describe_cells,
    describe_score,
    describe_span,
    digest,
    numbers_of,
    same_cells,
)
from aqa_pipeline.annotation.review.corrections import CORRECTION_COLUMNS
from aqa_pipeline.annotation.review.matches import MatchQuestion, spelt_out
from aqa_pipeline.annotation.review.questions import Agenda, Conflict
from aqa_pipeline.annotation.review.record import PAGE, UNDO, Statement, Step, Word
from aqa_pipeline.annotation.settings import ReviewSettings
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.values import clean_text, keyword

ANSWER_COLUMNS = ("verdict", *CORRECTION_COLUMNS)

_FINGERPRINT = re.compile(r"v2-([a-z]{12})-([a-z]{4,8})-([a-z]{0,4})(\d{1,12})(x|(?:a\d{1,3})?s?)")
_BLANK, _SPELT_OUT = "x", "s"
_LONGEST_LOOK_SECONDS = 600  # anything longer was a break
_MOST_RIVALS = 20  # for one score; among more, a new one changes nothing
_NOTHING = Word("")


class Missing(AqaError):
    """The project has no such thing."""


class ChangedMeanwhile(AqaError):
    """The page was about to write over something that it had not shown."""


class Edition(NamedTuple):
    """What one row showed. Sheets and the page carry it as the row's fingerprint."""

    question: str
    book: str
    check: str = ""  # the first letters of the key that her last word was filed under
    word: int = 0  # that word's number
    form: str = ""  # which of its statements was shown, if not the first; and if spelt out, or none at all

    @classmethod
    def of(cls, question: str, book: str, word: Word, form: str = "") -> Self:
        return cls(question, book, word.question[:4], word.number, form)

    @classmethod
    def parse(cls, fingerprint: str) -> Self | None:
        parts = _FINGERPRINT.fullmatch(fingerprint.casefold())
        return cls(parts[1], parts[2], parts[3], int(parts[4]), parts[5]) if parts else None

    def __str__(self) -> str:
        return f"v2-{self.question}-{self.book}-{self.check}{self.word}{self.form}"


class Reply(NamedTuple):
    """An answer from the page."""

    item_id: str
    fingerprint: str  # of the entry that was shown
    cells: Cells  # the whole answer, and the note
    seconds: float = 0.0


@dataclass(frozen=True)
class _Reading:
    """What a person's last word on a question means today, taken by itself."""

    word: Word = _NOTHING
    statement: Statement | None = None
    cells: Cells = field(default_factory=dict)
    form: str = ""
    answer: Answer | None = None
    refusal: Refused | None = None
    clash: Sequence[Statement] = ()
    earlier: str = ""
    objects: bool = False  # she has said, or said before it went stale, something other than accept


_UNREAD = _Reading()


@dataclass(frozen=True)
class Entry:
    """One question, and where one person stands on it."""

    question: Question
    fingerprint: str
    cells: Cells  # her answer, as typed
    remarks: Cells
    answer: Answer | None
    refusal: Refused | None
    clash: Sequence[Cells]
    earlier: str  # an answer that has gone stale, and why
    objects: bool
    source: str  # where she gave her answer

    @property
    def item_id(self) -> str:
        return self.question.item_id

    @property
    def note(self) -> str:
        return self.remarks.get("note", "")

    @property
    def problem(self) -> str:
        return str(self.refusal or "")

    @property
    def state(self) -> Literal["open", "answered", "refused", "stale", "clash"]:
        if self.refusal:
            return "clash" if self.clash else "refused"
        return "answered" if self.answer else "stale" if self.earlier else "open"


class Decision(NamedTuple):
    answer: Answer
    approved_by: tuple[str, ...]
    seen_by: tuple[str, ...]


class Review:
    """Whoever adds to it holds the review's lock, and calls `catch_up` first."""

    def __init__(self, agenda: Agenda, settings: ReviewSettings) -> None:
        self.agenda, self.record, self.settings = agenda, agenda.record, settings
        self.annotators = settings.annotators
        self.people = (*self.annotators, ADJUDICATOR) if len(self.annotators) > 1 else self.annotators
        self.audit = self._audit_sample()
        self.changes: list[tuple[str, str]] = []  # whose word changed which item, in order
        self.read_again()

    def read_again(self) -> None:
        self.audit_errors: dict[str, set[str]] = defaultdict(set)  # by footage
        self._words: dict[tuple[str, str, bool], list[Word]] = {}  # by person and `Agenda.place_of`
        self._readings: dict[str, dict[str, _Reading]] = {who: {} for who in self.people}
        self._claims: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)  # by person and score
        self._steps_filed = 0
        self.catch_up()

    def catch_up(self) -> None:
        """File what has been added to the record."""
        self.record.read()
        touched: dict[tuple[str, str], None] = {}
        for step in self.record.steps[self._steps_filed :]:
            for word in step.words:
                item_id, same_footage = self.agenda.place_of(word.question)
                self._words.setdefault((step.who, item_id, same_footage), []).append(word)
                touched[step.who, item_id] = None
        self._steps_filed = len(self.record.steps)
        asked = [(who, item_id) for who, item_id in touched if who in self.people and item_id in self.agenda.questions]
        for who, item_id in asked:
            if who != ADJUDICATOR:
                self._read(who, item_id, self.agenda.questions[item_id])
        for item_id in dict.fromkeys(item_id for _, item_id in asked) if ADJUDICATOR in self.people else ():
            self._read(ADJUDICATOR, item_id, self.conflict(item_id))
            self._check_audit(item_id)

    def entries(self, who: str) -> list[Entry]:
        return [entry for item_id in self.agenda.questions if (entry := self.entry(who, item_id))]

    def entry(self, who: str, item_id: str) -> Entry | None:
        """None if she is not asked this."""
        if who not in self.people or (question := self._question_for(who, item_id)) is None:
            return None
        reading = self._readings[who].get(item_id, _UNREAD)
        refusal = reading.refusal or self._shared(who, item_id)
        return Entry(
            question,
            str(Edition.of(question.key, question.book, reading.word, reading.form)),
            reading.cells,
            reading.word.remarks,
            None if refusal else reading.answer,
            refusal,
            [_answer_cells(statement.cells) for statement in reading.clash],
            reading.earlier,
            reading.objects or bool(refusal),
            reading.word.statements[-1].source if reading.word.statements else "",
        )

    def decision(self, item_id: str) -> Decision | None:
        decision = self._decision(item_id)
        is_refused = decision and ADJUDICATOR in decision.approved_by and self._shared(ADJUDICATOR, item_id)
        return None if is_refused else decision

    def gone(self, who: str) -> Iterator[tuple[str, Word]]:
        """Her last words on what is no longer under review."""
        for (person, item_id, same_footage), words in self._words.items():
            is_last = same_footage or (who, item_id, True) not in self._words
            has_content = words[-1].statements or words[-1].remarks
            if person == who and item_id not in self.agenda.questions and is_last and has_content:
                yield item_id, words[-1]

    def is_audited(self, item_id: str) -> bool:
        """Whether the second annotator has checked a sampled match that the first had accepted."""
        if item_id not in self.audit:
            return False
        first, second = (self._readings[who].get(item_id, _UNREAD) for who in self.annotators)
        if not first.answer or not second.answer:
            return False
        # An error stays one when its author mends it afterwards.
        words = self.words_on(self.annotators[0], self.agenda.questions[item_id].key)
        checked = next((word for word in reversed(words) if word.number < second.word.number), _NOTHING)
        verdicts = [keyword(statement.cells.get("verdict", "")) for statement in checked.statements]
        return first.answer.verdict == "accept" or verdicts in (["accept"], ["accepted"])

    def words_on(self, who: str, key: str) -> Sequence[Word]:
        """All that she has said of a question's footage, oldest first."""
        return self._words.get((who, *self.agenda.place_of(key)), ())

    def last_word(self, who: str, key: str, before: float = math.inf) -> Word:
        """If she has said nothing of this footage, only her remarks on what had its id are carried over."""
        if word := next((word for word in reversed(self.words_on(who, key)) if word.number < before), None):
            return word
        by_id = self._words.get((who, self.agenda.place_of(key)[0], False), [_NOTHING])[-1]
        return Word(key, remarks=by_id.remarks if by_id.number < before else {})

    def shown_in(self, who: str, edition: Edition) -> tuple[Word, Cells]:
        """Her word that a row of this edition was written from, and the answer that it showed."""
        step, word = self.record.words.get(edition.word, (None, _NOTHING))
        # The number is another word's if the sheet is somebody else's, or the record has been restored from a backup.
        if not step or step.who != who or not word.question.startswith(edition.check):
            return _NOTHING, {}
        if edition.form == _BLANK or not word.statements:
            return word, {}
        statement = word.statements[int(edition.form.strip("as") or 0) % len(word.statements)]
        if edition.form.endswith(_SPELT_OUT) and (then := self.agenda.recall(statement.question, statement.book)):
            with suppress(Refused, Stale):
                return word, spelt_out(then.answer(statement.cells))
        return word, _answer_cells(statement.cells)

    def save(self, who: str, replies: Sequence[Reply], token: str = "") -> None:
        """Add the page's answers as one step: all of them, or none."""
        if token in self.record.tokens:
            return
        entries = [self.found(who, reply.item_id) for reply in replies]
        words = [self._word_for(who, entry, reply) for entry, reply in zip(entries, replies, strict=True)]
        self.agenda.remember(entry.question for entry in entries)
        self.add([Step(who, PAGE, words, token=token)])

    def undo(self, who: str, token: str = "") -> list[str]:
        """Take back her last save from the page, and return its items."""
        if token not in self.record.tokens:
            if not self.record.undoable.get(who):
                return []
            words = [word for done in self.record.undoable[who][-1].words if (word := self._undone(who, done))]
            self.add([Step(who, UNDO, words, token=token)])
        else:
            words = list(self.record.tokens[token].words)
        if not words:
            raise ChangedMeanwhile("That answer has since been changed in your sheet, so it was not undone.")
        return [self.agenda.place_of(word.question)[0] for word in words]

    def add(self, steps: Iterable[Step]) -> None:
        self.record.add_steps(steps)
        self.catch_up()

    def found(self, who: str, item_id: str) -> Entry:
        if (entry := self.entry(who, item_id)) is None:
            raise Missing(f"'{item_id:.80}' is not asked of {who:.60}. Reload the page.")
        return entry

    def _word_for(self, who: str, entry: Entry, reply: Reply) -> Word:
        question, edition = entry.question, Edition.parse(reply.fingerprint)
        if not edition or edition[:2] != (question.key, question.book):
            raise ChangedMeanwhile(f"What is asked of {entry.item_id} has changed, so nothing was saved. Look again.")
        cells = _answer_cells({column: clean_text(text) for column, text in reply.cells.items()})
        note, (base, shown) = clean_text(reply.cells.get("note", "")), self.shown_in(who, edition)
        current = self.last_word(who, question.key)
        unseen = any(
            self.record.words[word.number][0].via not in (PAGE, UNDO)
            for word in self.words_on(who, question.key)
            if word.number > edition.word
        )
        note_alone = note != base.remarks.get("note", "") and same_cells(cells, shown if unseen else entry.cells)
        statements = current.statements
        if not note_alone:
            try:
                if cells.get("verdict"):
                    question.answer(cells)
            except Refused as refusal:
                refusal.item_id = entry.item_id
                raise
            others = [one for one in statements if unseen and one.source != PAGE and one not in base.statements]
            statements = beside(others, Statement(question.key, question.book, cells, PAGE))
        before = {"note": (base if unseen else current).remarks.get("note", "")}
        remarks = merged_remarks(current.remarks, before, {"note": note})
        seconds = round(min(reply.seconds, _LONGEST_LOOK_SECONDS), 2) if reply.seconds > 0 else 0.0
        return Word(question.key, statements, remarks, seconds=seconds)

    def _undone(self, who: str, done: Word) -> Word | None:
        current, before = self.last_word(who, done.question), self.last_word(who, done.question, done.number)
        if list(current.statements) != list(done.statements):
            return None
        remarks = current.remarks
        if remarks.get("note") == done.remarks.get("note"):
            remarks = merged_remarks(remarks, remarks, {"note": before.remarks.get("note", "")})
        return Word(done.question, before.statements, remarks)

    def _read(self, who: str, item_id: str, question: Question | None) -> None:
        words = self._words.get((who, item_id, True)) or self._words.get((who, item_id, False))
        old = self._readings[who].pop(item_id, _UNREAD)
        new = self._reading(words[-1], question) if words and question else _UNREAD
        self._readings[who][item_id] = new
        self.changes.append((who, item_id))
        for reading in (old, new):
            if reading.answer and reading.answer.score:
                score_id = reading.answer.score.score_id
                if reading is old:
                    del self._claims[who, score_id][item_id]
                else:
                    self._claims[who, score_id][item_id] = None
                self.changes += [(who, other) for other in islice(self._claimants(score_id), _MOST_RIVALS)]

    def _reading(self, word: Word, question: Question) -> _Reading:
        standing: dict[object, _Reading] = {}
        earlier, objects = "", False
        for index, statement in enumerate(word.statements):
            cells, form = _answer_cells(statement.cells), f"a{index}" if index else ""
            try:
                answer, spelt = self._meaning(statement, question) if cells.get("verdict") else (None, None)
                form += _SPELT_OUT if spelt else ""
                objecting = bool(cells) and not (answer and answer.verdict == "accept")
                reading = _Reading(word, statement, spelt or cells, form, answer, objects=objecting)
                standing[answer.meaning if answer else repr(cells)] = reading
            except Refused as refusal:
                standing[repr(cells)] = _Reading(word, statement, cells, form, refusal=refusal.with_traceback(None))
            except Stale as reason:
                earlier = f"was: {describe_cells(cells)}{self._asked_then(statement)}; but {reason}"
                objects = not same_cells(statement.cells, {"verdict": "accept"})
                if standing and statement is word.statements[-1]:  # an earlier answer must not pass for her last
                    standing[None] = _Reading(word, statement)
        if len(standing) > 1:
            clash = [reading.statement for reading in standing.values() if reading.statement]
            places = ("on the page" if one.source == PAGE else f"in {one.source}" for one in clash)
            both = " and ".join(f"'{describe_cells(one.cells)}' {at}" for one, at in zip(clash, places, strict=True))
            return _Reading(word, form=_BLANK, refusal=Refused(f"you gave {both}. Answer again."), clash=clash)
        if not standing:
            return _Reading(word, form=_BLANK if earlier else "", earlier=earlier, objects=objects)
        [reading] = standing.values()
        return reading

    def _meaning(self, statement: Statement, question: Question) -> tuple[Answer, Cells | None]:
        """What a statement means today and, if its own cells would now say something else, cells that say it."""
        cells = statement.cells
        if statement[:2] == (question.key, question.book):
            return question.answer(cells), None
        if (then := self.agenda.recall(statement.question, statement.book)) is None:
            raise Stale("what it answered has changed")
        if isinstance(question, Conflict):
            conflict = self._conflict_then(statement, then, question.question)
            answer = question.resolved(conflict, cells)
            if conflict.upheld(cells):
                return answer, None
        else:
            try:
                answer = question.carried(then, then.answer(cells))
            except Refused:
                question.answer(cells)  # the cause to give is today's
                raise Stale("it was refused, and the question has changed since") from None
        with suppress(Refused, Stale):
            if question.answer(cells).meaning == answer.meaning:
                return answer, None
        return answer, spelt_out(then.answer(cells))

    def _asked_then(self, statement: Statement) -> str:
        then = self.agenda.recall(statement.question, statement.book)
        if not isinstance(then, MatchQuestion):
            return ""
        proposal = f"{describe_score(then.proposal)}, " if then.proposal else ""
        return f" (for {proposal}{describe_span(then.clip.start, then.clip.end)})"

    def _conflict_then(self, resolution: Statement, then: Question, today: Question) -> Conflict:
        stored = self.record.questions[resolution.question].get("sides", {})
        sides, answers = {name: Statement(*side) for name, side in stored.items()}, {}
        for name, side in sides.items():
            with suppress(Refused, Stale):
                answers[name] = self._meaning(side, today)[0]
        return Conflict(then, sides, answers, {})

    def conflict(self, item_id: str) -> Conflict | None:
        readings = {who: self._readings[who].get(item_id, _UNREAD) for who in self.annotators}
        answers = {who: reading.answer for who, reading in readings.items() if reading.answer}
        if len({answer.meaning for answer in answers.values()}) < 2:
            return None
        sides = {who: reading.statement for who, reading in readings.items() if reading.statement}
        notes = {who: reading.word.remarks.get("note", "") for who, reading in readings.items()}
        return Conflict(self.agenda.questions[item_id], sides, answers, notes)

    def _question_for(self, who: str, item_id: str) -> Question | None:
        if item_id not in self.agenda.questions:
            return None
        if who != ADJUDICATOR:
            return self.agenda.questions[item_id] if who in self._lookers(item_id) else None
        conflict = self.conflict(item_id)
        return None if conflict and any(self._shared(name, item_id) for name in self.annotators) else conflict

    def _lookers(self, item_id: str) -> tuple[str, ...]:
        """The annotators who are asked."""
        question = self.agenda.questions[item_id]
        if self.settings.second_look == "all" or len(self.annotators) == 1 or not isinstance(question, MatchQuestion):
            return self.annotators
        first, second = (self._readings[who].get(item_id, _UNREAD) for who in self.annotators)
        if question.is_replay:
            is_doubtful = bool(first.answer and first.answer.score)
        else:
            is_doubtful = not question.confirmed or bool(first.answer and first.answer.verdict != "accept")
        is_checked = item_id in self.audit or self.audit_errors.get(question.clip.footage)
        return self.annotators if is_doubtful or is_checked or second.cells or second.clash else self.annotators[:1]

    def _decision(self, item_id: str) -> Decision | None:
        lookers, answers = self._lookers(item_id), {}
        for who in lookers:
            if not (answer := self._readings[who].get(item_id, _UNREAD).answer) or self._shared(who, item_id):
                return None
            answers[who] = answer
        if len({answer.meaning for answer in answers.values()}) == 1:
            return Decision(answers[lookers[0]], lookers, lookers)
        if (resolution := self._readings[ADJUDICATOR].get(item_id, _UNREAD).answer) is None:
            return None
        upheld = [who for who, answer in answers.items() if answer.meaning == resolution.meaning]
        return Decision(resolution, (*upheld, ADJUDICATOR), (*lookers, ADJUDICATOR))

    def _claimants(self, score_id: str) -> Iterator[str]:
        return (item_id for who in self.people for item_id in self._claims.get((who, score_id), ()))

    def _shared(self, who: str, item_id: str) -> Refused | None:
        """The refusal of an answer that gives a clip another's score. An annotator's accept outranks her correction."""
        answer = self._readings[who].get(item_id, _UNREAD).answer
        if not answer or not answer.score:
            return None
        score_id, outranks = answer.score.score_id, who != ADJUDICATOR and answer.verdict == "accept"
        for other in self._claimants(score_id) if who == ADJUDICATOR else self._claims[who, score_id]:
            if other == item_id:
                continue
            decision = self._decision(other) if who == ADJUDICATOR else self._readings[who][other]
            rival = decision.answer if decision else None
            if (
                rival
                and rival.score
                and rival.score.score_id == score_id
                and (not outranks or rival.verdict == "accept")
            ):
                return Refused(
                    f"this gives one score to two clips: {other} has it too. "
                    "Reject one of them, or correct its athlete, round or attempt."
                )
        return None

    def _audit_sample(self) -> set[str]:
        """Drawn by what a clip shows, so that new names and small moves leave the sample as it is."""
        if self.settings.second_look == "all" or len(self.annotators) == 1:
            return set()
        draws = {
            item_id: digest([self.settings.seed, question.clip.footage, numbers_of(question.seen), question.seen.bib])
            for item_id, question in self.agenda.questions.items()
            if isinstance(question, MatchQuestion) and question.confirmed
        }
        return set(sorted(draws, key=draws.__getitem__)[: math.ceil(round(self.settings.audit_share * len(draws), 6))])

    def _check_audit(self, item_id: str) -> None:
        if item_id not in self.audit:
            return
        footage = self.agenda.questions[item_id].clips[0].footage
        errors, decision = self.audit_errors[footage], self._decision(item_id)
        had_errors, second = bool(errors), self._readings[self.annotators[1]].get(item_id, _UNREAD)
        answer = decision.answer if decision else second.answer
        is_error = self.is_audited(item_id) and answer is not None and answer.verdict != "accept"
        (errors.add if is_error else errors.discard)(item_id)
        if had_errors != bool(errors):
            clips = self.agenda.clips.values()
            self.changes += [(self.annotators[1], clip.clip_id) for clip in clips if clip.footage == footage]


def beside(others: Iterable[Statement], new: Statement) -> list[Statement]:
    """A new statement, and those that its author had not seen and that say something else."""
    kept = [other for other in others if not same_cells(other.cells, new.cells)]
    return [*kept, new] if kept or new.cells else []


def merged_remarks(current: Cells, before: Cells, now: Cells) -> dict[str, str]:
    """`current`, with what has changed from `before` to `now`. Where both have changed, both texts are kept."""
    remarks = dict(current)
    for column, text in now.items():
        if text != before.get(column, ""):
            other = remarks.get(column, "")
            is_known = other == before.get(column, "") or other in text
            remarks[column] = text if is_known else " | ".join(filter(None, (other, text)))
    return {column: text for column, text in remarks.items() if text}


def _answer_cells(cells: Cells) -> dict[str, str]:
    return {column: text for column, text in cells.items() if text and column in ANSWER_COLUMNS}
