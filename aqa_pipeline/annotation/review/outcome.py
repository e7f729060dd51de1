"""What a review has settled: labels, pairs, what is left out and why, and its figures."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from aqa_pipeline.annotation.review.answers import ADJUDICATOR, Answer, numbers_of
from aqa_pipeline.annotation.review.corrections import BROADCAST
from aqa_pipeline.annotation.review.entries import Decision, Entry, Review
from aqa_pipeline.annotation.review.matches import MatchQuestion
from aqa_pipeline.annotation.review.questions import PairQuestion
from aqa_pipeline.annotation.review.record import PAGE
from aqa_pipeline.base import scoring
from aqa_pipeline.base.records import Score, grouped

_CONFIDENCE = 0.95
_WAITING = {
    "clash": ("clash", "an annotator gave two answers, and has not chosen between them"),
    "refused": ("refused", "an answer was refused"),
    "stale": ("stale", "an answer is stale: what it answered has changed"),
    "answered": ("one_answer", "reviewed by one annotator only"),
    "open": ("open", "not reviewed yet"),
}
_UNRESOLVED = {
    "refused": "the resolution was refused",
    "stale": "the resolution is stale",
    "clash": "the adjudicator gave two answers",
}


@dataclass(frozen=True)
class Agreement:
    items: int = 0
    answered_by_both: int = 0
    agreed: int = 0
    open_conflicts: int = 0
    kappa: float | None = None  # None where chance alone would make the two agree


@dataclass(frozen=True)
class Figures:
    annotators: tuple[str, ...] = ()
    second_look: str = "all"
    agreement: Agreement = Agreement()
    decided: int = 0
    seen_once: int = 0  # labels or pairs that one person alone saw
    audited: int = 0  # sampled matches that the first annotator accepted and the second checked
    audit_errors: int = 0  # an open dispute counts as one
    error_bound: float | None = None  # on the share of wrong labels among the confirmed ones that were seen once
    seconds: dict[str, float] = field(default_factory=dict)  # on the page, by person
    timed: dict[str, int] = field(default_factory=dict)  # the answers that took those seconds
    evidence: dict[str, tuple[int, int]] = field(default_factory=dict)  # proposals upheld and decided, by kind


@dataclass(frozen=True)
class ReviewedLabel:
    score: Score
    approved_by: tuple[str, ...]
    corrected: bool
    seen_by: tuple[str, ...] = ()


class LeftOut(NamedTuple):
    code: str
    reason: str


@dataclass
class Settled:
    labels: dict[str, ReviewedLabel] = field(default_factory=dict)
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    awaiting: set[str] = field(default_factory=set)  # left out, but nobody has rejected, corrected or disputed them
    pairs: list[tuple[str, str]] = field(default_factory=list)  # the better clip, then the worse
    pairs_left_out: dict[tuple[str, str], LeftOut] = field(default_factory=dict)
    figures: Figures = field(default_factory=Figures)
    complete: bool = False  # nothing waits for a person

    @property
    def agreement(self) -> Agreement:
        return self.figures.agreement


def settle(review: Review) -> Settled:
    questions = review.agenda.questions
    decisions = {item_id: decision for item_id in questions if (decision := review.decision(item_id))}
    given = {decision.answer.score.score_id for decision in decisions.values() if decision.answer.score}
    result = Settled(figures=_figures(review, decisions), complete=bool(questions))
    for item_id, question in questions.items():
        decision = decisions.get(item_id)
        if isinstance(question, MatchQuestion) and decision:
            _settle_match(result, question, decision)
        elif isinstance(question, MatchQuestion):
            _wait(result, question, review, score_is_taken=question.proposed in given)
        elif isinstance(question, PairQuestion):
            _settle_pair(result, question, decision, review)
    _name_rules(result, review)
    return result


def agreement(review: Review) -> Agreement:
    both, open_conflicts = [], 0
    for item_id in review.agenda.questions if ADJUDICATOR in review.people else ():
        one, other = (review.entry(who, item_id) for who in review.annotators)
        if one and other and one.answer and other.answer:
            both.append((one.answer, other.answer))
            open_conflicts += review.decision(item_id) is None
    agreed = sum(one.meaning == other.meaning for one, other in both)
    return Agreement(len(review.agenda.questions), len(both), agreed, open_conflicts, cohens_kappa(both))


def cohens_kappa(answers: Sequence[tuple[Answer, Answer]]) -> float | None:
    """Chance agreement is by verdict. Two corrections agree only if they mean the same."""
    count = len(answers)
    firsts, seconds = (
        Counter(pair[side].verdict if pair[side].score else pair[side].meaning for pair in answers) for side in (0, 1)
    )
    by_chance = sum(firsts[verdict] * seconds[verdict] for verdict in firsts)
    agreed = sum(one.meaning == other.meaning for one, other in answers)
    return (agreed * count - by_chance) / (count**2 - by_chance) if by_chance < count**2 else None


def upper_bound(errors: int, trials: int) -> float:
    """Clopper and Pearson's one-sided bound: the rate at which so few errors would be found in 5% of audits."""
    ways = [math.lgamma(trials + 1) - math.lgamma(k + 1) - math.lgamma(trials - k + 1) for k in range(errors + 1)]
    low, high = errors / trials, 1.0
    while high - low > 1e-7:
        rate = (low + high) / 2
        logs = (way + k * math.log(rate) + (trials - k) * math.log1p(-rate) for k, way in enumerate(ways))
        low, high = (rate, high) if sum(map(math.exp, logs)) > 1 - _CONFIDENCE else (low, rate)
    return round(high, 6)


