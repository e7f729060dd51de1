"""The signs of a replay: slow motion, pictures that were shown before, or a second look set apart by wipes."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from aqa_pipeline.extractors.broadcast.samples import THUMBNAIL_SIZE, Samples, read_samples
from aqa_pipeline.extractors.broadcast.shots import SAME_LOOK, Draft, Stretch, find_transitions
from aqa_pipeline.extractors.video.reader import VideoReader

_GRID = (14, 10)
_SPEEDS = np.geomspace(0.2, 1.25, 26)
_LEAST_SHARED = 0.7  # of the later footage
_PROBES = 6  # frames that choose the view

_REPEAT_WITHIN_SECONDS = 120
_OTHER_ANGLE_WITHIN_SECONDS = 40
_LEAST_COMPARED_SECONDS, _MOST_COMPARED_SECONDS = 0.9, 5
_MOST_SEARCHED_SECONDS = 150  # of a routine's end
_TELLING_SECONDS, _MOST_JOINED_SECONDS = 2.2, 3
_AGREES, _AGREES_FAIRLY, _AGREES_WELL, _AGREES_VERY_WELL = 0.55, 0.65, 0.75, 0.85
_WIPE_SECONDS, _SAMPLED_SECONDS = 3, 12  # before a listed clip, and of it
_MOST_COMPARED_SAMPLES = 80
_SLOW, _VERY_SLOW = 0.75, 0.55
_OUTLASTS = 1.2
_MORE_HELD = 0.17
_MOST_RECAPS = 1 / 3  # of the routines


class View(NamedTuple):
    """How a later showing frames an earlier one. Below a zoom of 0 the later one is the wider."""

    zoom: float  # log of the magnification
    across: float  # of the closer one's centre, from -1 to 1 within the room that it has
    down: float
    mirrored: bool

    @property
    def is_the_same(self) -> bool:
        return abs(self.zoom) < 0.1 and not self.mirrored


class Repeat(NamedTuple):
    agreement: float  # the correlation of what changes in the two; 1 for the very same footage
    speed: float
    view: View


_FIRST_VIEWS = [View(0, 0, 0, mirrored) for mirrored in (False, True)] + [
    View(zoom, across, down, mirrored)
    for zoom, mirrored in product((0.16, 0.32, 0.5, -0.2, -0.4), (False, True))
    for across, down in ((0, 0), (-0.7, 0), (0.7, 0), (0, -0.7), (0, 0.7))
]


class ReplayJudge:
    def __init__(self, sampled: Samples, stretches: Sequence[Stretch]) -> None:
        self._sampled = sampled
        # Footage of few frames a second holds its pictures everywhere.
        self._usually_held = np.quantile([s.held_share for s in stretches if s.is_lively] or [0], 0.3)
        self._starting_at = {stretch.samples.start: stretch for stretch in stretches}
        self._at_full_speed: set[range] = set()

    def is_slow_motion(self, stretch: Stretch) -> bool:
        """Slowed by showing each frame several times."""
        is_long = self._sampled.seconds(stretch.shot.pure) > _LEAST_COMPARED_SECONDS
        return stretch.is_lively and is_long and bool(stretch.held_share > self._usually_held + _MORE_HELD)

    def replays(self, stretch: Stretch, routine: Draft) -> bool:
        """Whether the stretch shows the routine before it again."""
        since = self._sampled.seconds(range(routine.samples.stop, stretch.samples.start))
        if since < _REPEAT_WITHIN_SECONDS and self._repeats(stretch, routine):
            return True
        return since < _OTHER_ANGLE_WITHIN_SECONDS and _is_another_angle(stretch, routine)

    def outlasts(self, replay: Draft, routine: Draft) -> bool:
        """What follows directly, at full speed, and for longer than the routine itself, cannot be its replay."""
        first = replay.stretches[0]
        is_instant = first.samples in self._at_full_speed and not _is_apart(first, routine)
        is_slowed = any(map(self.is_slow_motion, replay.stretches))
        return is_instant and not is_slowed and len(replay.samples) > _OUTLASTS * len(routine.samples)

    def recaps(self, routines: Sequence[Draft]) -> list[Draft]:
        """Those that are the very footage of any earlier routine, as in a summary at the end."""
        changes = [changes_in(self._thumbnails(routine.samples)) for routine in routines]
        found = []
        for number, routine in enumerate(routines[1:], 1):
            probes = changes[number][:: 1 + len(changes[number]) // 8]
            likest = int(np.argmax([(probes @ other.T).max(axis=1).mean() for other in changes[:number]]))
            if any(self._is_recap(routine, routines[earlier]) for earlier in {likest, number - 1}):
                found.append(routine)
        # Where routine after routine looks like an earlier one, likeness tells nothing.
        return found if len(found) <= _MOST_RECAPS * len(routines) else []

    def _is_recap(self, routine: Draft, original: Draft) -> bool:
        if routine.athletes - original.athletes or not any(s.looks_like(original.stretches) for s in routine.stretches):
            return False
        repeat = self._compare(routine.samples, original)
        return repeat.agreement > _AGREES_WELL and (repeat.view.is_the_same or repeat.speed < _SLOW)

    def _repeats(self, stretch: Stretch, routine: Draft) -> bool:
        if not (stretch.is_astir or stretch.looks_like(routine.stretches)):
            return False
        # A brief shot straight after a cut resembles something by chance too often to be judged alone.
        own, onward = stretch.shot.pure, self._with_what_follows(stretch)
        showings = {own, onward} if _is_apart(stretch, routine) else {onward}
        return any(self._shows_again(samples, stretch, routine) for samples in sorted(showings, key=len))

    def _with_what_follows(self, stretch: Stretch) -> range:
        """Its own samples and, if they are too few to tell, the first of the shots that it cuts to."""
        samples, last = stretch.shot.pure, stretch
        while self._sampled.seconds(samples) < _TELLING_SECONDS:
            following = self._starting_at.get(last.samples.stop)
            if not following or not following.is_astir or following.shot.before.parts_clips:
                break
            last = following
            samples = range(samples.start, last.shot.pure.stop)[: self._sampled.samples_in(_MOST_JOINED_SECONDS)]
        return samples

    def _shows_again(self, samples: range, stretch: Stretch, routine: Draft) -> bool:
        if (seconds := self._sampled.seconds(samples)) < _LEAST_COMPARED_SECONDS:
            return False
        repeat = self._compare(samples, routine)
        is_apart, is_telling = _is_apart(stretch, routine), seconds >= _TELLING_SECONDS
        if repeat.speed < _SLOW:
            is_likely = is_apart or (is_telling and repeat.speed < _VERY_SLOW)
            return repeat.agreement >= (_AGREES if is_likely else _AGREES_WELL)
        # At full speed, a camera that follows the next athlete in the same way agrees a little too.
        if repeat.agreement < _AGREES_WELL or not stretch.looks_like(routine.stretches):
            return False
        self._at_full_speed.add(stretch.samples)
        return is_apart or (is_telling and self._is_instant_replay(stretch, routine))

    def _is_instant_replay(self, stretch: Stretch, routine: Draft) -> bool:
        """A repeat at full speed straight after a cut may well be the routine itself."""
        shots = (self._thumbnails(part.shot.pure) for part in [*routine.stretches, stretch] if part.is_lively)
        fits = len(stretch.samples) < _OUTLASTS * len(routine.samples)
        return fits and not any(recurs(shot, self._sampled.samples_in(1)) for shot in shots)

    def _compare(self, samples: range, routine: Draft) -> Repeat:
        later = self._sampled.thumbnails[samples[: self._sampled.samples_in(_MOST_COMPARED_SECONDS)]]
        return best_repeat(later, self._thumbnails(routine.samples))

    def _thumbnails(self, samples: range) -> np.ndarray:
        return self._sampled.thumbnails[samples[-self._sampled.samples_in(_MOST_SEARCHED_SECONDS) :]]


def _is_apart(stretch: Stretch, routine: Draft) -> bool:
    return routine.samples.stop < stretch.samples.start or stretch.shot.before.is_edit


def _is_another_angle(stretch: Stretch, routine: Draft) -> bool:
    """Action in the same place, that a wipe or a fade sets apart from the live pictures."""
    if not (stretch.is_astir and stretch.shot.before.is_edit and stretch.looks_like(routine.stretches, SAME_LOOK)):
        return False
    if stretch.action < 0.5 * np.median([part.action for part in routine.stretches if part.is_lively]):
        return stretch.is_busy  # slowed
    if routine.samples.stop == stretch.samples.start:
        return stretch.is_lively and stretch.shot.before.parts_clips  # a dissolve may lead on to the next camera
    return stretch.is_lively and stretch.shot.after.is_edit


class SampledClip(NamedTuple):
    """The beginning of a listed clip."""

    start: float
    end: float
    thumbnails: np.ndarray
    held_share: float | None  # of its moving samples, if there are enough
    follows_a_wipe: bool


def sample_clip(video: VideoReader, start: float, end: float) -> SampledClip:
    sampled = read_samples(video, start=max(0, start - _WIPE_SECONDS), end=min(end, start + _SAMPLED_SECONDS))
    first = int(np.searchsorted(sampled.times[:-1], start - 0.001))
    if len(sampled) - first < 2 * _PROBES:
        return SampledClip(start, end, sampled.thumbnails[:0], None, False)
    held = sampled.held[first:][sampled.action[first:] > 0]
    is_wiped = any(one.is_edit and sampled.times[one.start] < start + 1 for one in find_transitions(sampled))
    is_moving = len(held) >= sampled.samples_in(_LEAST_COMPARED_SECONDS)
    return SampledClip(start, end, sampled.thumbnails[first:], float(held.mean()) if is_moving else None, is_wiped)


def appearances_of(clips: Sequence[SampledClip]) -> list[tuple[bool, bool, int | None]]:
    """For each of a video's clips, in order: whether it is slowed, whether a wipe leads to it, and which it repeats."""
    usually_held = np.quantile([clip.held_share for clip in clips if clip.held_share is not None] or [0], 0.3)
    changes: dict[int, np.ndarray] = {}
    found = []
    for number, clip in enumerate(clips):
        repeats = None
        if clip.held_share is not None:
            ours = changes_in(clip.thumbnails)
            probes = ours[:: 1 + len(ours) // 8]
            likest = sorted(changes, key=lambda other: -(probes @ changes[other].T).max(axis=1).mean())[:1]
            near = [other for other in changes if clip.start - clips[other].end < _OTHER_ANGLE_WITHIN_SECONDS][-2:]
            later = clip.thumbnails[:_MOST_COMPARED_SAMPLES]
            compared = {other: best_repeat(later, clips[other].thumbnails) for other in {*likest, *near}}
            alike = [other for other, repeat in compared.items() if _is_repeat(repeat, other in near)]
            repeats = max(alike, key=lambda other: compared[other].agreement, default=None)
            changes[number] = ours
        found.append((bool((clip.held_share or 0) > usually_held + _MORE_HELD), clip.follows_a_wipe, repeats))
    return found


def _is_repeat(repeat: Repeat, is_near: bool) -> bool:
    """At full speed, a camera that follows the next athlete in the same way agrees a little too."""
    if repeat.speed < _SLOW:
        return repeat.agreement > (_AGREES_FAIRLY if is_near else _AGREES_WELL)
    return repeat.agreement > _AGREES_VERY_WELL and (is_near or repeat.view.is_the_same)


def best_repeat(later: np.ndarray, earlier: np.ndarray) -> Repeat:
    """The likeliest way in which the thumbnails `later` replay a part of `earlier`."""
    later, earlier = later.astype(np.float32), earlier.astype(np.float32)
    view = _best_view(later[np.linspace(0, len(later) - 1, _PROBES).astype(int)], earlier)
    ours, theirs = _described(later, earlier, view)
    likeness = ours @ theirs.T
    steps = np.arange(len(ours))
    paths = np.rint(np.arange(len(theirs))[:, None] + _SPEEDS[:, None, None] * steps).astype(int)
    within = paths < len(theirs)
    scores = (likeness[steps, np.minimum(paths, len(theirs) - 1)] * within).sum(axis=2) / within.sum(axis=2)
    scores[within.mean(axis=2) < min(_LEAST_SHARED, len(theirs) / len(ours))] = -1
    speed, start = np.unravel_index(scores.argmax(), scores.shape)
    shared = within[speed, start]
    # A fixed camera shows the same background behind every athlete, so only what changes can tell.
    ours, matched = ours[shared], theirs[paths[speed, start, shared]]
    changes = _unit((ours - ours.mean(axis=0)).ravel()), _unit((matched - matched.mean(axis=0)).ravel())
    return Repeat(float(changes[0] @ changes[1]), float(_SPEEDS[speed]), view)


def changes_in(thumbnails: np.ndarray) -> np.ndarray:
    """A row of unit length for each thumbnail, that describes how it differs from the rest."""
    described = _describe(thumbnails.astype(np.float32), 0, 0, 0, False)
    return _unit(described - described.mean(axis=0))


def recurs(thumbnails: np.ndarray, least_apart: int) -> bool:
    """Whether the footage keeps coming back to the same pictures, as giant swings do."""
    changes = changes_in(thumbnails)
    return bool((np.triu(changes @ changes.T, least_apart) > 0.9).any(axis=1).mean() > 0.1)


def _best_view(probes: np.ndarray, earlier: np.ndarray) -> View:
    def fit(view: View, among: np.ndarray) -> float:
        ours, theirs = _described(probes, among, view)
        return float((ours @ theirs.T).max(axis=1).mean())

    sparse = earlier[:: min(3, 1 + len(earlier) // 40)]
    best = max(_FIRST_VIEWS, key=lambda view: fit(view, sparse))
    for zoom_step, shift in ((0.08, 0.35), (0.04, 0.35), (0.04, 0.17)):
        ours, theirs = _described(probes, earlier, best)
        nearest = earlier[(ours @ theirs.T).argmax(axis=1)]
        for field, step in (("zoom", zoom_step), ("across", shift), ("down", shift)):
            nearby = [best._replace(**{field: round(getattr(best, field) + way * step, 2)}) for way in (0, -1, 1)]
            best = max(nearby, key=lambda view: fit(view, nearest))
    return best


def _described(later: np.ndarray, earlier: np.ndarray, view: View) -> tuple[np.ndarray, np.ndarray]:
    """Both as rows of unit length that describe the part which they have in common."""
    whole, part = (0.0, 0.0, 0.0), (abs(view.zoom), view.across, view.down)
    ours, theirs = (whole, part) if view.zoom >= 0 else (part, whole)
    return _describe(later, *ours, view.mirrored), _describe(earlier, *theirs, False)


def _describe(thumbnails: np.ndarray, zoom: float, across: float, down: float, mirrored: bool) -> np.ndarray:
    (width, height), (columns, rows) = THUMBNAIL_SIZE, _GRID
    narrowed = thumbnails.reshape(-1, width) @ _sampler(width, columns, zoom, across)[:: -1 if mirrored else 1].T
    cells = (_sampler(height, rows, zoom, down) @ narrowed.reshape(-1, height, columns)).reshape(len(thumbnails), -1)
    return _unit(cells - cells.mean(axis=1, keepdims=True))


@cache
def _sampler(pixels: int, cells: int, zoom: float, shift: float) -> np.ndarray:
    """Weights that blur and sample a part of a row or column."""
    share = np.exp(-zoom)
    centres = (0.5 + shift * (1 - share) / 2 + share * ((np.arange(cells) + 0.5) / cells - 0.5)) * pixels - 0.5
    weights = np.exp(-0.5 * ((np.arange(pixels) - centres[:, None]) / (0.5 * share * pixels / cells)) ** 2) + 1e-12
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True)) + 1e-6))
