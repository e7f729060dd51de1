"""What the first frames of a video tell: whether it decodes at all, where it starts, and its shape."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.video.geometry import Geometry, check_frame_size
from aqa_pipeline.extractors.video.source import decode_packets, open_stream, read_packets
from aqa_pipeline.extractors.video.truncation import is_cut_off

_TRIAL_FRAMES = 6
_GIVE_UP_AFTER_PACKETS = 1000


@dataclass(frozen=True)
class Opening:
    geometry: Geometry
    codec: str
    cut_off: bool
    first_key: int  # packets are numbered from 0, in file order
    first_shown: int  # the packet that holds the first frame
    first_tick: int | None  # that frame's timestamp
    in_order: bool  # the timestamps are those of display; AVI and bare streams have only the order of storage
    frame_per_packet: bool  # not so with fields that are coded separately


def read_opening(path: Path) -> Opening:
    with open_stream(path) as (container, stream):
        decoder = stream.codec_context
        check_frame_size(path, (decoder.width, decoder.height))
        ticks: dict[int, int | None] = {}
        frames = decode_packets(stream, _numbered_from_first_key(path, container, stream, ticks))
        if (first := next(frames, None)) is None:
            raise AqaError(f"{path}: {_why_no_frame(stream)}")
        geometry = Geometry.of(stream, first)
        check_frame_size(path, geometry.displayed_size)
        shown = [first.pts or 0, *(frame.pts or 0 for frame in islice(frames, _TRIAL_FRAMES - 1))]

        known = {number: tick for number, tick in ticks.items() if tick is not None}
        shown_ticks = [known[number] for number in shown if number in known]
        in_order = (
            len(shown_ticks) == len(shown)
            and shown_ticks == sorted(shown_ticks)
            and not (container.format.name == "avi" and decoder.has_b_frames)
        )
        due: set[int] = set()  # the packets between the first and the last that were shown
        if in_order:
            due |= {number for number, tick in known.items() if shown_ticks[0] < tick < shown_ticks[-1]}
            due |= {number for number in ticks.keys() - known if shown[0] < number < shown[-1]}
        return Opening(
            geometry,
            decoder.codec.canonical_name,
            is_cut_off(path, stream),
            first_key=min(ticks, default=0),
            first_shown=shown[0],
            first_tick=ticks.get(shown[0]),
            in_order=in_order,
            frame_per_packet=due <= set(shown),
        )


def _numbered_from_first_key(
    path: Path, container: InputContainer, stream: VideoStream, ticks: dict[int, int | None]
) -> Iterator[av.Packet]:
    """Packets whose `pts` is their number, which the decoder hands on to the frame. The true one goes in `ticks`."""
    started = False
    for number, packet in enumerate(read_packets(container, stream)):
        if packet.has_sidedata("encryption_info"):
            raise AqaError(f"{path}: the video is encrypted (DRM). Use a copy that is not protected.")
        started = started or packet.is_keyframe
        if started:
            ticks[number], packet.pts = packet.pts, number
            yield packet
        if len(ticks) > _GIVE_UP_AFTER_PACKETS:
            return


def _why_no_frame(stream: VideoStream) -> str:
    promise = f", though the header lists {stream.frames}" if stream.frames else ""
    return f"no frame can be decoded{promise}: the stream is cut off, damaged or encrypted. Use another copy."
