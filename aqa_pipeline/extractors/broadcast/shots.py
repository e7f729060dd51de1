"""A broadcast's shots, and the cuts, fades and wipes between them."""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import Self

import numpy as np

from aqa_pipeline.extractors.broadcast.samples import CHUNK, THUMBNAIL_SIZE, Samples, palette_distance, runs_of

_BANDS = 8
_DURATIONS = (3, 4, 5, 6, 7, 8, 9, 11)  # samples
_SPAN = 2  # samples within which the edge has passed a band
_MOST_CHANGE = 48  # grey levels; so that a whole band counts for more than a bright athlete in it
_QUIET = 4  # grey levels
_CLEAR_JUMP = 0.7  # logs of how much more a band changes than just before and after
_LEAST_WIPE_JUMP = 0.3
_OVER_A_CUT = 0.15

_HALF_WINDOWS = (1, 2, 3, 5, 7)  # samples
_LEAST_CHANGE = 14  # mean levels between the two sides
_MOST_STRAYING = 0.1
NEW_COLOURS = 0.2  # palette distances
_QUITE_NEW_COLOURS = 0.4
_CAMERA_AT_REST = 0.03  # of the width, over a whole transition
_CAMERA_RUSHES = 0.07  # of the width, in each sample
_RUN_UP = 4  # samples
_BLANK_SPREAD = 6  # grey levels
_QUICK_FADE = 2  # samples, each way
_PALE = 0.4
_PACE_SECONDS = 1.4
_HELD_IN_SLOW_MOTION = 0.3

_SHORT_SHOT_SECONDS = 1.3
_LEAST_JUMP = 0.1  # a palette distance
_JUMP = 5  # times the usual change of palette from one sample to the next


@dataclass(frozen=True)
class Transition:
    start: int  # the first sample that is not purely the old shot
    stop: int  # the first that is purely the new one; the same for a cut
    is_edit: bool = False  # surely a fade, dissolve or wipe, and not a fast turn of the camera
    parts_clips: bool = False  # a wipe, or a fade through black or white, which no director puts within a routine

    @classmethod
    def cut(cls, sample: int) -> Self:
        return cls(sample, sample)

    @property
    def middle(self) -> int:
        return (self.start + self.stop + 1) // 2


@dataclass(frozen=True)
class Shot:
    before: Transition
    after: Transition

    @property
    def samples(self) -> range:
        return range(self.before.middle, self.after.middle)

    @property
    def pure(self) -> range:
        return range(self.before.stop, self.after.start)


def find_shots(sampled: Samples) -> list[Shot]:
    transitions = [Transition.cut(0), *find_transitions(sampled), Transition.cut(len(sampled))]
    shots: list[Shot] = []
    for shot in (Shot(*pair) for pair in pairwise(transitions)):
        if shots and _is_jerk(sampled, shots[-1], shot):
            shots[-1] = Shot(shots[-1].before, shot.after)
        elif shot.pure:
            shots.append(shot)
    return shots


def _is_jerk(sampled: Samples, shot: Shot, following: Shot) -> bool:
    """Whether what ends a very short shot is only a jerk in fast or slowed motion."""
    if shot.after.is_edit or not following.pure or sampled.seconds(shot.pure) > _SHORT_SHOT_SECONDS:
        return False
    calms_down = sampled.action[following.pure].mean() < sampled.action[shot.pure].mean() / 4
    recoloured = palette_distance(sampled.palettes[shot.pure[-1]], sampled.palettes[following.pure[0]]) > NEW_COLOURS
    around = sampled.palettes[shot.pure.start : following.pure.start + 5]
    steps = palette_distance(around[:-1], around[1:])
    jumps = steps.max() > max(_LEAST_JUMP, _JUMP * np.median(steps))
    return not calms_down and not recoloured and not jumps


def find_transitions(sampled: Samples) -> list[Transition]:
    found = [Transition.cut(cut) for cut in sampled.cuts] + _fades(sampled) + _gradual_changes(sampled)
    found += [Transition(wipe.start, wipe.stop, is_edit=True, parts_clips=True) for wipe in _find_wipes(sampled)]
    found += _changes_of_colour(sampled, found)
    found += _changes_of_pace(sampled, found)
    return _merged(found)


def _fades(sampled: Samples) -> list[Transition]:
    """The middle of a fade through black or white. A longer blank is a shot of its own."""
    spread = np.concatenate(
        [sampled.thumbnails[at : at + CHUNK].std(axis=(1, 2)) for at in range(0, len(sampled), CHUNK)]
    )
    # A quick fade is blank only between two samples, which are pale beside those before and after.
    sides = np.pad(spread, _QUICK_FADE)
    is_pale = spread < _PALE * np.minimum(sides[: -2 * _QUICK_FADE], sides[2 * _QUICK_FADE :])
    blanks = [run for run in runs_of((spread < _BLANK_SPREAD) | is_pale) if sampled.seconds(run) < 0.6]
    return [Transition(run.start, run.stop, is_edit=True, parts_clips=True) for run in blanks]


def _gradual_changes(sampled: Samples) -> list[Transition]:
    """In a dissolve or a wipe every place goes straight from its old colour to its new one. In motion it strays."""
    colours = sampled.colours.reshape(len(sampled), -1)
    candidates = []
    for half in _HALF_WINDOWS:
        change, straying = _change_and_straying(colours, half)
        for middle in np.flatnonzero((change > _LEAST_CHANGE) & (straying < _MOST_STRAYING * change)).tolist():
            candidates.append((change[middle] - straying[middle] / _MOST_STRAYING - half, middle, half))
    transitions, taken = [], np.zeros(len(sampled), bool)
    for _, first, half in sorted(candidates, reverse=True):
        window = slice(first, first + 2 * half + 1)
        if not taken[window].any():
            transition = _transition_in(colours[window].astype(np.float32), first)
            if not transition.is_edit or not _is_the_camera(sampled, transition):
                taken[transition.start - 1 : transition.stop + 1] = True
                transitions.append(transition)
    return transitions


