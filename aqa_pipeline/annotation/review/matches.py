"""The question whether a clip has been matched to the right score."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from aqa_pipeline.annotation.names import name_key
from aqa_pipeline.annotation.review.corrections import (
    BROADCAST,
    CORRECTION_COLUMNS,
    VALUES,
    Correction,
    broadcast_score,
    caption_score,
    routine_named,
    with_values,
)
from aqa_pipeline.annotation.review.editions import Editions
from aqa_pipeline.annotation.review.fingerprints import digest, fingerprint, footage, score_values
from aqa_pipeline.annotation.review.questions import Answer, Cells, Form, Refused, Stale, known_word
from aqa_pipeline.annotation.review.roster import Roster
from aqa_pipeline.annotation.review.wording import describe_score, describe_span, describe_values
from aqa_pipeline.base.records import ROUND_FIELDS, Alignment, Clip, Score
from aqa_pipeline.base.values import keyword, parse_number

_PROPOSAL = ("athlete", "bib", "apparatus", "stage", "day", "attempt", *VALUES)
MATCH_FORM = Form(
    before=("video", "time", "status", *_PROPOSAL, "score_status", "reason", "runners_up"),
    verdict="verdict",
    corrections=CORRECTION_COLUMNS,
    after=("confidence", "caption", "source", "page", "evidence", "start", "end", "score_id"),
)
_VERDICTS = {word + ending: word for word in ("accept", "reject", "correct") for ending in ("", "ed")}


@dataclass
class MatchQuestion:
    clip: Clip
    alignment: Alignment
    roster: Roster
    editions: Editions

    @property
    def item_id(self) -> str:
        return self.clip.clip_id

    @cached_property
    def proposal(self) -> Score | None:
        """The matched score or, where the competition has no book, the one read off the screen."""
        if self.roster.by_id:
            return self.roster.by_id.get(self.alignment.score_id) if self.alignment.status == "matched" else None
        return self.caption if self.caption.total is not None else None

    @cached_property
    def caption(self) -> Score:
        return caption_score(self.clip, self.alignment)

    @cached_property
    def fingerprint(self) -> str:
        if self.proposal:
            return fingerprint(self.item_id, [footage(self.clip), self.proposal.score_id, score_values(self.proposal)])
        return fingerprint(self.item_id, [footage(self.clip), name_key(self.alignment.athlete)])

    @property
    def runners_up(self) -> list[Score]:
        return [self.roster.by_id[key] for key in self.alignment.runners_up.split() if key in self.roster.by_id]

    def shown(self) -> dict[str, object]:
        clip, alignment = self.clip, self.alignment
        cells: dict[str, object] = {
            "video": clip.video,
            "time": describe_span(clip.start, clip.end),
            "start": clip.start,
            "end": clip.end,
            "status": alignment.status,
            "athlete": alignment.athlete,
            "bib": alignment.bib,
            "apparatus": clip.apparatus or alignment.apparatus,
            "reason": alignment.reason,
            "confidence": alignment.confidence,
            "runners_up": " | ".join(f"{describe_score(score)} ({score.score_id})" for score in self.runners_up),
            "evidence": alignment.evidence,
        }
        if any(value is not None for value in _caption_values(alignment)):
            cells["caption"] = describe_values(self.caption)
        if score := self.proposal:
            cells |= {name: value for name in (*_PROPOSAL, "source", "page") if (value := getattr(score, name)) != ""}
            cells |= {"score_id": score.score_id, "score_status": score.status}
        return cells

    def answer(self, verdict: str, cells: Cells) -> Answer:
        verdict = known_word(verdict, _VERDICTS, "verdict")
        if verdict == "reject":
            return Answer("reject")
        self._check_proposal_as_shown(cells)
        corrects = any(cells.get(column) for column in CORRECTION_COLUMNS)
        if verdict == "correct" and not corrects:
            raise Refused(
                "the answer is correct, but no correct_ column is filled in. If the proposal is right, accept."
            )
        if corrects:
            answer = self._corrected(Correction.typed_in(cells), cells)
            if verdict == "accept" and answer.verdict != "accept":
                raise Refused("the verdict is accept, but a correction is filled in. Answer correct, or clear it.")
            return answer
        if self.proposal is None:
            raise Refused("no score is proposed, so there is none to accept. Answer correct and name one, or reject.")
        if self.proposal.source == BROADCAST and not self.roster.by_id:
            return Answer("accept", broadcast_score(_UNCHANGED, self.proposal))
        return Answer(
            "accept", self.proposal if self.proposal.status == "verified" else with_values(self.proposal, _UNCHANGED)
        )

    def _corrected(self, correction: Correction, cells: Cells) -> Answer:
        if self.editions.changed_since(cells, _clip_key(self.clip)):
            raise Stale("the clip's apparatus, round or caption has changed")
        if correction.source == BROADCAST or not self.roster.by_id:
            score = broadcast_score(correction, self.caption)
        else:
            routine = routine_named(correction, self.clip, self.alignment, self.roster)
            if self.editions.changed_since(cells, routine.score_id):
                raise Stale("the score that it names has changed")
            score = with_values(routine, correction)
        answer = Answer("correct", score)
        if self.proposal and self.proposal.status in {"verified", "partial"}:
            as_proposed = Answer("accept", self.proposal)
            if answer.meaning == as_proposed.meaning and answer.score.source == self.proposal.source:
                return as_proposed
        return answer

    def _check_proposal_as_shown(self, cells: Cells) -> None:
        """Whoever types over the proposal and accepts it has not accepted ours."""
        if score := self.proposal:
            athlete = cells.get("athlete")
            changed = [name for name in ("attempt", *VALUES) if _other_number(cells.get(name), getattr(score, name))]
            if athlete and score.athlete and athlete != score.athlete and name_key(athlete) != name_key(score.athlete):
                changed.append("athlete")
            if keyword(cells.get("score_id", "")) not in {"", keyword(score.score_id)}:
                changed.append("score_id")
            if changed:
                name = changed[0]
                raise Stale(f"{name} was changed to {cells[name]:.60} in the proposal; type that in correct_{name}")


_UNCHANGED = Correction()


def match_questions(
    clips: Iterable[Clip], alignments: Iterable[Alignment], scores: Iterable[Score], editions: Editions
) -> tuple[list[MatchQuestion], Editions]:
    """A question for each clip, and the edition that asks them."""
    by_competition = defaultdict(list)
    digests = {}
    for score in scores:
        by_competition[score.competition].append(score)
        digests[score.score_id] = digest(score_values(score))
    rosters = defaultdict(Roster, {name: Roster(scores) for name, scores in by_competition.items()})
    aligned = {alignment.clip_id: alignment for alignment in alignments}
    pairs = [(clip, aligned.get(clip.clip_id) or Alignment(clip_id=clip.clip_id, status="unmatched")) for clip in clips]
    for clip, alignment in pairs:
        place = [getattr(clip, name) for name in ("competition", "apparatus", "attempt", *ROUND_FIELDS)]
        digests[_clip_key(clip)] = digest([place, _caption_values(alignment)])
    editions = editions.updated(digests)
    return [MatchQuestion(clip, found, rosters[clip.competition], editions) for clip, found in pairs], editions


def _clip_key(clip: Clip) -> str:
    return f"clip {clip.clip_id}"


def _caption_values(alignment: Alignment) -> tuple[float | None, ...]:
    return alignment.caption_d, alignment.caption_e, alignment.caption_penalty, alignment.caption_total


def _other_number(text: str | None, value: float | None) -> bool:
    """Only digits are compared: a spreadsheet with decimal commas turns 14.533 into 14533, and 6.5 into a date."""
    if not text or text == str(value):
        return False
    try:
        number = parse_number(text)
    except ValueError:
        return False
    return _digits(number) != _digits(value or 0)


def _digits(number: float) -> str:
    return re.sub(r"\D", "", f"{number:.3f}").strip("0")
