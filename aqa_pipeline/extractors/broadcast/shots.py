"""A broadcast's shots, the cuts, fades and wipes between them, and the stretches in which something moves."""

from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Literal, Self

import cv2
import numpy as np

from aqa_pipeline.extractors.broadcast.samples import CHUNK, NOISE, THUMBNAIL_SIZE, Samples, palette_distance, runs_of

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
_CAMERA_TURNS = 0.025
_RUN_UP = 4  # samples
_BLANK_SPREAD = 6  # grey levels
_QUICK_FADE = 2  # samples, each way
_PALE = 0.4
_PACE_SECONDS = 1.4
_HELD_IN_SLOW_MOTION = 0.3

_SHORT_SHOT_SECONDS = 1.3
_LEAST_JUMP = 0.1  # a palette distance
_JUMP = 5  # times the usual change of palette from one sample to the next
_SOME_ACTION = 0.002
_CLEAR_ACTION = 0.008
_LIVELY_ACTION = 0.016
_BURST_SECONDS = 3
LONGEST_PAUSE_SECONDS = 6  # a gymnast may stand this long on the beam
_MARGIN_SECONDS = 1
BRIEF_SECONDS = 2.2
SAME_LOOK = 0.15  # palette distances
SIMILAR_LOOK = 0.3
_CLOSE_UP = 0.66  # of the fineness of this broadcast's wide views
_RESTING, _FOLLOWING = 0.001, 0.012  # the camera's pan in a sample, as a share of the width
_MOVEMENT_AS_ACTION = 4  # action is a share of only the busiest part
_SCROLL_STEP, _BY_ROWS = 3, 0.3  # samples; a share of the change
Kind = Literal["routine", "replay"]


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
    wipes = [Transition(wipe.start, wipe.stop, is_edit=True, parts_clips=True) for wipe in _find_wipes(sampled)]
    found += [wipe for wipe in wipes if not _is_a_sweep(sampled, wipe)]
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
    recoloured = _recolouring(sampled, transition) > NEW_COLOURS
    return not recoloured and sampled.pan[transition.start : transition.stop + 1].sum() > _CAMERA_AT_REST


def _is_a_sweep(sampled: Samples, wipe: Transition) -> bool:
    """A camera that rushes past a banner sends an edge across the picture too, but also before or afterwards."""
    before, during, after = _pans_around(sampled, wipe)
    return min(during, max(before, after)) > _CAMERA_RUSHES and bool(_recolouring(sampled, wipe) < _QUITE_NEW_COLOURS)


def _recolouring(sampled: Samples, transition: Transition) -> np.ndarray:
    """The palette distance between the pictures on either side of it."""
    return palette_distance(sampled.palettes[transition.start - 1], sampled.palettes[transition.stop])


def _pans_around(sampled: Samples, transition: Transition) -> list[float]:
    """How fast the camera turns before, during and after it."""
    edges = max(0, transition.start - _RUN_UP), transition.start, transition.stop + 1, transition.stop + 1 + _RUN_UP
    return [float(np.median(pan)) if len(pan := sampled.pan[start:stop]) else 0 for start, stop in pairwise(edges)]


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
        # A camera that follows a diver down to the water comes to other colours with no edit.
        if not transition.is_edit or min(_pans_around(sampled, transition)[:2]) < _CAMERA_TURNS:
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


@dataclass(frozen=True)
class Stretch:
    shot: Shot
    palette: np.ndarray
    action: float
    fineness: float
    pan: float
    held_share: float  # of its moving samples
    is_lively: bool  # enough happens in it for a routine
    is_astir: bool  # enough for a part of one
    is_brief: bool
    is_close_up: bool = False
    athlete: str = ""  # whom a caption introduces
    is_marked: bool = False  # as a replay, by that word or by repeated frames

    @property
    def is_busy(self) -> bool:
        return self.action >= _LIVELY_ACTION

    @property
    def samples(self) -> range:
        return self.shot.samples

    def looks_like(self, others: list["Stretch"], within: float = SIMILAR_LOOK) -> bool:
        return bool(palette_distance(np.array([other.palette for other in others]), self.palette).min() < within)

    def adjoins(self, other: "Stretch") -> bool:
        """Whether the two may be one clip: neighbours, with no fade or wipe to another scene between them."""
        first, second = sorted((self, other), key=lambda stretch: stretch.samples.start)
        is_next = first.samples.stop == second.samples.start
        between = second.shot.before
        return is_next and not between.parts_clips and (not between.is_edit or self.looks_like([other], SAME_LOOK))


def find_stretches(sampled: Samples, shots: list[Shot]) -> list[Stretch]:
    stretches = _stretches_in(sampled, shots)
    if not any(stretch.is_lively and not stretch.is_brief for stretch in stretches):
        # Not every activity is quick. Where nothing is, whatever moves before a resting camera will do.
        stretches = _stretches_in(replace(sampled, action=np.maximum(sampled.action, _any_movement(sampled))), shots)
    if not (lively := [stretch for stretch in stretches if stretch.is_lively]):
        return stretches
    wide = np.quantile(np.repeat([s.fineness for s in lively], [len(s.samples) for s in lively]), 0.75)
    views = [stretch if stretch.fineness >= _CLOSE_UP * wide else _as_close_up(stretch) for stretch in stretches]
    return [
        stretch if any(_is_nearer_view(stretch, other) for other in views[max(0, number - 1) : number + 2]) else view
        for number, (stretch, view) in enumerate(zip(stretches, views, strict=True))
    ]


