"""Step 2: a video's clips as performances, each a routine with its replays and its result graphics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aqa_pipeline.annotation.captions.marks import Mark, confirms
from aqa_pipeline.annotation.captions.parser import Caption
from aqa_pipeline.annotation.matching.clues import HINT, ClipClues, Clue, athlete_of, clock, clues_against
from aqa_pipeline.annotation.ocr.readings import Appearance, share_footage
from aqa_pipeline.annotation.roster import Athlete
from aqa_pipeline.base.records import Clip, Score

# The points that signs of a replay add up to.
_POSSIBLE, _LIKELY, _SURE = 1, 2, 4
# In FineGym's broadcasts replays begin 7 to 35 s after the vault.
_AT_ONCE_SECONDS, SOON_SECONDS = 20, 36
_MUCH_SHORTER, _MUCH_LONGER = 0.7, 1.25
_INTRODUCTION_SECONDS = 8
_WIPED = "a wipe or a fade leads to it"
_IN_A_RUN = "it is one of several clips in quick succession"


class Sign(NamedTuple):
    kind: str  # a word of `confirmed_by`
    points: int
    words: str


class Replay(NamedTuple):
    shown: ClipClues
    signs: Sequence[Sign]
    is_recap: bool = False  # other performances, or a long time, lie between
    follows_a_doubt: bool = False

    @property
    def points(self) -> int:
        return sum(sign.points for sign in self.signs)

    @property
    def is_sure(self) -> bool:
        """Her bib is no help here: it is as much a sign of her second vault. Nor is a missing caption."""
        points = sum(sign.points for sign in self.signs if sign.kind not in ("bib", "no_caption"))
        return points >= _SURE and not self.follows_a_doubt


class Result(NamedTuple):
    """A graphic with marks, after a routine."""

    caption: Caption
    marks: Sequence[Mark]
    scores: Sequence[Score]  # of the athletes it names, on this apparatus in any round, that the marks confirm
    is_plain: bool  # nothing suggests that it is about a routine which the clip list leaves out, or the next one
    may_be_later: bool = False  # than this routine's attempt, since the replay before it may be her next one
    is_sure: bool = True  # that it is this performance's, and not a neighbour's

    @property
    def athletes(self) -> list[Athlete]:
        confirmed = [athlete for athlete in self.caption.athletes if any(s in athlete.scores for s in self.scores)]
        return confirmed or list(self.caption.athletes if self.caption.likeness != "surname" else ())

    @property
    def words(self) -> str:
        return f"the caption '{self.caption.text:.80}' follows at {clock(self.marks[0].line.first)}"

    def clue(self, weight: float, athletes: Sequence[Athlete]) -> Clue:
        return Clue("score", athletes, weight, self.words, self.caption.picture)


@dataclass(eq=False)
class Performance:
    routine: ClipClues
    clues: list[Clue]  # its own, and those that its replays and results lend it
    replays: list[Replay] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    replay_doubt: str = ""  # why it may be no routine at all

    @property
    def clip(self) -> Clip:
        return self.routine.clip

    @property
    def athlete(self) -> Athlete | None:
        return athlete_of(self.clues)


def performances_in(clips: Sequence[ClipClues], looks: Mapping[str, Appearance]) -> list[Performance]:
    """For the clips of one video, in order. `looks` is by clip id."""
    performances: list[Performance] = []
    judge = _ReplayJudge(clips, looks)
    for shown in clips:
        judged = [
            (earlier, judge.as_replay(shown, earlier, performances)) for earlier in judge.sources(shown, performances)
        ]
        original, replay = max(judged, key=lambda pair: pair[1].points, default=(None, Replay(shown, ())))
        if original and replay.points >= _LIKELY:
            # If the replay before it is in truth a routine, this may be that one's.
            replay = replay._replace(follows_a_doubt=not all(r.is_sure or r.is_recap for r in original.replays))
            original.replays.append(replay)
            original.clues += _lent_by(replay)
            continue
        doubt = judge.doubt_about(shown, performances[-1] if performances else None)
        if original and replay.points >= _POSSIBLE and not shown.is_introduced:
            doubt = f"{' and '.join(s.words for s in replay.signs)}, so it may be a replay of {original.clip.clip_id}"
        performances.append(Performance(shown, list(shown.clues), replay_doubt=doubt))
    return performances


def _lent_by(replay: Replay) -> Iterator[Clue]:
    """All that a doubtful replay shows is one hint: it may be another athlete's routine."""
    for clue in replay.shown.clues:
        lent = clue._replace(words=f"in its replay {clue.words}")
        yield lent if replay.is_sure else lent._replace(kind="replay", weight=min(clue.weight, HINT))


