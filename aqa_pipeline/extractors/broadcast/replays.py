"""The signs of a replay: slow motion, pictures that were shown before, or a second look set apart by wipes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise, product
from typing import NamedTuple

import numpy as np

from aqa_pipeline.extractors.broadcast.samples import THUMBNAIL_SIZE, Samples, read_samples
from aqa_pipeline.extractors.broadcast.shots import SAME_LOOK, SIMILAR_LOOK, Draft, Stretch, find_transitions
from aqa_pipeline.extractors.video.reader import VideoReader

_GRID = (14, 10)
_SPEEDS = np.geomspace(0.2, 1.25, 26)
_LEAST_SHARED = 0.7  # of the later footage
_PROBES = 6  # frames that choose the view

_REPEAT_WITHIN_SECONDS = 120
_OTHER_ANGLE_WITHIN_SECONDS = 40
_LEAST_COMPARED_SECONDS, _MOST_COMPARED_SECONDS = 0.9, 5
_MOST_SEARCHED_SECONDS = 150  # of a routine's end
_TOO_SOON_SECONDS = 20  # for the next routine: in FineGym eight of nine vault clips this soon are replays
_JUDGING_SECONDS = 25
_LONGEST_REPLAY_SECONDS = 30
_TELLING_SECONDS, _LEAST_SLOWED_SECONDS = 2.2, 1.5
_AGREES, _AGREES_FAIRLY, _AGREES_WELL, _AGREES_VERY_WELL = 0.55, 0.65, 0.75, 0.85
_WIPE_SECONDS, _SAMPLED_SECONDS = 3, 12  # before a listed clip, and of it
_MOST_COMPARED_SAMPLES = 80
_SLOW = 0.75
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

    def marked(self, stretches: Sequence[Stretch]) -> list[Stretch]:
        """With a mark on those that are slowed by showing each frame several times, for longer than she may pause."""
        marked = []
        for is_held, group in groupby(stretches, lambda s: s.held_share > self._usually_held + _MORE_HELD):
            run = list(group)
            seconds = sum(
                self._sampled.seconds(stretch.samples) for stretch in run if stretch.is_lively or stretch.is_busy
            )
            is_slowed = is_held and seconds > _LEAST_SLOWED_SECONDS
            marked += [replace(s, is_marked=True) if is_slowed and s.is_astir else s for s in run]
        return marked

    def is_leisurely(self, bouts: Sequence[Draft]) -> bool:
        """Whether athletes wait for the judges, as they do not in training or in a digest."""
        waits = [self._sampled.seconds(earlier.gap_to(later)) for earlier, later in pairwise(bouts)]
        return bool(np.quantile(waits or [0], 0.75) > _JUDGING_SECONDS)

    def is_replay(self, bout: Draft, routine: Draft | None, is_leisurely: bool) -> bool:
        """`routine` is the last one before the bout."""
        if bout.is_marked or not routine:
            return bout.is_marked
        seconds, since = self._sampled.seconds(bout.samples), self._sampled.seconds(routine.gap_to(bout))
        if bout.athletes - routine.athletes or not _LEAST_COMPARED_SECONDS < seconds < _LONGEST_REPLAY_SECONDS:
            return False
        if since < _OTHER_ANGLE_WITHIN_SECONDS and _is_another_angle(bout, routine):
            return True
        if since < _TOO_SOON_SECONDS and bout.is_lively:
            # After a long routine the director may go straight on to another apparatus.
            is_her_length = self._sampled.seconds(routine.samples) < _LONGEST_REPLAY_SECONDS
            signs = bout.stretches[0].shot.before.is_edit, is_leisurely and is_her_length, _is_alike(bout, routine)
            if sum(signs) >= 2:
                return True
        return since < _REPEAT_WITHIN_SECONDS and self._repeats(bout, routine)

    def without_instant_replay(self, bout: Draft) -> list[Draft]:
        """The routine, and its replay too where a plain cut or a dissolve leads straight on to that."""
        for count in range(1, len(bout.stretches)):
            routine, rest = Draft("routine", bout.stretches[:count]), Draft("replay", bout.stretches[count:])
            fits = _TELLING_SECONDS < self._sampled.seconds(rest.samples) < _LONGEST_REPLAY_SECONDS
            if not fits or not routine.is_lively or not rest.is_lively:
                continue
            if recurs(self._thumbnails(routine.samples), self._sampled.samples_in(1)):
                break  # so more of the same is no sign of a replay
            repeat = self._compare(rest.samples, routine)
            outlasts = len(rest.samples) * repeat.speed > _OUTLASTS * len(routine.samples)
            if _is_repeat(repeat, is_near=False) and not outlasts:
                return [routine, rest]
        return [bout]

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

    def _repeats(self, bout: Draft, routine: Draft) -> bool:
        is_alike = _is_alike(bout, routine)
        if not (is_alike or any(stretch.is_astir for stretch in bout.stretches)):
            return False
        repeat = self._compare(range(bout.stretches[0].shot.pure.start, bout.stretches[-1].shot.pure.stop), routine)
        # At full speed, a camera that follows the next athlete in the same way agrees a little too.
        return repeat.agreement >= _AGREES if repeat.speed < _SLOW else is_alike and repeat.agreement >= _AGREES_WELL

    def _compare(self, samples: range, routine: Draft) -> Repeat:
        later = self._sampled.thumbnails[samples[: self._sampled.samples_in(_MOST_COMPARED_SECONDS)]]
        return best_repeat(later, self._thumbnails(routine.samples))

    def _thumbnails(self, samples: range) -> np.ndarray:
        return self._sampled.thumbnails[samples[-self._sampled.samples_in(_MOST_SEARCHED_SECONDS) :]]


def _is_alike(bout: Draft, routine: Draft, within: float = SIMILAR_LOOK) -> bool:
    """Whether most of it has colours that the routine had."""
    alike = [stretch for stretch in bout.stretches if stretch.looks_like(routine.stretches, within)]
    return 2 * sum(len(stretch.samples) for stretch in alike) >= len(bout.samples)


def _is_another_angle(bout: Draft, routine: Draft) -> bool:
    """Action in the same place, that wipes or fades set apart from the live pictures."""
    before, after = bout.stretches[0].shot.before, bout.stretches[-1].shot.after
    if not (before.is_edit and _is_alike(bout, routine, SIMILAR_LOOK if bout.is_lively else SAME_LOOK)):
        return False
    action = np.average([s.action for s in bout.stretches], weights=[len(s.samples) for s in bout.stretches])
    if action < 0.5 * np.median([part.action for part in routine.stretches if part.is_lively]):
        is_wiped = after.is_edit and (before.parts_clips or after.parts_clips)
        return is_wiped or any(s.is_busy or (s.is_astir and not s.is_close_up) for s in bout.stretches)  # slowed
    return bout.is_lively and after.is_edit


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
