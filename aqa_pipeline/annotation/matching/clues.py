"""Who is in each clip of a video, from its bibs, its captions and what was typed in."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from rapidfuzz.fuzz import partial_ratio

from aqa_pipeline.annotation.bibs.votes import Vote, boards_of, upside_down, votes_of
from aqa_pipeline.annotation.captions.marks import confirms, is_mean, unexplained
from aqa_pipeline.annotation.captions.parser import WITH_INITIAL, Caption
from aqa_pipeline.annotation.matching.case import ENOUGH, HINT, Case, Clue, clock
from aqa_pipeline.annotation.roster import Athlete, Roster
from aqa_pipeline.annotation.rounds import fits_round
from aqa_pipeline.base.names import name_key, name_words
from aqa_pipeline.base.records import grouped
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


_MOST_CLIPS = 4  # two vaults and the clips beside them
_SOME_LIKENESS = 70


def titles_in(cases: Iterable[Case]) -> set[str]:
    """What looks like a name but is shown with clip after clip, such as 'USA Gymnastics Championships'."""
    shown = Counter(key for case in cases for key in {name_key(caption.stranger) for caption in case.captions})
    return {key for key, clips in shown.items() if clips > _MOST_CLIPS}


def stranger_clues(case: Case, athlete: Athlete | None, titles: set[str]) -> Iterator[Clue]:
    """`athlete` is the one whom the other clues point to."""
    scores = case.on_apparatus(athlete) if athlete else []
    is_named = any(clue.kind == "name" and clue.weight > ENOUGH for clue in case.clues)
    is_scored = any(confirms(marks, score) for marks in map(case.marks_after, case.captions) for score in scores)
    if is_named or (is_scored and (case.has("bib") or case.clip.bib or case.clip.athlete)):
        return
    for caption in case.captions:
        if not caption.stranger or name_key(caption.stranger) in titles or _may_be_misread(caption.stranger, athlete):
            continue
        marks = [mark for mark in case.marks_after(caption) if case.soon_after(mark.line.first)]
        if _introduces(caption, case) or unexplained(marks, scores, scores):
            words = f"the caption '{caption.text:.80}' at {clock(caption.first)} names nobody in the book"
            yield Clue("stranger", (), ENOUGH, words, caption.stranger_row[0].picture)


def _introduces(caption: Caption, case: Case) -> bool:
    """A sign or a logo stays up, and a name with marks may be the athlete's before."""
    window = case.window
    comes_up = max(window.previous_end, window.start - 2) <= caption.first < case.late
    return comes_up and caption.last < window.end - 0.5 and all(mark.occasion for mark in caption.marks)


def _may_be_misread(shown: str, athlete: Athlete | None) -> bool:
    if not athlete:
        return False
    letters, hers = "".join(name_words(shown)), name_words(athlete.name)
    return not hers or any(len(word) > 3 and partial_ratio(word, letters) >= _SOME_LIKENESS for word in hers)


def weight_of(clues: Iterable[Clue]) -> float:
    """The best clue of each kind counts: a caption shown twice is no surer."""
    best: dict[str, float] = {}
    for clue in clues:
        best[clue.kind] = max(clue.weight, best.get(clue.kind, 0))
    return sum(best.values())


def weigh(case: Case) -> None:
    """Name the athlete whose clues are enough and beat all others', or else nobody."""

    def weight(of: Athlete, without: Athlete | None = None) -> float:
        return weight_of(clue for clue in case.clues if of in clue.athletes and without not in clue.athletes)

    def beats(leader: Athlete, rival: Athlete) -> bool:
        ours, theirs = weight(leader, rival), weight(rival, leader)
        return ours >= theirs + 0.3 and theirs < ENOUGH

    ranked = sorted(dict.fromkeys(a for clue in case.clues for a in clue.athletes), key=weight, reverse=True)
    case.weight = weight(ranked[0]) if ranked else 0.0
    is_clear = case.weight >= ENOUGH and all(beats(ranked[0], rival) for rival in ranked[1:])
    is_clear = is_clear and not any(clue.kind == "stranger" for clue in case.clues)
    case.athlete, case.suspects = (ranked[0], ranked[1:]) if is_clear else (None, ranked)


