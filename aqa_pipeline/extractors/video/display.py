"""From a picture as stored to the picture as displayed: pixel aspect, rotation, mirroring, colour and HDR."""

import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError

Size = tuple[int, int]  # width, height

# Scalers leave ratios such as 2048:2043 behind. Resampling for those would only blur the picture.
_SQUARE_WITHIN = 0.02
# FFmpeg's numbers, which are those of ITU-T H.273.
PQ, HLG = 16, 18
_NEAREST_MATRIX = {3: 2, 10: 9}  # 'reserved' says nothing, and BT.2020's two forms differ only in strong colours
_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
_WHITE_NITS = 203  # where BT.2408 puts an ordinary picture's white
_KNEE = 0.8  # of white: brighter light is compressed
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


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


class Coding(NamedTuple):
    """What decides the colour that a frame's values stand for."""

    format: str
    matrix: int
    range: int


class Planes(NamedTuple):
    """An upright frame of 8-bit 4:2:0 with even sides, as it was decoded."""

    luma: np.ndarray
    blue: np.ndarray
    red: np.ndarray
    coding: Coding


def check_matrix(path: Path, frame: av.VideoFrame) -> None:
    """Give the frame the nearest colour matrix that FFmpeg's scaler takes, or refuse it if none is near."""
    frame.colorspace = 0 if frame.format.is_rgb else _NEAREST_MATRIX.get(frame.colorspace, frame.colorspace)
    if frame.colorspace not in _MATRICES:
        raise AqaError(
            f"{path}: its colours are coded with a rare matrix (number {frame.colorspace} of H.273, such as YCgCo or "
            "ICtCp). Convert it: ffmpeg -i VIDEO -vf zscale=matrix=709,format=yuv420p -crf 18 converted.mp4"
        )


def planes_of(frame: av.VideoFrame) -> list[np.ndarray] | None:
    """Views of the frame's three planes, if it is of the kind that `Planes` holds."""
    if frame.format.name not in {"yuv420p", "yuvj420p"} or frame.width % 2 or frame.height % 2:
        return None
    planes: Any = frame.planes
    return [np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in planes]


def rgb_of(planes: Planes) -> np.ndarray:
    """The pixels that the decoder would have given."""
    packed = np.concatenate([plane.ravel() for plane in planes[:3]]).reshape(-1, planes.luma.shape[1])
    frame = av.VideoFrame.from_ndarray(packed, format=planes.coding.format)
    frame.colorspace, frame.color_range = planes.coding.matrix, planes.coding.range
    return VideoReformatter().reformat(frame, format="rgb24", threads=1).to_ndarray()


def rgb_table(coding: Coding) -> np.ndarray:
    """FFmpeg's RGB for every stored colour, in the row `blue << 16 | red << 8 | luma`.

    Its rounding differs between processors, so it is asked and not imitated: one frame holds all colours, in a pair
    of rows for each blue and 128 columns for each red.
    """
    levels = np.arange(256, dtype=np.uint8)
    luma = np.tile(levels.reshape(2, 128), (256, 256))
    blue, red = np.broadcast_arrays(levels[:, None], levels.repeat(64))
    strips = [np.hsplit(plane, 8) for plane in (luma, blue, red)]  # the scaler has a limit on width
    rgb = np.hstack([rgb_of(Planes(*strip, coding)) for strip in zip(*strips, strict=True)])  # type: ignore[call-arg]
    return rgb.reshape(256, 2, 256, 128, 3).swapaxes(1, 2).reshape(-1, 3)


def tone_mapped(pixels: np.ndarray, transfer: int) -> np.ndarray:
    """BT.2100 RGB in PQ or HLG as BT.709. An ordinary picture that was made HDR by BT.2408 comes back as it was."""
    light = _light(transfer)[pixels]
    if transfer == HLG:
        light *= (light @ _BT2020_LUMA)[..., None] ** 0.2  # as on a screen of 1,000 nits
    light = (light @ _BT2020_TO_BT709.T).clip(0) * ((1000 if transfer == HLG else 10_000) / _WHITE_NITS)
    peak = light.max(-1, keepdims=True).clip(_KNEE)  # all channels are dimmed alike, which keeps the hue
    light *= (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak
    return np.rint(255 * light ** (1 / 2.4)).astype(np.uint8)


@cache
def _light(transfer: int) -> np.ndarray:
    """For each 8-bit level, its share of the greatest light."""
    signal = np.arange(256) / 255
    if transfer == HLG:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        power = signal ** (1 / 78.84375)
        light = ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    return light.astype(np.float32)
