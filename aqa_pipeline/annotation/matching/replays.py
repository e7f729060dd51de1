"""Replays that the clip list calls routines, and that the picture does not announce."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from aqa_pipeline.annotation.matching.case import ENOUGH, Case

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
