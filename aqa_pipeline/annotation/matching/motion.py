"""Telling what moves by itself from what the camera moves."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from aqa_pipeline.annotation.matching.footage import Frame
from aqa_pipeline.annotation.matching.regions import grey, short_side

_SIDE = 180  # pixels across the shorter side of the frames that are compared
_GRID_STEP = 16
_STILL_PIXELS = 0.3
_NO_MOVEMENT = np.eye(2, 3)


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
