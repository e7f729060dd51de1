"""Knowing footage again: in a remux by a hash of its coded frames, and in any other copy by perceptual hashes.

A clip is looked at in eight short moments. One hash describes their mean picture, and one for each moment how it
differs from that mean: two vaults before one camera share the first, but not the others. A hash is the signs of a
picture's lowest spatial frequencies and their mean strength, from which no picture can be made again.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.video.container import open_stream, read_opening, read_packets
from aqa_pipeline.extractors.video.reader import VideoReader, open_video

MOST_SHIFT_SECONDS = 60.0
MOST_DISTANCE = 0.1  # 0 is the same pictures, and 0.5 unrelated ones

_MOMENTS = 8
_MOMENT_SECONDS = 0.3  # a mean over some frames hardly depends on the frame rate
_BITS = 128
_ALL_BITS = (1 + _MOMENTS) * _BITS
_SIDE = 48
_COLOUR_BITS = 12  # of each of the two colour differences; the others are of brightness
_TEXT = re.compile(rf"\d+\.\d+( [0-9a-f]{{{2 + _BITS // 4}}}){{{1 + _MOMENTS}}}")
_NOISE = 0.02  # what encoding changes in a still picture, as a share of its contrast
_LEAST_CONTRAST = 0.5  # keeps a blank picture from dividing by zero
_AS_GOOD_WITHIN = 0.01
_ONE_PLACE_SECONDS = 1.0
_SAME_BITS = 0.2  # the share that may differ between two copies' hashes
_SAME_LENGTH_SECONDS = 0.3
_OVERHANG_SECONDS = 0.25  # by which a clip may reach past an end of the copy
# These frame their units in one way in MP4 and in another in transport streams, which also repeat the headers.
_IS_SLICE = {"h264": lambda header: 1 <= header & 0x1F <= 5, "hevc": lambda header: header >> 1 < 32}
_LENGTH_SIZE_AT = {"h264": 4, "hevc": 21}  # in the stream's configuration record


def hash_clips(path: Path, spans: Sequence[tuple[float, float]]) -> list[str]:
    """The hashes of each start and end, as text that begins with the picture's shape; '' where no frame decodes."""
    with open_video(path) as video:
        moments = [_moments(start, end) for start, end in spans]
        times, (frames,) = _read(video, [moment for clip in moments for moment in clip], [(1.0, 1.0)])
        shape = video.width / video.height
        last = video.duration_seconds
    return [
        _as_text(shape, _parts(times, frames, clip, np.zeros(1))[0])
        if len(times) and times[0] < end and start < last
        else ""
        for clip, (start, end) in zip(moments, spans, strict=True)
    ]


def find_clips(path: Path, clips: Sequence[tuple[float, float, str]]) -> list[float | None]:
    """How many seconds later each clip (start, end, hashes) is in this copy, or None if the copy does not show it."""
    return [shift if distance <= MOST_DISTANCE else None for shift, distance in best_shifts(path, clips)]


def best_shifts(path: Path, clips: Sequence[tuple[float, float, str]]) -> list[tuple[float, float]]:
    """Each clip's likeliest shift and its distance there. Clips share a shift, unless one clearly fits another."""
    if not clips:
        return []
    hashes = [_from_text(text) for *_, text in clips]
    with open_video(path) as video:
        reach = [(start - MOST_SHIFT_SECONDS, end + MOST_SHIFT_SECONDS) for start, end, _ in clips]
        times, views = _read(video, reach, _views(hashes[0][0], video.width / video.height))
        duration = video.duration_seconds
        step = 1 / video.fps / np.ceil(20 / video.fps)  # whole frames, or parts of them at a low rate
    most = int(np.ceil(MOST_SHIFT_SECONDS / step))
    shifts = np.array(sorted(range(-most, most + 1), key=abs)) * step  # of equal fits, the least shift wins
    distances = np.ones((len(clips), len(shifts)))
    for row, (start, end, _), (_, signs, strengths) in zip(distances, clips, hashes, strict=True):
        inside = (start + shifts >= -_OVERHANG_SECONDS) & (end + shifts <= duration + _OVERHANG_SECONDS)
        for frames in views if len(times) and inside.any() else ():
            parts = _parts(times, frames, _moments(start, end), shifts[inside])
            row[inside] = np.minimum(row[inside], _distance(parts, signs, strengths))
    together = np.minimum(distances, 2 * MOST_DISTANCE).mean(axis=0)
    shared = _fit_near(together, shifts, 0, _AS_GOOD_WITHIN, _AS_GOOD_WITHIN / 10)
    # Routines before one camera can look alike, so a clip leaves the others only for a far better fit.
    chosen = [
        _fit_near(
            row, shifts, shared, min(3 * _AS_GOOD_WITHIN + 2 * row.min(), MOST_DISTANCE - row.min()), _AS_GOOD_WITHIN
        )
        for row in distances
    ]
    found = [(round(float(shifts[at]), 6), float(row[at])) for row, at in zip(distances, chosen, strict=True)]
    ranks = [(fit > MOST_DISTANCE, abs(shift - shifts[shared]) > _ONE_PLACE_SECONDS, fit) for shift, fit in found]
    return [
        (
            shift,
            1.0
            if any(
                rank < ranks[one] and _collide(clips[one], shift, clips[other], found[other][0])
                for other, rank in enumerate(ranks)
            )
            else fit,
        )
        for one, (shift, fit) in enumerate(found)
    ]


