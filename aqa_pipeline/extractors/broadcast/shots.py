"""The shots between a broadcast's transitions."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aqa_pipeline.extractors.broadcast.palettes import palette_distance
from aqa_pipeline.extractors.broadcast.signs import Signs
from aqa_pipeline.extractors.broadcast.transitions import NEW_COLOURS, Transition, find_transitions

_SHORT_SHOT_SECONDS = 1.3
_LEAST_JUMP = 0.1  # a palette distance
_JUMP = 5  # times the usual change of palette from one sample to the next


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


def find_shots(signs: Signs) -> list[Shot]:
    transitions = [Transition.cut(0), *find_transitions(signs), Transition.cut(len(signs))]
    shots: list[Shot] = []
    for shot in (Shot(*pair) for pair in pairwise(transitions)):
        if shots and _is_jerk(signs, shots[-1], shot):
            shots[-1] = Shot(shots[-1].before, shot.after)
        elif shot.pure:
            shots.append(shot)
    return shots


def _is_jerk(signs: Signs, shot: Shot, following: Shot) -> bool:
    """Whether what ends a very short shot is only a jerk in fast or slowed motion."""
    if shot.after.is_edit or not following.pure or signs.seconds(shot.pure) > _SHORT_SHOT_SECONDS:
        return False
    calms_down = signs.action[following.pure].mean() < signs.action[shot.pure].mean() / 4
    recoloured = palette_distance(signs.palettes[shot.pure[-1]], signs.palettes[following.pure[0]]) > NEW_COLOURS
    around = signs.palettes[shot.pure.start : following.pure.start + 5]
    steps = palette_distance(around[:-1], around[1:])
    jumps = steps.max() > max(_LEAST_JUMP, _JUMP * np.median(steps))
    return not calms_down and not recoloured and not jumps
