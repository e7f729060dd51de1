"""Joining moving stretches into routines and replays."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from aqa_pipeline.extractors.broadcast.replays import ReplayJudge
from aqa_pipeline.extractors.broadcast.samples import Samples
from aqa_pipeline.extractors.broadcast.shots import BRIEF_SECONDS, SAME_LOOK, Draft, Kind, Stretch

_SHORTEST_CLIP_SECONDS = 1.2
_LONGEST_CUTAWAY_SECONDS = 3.5  # of close-ups and quiet views within a routine
_LONGEST_ASIDE_SECONDS = 2.5  # and before or after it
_LONGEST_STILL_SECONDS = 1.5  # between two cameras
_SAME_REPLAY_LOOK, _SAME_HALL = 0.22, 0.4  # palette distances


def draft_clips(sampled: Samples, stretches: Sequence[Stretch]) -> list[Draft]:
    """Routines and replays, in order."""
    judge = ReplayJudge(sampled, stretches)
    drafter = _Drafter(sampled, judge)
    for stretch in stretches:
        drafter.add(stretch)
    drafts = _joined_across_cameras(sampled, stretches, drafter.finish())
    for recap in judge.recaps([draft for draft in drafts if draft.kind == "routine"]):
        recap.kind = "replay"
    return drafts


def _joined_across_cameras(sampled: Samples, stretches: Sequence[Stretch], drafts: list[Draft]) -> list[Draft]:
    """Two routines do not follow each other within seconds, and no replay comes in the middle of one.

    So action that goes on after a dissolve is another camera's, unless it has a new name or is in another hall.
    """
    partings = [stretch.samples.start for stretch in stretches if stretch.shot.before.parts_clips]

    def goes_on(earlier: Draft, later: Draft) -> bool:
        gap = range(earlier.samples.stop, later.samples.start)
        is_parted = any(gap.start <= parting <= gap.stop for parting in partings)
        still = sampled.seconds(gap) - sum(
            sampled.seconds(s.samples) for s in stretches if s.is_astir and s.samples.start in gap
        )
        is_near = sampled.seconds(gap) <= _LONGEST_CUTAWAY_SECONDS and still <= _LONGEST_STILL_SECONDS and not is_parted
        is_there = any(stretch.looks_like(earlier.stretches, _SAME_HALL) for stretch in later.stretches)
        return is_near and is_there and not later.athletes - earlier.athletes

    joined: list[Draft] = []
    for draft in drafts:
        joined.append(draft)
        for count in (2, 3) if draft.kind == "routine" else ():
            parts = joined[-count:]
            if len(parts) == count and parts[0].kind == "routine" and all(goes_on(*pair) for pair in pairwise(parts)):
                joined[-count:] = [Draft("routine", [stretch for part in parts for stretch in part.stretches])]
                break
    return joined


class _Drafter:
    def __init__(self, sampled: Samples, judge: ReplayJudge) -> None:
        self._sampled = sampled
        self._judge = judge
        self._drafts: list[Draft] = []
        self._aside: list[Stretch] = []  # since the last draft: astir, but neither lively nor replays

    def add(self, stretch: Stretch) -> None:
        if self._is_replay(stretch):
            self._extend("replay", stretch)
        elif stretch.is_lively:
            self._extend("routine", stretch)
        elif stretch.is_astir:
            self._aside.append(stretch)

    def finish(self) -> list[Draft]:
        self._attach_trailing()
        drafts: list[Draft] = []
        for draft in self._drafts:
            if drafts and self._is_more_of(drafts[-1], draft):
                drafts[-1].stretches += draft.stretches
            elif self._is_long_enough(draft):
                drafts.append(draft)
        return drafts

    def _is_more_of(self, last: Draft, draft: Draft) -> bool:
        if last.kind != "routine" or last.samples.stop != draft.samples.start:
            return False
        if draft.kind == "replay":
            return self._judge.outlasts(draft, last)
        # A glimpse straight after a routine is its landing, even if a dissolve leads to it.
        is_glimpse = self._sampled.seconds(draft.samples) <= BRIEF_SECONDS
        return is_glimpse and draft.athletes <= last.athletes and not draft.stretches[0].shot.before.parts_clips

    def _is_replay(self, stretch: Stretch) -> bool:
        if stretch.says_replay:
            return True
        routines = (
            d for d in reversed(self._drafts) if d.kind == "routine" and (d.athletes or self._is_long_enough(d))
        )
        routine = next(routines, None)
        if routine and self._introduced(stretch) - routine.athletes:
            return False
        if self._judge.is_slow_motion(stretch):
            return True
        if not routine:
            return False
        last = self._drafts[-1]
        is_cut_to = last.kind == "replay" and stretch.adjoins(last.stretches[-1]) and not stretch.shot.before.is_edit
        if is_cut_to and stretch.is_busy and stretch.looks_like(last.stretches + routine.stretches, _SAME_REPLAY_LOOK):
            return True
        return self._judge.replays(stretch, routine)

    def _extend(self, kind: Kind, stretch: Stretch) -> None:
        if self._goes_on(kind, stretch):
            self._drafts[-1].stretches += [*self._aside, stretch]
        else:
            # A close-up between two clips is likelier the next athlete getting ready than the last one leaving.
            leading = self._attached([stretch, *self._aside[::-1]])[::-1] if kind == "routine" else [stretch]
            del self._aside[len(self._aside) - len(leading) + 1 :]
            self._attach_trailing()
            self._drafts.append(Draft(kind, leading))
        self._aside = []

    def _goes_on(self, kind: Kind, stretch: Stretch) -> bool:
        if not self._drafts or (last := self._drafts[-1]).kind != kind:
            return False
        if kind == "replay" and last.samples.stop == stretch.samples.start:
            return True
        is_unbroken = all(a.adjoins(b) for a, b in pairwise([last.stretches[-1], *self._aside, stretch]))
        away = self._sampled.seconds(range(last.samples.stop, stretch.samples.start))
        if not is_unbroken or away > _LONGEST_CUTAWAY_SECONDS:
            return False
        if not self._introduced(stretch) - last.athletes:
            return True
        # A name comes up as a routine begins, so a first name over another scene is not of the scene before.
        has_just_begun = self._sampled.seconds(last.samples) <= BRIEF_SECONDS
        return not last.athletes and (has_just_begun or stretch.looks_like(last.stretches[-1:], SAME_LOOK))

    def _introduced(self, stretch: Stretch) -> set[str]:
        return Draft("routine", self._attached([stretch, *self._aside[::-1]])).athletes

    def _attach_trailing(self) -> None:
        if not self._drafts or not self._aside:
            return
        last, first = self._drafts[-1].stretches, self._aside[0]
        if not first.shot.before.is_edit:
            last += takewhile(lambda s: not s.shot.before.is_edit, self._attached([last[-1], *self._aside])[1:])
        elif first.is_brief and first.is_busy and first.samples.start == last[-1].samples.stop:
            last.append(first)

    def _attached(self, chain: list[Stretch]) -> list[Stretch]:
        """The first stretch, and those after it in the list that hang on to it for no longer than an aside."""
        seconds = 0.0
        for count, stretch in enumerate(chain[1:], 1):
            seconds += self._sampled.seconds(stretch.samples)
            if seconds > _LONGEST_ASIDE_SECONDS or not stretch.adjoins(chain[count - 1]):
                return chain[:count]
        return chain

    def _is_long_enough(self, draft: Draft) -> bool:
        core = [s for s in draft.stretches if s.is_lively or s.is_busy or draft.kind == "replay"]
        return sum(self._sampled.seconds(stretch.shot.pure) for stretch in core) >= _SHORTEST_CLIP_SECONDS
