"""How much something in the picture moves as an athlete does, apart from the camera."""

from typing import Any, NamedTuple

import cv2
import numpy as np

SIZE = (160, 90)
_NOISE = np.full(SIZE[::-1], 10, np.uint8)  # grey levels
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_GRID = np.mgrid[8 : SIZE[0] : 16, 9 : SIZE[1] : 14].T.reshape(-1, 1, 2).astype(np.float32)
_TRACKING: dict[str, Any] = {
    "winSize": (11, 11),
    "maxLevel": 3,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.1),
    "minEigThreshold": 1e-3,
}
_FITTING: dict[str, Any] = {"ransacReprojThreshold": 0.7, "maxIters": 30, "refineIters": 2}
_LEAST_POINTS = 8
_LEAST_PIXELS = 4
_CORNERS = np.array([(SIZE[0] * x, SIZE[1] * y, 1) for x in (0.25, 0.75) for y in (0.25, 0.75)])
_STILL_CAMERA = np.eye(2, 3)
_CELLS = (16, 9)


class Look(NamedTuple):
    grey: np.ndarray
    darkest: np.ndarray  # within a pixel of each place, give or take noise
    lightest: np.ndarray
    camera: np.ndarray  # the affine map from this picture to the one before

    @property
    def pan(self) -> float:
        """How far the camera has moved the picture since the one before, as a share of its width."""
        shifts = _CORNERS @ self.camera.T - _CORNERS[:, :2]
        return float(np.abs(shifts).sum()) / len(_CORNERS) / SIZE[0]


def look_at(grey: np.ndarray, before: Look | None) -> Look:
    darkest = cv2.subtract(cv2.erode(grey, _NEIGHBOURS), _NOISE)
    lightest = cv2.add(cv2.dilate(grey, _NEIGHBOURS), _NOISE)
    return Look(grey, darkest, lightest, _STILL_CAMERA if before is None else _camera_move(grey, before.grey))


def action_in(before: Look, now: Look, after: Look) -> float:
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


def fineness(grey: np.ndarray) -> float:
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


def _fleeting(before: Look, now: Look, after: Look) -> np.ndarray:
    """Where the picture is lighter, or darker, than both just before and just after.

    A swinging limb passes a place in this way. A cut, a wipe, a dissolve or a caption that appears changes it for good.
    """
    lighter = cv2.subtract(now.grey, cv2.max(before.lightest, after.lightest))
    return cv2.max(lighter, cv2.subtract(cv2.min(before.darkest, after.darkest), now.grey))


def _warped(look: Look, move: np.ndarray, flags: int = 0) -> Look:
    """As another camera would have seen it. What this one did not see may be anything."""
    darkest = cv2.warpAffine(look.darkest, move, SIZE, flags=flags | cv2.INTER_NEAREST, borderValue=0)
    lightest = cv2.warpAffine(look.lightest, move, SIZE, flags=flags | cv2.INTER_NEAREST, borderValue=255)
    return look._replace(darkest=darkest, lightest=lightest)
