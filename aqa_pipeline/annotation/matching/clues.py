"""How much each bib and caption says about who is in a clip."""

from collections.abc import Collection, Iterator, Sequence

from aqa_pipeline.annotation.matching.bib_votes import Vote, boards_of, upside_down, votes_of
from aqa_pipeline.annotation.matching.captions import Caption
from aqa_pipeline.annotation.matching.case import ENOUGH, HINT, Case, Clue, clock
from aqa_pipeline.annotation.matching.marks import confirms, is_mean
from aqa_pipeline.annotation.matching.roster import Athlete, Roster
from aqa_pipeline.annotation.rounds import fits_round
from aqa_pipeline.base.grouping import grouped
from aqa_pipeline.base.report import counted
from aqa_pipeline.base.values import bib_key

_SURE_BIB = 1.3
_NAME_IN_CLIP = 1.2
_FAINT = 0.35
_RARELY = 0.05
_LONGEST_PAUSE_SECONDS = 4  # between a name and its clip; a vault that is not listed fits into a longer one


def bib_clues(case: Case, roster: Roster) -> Iterator[Clue]:
    votes, boards = votes_of(case.reading.tracks), boards_of(case.reading.tracks)
    for number, same in grouped(votes, lambda vote: vote.number).items():
        best = max(same, key=lambda vote: vote.frames)._replace(frames=sum(vote.frames for vote in same))
        turned = upside_down(number) or number
        athletes = _wearers(case, roster, number, turned)
        words = f"bib {number} was read in {counted(best.frames, 'frame')} from {clock(best.seconds)}"
        if turned != number and athletes:
            others = "and both are in the book" if len(athletes) > 1 else "and only one of the two is in the book"
            words += f" (upside down it is {turned}, {others})"
        outvoted = any(
            vote.track == best.track and vote.number not in (number, turned) and vote.frames >= best.frames
            for vote in votes
        )
        is_doubtful = (outvoted and not _is_surest(best, votes)) or boards[number] >= len(same)
        weight = min(_bib_weight(best, roster), HINT if is_doubtful else _SURE_BIB)
        yield Clue("bib", athletes, weight, words if athletes else f"{words}, but is not in the book", best.picture)


def _is_surest(vote: Vote, votes: list[Vote]) -> bool:
    return all(
        vote.confidence > other.confidence
        for other in votes
        if other.track == vote.track and other.number != vote.number
    )


def _wearers(case: Case, roster: Roster, number: str, turned: str) -> list[Athlete]:
    def wearing(bib: str) -> list[Athlete]:
        # Men and women, or two days, may share a number.
        athletes = [a for a in roster.with_bib(bib) if any(fits_round(score, case.clip) for score in a.scores)]
        return [athlete for athlete in athletes if case.scores_of(athlete)] or athletes

    # 100 upside down is 001, which is bib 1 only if the book prints it so.
    found = [
        athlete
        for bib in (number, turned)
        for athlete in wearing(bib)
        if bib == bib_key(bib) or any(score.bib == bib for score in athlete.scores)
    ]
    return list(dict.fromkeys(found)) or roster.with_bib(number)


def _bib_weight(vote: Vote, roster: Roster) -> float:
    number = bib_key(vote.number)
    may_be_part = len(vote.number) == 1 or (
        len(vote.number) < 3 and any(vote.number in other and other != number for other in roster.bibs)
    )
    frames = vote.frames + (vote.confidence >= 0.98) - 2 * may_be_part
    return _SURE_BIB if frames >= 5 else ENOUGH if frames >= 3 else HINT if frames == 2 else _FAINT


def name_clues(case: Case, before: Case | None) -> Iterator[Clue]:
    """`before` is the clip before, whose athlete's name may still be up."""
    for caption in case.captions:
        if caption.name and (weight := _name_weight(case, caption, before)):
            words = f"the caption '{caption.text:.80}' is shown from {clock(caption.first)}"
            weight = weight if caption.is_alone and caption.is_clear else min(weight, HINT)
            yield Clue("name", _told_by_marks(caption), weight, words, caption.name[0].picture)


