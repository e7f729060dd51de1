"""Step 5: each clip's row of alignments.csv, with its reason, its candidates and its pictures."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from aqa_pipeline.annotation.bibs.votes import boards_of
from aqa_pipeline.annotation.captions.marks import score_shown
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
    comparison, doubts = _compared(claim, shown, taken), claim.objections
    if score and comparison == "fills_gap":
        candidates, score = [score, *candidates][:MOST_CANDIDATES], None
        doubts = [f"the book has only the total of {describe_score(candidates[0])}, and the caption gives its parts"]
    typed = [clue for clue in performance.clues if clue.kind == "typed"]
    pointed = [one for clue in typed or performance.clues if clue.weight >= FAINT for one in clue.athletes]
    is_gap = comparison == "fills_gap" and not claim.score
    is_open = not is_gap and any(one.scores_for(clip) for one in ([athlete] if athlete else pointed))
    doubts += ["the score shown is proposed, since the book lacks this routine"] * is_gap
    status: Literal["matched", "ambiguous", "unmatched"] = (
        "matched" if score else "ambiguous" if is_open else "unmatched"
    )
    row = score or (athlete.scores_for(clip) or athlete.scores)[0] if athlete else score
    introduction = next((c for c in performance.routine.introductions if c.is_personal and not c.has_score), None)
    caption = result.caption if result else introduction
    stranger = caption.name if caption and caption.likeness in ("none", "surname") else ""
    marked = caption.picture if caption else None
    pictures = _named(clip, _pictures(performance, athlete, marked))
    belief = 1 - math.exp(-max([0, *claim.weights.values()]) - claim.is_confirmed)
    confidence = 0.51 if contradiction_in(claim) else 0.5 + 0.5 * belief if score else 0.49 * belief * is_open
    return Proposal(
        Alignment(
            clip_id=clip.clip_id,
            status=status,
            score_id=score.score_id if score else "",
            bib=(row and row.bib) or clip.bib,
            athlete=(row and row.athlete) or clip.athlete or (stranger if status == "unmatched" else ""),
            apparatus=clip.apparatus or (score.apparatus if score else ""),
            total=score.total if score else None,
            confidence=round(confidence, 3),
            reason=_sentence([*_findings(claim, athlete, result), *doubts, *notes]),
            runners_up=" ".join(other.score_id for other in candidates),
            evidence=" ".join(pictures),
            confirmed_by=" ".join(_confirmations(claim)) if score else "",
            shown_score=comparison,
            caption=caption.text[:200] if caption else "",
            caption_picture=next((detail_of(name) for name, picture in pictures.items() if picture == marked), ""),
            caption_d=shown.d,
            caption_e=shown.e,
            caption_penalty=shown.penalty,
            caption_total=shown.total,
        ),
        pictures,
    )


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


def _compared(claim: Claim, shown: Values, taken: set[Score]) -> Literal["", "agrees", "fills_gap", "disagrees"]:
    """The score shown beside the book's."""
    performance, score = claim.performance, claim.score
    if score:
        has_more = score.d is None and score.e is None and rule_of(score).status(shown) == "verified"
        return "" if not claim.is_confirmed else "fills_gap" if has_more else "agrees"
    if shown.total is None or performance.replay_doubt or isinstance(claim.misfit, Score):
        return ""
    if not performance.athlete:
        is_stranger = all(
            not result.scores and result.caption.likeness in ("none", "surname") for result in performance.results
        )
        return (
            "fills_gap"
            if is_stranger and not any(clue.athletes and clue.weight >= HINT for clue in performance.clues)
            else ""
        )
    hers = performance.athlete.scores_for(performance.clip)
    is_lacking = all(s in taken or s.total is None for s in hers) or any(
        not p.scores for p in claim.pointers if p.kind in ("typed", "attempt")
    )
    if not hers or (claim.misfit and (is_lacking or [score.attempt for score in hers] == [2])):
        return "" if any(result.scores for result in performance.results) else "fills_gap"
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


def _pictures(performance: Performance, athlete: Athlete | None, caption: Picture | None) -> list[Picture | None]:
    clues = sorted(performance.clues, key=lambda clue: (athlete not in clue.athletes, -clue.weight))
    telling = [clue.picture for clue in clues if clue.picture and clue.weight >= (PARTIAL if athlete else HINT)]
    pictures = [*list(dict.fromkeys(telling))[: _MOST_PICTURES - 1], caption]
    return pictures if any(pictures) else [*(clue.picture for clue in clues), performance.routine.picture]


def _named(clip: Clip, pictures: Iterable[Picture | None]) -> dict[str, Picture]:
    """A name holds all that its picture depends on, so a file of that name need not be drawn again."""
    stem = f"evidence/{file_name_for(clip.clip_id)}"
    return {
        f"{stem}-{picture.kind}-{int(value_sha256([clip.video_sha256, picture])[:6], 16)}.jpg": picture
        for picture in list(dict.fromkeys(filter(None, pictures)))[:_MOST_PICTURES]
    }
