"""Which frames make a clip's segments."""

import math
from dataclasses import dataclass

import numpy as np

SEGMENT_FRAMES = 32

_TIMESTAMP_SECONDS = 1e-3  # Matroska and FLV round timestamps to milliseconds


@dataclass(frozen=True)
class Segments:
    frame_count: int  # of the whole clip, after resampling
    frame_indices: np.ndarray  # (K, 32) into the video's frames
    times: np.ndarray  # (K, 2) seconds from the clip's start


def sample_segments(
    frame_times: np.ndarray, frames: range, start_seconds: float, end_seconds: float, fps: float | None
) -> Segments:
    """K = N // 32 runs of 32 consecutive frames, centred in the clip.

    Without `fps` each of the clip's `frames` counts once. With it, the clip's frames are those on screen at
    that rate, from its first frame on.
    """
    indices = np.arange(frames.start, frames.stop)
    edges = np.append(frame_times[indices], end_seconds)
    if fps and len(indices):
        count = math.ceil((edges[-1] - edges[0] - _TIMESTAMP_SECONDS) * fps)
        ticks = edges[0] + np.arange(count) / fps
        indices = indices[np.searchsorted(edges[:-1], ticks + _TIMESTAMP_SECONDS, side="right") - 1]
        edges = np.append(ticks, edges[-1])
    segment_count, spare = divmod(len(indices), SEGMENT_FRAMES)
    starts = spare // 2 + SEGMENT_FRAMES * np.arange(segment_count)
    return Segments(
        frame_count=len(indices),
        frame_indices=indices[starts[:, None] + np.arange(SEGMENT_FRAMES)],
        times=np.stack([edges[starts], edges[starts + SEGMENT_FRAMES]], axis=1).clip(start_seconds) - start_seconds,
    )


def evenly_spaced(count: int) -> slice:
    """`count` of a segment's frames, each from the middle of its share."""
    step = SEGMENT_FRAMES // count
    return slice(step // 2, None, step)
