"""Which frames make a clip's segments."""

import math
from dataclasses import dataclass

import numpy as np

from aqa_pipeline.extractors.settings import SEGMENT_FRAMES

_TIMESTAMP_SECONDS = 1e-3  # Matroska and FLV round timestamps to milliseconds
_USUAL_RATES = (25, 30)


@dataclass(frozen=True)
class Segments:
    frame_count: int  # of the whole clip, after resampling
    frame_indices: np.ndarray  # (K, frames of a segment) into the video's frames
    times: np.ndarray  # (K, 2) seconds from the clip's start


def sample_segments(
    frame_times: np.ndarray,
    frames: range,
    start_seconds: float,
    end_seconds: float,
    fps: float | str | None,
    length: int = SEGMENT_FRAMES,
    stride: int = SEGMENT_FRAMES,
) -> Segments:
    """As many runs of `length` consecutive frames as fit, `stride` apart and centred in the clip.

    Without `fps` each of the clip's `frames` counts once, and 'auto' thins them to about 25 or 30 a second. With a
    rate, the clip's frames are those on screen at that rate, from its first frame on.
    """
    indices = np.arange(frames.start, frames.stop)
    if fps == "auto":
        indices = indices[_thinned(frame_times[indices])]
    edges = np.append(frame_times[indices], end_seconds)
    if isinstance(fps, float | int) and len(indices):
        count = math.ceil((edges[-1] - edges[0] - _TIMESTAMP_SECONDS) * fps)
        ticks = edges[0] + np.arange(count) / fps
        indices = indices[np.searchsorted(edges[:-1], ticks + _TIMESTAMP_SECONDS, side="right") - 1]
        edges = np.append(ticks, edges[-1])
    room = len(indices) - length
    starts = np.arange(room % stride // 2, room + 1, stride)
    return Segments(
        frame_count=len(indices),
        frame_indices=indices[starts[:, None] + np.arange(length)],
        times=np.stack([edges[starts], edges[starts + length]], axis=1).clip(start_seconds) - start_seconds,
    )


def evenly_spaced(count: int, length: int) -> np.ndarray:
    """`count` of a segment's `length` frames, each from the middle of its share."""
    return (2 * np.arange(count) + 1) * length // (2 * count)


def _thinned(times: np.ndarray) -> list[int] | slice:
    """Every nth frame, for the n that comes nearest a usual rate. Where a variable rate drops, fewer are left out."""
    gaps = np.sort(np.diff(times))
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return slice(None)
    gap = gaps[np.abs(gaps / gaps[len(gaps) // 2] - 1) < 0.5].mean()  # the median itself may be rounded
    steps = {max(1, round(1 / gap / rate)) for rate in _USUAL_RATES}
    step = min(sorted(steps), key=lambda step: round(min(abs(math.log(step * gap * rate)) for rate in _USUAL_RATES), 2))
    if step == 1:
        return slice(None)
    kept = [0]
    for number, time in enumerate(times):
        if time - times[kept[-1]] > (step - 0.6) * gap:
            kept.append(number)
    return kept
