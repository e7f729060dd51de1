"""A video's size, rate and length."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import av

from aqa_pipeline.base import limits
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.extractors.video.opening import Opening, read_opening
from aqa_pipeline.extractors.video.source import open_stream, read_packets
from aqa_pipeline.extractors.video.timeline import (
    Timeline,
    has_unsteady_clock,
    last_frame_seconds,
    nominal_frame_seconds,
    read_timeline,
)

_READ_WHOLE_UNDER_BYTES = 32 * limits.MIB
_FAR_FUTURE_SECONDS = 10**7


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
