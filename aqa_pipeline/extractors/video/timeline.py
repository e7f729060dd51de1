"""The time of every frame and the place of every keyframe, from the packets alone: headers are not trusted."""

from array import array
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.extractors.video.container import Opening, decode_packets, open_stream, read_opening, read_packets

NOT_SHOWN = -1
_UNKNOWN = -(2**63)
_CLOCK_JUMP_SECONDS = 10  # as in the ffmpeg command
_VP8_SHOW_FRAME = 0x10
_LEAST_MPEG4_PICTURE_BYTES = 10  # a shorter packet stands for a dropped frame, or for one packed with another
_READ_WHOLE_UNDER_BYTES = 32 * limits.MIB
_FAR_FUTURE_SECONDS = 10**7


class Keyframe(NamedTuple):
    packet: int  # its number in file order
    position: int  # in bytes
    size: int
    tick: int


@dataclass(frozen=True)
class Timeline:
    frame_times: np.ndarray  # seconds from the first frame, ascending
    duration_seconds: float
    cut_off: bool
    frame_of_packet: np.ndarray  # an index into frame_times, or NOT_SHOWN
    keyframes: np.ndarray  # a row of Keyframe's fields each
    keyframe_starts: np.ndarray  # the first frame that decoding from each keyframe gives
    in_order: bool  # if not, frame_of_packet is right only give or take the reordering, and frames must be counted

    def keyframe_before(self, index: int) -> int:
        return max(0, int(np.searchsorted(self.keyframe_starts, index, side="right")) - 1)

    def keyframe(self, number: int) -> Keyframe:
        return Keyframe(*self.keyframes[number].tolist())


def has_unsteady_clock(container: InputContainer) -> bool:
    """Whether timestamps may be absent or start again midway, as in transport streams that were joined."""
    flags = av.format.Flags
    return bool(flags(container.format.flags) & (flags.ts_discont | flags.no_timestamps))


def nominal_frame_seconds(stream: VideoStream) -> float:
    return 1 / float(stream.guessed_rate or stream.average_rate or 25)


def read_timeline(path: Path, opening: Opening) -> Timeline:
    with open_stream(path) as (container, stream):
        packets = _PacketList(container, stream, opening)
        tick_seconds = float(stream.time_base or 1)
        frame_seconds = nominal_frame_seconds(stream)
        unsteady = has_unsteady_clock(container)
    shown = packets.shown if packets.frame_each else _packets_that_decode(path, len(packets.shown))
    shown[: opening.first_key] = False
    if opening.cut_off and unsteady:
        shown[-1] = False  # nothing marks a transport stream's last packet as incomplete

    in_order = opening.in_order and bool((packets.pts[shown] != _UNKNOWN).all())
    ticks = packets.pts if in_order else packets.dts
    seconds = np.cumsum(shown) * frame_seconds if (ticks[shown] == _UNKNOWN).any() else ticks * tick_seconds
    if unsteady:
        seconds[shown] = _on_one_clock(seconds[shown], frame_seconds)
    # An open group of pictures starts with frames that refer to pictures from before the file's start.
    shown &= seconds >= seconds[opening.first_shown]

    order = np.flatnonzero(shown)[np.argsort(seconds[shown], kind="stable")]
    if not len(order):
        raise AqaError(f"{path}: no frame can be decoded: the stream is cut off or damaged. Use another copy.")
    frame_of_packet = np.full(len(shown), NOT_SHOWN, np.int32)
    frame_of_packet[order] = np.arange(len(order))
    frame_times = np.round(seconds[order] - seconds[order[0]], 6)
    frame_times.flags.writeable = False
    duration = frame_times[-1] + last_frame_seconds(packets.lengths[order[-1]] * tick_seconds, frame_seconds)
    # A keyframe that is not shown itself gives the frames after those that came before it.
    keys = packets.keyframes[:, 0]
    starts = np.maximum.accumulate(frame_of_packet)[keys] + ~shown[keys]
    return Timeline(
        frame_times, round(float(duration), 6), packets.cut_off, frame_of_packet, packets.keyframes, starts, in_order
    )


def last_frame_seconds(packet_seconds: float, frame_seconds: float) -> float:
    """How long the last frame stays. Many files leave its length out, or give a single tick."""
    return packet_seconds if packet_seconds > 0.002 else frame_seconds


