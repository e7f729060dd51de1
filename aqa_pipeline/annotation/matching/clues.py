"""Step 1: what one clip's bibs and captions, and the clip list, say about who is in it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import partial_ratio

from aqa_pipeline.annotation.bibs.votes import Vote, boards_of, is_a_year, upside_down, votes_of
from aqa_pipeline.annotation.captions.marks import Mark, confirms, fit, is_mean, text_of
from aqa_pipeline.annotation.captions.parser import Caption, captions_in
from aqa_pipeline.annotation.captions.vocabulary import REPLAY, WARM_UP, plain
from aqa_pipeline.annotation.ocr.readings import Picture, Reading, Window
from aqa_pipeline.annotation.roster import WITH_INITIAL, Athlete, Roster
from aqa_pipeline.annotation.rounds import fits_round
from aqa_pipeline.base.names import name_key, name_words, spells_out
from aqa_pipeline.base.records import Clip, grouped
from aqa_pipeline.base.report import counted
from aqa_pipeline.base.scoring import rule_of
from aqa_pipeline.base.values import bib_key

# The weights of clues. Those of different kinds add up.
TYPED = 10.0
ENOUGH = 1.0  # names an athlete alone
PARTIAL = 0.8  # needs a second clue, but stands against any other athlete
HINT = 0.6  # needs a second clue, and stands against nobody
FAINT = 0.35
MARGIN = 0.39  # by which the best must beat the next
_SURE_BIB = 1.3
_NAME_IN_CLIP = 1.2

_LONGEST_PAUSE_SECONDS = 5  # between a name and its clip; a vault that is not listed fits into a longer one
_MOST_CLIPS_EACH = 14  # what is shown with more, and with a third of all, is a title
_SOME_LIKENESS = 70
_FEWEST_BIBS = 8  # that show which numbers a meet uses


class Clue(NamedTuple):
    kind: Literal["typed", "bib", "name", "score", "replay"]
    athletes: Sequence[Athlete]  # several where it fits several; none where it is of somebody who is not in the book
    weight: float
    words: str
    picture: Picture | None = None
    spared: Sequence[Athlete] = ()  # it may be a misreading of theirs, so it does not stand against them


def support_for(clues: Sequence[Clue]) -> dict[Athlete, float]:
    """For each athlete, her best clue of each kind, less the best clue for anybody else. What is typed wins."""
    typed = [clue for clue in clues if clue.kind == "typed"]
    support = {}
    for athlete in dict.fromkeys(athlete for clue in clues for athlete in clue.athletes):
        hers = grouped((clue for clue in clues if athlete in clue.athletes), lambda clue: clue.kind)
        against = [clue.weight for clue in clues_against(athlete, typed if "typed" in hers else clues)]
        support[athlete] = sum(max(clue.weight for clue in same) for same in hers.values()) - max(against, default=0)
    return dict(sorted(support.items(), key=lambda item: -item[1]))


def clues_against(athlete: Athlete, clues: Iterable[Clue]) -> list[Clue]:
    return [clue for clue in clues if clue.weight >= PARTIAL and athlete not in (*clue.athletes, *clue.spared)]


def athlete_of(clues: Sequence[Clue], least: float = PARTIAL) -> Athlete | None:
    """The one whom the clues point to with this weight at least, and clearly before all others."""
    ranked = list(support_for(clues).items())
    is_clear = ranked and ranked[0][1] >= least and all(ranked[0][1] - other >= MARGIN for _, other in ranked[1:])
    return ranked[0][0] if is_clear else None


@dataclass(frozen=True, eq=False)
class ClipClues:
    clip: Clip
    window: Window
    reading: Reading
    captions: Sequence[Caption]
    clues: Sequence[Clue] = ()

    @cached_property
    def athlete(self) -> Athlete | None:
        return athlete_of(self.clues)

    @property
    def picture(self) -> Picture:
        """The middle of the clip, for when nothing was read."""
        return Picture("frame", round((self.clip.start + self.clip.end) / 2, 3))

    @property
    def is_typed(self) -> bool:
        return bool(self.clip.attempt) or any(clue.kind == "typed" for clue in self.clues)

    @property
    def is_introduced(self) -> bool:
        return any(clue.kind == "name" and clue.weight >= PARTIAL for clue in self.clues)

    @property
    def introductions(self) -> list[Caption]:
        since = max(self.window.start - _LONGEST_PAUSE_SECONDS, self.window.previous_end)
        return [c for c in self.captions if c.name and c.first < self.window.late and c.last >= since]

    @cached_property
    def label(self) -> str:
        """'replay' or 'warm-up', if the picture says so."""
        start, end = self.clip.start, self.clip.end
        for line in self.reading.lines:
            if min(line.last, end) - max(line.first, start) >= (
                0.5 if abs(line.first - start) < 1 else (end - start) / 2
            ):
                for label, words in (("replay", REPLAY), ("warm-up", WARM_UP)):
                    if words.search(plain(line.text)):
                        return label
        return ""

    def marks_before(self, caption: Caption) -> list[Mark]:
        return [mark for mark in caption.marks if mark.line.first < self.window.late]

    def marks_after(self, caption: Caption, *, is_replay: bool = False) -> list[Mark]:
        """Those that came up once the routine was over and before the next, and are not said to be old."""
        window, stage = self.window, self.clip.stage
        marks = [m for m in caption.marks if m.line.first < window.next_start - 0.1 and m.occasion in ("", stage)]
        if is_replay:
            return [mark for mark in marks if mark.line.first >= window.start - 0.1]
        alike = [other for other in self.captions if other.athletes == caption.athletes]
        old = {m.value for other in alike for m in self.marks_before(other) if m.decimals > 1 and m.part != "d"}
        over = window.end - max(1.5, min(5, 0.15 * window.length))
        return [m for m in marks if m.line.first >= window.late and m.line.last >= over and m.value not in old]


def clues_in(clips: Sequence[tuple[Clip, Window, Reading]], roster: Roster) -> list[ClipClues]:
    """For the clips of one video, in order."""
    bare = [ClipClues(*clip, captions_in(clip[2].lines, roster)) for clip in clips]
    shown = grouped(
        (key for one in bare for key in {name_key(c.name) for c in one.captions if c.likeness == "none"}), str
    )
    titles = {key for key, same in shown.items() if len(same) > min(_MOST_CLIPS_EACH, max(4, len(clips) / 3))}
    found: list[ClipClues] = []
    for one in bare:
        one = replace(
            one, captions=[caption for caption in one.captions if name_key(caption.name) not in titles - {""}]
        )
        before = next((other for other in reversed(found) if other.clip.end <= one.window.previous_end), None)
        clues = [*_typed_clues(one.clip, roster), *_bib_clues(one, roster), *_name_clues(one, before, roster)]
        found.append(replace(one, clues=[clue for clue in clues if clue.weight]))
    return found


def clock(seconds: float) -> str:
    """A time as a video player shows it."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}".removeprefix("0:")


