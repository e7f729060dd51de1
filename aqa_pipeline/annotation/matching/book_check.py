"""Noticing that a video does not show the round that the manifest names, or not the meet of its book."""

from collections import Counter
from collections.abc import Callable, Sequence

from aqa_pipeline.annotation.matching.case import ENOUGH, Case
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.grouping import grouped
from aqa_pipeline.base.records import Score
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