class _PacketList:
    """What one pass over the file, without decoding, tells of each packet."""

    def __init__(self, container: InputContainer, stream: VideoStream, opening: Opening) -> None:
        self.cut_off = opening.cut_off
        rows, keyframes = array("q"), array("q")
        last_position = -1
        is_vp8 = opening.codec == "vp8"
        for number, packet in enumerate(read_packets(container, stream, self._note_cut)):
            pts, dts = packet.pts, packet.dts
            pts = _UNKNOWN if pts is None else pts
            dts = _UNKNOWN if dts is None else dts
            hidden = packet.is_discard or (is_vp8 and not bytes(packet)[0] & _VP8_SHOW_FRAME)
            rows.extend((pts, dts, packet.duration or 0, packet.size, hidden))
            # After a seek a keyframe is known by its position, so only those with one of their own are listed.
            if packet.is_keyframe and (number == opening.first_key or (packet.pos or 0) > last_position):
                last_position = packet.pos or 0
                keyframes.extend(Keyframe(number, last_position, packet.size, dts if pts == _UNKNOWN else pts))
        self.pts, self.dts, self.lengths, sizes, hidden_ones = np.array(rows).reshape(-1, 5).T
        self.shown = hidden_ones == 0
        self.keyframes = np.array(keyframes).reshape(-1, 4)
        may_be_empty = opening.codec == "mpeg4" and sizes.min() < _LEAST_MPEG4_PICTURE_BYTES
        self.frame_each = opening.frame_per_packet and not may_be_empty

    def _note_cut(self) -> None:
        self.cut_off = True


def _packets_that_decode(path: Path, count: int) -> np.ndarray:
    """The slow way, for the rare stream whose packets are not a frame each."""

    def numbered(number: int, packet: av.Packet) -> av.Packet:
        packet.pts = number
        return packet

    shown = np.zeros(count, bool)
    with open_stream(path) as (container, stream):
        stream.thread_type = "AUTO"
        packets = map(numbered, range(count), read_packets(container, stream))
        shown[[frame.pts for frame in decode_packets(stream, packets) if frame.pts is not None]] = True
    return shown


def _on_one_clock(seconds: np.ndarray, frame_seconds: float) -> np.ndarray:
    """Where the clock jumps, make what follows go on from the last frame before the jump."""
    steps = np.diff(seconds)
    reordering = min(17 * frame_seconds, _CLOCK_JUMP_SECONDS)
    jumps = np.flatnonzero((steps < -reordering) | (steps > _CLOCK_JUMP_SECONDS)) + 1
    stretches = np.split(seconds.copy(), jumps)
    for before, stretch in pairwise(stretches):
        stretch += before.max() + frame_seconds - stretch.min()
    return np.concatenate(stretches)


@dataclass(frozen=True)
class VideoInfo:
    width: int  # as displayed: after rotation and pixel aspect
    height: int
    fps: float  # the average, where the rate varies
    duration_seconds: float  # of the frames that are there, whatever the header says
    cut_off: bool = False  # the file ends early, as a broken download does


def probe(path: PathLike) -> VideoInfo:
    """Decodes a few frames at the start, and of a large file with an index reads only the two ends."""
    path = Path(path)
    if path.is_file() and path.stat().st_size >= _READ_WHOLE_UNDER_BYTES and (info := _from_both_ends(path)):
        return info
    return info_from(*survey(path))


def survey(path: Path) -> tuple[Opening, Timeline]:
    """Reads every packet once. Clips and previews of one broadcast share the result."""
    status = path.stat() if path.is_file() else None
    return _survey(path, status and (path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns))


def info_from(opening: Opening, timeline: Timeline) -> VideoInfo:
    times = timeline.frame_times
    fps = (len(times) - 1) / times[-1] if times[-1] else len(times) / timeline.duration_seconds
    return VideoInfo(
        *opening.geometry.displayed_size, round(float(fps), 3), timeline.duration_seconds, timeline.cut_off
    )


@lru_cache(maxsize=8)
def _survey(path: Path, version: object) -> tuple[Opening, Timeline]:
    opening = read_opening(path)
    return opening, read_timeline(path, opening)


def _from_both_ends(path: Path) -> VideoInfo | None:
    """None where the last timestamp does not tell the length, or cannot be reached by seeking."""
    opening = read_opening(path)
    if opening.cut_off or not opening.in_order or not opening.frame_per_packet or opening.first_tick is None:
        return None
    with open_stream(path) as (container, stream):
        if has_unsteady_clock(container) or not stream.time_base or not stream.average_rate:
            return None
        try:
            container.seek(opening.first_tick + int(_FAR_FUTURE_SECONDS / stream.time_base), stream=stream)
        except av.FFmpegError:
            return None
        tail = [
            (packet.pts, packet.duration or 0)
            for packet in read_packets(container, stream)
            if packet.pts is not None and not packet.is_discard
        ]
        if not tail:
            return None
        tick, length = max(tail)
        last_seconds = last_frame_seconds(float(length * stream.time_base), nominal_frame_seconds(stream))
        duration = round(float((tick - opening.first_tick) * stream.time_base) + last_seconds, 6)
        return VideoInfo(*opening.geometry.displayed_size, round(float(stream.average_rate), 3), duration)
