"""Step 5: each clip's row of alignments.csv, with its reason, its candidates and its pictures."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from aqa_pipeline.annotation.bibs.votes import boards_of
from aqa_pipeline.annotation.captions.marks import score_shown
from aqa_pipeline.annotation.captions.parser import Caption
from aqa_pipeline.annotation.matching.assignment import Claim, describe_score
from aqa_pipeline.annotation.matching.candidates import MOST_CANDIDATES, CandidateRanking, running_orders
from aqa_pipeline.annotation.matching.clues import (
    ENOUGH,
    FAINT,
    HINT,
    MARGIN,
    PARTIAL,
    Clue,
    athlete_of,
    clues_against,
    support_for,
)
from aqa_pipeline.annotation.matching.performances import Performance, Replay, Result
from aqa_pipeline.annotation.ocr.readings import Picture, detail_of
from aqa_pipeline.annotation.roster import Athlete, Roster
from aqa_pipeline.annotation.rounds import describe_round
from aqa_pipeline.base.files import file_name_for, value_sha256
from aqa_pipeline.base.records import Alignment, Clip, Score, grouped
from aqa_pipeline.base.scoring import Values, rule_of

_MOST_PICTURES = 4
_KINDS = ("typed", "name", "bib", "score", "attempt", "order")


class Proposal(NamedTuple):
    row: Alignment
    pictures: Mapping[str, Picture] = {}  # by the name that the row gives them


def proposals_for(
    videos: Sequence[Sequence[Claim]],
    roster: Roster,
    start_lists: Sequence[Sequence[str]],
    notes: Mapping[str, Sequence[str]],
) -> list[Proposal]:
    """`videos` are each video's claims in order, and `notes` end the reasons of the clips with these ids."""
    taken = {claim.score for claims in videos for claim in claims if claim.score}
    orders, proposals = running_orders(start_lists, roster), []
    for claims in videos:
        ranking = CandidateRanking(claims, roster, orders, taken)
        for index, claim in enumerate(claims):
            note = notes.get(claim.performance.clip.clip_id, ())
            proposal = _proposal_for(claim, ranking.candidates(index), taken, note)
            proposals.append(proposal)
            proposals += [
                _replay_proposal(replay, proposal.row, ranking, index) for replay in claim.performance.replays
            ]
    return proposals


def tied_proposal(clip: Clip, scores: Sequence[Score]) -> Proposal:
    """For a clip that the results themselves name."""
    score, ids = scores[0], " ".join(score.score_id for score in scores[:MOST_CANDIDATES])
    row: dict[str, Any] = {"status": "ambiguous", "runners_up": ids}
    if len(scores) > 1:
        reason = "The results give this clip more than one score."
    elif clip.apparatus and score.apparatus not in ("", clip.apparatus):
        reason = f"{score.source} gives this clip a {score.apparatus} score, but the clip is of {clip.apparatus}."
    else:
        reason = f"{score.source} gives this score for this clip."
        row = {"status": "matched", "score_id": ids, "total": score.total, "confidence": 1, "confirmed_by": "results"}
    who = {"bib": score.bib, "athlete": score.athlete, "apparatus": clip.apparatus or score.apparatus}
    return Proposal(Alignment(clip_id=clip.clip_id, reason=reason, **who, **row))


def contradiction_in(claim: Claim) -> str:
    """What the picture says against what was typed in."""
    performance, score = claim.performance, claim.score
    if not (score and performance.athlete and performance.routine.is_typed):
        return ""
    others = [p.words for p in claim.pointers if p.kind in ("score", "attempt") and score not in p.scores]
    return " and ".join([*_strongest(clues_against(performance.athlete, performance.clues)), *others])


