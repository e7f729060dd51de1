"""One pass over a broadcast, which keeps a few small measures of each tenth of a second."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scenedetect import AdaptiveDetector, FrameTimecode

from aqa_pipeline.extractors.broadcast import motion
from aqa_pipeline.extractors.video.reader import VideoReader, read_ahead

_LEVELS = np.arange(4, dtype=np.float32)
# For each value of a channel, how much it belongs to each level. Soft borders keep flat graphics from flickering.
_WEIGHTS = np.maximum(0, 1 - np.abs(np.arange(256, dtype=np.float32)[:, None] / 85 - _LEVELS))


def palette_of(pixels: np.ndarray) -> np.ndarray:
    """The share of each of 64 colours."""
    red, green, blue = _WEIGHTS[pixels.reshape(-1, 3).T]
    return np.asarray((red[:, :, None] * green[:, None, :]).reshape(-1, 16).T @ blue / len(red)).ravel()


def palette_distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """From 0, the same colours, to 1, none in common. Either may be a row of palettes."""
    return np.asarray(np.sqrt(np.maximum(0, 1 - np.sqrt(a * b).sum(axis=-1))))


# No closer than this, so that even footage of ten frames a second shows a new picture in every sample.
_SAMPLE_SECONDS = 0.099
THUMBNAIL_SIZE = (40, 30)
_COLOURS_SIZE = (20, 10)
NOISE = 12  # grey levels
CHUNK = 2048  # samples worked on at once, to bound memory
_LEAST_CHANGED_PIXELS = 6
_LONGEST_HOLD = 5  # samples; a picture that stays longer is a still, not slow motion


@dataclass(frozen=True)
class Samples:
    """Arrays with a row for each sample."""

    times: np.ndarray  # one more than there are samples: the last is the video's end
    thumbnails: np.ndarray  # grey
    colours: np.ndarray  # a coarser thumbnail in RGB
    palettes: np.ndarray
    action: np.ndarray
    fineness: np.ndarray
    pan: np.ndarray
    held: np.ndarray  # the picture is the one before, shown again
    cuts: list[int]  # the first samples of new shots

    def __len__(self) -> int:
        return len(self.action)

    def span(self, samples: range) -> tuple[float, float]:
        return float(self.times[samples.start]), float(self.times[samples.stop])

    def seconds(self, samples: range) -> float:
        return float(self.times[samples.stop] - self.times[samples.start])

    def samples_in(self, seconds: float) -> int:
        return max(1, round(seconds * len(self) / (self.times[-1] - self.times[0])))


def runs_of(flags: np.ndarray) -> list[range]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def spaced_indices(frame_times: np.ndarray, least_seconds: float) -> list[int]:
    following = np.searchsorted(frame_times, frame_times + least_seconds).tolist()
    indices, index = [], 0
    while index < len(following):
        indices.append(index)
        index = following[index]
    return indices


def read_samples(
    video: VideoReader, advance: Callable[[float], None] = lambda seconds: None, start: float = 0, end: float = np.inf
) -> Samples:
    """`advance` is told the seconds of video that each step has covered."""
    within = range(*np.searchsorted(video.frame_times, [start, end]).tolist())
    indices = [
        within[number] for number in spaced_indices(video.frame_times[within.start : within.stop], _SAMPLE_SECONDS)
    ]
    collector = _Collector(len(indices))
    times: list[float] = []
    for frame in read_ahead(video.frames_at(indices, motion.SIZE, skip_damaged=True), 64):
        collector.add(len(times), frame.pixels)
        advance(frame.time_seconds - times[-1] if times else 0)
        times.append(frame.time_seconds)
    return collector.samples(np.array([*times, min(end, video.duration_seconds)]))


class _Collector:
    def __init__(self, count: int) -> None:
        self._thumbnails = np.zeros((count, *THUMBNAIL_SIZE[::-1]), np.uint8)
        self._colours = np.zeros((count, *_COLOURS_SIZE[::-1], 3), np.uint8)
        self._action, self._fineness, self._pan = np.zeros((3, count))
        self._held = np.zeros(count, bool)
        self._recent: deque[tuple[int, motion.Look]] = deque(maxlen=3)  # the last pictures that differed
        self._detector = AdaptiveDetector(adaptive_threshold=2, min_scene_len=2, min_content_val=12, luma_only=True)
        self._offered: list[int] = []  # the samples that the detector has seen
        self._cuts: list[int] = []

    def add(self, sample: int, pixels: np.ndarray) -> None:
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(pixels, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
        self._thumbnails[sample] = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        self._colours[sample] = cv2.resize(small, _COLOURS_SIZE, interpolation=cv2.INTER_AREA)
        self._held[sample] = held = bool(self._recent) and _is_same_picture(grey, self._recent[-1][1].grey)
        if not held:
            look = motion.look_at(grey, self._recent[-1][1] if self._recent else None)
            self._recent.append((sample, look))
            self._pan[sample] = look.pan
            self._measure_action()
        # In slow motion each new picture among the held ones would look like a cut.
        if not held or _LONGEST_HOLD < sample - self._recent[-1][0] <= _LONGEST_HOLD + 4:
            cuts = self._detector.process_frame(FrameTimecode(len(self._offered), 10.0), small)
            self._offered.append(sample)
            self._cuts += [self._offered[cut.frame_num] for cut in cuts]

    def samples(self, times: np.ndarray) -> Samples:
        arrays = (self._thumbnails, self._colours, self._action, self._fineness, self._pan, self._held)
        thumbnails, colours, action, fineness, pan, held = (array[: len(times) - 1] for array in arrays)
        palettes = np.array([palette_of(pixels) for pixels in colours])
        return Samples(times, thumbnails, colours, palettes, action, fineness, pan, held, self._cuts)

    def _measure_action(self) -> None:
        if len(self._recent) < 3:
            return
        (_, before), (first, now), (stop, after) = self._recent
        if stop - first <= _LONGEST_HOLD and (action := motion.action_in(before, now, after)):
            self._action[first:stop] = action
            self._fineness[first:stop] = motion.fineness(now.grey)


def _is_same_picture(a: np.ndarray, b: np.ndarray) -> bool:
    return cv2.countNonZero(cv2.threshold(cv2.absdiff(a, b), NOISE, 1, cv2.THRESH_BINARY)[1]) < _LEAST_CHANGED_PIXELS