def _typed_clues(clip: Clip, roster: Roster) -> Iterator[Clue]:
    """A bib that the book cannot know is passed over."""
    choices: list[Sequence[Athlete]] = [roster.with_bib(clip.bib)] if clip.bib and roster.bibs else []
    if clip.athlete:
        athletes, likeness = roster.named(clip.athlete)
        choices.append(athletes if likeness >= WITH_INITIAL or (likeness >= HINT and " " not in clip.athlete) else [])
        if choices[-1] and not choices[0] and not any(athlete.bibs for athlete in athletes):
            del choices[0]
    if not choices:
        return
    words = f"the clip list gives {' and '.join(filter(None, [clip.bib and f'bib {clip.bib}', clip.athlete]))}"
    agreed = [athlete for athlete in choices[0] if athlete in choices[-1]]
    is_in_full = len(choices) == 1 and sum(len(word) > 1 for word in name_words(clip.athlete)) > 1
    if agreed and is_in_full and not any(spells_out(clip.athlete, s) for one in agreed for s in one.spellings):
        yield Clue("name", agreed, PARTIAL, f"{words}, which is nearly a name of the book")
    elif agreed:
        yield Clue("typed", [athlete for athlete in agreed if athlete.scores_for(clip)] or agreed, TYPED, words)
    else:
        words += ", but the book does not make one athlete of that" if any(choices) else ", who is not in the book"
        yield from (Clue("typed", choice, TYPED, words) for choice in choices)


