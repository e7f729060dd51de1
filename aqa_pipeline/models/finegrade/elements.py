"""Annotated elements, laid over a clip's steps."""

from dataclasses import dataclass

import numpy as np

from aqa_pipeline.base.report import counted
from aqa_pipeline.models.clips import Data


@dataclass(frozen=True)
class Elements:
    covered: np.ndarray  # (N, T): the steps of each element
    values: np.ndarray  # (N,) difficulty values; NaN where unknown


def steps_covered(intervals: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The steps whose middle is in each interval, and always the step that it overlaps most."""
    starts, ends = intervals[:, :1], intervals[:, 1:]
    middles = times.mean(axis=1)
    overlap = np.minimum(ends, times[:, 1]) - np.maximum(starts, times[:, 0])
    most = (np.arange(len(times)) == overlap.argmax(axis=1)[:, None]) & (overlap > 0)
    return most | ((starts <= middles) & (middles < ends))


def place_elements(data: Data, rows: np.ndarray, segment_seconds: float) -> tuple[dict[int, Elements], list[str]]:
    """The elements of those rows that have some, and warnings."""
    table = data.file.table("elements")
    if table is None or table.empty:
        return {}, []
    numbers = table.reindex(columns=["start", "end", "dv"]).to_numpy(float)
    of_clip = table.groupby("clip_id").indices
    placed, without_times = {}, 0
    for row in rows:
        if (clip_id := data.clips.ids[row]) not in of_clip:
            continue
        if (times := data.step_times(row, segment_seconds)) is None:
            without_times += 1
            continue
        own = numbers[of_clip[clip_id]]
        covered = steps_covered(own[:, :2], times)
        if (inside := covered.any(axis=1)).any():
            placed[int(row)] = Elements(covered[inside], own[inside, 2])
    warning = (
        f"The elements of {counted(without_times, 'clip')} are not used, because the features carry no times. "
        "Say how long a segment is: --set segment_seconds=1.28 for 32 frames at 25 a second."
    )
    return placed, [warning] if without_times else []
