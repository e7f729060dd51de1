"""Matching one competition's clips to its scores: the steps in order, each video's round, and a check of the book."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from aqa_pipeline.annotation.matching.assignment import Claim, Doubt, assign, claims_of
from aqa_pipeline.annotation.matching.clues import ENOUGH, clues_in
from aqa_pipeline.annotation.matching.graphics import hand_out_results
from aqa_pipeline.annotation.matching.performances import Performance, performances_in
from aqa_pipeline.annotation.matching.proposals import Proposal, contradiction_in, proposals_for, tied_proposal
from aqa_pipeline.annotation.ocr.readings import Appearance, Reading, Window
from aqa_pipeline.annotation.roster import Roster
from aqa_pipeline.annotation.rounds import describe_round, fits_round
from aqa_pipeline.base.records import Clip, Score, grouped
from aqa_pipeline.base.report import counted

_Round = tuple[str | None, int | None]  # stage and day; an athlete has but one discipline and age group
_FEWEST_RESULTS = 2  # that tell a round


@dataclass
class Matches:
    proposals: list[Proposal] = field(default_factory=list)  # one for each clip, in no set order
    rounds: list[str] = field(default_factory=list)  # a sentence for each round that was worked out
    warnings: list[str] = field(default_factory=list)


def match_clips(
    clips: Sequence[Clip],
    scores: Sequence[Score],
    windows: Mapping[str, Window],
    readings: Mapping[str, Reading],
    appearances: Mapping[str, Appearance],
    start_lists: Sequence[Sequence[str]] = (),
) -> Matches:
    """Propose a score for each clip of one competition. The mappings are by clip id. An unread clip has no entry."""
    roster, tied, matches = Roster(scores), grouped(scores, lambda score: score.clip_id), Matches()

    def performances_of(in_video: Sequence[Clip]) -> list[Performance]:
        read = [(clip, windows[clip.clip_id], readings.get(clip.clip_id, Reading())) for clip in in_video]
        performances = performances_in(clues_in(read, roster), appearances)
        hand_out_results(performances, roster)
        return performances

    untied = sorted((c for c in clips if c.clip_id not in tied), key=lambda clip: (clip.start, clip.end, clip.clip_id))
    notes = {
        clip.clip_id: ["the video could not be read (see rejects.csv)"]
        for clip in untied
        if clip.clip_id not in readings
    }
    for clip in untied if not scores else ():
        notes.setdefault(clip.clip_id, []).append("the competition has no scores to match")
    videos = []
    for video, in_video in grouped(untied, lambda clip: clip.video).items():
        performances, placed = performances_of(in_video), dict[str, Clip]()
        for (stage, day), source, members in _rounds_of(performances, scores):
            named = members[0].model_copy(update={"stage": members[0].stage or stage, "day": members[0].day or day})
            placed |= {
                clip.clip_id: clip.model_copy(update={"stage": named.stage, "day": named.day}) for clip in members
            }
            matches.rounds.append(f"{video}: {describe_round(named)} for {counted(len(members), 'clip')}, {source}")
            for clip in members:
                notes.setdefault(clip.clip_id, []).append(f"the round ({describe_round(named)}) is worked out {source}")
        if placed:
            performances = performances_of([placed.get(clip.clip_id, clip) for clip in in_video])
        videos.append(claims_of(performances))
    claims = [claim for in_video in videos for claim in in_video]
    assign(claims)
    _doubt_open_stages(claims, scores)
    for of_video in videos:
        _doubt_lone_stages(of_video)
    matches.warnings = _check_book(claims) + [
        f"{claim.performance.clip.clip_id}: what the clip list gives was used, but {contradiction}."
        for claim in claims
        if (contradiction := contradiction_in(claim))
    ]
    matches.proposals = proposals_for(videos, roster, start_lists, notes)
    matches.proposals += [tied_proposal(clip, tied[clip.clip_id]) for clip in clips if clip.clip_id in tied]
    return matches


def _rounds_of(
    performances: Sequence[Performance], scores: Sequence[Score]
) -> Iterator[tuple[_Round, str, list[Clip]]]:
    """The round, what it was worked out from, and its clips, wherever the manifest leaves it open."""
    for named in grouped(performances, lambda one: describe_round(one.clip)).values():
        clip, apparatus = named[0].clip, {one.clip.apparatus for one in named}
        possible: set[_Round] = {
            (score.stage, score.day)
            for score in scores
            if fits_round(score, clip) and ("" in apparatus or score.apparatus in ("", *apparatus))
        }
        if len(possible) == 1:
            found, source = dict.fromkeys(named, possible.pop()), "from the book, which has no other"
        else:
            found, source = dict(_rounds_shown(named)), "from the scores shown"
        for (stage, day), members in grouped(found, found.__getitem__).items():
            if (stage and not clip.stage) or (day and not clip.day):
                clips = [c for one in members for c in (one.clip, *(replay.shown.clip for replay in one.replays))]
                yield (stage, day), source, clips


def _rounds_shown(performances: Sequence[Performance]) -> Iterator[tuple[Performance, _Round]]:
    """A long video may hold several rounds, so the results on both sides of a performance must agree."""
    shown = []
    for one in performances:
        scores = [score for result in one.results if result.is_plain for score in result.scores]
        if not scores and one.athlete:
            # A qualification score beside her name shows that the qualification is over.
            hers = one.athlete.scores_for(one.clip)
            marks = [m for caption in one.routine.introductions for m in caption.marks if m.occasion == "qualification"]
            if any(mark.equals(score.total) for mark in marks for score in hers if score.stage == "qualification"):
                scores = [score for score in hers if score.stage != "qualification"]
        if len(rounds := {(score.stage, score.day) for score in scores if fits_round(score, one.clip)}) == 1:
            shown.append((one.clip.start, rounds.pop()))
    for one in performances:
        before = [named for start, named in shown if start <= one.clip.start][::-1]
        after = [named for start, named in shown if start > one.clip.start]
        nearest = [before[0], after[0]] if before and after else (before or after)[:_FEWEST_RESULTS]
        if len(nearest) == _FEWEST_RESULTS and len(set(nearest)) == 1:
            yield one, nearest[0]


def _doubt_open_stages(claims: Sequence[Claim], scores: Sequence[Score]) -> None:
    """That the book has her in one stage only does not show the video to be of that stage: the book may lack a row."""
    events = grouped((s for s in scores if s.stage), lambda score: (score.apparatus, score.discipline, score.age_group))
    for claim in claims:
        clip, score = claim.performance.clip, claim.score
        if score and score.stage and not (clip.stage or claim.is_confirmed or claim.performance.routine.is_typed):
            others = events[score.apparatus, score.discipline, score.age_group]
            if any(other.stage != score.stage and fits_round(other, clip) for other in others):
                claim.doubts.append(
                    Doubt("the book has several rounds and no score shown tells which: name it in the manifest")
                )


def _doubt_lone_stages(claims: Sequence[Claim]) -> None:
    """Equal totals are common, so one score does not put its clip into another stage than the rest of the video."""
    stages = {claim: claim.score.stage for claim in claims if claim.score and claim.score.stage}
    counts = Counter(stages.values())
    for claim, stage in stages.items():
        if counts[stage] == 1 and max(counts.values()) >= _FEWEST_RESULTS and not claim.performance.clip.stage:
            claim.doubts.append(Doubt(f"no other clip of the video is of the {stage}"))


def _check_book(claims: Sequence[Claim]) -> list[str]:
    """Doubt the matches that rest on a book which does not fit, and return warnings."""
    rounds = grouped(claims, lambda claim: describe_round(claim.performance.clip)).values()
    return [w for check in (_check_marks, _check_bibs) for in_round in rounds for w in _warnings(in_round, check)]


def _warnings(claims: Sequence[Claim], check: Callable[[Sequence[Claim], str], str | None]) -> list[str]:
    """The fault may be one video's, or that of many videos of one clip each."""
    videos = grouped(claims, lambda claim: claim.performance.clip.video)
    if len(videos) > 1 and (whole := check(claims, f"the videos of {claims[0].performance.clip.competition}")):
        return [whole]
    return [warning for video, in_video in videos.items() if (warning := check(in_video, video))]


