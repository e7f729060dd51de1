"""Finding bibs: probe a few frames, and follow each number found through the frames beside it."""

from collections.abc import Iterator, Sequence
from math import dist

import cv2
import numpy as np

from aqa_pipeline.annotation.matching.bib_votes import stands_still
from aqa_pipeline.annotation.matching.following import Follower
from aqa_pipeline.annotation.matching.footage import Frame
from aqa_pipeline.annotation.matching.motion import Motion
from aqa_pipeline.annotation.matching.numbers import BibDetector, digits_on, has_the_shape_of_a_number, read_number
from aqa_pipeline.annotation.matching.pictures import Album
from aqa_pipeline.annotation.matching.readings import Sighting, Track
from aqa_pipeline.annotation.matching.regions import area_around, short_side, sides_of, text_in
from aqa_pipeline.annotation.ocr.contract import OcrEngine

FRAMES_PER_SECOND = 12.5
_SEARCH_SIDE = 360  # pixels across the frame's shorter side
_TALLEST_NUMBER = 0.25  # of the shorter side
_CHANGED = 20  # grey levels


class BibSearch:
    """A search of a few seconds of frames, FRAMES_PER_SECOND of them."""

    def __init__(self, frames: Sequence[Frame], ocr: OcrEngine, detector: BibDetector | None, album: Album) -> None:
        self._frames, self._ocr, self._detector, self._album = frames, ocr, detector, album
        self._motion = Motion(frames)
        self._followed: list[Sighting] = []
        self._boards: list[Sighting] = []
        self.frames_searched = 0.0  # a part of a frame counts as that part

    def probe(self, index: int) -> Iterator[Track]:
        frame = self._frames[index]
        for outline in self._moving_text(index):
            if self._is_known(frame, outline) or not (numbers := read_number(self._ocr, frame.pixels, outline)):
                continue
            sightings = Follower(self._frames, self._motion, self._ocr).follow(index, outline, numbers)
            self._followed += sightings
            self._boards += sightings[:1] if stands_still(sightings) else ()
            yield Track(sightings, self._album.add(frame, area_around(outline, sides_of(outline)[0], frame.pixels)))

    def _is_known(self, frame: Frame, outline: np.ndarray) -> bool:
        """Whether a number has been followed to this place, or has stood still in it."""
        centre = outline.mean(axis=0) / len(frame.pixels)
        known = [*self._boards, *(seen for seen in self._followed if seen.seconds == frame.seconds)]
        return any(dist(centre, (seen.x, seen.y)) <= seen.height / 2 for seen in known)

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