class _ReplayJudge:
    """Weighs each sign against what is usual in this video."""

    def __init__(self, clips: Sequence[ClipClues], looks: Mapping[str, Appearance]) -> None:
        pauses = [one.window.pause for one in clips if np.isfinite(one.window.pause)]
        self._usual_pause = float(np.quantile(pauses or [0], 0.75, method="higher"))
        live = [one for one in clips if one.is_introduced or one.window.pause > SOON_SECONDS]
        self._looks = {one.clip.clip_id: looks.get(one.clip.clip_id, Appearance()) for one in clips}
        usual = [self._looks[one.clip.clip_id] for one in live]
        self._wipes_tell = 3 * sum(look.follows_a_wipe for look in usual) <= len(usual) + 1
        self._names_tell = 4 * sum(one.is_introduced for one in live) >= 3 * len(live) > 6
        self._likeness_tells = _likeness_tells(clips, self._looks)

    def doubt_about(self, shown: ClipClues, previous: Performance | None) -> str:
        if shown.is_typed:
            return ""
        if shown.label:
            return f"the picture says that this is a {shown.label}"
        if shown.is_introduced and any(_results_in(shown)):
            return ""
        is_uncaptioned = not (shown.is_introduced or any(_results_in(shown)))
        if is_uncaptioned and self._is_in_a_run(shown):
            return f"{_IN_A_RUN}, so it may be part of a recap"
        is_soon = shown.window.pause <= SOON_SECONDS and self._is_short(shown.window.pause)
        if is_soon and previous and not shown.is_introduced and _may_repeat(previous, shown):
            return f"it follows soon on {previous.clip.clip_id}, which may be her routine, so it may be a replay"
        look = self._looks[shown.clip.clip_id]
        if is_uncaptioned and previous and self._wipes_tell and look.follows_a_wipe:
            return f"{_WIPED}, and no caption goes with it, so it may be a replay"
        return "it is in slow motion, so it may be a replay" if look.is_slowed else ""

    def sources(self, shown: ClipClues, performances: Sequence[Performance]) -> list[Performance]:
        """The performances that a clip could show again, latest first."""
        if shown.is_typed or shown.label == "warm-up":
            return []
        return [
            one
            for one in reversed(performances)
            if one.clip.apparatus == shown.clip.apparatus
            and one.routine.label != "warm-up"
            and (
                share_footage(one.clip, shown.clip)
                or _pause_after(one, shown) <= SOON_SECONDS
                or self._looks_like(shown, one)
                or (shown.athlete and shown.athlete is one.athlete)
            )
        ]

    def as_replay(self, shown: ClipClues, earlier: Performance, performances: Sequence[Performance]) -> Replay:
        """The signs that a clip shows one of the performances before it again."""
        if any(share_footage(one.clip, shown.clip) for one in _showings(earlier)):
            return Replay(shown, [Sign("overlap", 2 * _SURE, "it is the same part of the video")])
        athlete, look = shown.athlete, self._looks[shown.clip.clip_id]
        hers = [
            one
            for one in performances
            if athlete and one.athlete is athlete and one.clip.apparatus == shown.clip.apparatus
        ]
        # In a recap, the clip before is somebody else's.
        if (hers and earlier not in hers) or _is_another_routine(shown, earlier):
            return Replay(shown, ())
        is_next = earlier is performances[-1] and (
            _pause_after(earlier, shown) <= _AT_ONCE_SECONDS or shown.clip.start - earlier.clip.end <= SOON_SECONDS
        )
        is_alike = self._looks_like(shown, earlier)
        if not (is_next or is_alike or hers) or (self._likeness_tells and look.repeats and not (is_alike or hers)):
            return Replay(shown, ())
        is_wiped = self._wipes_tell and look.follows_a_wipe
        timing = (
            self._signs_of_timing(shown, earlier) if is_next else [Sign("timing", self._is_in_a_run(shown), _IN_A_RUN)]
        )
        signs = [
            Sign("label", _SURE * (shown.label == "replay"), "the picture says so"),
            Sign("slow_motion", 2 * look.is_slowed, "it is in slow motion"),
            Sign("pictures", (2 + is_next) * is_alike, "its pictures were shown before"),
            # Where all pauses are short, the wipe must tell what the pause cannot.
            Sign("wipe", is_wiped * (1 + (is_next and not self._is_short(shown.window.pause))), _WIPED),
            *timing,
        ]
        scores = athlete.scores_for(shown.clip) if athlete and hers else []
        # Broadcasts caption a routine, but not the warm-up before it.
        if 0 < len(scores) <= len(hers) and (is_next or earlier.routine.is_introduced or any(results_after(earlier))):
            signs.append(Sign("bib", 2, "the book has no further routine of hers"))
        elif len(scores) == 2 and not is_next and earlier is not performances[-1] and not shown.is_introduced:
            signs.append(Sign("bib", 1, "it shows the same athlete again"))
        if shown.is_introduced and not (shown.label or look.is_slowed):
            signs.append(Sign("name", -5 if is_next else -1 - (len(scores) != 1), ""))
        return Replay(shown, [sign for sign in signs if sign.points], not is_next)

    def _signs_of_timing(self, shown: ClipClues, earlier: Performance) -> Iterator[Sign]:
        pause, length, original = _pause_after(earlier, shown), shown.window.length, earlier.routine.window.length
        is_hers = shown.athlete is not None and shown.athlete is earlier.athlete
        points = 1 + (pause <= _AT_ONCE_SECONDS)
        if is_soon := self._is_short(pause):
            usual = f"the usual pause is {self._usual_pause:.0f} s"
            yield Sign("timing", points, f"it begins {pause:.0f} s after the clip before, where {usual}")
            yield Sign("no_caption", self._names_tell and not shown.is_introduced, "no caption introduces it")
        if is_hers:
            yield Sign("bib", points, "it shows the same athlete again")
        if (is_soon or is_hers) and not _MUCH_SHORTER <= length / original <= _MUCH_LONGER:
            yield Sign("timing", 1, f"it lasts {length:.1f} s against {original:.1f} s")

    def _is_short(self, pause: float) -> bool:
        return pause <= min(0.6 * self._usual_pause, self._usual_pause - 10)

    def _is_in_a_run(self, shown: ClipClues) -> bool:
        pause = max(shown.window.pause, shown.window.next_start - shown.clip.end)
        return pause <= _AT_ONCE_SECONDS and self._is_short(pause)

    def _looks_like(self, shown: ClipClues, earlier: Performance) -> bool:
        repeated = self._looks[shown.clip.clip_id].repeats
        return self._likeness_tells and any(one.clip.clip_id == repeated for one in _showings(earlier))