def _settle_match(result: Settled, question: MatchQuestion, decision: Decision) -> None:
    answer = decision.answer
    if answer.score:
        label = ReviewedLabel(answer.score, decision.approved_by, answer.verdict == "correct", decision.seen_by)
        result.labels[question.item_id] = label
    elif answer.verdict == "replay":
        result.left_out[question.item_id] = _replay(question)
    else:
        result.left_out[question.item_id] = LeftOut("rejected", "rejected in review")


def _wait(result: Settled, question: MatchQuestion, review: Review, *, score_is_taken: bool) -> None:
    clip_id, entries = question.item_id, _entries(review, question.item_id)
    if question.is_replay and not any(entry.refusal or (entry.answer and entry.answer.score) for entry in entries):
        result.left_out[clip_id] = _replay(question)
        return
    result.complete = False
    result.left_out[clip_id] = _why_undecided(review, clip_id)
    if not any(entry.objects for entry in entries):
        if score_is_taken:
            result.left_out[clip_id] = LeftOut("score_taken", "the review gave its proposed score to another clip")
        else:
            result.awaiting.add(clip_id)


def _settle_pair(result: Settled, question: PairQuestion, decision: Decision | None, review: Review) -> None:
    pair = question.left.clip_id, question.right.clip_id
    if decision is None:
        result.complete = False
        result.pairs_left_out[pair] = _why_undecided(review, question.item_id)
    elif decision.answer.verdict == "tie":
        result.pairs_left_out[pair] = LeftOut("tie", "too close to call")
    elif decision.answer.verdict == "reject":
        result.pairs_left_out[pair] = LeftOut("rejected", "rejected in review: it cannot be judged")
    else:
        result.pairs.append(pair if decision.answer.verdict == "left" else (pair[1], pair[0]))


def _entries(review: Review, item_id: str) -> list[Entry]:
    return [entry for who in review.annotators if (entry := review.entry(who, item_id))]


def _replay(question: MatchQuestion) -> LeftOut:
    return LeftOut("replay", f"a replay of {question.replay_of}" if question.replay_of else "a replay")


def _why_undecided(review: Review, item_id: str) -> LeftOut:
    if conflict := review.entry(ADJUDICATOR, item_id):
        detail = _UNRESOLVED.get(conflict.state, "it is not resolved")
        return LeftOut("conflict", f"the annotators disagree, and {detail}")
    states = {entry.state for entry in _entries(review, item_id)}
    return LeftOut(*next(why for state, why in _WAITING.items() if state in states))


def _name_rules(result: Settled, review: Review) -> None:
    """A score read off the screen shows its rule only beside the others of its competition."""
    unnamed = [clip_id for clip_id, label in result.labels.items() if label.score.source == BROADCAST]
    for competition, clip_ids in grouped(unnamed, lambda clip_id: review.agenda.clips[clip_id].competition).items():
        roster = review.agenda.rosters[competition]
        scores = scoring.with_rules([result.labels[clip_id].score for clip_id in clip_ids], roster.sport)
        for clip_id, score in zip(clip_ids, scores, strict=True):
            result.labels[clip_id] = replace(result.labels[clip_id], score=score)


def _figures(review: Review, decisions: dict[str, Decision]) -> Figures:
    seconds: dict[str, list[float]] = defaultdict(list)
    for step, word in review.record.words.values():
        if step.via == PAGE and word.seconds:
            seconds[step.who].append(word.seconds)
    upheld: dict[str, list[bool]] = defaultdict(list)
    for item_id, decision in decisions.items():
        if isinstance(question := review.agenda.questions[item_id], MatchQuestion):
            score, proposal = decision.answer.score, question.proposal
            # Evidence picks a routine; a number that the book has wrong is not its fault.
            is_right = bool(score and proposal and proposal.score_id == score.score_id)
            if is_right and score and proposal and proposal.source == BROADCAST:
                is_right = numbers_of(score) == numbers_of(proposal)
            for kind in question.evidence:
                upheld[kind].append(score is None if question.is_replay else is_right)
    audited = sum(map(review.is_audited, review.audit))
    errors = sum(map(len, review.audit_errors.values()))
    kept = (one for one in decisions.values() if one.answer.score or one.answer.verdict in ("left", "right"))
    return Figures(
        annotators=review.annotators,
        second_look=review.settings.second_look,
        agreement=agreement(review),
        decided=len(decisions),
        seen_once=sum(len(decision.seen_by) == 1 for decision in kept),
        audited=audited,
        audit_errors=errors,
        error_bound=upper_bound(errors, audited) if audited else None,
        seconds={who: round(sum(times), 1) for who, times in seconds.items()},
        timed={who: len(times) for who, times in seconds.items()},
        evidence={kind: (sum(rights), len(rights)) for kind, rights in sorted(upheld.items())},
    )
