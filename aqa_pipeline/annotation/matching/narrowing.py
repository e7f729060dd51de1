"""Which of its athlete's routines a clip shows, from the clip's own evidence."""

from aqa_pipeline.annotation.matching.captions import Caption
from aqa_pipeline.annotation.matching.case import Case
from aqa_pipeline.annotation.matching.marks import TOTAL_FITS, Mark, confirms, fit, unexplained
from aqa_pipeline.annotation.matching.roster import Athlete
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.records import Score

_OFTEN = 0.25


def narrow(case: Case) -> None:
    if not (athlete := case.athlete):
        return
    case.candidates = case.scores_of(athlete)
    if case.clip.attempt:
        case.candidates = [score for score in case.candidates if (score.attempt or 1) == case.clip.attempt]
        case.findings.append(f"the clip list gives attempt {case.clip.attempt}")
    _heed_marks_after(case, athlete)
    if not case.candidates:
        attempt = f" for attempt {case.clip.attempt}" if case.clip.attempt else ""
        case.findings.append(
            f"{athlete.title} has no {case.clip.apparatus} score{attempt} in {describe_round(case.clip)}"
        )
    if not case.is_confirmed:
        _heed_introduction(case, athlete)
        if case.clip.apparatus and any(not score.apparatus for score in case.candidates):
            case.doubts.append("the book does not say which apparatus the score is for (name it in the manifest)")
    if case.is_replay and not case.is_typed:
        case.doubts.append("the picture says that this is a replay")


def _is_hers(caption: Caption, athlete: Athlete) -> bool:
    return athlete in caption.athletes or not (caption.name or caption.has_other_words)


def _heed_marks_after(case: Case, athlete: Athlete) -> None:
    shown = [
        (mark, caption) for caption in case.captions if _is_hers(caption, athlete) for mark in case.marks_after(caption)
    ]
    named = [mark for mark, caption in shown if caption.name]
    # A lone D may announce her next vault, or anybody's.
    marks = [mark for mark, caption in shown if mark.decimals > 1 or (caption.name and case.soon_after(mark.line.last))]
    if not marks:
        return
    listed = ", ".join(dict.fromkeys(map(str, marks)))
    best = _best_fits(marks, case.candidates)
    if best and case.late_results >= _OFTEN:  # so her first vault's marks may follow her second
        attempt, rounds = best[0].attempt or 0, {describe_round(score) for score in best}
        best = [s for s in case.candidates if describe_round(s) in rounds and (s.attempt or 0) >= attempt]
    if best and confirms(marks, best[0]):
        _keep(case, best, f"{listed} shown after the routine fits")
        case.is_confirmed = len(best) == 1
    elif (other := _best_fits(marks, case.on_apparatus(athlete))) and confirms(marks, other[0]):
        words = f"{listed} shown after the routine fits {describe_score(other[0])}"
        if other[0] in case.scores_of(athlete):  # so only the typed attempt speaks against it
            case.contradiction = " and ".join(filter(None, [case.contradiction, words]))
        else:
            case.misfit = other[0]
            (case.doubts if case.candidates else case.findings).append(
                f"{words}, not the round that the manifest names"
            )
    elif strange := unexplained(named, case.candidates, athlete.scores):
        case.misfit = strange[0]
        case.doubts.append(f"{strange[0]} shown after the routine is none of the book's scores for {athlete.title}")
    elif best and len(best) < len(case.candidates):
        _keep(case, best, f"{listed} shown after the routine fits")


def _best_fits(marks: list[Mark], scores: list[Score]) -> list[Score]:
    fits = [fit(marks, score) for score in scores]
    best = max(fits, default=0)
    return [
        score
        for score, its_fit in zip(scores, fits, strict=True)
        if its_fit and (its_fit == best or (its_fit >= TOTAL_FITS and best == TOTAL_FITS))
    ]


def _keep(case: Case, scores: list[Score], why: str) -> None:
    case.candidates = scores
    case.findings.append(f"{why} {' and '.join(map(describe_score, scores))}")


def _heed_introduction(case: Case, athlete: Athlete) -> None:
    captions = [c for c in case.captions if athlete in c.athletes and c.first < case.late and c.last >= case.clip.start]
    # 'Vault 1' beside a score names the vault that is over.
    attempts = {caption.attempt for caption in captions if not any(mark.decimals > 1 for mark in caption.marks)} - {
        None
    }
    announced = [score for score in case.candidates if {score.attempt} == attempts]
    if announced and len(announced) < len(case.candidates):
        _keep(case, announced, "the caption announces")
    earlier = [mark for caption in captions for mark in case.marks_before(caption)]
    if (score := case.score) and fit(earlier, score) >= TOTAL_FITS:
        if any(mark.occasion and mark.equals(score.total) for mark in earlier):
            case.misfit = next(
                (other for other in case.on_apparatus(athlete) if other.stage != score.stage), earlier[0]
            )
        elif len(case.on_apparatus(athlete)) == 1 or case.clip.attempt:
            return
        case.doubts.append(f"{score.total:.3f} is already shown before the routine, so it is an earlier score")


def describe_score(score: Score) -> str:
    """Enough to tell one of an athlete's rows from the others: 'attempt 2 (apparatus_final, 15.600)'."""
    total = "no total" if score.total is None else f"{score.total:.3f}"
    details = filter(None, [score.stage, f"day {score.day}" if score.day else "", total])
    return f"{f'attempt {score.attempt}' if score.attempt else score.apparatus or 'the score'} ({', '.join(details)})"
