"""Step 5: each clip's row of alignments.csv, with its reason, its candidates and its pictures."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

from aqa_pipeline.annotation.bibs.votes import boards_of
from aqa_pipeline.annotation.captions.marks import score_shown
from aqa_pipeline.annotation.captions.parser import Caption
from aqa_pipeline.annotation.captions.vocabulary import COUNTRY, START_LIST, plain
from aqa_pipeline.annotation.matching.assignment import Claim, describe_score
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
from aqa_pipeline.base import limits
from aqa_pipeline.base.files import file_name_for, value_sha256
from aqa_pipeline.base.names import SAME_NAME
from aqa_pipeline.base.records import Alignment, Clip, Score, grouped
from aqa_pipeline.base.scoring import Values, rule_of

MOST_CANDIDATES = 3
_Order = Mapping[Athlete, int]
_HEADING_LINES = 15
_NEIGHBOURS = 4  # performances on either side, among which a known athlete is looked for
_MOST_PICTURES = 4
_KINDS = ("typed", "name", "bib", "score", "attempt", "order")


def start_lists_in(book: Path) -> list[list[str]]:
    """The lines of each page of a PDF that is headed as a start list. Why a book cannot be read is said elsewhere."""
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(book) as document:
            if len(document) > limits.BOOK_PAGES:
                return []
            pages = [page.get_textpage().get_text_range().splitlines() for page in document]
    except (pypdfium2.PdfiumError, OSError):
        return []
    return [lines for lines in pages if START_LIST.search(plain(" ".join(lines[:_HEADING_LINES])))]


def running_orders(start_lists: Sequence[Sequence[str]], roster: Roster) -> list[_Order]:
    """Each athlete's place in each start list."""
    orders: list[_Order] = []
    for lines in start_lists:
        names = (re.split(rf" (?:{COUNTRY.pattern})\b", re.sub(r"\d", "", line).strip())[0] for line in lines)
        found = (
            athletes[0]
            for athletes, likeness in map(roster.named, names)
            if len(athletes) == 1 and likeness >= SAME_NAME
        )
        orders.append({athlete: place for place, athlete in enumerate(dict.fromkeys(found))})
    return orders


class CandidateRanking:
    """For the claims of one video, in order. `taken` are the scores that are matched."""

    def __init__(self, claims: Sequence[Claim], roster: Roster, starts: Sequence[_Order], taken: set[Score]) -> None:
        self._claims, self._roster, self._taken = claims, roster, taken
        self._athletes = [claim.performance.athlete for claim in claims]
        self._turns = [(a, b) for a, b in pairwise(self._athletes) if a and b and a is not b]
        # Without a start list, athletes may still go in the order of the book's rows or of their bibs, or the reverse.
        rows = {athlete: place for place, athlete in enumerate(roster.athletes)}
        bibs = {a: int(bib) for a in roster.athletes for bib in sorted(a.bibs) if bib.isdecimal()}
        others = [{a: way * place for a, place in order.items()} for order in (rows, bibs) for way in (1, -1)]
        self._orders = [(order, self._share(partial(_follows, order), order, 0.5)) for order in starts]
        self._orders += [(order, self._share(partial(_follows, order), order, 0.02)) for order in others]
        self._team_share = self._share(lambda a, b: bool(a.countries & b.countries), rows, 0.1)

    def candidates(self, index: int) -> list[Score]:
        """Best first, and without the score that is matched."""
        claim = self._claims[index]
        performance, clip = claim.performance, claim.performance.clip
        hers = performance.athlete.scores_on(clip.apparatus) if performance.athlete else []
        if claim.score:
            return [score for score in dict.fromkeys([*claim.weights, *hers]) if score != claim.score][:MOST_CANDIDATES]
        ranks = dict.fromkeys(hers, 1.0)
        # There is nothing to guess where it is known who she is, or that she is not in the book.
        is_missing = any(clue.weight >= ENOUGH and not clue.athletes for clue in performance.clues)
        if not (is_missing or athlete_of(performance.clues, ENOUGH)):
            for athlete in self._roster.athletes:
                left = (score for score in athlete.scores_for(clip) if score not in self._taken)
                ranks |= {score: self._guess(index, athlete, score) for score in left}
        least = min([0, *claim.weights.values()])
        for score, weight in claim.weights.items():
            is_taken = score in self._taken and score != claim.best
            ranks[score] = ranks.get(score, 0) + 10 * (weight - least + 0.01) * (0.1 if is_taken else 1)
        return sorted(ranks, key=lambda score: -ranks[score])[:MOST_CANDIDATES]

    def instead_of_replay(self, replay: Replay, index: int) -> list[Score]:
        """For when an annotator finds that a replay is a routine."""
        athletes = [*support_for(replay.shown.clues), *filter(None, [self._athletes[index]])]
        scores = dict.fromkeys(score for athlete in athletes for score in athlete.scores_for(replay.shown.clip))
        return sorted(scores, key=self._taken.__contains__)[:MOST_CANDIDATES]

    def _share(self, holds: Callable[[Athlete, Athlete], bool], among: _Order, usually: float) -> float:
        """Of the changes of athlete that this video is seen to have."""
        turns = [(a, b) for a, b in self._turns if a in among and b in among]
        return (sum(holds(a, b) for a, b in turns) + usually) / (len(turns) + 1)

    def _guess(self, index: int, athlete: Athlete, score: Score) -> float:
        before, after = self._athletes[index - 1] if index else None, [*self._athletes, None][index + 1]
        # Her other vault is next to this one. Divers keep their order from round to round.
        is_hers = (athlete is before and score.attempt == 2) or (athlete is after and score.attempt == 1)
        follows = sum(turn in self._turns for turn in ((before, athlete), (athlete, after)))
        rank = 3.0 * is_hers + 2 * follows - 0.01 * (score.attempt or 1) - 0.3 * (athlete in self._athletes)
        for way, side in ((1, self._athletes[:index][::-1]), (-1, self._athletes[index + 1 :])):
            for steps, near in [(n, other) for n, other in enumerate(side[:_NEIGHBOURS], 1) if other][:1]:
                expected = max(1, steps / (2 if score.attempt else 1))
                gaps = [
                    (way * (at[athlete] - at[near]), share)
                    for at, share in self._orders
                    if athlete in at and near in at
                ]
                rank += 2 * max((share / (1 + abs(gap - expected)) for gap, share in gaps if gap > 0), default=0)
                rank += 0.5 * self._team_share * bool(athlete.countries & near.countries) / steps
        return rank


def _follows(order: _Order, first: Athlete, second: Athlete) -> bool:
    return 0 < order[second] - order[first] <= 2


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
