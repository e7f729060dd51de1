"""The question whether a clip has been matched to the right score, and how long an answer to it stays true."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from aqa_pipeline.annotation.review.answers import (
    Answer,
    Basis,
    Cells,
    Question,
    Refused,
    Stale,
    describe_score,
    describe_span,
    describe_values,
    known_word,
    numbers_of,
    stated,
)
from aqa_pipeline.annotation.review.corrections import (
    BROADCAST,
    CORRECTION_COLUMNS,
    USABLE,
    VALUES,
    Correction,
    Roster,
    broadcast_score,
    caption_score,
    fits,
    routine_named,
    with_values,
)
from aqa_pipeline.annotation.rounds import fits_round
from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base import scoring
from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.names import name_key, name_similarity
from aqa_pipeline.base.records import ROUND_FIELDS, Alignment, Clip, Score, grouped, nearest_round
from aqa_pipeline.base.values import bib_key, parse_number

CAPTION = "caption"  # in place of a score's id: the score read off the screen

_VERDICTS = {word + ending: word for word in ("accept", "reject", "correct", "replay") for ending in ("", "ed")}
_SHOWN = ("athlete", "bib", "apparatus", "stage", "day", "attempt", *VALUES, "source", "page", "score_id")
_COMPARED_AS: dict[str, Callable[[str], str]] = {
    "athlete": name_key,
    "bib": bib_key,
    "apparatus": apparatus_code,
    "score_id": str.casefold,
}
_CAPTION_FIELDS = ("caption_d", "caption_e", "caption_penalty", "caption_total")
_JUDGED_FIELDS = ("status", "bib", "athlete", "apparatus", "runners_up", *_CAPTION_FIELDS)
_CANDIDATES = 3
_SAME_NAME = 0.5  # below it, a word of one name contradicts the other


@dataclass
class MatchQuestion(Question):
    clip: Clip
    alignment: Alignment
    roster: Roster
    proposed: str = ""  # a score's id, CAPTION or nothing
    has_twin: bool = False  # another clip has the same footage

    @classmethod
    def recalled(cls, basis: Basis, roster: Roster) -> Self:
        clip = Clip.model_construct(**basis["clips"][0])
        alignment = Alignment.model_construct(clip_id=clip.clip_id, **basis["alignment"])
        return cls(clip, alignment, roster, basis["proposed"], basis["has_twin"])

    @property
    def basis(self) -> Basis:
        alignment = {
            name: value for name in _JUDGED_FIELDS if (value := getattr(self.alignment, name)) not in (None, "")
        }
        clips = [stated(self.clip)]
        return {"clips": clips, "alignment": alignment, "proposed": self.proposed, "has_twin": self.has_twin}

    @property
    def clips(self) -> tuple[Clip]:
        return (self.clip,)

    @property
    def book(self) -> str:
        return self.roster.book

    @property
    def proposal(self) -> Score | None:
        return self.caption if self.proposed == CAPTION else self.roster.by_id.get(self.proposed)

    @cached_property
    def caption(self) -> Score:
        return caption_score(self.clip, self.alignment, self.roster)

    @property
    def candidates(self) -> list[Score]:
        ids = (score_id for score_id in self.alignment.runners_up.split() if score_id != self.proposed)
        return [self.roster.by_id[score_id] for score_id in ids if score_id in self.roster.by_id][:_CANDIDATES]

    @property
    def rule(self) -> scoring.Rule:
        return scoring.rule_of(self.proposal or self.caption, self.roster.sport)

    @property
    def is_replay(self) -> bool:
        return self.alignment.status == "replay"

    @property
    def replay_of(self) -> str:
        return self.alignment.replay_of

    @property
    def confirmed(self) -> bool:
        """Whether two independent clues agree: who she is, and the score that was shown."""
        clues, proposal = set(self.alignment.confirmed_by.split()), self.proposal
        usable = self.alignment.status == "matched" and proposal is not None and proposal.status in USABLE
        return usable and "score" in clues and not clues.isdisjoint({"name", "bib", "typed"})

    @property
    def evidence(self) -> list[str]:
        """The kinds of evidence on which the proposal rests."""
        if self.is_replay:
            return ["replay"]
        if self.proposed == CAPTION:
            return ["shown_score"]
        if self.alignment.status != "matched":
            return ["one_candidate"] if self.proposal else []
        return [*self.alignment.confirmed_by.split(), *(["confirmed"] if self.confirmed else [])]

    @property
    def seen(self) -> Score:
        """The proposal, or else what is known of the athlete."""
        found = self.alignment
        return self.proposal or Score(
            athlete=found.athlete, bib=found.bib, apparatus=self.clip.apparatus or found.apparatus
        )

    def fits(self, score: Score) -> bool:
        return fits(score, self.clip)

    def naming(self, score: Score) -> dict[str, str]:
        """The cells of the correction that chooses this score of the book."""
        names = ["score_id", "athlete", "attempt", *([] if self.fits(score) else ["apparatus", "stage", "day"])]
        return {"verdict": "correct"} | _as_cells({name: value for name in names if (value := getattr(score, name))})

    def shown(self) -> dict[str, object]:
        clip, alignment, score = self.clip, self.alignment, self.seen
        has_caption = any(getattr(alignment, name) is not None for name in _CAPTION_FIELDS)
        candidates = enumerate(self.candidates, start=1)
        return {name: getattr(score, name) for name in _SHOWN} | {
            "video": clip.video,
            "time": describe_span(clip.start, clip.end),
            "start": clip.start,
            "end": clip.end,
            "status": alignment.status,
            "score_status": score.status if self.proposal else "",
            "reason": alignment.reason,
            "confidence": alignment.confidence,
            "runners_up": " | ".join(f"{key}: {describe_score(other)} ({other.score_id})" for key, other in candidates),
            "caption": describe_values(self.caption) if has_caption else "",
            "evidence": alignment.evidence,
        }

    def overtyped(self, cells: Cells) -> dict[str, str]:
        seen, changed = self.seen, {}
        for name in (*_COMPARED_AS, "attempt", *scoring.VALUES):
            text, value = cells.get(name), getattr(seen, name)
            if text and text != str(value) and not cells.get(f"correct_{name}"):
                key = _COMPARED_AS.get(name)
                if key(text) != key(value) if key else _is_other_number(text, value):
                    changed[name] = text
        return changed

    def answer(self, cells: Cells) -> Answer:
        if cells["verdict"] in ("1", "2", "3") and (chosen := self.candidates[int(cells["verdict"]) - 1 :]):
            cells = {**cells, **self.naming(chosen[0])}
        verdict = known_word(cells["verdict"], _VERDICTS, "verdict")
        if verdict in ("reject", "replay"):
            return Answer(verdict)
        if name := next((name for name in cells if name in _SHOWN), None):
            raise Stale(f"{name} was changed to {cells[name]:.60} in the proposal; type that in correct_{name}")
        if not any(map(cells.get, CORRECTION_COLUMNS)):
            if verdict == "correct":
                raise Refused("nothing is corrected. If the proposal is right as it is, answer accept.")
            return self._accepted
        answer = self._corrected(Correction.typed_in(cells))
        if verdict == "accept" and answer.verdict != "accept":
            raise Refused("the verdict is accept, but a correction is filled in. Answer correct, or clear it.")
        return answer

    def carried(self, then: Self, answer: Answer) -> Answer:
        """An answer holds while its footage, athlete, routine and numbers do, and no new match speaks against it."""
        super().carried(then, answer)
        offered = self.proposal if self.alignment.status == "matched" or self.proposed == CAPTION else None
        if answer.score is None:
            if offered and not then._has_shown(offered):
                raise Stale("another score is proposed now")
            return answer
        answer = self._in_book(answer, answer.routine) if answer.routine else self._off_screen(answer, answer.score)
        assert answer.score
        if _contradicts(self.clip, then.clip, answer.score):
            raise Stale("the clip now has another athlete, apparatus, round or attempt")
        if not offered or _same_label(offered, answer.score):
            return answer
        if offered.source == BROADCAST:
            known = answer.routine or answer.verdict == "correct"
        else:
            known = offered == answer.routine or (answer.verdict == "correct" and then._has_offered(offered))
        if not known:
            raise Stale("another score is proposed now")
        return answer

    def is_still(self, then: Question) -> bool:
        earlier = then.proposal if isinstance(then, MatchQuestion) else None
        return not self.proposal or earlier is self.proposal or bool(earlier and _same_label(self.proposal, earlier))

    @cached_property
    def _accepted(self) -> Answer:
        if self.is_replay:
            return Answer("replay")
        if self.proposal is None:
            raise Refused("no score is proposed, so there is none to accept. Answer correct and name one, or reject.")
        if self.proposed == CAPTION:
            return Answer("accept", broadcast_score(self.caption, Correction(), self.roster))
        return Answer("accept", with_values(self.proposal, {}, self.roster), self.proposal)

    def _corrected(self, correction: Correction) -> Answer:
        proposal = self.proposal
        # Numbers alone mend what is proposed; a name or an id looks in the book.
        mends_caption = self.proposed == CAPTION and not correction.given("source", "athlete", "bib", "score_id")
        if correction.source == BROADCAST or not self.roster.by_id or mends_caption:
            answer = Answer("correct", broadcast_score(self.caption, correction, self.roster))
        else:
            routine = routine_named(correction, self.clip, self.roster.by_id.get(self.proposed), self.seen, self.roster)
            changes = correction.given(*VALUES)
            answer = Answer("correct", with_values(routine, changes, self.roster), routine, changes)
        as_proposed = Answer("accept", proposal, answer.routine)
        usable = proposal and proposal.status in USABLE and (self.proposed == CAPTION) == (answer.routine is None)
        return as_proposed if usable and answer.meaning == as_proposed.meaning else answer

    def _has_offered(self, score: Score) -> bool:
        return any(other and _same_routine(score, other) for other in (self.proposal, *self.candidates))

    def _has_shown(self, score: Score) -> bool:
        """Whether whoever gave the clip no label had this very score before her."""
        return any(other and _same_label(score, other) for other in (self.proposal, *self.candidates))

    def _in_book(self, answer: Answer, routine: Score) -> Answer:
        """The answer with today's row of the book. That may have been given the numbers that she typed."""
        for judged, changes in ((routine, answer.changes), (answer.score, {})):
            if judged and (row := self._row_for(judged)) and (changes or row.status in USABLE):
                return replace(answer, score=with_values(row, changes, self.roster), routine=row, changes=changes)
        if self.roster.is_missing:
            raise Stale("its book is missing. It counts again when the book is back")
        raise Stale("the book no longer has that score")

    def _row_for(self, judged: Score) -> Score | None:
        row = self.roster.by_id.get(judged.score_id)
        if row and _same_athlete(row, judged) and numbers_of(row) == numbers_of(judged):
            return row
        if (proposal := self.roster.by_id.get(self.proposed)) and _same_label(proposal, judged):
            return proposal
        alike = [row for row in self.roster.of_athlete(judged.athlete) if _same_label(row, judged)]
        return alike[0] if len(alike) == 1 else None

    def _off_screen(self, answer: Answer, judged: Score) -> Answer:
        row = self.roster.by_id.get(self.proposed)
        if row and row.status in USABLE and _same_label(row, judged):  # a book has come that says the same
            return replace(answer, score=row, routine=row)
        place = {"competition": self.clip.competition, "attempt": judged.attempt or self.clip.attempt}
        score = judged.model_copy(update=place | nearest_round(judged, self.clip))
        return replace(answer, score=score.model_copy(update={"score_id": score_id_for(score)}))


