"""What a competition's clips say about each other: order, one clip to a score, and the round.

Each step may only confirm a clip's own evidence or cast doubt on it. A score that is merely left over
is never given to a clip.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise

from aqa_pipeline.annotation.matching.case import Case
from aqa_pipeline.annotation.matching.narrowing import describe_score, doubt_a_score_shown_before
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.report import counted

_REPLAY_WITHIN_SECONDS = 30


def grouped(cases: Iterable[Case], key: Callable[[Case], Hashable]) -> list[list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return list(groups.values())


def assign(cases: Sequence[Case]) -> None:
    """`cases` are in their order within each video."""
    live = [case for case in cases if case.athlete and (case.is_typed or not case.is_replay)]
    for hers in grouped(live, lambda c: (c.athlete, c.clip.video, c.clip.apparatus, describe_round(c.clip))):
        _heed_order(hers)
    for case in live:
        doubt_a_score_shown_before(case)
    for rivals in grouped((case for case in live if len(case.candidates) == 1), lambda c: c.candidates[0].score_id):
        if len(rivals) > 1:
            _settle(rivals)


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
    typed = [case for case in rivals if case.is_typed]
    first = rivals[0] if all(_replays(later, earlier) for earlier, later in pairwise(rivals)) else None
    winner = typed[0] if len(typed) == 1 else first if not typed and first and _is_presented(first) else None
    for case in rivals:
        others = ", ".join(other.clip.clip_id for other in rivals[:4] if other is not case)
        score = describe_score(case.candidates[0])
        if case is winner:
            case.findings.append(f"{others} also points to this score, and is left for review")
        else:
            case.doubts.append(f"{score} is also claimed by {others}, so one of them is a replay or is misread")


def _replays(later: Case, earlier: Case) -> bool:
    follows = later.clip.video == earlier.clip.video and later.window.previous_end == earlier.clip.end
    return follows and later.clip.start - earlier.clip.end <= _REPLAY_WITHIN_SECONDS and not later.has("name")


def _is_presented(case: Case) -> bool:
    """Broadcasts caption a routine, but not the warm-up before it."""
    return case.has("name") or case.has("result")


def check_round(cases: Sequence[Case], place: str) -> str | None:
    """If most marks shown in these clips misfit their round, doubt every match that no mark confirms, and warn."""
    misfits = [case.misfit for case in cases if case.misfit]
    other_rounds = Counter(describe_round(misfit) for misfit in misfits if isinstance(misfit, Score))
    confirmed = sum(case.is_confirmed for case in cases)
    if len(misfits) <= confirmed or not (other_rounds or len(misfits) > 1):
        return None
    finding = f"fit another round ({other_rounds.most_common(1)[0][0]})" if other_rounds else "are not in the book"
    for case in cases:
        if case.score and not case.is_confirmed:
            case.doubts.append(f"the scores shown in {place} {finding}")
    return (
        f"{place}: the scores shown with {counted(len(misfits), 'clip')} {finding}, while {confirmed} fit "
        f"{describe_round(cases[0].clip)}. Check the round and the book in the manifest."
    )
