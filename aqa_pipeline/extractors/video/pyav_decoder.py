"""Finding a frame exactly, and decoding from there with PyAV."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from aqa_pipeline.extractors.video.container import Opening, decode_packets, open_stream, read_packets
from aqa_pipeline.extractors.video.geometry import Size, check_frame_size, square_pixel_size
from aqa_pipeline.extractors.video.timeline import NOT_SHOWN, Keyframe, Timeline, has_unsteady_clock

_SEEK_OVER_FRAMES = 16  # a shorter gap is cheaper to decode through
_MOST_LEADING_FRAMES = 16
_STEPS_BACK = (0, 1, 2, 4, 16)


class Cursor:
    """Moves forward through a video, by decoding or by seeking. `may_skip` tells frames that need not come out."""

    stream: VideoStream

    def __init__(self, path: Path, timeline: Timeline, may_skip: Callable[[int], bool] | None = None) -> None:
        self._path = path
        self._timeline = timeline
        self._may_skip = may_skip
        self._open_file = ExitStack()
        self._container: InputContainer | None = None
        self._frames: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._index = -1
        self._frame: av.VideoFrame | None = None

    def close(self) -> None:
        self._frames = iter(())
        self._open_file.close()

    def advance_to(self, index: int) -> av.VideoFrame | None:
        """The frame, or None if it does not decode."""
        if self._container is None or is_worth_seeking(self._timeline, self._index, index):
            self.start_before(index)
        while self._index < index:
            self._step()
        return self._frame if self._index == index else None

    def start_before(self, index: int) -> tuple[int, int]:
        """Go to a keyframe that leads to this frame. Returns its number, and the first frame that it gives."""
        nearest = self._timeline.keyframe_before(index)
        # Not all that is flagged as a keyframe gives pictures at once: some refresh the picture gradually.
        for key in sorted({max(0, nearest - back) for back in _STEPS_BACK}, reverse=True):
            self._frames = self._decode_from(key)
            self._step()
            if self._index <= index:
                break
        return key, self._index

    def packets_from(self, key: int) -> Iterator[av.Packet]:
        """Packets from a keyframe on, with their frame's index as `pts`, which the decoder hands on to the frame."""
        first = self._timeline.keyframe(key).packet
        packets = self._seek(key) if key else None
        if packets is None:
            packets = islice(read_packets(self._reopen(), self.stream), first, None)
        return map(self._label, packets, self._timeline.frame_of_packet[first:])

    def _step(self) -> None:
        self._index, self._frame = next(self._frames, (len(self._timeline.frame_times), None))

    def _decode_from(self, key: int) -> Iterator[tuple[int, av.VideoFrame]]:
        lost = self._frames_lost_at(key) if key and not self._timeline.in_order else 0
        packets = self.packets_from(key)
        frames = decode_packets(self.stream, packets)
        if self._timeline.in_order:
            return ((frame.pts, frame) for frame in frames if frame.pts is not None)
        return enumerate(frames, int(self._timeline.keyframe_starts[key]) + lost)

    def _frames_lost_at(self, key: int) -> int:
        """How many frames after this keyframe need pictures from before it, and so never come out."""
        packets = list(islice(self.packets_from(key), _MOST_LEADING_FRAMES + 1))
        return sum(packet.pts != NOT_SHOWN for packet in packets) - sum(1 for _ in decode_packets(self.stream, packets))

    def _label(self, packet: av.Packet, label: np.integer) -> av.Packet:
        packet.pts = index = int(label)
        if self._may_skip:
            skip = index != NOT_SHOWN and self._may_skip(index)
            self.stream.codec_context.skip_frame = "NONREF" if skip else "DEFAULT"
        return packet

    def _seek(self, key: int) -> Iterator[av.Packet] | None:
        """Seeking is only roughly right, so aim earlier until the very packet turns up."""
        container = self._container or self._reopen()
        goal = self._timeline.keyframe(key)
        for back in _STEPS_BACK:
            aim = self._timeline.keyframe(max(0, key - back))
            try:
                if has_unsteady_clock(container):
                    container.seek(aim.position, unsupported_byte_offset=True)
                else:
                    container.seek(aim.tick, stream=self.stream)
            except av.FFmpegError:
                return None
            if (packets := _from_keyframe(read_packets(container, self.stream), goal)) is not None:
                return packets
        return None

    def _reopen(self) -> InputContainer:
        self.close()
        self._container, self.stream = self._open_file.enter_context(open_stream(self._path))
        self.stream.thread_type = "AUTO"
        return self._container


def is_worth_seeking(timeline: Timeline, from_index: int, to_index: int) -> bool:
    return bool(timeline.keyframe_starts[timeline.keyframe_before(to_index)] > from_index + _SEEK_OVER_FRAMES)


def _from_keyframe(packets: Iterator[av.Packet], goal: Keyframe) -> Iterator[av.Packet] | None:
    for packet in packets:
        if packet.is_keyframe and packet.pos is not None and packet.pos >= goal.position:
            return chain([packet], packets) if (packet.pos, packet.size) == (goal.position, goal.size) else None
    return None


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
