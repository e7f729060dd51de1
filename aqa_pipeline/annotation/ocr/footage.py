"""Frames as the matcher takes them, and the part of a video that may speak of a clip."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from aqa_pipeline.annotation.settings import AlignSettings
from aqa_pipeline.base.records import Clip

_MOST_PIXELS = 1280 * 720
# Enough to see whether a caption was already up during the neighbouring clip.
_INTO_NEIGHBOUR_SECONDS = 1.0


class Footage(Protocol):
    """An open video."""

    width: int
    height: int
    frame_times: np.ndarray

    def frames_at(
        self, indices: Iterable[int], size: tuple[int, int] | None = None, *, skip_damaged: bool = False
    ) -> Iterator[tuple[int, float, np.ndarray]]: ...


class Frame(NamedTuple):
    seconds: float
    pixels: np.ndarray


class Window(NamedTuple):
    """A clip, its neighbours in the video, and the time around it in which captions are heeded."""

    start: float
    end: float
    opens: float
    closes: float
    previous_end: float = -np.inf
    next_start: float = np.inf

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def pause(self) -> float:
        """Since the clip before; infinite for the first."""
        return self.start - self.previous_end


def windows_of(clips: Sequence[Clip], settings: AlignSettings) -> dict[str, Window]:
    """By clip id, for the clips of one video."""
    starts, ends = np.sort([clip.start for clip in clips]), np.sort([clip.end for clip in clips])
    starts, ends = np.append(starts, np.inf), np.append(-np.inf, ends)
    windows = {}
    for clip in clips:
        previous_end = min(clip.start, float(ends[np.searchsorted(ends, clip.end) - 1]))
        next_start = max(clip.end, float(starts[np.searchsorted(starts, clip.start, side="right")]))
        opens = max(0.0, clip.start - settings.seconds_before, previous_end - _INTO_NEIGHBOUR_SECONDS)
        closes = min(clip.end + settings.seconds_after, next_start + _INTO_NEIGHBOUR_SECONDS)
        windows[clip.clip_id] = Window(clip.start, clip.end, opens, closes, previous_end, next_start)
    return windows


def sample(footage: Footage, start: float, end: float, per_second: float) -> Iterator[Frame]:
    """Evenly spaced frames, no larger than 720p. Neighbouring clips get the same ones where they overlap."""
    ticks = np.arange(np.ceil(start * per_second), end * per_second) / per_second
    indices = np.unique(np.searchsorted(footage.frame_times, ticks - 0.001))
    indices = indices[indices < np.searchsorted(footage.frame_times, end - 0.001)]
    shrink = min(1.0, (_MOST_PIXELS / (footage.width * footage.height)) ** 0.5)
    size = round(footage.width * shrink), round(footage.height * shrink)
    for _, seconds, pixels in footage.frames_at(indices.tolist(), size, skip_damaged=True):
        yield Frame(round(seconds, 3), pixels)
