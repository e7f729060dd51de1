"""Finding bibs: probe a few frames, and follow each number found through the frames beside it."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from aqa_pipeline.annotation.matching.bib_votes import moves
from aqa_pipeline.annotation.matching.footage import Frame
from aqa_pipeline.annotation.matching.motion import Motion
from aqa_pipeline.annotation.matching.numbers import BibDetector, digits_on, has_the_shape_of_a_number, read_number
from aqa_pipeline.annotation.matching.pictures import Album
from aqa_pipeline.annotation.matching.readings import Sighting, Track
from aqa_pipeline.annotation.matching.regions import area_around, short_side, sides_of, text_in
from aqa_pipeline.annotation.ocr.contract import OcrEngine, Text

FRAMES_PER_SECOND = 12.5
_SEARCH_SIDE = 360  # pixels across the frame's shorter side
_TALLEST_NUMBER = 0.25  # of the shorter side
_CHANGED = 20  # grey levels
_FOLLOWED_TEXT_PIXELS = 22
_FOLLOWED_FRAMES = 6  # each way
_ENOUGH_FRAMES = 3  # each way


class BibSearch:
    """A search of a few seconds of frames, FRAMES_PER_SECOND of them."""

    def __init__(self, frames: Sequence[Frame], ocr: OcrEngine, detector: BibDetector | None, album: Album) -> None:
        self._frames, self._ocr, self._detector, self._album = frames, ocr, detector, album
        self._motion = Motion(frames)
        self._followed: set[tuple[float, str]] = set()
        self.frames_searched = 0.0  # a part of a frame counts as that part

    def probe(self, index: int) -> Iterator[Track]:
        frame = self._frames[index]
        for outline in self._moving_text(index):
            numbers = read_number(self._ocr, frame.pixels, outline)
            if not numbers or (frame.seconds, numbers[0].text) in self._followed:
                continue
            sightings = _sightings(numbers, frame, outline, np.zeros(2), 0)
            for direction in (1, -1):
                self._follow(index, outline, direction, sightings)
            self._followed |= {(sighting.seconds, sighting.number) for sighting in sightings}
            picture = self._album.add(frame, area_around(outline, sides_of(outline)[0], frame.pixels))
            yield Track(tuple(sorted(sightings, key=lambda sighting: sighting.seconds)), picture)

    def _moving_text(self, index: int) -> list[np.ndarray]:
        pixels, scale = self._frames[index].pixels, self._motion.scale
        change = self._motion.own_change(index)
        changed = np.argwhere(cv2.blur(change, (3, 3)) >= _CHANGED)[:, ::-1] / scale
        if not len(changed):
            return []
        if self._detector:
            self.frames_searched += 1
            return [digits_on(self._ocr, pixels, bib) for bib in self._detector(pixels)]
        area = area_around(changed, short_side(pixels) / 20, pixels)
        self.frames_searched += area.of(pixels).size / pixels.size

        def has_moved(outline: np.ndarray) -> bool:
            small = area_around(outline * scale, 0, change)
            return bool(small.of(change).mean() >= 0.15 * small.of(self._motion.grey(index)).std())

        return [
            outline
            for outline in text_in(self._ocr, pixels, area, min(1.5, _SEARCH_SIDE / short_side(pixels)))
            if has_the_shape_of_a_number(outline)
            and sides_of(outline)[0] <= _TALLEST_NUMBER * short_side(pixels)
            and has_moved(outline)
        ]

    def _follow(self, index: int, outline: np.ndarray, direction: int, sightings: list[Sighting]) -> None:
        """Add what is read in the frames on one side, until it is enough or the number is lost."""
        origin = ground = centre = outline.mean(axis=0)
        speed, found, missed, shot = np.zeros(2), 0, 0, 0
        for _ in range(_FOLLOWED_FRAMES):
            if not 0 <= index + direction < len(self._frames):
                return
            if (carried := self._motion.carried(ground, index, direction)) is None:
                carried, shot = ground, shot + direction
            ground, index, centre = carried, index + direction, centre + speed
            frame = self._frames[index]
            if near := self._number_near(frame.pixels, centre, outline):
                numbers, outline = near
                sightings += _sightings(numbers, frame, outline, ground - origin, shot)
                speed = speed + (outline.mean(axis=0) - centre) / (missed + 1)
                centre, found, missed = outline.mean(axis=0), found + 1, 0
            else:
                missed += 1
            if missed == 2 or (found >= _ENOUGH_FRAMES and moves(sightings)):
                return

    def _number_near(
        self, pixels: np.ndarray, centre: np.ndarray, like: np.ndarray
    ) -> tuple[list[Text], np.ndarray] | None:
        short, long = sides_of(like)
        area = area_around(centre[None], long / 2 + max(2 * short, short_side(pixels) / 6), pixels)
        outlines = [
            outline
            for outline in text_in(self._ocr, pixels, area, min(2.0, _FOLLOWED_TEXT_PIXELS / short))
            if has_the_shape_of_a_number(outline) and 0.5 <= sides_of(outline)[0] / short <= 2
        ]
        for outline in sorted(outlines, key=lambda outline: np.linalg.norm(outline.mean(axis=0) - centre))[:2]:
            if numbers := read_number(self._ocr, pixels, outline):
                return numbers, outline
        return None


def _sightings(numbers: list[Text], frame: Frame, outline: np.ndarray, camera: np.ndarray, shot: int) -> list[Sighting]:
    place = np.array([*outline.mean(axis=0), sides_of(outline)[0], *camera], float) / len(frame.pixels)
    x, y, height, camera_x, camera_y = place.round(4).tolist()
    return [
        Sighting(text, round(sure, 3), frame.seconds, x, y, height, camera_x, camera_y, shot) for text, sure in numbers
    ]