def _is_the_camera(sampled: Samples, transition: Transition) -> bool:
    """A pan over large plain areas changes each place steadily too, but keeps the colours, or began earlier."""
    pan = sampled.pan[max(0, transition.start - _RUN_UP) : transition.stop]
    if np.median(pan) > _CAMERA_RUSHES and pan[:_RUN_UP].min() > _CAMERA_RUSHES / 2:
        return True
    recoloured = (
        palette_distance(sampled.palettes[transition.start - 1], sampled.palettes[transition.stop]) > NEW_COLOURS
    )
    return not recoloured and sampled.pan[transition.start : transition.stop + 1].sum() > _CAMERA_AT_REST


def _changes_of_colour(sampled: Samples, known: list[Transition]) -> list[Transition]:
    """Any other way to a scene that looks quite different: a slide, a spin, or a cut between two fast pans."""
    half = _HALF_WINDOWS[2]
    distances = palette_distance(sampled.palettes[: -2 * half], sampled.palettes[2 * half :])
    for transition in known:
        distances[max(0, transition.start - 2 * half) : transition.stop] = 0
    transitions = []
    for run in runs_of(distances > _QUITE_NEW_COLOURS):
        first = run.start + int(distances[run.start : run.stop].argmax())
        transition = _transition_in(sampled.palettes[first : first + 2 * half + 1], first)
        transitions.append(Transition(transition.start, transition.stop))
    return transitions


def _changes_of_pace(sampled: Samples, known: list[Transition]) -> list[Transition]:
    """Where frames begin to be shown more than once, though the camera and the hall stay the same."""
    length = sampled.samples_in(_PACE_SECONDS)
    if len(sampled) <= 2 * length:
        return []
    held, moving = (
        np.convolve(flags, np.ones(length) / length, "valid") for flags in (sampled.held, sampled.action > 0)
    )
    begins = sampled.held[length : 1 - length or None] & (held[:-length] == 0) & (held[length:] >= _HELD_IN_SLOW_MOTION)
    begins &= np.minimum(moving[:-length], moving[length:]) > 0.9
    for transition in known:
        begins[max(0, transition.start - 2 * length) : transition.stop] = False
    return [Transition.cut(sample) for sample in (np.flatnonzero(begins) + length - 1).tolist()]


def _change_and_straying(colours: np.ndarray, half: int) -> tuple[np.ndarray, np.ndarray]:
    """For each window: how far its ends differ, and how far the samples within lie outside what is between them."""
    count = max(0, len(colours) - 2 * half)
    change, straying = np.zeros(count), np.zeros(count)
    offsets = sorted({(half + 1) // 2, half, 2 * half - (half + 1) // 2})
    for at in range(0, count, CHUNK):
        stop = min(count, at + CHUNK)
        first, last = colours[at:stop], colours[at + 2 * half : stop + 2 * half]
        low, high = np.minimum(first, last), np.maximum(first, last)
        change[at:stop] = (high - low).mean(axis=1, dtype=np.float32)
        for offset in offsets:
            within = colours[at + offset : stop + offset]
            outside = np.maximum(within, high) - high + low - np.minimum(within, low)
            straying[at:stop] += outside.mean(axis=1, dtype=np.float32) / len(offsets)
    return change, straying


def _transition_in(window: np.ndarray, first: int) -> Transition:
    from_old, from_new = (np.abs(window - end).mean(axis=1) for end in (window[0], window[-1]))
    progress = from_old / (from_old + from_new)
    jump = int(np.diff(progress).argmax()) + 1
    if progress[jump] - progress[jump - 1] > 0.55:
        return Transition.cut(first + jump)
    start, stop = int(np.argmax(progress > 0.15)), int(np.argmax(progress > 0.85))
    return Transition(first + start, first + stop, is_edit=True)


def _merged(transitions: list[Transition]) -> list[Transition]:
    """A fade out and in again, or a logo that comes and goes, is one transition."""
    merged: list[Transition] = []
    for new in sorted(transitions, key=lambda transition: transition.start):
        if merged and new.start <= merged[-1].stop + 2:
            old = merged.pop()
            is_edit, parts_clips = old.is_edit or new.is_edit, old.parts_clips or new.parts_clips
            new = Transition(old.start, max(old.stop, new.stop), is_edit, parts_clips)
        merged.append(new)
    return merged


def _find_wipes(sampled: Samples) -> list[range]:
    """The samples of each wipe that runs sideways, up, down, outwards or inwards."""
    scores, durations = _wipe_scores(sampled)
    starts = [run.start + int(scores[run].argmax()) for run in runs_of(scores > _LEAST_WIPE_JUMP)]
    return [range(start + 2, start + durations[start] + 1) for start in starts]


def _wipe_scores(sampled: Samples) -> tuple[np.ndarray, list[int]]:
    """For each sample, how well the likeliest wipe that begins there fits, and how long that one lasts."""
    count = len(sampled) - _SPAN - max(_DURATIONS)
    if count <= 0:
        return np.zeros(0), []
    best, durations = np.zeros(count), np.zeros(count, int)
    for jumps in map(_jumps, _changes_by_band(sampled.thumbnails)):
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
