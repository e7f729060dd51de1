"""What a competition's clips say about each other: replays, order, and one clip to a score.

Each step may only confirm a clip's own evidence or cast doubt on it. A score that is merely left over
is never given to a clip.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from aqa_pipeline.annotation.captions.marks import D_FITS, TOTAL_FITS, Mark, confirms, fit, is_mean, unexplained
from aqa_pipeline.annotation.captions.parser import Caption
from aqa_pipeline.annotation.matching.case import ENOUGH, Case
from aqa_pipeline.annotation.roster import Athlete
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.records import Score, grouped

_OFTEN = 0.25


def narrow(case: Case) -> None:
    if not (athlete := case.athlete):
        return
    clip = case.clip
    case.candidates = case.scores_of(athlete)
    if clip.attempt:
        case.candidates = [score for score in case.candidates if (score.attempt or 1) == clip.attempt]
        case.findings.append(f"the clip list gives attempt {clip.attempt}")
    _heed_marks_after(case, athlete)
    if not case.candidates:
        attempt = f" for attempt {clip.attempt}" if clip.attempt else ""
        case.findings.append(f"{athlete.title} has no {clip.apparatus} score{attempt} in {describe_round(clip)}")
    if not case.is_confirmed:
        _heed_announced_attempt(case)
        if not clip.attempt and [score.attempt for score in case.scores_of(athlete)] == [2]:
            case.doubts.append(f"the book has {athlete.title}'s second attempt but not the first, which this may be")
        if clip.apparatus and any(not score.apparatus for score in case.candidates):
            case.doubts.append("the book does not say which apparatus the score is for (name it in the manifest)")
    if case.is_no_routine and not case.is_typed:
        case.doubts.append("the picture says that this is a replay or a warm-up")


def _heed_marks_after(case: Case, athlete: Athlete) -> None:
    named = [mark for caption in case.captions if athlete in caption.athletes for mark in case.marks_after(caption)]
    nameless = [caption for caption in case.captions if not (caption.name or caption.has_other_words)]
    marks = named + [mark for caption in nameless for mark in case.marks_after(caption) if mark.decimals > 1]
    if not marks:
        return
    fits = f"{', '.join(dict.fromkeys(map(str, marks)))} shown after the routine fits"
    best, strange = _best_fits(marks, case.candidates), unexplained(named, case.candidates, athlete.scores)
    if best and (strange or case.late_results >= _OFTEN or any(is_mean(mark, case.candidates) for mark in marks)):
        best = _with_later_attempts(best, case.candidates)
    if best and confirms(marks, best[0]):
        _keep(case, best, fits)
        case.is_confirmed = len(best) == 1
    elif (other := _best_fits(marks, case.on_apparatus(athlete))) and confirms(marks, other[0]):
        _note_misfit(case, athlete, other[0], f"{fits} {describe_score(other[0])}")
    elif strange:
        case.misfit = strange[0]
        case.doubts.append(f"{strange[0]} shown after the routine is none of the book's scores for {athlete.title}")
    elif best and len(best) < len(case.candidates):
        # A lone D may announce the next vault, or anybody's.
        prompt = [mark for mark in named if case.soon_after(mark.line.last)]
        if fit(marks, best[0]) > D_FITS or fit(prompt, best[0]):
            _keep(case, best, fits)


def _best_fits(marks: list[Mark], scores: list[Score]) -> list[Score]:
    best = max((fit(marks, score) for score in scores), default=0)
    return [score for score in scores if best and fit(marks, score) == best]


def _with_later_attempts(scores: list[Score], candidates: list[Score]) -> list[Score]:
    """For when the first vault's marks may be following the second."""
    first, rounds = min(score.attempt or 0 for score in scores), {describe_round(score) for score in scores}
    later = [score for score in candidates if describe_round(score) in rounds and (score.attempt or 0) > first]
    return list(dict.fromkeys([*scores, *later]))


def _note_misfit(case: Case, athlete: Athlete, fitting: Score, words: str) -> None:
    if fitting in case.scores_of(athlete):  # so only the typed attempt speaks against it
        case.contradiction = " and ".join(filter(None, [case.contradiction, words]))
    else:
        case.misfit = fitting
        (case.doubts if case.candidates else case.findings).append(f"{words}, not the round that the manifest names")


def _keep(case: Case, scores: list[Score], why: str) -> None:
    case.candidates = scores
    case.findings.append(f"{why} {' and '.join(map(describe_score, scores))}")


