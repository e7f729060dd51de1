"""Wipes between two scenes that both move: an edge crosses the picture, and each part jumps once as it passes."""

from itertools import product

import numpy as np

from aqa_pipeline.extractors.broadcast.signs import CHUNK, THUMBNAIL_SIZE, Signs, runs_of

_BANDS = 8
_DURATIONS = (3, 4, 5, 6, 7, 8, 9, 11)  # samples
_SPAN = 2  # samples within which the edge has passed a band
_MOST_CHANGE = 48  # grey levels; so that a whole band counts for more than a bright athlete in it
_QUIET = 4  # grey levels
_CLEAR_JUMP = 0.7  # logs of how much more a band changes than just before and after
_LEAST_JUMP = 0.3
_OVER_A_CUT = 0.15


def find_wipes(signs: Signs) -> list[range]:
    """The samples of each wipe that runs sideways, up, down, outwards or inwards."""
    scores, durations = _scores(signs)
    starts = [run.start + int(scores[run].argmax()) for run in runs_of(scores > _LEAST_JUMP)]
    return [range(start + 2, start + durations[start] + 1) for start in starts]


def _scores(signs: Signs) -> tuple[np.ndarray, list[int]]:
    """For each sample, how well the likeliest wipe that begins there fits, and how long that one lasts."""
    count = len(signs) - _SPAN - max(_DURATIONS)
    if count <= 0:
        return np.zeros(0), []
    best, durations = np.zeros(count), np.zeros(count, int)
    for jumps in map(_jumps, _changes_by_band(signs.thumbnails)):
        at_once = jumps.mean(axis=1)
        for duration, way in product(_DURATIONS, (1, -1)):
            delays = np.rint(np.linspace(0, duration - 1, _BANDS)).astype(int)[::way]
            score = np.mean([jumps[delay : delay + count, band] for band, delay in enumerate(delays)], axis=0)
            as_a_cut = np.max([at_once[delay : delay + count] for delay in range(duration)], axis=0)
            is_better = (score > best) & (score > as_a_cut + _OVER_A_CUT)
            best[is_better], durations[is_better] = score[is_better], duration
    return best, durations.tolist()


def _ways_to_cross() -> np.ndarray:
    """For each shape of edge, the weights that average a thumbnail's pixels over each band."""
    width, height = THUMBNAIL_SIZE
    down, across = np.meshgrid(np.linspace(-9, 9, height), np.linspace(-16, 16, width), indexing="ij")
    ways = []
    for position in (across, down, np.hypot(across, down)):
        band = ((position - position.min()) / np.ptp(position) * _BANDS).astype(int).clip(max=_BANDS - 1)
        members = np.eye(_BANDS, dtype=np.float32)[band.ravel()]
        ways.append(members / members.sum(axis=0))
    return np.stack(ways)


def _changes_by_band(thumbnails: np.ndarray) -> np.ndarray:
    """(shapes of edge, samples, bands)"""
    rows, ways = thumbnails.reshape(len(thumbnails), -1), _ways_to_cross()
    chunks = (rows[at : at + CHUNK + _SPAN].astype(np.float32) for at in range(0, len(rows) - _SPAN, CHUNK))
    return np.concatenate([np.abs(c[_SPAN:] - c[:-_SPAN]).clip(max=_MOST_CHANGE) @ ways for c in chunks], axis=1)


def _jumps(change: np.ndarray) -> np.ndarray:
    level = np.pad(np.log(change + _QUIET), ((_SPAN, _SPAN), (0, 0)), "edge")
    around = np.maximum(level[: -2 * _SPAN], level[2 * _SPAN :])
    return np.asarray((level[_SPAN:-_SPAN] - around).clip(-_CLEAR_JUMP, _CLEAR_JUMP))
