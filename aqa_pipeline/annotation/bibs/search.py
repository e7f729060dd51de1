"""Finding bibs: probe a few frames, and follow each number found through the frames beside it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import dist

import cv2
import numpy as np

from aqa_pipeline.annotation.bibs.votes import moves, stands_still
from aqa_pipeline.annotation.ocr.engines import OcrEngine, Text, bounds, cut_out
from aqa_pipeline.annotation.ocr.pictures import Frame, area_around, grey, short_side, sides_of, text_in
from aqa_pipeline.annotation.ocr.readings import Sighting, Track

_SIDE = 180  # pixels across the shorter side of the frames that are compared
_GRID_STEP = 16
_STILL_PIXELS = 0.3
_NO_MOVEMENT = np.eye(2, 3)

# From a picture to the outlines of the bibs in it.
BibDetector = Callable[[np.ndarray], list[np.ndarray]]

_NUMBER = re.compile(r"[^\w#]?([0-9]{1,5})\W?")
_LEAST_CONFIDENCE = 0.5
_BIB_PIXELS = 96  # a bib is enlarged to this before its digits are looked for

_TEXT_PIXELS = 22  # the height at which a number is looked for again
_MOST_FRAMES = 6  # each way
_ENOUGH_FRAMES = 3  # each way
_SAME_LOOK = 0.7  # correlation

FRAMES_PER_SECOND = 12.5
_SEARCH_SIDE = 360  # pixels across the frame's shorter side
_TALLEST_NUMBER = 0.25  # of the shorter side
_CHANGED = 20  # grey levels


class Motion:
    """Movement between neighbouring frames, worked out when asked for."""

    def __init__(self, frames: Sequence[Frame]) -> None:
        self.scale = scale = min(1.0, _SIDE / short_side(frames[0].pixels))
        self._count = len(frames)
        self.grey = small = cache(lambda index: grey(frames[index].pixels, scale))
        self._camera = cache(lambda index: _camera_between(small(index), small(index + 1)))

    def carried(self, point: np.ndarray, index: int, direction: int) -> np.ndarray | None:
        """Where the camera alone puts a point in the next (1) or previous (-1) frame; None across a cut or a blur."""
        camera = self._towards(index, direction)
        return None if camera is None else camera[:, :2] @ point + camera[:, 2] / self.scale

    def own_change(self, index: int) -> np.ndarray:
        """At `scale`, the change in grey levels that neither the camera nor an overlay explains."""
        now = self.grey(index)
        change = np.zeros_like(now)
        for direction in (-1, 1):
            if 0 <= index + direction < self._count:
                other = self.grey(index + direction)
                difference = cv2.absdiff(now, other)
                if (camera := self._towards(index, direction)) is not None:
                    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
                    steadied = cv2.warpAffine(other, camera, now.shape[::-1], None, flags, cv2.BORDER_REPLICATE)
                    difference = np.minimum(difference, cv2.absdiff(now, steadied))
                change = np.maximum(change, difference)
        return change

    def _towards(self, index: int, direction: int) -> np.ndarray | None:
        camera = self._camera(min(index, index + direction))
        return camera if camera is None or direction > 0 else cv2.invertAffineTransform(camera)


class BibSearch:
    """A search of a few seconds of frames, FRAMES_PER_SECOND of them."""

    def __init__(self, frames: Sequence[Frame], ocr: OcrEngine, detector: BibDetector | None) -> None:
        self._frames, self._ocr, self._detector = frames, ocr, detector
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
            yield sightings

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
            left, top, right, bottom = (round(side / len(frame.pixels), 4) for side in bounds(outline))
            self._sightings.append(seen._replace(is_exact=place is not None, box=(left, top, right, bottom)))

    def _find_again(self, number: str, pixels: np.ndarray, outline: np.ndarray) -> np.ndarray | None:
        """Where the number's first look recurs. Outlines jump about even on a board; its pixels do not."""
        short, _ = sides_of(outline)
        look = self._first_looks.setdefault(number, area_around(outline, -short / 8, pixels).of(pixels))
        area = area_around(outline.mean(axis=0)[None], max(look.shape[:2]) / 2 + 0.75 * short, pixels)
        if np.less(area.of(pixels).shape, look.shape).any():
            return None
        _, likeness, _, corner = cv2.minMaxLoc(cv2.matchTemplate(area.of(pixels), look, cv2.TM_CCOEFF_NORMED))
        return np.add(corner, area[:2]) + np.divide(look.shape[1::-1], 2) if likeness >= _SAME_LOOK else None


def read_number(ocr: OcrEngine, image: np.ndarray, outline: np.ndarray) -> list[Text]:
    """The numbers that the quarter turns of an outline give, surest first."""
    crop = cut_out(image, outline)
    shape = crop.shape[1] / crop.shape[0]
    turns = (0, 2) if shape > 1.25 else (1, 3) if shape < 0.55 else (1, 3, 0, 2) if shape < 0.8 else (0, 2, 1, 3)
    numbers: dict[str, float] = {}
    for turn in turns:
        [(text, confidence)] = ocr.recognise([np.rot90(crop, turn)])
        if (digits := _NUMBER.fullmatch(text.replace(" ", ""))) and confidence >= _LEAST_CONFIDENCE:
            numbers[digits[1]] = max(confidence, numbers.get(digits[1], 0))
        elif confidence >= 0.9 and len(text) >= 4 and text.isalpha():
            return []  # a word, so no other turn is worth trying
    return sorted((Text(*number) for number in numbers.items()), key=lambda number: -number.confidence)


def has_the_shape_of_a_number(outline: np.ndarray) -> bool:
    short, long = sides_of(outline)
    return long <= 4 * short


def digits_on(ocr: OcrEngine, image: np.ndarray, bib: np.ndarray) -> np.ndarray:
    """The outline of a bib's largest print, which leaves out its sponsors; the whole bib if none is found."""
    short, long = sides_of(bib)
    outlines = text_in(ocr, image, area_around(bib, short / 4, image), _BIB_PIXELS / max(long, 1))
    low, high = bib.min(axis=0), bib.max(axis=0)
    inside = [outline for outline in outlines if ((low <= outline.mean(axis=0)) & (outline.mean(axis=0) <= high)).all()]
    return max(filter(has_the_shape_of_a_number, inside), key=sides_of, default=bib)


def _camera_between(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """A grid, not the strongest corners, is followed, so that the scene outvotes a sharp caption."""
    rows, columns = (np.arange(_GRID_STEP / 2, side, _GRID_STEP) for side in before.shape)
    grid = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2).astype(np.float32)
    if not len(grid):
        return None
    moved, textured, error = cv2.calcOpticalFlowPyrLK(before, after, grid, grid.copy(), winSize=(13, 13), maxLevel=3)
    textured = textured.ravel() == 1
    shifted = textured & (np.linalg.norm(moved - grid, axis=1) > _STILL_PIXELS)
    if shifted.sum() < max(3, textured.sum() / 2):
        return _NO_MOVEMENT
    if shifted.sum() < 0.2 * len(grid) and np.ptp(grid[shifted, 0]) < before.shape[1] / 2:
        return _NO_MOVEMENT  # an athlete before a blank wall
    sound = shifted & (error.ravel() < 20)
    if sound.sum() < 0.1 * len(grid) + 3:
        return None
    camera, agree = cv2.estimateAffinePartial2D(grid[sound], moved[sound], ransacReprojThreshold=1.5)
    return camera if camera is not None and agree.sum() >= 0.3 * shifted.sum() else None
