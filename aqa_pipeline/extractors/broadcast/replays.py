"""The signs of a replay: slow motion, pictures that were shown before, or a second look set apart by wipes."""

from collections.abc import Sequence

import numpy as np

from aqa_pipeline.extractors.broadcast.drafts import Draft
from aqa_pipeline.extractors.broadcast.repeats import Repeat, best_repeat, changes_in, recurs
from aqa_pipeline.extractors.broadcast.signs import Signs
from aqa_pipeline.extractors.broadcast.stretches import SAME_LOOK, Stretch

_REPEAT_WITHIN_SECONDS = 120
_OTHER_ANGLE_WITHIN_SECONDS = 40
_LEAST_COMPARED_SECONDS, _MOST_COMPARED_SECONDS = 0.9, 5
_MOST_SEARCHED_SECONDS = 150  # of a routine's end
_SHORTEST_INSTANT_REPLAY_SECONDS = 2.5
_AGREES, _AGREES_WELL = 0.55, 0.8
_SLOW = 0.75
_MORE_HELD = 0.25
_MOST_RECAPS = 1 / 3  # of the routines


class ReplayJudge:
    def __init__(self, signs: Signs, stretches: Sequence[Stretch]) -> None:
        self._signs = signs
        # Footage of few frames a second holds its pictures everywhere.
        self._usually_held = np.quantile([s.held_share for s in stretches if s.is_lively] or [0], 0.3)

    def is_slow_motion(self, stretch: Stretch) -> bool:
        """Slowed by showing each frame several times."""
        is_long = self._signs.seconds(stretch.shot.pure) > _LEAST_COMPARED_SECONDS
        return stretch.is_lively and is_long and bool(stretch.held_share > self._usually_held + _MORE_HELD)

    def replays(self, stretch: Stretch, routine: Draft) -> bool:
        """Whether the stretch shows the routine before it again."""
        since = self._signs.seconds(range(routine.samples.stop, stretch.samples.start))
        if since < _REPEAT_WITHIN_SECONDS and self._repeats(stretch, routine):
            return True
        return since < _OTHER_ANGLE_WITHIN_SECONDS and _is_another_angle(stretch, routine)

    def recaps(self, routines: Sequence[Draft]) -> list[Draft]:
        """Those that are the very footage of any earlier routine, as in a summary at the end."""
        changes = [changes_in(self._thumbnails(routine.samples)) for routine in routines]
        found = []
        for number, routine in enumerate(routines[1:], 1):
            probes = changes[number][:: 1 + len(changes[number]) // 8]
            original = routines[np.argmax([(probes @ other.T).max(axis=1).mean() for other in changes[:number]])]
            if routine.athletes <= original.athletes:
                repeat = self._compare(routine.samples, original)
                if repeat.agreement > _AGREES_WELL and (repeat.view.is_the_same or repeat.speed < _SLOW):
                    found.append(routine)
        # Where routine after routine looks like an earlier one, likeness tells nothing.
        return found if len(found) <= _MOST_RECAPS * len(routines) else []

    def _repeats(self, stretch: Stretch, routine: Draft) -> bool:
        seconds = self._signs.seconds(stretch.shot.pure)
        if seconds < _LEAST_COMPARED_SECONDS:
            return False
        repeat = self._compare(stretch.shot.pure, routine)
        if repeat.agreement < _AGREES or repeat.speed < _SLOW:
            return repeat.agreement >= _AGREES
        if repeat.view.mirrored or not stretch.looks_like(routine.stretches):
            return False
        if routine.samples.stop < stretch.samples.start or stretch.shot.before.is_edit:
            return True
        # At full speed straight after a cut, it may well be the routine itself.
        shown = self._thumbnails(routine.samples)[self._signs.action[routine.samples][-self._searched :] > 0]
        is_long = seconds >= _SHORTEST_INSTANT_REPLAY_SECONDS
        fits = len(stretch.samples) < 1.2 * len(routine.samples)
        return is_long and fits and repeat.view.is_the_same and not recurs(shown, self._signs.samples_in(1))

    def _compare(self, samples: range, routine: Draft) -> Repeat:
        later = self._signs.thumbnails[samples[: self._signs.samples_in(_MOST_COMPARED_SECONDS)]]
        return best_repeat(later, self._thumbnails(routine.samples))

    @property
    def _searched(self) -> int:
        return self._signs.samples_in(_MOST_SEARCHED_SECONDS)

    def _thumbnails(self, samples: range) -> np.ndarray:
        return self._signs.thumbnails[samples[-self._searched :]]


def _is_another_angle(stretch: Stretch, routine: Draft) -> bool:
    """Action in the same place, that a wipe or a fade sets apart from the live pictures."""
    if not (stretch.is_astir and stretch.shot.before.is_edit and stretch.looks_like(routine.stretches, SAME_LOOK)):
        return False
    if stretch.action < 0.5 * np.median([part.action for part in routine.stretches if part.is_lively]):
        return stretch.is_busy  # slowed
    return stretch.is_lively and stretch.shot.after.is_edit and routine.samples.stop < stretch.samples.start
