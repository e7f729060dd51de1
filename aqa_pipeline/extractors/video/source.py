"""Opening a user's file with FFmpeg, so that it reads that one file and nothing else."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError

# Formats that hold their own pictures. Playlists (HLS, DASH, concat) and image patterns name other files or hosts.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,gif,dv,rm,nut,wtv,ivf,yuv4mpegpipe,h264,hevc,m4v,mpegvideo"
_CONTAINER_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
# Stops FFmpeg from allocating a huge frame. It counts padding too, so the exact limit is checked in `geometry`.
_DECODER_OPTIONS = {"max_pixels": str(2 * limits.FRAME_PIXELS)}
_PLAYLIST_MARKS = (b"#extm3u", b"ffconcat", b"<mpd", b"[playlist]")

_CONVERT_ADVICE = "If it plays elsewhere, convert it: ffmpeg -i VIDEO -c:v libx264 -crf 18 converted.mp4"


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
        try:
            yield container, _video_stream(path, container)
        except av.FFmpegError as error:
            raise AqaError(f"{path}: the video cannot be read ({error.strerror}). Fetch or copy it again.") from error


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
        raise AqaError(f"{path}: the file has no video stream; it may be sound alone. Fetch the video itself.")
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