def _proposal_for(claim: Claim, candidates: list[Score], taken: set[Score], notes: Sequence[str]) -> Proposal:
    performance, clip, score = claim.performance, claim.performance.clip, claim.score
    athlete = athlete_of(performance.clues, ENOUGH)
    result, shown = _result_of(performance)
    comparison, doubts = _compared(claim, result, shown, taken), claim.objections
    status = _status(claim, comparison)
    if comparison == "fills_gap" and score:
        doubts = [f"the book has only the total of {describe_score(score)}, and the caption gives its parts"]
        candidates, score = [score, *candidates][:MOST_CANDIDATES], None
    elif comparison == "fills_gap":
        doubts = [*doubts, "the score shown is proposed, since the book lacks this routine"]
    introductions = (c for c in performance.routine.introductions if c.is_personal and not c.has_score)
    caption = result.caption if result else next(introductions, None)
    pictures = _named(clip, _pictures(performance, athlete, caption))
    belief = 1 - math.exp(-max([0, *claim.weights.values()]) - claim.is_confirmed)
    confidence = {"matched": 0.51 if contradiction_in(claim) else 0.5 + 0.5 * belief, "ambiguous": 0.49 * belief}
    row = Alignment(
        clip_id=clip.clip_id,
        status=status,
        score_id=score.score_id if score else "",
        bib=clip.bib,
        athlete=clip.athlete
        or (caption.name if caption and status == "unmatched" and caption.likeness != "whole" else ""),
        apparatus=clip.apparatus or (score.apparatus if score else ""),
        total=score.total if score else None,
        confidence=round(confidence.get(status, 0), 3),
        reason=_sentence([*_findings(claim, athlete, result), *doubts, *notes]),
        runners_up=" ".join(other.score_id for other in candidates),
        evidence=" ".join(pictures),
        confirmed_by=" ".join(_confirmations(claim)) if score else "",
        shown_score=comparison,
        caption=caption.text[:200] if caption else "",
        caption_picture=next(
            (detail_of(name) for name in pictures if caption and pictures[name] == caption.picture), ""
        ),
        caption_d=shown.d,
        caption_e=shown.e,
        caption_penalty=shown.penalty,
        caption_total=shown.total,
    )
    if athlete:
        hers = score or (athlete.scores_for(clip) or athlete.scores)[0]
        row = row.model_copy(update={"bib": hers.bib or clip.bib, "athlete": hers.athlete or row.athlete})
    return Proposal(row, pictures)


def _status(claim: Claim, comparison: str) -> Literal["matched", "ambiguous", "unmatched"]:
    """Ambiguous, if anything points to a score that the book has."""
    if claim.score:
        return "ambiguous" if comparison == "fills_gap" else "matched"
    clues, clip = claim.performance.clues, claim.performance.clip
    clues = [clue for clue in clues if clue.kind == "typed"] or clues
    athlete = athlete_of(clues, ENOUGH)
    meant = [athlete] if athlete else [one for clue in clues if clue.weight >= FAINT for one in clue.athletes]
    return "ambiguous" if comparison != "fills_gap" and any(one.scores_for(clip) for one in meant) else "unmatched"


def _replay_proposal(replay: Replay, routine: Alignment, ranking: CandidateRanking, index: int) -> Proposal:
    shown, signs = replay.shown, [sign for sign in replay.signs if sign.points > 0]
    seen = [clue.picture for clue in shown.clues if clue.weight >= HINT]
    pictures = _named(shown.clip, [shown.picture, *seen])
    row = Alignment(
        clip_id=shown.clip.clip_id,
        status="replay",
        replay_of=routine.clip_id,
        bib=routine.bib,
        athlete=routine.athlete,
        apparatus=routine.apparatus,
        confidence=round(1 - 0.5 ** (replay.points / 1.5), 3),
        reason=f"A replay of {routine.clip_id}: {'; '.join(sign.words for sign in signs)}.",
        runners_up=" ".join(score.score_id for score in ranking.instead_of_replay(replay, index)),
        evidence=" ".join(pictures),
        confirmed_by=" ".join(dict.fromkeys(sign.kind for sign in signs)),
    )
    return Proposal(row, pictures)


def _result_of(performance: Performance) -> tuple[Result | None, Values]:
    """The fullest of its results, and the score in it. Bare numbers are a result only if they add up."""
    hers = performance.athlete.scores_on(performance.clip.apparatus) if performance.athlete else []
    rule = rule_of(hers[0] if hers else performance.clip)
    shown = [(result, score_shown(result.marks, rule)) for result in performance.results]
    shown = [
        (result, values)
        for result, values in shown
        if any(values)
        and (result.caption.name or rule.status(values) == "verified" or values.total in [s.total for s in hers])
    ]
    return max(shown, key=lambda pair: sum(value is not None for value in pair[1]), default=(None, Values()))


