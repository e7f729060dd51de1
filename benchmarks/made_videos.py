"""Videos for tests, and frames that say which one they are."""

from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

_BITS = 20


def write_video(
    path, frames, fps=25, *, codec="libx264", pix_fmt="yuv420p", options=None, ticks=None, muxer=None, prepare=None
):
    """Encode RGB uint8 frames. `ticks` are timestamps in frames; `prepare` may change the stream before encoding."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = iter(frames)
    first = next(frames)
    defaults = {"preset": "veryfast", "crf": "18", "threads": "1"} if codec == "libx264" else {}
    with av.open(str(path.absolute()), "w", container_options=muxer) as container:
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), options=defaults | (options or {}))
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = pix_fmt
        if prepare:
            prepare(stream)
        for number, pixels in enumerate(chain([first], frames)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts = number if ticks is None else ticks[number]
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def numbered_frames(count, size=(160, 48), first=0):
    """Frames that show their number as black and white bars, which survives any codec and scaling."""
    width, height = size
    bit_of_column = np.arange(width) * _BITS // width
    for number in range(first, first + count):
        row = np.where(number >> bit_of_column & 1, 220, 30).astype(np.uint8)
        yield np.broadcast_to(row[None, :, None], (height, width, 3))


def number_of(pixels):
    height, width = pixels.shape[:2]
    centres = ((np.arange(_BITS) + 0.5) * width / _BITS).astype(int)
    return int((pixels[height // 2, centres, 1] > 128) @ (1 << np.arange(_BITS)))
