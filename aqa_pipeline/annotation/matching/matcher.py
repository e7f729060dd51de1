"""Matching one competition's clips to its scores, from their readings."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from aqa_pipeline.annotation.captions.marks import score_shown
from aqa_pipeline.annotation.captions.parser import Caption, NameFinder, captions_of
from aqa_pipeline.annotation.matching.assignment import assign, describe_score, narrow
from aqa_pipeline.annotation.matching.case import ENOUGH, HINT, Case
from aqa_pipeline.annotation.matching.clues import identify
from aqa_pipeline.annotation.ocr.footage import Window
from aqa_pipeline.annotation.ocr.readings import Reading
from aqa_pipeline.annotation.roster import Roster
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.records import Alignment, Clip, Score, grouped
from aqa_pipeline.base.report import counted


def check_book(cases: Sequence[Case]) -> list[str]:
    """Doubt the matches that rest on a book which does not fit, and return warnings."""
    rounds = grouped(cases, lambda case: describe_round(case.clip)).values()
    return [
        warning
        for check in (_check_marks, _check_bibs)
        for in_round in rounds
        for warning in _warnings(in_round, check)
    ]


def _warnings(cases: Sequence[Case], check: Callable[[Sequence[Case], str], str | None]) -> list[str]:
    """The fault may be one video's, or that of many videos of one clip each."""
    videos = grouped(cases, lambda case: case.clip.video)
    if len(videos) > 1 and (whole := check(cases, f"the videos of {cases[0].clip.competition}")):
        return [whole]
    return [warning for video, in_video in videos.items() if (warning := check(in_video, video))]


def _check_marks(cases: Sequence[Case], place: str) -> str | None:
    """If most marks shown in these clips misfit their round, doubt every match that no mark confirms."""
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


def _check_bibs(cases: Sequence[Case], place: str) -> str | None:
    """Any book has a bib 412. If captions mostly name somebody else than the bib, doubt matches by bib alone."""
    disputed = sum(map(_is_disputed, cases))
    agreed = sum(case.has("bib") and (case.is_captioned or case.is_confirmed) for case in cases)
    if disputed <= max(1, agreed):
        return None
    for case in cases:
        if case.score and not (case.is_typed or case.is_captioned or case.is_confirmed):
            case.doubts.append(f"the bibs worn in {place} do not seem to be the book's")
    return (
        f"{place}: in {counted(disputed, 'clip')} the caption names somebody else than the book gives for the bib, "
        f"while in {agreed} they agree. Check that the book is of this meet."
    )


def _is_disputed(case: Case) -> bool:
    sure = [clue for clue in case.clues if clue.weight >= ENOUGH]
    wearers = {athlete for clue in sure if clue.kind == "bib" for athlete in clue.athletes}
    captions = [clue for clue in sure if clue.kind != "bib"]
    return bool(wearers and captions) and all(wearers.isdisjoint(clue.athletes) for clue in captions)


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


class Matcher:
    def __init__(self, scores: Sequence[Score]) -> None:
        self._has_scores = bool(scores)
        self._roster = Roster(scores)
        self._finder = NameFinder(self._roster)
        self._tied = grouped((score for score in scores if score.clip_id), lambda score: score.clip_id)

    def evidence_in(self, clip: Clip, window: Window, reading: Reading) -> float:
        """How surely the picture alone names an athlete: 0 for not at all, and from 1 up for enough."""
        case = self._case(clip.model_copy(update={"bib": "", "athlete": ""}), window, reading)
        identify([case], self._roster)
        return case.weight if case.athlete else 0.0

    def match(
        self, clips: Sequence[Clip], windows: Mapping[str, Window], readings: Mapping[str, Reading]
    ) -> tuple[list[Alignment], list[str]]:
        """A proposal for each clip, in no set order, and warnings. `windows` and `readings` are by clip id."""
        untied = [clip for clip in clips if clip.clip_id not in self._tied]
        untied.sort(key=lambda clip: (clip.start, clip.end, clip.clip_id))
        cases = [self._case(clip, windows[clip.clip_id], readings.get(clip.clip_id, Reading())) for clip in untied]
        for in_video in grouped(cases, lambda case: case.clip.video).values():
            identify(in_video, self._roster)
        for case in cases:
            narrow(case)
            if not self._has_scores:
                case.findings = ["the competition has no scores to match"]
            if case.clip.clip_id not in readings:
                case.findings.append("the video could not be read (see rejects.csv)")
        assign(cases)
        warnings = check_book(cases) + [
            f"{case.clip.clip_id}: what the clip list gives was used, but {case.contradiction}."
            for case in cases
            if case.contradiction
        ]
        tied = [tied_proposal(clip, self._tied[clip.clip_id]) for clip in clips if clip.clip_id in self._tied]
        return [proposal_for(case, self._has_scores) for case in cases] + tied, warnings

    def _case(self, clip: Clip, window: Window, reading: Reading) -> Case:
        # The clip list may have gained a neighbour since the reading was made.
        lines = [line for line in reading.lines if line.last >= window.opens and line.first <= window.closes]
        return Case(clip, window, reading, captions_of(lines, self._finder))
