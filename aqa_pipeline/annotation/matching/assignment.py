"""Step 4: how well each score fits each performance, and one joint assignment of the two.

The assignment can only take a match away: a score that is merely left over is never given to a performance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from aqa_pipeline.annotation.captions.marks import (
    D_FITS,
    TOTAL_FITS,
    Mark,
    confirms,
    fit,
    is_mean,
    score_shown,
    unexplained,
)
from aqa_pipeline.annotation.matching.clues import ENOUGH, HINT, MARGIN, TYPED, support_for
from aqa_pipeline.annotation.matching.graphics import NEVER, best_sum
from aqa_pipeline.annotation.matching.performances import SOON_SECONDS, Performance
from aqa_pipeline.annotation.roster import Athlete
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.records import Score, grouped
from aqa_pipeline.base.scoring import Values, rule_of

NOT_IN_THE_BOOK = HINT  # the weight of the candidate that every performance has
_SECONDS_BETWEEN_VAULTS = 240  # at most


class Pointer(NamedTuple):
    """What tells an athlete's routines apart. It takes its weight from those that it does not fit."""

    kind: Literal["typed", "score", "attempt", "order", ""]
    scores: Sequence[Score]
    weight: float
    words: str


class Doubt(NamedTuple):
    """It sends the performance to a person, if its best score is one of `scores`, or whatever that is."""

    words: str
    scores: Sequence[Score] | None = None


@dataclass(eq=False)
class Claim:
    """A performance's claim on the book's scores."""

    performance: Performance
    weights: dict[Score, float]  # best first
    pointers: Sequence[Pointer]
    doubts: list[Doubt]
    misfit: Score | Mark | Values | None = None  # what was shown is this row of another round, or no row
    rivals: list["Claim"] = field(default_factory=list)  # for its best score

    @property
    def best(self) -> Score | None:
        """The score that its own evidence puts clearly before all others, and before 'not in the book'."""
        (score, weight), (_, second) = [*self.weights.items(), (None, NEVER), (None, NEVER)][:2]
        return score if weight - max(second, NOT_IN_THE_BOOK) >= MARGIN else None

    @property
    def objections(self) -> list[str]:
        first = next(iter(self.weights), None)
        return [doubt.words for doubt in self.doubts if doubt.scores is None or first in doubt.scores]

    @property
    def score(self) -> Score | None:
        return None if self.objections else self.best

    @property
    def is_confirmed(self) -> bool:
        return any(pointer.kind == "score" and self.best in pointer.scores for pointer in self.pointers)


def claims_of(performances: Sequence[Performance]) -> list[Claim]:
    """For the performances of one video, in order."""
    order = dict(_attempts_by_order(performances))
    return [_claim_of(performance, order.get(performance)) for performance in performances]


def assign(claims: Sequence[Claim]) -> None:
    """Give each score to at most one performance, and doubt every claim that another assignment serves as well."""
    live = [claim for claim in claims if not claim.performance.replay_doubt]
    links = DisjointSet(live)
    wanted = [(claim, score) for claim in live for score, weight in claim.weights.items() if weight > NOT_IN_THE_BOOK]
    for score, same in grouped(wanted, lambda pair: pair[1]).items():
        for claim, _ in same:
            links.merge(claim, same[0][0])
            claim.rivals += [other for other, _ in same if other is not claim and claim.best == score]
    for linked in grouped(live, links.__getitem__).values():
        if len(linked) > 1:
            _settle(linked)


def _settle(claims: Sequence[Claim]) -> None:
    scores = list(dict.fromkeys(score for claim in claims for score in claim.weights))
    weights = np.array([[claim.weights.get(score, NEVER) for score in scores] for claim in claims])
    weights = np.hstack([weights, np.where(np.eye(len(claims)), NOT_IN_THE_BOOK, NEVER)])
    best = best_sum(weights)
    for row, claim in enumerate(claims):
        if not claim.best:
            continue
        # More clues to who she is do not tell which of two vaults of hers is the one that the book has.
        is_open = claim.best.attempt and not claim.pointers and any(r.best == claim.best for r in claim.rivals)
        if is_open or best - best_sum(weights, (row, scores.index(claim.best))) < MARGIN:
            others = ", ".join(other.performance.clip.clip_id for other in claim.rivals[:3])
            words = f"{describe_score(claim.best)} is also claimed by {others}, so one is a replay or is misread"
            claim.doubts.append(Doubt(words))


