"""The question whether a clip has been matched to the right score."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from aqa_pipeline.annotation.review.corrections import (
    BROADCAST,
    CORRECTION_COLUMNS,
    USABLE,
    VALUES,
    Correction,
    Roster,
    broadcast_score,
    caption_score,
    routine_named,
    with_values,
)
from aqa_pipeline.annotation.review.questions import (
    Answer,
    Cells,
    Editions,
    Form,
    Refused,
    Stale,
    describe_score,
    describe_span,
    describe_values,
    digest,
    fingerprint,
    footage,
    known_word,
    score_values,
)
from aqa_pipeline.base.names import name_key
from aqa_pipeline.base.records import ROUND_FIELDS, Alignment, Clip, Score
from aqa_pipeline.base.values import bib_key, parse_number

_COMPARED_AS = {"athlete": name_key, "bib": bib_key, "apparatus": str.upper, "score_id": str.casefold}


def check_as_shown(cells: Cells, shown: Score) -> None:
    for name in (*_COMPARED_AS, "attempt", *VALUES):
        text, value = cells.get(name), getattr(shown, name)
        if not text or text == str(value) or cells.get(f"correct_{name}"):
            continue
        key = _COMPARED_AS.get(name)
        if key(text) != key(value) if key else _is_other_number(text, value):
            raise Stale(f"{name} was changed to {text:.60} in the proposal; type that in correct_{name}")


def _is_other_number(text: str, value: float | None) -> bool:
    """Only digits are compared: a spreadsheet with decimal commas turns 14.533 into 14533, and 6.5 into a date."""
    try:
        return _digits(parse_number(text)) != _digits(value or 0)
    except ValueError:
        return False


def _digits(number: float) -> str:
    return re.sub(r"\D", "", f"{number:.3f}").strip("0")


_PROPOSAL = ("athlete", "bib", "apparatus", "stage", "day", "attempt", *VALUES)
MATCH_FORM = Form(
    before=("video", "time", "status", *_PROPOSAL, "score_status", "reason", "runners_up"),
    verdict="verdict",
    corrections=CORRECTION_COLUMNS,
    after=("confidence", "caption", "source", "page", "evidence", "start", "end", "score_id"),
)
_VERDICTS = {word + ending: word for word in ("accept", "reject", "correct") for ending in ("", "ed")}
_UNCHANGED = Correction()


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

    @property
    def _as_shown(self) -> Score:
        known = {name: getattr(self.alignment, name) for name in ("athlete", "bib")}
        return self.proposal or Score(**known, apparatus=self.clip.apparatus or self.alignment.apparatus)

    def shown(self) -> dict[str, object]:
        clip, alignment, score = self.clip, self.alignment, self._as_shown
        has_caption = any(value is not None for value in _caption_values(alignment))
        return {name: getattr(score, name) for name in (*_PROPOSAL, "source", "page", "score_id")} | {
            "video": clip.video,
            "time": describe_span(clip.start, clip.end),
            "start": clip.start,
            "end": clip.end,
            "status": alignment.status,
            "score_status": score.status if self.proposal else "",
            "reason": alignment.reason,
            "confidence": alignment.confidence,
            "runners_up": " | ".join(f"{describe_score(other)} ({other.score_id})" for other in self.runners_up),
            "caption": describe_values(self.caption) if has_caption else "",
            "evidence": alignment.evidence,
        }

    def answer(self, verdict: str, cells: Cells) -> Answer:
        verdict = known_word(verdict, _VERDICTS, "verdict")
        if verdict == "reject":
            return Answer("reject")
        check_as_shown(cells, self._as_shown)
        if not any(map(cells.get, CORRECTION_COLUMNS)):
            if verdict == "correct":
                raise Refused("no correct_ column is filled in. If the proposal is right as it is, answer accept.")
            return Answer("accept", self._accepted())
        answer = self._corrected(Correction.typed_in(cells), cells)
        if verdict == "accept" and answer.verdict != "accept":
            raise Refused("the verdict is accept, but a correction is filled in. Answer correct, or clear it.")
        return answer

    def _accepted(self) -> Score:
        if self.proposal is None:
            raise Refused("no score is proposed, so there is none to accept. Answer correct and name one, or reject.")
        return (with_values if self.roster.by_id else broadcast_score)(self.proposal, _UNCHANGED)

    def _corrected(self, correction: Correction, cells: Cells) -> Answer:
        if self.editions.changed_since(cells, f"clip {self.item_id}"):
            raise Stale("the clip's apparatus, round or attempt has changed")
        if correction.source == BROADCAST or not self.roster.by_id:
            if self.editions.changed_since(cells, f"caption {self.item_id}"):
                raise Stale("the caption has been read differently")
            score = broadcast_score(self.caption, correction)
        else:
            routine = routine_named(correction, self.clip, self.alignment, self.roster)
            if self.editions.changed_since(cells, routine.score_id):
                raise Stale("the score that it names has changed")
            score = with_values(routine, correction)
        answer, as_proposed = Answer("correct", score), Answer("accept", self.proposal)
        usable = self.proposal and self.proposal.status in USABLE and self.proposal.source == score.source
        return as_proposed if usable and answer.meaning == as_proposed.meaning else answer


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
        digests[f"clip {clip.clip_id}"] = digest(place)
        digests[f"caption {clip.clip_id}"] = digest([alignment.athlete, _caption_values(alignment)])
    editions = editions.updated(digests)
    return [MatchQuestion(clip, found, rosters[clip.competition], editions) for clip, found in pairs], editions


def _caption_values(alignment: Alignment) -> tuple[float | None, ...]:
    return alignment.caption_d, alignment.caption_e, alignment.caption_penalty, alignment.caption_total
