"""Finding a frame exactly, and decoding from there with PyAV or decord.

decord is for features that are to match those of projects which use it. Its own seeking lands on wrong frames in open
groups of pictures, AVI and transport streams, and it counts frames that do not decode. So it never seeks, and never
sees the file: it is handed the packets from a keyframe on, copied into a small Matroska file in memory.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from fractions import Fraction
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError, import_extra
from aqa_pipeline.extractors.video.container import Opening, decode_packets, open_stream, read_packets
from aqa_pipeline.extractors.video.display import (
    Coding,
    Planes,
    Size,
    check_frame_size,
    check_matrix,
    planes_of,
    square_pixel_size,
)
from aqa_pipeline.extractors.video.timeline import NOT_SHOWN, Keyframe, Timeline, has_unsteady_clock

_SEEK_OVER_FRAMES = 16  # a shorter gap is cheaper to decode through
_MOST_LEADING_FRAMES = 16
_STEPS_BACK = (0, 1, 2, 4, 16)
_CAN_SKIP_FRAMES = {"h264", "mpeg2video"}  # in these codecs nothing depends on a frame that is marked as no reference

Picture = np.ndarray | Planes  # upright; an array is RGB
# By default decord hands out a neighbour in place of a frame that does not decode. This share allows none.
_NO_SUBSTITUTES = "0.000000001"
_UNREADABLE_CODECS = {"av1", "gif"}
# decord decodes all that it is given, however slowly the frames are taken. Only a short piece bounds its memory.
_RUN_BYTES = 400 * limits.MIB
_LEAST_RUN_FRAMES, _MOST_RUN_FRAMES = 32, 500
_MOST_REORDERING = 16
_TICK = Fraction(1, 25)


class DecodeOptions(NamedTuple):
    size: Size | None = None  # None: each frame's own
    deinterlace: bool = False  # the frames that are flagged as interlaced
    planes: bool = False  # frames that need only a change of colours may come as Planes
    threads: int = 0  # 0: one for each core


class _Decoded(NamedTuple):
    number: int
    frame: av.VideoFrame
    pixel_aspect: float


class PyavDecoder:
    """Holds no open file, so any number of readings may be under way at once."""

    def __init__(self, path: Path, opening: Opening, timeline: Timeline) -> None:
        self._path = path
        self._opening = opening
        self._timeline = timeline

    def pictures(self, indices: Sequence[int], options: DecodeOptions) -> Iterator[tuple[int, Picture]]:
        converter = VideoReformatter()
        for decoded in (self._progressive if options.deinterlace else self._decoded)(indices, options.threads):
            yield decoded.number, self._convert(converter, decoded, options)

    def _decoded(self, indices: Sequence[int], threads: int) -> Iterator[_Decoded]:
        wanted = set(indices)
        can_skip = self._timeline.in_order and self._opening.codec in _CAN_SKIP_FRAMES
        may_skip = (lambda index: index not in wanted) if can_skip else None
        with closing(Cursor(self._path, self._timeline, may_skip, threads)) as cursor:
            for index in indices:
                if (frame := cursor.advance_to(index)) is not None:
                    check_matrix(self._path, frame)
                    yield _Decoded(index, frame, float(cursor.stream.codec_context.sample_aspect_ratio or 1))

    def _progressive(self, indices: Sequence[int], threads: int) -> Iterator[_Decoded]:
        """From the first interlaced frame on, the frames on either side of each are decoded too."""
        wanted = set(indices)
        if not self._opening.interlaced:
            for decoded in self._decoded(indices, threads):
                if decoded.frame.interlaced_frame:
                    wanted = {index for index in wanted if index >= decoded.number}
                    break
                yield decoded
            else:
                return
        near = {index + step for index in wanted for step in (-1, 0, 1)} - {-1, len(self._timeline.frame_times)}
        for _, alike in groupby(self._decoded(sorted(near), threads), _layout):
            yield from (decoded for decoded in _deinterlaced(alike) if decoded.number in wanted)

    def _convert(self, converter: VideoReformatter, decoded: _Decoded, options: DecodeOptions) -> Picture:
        geometry, frame = self._opening.geometry, decoded.frame
        stored_size = (frame.width, frame.height)
        if options.size:
            size = geometry.turned(options.size)
        elif stored_size == geometry.stored_size:
            size = geometry.turned(geometry.displayed_size)
        else:
            size = square_pixel_size(stored_size, decoded.pixel_aspect)
            check_frame_size(self._path, size)
        if options.planes and size == stored_size and (planes := planes_of(frame)):
            luma, blue, red = map(geometry.upright_view, planes)
            return Planes(luma, blue, red, Coding(frame.format.name, frame.colorspace, frame.color_range))
        return geometry.upright(converter.reformat(frame, *size, "rgb24", threads=1).to_ndarray())


def _layout(decoded: _Decoded) -> object:
    frame = decoded.frame
    return frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range, decoded.pixel_aspect


def _deinterlaced(alike: Iterable[_Decoded]) -> Iterator[_Decoded]:
    """A frame for each frame, at its first field's moment. Those that are not flagged stay as they are."""
    first = next(alike := iter(alike))
    frame, graph = first.frame, Graph()
    graph.threads = 1
    source = graph.add(
        "buffer",
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
        f":colorspace={frame.colorspace}:range={frame.color_range}",
    )
    graph.link_nodes(source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink"))
    graph.configure()
    for decoded in chain([first], alike, [None]):
        if decoded:
            decoded.frame.pts, decoded.frame.time_base = decoded.number, Fraction(1)
        graph.vpush(decoded.frame if decoded else None)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                frame = graph.vpull()
                yield _Decoded(round(frame.time), frame, first.pixel_aspect)


class Cursor:
    """Moves forward through a video, by decoding or by seeking. `may_skip` tells frames that need not come out."""

    stream: VideoStream

    def __init__(
        self, path: Path, timeline: Timeline, may_skip: Callable[[int], bool] | None = None, threads: int = 0
    ) -> None:
        self._path = path
        self._timeline = timeline
        self._may_skip = may_skip
        self._threads = threads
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
        self.stream.thread_type, self.stream.thread_count = "AUTO", self._threads
        return self._container


def is_worth_seeking(timeline: Timeline, from_index: int, to_index: int) -> bool:
    return bool(timeline.keyframe_starts[timeline.keyframe_before(to_index)] > from_index + _SEEK_OVER_FRAMES)


def _from_keyframe(packets: Iterator[av.Packet], goal: Keyframe) -> Iterator[av.Packet] | None:
    for packet in packets:
        if packet.is_keyframe and packet.pos is not None and packet.pos >= goal.position:
            return chain([packet], packets) if (packet.pos, packet.size) == (goal.position, goal.size) else None
    return None


class DecordDecoder:
    def __init__(self, path: Path, opening: Opening, timeline: Timeline) -> None:
        self._decord = import_extra("decord", "decord")
        self._decord.logging.set_level(self._decord.logging.QUIET)
        self._path = path
        self._opening = opening
        self._timeline = timeline
        if opening.codec in _UNREADABLE_CODECS:
            raise self._refusal(f"it does not decode {opening.codec.upper()}")

    def pictures(self, indices: Sequence[int], options: DecodeOptions) -> Iterator[tuple[int, np.ndarray]]:
        if options.deinterlace and self._opening.interlaced:
            raise self._refusal("it does not deinterlace")
        geometry = self._opening.geometry
        width, height = geometry.turned(options.size or geometry.displayed_size)
        failures = (self._decord.DECORDError, self._decord.DECORDLimitReachedError, RuntimeError, StopIteration)
        for run in self._runs(indices, max(_LEAST_RUN_FRAMES, _RUN_BYTES // (3 * width * height))):
            try:
                piece, held = self._piece_for(run)
                reader = self._decord.VideoReader(piece, width=width, height=height, fault_tol=_NO_SUBSTITUTES)
                wanted = set(run)
                # Frames are told apart by counting, so all are read: one that is lost shows only at the end.
                for index in held:
                    picture = reader.next()
                    if index in wanted:
                        # decord takes a narrow frame's row padding for further channels.
                        rows = picture.asnumpy().reshape(height, -1)[:, : 3 * width]
                        yield index, geometry.upright(rows.reshape(height, width, 3))
            except (*failures, av.FFmpegError, ValueError) as error:
                seconds = self._timeline.frame_times[run[0]]
                raise self._refusal(f"it fails on this {self._opening.codec} stream after {seconds:.2f} s") from error

    def _runs(self, indices: Sequence[int], frames_that_fit: int) -> list[list[int]]:
        """Frames that are read from one piece."""
        timeline = self._timeline
        runs: list[list[int]] = []
        for index in indices:
            if (
                not runs
                or index - runs[-1][0] >= frames_that_fit
                or is_worth_seeking(timeline, min(runs[-1][-1], runs[-1][0] + _MOST_RUN_FRAMES), index)
            ):
                runs.append([])
            runs[-1].append(index)
        return runs

    def _piece_for(self, run: list[int]) -> tuple[io.BytesIO, list[int]]:
        """A file that holds the run, and the frames that it decodes to."""
        piece = io.BytesIO()
        with closing(Cursor(self._path, self._timeline)) as cursor, av.open(piece, "w", format="matroska") as output:
            key, first = cursor.start_before(run[0])
            labels = self._timeline.frame_of_packet[self._timeline.keyframe(key).packet :]
            count = int(np.flatnonzero(labels <= run[-1] + _MOST_REORDERING)[-1]) + 1
            packets = cursor.packets_from(key)
            stream = output.add_stream_from_template(cursor.stream)
            stream.codec_context.framerate = 1 / _TICK
            trimmed = 0  # frames before an edit list's start, which Matroska cannot hide
            for number, packet in enumerate(islice(packets, count)):
                trimmed += packet.is_discard and (packet.dts or 0) < (self._opening.first_tick or 0)
                packet.stream, packet.time_base = stream, _TICK
                packet.pts, packet.dts, packet.duration = number, number, 1
                output.mux(packet)
        piece.seek(0)
        return piece, [NOT_SHOWN] * trimmed + sorted(index for index in labels[:count].tolist() if index >= first)

    def _refusal(self, cause: str) -> AqaError:
        return AqaError(f"{self._path}: decord cannot read this video: {cause}. Use the decoder pyav.")