def _is_nearer_view(stretch: Stretch, wide: Stretch) -> bool:
    """Another camera on the action in the shot beside it."""
    is_as_busy = wide.is_lively and stretch.action > wide.action / 2
    return is_as_busy and stretch.adjoins(wide) and stretch.looks_like([wide], SAME_LOOK)


def _stretches_in(sampled: Samples, shots: list[Shot]) -> list[Stretch]:
    return [_measured(sampled, part) for shot in shots for part in _moving_parts(sampled, shot)]


def _any_movement(sampled: Samples) -> np.ndarray:
    """The share of the picture that changes both before and after each sample."""
    changed = np.array([0, *((cv2.absdiff(a, b) > NOISE).mean() for a, b in pairwise(sampled.thumbnails)), 0])
    return np.asarray(_MOVEMENT_AS_ACTION * np.minimum(changed[:-1], changed[1:]) * (sampled.pan < _RESTING))


def _as_close_up(stretch: Stretch) -> Stretch:
    """People in close-up move a lot too. A routine lacks fine detail only while the camera rushes after it."""
    is_followed = stretch.pan > _FOLLOWING and stretch.is_busy
    is_astir = stretch.is_busy or (stretch.is_astir and stretch.is_brief)
    return replace(stretch, is_lively=stretch.is_lively and is_followed, is_astir=is_astir, is_close_up=True)


def _moving_parts(sampled: Samples, shot: Shot) -> list[Shot]:
    first, stop = shot.pure.start, shot.pure.stop
    pause, margin = sampled.samples_in(LONGEST_PAUSE_SECONDS), sampled.samples_in(_MARGIN_SECONDS)
    if len(shot.pure) <= pause:
        return [shot] if not sampled.held[first + 1 : stop].all() else []
    action = sampled.action[first:stop]
    level = max(_CLEAR_ACTION, np.quantile(action, 0.8) / 6) if _is_lively(sampled, action) else _SOME_ACTION
    moving = np.convolve(action > level, np.ones(margin) / margin, "same") > 0.45
    for gap in runs_of(~moving):
        is_at_an_end = gap.start == 0 or gap.stop == len(moving)
        moving[gap.start : gap.stop] = len(gap) < (pause / 2 if is_at_an_end else pause)
    if not (runs := runs_of(moving)):
        return [shot] if not sampled.held[first + 1 : stop].all() else []
    return [
        Shot(
            shot.before if run.start == 0 else Transition.cut(first + run.start - margin // 2),
            shot.after if run.stop == len(moving) else Transition.cut(first + run.stop + margin),
        )
        for run in runs
    ]


def _measured(sampled: Samples, shot: Shot) -> Stretch:
    pure = slice(shot.pure.start, shot.pure.stop)
    action = sampled.action[pure]
    action = np.minimum(action, 2 * np.quantile(action, 0.7))  # so that a flash or a missed wipe counts little
    moving = action >= min(_CLEAR_ACTION, action.max())
    pan = float(np.median(sampled.pan[pure][moving]))
    return Stretch(
        shot,
        sampled.palettes[pure].mean(axis=0),
        float(action.mean()),
        float(sampled.fineness[pure][moving].mean()),
        pan,
        float(sampled.held[pure][moving].mean()),
        _is_lively(sampled, action) and not (pan < _FOLLOWING and _scrolls(sampled.thumbnails[pure])),
        bool(action.mean() >= _CLEAR_ACTION / 2),
        sampled.seconds(shot.samples) <= BRIEF_SECONDS,
    )


def _scrolls(thumbnails: np.ndarray) -> bool:
    """A list that scrolls changes whole rows of the picture alike, and an athlete only a part of each."""
    change = np.diff(thumbnails[:CHUNK:_SCROLL_STEP].astype(np.float32), axis=0)
    shares = np.square(change.mean(axis=2)).mean(axis=1) / (np.square(change).mean(axis=(1, 2)) + 1e-3)
    return len(shares) > 0 and bool(np.median(shares) > _BY_ROWS)


def _is_lively(sampled: Samples, action: np.ndarray) -> bool:
    """Whether it has a burst of steady action. Counting a sample for no more than a limit keeps a flash out."""
    length = min(len(action), sampled.samples_in(_BURST_SECONDS))
    window = np.ones(length) / length
    steady = np.convolve(action > _CLEAR_ACTION, window, "valid") >= 0.6
    strong = np.convolve(np.minimum(action, 4 * _LIVELY_ACTION), window, "valid") >= _LIVELY_ACTION
    return bool((steady & strong).any())


@dataclass
class Draft:
    kind: Kind
    stretches: list[Stretch]

    @property
    def samples(self) -> range:
        return range(self.stretches[0].samples.start, self.stretches[-1].samples.stop)

    def gap_to(self, later: "Draft") -> range:
        return range(self.samples.stop, later.samples.start)

    @property
    def is_lively(self) -> bool:
        return any(stretch.is_lively for stretch in self.stretches)

    @property
    def is_marked(self) -> bool:
        """For the most part."""
        return 2 * sum(len(stretch.samples) for stretch in self.stretches if stretch.is_marked) > len(self.samples)

    @property
    def athletes(self) -> set[str]:
        return {stretch.athlete for stretch in self.stretches} - {""}
