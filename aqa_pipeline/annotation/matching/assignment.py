"""What a competition's clips say about each other: replays, order, and one clip to a score.

Each step may only confirm a clip's own evidence or cast doubt on it. A score that is merely left over
is never given to a clip.
"""

from collections.abc import Sequence
from itertools import pairwise

from aqa_pipeline.annotation.matching.case import Case
from aqa_pipeline.annotation.matching.narrowing import describe_score, doubt_a_score_shown_before
from aqa_pipeline.annotation.matching.replays import doubt_replays, may_repeat
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.grouping import grouped
from aqa_pipeline.base.records import Score


def assign(cases: Sequence[Case]) -> None:
    """`cases` are in their order within each video."""
    for alike in grouped(cases, lambda case: (case.clip.video, case.clip.apparatus)).values():
        doubt_replays(alike)
    live = [case for case in cases if case.athlete and (case.is_typed or not case.is_no_routine)]
    routines = [case for case in live if not case.seems_replay]
    for hers in grouped(routines, _series_of).values():
        _heed_order(hers)
    for case in live:
        doubt_a_score_shown_before(case)
    claims = [case for case in live if len(case.candidates) == 1]
    for rivals in grouped(claims, lambda case: case.candidates[0].score_id).values():
        if len(rivals) > 1:
            _settle(rivals)


def _series_of(case: Case) -> tuple[object, ...]:
    return case.athlete, case.clip.video, case.clip.apparatus, describe_round(case.clip)


def _heed_order(hers: list[Case]) -> None:
    """Two clips of one athlete in one video are her two vaults, in that order."""
    assert hers[0].athlete
    scores = sorted(hers[0].scores_of(hers[0].athlete), key=lambda score: score.attempt or 0)
    attempts = {score.attempt for score in scores if score.attempt}
    if len(scores) < 2 or len(attempts) < len(scores) or len({(describe_round(s), s.apparatus) for s in scores}) > 1:
        return
    if len(hers) > len(scores):
        for earlier, later in pairwise(hers):
            if len(earlier.candidates) > 1 and not later.clip.attempt:
                later.doubts.append(
                    f"the athlete has more clips than scores, so it may be a replay of {earlier.clip.clip_id}"
                )
    elif len(hers) == len(scores) and all(a.clip.end <= b.clip.start + 1 for a, b in pairwise(hers)):
        _take_in_order(hers, scores)


def _take_in_order(hers: list[Case], scores: list[Score]) -> None:
    if all(score in case.candidates for case, score in zip(hers, scores, strict=True)):
        for place, (case, score) in enumerate(zip(hers, scores, strict=True), start=1):
            if len(case.candidates) > 1:
                case.candidates = [score]
                case.findings.append(f"it is clip {place} of this athlete's {len(hers)} in the video")
    elif not all(case.is_confirmed or case.clip.attempt for case in hers):
        for case in hers:
            if not case.clip.attempt:
                case.doubts.append("the order of this athlete's clips disagrees with the attempt shown or typed")


def _settle(rivals: list[Case]) -> None:
    """A score belongs to one routine."""
    winner = _winner(rivals)
    for case in rivals:
        others = ", ".join(other.clip.clip_id for other in rivals[:4] if other is not case)
        score = describe_score(case.candidates[0])
        if case is winner:
            case.findings.append(f"{others} also points to this score, and is left for review")
        else:
            case.doubts.append(f"{score} is also claimed by {others}, so one of them is a replay or is misread")


def _winner(rivals: list[Case]) -> Case | None:
    if typed := [case for case in rivals if case.is_typed]:
        return typed[0] if len(typed) == 1 else None
    first, *rest = rivals
    # Broadcasts caption a routine, but not the warm-up before it.
    is_routine = first.is_captioned or all(case.seems_replay for case in rest)
    return first if is_routine and all(may_repeat(later, earlier) for earlier, later in pairwise(rivals)) else None
