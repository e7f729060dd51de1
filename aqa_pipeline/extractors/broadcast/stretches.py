"""The parts of a broadcast in which something moves: a shot each, less any long wait in it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import cv2
import numpy as np

from aqa_pipeline.extractors.broadcast.samples import NOISE, Samples, palette_distance, runs_of
from aqa_pipeline.extractors.broadcast.shots import Shot, Transition

_SOME_ACTION = 0.002
_CLEAR_ACTION = 0.008
_LIVELY_ACTION = 0.016
_BURST_SECONDS = 3
_LONGEST_PAUSE_SECONDS = 6  # a gymnast may stand this long on the beam
_MARGIN_SECONDS = 1
BRIEF_SECONDS = 2.2
SAME_LOOK = 0.15  # palette distances
SIMILAR_LOOK = 0.3
_CLOSE_UP = 0.66  # of the fineness of this broadcast's wide views
_RESTING, _FOLLOWING = 0.001, 0.012  # the camera's pan in a sample, as a share of the width
_MOVEMENT_AS_ACTION = 4  # action is a share of only the busiest part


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
    athlete: str = ""  # whom a caption introduces
    says_replay: bool = False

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
    return replace(stretch, is_lively=stretch.is_lively and is_followed, is_astir=is_astir)


def _moving_parts(sampled: Samples, shot: Shot) -> list[Shot]:
    first, stop = shot.pure.start, shot.pure.stop
    pause, margin = sampled.samples_in(_LONGEST_PAUSE_SECONDS), sampled.samples_in(_MARGIN_SECONDS)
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
    return Stretch(
        shot,
        sampled.palettes[pure].mean(axis=0),
        float(action.mean()),
        float(sampled.fineness[pure][moving].mean()),
        float(np.median(sampled.pan[pure][moving])),
        float(sampled.held[pure][moving].mean()),
        _is_lively(sampled, action),
        bool(action.mean() >= _CLEAR_ACTION / 2),
        sampled.seconds(shot.samples) <= BRIEF_SECONDS,
    )


def _is_lively(sampled: Samples, action: np.ndarray) -> bool:
    """Whether it has a burst of steady action. Counting a sample for no more than a limit keeps a flash out."""
    length = min(len(action), sampled.samples_in(_BURST_SECONDS))
    window = np.ones(length) / length
    steady = np.convolve(action > _CLEAR_ACTION, window, "valid") >= 0.6
    strong = np.convolve(np.minimum(action, 4 * _LIVELY_ACTION), window, "valid") >= _LIVELY_ACTION
    return bool((steady & strong).any())


Kind = Literal["routine", "replay"]


@dataclass
class Draft:
    kind: Kind
    stretches: list[Stretch]

    @property
    def samples(self) -> range:
        return range(self.stretches[0].samples.start, self.stretches[-1].samples.stop)

    @property
    def athletes(self) -> set[str]:
        return {stretch.athlete for stretch in self.stretches} - {""}
