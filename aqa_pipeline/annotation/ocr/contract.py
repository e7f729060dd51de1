"""What every OCR engine does. Pictures are RGB, uint8, (height, width, 3)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Text(NamedTuple):
    text: str
    confidence: float


class OcrEngine(ABC):
    @abstractmethod
    def detect(self, image: np.ndarray) -> list[np.ndarray]:
        """The outline of each run of text: four (x, y) corners, clockwise from the top left.

        The picture is searched at its own size, so the caller chooses between detail and time.
        """

    @abstractmethod
    def recognise(self, crops: Sequence[np.ndarray]) -> list[Text]:
        """The text of each picture of one upright line; '' where there is none."""


def bounds(outline: np.ndarray) -> tuple[float, float, float, float]:
    (left, top), (right, bottom) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    return left, top, right, bottom


def outline_of(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], dtype=np.float32)


def cut_out(image: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """What lies inside an outline, straightened."""
    import cv2

    width, height = (max(2, round(float(np.linalg.norm(outline[corner] - outline[0])))) for corner in (1, 3))
    straighten = cv2.getPerspectiveTransform(outline.astype(np.float32), outline_of(0, 0, width, height))
    return cv2.warpPerspective(
        image, straighten, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
