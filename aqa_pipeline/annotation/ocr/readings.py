"""What OCR saw in and around a clip. It holds no conclusion, so it outlives a corrected book.

Times are seconds in the video. Places and sizes are in frame heights from the top left corner.
"""

from typing import NamedTuple

from aqa_pipeline.base.records import Record

# Raise it when cached readings would mislead. That costs every project its OCR again.
VERSION = 2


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
    picture: str = ""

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


class Track(NamedTuple):
    """One patch of digits, followed through neighbouring frames."""

    sightings: tuple[Sighting, ...]
    picture: str = ""


class Reading(Record):
    lines: tuple[Line, ...] = ()
    tracks: tuple[Track, ...] = ()
    picture: str = ""  # the middle of the clip, for when nothing was read