def _introductions(case: Case) -> list[Caption]:
    hers = [caption for caption in case.captions if case.athlete in caption.athletes]
    return [caption for caption in hers if caption.first < case.late and caption.last >= case.clip.start]


def _heed_announced_attempt(case: Case) -> None:
    # 'Vault 1' beside a score names the vault that is over.
    bare = [caption for caption in _introductions(case) if all(mark.decimals == 1 for mark in caption.marks)]
    attempts = {caption.attempt for caption in bare if caption.attempt}
    announced = [score for score in case.candidates if {score.attempt} == attempts]
    if announced and len(announced) < len(case.candidates):
        _keep(case, announced, "the caption announces")


def doubt_a_score_shown_before(case: Case) -> None:
    """A total that is on screen before the routine is over belongs to an earlier one, if there was one."""
    earlier = [mark for caption in _introductions(case) for mark in case.marks_before(caption)]
    if not (case.athlete and (score := case.score)) or case.is_confirmed or fit(earlier, score) < TOTAL_FITS:
        return
    hers = case.on_apparatus(case.athlete)
    if labelled := [mark for mark in earlier if mark.occasion and mark.equals(score.total)]:
        case.misfit = next((other for other in hers if other.stage != score.stage), labelled[0])
    if labelled or (len(hers) > 1 and not case.clip.attempt):
        case.doubts.append(f"{score.total:.3f} is already shown before the routine, so it is an earlier score")


def describe_score(score: Score) -> str:
    """Enough to tell one of an athlete's rows from the others: 'attempt 2 (apparatus_final, 15.600)'."""
    total = "no total" if score.total is None else f"{score.total:.3f}"
    details = filter(None, [score.stage, f"day {score.day}" if score.day else "", total])
    return f"{f'attempt {score.attempt}' if score.attempt else score.apparatus or 'the score'} ({', '.join(details)})"


_WITHIN_SECONDS = 30
_MUCH_SHORTER, _MUCH_LONGER = 0.8, 1.4  # a part of the routine, or slow motion
_MUCH_SOONER, _MUCH_SOONER_SECONDS = 1 / 3, 10


def may_repeat(later: Case, earlier: Case) -> bool:
    """Whether a clip comes straight after another, and no caption introduces it."""
    follows = later.clip.video == earlier.clip.video and later.window.previous_end == earlier.clip.end
    return follows and later.window.pause <= _WITHIN_SECONDS and not later.has("name")


def doubt_replays(cases: Sequence[Case]) -> None:
    """Doubt a clip that may repeat the one before, and is out of step with the routines around it.

    A replay shows the bib better than its routine, and is often followed by the score, so neither of those clears it.
    `cases` are one video's on one apparatus, in order.
    """
    # Half of the clips may be replays, so the spread of lengths is taken only from those that are surely not.
    lengths = [case.window.length for case in cases if case.is_typed or case.has("name")]
    short, usual, long = np.quantile(lengths or [np.median([case.window.length for case in cases])], [0.25, 0.5, 0.75])
    usual_pause = np.quantile([case.window.pause for case in cases if np.isfinite(case.window.pause)] or [0], 0.75)
    for earlier, case in pairwise(cases):
        is_open = case.candidates and not (case.is_typed or case.clip.attempt or case.is_no_routine)
        if not (is_open and may_repeat(case, earlier) and _may_be_one_routine(case, earlier)):
            continue
        length, pause = case.window.length, case.window.pause
        if not _MUCH_SHORTER * short <= length <= _MUCH_LONGER * long:
            sign = f"it lasts {length:.1f} s where routines here last {usual:.1f} s"
        elif pause < min(_MUCH_SOONER * usual_pause, usual_pause - _MUCH_SOONER_SECONDS):
            sign = f"it comes after a pause of {pause:.1f} s where routines here have {usual_pause:.1f} s"
        else:
            continue
        case.seems_replay = True
        case.doubts.append(f"{sign}, so it may be a replay of {earlier.clip.clip_id}")


def _may_be_one_routine(case: Case, earlier: Case) -> bool:
    if earlier.athlete or earlier.is_typed:
        return any(score in earlier.candidates for score in case.candidates)
    sure = [clue for clue in earlier.clues if clue.weight >= ENOUGH and (clue.athletes or clue.kind == "stranger")]
    return not sure or any(case.athlete in clue.athletes for clue in earlier.clues)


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