def same_pictures(clips: Sequence[tuple[float, float, str]]) -> list[tuple[int, int]]:
    """Which of these clips (start, end, hashes), by position, are copies of each other with much the same ends."""
    known = sorted((end - start, index) for index, (start, end, text) in enumerate(clips) if text)
    lengths = np.array([length for length, _ in known])
    # A still clip's differences are noise, and so it equals no other.
    bits = np.array([_from_text(clips[index][2])[1] > 0 for _, index in known], bool).reshape(len(known), _ALL_BITS)
    words = np.packbits(bits, axis=1).view(np.uint64)
    pairs = []
    for at, last in enumerate(np.searchsorted(lengths, lengths + _SAME_LENGTH_SECONDS)):
        near = at + 1 + np.flatnonzero(np.bitwise_count(words[at + 1 : last, 0] ^ words[at, 0]) <= 64 * _SAME_BITS)
        same = near[np.bitwise_count(words[near] ^ words[at]).sum(axis=1) <= _ALL_BITS * _SAME_BITS]
        pairs += [(min(known[at][1], known[other][1]), max(known[at][1], known[other][1])) for other in same]
    return pairs


def _fit_near(distances: np.ndarray, shifts: np.ndarray, expected: int, slack: float, snap: float) -> int:
    """Of the places that fit within `slack` of the best, the best shift at the one nearest to the `expected`."""
    good = shifts[distances <= distances.min() + max(0, slack)]
    place = np.flatnonzero(np.abs(shifts - good[np.abs(good - shifts[expected]).argmin()]) <= _ONE_PLACE_SECONDS)
    best = place[distances[place].argmin()]
    return expected if distances[expected] <= distances[best] + snap else int(best)


def _collide(one: tuple[float, float, str], shift: float, other: tuple[float, float, str], other_shift: float) -> bool:
    """Whether two clips that were apart are found in one place, so that one of them only looks like the other."""
    (start, end, _), (other_start, other_end, _) = one, other
    shared = min(end + shift, other_end + other_shift) - max(start + shift, other_start + other_shift)
    return min(end, other_end) <= max(start, other_start) and shared > (end - start) / 2


def _moments(start: float, end: float) -> list[tuple[float, float]]:
    gap = (end - start) / _MOMENTS
    half = min(gap, _MOMENT_SECONDS) / 2
    return [(middle - half, middle + half) for middle in start + gap * (np.arange(_MOMENTS) + 0.5)]


def _views(shape: float, copy_shape: float) -> list[tuple[float, float]]:
    """The shares of a copy's height and width that may hold the picture: it was stretched, or given bars."""
    ratio = shape / copy_shape
    return [(1.0, 1.0)] + ([(min(1, 1 / ratio), min(1, ratio))] if abs(ratio - 1) > 0.03 else [])


