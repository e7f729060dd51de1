"""Opening a user's file with FFmpeg: whether it decodes, where it starts, its shape, and whether it is cut off."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.video.display import HLG, PQ, Geometry, check_frame_size, check_matrix

# Formats that hold their own pictures. Playlists (HLS, DASH, concat) and image patterns name other files or hosts.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,gif,dv,rm,nut,wtv,ivf,yuv4mpegpipe,h264,hevc,m4v,mpegvideo"
_CONTAINER_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
# Stops FFmpeg from allocating a huge frame. It counts padding too, so the exact limit is checked in `geometry`.
_DECODER_OPTIONS = {"max_pixels": str(2 * limits.FRAME_PIXELS)}
_PLAYLIST_MARKS = (b"#extm3u", b"ffconcat", b"<mpd", b"[playlist]")
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_TRANSPORT_PACKET_BYTES = (188, 192, 204)
_TRIAL_FRAMES = 6
_GIVE_UP_AFTER_PACKETS = 1000

_CONVERT_ADVICE = "If it plays elsewhere, convert it: ffmpeg -i VIDEO -c:v libx264 -crf 18 converted.mp4"


class SoundAlone(AqaError):
    """A file with no video stream."""


@contextmanager
def open_stream(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The file and its first video stream. Any error of FFmpeg's inside the block becomes an AqaError."""
    if not path.is_file():
        raise AqaError(f"{path}: there is no such file. Check the path.")
    try:
        # An absolute path cannot be taken for a protocol, as "concat:a|b" or "http:x.mp4" would be.
        container = av.open(
            str(path.absolute()),
            container_options=_CONTAINER_OPTIONS,
            options=_DECODER_OPTIONS,
            metadata_errors="replace",
        )
    except (av.FFmpegError, OSError) as error:
        raise AqaError(f"{path}: {_why_unreadable(path)}") from error
    with container:
        stream = _video_stream(path, container)
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise AqaError(f"{path}: the video cannot be read ({error.strerror}). Fetch or copy it again.") from error
        finally:
            # This waits for the decoder's threads. Freeing it does too, but in PyAV 18.0 with the GIL held, which a
            # thread that logs is waiting for.
            stream.codec_context.flush_buffers()


def read_packets(
    container: InputContainer, stream: VideoStream, on_cut: Callable[[], None] = lambda: None
) -> Iterator[av.Packet]:
    """The stream's packets, up to where the file is cut off. A last packet that is incomplete is left out."""
    held = None
    try:
        for packet in container.demux(stream):
            if packet.size:
                if held is not None:
                    yield held
                held = packet
    except av.InvalidDataError:
        on_cut()  # some demuxers report the cut in this way
    if held is not None and held.is_corrupt:
        on_cut()
    elif held is not None:
        yield held


def decode_packets(stream: VideoStream, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
    """The frames in display order. A packet that does not decode gives none; callers notice what is missing."""
    decoder = stream.codec_context
    decoder.flush_buffers()

    def decode(packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            return decoder.decode(packet)
        except (av.FFmpegError, OSError):
            return []

    for packet in packets:
        yield from decode(packet)
    yield from decode(None)


def _video_stream(path: Path, container: InputContainer) -> VideoStream:
    videos = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not videos:
        raise SoundAlone(f"{path}: the file has no video stream; it may be sound alone. Fetch the video itself.")
    stream = videos[0]
    if stream.codec_context is None:
        raise AqaError(f"{path}: its codec is unknown to FFmpeg, or it is encrypted. Export it again as H.264.")
    for other in container.streams:
        if other is not stream:
            other.discard = av.stream.Discard.all
    stream.codec_context.options = dict(_DECODER_OPTIONS)
    return stream


def _why_unreadable(path: Path) -> str:
    if not os.access(path, os.R_OK):
        return "it may not be read. Check its permissions."
    with path.open("rb") as file:
        head = file.read(2048)
    text = head.lower()
    if not head:
        return "the file is empty. Download it again."
    if b"<html" in text or b"<!doctype html" in text:
        return "this is an HTML page, not a video; the download gave a web page instead. Download it again."
    if text.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not a video. Fetch the video with: git lfs pull"
    if any(mark in text for mark in _PLAYLIST_MARKS):
        return "this is a playlist, not a video, and what it names is never opened. Save the video as one file."
    if head[4:8] == b"ftyp":
        return (
            "the MP4's index (moov atom) is missing or damaged, as when a download or recording is cut off. "
            "Download it again."
        )
    return f"not a video in a format that can be read, or damaged at its start. {_CONVERT_ADVICE}"


def is_cut_off(path: Path, stream: VideoStream) -> bool:
    """Whether the file is shorter, in bytes, than its own structure says."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(256)
        file.seek(max(0, size - 256))
        tail = file.read()
    match stream.container.format.name:
        case "avi":
            return size < int.from_bytes(head[4:8], "little") < 2**32 - 1
        case "matroska,webm":
            return size < _segment_bytes(head)
        case "mpegts":
            return all(size % packet_bytes for packet_bytes in _TRANSPORT_PACKET_BYTES)
        case "gif":
            return b"\x00;" not in tail
    entries = stream.index_entries
    return bool(len(entries)) and size < entries[len(entries) - 1].pos + entries[len(entries) - 1].size


def _segment_bytes(head: bytes) -> int:
    """Matroska's sizes have a variable length, marked by the first set bit. All ones means unknown, and gives 0."""
    field = head.partition(_MATROSKA_SEGMENT)[2] or b"\xff"
    length = 9 - field[0].bit_length()
    unknown = (1 << 7 * length) - 1
    return (int.from_bytes(field[:length]) & unknown) % unknown


@dataclass(frozen=True)
class Opening:
    geometry: Geometry
    codec: str
    cut_off: bool
    interlaced: bool  # the first frame is flagged so
    hdr_transfer: int | None  # colour.PQ or colour.HLG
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
        check_matrix(path, first)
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
            interlaced=first.interlaced_frame,
            hdr_transfer=first.color_trc if first.color_trc in (PQ, HLG) else None,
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