def strongest(clues: Iterable[Clue]) -> list[str]:
    """The words of the best clue of each kind for each set of athletes."""
    best: dict[object, Clue] = {}
    for clue in sorted(clues, key=lambda clue: -clue.weight):
        best.setdefault((clue.kind, frozenset(clue.athletes)), clue)
    return [clue.words for clue in best.values()][:4]


def _typed_choices(case: Case, roster: Roster) -> list[list[Athlete]]:
    """Whom the typed bib fits, and whom the typed name fits. A bib that the book cannot know is passed over."""
    choices = [roster.with_bib(case.clip.bib)] if case.clip.bib and roster.bibs else []
    if case.clip.athlete:
        athletes, likeness = roster.named(case.clip.athlete)
        is_name = likeness >= WITH_INITIAL or (likeness >= HINT and " " not in case.clip.athlete)
        choices.append(athletes if is_name else [])
        if choices[-1] and not choices[0] and not any(athlete.bibs for athlete in athletes):
            del choices[0]
    return choices


def typed_athlete(case: Case, roster: Roster) -> Athlete | None:
    choices = _typed_choices(case, roster)
    agreed = [athlete for athlete in choices[0] if athlete in choices[-1]] if choices else []
    agreed = [athlete for athlete in agreed if case.scores_of(athlete)] or agreed
    return agreed[0] if len(agreed) == 1 else None


def take_what_was_typed(case: Case, roster: Roster) -> None:
    typed = " and ".join(filter(None, [case.clip.bib and f"bib {case.clip.bib}", case.clip.athlete]))
    case.findings.append(f"the clip list gives {typed}")
    seen = [athlete for athlete in (case.athlete, *case.suspects) if athlete]
    case.athlete, case.is_typed = typed_athlete(case, roster), True
    meant = [athlete for choice in _typed_choices(case, roster) for athlete in choice]
    case.suspects = [athlete for athlete in dict.fromkeys([*meant, *seen]) if athlete is not case.athlete]
    if case.athlete:
        agreeing = [clue for clue in case.clues if case.athlete in clue.athletes]
        others = [clue for clue in case.clues if (clue.athletes or clue.kind == "stranger") and clue not in agreeing]
        contrary = [clue for clue in others if clue.weight >= (ENOUGH if agreeing else HINT)]
        case.weight = 2 * ENOUGH + weight_of(agreeing)
        case.findings += strongest(agreeing)
        case.contradiction = " and ".join(strongest(contrary))
    elif meant:
        case.doubts.append(
            f"the book does not make one athlete of that: see {' and '.join(dict.fromkeys(a.title for a in meant))}"
        )
    else:
        case.findings.append("the book has no such athlete")


def identify(cases: Sequence[Case], roster: Roster) -> None:
    """Fill in the athlete of each of a video's clips, given in order, where the clues leave no doubt."""
    for before, case in zip([None, *cases], cases, strict=False):
        case.clues = [*bib_clues(case, roster), *name_clues(case, before)]
        weigh(case)
        case.athlete = typed_athlete(case, roster) or case.athlete

    # A result may be held back until after the next routine, so it is weighed once the rest is known.
    prompt = [
        case.athlete in named for case in cases if case.athlete and (named := [a for _, a in results_after(case)])
    ]
    earlier: set[Athlete] = set()
    titles = titles_in(cases)
    for case in cases:
        case.late_results = prompt.count(False) / max(1, len(prompt))
        case.clues += result_clues(case, earlier)
        weigh(case)
        case.clues += stranger_clues(case, typed_athlete(case, roster) or case.athlete, titles)
        weigh(case)
        if case.clip.athlete or (case.clip.bib and roster.bibs):
            take_what_was_typed(case, roster)
        else:
            _explain(case)
        earlier |= {case.athlete} if case.athlete else set()


def _explain(case: Case) -> None:
    if case.athlete:
        case.findings += strongest(clue for clue in case.clues if case.athlete in clue.athletes)
        return
    case.findings += strongest(case.clues)
    if len(case.suspects) > 1:
        case.doubts.append(f"it may be {' or '.join(athlete.title for athlete in case.suspects[:4])}")
    elif case.suspects:
        case.doubts.append(f"that points to {case.suspects[0].title}, but is too little to be sure")
    elif not case.findings:
        case.findings.append("no bib or name of the book was read")
        if boards := sorted(boards_of(case.reading.tracks)):
            case.findings.append(f"numbers that stay put are on boards: {', '.join(boards[:3])}")