def _told_by_marks(caption: Caption) -> Sequence[Athlete]:
    """Of the athletes whom a name fits, those who have the score beside it in any round."""
    return [a for a in caption.athletes if any(confirms(caption.marks, s) for s in a.scores)] or caption.athletes


def _name_weight(case: Case, caption: Caption, before: Case | None) -> float:
    first, last, window = caption.first, caption.last, case.window
    if first >= case.late:
        return _FAINT if case.soon_after((first + last) / 2) and last < window.next_start and not caption.marks else 0.0
    was_just_on = before is not None and before.athlete in caption.athletes
    in_clip = last >= min(window.start + 0.7, case.late)
    if _shows_a_result(case, caption):  # so that routine is over: it is the one before, unless it stays up
        return (
            ENOUGH if last >= window.end - 1 and first >= window.start - 0.5 and not was_just_on else _FAINT * in_clip
        )
    if first < window.previous_end - 0.3:
        return HINT * in_clip
    is_left_over = before is not None and _may_be_left_over(caption, before)
    if in_clip:
        return HINT if is_left_over else _NAME_IN_CLIP
    is_near = window.start - last <= min(_LONGEST_PAUSE_SECONDS, first - window.previous_end + 0.25)
    is_last = not any(
        other.name and last <= other.first < case.late and other.athletes != caption.athletes for other in case.captions
    )
    if not (is_near and is_last):
        return _FAINT
    return HINT if is_left_over or (was_just_on and last < window.start - 1) else ENOUGH


def _may_be_left_over(caption: Caption, before: Case) -> bool:
    """Whether it may be the result of the clip before, with its marks misread or not read at all."""
    if before.athlete and before.athlete not in caption.athletes:
        return False
    has_marks = any(mark.decimals > 1 and not mark.occasion for mark in caption.marks)
    at_once = caption.first < before.clip.end + 1 < before.window.next_start
    return (
        before.is_done_with
        or at_once
        or (has_marks and caption.first < (before.clip.end + before.window.next_start) / 2)
    )


def _shows_a_result(case: Case, caption: Caption) -> bool:
    marks = [mark for mark in case.marks_before(caption) if not mark.occasion]
    scores = [score for athlete in caption.athletes for score in athlete.scores if fits_round(score, case.clip)]
    has_parts = {"d", "e"} <= {mark.part for mark in marks}
    return has_parts or any(confirms(marks, score) for score in scores) or any(is_mean(m, scores) for m in marks)


def result_clues(case: Case, earlier: Collection[Athlete]) -> Iterator[Clue]:
    """Names shown with their marks after the routine. `earlier` are the athletes of the video's earlier clips."""
    results = results_after(case)
    for caption, athlete in results:
        scores = case.scores_of(athlete)
        if athlete is not case.athlete and athlete in earlier and (case.athlete or len(scores) < 2):
            continue  # held back from her own clip
        mark = case.marks_after(caption)[0]
        # Another routine, not in the clip list, may have been announced in between.
        announced = any(
            other.name and case.clip.end < other.first and other.last < caption.first and not other.marks
            for other in case.captions
        )
        # With no round named, it may be the next athlete's name over her qualification score.
        is_plain = caption.is_alone and len({a for _, a in results}) == 1 and len({s.stage for s in scores}) < 2
        is_prompt = case.late_results <= _RARELY and case.soon_after(mark.line.first) and not announced
        weight = ENOUGH if case.athlete is athlete or (is_plain and is_prompt) else HINT
        words = f"the caption '{caption.text:.80}' follows at {clock(mark.line.first)}"
        yield Clue("result", [athlete], weight, words, mark.line.picture)


def results_after(case: Case) -> list[tuple[Caption, Athlete]]:
    """Captions after the routine whose marks bear out their name, be it in another round."""
    return [
        (caption, athlete)
        for caption in case.captions
        if (marks := case.marks_after(caption))
        for athlete in caption.athletes
        if any(confirms(marks, score) for score in case.scores_of(athlete) or case.on_apparatus(athlete))
    ]