def _attempts_by_order(performances: Sequence[Performance]) -> Iterator[tuple[Performance, int]]:
    """Two performances of one athlete, one straight after the other, are her two vaults."""
    routines = [one for one in performances if not one.routine.label]
    for alike in grouped(routines, lambda one: (one.clip.apparatus, describe_round(one.clip))).values():
        for athlete, hers in grouped(alike, lambda one: one.athlete).items():
            if not athlete or len(hers) != 2 or any(one.replay_doubt for one in hers):
                continue
            first, second = hers
            is_next = alike[alike.index(first) + 1] is second
            is_soon = second.clip.start - first.clip.end <= _SECONDS_BETWEEN_VAULTS
            # Where the first vault had its result and the second has no caption at all, that may be a late replay.
            is_apart = second.routine.window.pause > SOON_SECONDS and not first.results
            is_new = second.routine.is_introduced or second.results or is_apart
            if is_next and is_soon and is_new and {score.attempt for score in athlete.scores_for(first.clip)} == {1, 2}:
                yield from ((first, 1), (second, 2))


def _claim_of(performance: Performance, place: int | None) -> Claim:
    clip, athlete = performance.clip, performance.athlete
    claim = Claim(performance, {}, [], [Doubt(performance.replay_doubt)] * bool(performance.replay_doubt))
    pointers = []
    if athlete and (hers := athlete.scores_for(clip)):
        pointers = [*_announcements(performance, athlete), *_results(claim, athlete)]
        if clip.attempt:
            typed = [score for score in hers if (score.attempt or 1) == clip.attempt]
            pointers = [Pointer("typed", typed, 2 * TYPED, f"the clip list gives attempt {clip.attempt}"), *pointers]
        if place:
            ordered = [score for score in hers if score.attempt == place]
            pointers.append(
                Pointer("order", ordered, HINT, f"it is the {('first', 'second')[place - 1]} of her two in a row")
            )
    weights = {}
    for candidate, support in support_for(performance.clues).items():
        for score in candidate.scores_for(clip):
            against = [pointer for pointer in pointers if candidate is athlete and score not in pointer.scores]
            weights[score] = support - sum(
                pointer.weight for pointer in against if not clip.attempt or pointer.kind == "typed"
            )
    claim.weights, claim.pointers = dict(sorted(weights.items(), key=lambda item: -item[1])), pointers
    for pointer in pointers if not clip.attempt else ():
        if pointer.kind in ("attempt", "order") and claim.best and claim.best not in pointer.scores:
            claim.doubts.append(Doubt("these point to different attempts"))
    if athlete and not claim.is_confirmed:
        claim.doubts += _doubts_without_a_result(claim, athlete)
    return claim


def _announcements(performance: Performance, athlete: Athlete) -> Iterator[Pointer]:
    hers = athlete.scores_for(performance.clip)
    is_round = rule_of(hers[0]).attempt_name == "round"
    captions = [caption for caption in performance.routine.introductions if athlete in caption.athletes]
    # 'Vault 1' beside a score names the vault that is over. A diver has her points so far beside her next round.
    said = {c.attempt(is_round=is_round) for c in captions if is_round or not c.has_score}
    for attempt in said - {None}:
        announced = [score for score in hers if (score.attempt or 1) == attempt]
        words = f"the caption announces {rule_of(hers[0]).attempt_name} {attempt}"
        yield Pointer(
            "attempt", announced, HINT if announced else 2 * ENOUGH, words + ", which the book lacks" * (not announced)
        )
    # A dive's difficulty is fixed beforehand, so it checks a round that was misread. A gymnast's is not.
    for mark in {mark.value: mark for c in captions for mark in c.marks if is_round and mark.part == "d"}.values():
        if fitting := [score for score in hers if mark.equals(score.d)]:
            yield Pointer("attempt", fitting, HINT, f"the caption announces a difficulty of {mark}")