def _compared(
    claim: Claim, result: Result | None, shown: Values, taken: set[Score]
) -> Literal["", "agrees", "fills_gap", "disagrees"]:
    """The score shown beside the book's."""
    performance, score = claim.performance, claim.score
    if score:
        has_more = score.d is None and score.e is None and rule_of(score).status(shown) == "verified"
        return "" if not claim.is_confirmed else "fills_gap" if has_more else "agrees"
    if not (result and result.is_sure and shown.total) or performance.replay_doubt or isinstance(claim.misfit, Score):
        return ""
    if not performance.athlete:
        is_listed = result.athletes or any(clue.athletes and clue.weight >= HINT for clue in performance.clues)
        return "" if is_listed or not result.caption.name else "fills_gap"
    hers = performance.athlete.scores_for(performance.clip)
    names_another = any(not pointer.scores for pointer in claim.pointers if pointer.kind in ("typed", "attempt"))
    is_lacking = names_another or all(s in taken or not s.total for s in hers) or [s.attempt for s in hers] == [2]
    if is_lacking and not result.scores and (claim.misfit or not any(s.total for s in hers)):
        return "fills_gap"
    return "disagrees" if claim.misfit else ""


def _confirmations(claim: Claim) -> list[str]:
    performance = claim.performance
    kinds: set[str] = {c.kind for c in performance.clues if performance.athlete in c.athletes and c.weight >= HINT}
    kinds |= {"name"} if any(result.scores for result in performance.results) else set()
    kinds = kinds - {"score"} | {pointer.kind for pointer in claim.pointers if claim.score in pointer.scores}
    return [kind for kind in _KINDS if kind in kinds]


def _findings(claim: Claim, athlete: Athlete | None, result: Result | None) -> Iterator[str]:
    performance, clip = claim.performance, claim.performance.clip
    if not athlete:
        yield from _strongest(performance.clues)
        suspects = [one.title for one in support_for(performance.clues)]
        if any(clue.weight >= HINT and clue.athletes for clue in performance.clues):
            yield f"it may be {' or '.join(suspects[:MOST_CANDIDATES])}, or somebody who is not in the book"
        elif not performance.clues:
            yield "no bib or name of the book was read"
            if boards := sorted(boards_of(performance.routine.reading.tracks)):
                yield f"numbers that stay put are on boards: {', '.join(boards[:3])}"
        if result and all(clue.kind != "score" for clue in performance.clues):
            yield result.words
        return
    yield from _strongest(clue for clue in performance.clues if athlete in clue.athletes and clue.weight >= HINT)
    yield from (pointer.words for pointer in claim.pointers if pointer.words)
    hers = athlete.scores_for(clip)
    alike = [score for score in hers if claim.weights[score] > max(claim.weights.values()) - MARGIN]
    if not hers:
        yield f"{athlete.title} has no {clip.apparatus} score in {describe_round(clip)}"
    elif len(alike) > 1:
        yield f"nothing tells apart {athlete.title}'s {' and '.join(map(describe_score, alike[:6]))}"
        if len({describe_round(score) for score in alike}) > 1:
            yield "name the round in the manifest"
    elif not claim.best:
        yield "that does not fit any one of her scores"
    if contradiction := contradiction_in(claim):
        yield f"check this, because the picture disagrees: {contradiction}"
    if claim.score and claim.score.status in ("mismatch", "no_score"):
        yield f"the book's row is marked {claim.score.status}"


def _strongest(clues: Iterable[Clue]) -> list[str]:
    """The words of the best clue of each kind for each set of athletes."""
    alike = grouped(sorted(clues, key=lambda clue: -clue.weight), lambda clue: (clue.kind, frozenset(clue.athletes)))
    return list(dict.fromkeys(same[0].words for same in alike.values()))[:4]


def _sentence(parts: Iterable[str]) -> str:
    text = "; ".join(parts)
    return f"{text[:1].upper()}{text[1:]}."


def _pictures(performance: Performance, athlete: Athlete | None, caption: Caption | None) -> list[Picture | None]:
    clues = sorted(performance.clues, key=lambda clue: (athlete not in clue.athletes, -clue.weight))
    telling = [clue.picture for clue in clues if clue.picture and clue.weight >= (PARTIAL if athlete else HINT)]
    pictures = [*list(dict.fromkeys(telling))[: _MOST_PICTURES - 1], caption.picture if caption else None]
    return pictures if any(pictures) else [*(clue.picture for clue in clues), performance.routine.picture]


def _named(clip: Clip, pictures: Iterable[Picture | None]) -> dict[str, Picture]:
    """A name holds all that its picture depends on, so a file of that name need not be drawn again."""
    stem = f"evidence/{file_name_for(clip.clip_id)}"
    return {
        f"{stem}-{picture.kind}-{int(value_sha256([clip.video_sha256, picture])[:6], 16)}.jpg": picture
        for picture in list(dict.fromkeys(filter(None, pictures)))[:_MOST_PICTURES]
    }
