"""Which of its athlete's routines a clip shows, from the clip's own evidence."""

from aqa_pipeline.annotation.matching.captions import Caption
from aqa_pipeline.annotation.matching.case import Case
from aqa_pipeline.annotation.matching.marks import D_FITS, TOTAL_FITS, Mark, confirms, fit, is_mean, unexplained
from aqa_pipeline.annotation.matching.roster import Athlete
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.records import Score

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