def match_questions(
    clips: Sequence[Clip], alignments: Iterable[Alignment], rosters: Mapping[str, Roster]
) -> list[MatchQuestion]:
    """A question for each clip. `rosters` has the scores of each competition."""
    aligned = {alignment.clip_id: alignment for alignment in alignments}
    questions = []
    for clip in clips:
        alignment = aligned.get(clip.clip_id) or Alignment(clip_id=clip.clip_id, status="unmatched")
        roster = rosters[clip.competition]
        questions.append(MatchQuestion(clip, alignment, roster, _proposed(alignment, roster)))
    attempts = _attempts_by_order([question for question in questions if question.proposed == CAPTION])
    return [
        replace(question, clip=question.clip.model_copy(update={"attempt": attempts[question.item_id]}))
        if question.item_id in attempts
        else question
        for question in questions
    ]


def spelt_out(answer: Answer) -> dict[str, str]:
    """Cells that give this answer whatever is proposed."""
    if answer.score is None:
        return {"verdict": answer.verdict}
    known = stated(answer.score)
    values: dict[str, object] = {name: known[name] for name in ("athlete", "attempt", "apparatus") if name in known}
    if answer.routine:
        values |= {name: known[name] for name in ("stage", "day") if name in known} | dict(answer.changes)
    else:
        values |= {name: known[name] for name in VALUES if name in known} | {"source": BROADCAST}
    return {"verdict": "correct"} | _as_cells(values)


