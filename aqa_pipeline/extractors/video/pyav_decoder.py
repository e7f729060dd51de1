"""Decoding with PyAV."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from aqa_pipeline.extractors.video.cursor import Cursor
from aqa_pipeline.extractors.video.geometry import Size, check_frame_size, square_pixel_size
from aqa_pipeline.extractors.video.opening import Opening
from aqa_pipeline.extractors.video.timeline import Timeline

# In these codecs nothing depends on a frame that is marked as no reference.
_CAN_SKIP_FRAMES = {"h264", "mpeg2video"}


class PyavDecoder:
    """Holds no open file, so any number of readings may be under way at once."""

    def __init__(self, path: Path, opening: Opening, timeline: Timeline) -> None:
        self._path = path
        self._opening = opening
        self._timeline = timeline

    def pictures(self, indices: Sequence[int], size: Size | None) -> Iterator[tuple[int, np.ndarray]]:
        wanted = set(indices)
        converter = VideoReformatter()
        can_skip = self._timeline.in_order and self._opening.codec in _CAN_SKIP_FRAMES
        may_skip = (lambda index: index not in wanted) if can_skip else None
        with closing(Cursor(self._path, self._timeline, may_skip)) as cursor:
            for index in indices:
                if (frame := cursor.advance_to(index)) is not None:
                    yield index, self._convert(converter, frame, size, cursor.stream)

    def _convert(
        self, converter: VideoReformatter, frame: av.VideoFrame, size: Size | None, stream: VideoStream
    ) -> np.ndarray:
        geometry = self._opening.geometry
        stored_size = (frame.width, frame.height)
        if size:
            width, height = geometry.turned(size)
        elif stored_size == geometry.stored_size:
            width, height = geometry.turned(geometry.displayed_size)
        else:
            width, height = square_pixel_size(stored_size, float(stream.codec_context.sample_aspect_ratio or 1))
            check_frame_size(self._path, (width, height))
        rgb = converter.reformat(frame, width, height, "rgb24", threads=1)
        return geometry.upright(rgb.to_ndarray())