def _check_marks(claims: Sequence[Claim], place: str) -> str | None:
    """If most marks shown in these clips misfit their round, doubt every match that no mark confirms."""
    misfits = [claim.misfit for claim in claims if claim.misfit]
    other_rounds = Counter(describe_round(misfit) for misfit in misfits if isinstance(misfit, Score))
    confirmed = sum(claim.is_confirmed for claim in claims)
    if len(misfits) <= confirmed or not (other_rounds or len(misfits) > 1):
        return None
    finding = f"fit another round ({other_rounds.most_common(1)[0][0]})" if other_rounds else "are not in the book"
    for claim in claims:
        if claim.score and not claim.is_confirmed:
            claim.doubts.append(Doubt(f"the scores shown in {place} {finding}"))
    return (
        f"{place}: the scores shown with {counted(len(misfits), 'clip')} {finding}, while {confirmed} fit "
        f"{describe_round(claims[0].performance.clip)}. Check the round and the book in the manifest."
    )


def _check_bibs(claims: Sequence[Claim], place: str) -> str | None:
    """Any book has a bib 412. If captions mostly name somebody else than the bib, doubt matches by bib alone."""
    verdicts = [_bib_agrees(claim.performance) for claim in claims]
    disputed, agreed = verdicts.count(False), verdicts.count(True)
    if disputed <= max(1, agreed):
        return None
    for claim in claims:
        if claim.score and all(clue.kind == "bib" or clue.weight < ENOUGH for clue in claim.performance.clues):
            claim.doubts.append(Doubt(f"the bibs worn in {place} do not seem to be the book's"))
    return (
        f"{place}: in {counted(disputed, 'clip')} the caption names somebody else than the book gives for the bib, "
        f"while in {agreed} they agree. Check that the book is of this meet."
    )


def _bib_agrees(performance: Performance) -> bool | None:
    """With the captions; None unless there are both."""
    sure = [clue for clue in performance.clues if clue.weight >= ENOUGH]
    wearers = {athlete for clue in sure if clue.kind == "bib" for athlete in clue.athletes}
    captions = [clue for clue in sure if clue.kind in ("name", "score")]
    return any(wearers.intersection(clue.athletes) for clue in captions) if wearers and captions else None
