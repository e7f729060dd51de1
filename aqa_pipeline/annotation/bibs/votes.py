"""From numbers read in single frames to the bibs that were worn."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise
from math import hypot
from typing import NamedTuple

from aqa_pipeline.annotation.ocr.readings import Picture, Sighting, Track
from aqa_pipeline.base.records import grouped

_SURE = 0.8
_STILL_FRAMES = 4
_LEAST_MOVE = 0.025  # frame heights
_TICKER_EDGE = 0.15  # frame heights
_UPSIDE_DOWN = {"0": "0", "1": "1", "6": "9", "8": "8", "9": "6"}


class Vote(NamedTuple):
    number: str  # as printed
    frames: int  # in which it was read surely
    confidence: float  # of the second surest of them
    seconds: float
    picture: Picture
    track: int  # numbers of one track are rival readings of one bib


def upside_down(number: str) -> str | None:
    """What the number reads as after half a turn, if that is a number: '106' gives '901'."""
    return "".join(map(_UPSIDE_DOWN.__getitem__, reversed(number))) if set(number) <= set(_UPSIDE_DOWN) else None


def is_a_year(number: str) -> bool:
    """Logos move too, and few bibs are so high."""
    return len(number) == 4 and 1950 <= int(number) <= 2050


def _scrolls(sightings: Sequence[Sighting]) -> bool:
    """Whether it runs level along the top or the bottom of the picture, as in a ticker."""
    across, down = ([getattr(seen, axis) for seen in sightings] for axis in "xy")
    is_level = max(down) - min(down) <= max(sightings[0].height / 4, (max(across) - min(across)) / 20)
    return is_level and not _TICKER_EDGE < down[0] < 1 - _TICKER_EDGE


def moves(sightings: Sequence[Sighting]) -> bool:
    """Whether one number moves both in the picture and against the scene. A board does at most one of the two."""
    paths = grouped(sorted(sightings, key=lambda seen: seen.seconds), lambda seen: (seen.number, seen.shot))
    return any(_has_moved(a, b, _is_steady(path)) for path in paths.values() for a, b in combinations(path, 2))


def _is_steady(path: Sequence[Sighting]) -> bool:
    """Whether it goes one way in even steps, as an outline that jumps about does not."""
    steps = [hypot(b.x - a.x, b.y - a.y) for a, b in pairwise(path)]
    span = hypot(path[-1].x - path[0].x, path[-1].y - path[0].y)
    return len(steps) >= 3 and span >= max(0.8 * sum(steps), 2 * max(steps))


def _has_moved(a: Sighting, b: Sighting, is_steady: bool) -> bool:
    is_precise = is_steady or (a.is_exact and b.is_exact)
    least = max(_LEAST_MOVE, (0.2 if is_precise else 0.7) * max(a.height, b.height))
    x, y, camera_x, camera_y = b.x - a.x, b.y - a.y, b.camera_x - a.camera_x, b.camera_y - a.camera_y
    # A board near the camera outruns the scene a little.
    return hypot(x, y) >= least and hypot(x - camera_x, y - camera_y) >= least + 0.3 * hypot(camera_x, camera_y)


def stands_still(sightings: Sequence[Sighting]) -> bool:
    """Whether the number most often read has kept its very place for several frames."""
    [(number, frames)] = Counter(seen.number for seen in sightings).most_common(1)
    first, *rest = (seen for seen in sightings if seen.number == number)
    return frames >= _STILL_FRAMES and all(hypot(seen.x - first.x, seen.y - first.y) < _LEAST_MOVE / 8 for seen in rest)


def votes_of(tracks: Iterable[Track]) -> list[Vote]:
    """For each track, the numbers that were read surely while moving, in about as many frames as its best."""
    votes = []
    for index, track in enumerate(tracks):
        by_number = grouped(track, lambda seen: seen.number)
        sure = {number: sum(_is_sure(seen, track) for seen in group) for number, group in by_number.items()}
        for number, sightings in by_number.items():
            # Part of a bib is often hidden, but OCR seldom invents a digit.
            is_part = any(number != other and number in other and 3 * sure[other] >= sure[number] for other in sure)
            longest = max(sure[other] for other in sure if other == number or other not in number)
            if (
                sure[number]
                and 2 * sure[number] >= longest
                and not is_part
                and moves(sightings)
                and not _scrolls(sightings)
            ):
                second = sorted(seen.confidence for seen in sightings)[-2]
                surest = max(sightings, key=lambda seen: seen.confidence)
                picture = Picture("bib", surest.seconds, surest.box)
                votes.append(Vote(number, sure[number], second, sightings[0].seconds, picture, index))
    return votes


def _is_sure(sighting: Sighting, track: Track) -> bool:
    """The wrong way up, 28 still reads as 82, but less surely."""
    rivals = [s for s in track if s.seconds == sighting.seconds and len(s.number) >= len(sighting.number)]
    return sighting.confidence >= max(_SURE, *(rival.confidence - 0.05 for rival in rivals))


def boards_of(tracks: Iterable[Track]) -> Counter[str]:
    """How often each number was followed for a while and did not move by itself."""
    still = [Counter(s.number for s in track) for track in tracks if not moves(track)]
    return Counter(number for frames in still for number in frames if frames[number] >= _STILL_FRAMES)