def _results(claim: Claim, athlete: Athlete) -> Iterator[Pointer]:
    """What the marks shown afterwards point to. Where they misfit the book, that is noted in `claim`."""
    performance, clip = claim.performance, claim.performance.clip
    hers, results = athlete.scores_for(clip), performance.results
    named = [mark for result in results if result.caption.name for mark in result.marks]
    marks = named + [mark for r in results if not r.caption.name for mark in r.marks if mark.decimals > 1]
    fits = f"{', '.join(dict.fromkeys(map(str, marks)))} shown after the routine fits"
    best, strange = _best_fits(marks, hers), unexplained(named, hers, athlete.scores)
    shown = score_shown(named, rule := rule_of(hers[0]))
    if best and confirms(marks, best[0]):
        if len(best) == 1 and _differs(shown, best[0]):
            claim.misfit = shown
            claim.doubts.append(Doubt(f"{rule.describe(shown)} is shown, but the book has {rule.describe(best[0])}"))
        is_followed = strange or any(is_mean(mark, hers) for mark in marks) or not any(r.is_sure for r in results)
        attempts = [score.attempt or 0 for score in best]
        least = (
            0
            if rule.attempt_name != "round" and all(r.may_be_later or not r.is_sure for r in results)
            else min(attempts)
        )
        most = 99 if is_followed and rule.attempt_name != "round" else max(attempts)
        rounds = {describe_round(score) for score in best}
        wider = [s for s in hers if describe_round(s) in rounds and least <= (s.attempt or 0) <= most]
        fitting = best if (least, most) == (min(attempts), max(attempts)) else wider
        yield Pointer("score", fitting, ENOUGH, f"{fits} {' and '.join(map(describe_score, best))}")
    elif (other := _best_fits(marks, athlete.scores_on(clip.apparatus))) and confirms(marks, other[0]):
        claim.misfit = other[0]
        claim.doubts.append(Doubt(f"{fits} {describe_score(other[0])}, which is not of {describe_round(clip)}"))
    elif strange:
        claim.misfit = strange[0]
        claim.doubts.append(
            Doubt(f"{strange[0]} shown after the routine is none of the book's scores for {athlete.title}")
        )
        yield Pointer("", best, HINT, "")
    elif best and len(best) < len(hers) and not any(result.may_be_later or not result.is_sure for result in results):
        # A lone D may announce the next vault, or anybody's.
        prompt = [mark for mark in named if performance.routine.window.is_nearer_than_next(mark.line.last)]
        if fit(marks, best[0]) > D_FITS or fit(prompt, best[0]):
            yield Pointer("", best, HINT, f"{fits} {' and '.join(map(describe_score, best))}")


def _best_fits(marks: Sequence[Mark], scores: Sequence[Score]) -> list[Score]:
    best = max((fit(marks, score) for score in scores), default=0)
    return [score for score in scores if best and fit(marks, score) == best]


def _differs(shown: Values, score: Score) -> bool:
    """Only marks that add up can overrule the book: a misread one does not."""
    pairs = ((shown.d, score.d), (shown.total, score.total))
    differs = any(ours and theirs and abs(ours - theirs) > 0.0095 for ours, theirs in pairs)
    return differs and rule_of(score).status(shown) == "verified"


def _doubts_without_a_result(claim: Claim, athlete: Athlete) -> Iterator[Doubt]:
    routine, clip = claim.performance.routine, claim.performance.clip
    hers, in_any_round = athlete.scores_for(clip), athlete.scores_on(clip.apparatus)
    attempts = {score.attempt for score in hers if score.attempt}
    if len(hers) == 1 and attempts - {1} and not any(p.kind in ("typed", "attempt") for p in claim.pointers):
        yield Doubt(f"the book has {athlete.title}'s attempt {min(attempts)} but not the first, which this may be")
    if clip.apparatus:
        words = "the book does not say which apparatus the score is for (name it in the manifest)"
        yield Doubt(words, [score for score in hers if not score.apparatus])
    earlier = [m for c in routine.introductions if athlete in c.athletes for m in routine.marks_before(c)]
    for score in (score for score in hers if fit(earlier, score) >= TOTAL_FITS):
        labelled = [mark for mark in earlier if mark.occasion == "qualification" and mark.equals(score.total)]
        if labelled and score == claim.best:
            claim.misfit = next((other for other in in_any_round if other.stage != score.stage), labelled[0])
        if labelled or (len(in_any_round) > 1 and not clip.attempt):
            yield Doubt(f"{_total(score)} is already shown before the routine, so it is an earlier score", [score])


def describe_score(score: Score) -> str:
    """Enough to tell one of an athlete's rows from the others: 'attempt 2 (apparatus_final, 15.600)'."""
    details = filter(None, [score.stage, f"day {score.day}" if score.day else "", _total(score)])
    which = f"{rule_of(score).attempt_name} {score.attempt}" if score.attempt else score.apparatus or "the score"
    return f"{which} ({', '.join(details)})"


def _total(score: Score) -> str:
    return "no total" if score.total is None else f"{score.total:.{rule_of(score).decimals}f}"
