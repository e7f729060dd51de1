"""Joining stretches into bouts of unbroken action, and telling each as a whole for a routine or a replay."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from aqa_pipeline.extractors.broadcast.replays import ReplayJudge
from aqa_pipeline.extractors.broadcast.samples import Samples
from aqa_pipeline.extractors.broadcast.shots import BRIEF_SECONDS, LONGEST_PAUSE_SECONDS, SAME_LOOK, Draft, Stretch

_SHORTEST_CLIP_SECONDS = 1.2
_LONGEST_CUTAWAY_SECONDS = 3.5  # of close-ups and quiet views within a routine
_LONGEST_ASIDE_SECONDS = 2.5  # of close-ups before or after it
_LONGEST_STILL_SECONDS = 1.5  # between two cameras
_LONG_ROUTINE_SECONDS = 28  # more than any two vaults or dives. Only such a routine has pauses
_SAME_HALL = 0.4  # a palette distance


def draft_clips(sampled: Samples, stretches: Sequence[Stretch]) -> list[Draft]:
    """Routines and replays, in order."""
    judge = ReplayJudge(sampled, stretches)
    bouts = list(_Joiner(sampled, judge.marked(stretches)).bouts())
    is_leisurely = judge.is_leisurely([bout for bout in bouts if _is_long_enough(sampled, bout)])
    drafts: list[Draft] = []
    for bout in bouts:
        routine = next((draft for draft in reversed(drafts) if draft.kind == "routine"), None)
        if judge.is_replay(bout, routine, is_leisurely):
            drafts.append(Draft("replay", bout.stretches))
        elif _is_long_enough(sampled, bout):
            drafts += judge.without_instant_replay(bout)
    for recap in judge.recaps([draft for draft in drafts if draft.kind == "routine"]):
        recap.kind = "replay"
    return [
        draft for draft in _replays_joined(sampled, drafts) if sampled.seconds(draft.samples) >= _SHORTEST_CLIP_SECONDS
    ]


def _is_long_enough(sampled: Samples, bout: Draft) -> bool:
    seconds = sum(sampled.seconds(s.shot.pure) for s in bout.stretches if s.is_lively or s.is_busy)
    return bout.is_lively and seconds >= _SHORTEST_CLIP_SECONDS


def _replays_joined(sampled: Samples, drafts: list[Draft]) -> list[Draft]:
    joined = drafts[:1]
    for before, draft in pairwise(drafts):
        gap = sampled.seconds(before.gap_to(draft))
        if before.kind == draft.kind == "replay" and gap <= _LONGEST_STILL_SECONDS:
            joined[-1] = Draft("replay", joined[-1].stretches + draft.stretches)
        else:
            joined.append(draft)
    return joined


class _Joiner:
    """A bout is a range of the stretches."""

    def __init__(self, sampled: Samples, stretches: Sequence[Stretch]) -> None:
        self._sampled = sampled
        self._stretches = stretches

    def bouts(self) -> Iterator[Draft]:
        """The lively ones, and the quiet scenes between them, any of which may be a slow replay."""
        lively: list[range] = []
        for number in (number for number, stretch in enumerate(self._stretches) if stretch.is_lively):
            lively.append(range(number, number + 1))
            self._join_last(lively)
        done = 0
        # A close-up between two clips is likelier the next athlete getting ready than the last one leaving.
        starts = [self._start_of(b, a.stop) for a, b in pairwise([range(0), *lively])]
        for bout, (start, limit) in zip(lively, pairwise([*starts, len(self._stretches)]), strict=True):
            yield from self._scenes(range(done, start))
            done = self._stop_of(bout, limit)
            yield self._draft(range(start, done))
        yield from self._scenes(range(done, len(self._stretches)))

    def _draft(self, bout: range) -> Draft:
        return Draft("routine", list(self._stretches[bout.start : bout.stop]))

    def _join_last(self, bouts: list[range]) -> None:
        """As the last bout grows, it may turn out to be more of the one before."""
        while len(bouts) > 1 and self._goes_on(*bouts[-2:]):
            earlier, later = map(self._draft, bouts[-2:])
            live = later if earlier.is_marked else earlier
            if earlier.is_marked == later.is_marked or self._sampled.seconds(live.samples) <= BRIEF_SECONDS:
                count = 2
            elif len(later.samples) > len(earlier.samples) and live is later and self._is_amid(bouts[-3:]):
                count = 3
            else:
                return
            bouts[-count:] = [range(bouts[-count].start, bouts[-1].stop)]

    def _is_amid(self, bouts: Sequence[range]) -> bool:
        """No replay comes in the middle of a routine, so frames that repeat there are her own standing still."""
        return len(bouts) == 3 and self._goes_on(*bouts[:2])

    def _goes_on(self, first: range, second: range) -> bool:
        """Two routines do not follow each other within seconds, so action that goes on is another camera's."""
        earlier, later = self._draft(first), self._draft(second)
        between = self._stretches[first.stop : second.start]
        joins = [
            join
            for a, b in pairwise(self._stretches[first.stop - 1 : second.start + 1])
            for join in (a.shot.after, b.shot.before)
        ]
        seconds = [self._sampled.seconds(draft.samples) for draft in (earlier, later)]
        if any(join.parts_clips for join in joins):
            return False
        if self._draft(range(self._start_of(second, first.stop), second.stop)).athletes - earlier.athletes:
            # A name comes up as a routine begins, so a first name over another scene is not of the scene before.
            is_same_scene = later.stretches[0].looks_like(earlier.stretches[-1:], SAME_LOOK)
            if earlier.athletes or not (seconds[0] <= BRIEF_SECONDS or is_same_scene):
                return False
        gap = earlier.gap_to(later)
        still = len(gap) - sum(len(stretch.samples) for stretch in between if stretch.is_astir)
        away = self._sampled.seconds(gap)
        onward = [*(stretch for stretch in between if stretch.is_astir), *later.stretches]
        is_there = any(stretch.looks_like(earlier.stretches, _SAME_HALL) for stretch in onward)
        if away <= _LONGEST_CUTAWAY_SECONDS and still <= self._sampled.samples_in(_LONGEST_STILL_SECONDS):
            return is_there or not (still or any(join.is_edit for join in joins))
        is_pause = away <= LONGEST_PAUSE_SECONDS and min(seconds) > BRIEF_SECONDS
        return is_there and is_pause and sum(seconds) > _LONG_ROUTINE_SECONDS

    def _start_of(self, bout: range, limit: int) -> int:
        return bout.start - self._attached(self._stretches[limit : bout.start + 1][::-1], is_after=False)

    def _stop_of(self, bout: range, limit: int) -> int:
        return bout.stop + self._attached(self._stretches[bout.stop - 1 : limit], is_after=True)

    def _attached(self, chain: Sequence[Stretch], *, is_after: bool) -> int:
        """How many of the stretches that lead away from the first one belong with it."""
        seconds = 0.0
        for count, (inner, stretch) in enumerate(pairwise(chain)):
            # A wide view of the same place is her run-up or her landing, and no aside.
            is_more = stretch.is_busy and not stretch.is_close_up and stretch.looks_like([inner], SAME_LOOK)
            seconds += self._sampled.seconds(stretch.samples)
            aside = _LONGEST_ASIDE_SECONDS if stretch.is_close_up else _LONGEST_CUTAWAY_SECONDS
            is_short = seconds <= (LONGEST_PAUSE_SECONDS if is_more else aside)
            join = stretch.shot.before
            is_landing = is_after and stretch.is_brief and stretch.is_busy and inner.samples.stop == join.middle
            is_next = stretch.adjoins(inner) or (is_landing and not join.parts_clips)
            if not (is_next and is_short and stretch.is_astir) or stretch.is_marked > chain[0].is_marked:
                return count
        return len(chain) - 1

    def _scenes(self, quiet: range) -> Iterator[Draft]:
        """Slow motion that blends its frames looks like one dissolve after another."""
        pairs = enumerate(pairwise(self._stretches[quiet.start : quiet.stop]), quiet.start + 1)
        cuts = [number for number, (a, b) in pairs if not (b.shot.before.is_edit and b.adjoins(a))]
        return (self._draft(range(*ends)) for ends in pairwise([quiet.start, *cuts, quiet.stop]) if quiet)
