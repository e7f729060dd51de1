"""Following a number through the frames beside the one in which it was found."""

from collections.abc import Sequence

import cv2
import numpy as np

from aqa_pipeline.annotation.matching.bib_votes import moves, stands_still
from aqa_pipeline.annotation.matching.footage import Frame
from aqa_pipeline.annotation.matching.motion import Motion
from aqa_pipeline.annotation.matching.numbers import has_the_shape_of_a_number, read_number
from aqa_pipeline.annotation.matching.readings import Sighting
from aqa_pipeline.annotation.matching.regions import area_around, short_side, sides_of, text_in
from aqa_pipeline.annotation.ocr.contract import OcrEngine, Text

_TEXT_PIXELS = 22  # the height at which a number is looked for again
_MOST_FRAMES = 6  # each way
_ENOUGH_FRAMES = 3  # each way
_SAME_LOOK = 0.7  # correlation


class Follower:
    def __init__(self, frames: Sequence[Frame], motion: Motion, ocr: OcrEngine) -> None:
        self._frames, self._motion, self._ocr = frames, motion, ocr
        self._sightings: list[Sighting] = []
        self._first_looks: dict[str, np.ndarray] = {}

    def follow(self, index: int, outline: np.ndarray, numbers: list[Text]) -> tuple[Sighting, ...]:
        self._add(numbers, self._frames[index], outline, np.zeros(2), 0)
        for direction in (1, -1):
            self._follow_one_way(index, outline, direction, numbers[0].text)
        return tuple(sorted(self._sightings, key=lambda sighting: sighting.seconds))

    def _follow_one_way(self, index: int, outline: np.ndarray, direction: int, number: str) -> None:
        origin = ground = centre = outline.mean(axis=0)
        speed, found, missed, shot = np.zeros(2), 0, 0, 0
        for _ in range(_MOST_FRAMES):
            if not 0 <= index + direction < len(self._frames):
                return
            if (carried := self._motion.carried(ground, index, direction)) is None:
                carried, shot = ground, shot + direction
            ground, index, centre = carried, index + direction, centre + speed
            if near := self._number_near(self._frames[index].pixels, centre, outline, number):
                numbers, outline = near
                self._add(numbers, self._frames[index], outline, ground - origin, shot)
                speed = speed + (outline.mean(axis=0) - centre) / (missed + 1)
                centre, found, missed = outline.mean(axis=0), found + 1, 0
            else:
                missed += 1
            is_known = (found >= _ENOUGH_FRAMES and moves(self._sightings)) or stands_still(self._sightings)
            if missed == 2 or is_known:
                return

    def _number_near(
        self, pixels: np.ndarray, centre: np.ndarray, like: np.ndarray, number: str
    ) -> tuple[list[Text], np.ndarray] | None:
        short, long = sides_of(like)
        area = area_around(centre[None], long / 2 + max(1.5 * short, short_side(pixels) / 6), pixels)
        outlines = [
            outline
            for outline in text_in(self._ocr, pixels, area, min(2.0, _TEXT_PIXELS / short))
            if has_the_shape_of_a_number(outline) and 0.5 <= sides_of(outline)[0] / short <= 2
        ]
        for outline in sorted(outlines, key=lambda outline: np.linalg.norm(outline.mean(axis=0) - centre))[:2]:
            numbers = read_number(self._ocr, pixels, outline)
            # Another number in another place is another thing, such as a board that the athlete passes.
            is_there = np.linalg.norm(outline.mean(axis=0) - centre) <= long
            if numbers and (is_there or any(text == number for text, _ in numbers)):
                return numbers, outline
        return None

    def _add(self, numbers: list[Text], frame: Frame, outline: np.ndarray, camera: np.ndarray, shot: int) -> None:
        for number, confidence in numbers:
            place = self._find_again(number, frame.pixels, outline)
            centre = outline.mean(axis=0) if place is None else place
            lengths = np.array([*centre, sides_of(outline)[0], *camera], float) / len(frame.pixels)
            x, y, height, camera_x, camera_y = lengths.round(4).tolist()
            seen = Sighting(number, round(confidence, 3), frame.seconds, x, y, height, camera_x, camera_y, shot)
            self._sightings.append(seen._replace(is_exact=place is not None))

    def _find_again(self, number: str, pixels: np.ndarray, outline: np.ndarray) -> np.ndarray | None:
        """Where the number's first look recurs. Outlines jump about even on a board; its pixels do not."""
        short, _ = sides_of(outline)
        look = self._first_looks.setdefault(number, area_around(outline, -short / 8, pixels).of(pixels))
        area = area_around(outline.mean(axis=0)[None], max(look.shape[:2]) / 2 + 0.75 * short, pixels)
        if np.less(area.of(pixels).shape, look.shape).any():
            return None
        _, likeness, _, corner = cv2.minMaxLoc(cv2.matchTemplate(area.of(pixels), look, cv2.TM_CCOEFF_NORMED))
        return np.add(corner, area[:2]) + np.divide(look.shape[1::-1], 2) if likeness >= _SAME_LOOK else None