def _as_cells(values: Mapping[str, object]) -> dict[str, str]:
    return {f"correct_{name}": "-" if value in (None, "") else str(value) for name, value in values.items()}


def _proposed(alignment: Alignment, roster: Roster) -> str:
    candidates = [score_id for score_id in alignment.runners_up.split() if score_id in roster.by_id]
    if alignment.status == "replay":
        return ""
    if alignment.caption_total is not None and (not roster.by_id or alignment.shown_score == "fills_gap"):
        return CAPTION
    if alignment.status == "matched" and alignment.score_id in roster.by_id:
        return alignment.score_id
    return candidates[0] if alignment.status == "ambiguous" and len(candidates) == 1 else ""


def _attempts_by_order(questions: Sequence[MatchQuestion]) -> dict[str, int]:
    """With no book, an athlete's scores on an apparatus are her attempts in order, if all of them were shown."""
    attempts: dict[str, int] = {}
    unnumbered = [question for question in questions if not question.roster.by_id and not question.clip.attempt]
    for group in grouped(unnumbered, lambda question: question.caption.score_id).values():
        if len(group) == 1 or not group[0].caption.athlete:
            continue
        videos = list(dict.fromkeys(question.clip.video for question in group))
        group.sort(key=lambda question: (videos.index(question.clip.video), question.clip.start))
        totals = list(dict.fromkeys(question.caption.total for question in group))
        if 1 < len(totals) == group[0].rule.most_attempts(group[0].caption.apparatus):
            attempts |= {question.item_id: totals.index(question.caption.total) + 1 for question in group}
    return attempts


