"""One pass over a broadcast, which keeps a few small measures of each tenth of a second.

The chief one is action: how much something in the picture moves as an athlete does, apart from the camera.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from scenedetect import AdaptiveDetector, FrameTimecode

from aqa_pipeline.extractors.video.reader import VideoReader, read_ahead

_LEVELS = np.arange(4, dtype=np.float32)
# For each value of a channel, how much it belongs to each level. Soft borders keep flat graphics from flickering.
_WEIGHTS = np.maximum(0, 1 - np.abs(np.arange(256, dtype=np.float32)[:, None] / 85 - _LEVELS))

# No closer than this, so that even footage of ten frames a second shows a new picture in every sample.
_SAMPLE_SECONDS = 0.099
THUMBNAIL_SIZE = (40, 30)
_COLOURS_SIZE = (20, 10)
NOISE = 12  # grey levels
CHUNK = 2048  # samples worked on at once, to bound memory
_LEAST_CHANGED_PIXELS = 6
_LONGEST_HOLD = 5  # samples; a picture that stays longer is a still, not slow motion

_SIZE = (160, 90)
_FLICKER = np.full(_SIZE[::-1], 10, np.uint8)  # grey levels
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_GRID = np.mgrid[8 : _SIZE[0] : 16, 9 : _SIZE[1] : 14].T.reshape(-1, 1, 2).astype(np.float32)
_TRACKING: dict[str, Any] = {
    "winSize": (11, 11),
    "maxLevel": 3,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.1),
    "minEigThreshold": 1e-3,
}
_FITTING: dict[str, Any] = {"ransacReprojThreshold": 0.7, "maxIters": 30, "refineIters": 2}
_LEAST_POINTS = 8
_LEAST_PIXELS = 4
_CORNERS = np.array([(_SIZE[0] * x, _SIZE[1] * y, 1) for x in (0.25, 0.75) for y in (0.25, 0.75)])
_STILL_CAMERA = np.eye(2, 3)
_CELLS = (16, 9)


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
    for frame in read_ahead(video.frames_at(indices, _SIZE, skip_damaged=True), 64):
        collector.add(len(times), frame.pixels)
        advance(frame.time_seconds - times[-1] if times else 0)
        times.append(frame.time_seconds)
    return collector.samples(np.array([*times, min(end, video.duration_seconds)]))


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


def palette_of(pixels: np.ndarray) -> np.ndarray:
    """The share of each of 64 colours."""
    red, green, blue = _WEIGHTS[pixels.reshape(-1, 3).T]
    return np.asarray((red[:, :, None] * green[:, None, :]).reshape(-1, 16).T @ blue / len(red)).ravel()


def palette_distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """From 0, the same colours, to 1, none in common. Either may be a row of palettes."""
    return np.asarray(np.sqrt(np.maximum(0, 1 - np.sqrt(a * b).sum(axis=-1))))


class _Look(NamedTuple):
    grey: np.ndarray
    darkest: np.ndarray  # within a pixel of each place, give or take noise
    lightest: np.ndarray
    camera: np.ndarray  # the affine map from this picture to the one before

    @property
    def pan(self) -> float:
        """How far the camera has moved the picture since the one before, as a share of its width."""
        shifts = _CORNERS @ self.camera.T - _CORNERS[:, :2]
        return float(np.abs(shifts).sum()) / len(_CORNERS) / _SIZE[0]


class _Collector:
    def __init__(self, count: int) -> None:
        self._thumbnails = np.zeros((count, *THUMBNAIL_SIZE[::-1]), np.uint8)
        self._colours = np.zeros((count, *_COLOURS_SIZE[::-1], 3), np.uint8)
        self._action, self._fineness, self._pan = np.zeros((3, count))
        self._held = np.zeros(count, bool)
        self._recent: deque[tuple[int, _Look]] = deque(maxlen=3)  # the last pictures that differed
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
            look = _look_at(grey, self._recent[-1][1] if self._recent else None)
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
        if stop - first <= _LONGEST_HOLD and (action := _action_in(before, now, after)):
            self._action[first:stop] = action
            self._fineness[first:stop] = _fineness_of(now.grey)


def _is_same_picture(a: np.ndarray, b: np.ndarray) -> bool:
    return cv2.countNonZero(cv2.threshold(cv2.absdiff(a, b), NOISE, 1, cv2.THRESH_BINARY)[1]) < _LEAST_CHANGED_PIXELS


def _look_at(grey: np.ndarray, before: _Look | None) -> _Look:
    darkest = cv2.subtract(cv2.erode(grey, _NEIGHBOURS), _FLICKER)
    lightest = cv2.add(cv2.dilate(grey, _NEIGHBOURS), _FLICKER)
    return _Look(grey, darkest, lightest, _STILL_CAMERA if before is None else _camera_move(grey, before.grey))


def _action_in(before: _Look, now: _Look, after: _Look) -> float:
    """The share of fleeting pixels in the busiest part of the picture, beyond what there is all over."""
    unmoved = _fleeting(before, now, after)
    if cv2.countNonZero(unmoved) < _LEAST_PIXELS:
        return 0.0
    # Graphics stand still while the scene behind them follows the camera: a pixel counts if neither explains it.
    moved = _fleeting(_warped(before, now.camera, cv2.WARP_INVERSE_MAP), now, _warped(after, after.camera))
    _, fleeting = cv2.threshold(cv2.min(unmoved, moved), 0, 255, cv2.THRESH_BINARY)
    cells = cv2.resize(fleeting, _CELLS, interpolation=cv2.INTER_AREA)
    parts = cv2.blur(cells.astype(np.float32), (3, 3))[1:-1, 1:-1]
    ordered = np.sort(parts, axis=None) / 255
    return float(ordered[-1] - ordered[len(ordered) // 2])


def _fineness_of(grey: np.ndarray) -> float:
    """Fine detail over coarse detail: high in a wide view of an arena, low in a close-up."""
    smooth = cv2.blur(grey, (3, 3))
    return cv2.norm(grey, smooth, cv2.NORM_L1) / (cv2.norm(smooth, cv2.blur(grey, (15, 15)), cv2.NORM_L1) + 1)


def _camera_move(grey: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The shift, turn and zoom that most of the picture follows."""
    points, status, _ = cv2.calcOpticalFlowPyrLK(grey, other, _GRID, None, **_TRACKING)
    found = status[:, 0] > 0
    if found.sum() < _LEAST_POINTS:
        return _STILL_CAMERA
    move, _ = cv2.estimateAffinePartial2D(_GRID[found], points[found], **_FITTING)
    return _STILL_CAMERA if move is None else move


def _fleeting(before: _Look, now: _Look, after: _Look) -> np.ndarray:
    """Where the picture is lighter, or darker, than both just before and just after.

    A swinging limb passes a place in this way. A cut, a wipe, a dissolve or a caption that appears changes it for good.
    """
    lighter = cv2.subtract(now.grey, cv2.max(before.lightest, after.lightest))
    return cv2.max(lighter, cv2.subtract(cv2.min(before.darkest, after.darkest), now.grey))


def _warped(look: _Look, move: np.ndarray, flags: int = 0) -> _Look:
    """As another camera would have seen it. What this one did not see may be anything."""
    darkest = cv2.warpAffine(look.darkest, move, _SIZE, flags=flags | cv2.INTER_NEAREST, borderValue=0)
    lightest = cv2.warpAffine(look.lightest, move, _SIZE, flags=flags | cv2.INTER_NEAREST, borderValue=255)
    return look._replace(darkest=darkest, lightest=lightest)
