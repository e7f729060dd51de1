"""Noticing that the scores shown in a video are not those of the round that the manifest names."""

from collections import Counter
from collections.abc import Sequence

from aqa_pipeline.annotation.matching.case import Case
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.grouping import grouped
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.report import counted


def check_rounds(cases: Sequence[Case]) -> list[str]:
    """Warnings. A wrong round may be one video's, or that of many videos of one clip each."""
    warnings: list[str | None] = []
    for in_round in grouped(cases, lambda case: describe_round(case.clip)).values():
        videos = grouped(in_round, lambda case: case.clip.video)
        whole = _check(in_round, f"the videos of {in_round[0].clip.competition}") if len(videos) > 1 else None
        warnings += [whole] if whole else [_check(in_video, video) for video, in_video in videos.items()]
    return [warning for warning in warnings if warning]


def _check(cases: Sequence[Case], place: str) -> str | None:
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