def _bib_clues(one: ClipClues, roster: Roster) -> Iterator[Clue]:
    votes, boards = votes_of(one.reading.tracks), boards_of(one.reading.tracks)
    for number, same in grouped(votes, lambda vote: vote.number).items():
        best = max(same, key=lambda vote: vote.frames)._replace(frames=sum(vote.frames for vote in same))
        turned = upside_down(number) or number
        rivals = [vote for vote in votes if vote.track == best.track and vote.number not in (number, turned)]
        is_outvoted = any(v.frames >= best.frames for v in rivals) and any(
            v.confidence >= best.confidence for v in rivals
        )
        is_doubtful = is_outvoted or boards[number] >= len(same)
        weight = min(_bib_weight(best, roster), FAINT if is_a_year(number) else HINT if is_doubtful else _SURE_BIB)
        words = f"bib {number} was read in {counted(best.frames, 'frame')} from {clock(best.seconds)}"
        wearers = {bib: _wearers(one.clip, roster, bib) for bib in (number, turned)}
        if athletes := [athlete for some in wearers.values() for athlete in some] or roster.with_bib(number):
            words += f" (upside down it is {turned})" * (turned != number)
            # Whoever wears the other of the two may be missing from the book.
            if turned != number and any(_is_possible(bib, roster) for bib, some in wearers.items() if not some):
                weight = min(weight, PARTIAL)
            yield Clue("bib", athletes, weight, words, best.picture)
        elif roster.bibs and not is_a_year(number):
            near = [bib for bib in roster.bibs if number in bib or Levenshtein.distance(number, bib) == 1]
            alike = [athlete for bib in near for athlete in roster.with_bib(bib)]
            spared = [*alike, *(athlete for athlete in roster.athletes if not athlete.bibs)]
            yield Clue("bib", (), weight, f"{words}, but is not in the book", best.picture, spared)
            if alike:  # only for ranking: a teammate's bib is as near
                yield Clue("bib", alike, min(weight, FAINT) / 2, f"{words}, but is not in the book", best.picture)


def _wearers(clip: Clip, roster: Roster, bib: str) -> list[Athlete]:
    """Men and women, or two days, may share a number. 001 is bib 1 only if the book prints it so."""
    athletes = [
        athlete
        for athlete in roster.with_bib(bib)
        if any(fits_round(score, clip) and bib in (bib_key(bib), score.bib) for score in athlete.scores)
    ]
    return [athlete for athlete in athletes if athlete.scores_for(clip)] or athletes


def _is_possible(bib: str, roster: Roster) -> bool:
    """Whether somebody at this meet may wear it, to judge by the bibs in the book."""
    numbers = [int(other) for other in roster.bibs if other.isdecimal()]
    if bib.startswith("0") or len(numbers) < _FEWEST_BIBS:
        return not bib.startswith("0")
    reach = max(50, (max(numbers) - min(numbers)) / 2)
    return min(numbers) - reach <= int(bib) <= max(numbers) + reach


def _bib_weight(vote: Vote, roster: Roster) -> float:
    number = bib_key(vote.number)
    may_be_part = len(vote.number) == 1 or any(vote.number in other and other != number for other in roster.bibs)
    frames = vote.frames + (vote.confidence >= 0.98) - 2 * may_be_part
    weight = _SURE_BIB if frames >= 5 else ENOUGH if frames >= 3 else HINT if frames == 2 else FAINT
    return min(weight, PARTIAL) if may_be_part and len(vote.number) > 1 else weight


def _name_clues(one: ClipClues, before: ClipClues | None, roster: Roster) -> Iterator[Clue]:
    """`before` is the clip before, whose athlete's name may still be up."""
    weights = [(caption, _weight_by_time(one, caption, before)) for caption in one.captions if caption.name]
    is_named = any(caption.likeness == "whole" and weight > ENOUGH for caption, weight in weights)
    for caption, weight in weights:
        words = f"the caption '{caption.text:.80}' is shown from {clock(caption.first)}"
        weight = weight if caption.is_alone else min(weight, HINT)
        # An earlier score of hers beside the name tells her from a namesake, and so does the difficulty of a dive.
        if borne_out := [athlete for athlete in caption.athletes if _bears_out(caption, athlete)]:
            yield Clue("name", borne_out, weight, words, caption.picture)
        elif caption.likeness in ("whole", "partial"):
            weight = weight if caption.likeness == "whole" else min(weight, PARTIAL)
            yield Clue("name", caption.athletes, weight, words, caption.picture)
        else:
            words += " and names nobody in the book" * bool(roster.athletes)
            if caption.athletes:
                yield Clue("name", caption.athletes, min(weight, FAINT), words, caption.picture)
            is_passing = caption.last < one.window.end - 0.5  # a sign or a logo stays up
            if weight >= ENOUGH and caption.is_personal and is_passing and not is_named and not caption.has_score:
                yield Clue("name", (), ENOUGH, words, caption.picture, misread_as(caption, roster))


