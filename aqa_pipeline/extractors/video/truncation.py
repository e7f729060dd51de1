"""Telling a file that ends early, as a broken download does, from one whose header merely miscounts."""

from pathlib import Path

from av.video.stream import VideoStream

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_TRANSPORT_PACKET_BYTES = (188, 192, 204)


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
