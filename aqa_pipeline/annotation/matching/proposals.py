"""A clip's row of alignments.csv."""

import math
from typing import Literal

from aqa_pipeline.annotation.matching.captions import Caption
from aqa_pipeline.annotation.matching.case import ENOUGH, HINT, Case
from aqa_pipeline.annotation.matching.marks import score_shown
from aqa_pipeline.annotation.matching.narrowing import describe_score
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.records import Alignment, Clip, Score

_MOST_RUNNERS_UP = 6
_MOST_PICTURES = 4


def proposal_for(case: Case, has_book: bool) -> Alignment:
    score, athlete = case.score, case.athlete
    may_match = case.candidates if athlete else case.doubts
    status: Literal["matched", "ambiguous", "unmatched"] = (
        "matched" if score else "ambiguous" if may_match else "unmatched"
    )
    row = score or (athlete and (case.candidates or athlete.scores)[0])
    result = _result_caption(case)
    shown = score_shown(case.marks_after(result)) if result else {}
    return Alignment(
        clip_id=case.clip.clip_id,
        status=status,
        score_id=score.score_id if score else "",
        bib=(row and row.bib) or case.clip.bib,
        athlete=(row and row.athlete) or case.clip.athlete or (result.stranger if result and not has_book else ""),
        apparatus=case.clip.apparatus or (score.apparatus if score else ""),
        total=score.total if score else None,
        confidence=_confidence(case, status),
        reason=_reason(case, result),
        runners_up=" ".join(other.score_id for other in _runners_up(case)),
        evidence=" ".join(_pictures(case, result)),
        **{f"caption_{part}": value for part, value in shown.items()},
    )


def tied_proposal(clip: Clip, scores: list[Score]) -> Alignment:
    """For a clip that the results themselves name."""
    score, ids = scores[0], " ".join(score.score_id for score in scores)
    known = Alignment(
        clip_id=clip.clip_id,
        status="ambiguous",
        bib=score.bib,
        athlete=score.athlete,
        apparatus=clip.apparatus or score.apparatus,
    )
    if len(scores) > 1:
        return known.model_copy(update={"reason": "The results give this clip more than one score.", "runners_up": ids})
    if clip.apparatus and score.apparatus not in ("", clip.apparatus):
        reason = f"{score.source} gives this clip a {score.apparatus} score, but the clip is of {clip.apparatus}."
        return known.model_copy(update={"reason": reason, "runners_up": ids})
    reason = f"{score.source} gives this score for this clip."
    return known.model_copy(
        update={"status": "matched", "score_id": ids, "total": score.total, "confidence": 1.0, "reason": reason}
    )


def _result_caption(case: Case) -> Caption | None:
    """The fullest caption after the routine with marks that are not somebody else's."""
    results = [caption for caption in case.captions if score_shown(case.marks_after(caption))]
    hers = [caption for caption in results if case.athlete in caption.athletes]
    possible = hers or [caption for caption in results if not (caption.name and (case.athlete or case.is_typed))]
    return max(possible, key=lambda caption: len(score_shown(case.marks_after(caption))), default=None)


def _confidence(case: Case, status: str) -> float:
    """An order for review, not a probability: a match is above 0.5, and anything else below."""
    belief = 1 - math.exp(-case.weight - case.is_confirmed)
    if status == "matched":
        return 0.51 if case.contradiction else round(0.5 + 0.5 * belief, 3)
    return round(0.49 * belief, 3) if status == "ambiguous" else 0.0


def _reason(case: Case, result: Caption | None) -> str:
    parts = [*case.findings, *case.doubts]
    if case.athlete and len(case.candidates) > 1:
        choices = " and ".join(map(describe_score, case.candidates[:_MOST_RUNNERS_UP]))
        parts.append(f"nothing tells apart {case.athlete.title}'s {choices}")
        if len({describe_round(score) for score in case.candidates}) > 1:
            parts.append("name the round in the manifest")
    if case.contradiction:
        parts.append(f"check this, because the picture disagrees: {case.contradiction}")
    if case.score and case.score.status in ("mismatch", "no_score"):
        parts.append(f"the book's row is marked {case.score.status}")
    if result and not (case.athlete or result.name or any(clue.kind == "stranger" for clue in case.clues)):
        parts.append(f"the caption after the routine reads '{result.text:.80}'")
    sentence = "; ".join(parts)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _runners_up(case: Case) -> list[Score]:
    hers = [*case.scores_of(case.athlete), *case.on_apparatus(case.athlete)] if case.athlete else []
    others = [score for athlete in case.suspects for score in case.scores_of(athlete)]
    ranked = {score.score_id: score for score in [*case.candidates, *hers, *others] if score is not case.score}
    return list(ranked.values())[:_MOST_RUNNERS_UP]


def _pictures(case: Case, result: Caption | None) -> list[str]:
    clues = sorted(case.clues, key=lambda clue: (case.athlete not in clue.athletes, -clue.weight))
    pictures = [
        clue.picture for clue in clues if clue.weight >= (ENOUGH if case.athlete and not case.contradiction else HINT)
    ]
    pictures += [case.marks_after(result)[0].line.picture] if result else []
    pictures = pictures or [*(clue.picture for clue in clues), case.reading.picture]
    return list(dict.fromkeys(filter(None, pictures)))[:_MOST_PICTURES]
