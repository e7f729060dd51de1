"""A hash of a video's coded frames, which a lossless remux leaves as it is."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from aqa_pipeline.extractors.video.container import open_stream, read_opening, read_packets

# These frame their units in one way in MP4 and in another in transport streams, which also repeat the headers.
_IS_SLICE = {"h264": lambda header: 1 <= header & 0x1F <= 5, "hevc": lambda header: header >> 1 < 32}
_LENGTH_SIZE_AT = {"h264": 4, "hevc": 21}  # in the stream's configuration record


def frames_sha256(path: Path) -> str:
    opening = read_opening(path)
    shape = opening.geometry
    digest = hashlib.sha256(repr([shape.displayed_size, shape.transposed, shape.flip_across, shape.flip_down]).encode())
    is_slice = _IS_SLICE.get(opening.codec)
    with open_stream(path) as (container, stream):
        record = stream.codec_context.extradata or b""
        length_bytes = (record[_LENGTH_SIZE_AT[opening.codec]] & 3) + 1 if is_slice and record[:1] == b"\x01" else 0
        for packet in read_packets(container, stream):
            if not is_slice:
                digest.update(packet)
                continue
            for unit in _units(bytes(packet), length_bytes):
                if unit and is_slice(unit[0]):
                    digest.update(unit.rstrip(b"\0"))
    return digest.hexdigest()


def _units(data: bytes, length_bytes: int) -> Iterator[bytes]:
    """Each unit has its length before it, or else a start code."""
    if not length_bytes:
        yield from data.split(b"\0\0\1")
    position = 0
    while length_bytes and position < len(data):
        start = position + length_bytes
        position = start + int.from_bytes(data[position:start])
        yield data[start:position]
