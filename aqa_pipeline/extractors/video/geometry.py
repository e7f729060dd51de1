"""From a picture as stored to the picture as displayed: pixel aspect, rotation and mirroring."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.video.stream import VideoStream

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError

Size = tuple[int, int]  # width, height

# Scalers leave ratios such as 2048:2043 behind. Resampling for those would only blur the picture.
_SQUARE_WITHIN = 0.02


@dataclass(frozen=True)
class Geometry:
    stored_size: Size
    pixel_aspect: float
    transposed: bool
    flip_across: bool
    flip_down: bool

    @classmethod
    def of(cls, stream: VideoStream, frame: av.VideoFrame) -> Self:
        a, b, c, d = 1, 0, 0, 1
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
        transposed = abs(b) > abs(a)
        across, down = (c, b) if transposed else (a, d)
        return cls(
            (frame.width, frame.height), float(stream.sample_aspect_ratio or 1), transposed, across < 0, down < 0
        )

    @property
    def displayed_size(self) -> Size:
        return self.turned(square_pixel_size(self.stored_size, self.pixel_aspect))

    def turned(self, size: Size) -> Size:
        """A size before the rotation as it is after, or the other way round."""
        return (size[1], size[0]) if self.transposed else size

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.upright_view(pixels))

    def upright_view(self, pixels: np.ndarray) -> np.ndarray:
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: -1 if self.flip_down else 1, :: -1 if self.flip_across else 1]


def square_pixel_size(stored_size: Size, pixel_aspect: float) -> Size:
    width, height = stored_size
    return stored_size if abs(pixel_aspect - 1) < _SQUARE_WITHIN else (max(1, round(width * pixel_aspect)), height)


def fit_within(size: Size, longest_side: int) -> Size:
    """The same shape, never larger, with even sides as encoders need them."""
    scale = min(1, longest_side / max(size))
    return max(2, round(size[0] * scale / 2) * 2), max(2, round(size[1] * scale / 2) * 2)


def check_frame_size(path: Path, size: Size) -> None:
    if size[0] * size[1] > limits.FRAME_PIXELS:
        raise AqaError(
            f"{path}: frames of {size[0]} x {size[1]} are past the limit of {limits.FRAME_PIXELS:,} pixels. "
            "Scale the video down."
        )