def _same_athlete(one: Score, other: Score) -> bool:
    if one.athlete and other.athlete:
        return one.athlete == other.athlete or name_key(one.athlete) == name_key(other.athlete)
    return bib_key(one.bib) == bib_key(other.bib)


def _same_routine(one: Score, other: Score) -> bool:
    """Whether nothing tells them apart: a round, apparatus or attempt may have been named since."""
    parts = ((one.apparatus, other.apparatus), (one.attempt, other.attempt))
    agree = all(not ours or not theirs or ours == theirs for ours, theirs in parts)
    return agree and fits_round(one, other) and _same_athlete(one, other)


def _same_label(one: Score, other: Score) -> bool:
    return numbers_of(one) == numbers_of(other) and _same_routine(one, other)


def _contradicts(clip: Clip, then: Clip, score: Score) -> bool:
    """Whether something has been said of the clip, since it was judged, that cannot be true of this score."""
    fields = ("apparatus", "attempt", "athlete", "bib", *ROUND_FIELDS)
    new = Score.model_construct(
        None, **{name: value for name in fields if (value := getattr(clip, name)) and value != getattr(then, name)}
    )
    return (
        not fits_round(score, new)
        or bool(new.apparatus and score.apparatus and new.apparatus != score.apparatus)
        or bool(new.attempt and score.attempt and new.attempt != score.attempt)
        or bool(new.bib and score.bib and bib_key(new.bib) != bib_key(score.bib))
        or bool(new.athlete and score.athlete and name_similarity(new.athlete, score.athlete) < _SAME_NAME)
    )


def _is_other_number(text: str, value: float | None) -> bool:
    """Only digits are compared: a spreadsheet with decimal commas turns 14.533 into 14533, and 6.5 into a date."""
    try:
        return _digits(parse_number(text)) != _digits(value or 0)
    except ValueError:
        return False


def _digits(number: float) -> str:
    return re.sub(r"\D", "", f"{number:.3f}").strip("0")
