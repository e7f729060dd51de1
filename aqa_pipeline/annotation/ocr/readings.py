"""The part of a video that may speak of a clip, and what OCR saw there. A reading holds no conclusion.

Times are seconds in the video. Places and sizes are in frame heights from the top left corner.
"""

from collections.abc import Sequence
from math import inf
from typing import Literal, NamedTuple

from aqa_pipeline.annotation.settings import AlignSettings
from aqa_pipeline.base.records import Clip, Record

# Enough to see whether a caption was already up during the neighbouring clip.
_INTO_NEIGHBOUR_SECONDS = 1.0


class Window(NamedTuple):
    """A clip, its neighbours in the video, and the time around it in which captions are heeded."""

    start: float
    end: float
    opens: float
    closes: float
    previous_end: float = -inf
    next_start: float = inf

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def pause(self) -> float:
        """Since the clip before; infinite for the first."""
        return self.start - self.previous_end

    @property
    def late(self) -> float:
        """From here on a caption may be about the finished routine, or the next one."""
        return self.start + 0.6 * self.length

    def is_nearer_than_next(self, seconds: float) -> bool:
        """Whether a moment is nearer to this clip's end than to the next clip."""
        return seconds - self.end <= self.next_start - seconds + 0.5


def share_footage(a: Clip, b: Clip) -> bool:
    """Whether two clips of one video are for the most part the same, as where a list has a routine twice."""
    return 2 * (min(a.end, b.end) - max(a.start, b.start)) > max(a.end - a.start, b.end - b.start)


def windows_of(clips: Sequence[Clip], settings: AlignSettings) -> dict[str, Window]:
    """By clip id, for the clips of one video."""
    ordered, windows = sorted(clips, key=lambda clip: (clip.start, clip.end)), {}
    for index, clip in enumerate(ordered):
        near = [other for other in ordered[max(0, index - 8) : index + 9] if not share_footage(clip, other)]
        previous_end = min(clip.start, max((other.end for other in near if other.end < clip.end), default=-inf))
        next_start = max(clip.end, min((other.start for other in near if other.start > clip.start), default=inf))
        opens = max(0.0, clip.start - settings.seconds_before, previous_end - _INTO_NEIGHBOUR_SECONDS)
        closes = min(clip.end + settings.seconds_after, next_start + _INTO_NEIGHBOUR_SECONDS)
        windows[clip.clip_id] = Window(clip.start, clip.end, opens, closes, previous_end, next_start)
    return windows


class Picture(NamedTuple):
    """Where in the video a reviewer can see what was read."""

    kind: Literal["caption", "bib", "frame"]
    seconds: float
    box: tuple[float, float, float, float] | None = None  # left, top, right, bottom


def detail_of(picture_name: str) -> str:
    """The name of the file that holds only what a picture marks."""
    return picture_name.removesuffix(".jpg") + ".detail.jpg"


class Appearance(NamedTuple):
    """What a clip's pictures show of its being a replay."""

    is_slowed: bool = False
    follows_a_wipe: bool = False
    repeats: str = ""  # the id of an earlier clip whose footage looks the same


class Line(NamedTuple):
    """Text that stood still on screen."""

    text: str
    confidence: float
    first: float
    last: float
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top


class Sighting(NamedTuple):
    """A number as read in one frame."""

    number: str
    confidence: float
    seconds: float
    x: float
    y: float
    height: float
    camera_x: float = 0.0  # how far the camera's movement alone has carried it since its track began
    camera_y: float = 0.0
    shot: int = 0  # changes at a cut or a blurred pan, across which movement cannot be judged
    is_exact: bool = False  # placed by its pixels, and not by the detector's outline
    box: tuple[float, float, float, float] | None = None


Track = tuple[Sighting, ...]  # one patch of digits, followed through neighbouring frames


class Reading(Record):
    lines: tuple[Line, ...] = ()
    tracks: tuple[Track, ...] = ()