def _likeness_tells(clips: Sequence[ClipClues], looks: Mapping[str, Appearance]) -> bool:
    """Not where different athletes look alike, as before a fixed camera, nor where nearly every clip does."""
    athletes = {one.clip.clip_id: one.athlete for one in clips}
    alike = [(athletes[key], athletes.get(look.repeats)) for key, look in looks.items() if look.repeats]
    is_belied = 10 * sum(bool(a and b and a is not b) for a, b in alike) >= len(alike)
    return not is_belied and len(alike) <= max(2, 0.7 * len(clips))


def _showings(performance: Performance) -> list[ClipClues]:
    return [performance.routine, *(replay.shown for replay in performance.replays)]


def _pause_after(performance: Performance, shown: ClipClues) -> float:
    ends = [performance.clip.end, *(replay.shown.clip.end for replay in performance.replays if not replay.is_recap)]
    return max(0.0, shown.clip.start - max(ends))


def _may_repeat(earlier: Performance, shown: ClipClues) -> bool:
    """A supposed replay of it may in truth be the routine that `shown` repeats."""
    is_hers = any(shown.athlete and replay.shown.athlete is shown.athlete for replay in earlier.replays)
    return is_hers or not _is_another_routine(shown, earlier)


def _is_another_routine(shown: ClipClues, earlier: Performance) -> bool:
    """Whether it shows another athlete, announces another attempt, or has a result of its own besides the first."""
    if shown.athlete and clues_against(shown.athlete, earlier.clues) and shown.athlete is not earlier.athlete:
        return True
    if earlier.athlete and clues_against(earlier.athlete, shown.clues) and shown.athlete is not earlier.athlete:
        return True
    ours, theirs = (
        {c.attempt() or c.attempt(is_round=True) for c in one.introductions if not c.has_score} - {None}
        for one in (shown, earlier.routine)
    )
    if ours and (ours != theirs if theirs else ours != {1}):
        return True
    old, new = list(results_after(earlier)), list(_results_in(shown))
    if earlier.athlete:
        old, new = ([result for result in some if earlier.athlete in result.athletes] for some in (old, new))
    seen = {mark.value for result in old for mark in result.marks}
    is_late = _pause_after(earlier, shown) > SOON_SECONDS
    return bool(old or is_late) and any(seen.isdisjoint(m.value for m in r.marks if m.part != "d") for r in new)


def _results_in(shown: ClipClues, *, is_replay: bool = False) -> Iterator[Result]:
    for caption in shown.captions:
        marks = shown.marks_after(caption, is_replay=is_replay)
        if not marks or (caption.has_other_words and not caption.name):
            continue
        hers = [score for athlete in caption.athletes for score in athlete.scores if confirms(marks, score)]
        scores = [s for athlete in caption.athletes for s in athlete.scores_on(shown.clip.apparatus) if s in hers]
        if hers and not scores:
            continue  # from another apparatus
        first, window = marks[0].line.first, shown.window
        # Another routine, not in the clip list, may have been announced in between.
        is_announced = any(
            other.is_personal and window.end < other.first and other.last < caption.first and not other.has_score
            for other in shown.captions
        )
        leads_on = not window.is_nearer_than_next(first) and caption.last > window.next_start - _INTRODUCTION_SECONDS
        if not leads_on or any(mark.decimals > 1 and mark.part != "d" for mark in marks):
            yield Result(caption, marks, scores, caption.is_alone and not is_announced and not leads_on)


def results_after(performance: Performance) -> Iterator[Result]:
    yield from _results_in(performance.routine)
    for replay in performance.replays:
        if not replay.is_recap:
            is_copy = share_footage(replay.shown.clip, performance.clip)
            for result in _results_in(replay.shown, is_replay=not is_copy):
                yield result._replace(may_be_later=not replay.is_sure)