def _read(
    video: VideoReader, stretches: Sequence[tuple[float, float]], views: Sequence[tuple[float, float]]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The times of the frames on screen in these stretches, and for each view their frequencies."""
    wanted = np.zeros(len(video.frame_times), bool)
    for first, last in np.searchsorted(video.frame_times, stretches, side="right").reshape(-1, 2):
        wanted[max(0, first - 1) : last] = True
    waves = np.hstack([_waves(*view) for view in views])
    times, rows = [], []
    for frame in video.frames_at(np.flatnonzero(wanted).tolist(), (_SIDE, _SIDE), skip_damaged=True):
        times.append(frame.time_seconds)
        rows.append((frame.pixels.ravel() - np.float32(128)) @ waves)
    return np.array(times), np.hsplit(np.array(rows, np.float32).reshape(-1, waves.shape[1]), len(views))


@cache
def _waves(height_share: float, width_share: float) -> np.ndarray:
    """Cosines over the middle of a thumbnail, as (pixels and their colours, bits).

    They fade towards the edges, where logos are. Fine ones weigh more, since pictures have less of them.
    """

    def cosines(share: float) -> np.ndarray:
        angles = np.pi * np.clip(((np.arange(_SIDE) + 0.5) / _SIDE - 0.5) / share + 0.5, 0, 1)
        return np.cos(np.arange(16)[:, None] * angles) * np.sin(angles) / np.sin(angles).sum()

    down, across = cosines(height_share), cosines(width_share)
    orders = sorted(np.ndindex(16, 16), key=lambda order: order[0] ** 2 + order[1] ** 2)[: _BITS - 2 * _COLOUR_BITS]
    flat, *others = (np.outer(down[y], across[x]).ravel() * max(1, np.hypot(y, x)) for y, x in orders)
    waves = [flat / 4, *(wave - flat * wave.sum() for wave in others)]  # a brighter copy changes only the first
    luma = np.array([0.299, 0.587, 0.114])
    channels = [(luma, len(waves)), ([0, 0, 1] - luma, _COLOUR_BITS), ([1, 0, 0] - luma, _COLOUR_BITS)]
    return np.array([np.outer(wave, rgb).ravel() for rgb, count in channels for wave in waves[:count]], np.float32).T


def _parts(
    times: np.ndarray, frames: np.ndarray, moments: Sequence[tuple[float, float]], shifts: np.ndarray
) -> np.ndarray:
    """For each shift, the mean picture and each moment's difference from it, in units of the picture's contrast."""
    bounds = np.array(moments) + shifts[:, None, None]
    on_screen = np.maximum(0, np.searchsorted(times, bounds, side="right") - 1)
    near = slice(on_screen.min(), on_screen.max() + 1)
    times, frames, on_screen = times[near], frames[near], on_screen - near.start
    sums = np.cumsum(np.vstack([np.zeros(_BITS), frames[:-1] * np.diff(times)[:, None]]), axis=0).astype(np.float32)
    until = sums[on_screen] + frames[on_screen] * (bounds - times[on_screen]).astype(np.float32)[..., None]
    pictures = (until[:, :, 1] - until[:, :, 0]) / np.float32(moments[0][1] - moments[0][0])
    mean = pictures.mean(axis=1, keepdims=True)
    contrast = np.abs(pictures).mean(axis=(1, 2), keepdims=True) + _LEAST_CONTRAST
    return np.concatenate([mean, pictures - mean], axis=1) / contrast


def _distance(parts: np.ndarray, signs: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """The share of each part's strength that is missing or has the wrong sign, so that faint bits count little."""
    strongest = np.maximum(np.abs(parts).mean(axis=2), strengths)
    missing = (strongest - np.einsum("spb,pb->sp", parts, signs) / _BITS) / (strongest + _NOISE) / 2
    return np.maximum(missing[:, 0], np.sqrt((missing[:, 1:] ** 2).mean(axis=1)))


def _as_text(shape: float, parts: np.ndarray) -> str:
    strengths = np.minimum(255, np.round(180 * np.sqrt(np.abs(parts).mean(axis=1)))).astype(np.uint8)
    rows = np.column_stack([strengths, np.packbits(parts > 0, axis=1)])
    return " ".join([f"{shape:.3f}", *(row.tobytes().hex() for row in rows)])


def _from_text(text: str) -> tuple[float, np.ndarray, np.ndarray]:
    shape, _, digits = text.partition(" ")
    if not _TEXT.fullmatch(text) or not float(shape):
        raise AqaError(f"'{text:.40}' is not a clip's picture hashes. Fetch the file that holds them again.")
    rows = np.frombuffer(bytes.fromhex(digits), np.uint8).reshape(1 + _MOMENTS, -1)
    return float(shape), np.unpackbits(rows[:, 1:], axis=1).astype(np.float32) * 2 - 1, (rows[:, 0] / 180) ** 2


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