def misread_as(caption: Caption, roster: Roster) -> list[Athlete]:
    """The athletes whose name this one, which is nobody's, may be a misreading of."""
    letters = "".join(name_words(re.sub(r"\d", "", text_of(caption.lines))))
    return [
        athlete
        for athlete in roster.athletes
        if athlete in caption.athletes
        or not athlete.name
        or any(len(word) > 3 and partial_ratio(word, letters) >= _SOME_LIKENESS for word in name_words(athlete.name))
    ]


def _bears_out(caption: Caption, athlete: Athlete) -> bool:
    dive = caption.attempt(is_round=True) if caption.likeness != "surname" else None
    return any(
        confirms(caption.marks, score)
        or (dive and score.attempt == dive and rule_of(score).attempt_name == "round" and fit(caption.marks, score))
        for score in athlete.scores
    )


def _weight_by_time(one: ClipClues, caption: Caption, before: ClipClues | None) -> float:
    first, last, window = caption.first, caption.last, one.window
    if first >= window.late:
        return FAINT * (
            window.is_nearer_than_next((first + last) / 2) and last < window.next_start and not caption.marks
        )
    was_just_on = before is not None and before.athlete in caption.athletes
    in_clip = last >= min(window.start + 0.7, window.late)
    if _shows_a_result(one, caption):  # so that routine is over: it is the one before, unless it stays up
        stays = last >= window.end - 1 and first >= window.start - 0.5
        return ENOUGH if stays and not was_just_on else FAINT * in_clip
    if first < window.previous_end - 0.3:
        return HINT * in_clip
    is_left_over = before is not None and _may_be_left_over(caption, before)
    if in_clip:
        return HINT if is_left_over else _NAME_IN_CLIP
    is_near = window.start - last <= first - window.previous_end + 0.25  # nearer than to the clip before
    is_last = not any(
        other.is_personal and last <= other.first < window.late and name_key(other.name) != name_key(caption.name)
        for other in one.captions
        if not (other.athletes and other.athletes == caption.athletes)
    )
    if not (is_near and is_last):
        return FAINT
    if window.start - last > _LONGEST_PAUSE_SECONDS:
        return FAINT if is_left_over else HINT
    return HINT if is_left_over or (was_just_on and last < window.start - 1 and window.pause < 20) else ENOUGH


def _may_be_left_over(caption: Caption, before: ClipClues) -> bool:
    """Whether it may be the result of the clip before, with its marks misread or not read at all."""
    if before.athlete and before.athlete not in caption.athletes:
        return False
    is_done = before.athlete and before.is_introduced and len(before.athlete.scores_for(before.clip)) == 1
    has_marks = any(mark.decimals > 1 and not mark.occasion and mark.part != "d" for mark in caption.marks)
    at_once = caption.first < before.clip.end + 1 < before.window.next_start
    return bool(is_done) or at_once or (has_marks and before.window.is_nearer_than_next(caption.first + 0.25))


def _shows_a_result(one: ClipClues, caption: Caption) -> bool:
    marks = [mark for mark in one.marks_before(caption) if not mark.occasion]
    scores = [score for athlete in caption.athletes for score in athlete.scores if fits_round(score, one.clip)]
    has_parts = {"d", "e"} <= {mark.part for mark in marks}
    # A diver is introduced with her points so far, which in the second round are her first dive's.
    scores = [score for score in scores if (score.attempt or 99) >= (caption.attempt(is_round=True) or 0)]
    return has_parts or any(confirms(marks, score) for score in scores) or any(is_mean(m, scores) for m in marks)
