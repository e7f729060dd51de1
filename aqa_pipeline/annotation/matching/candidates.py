"""The scores to offer an annotator: by a clip's own clues, then by the running order and by what is left over."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from aqa_pipeline.annotation.captions.vocabulary import COUNTRY, START_LIST, plain
from aqa_pipeline.annotation.matching.assignment import Claim
from aqa_pipeline.annotation.matching.clues import ENOUGH, athlete_of, support_for
from aqa_pipeline.annotation.matching.performances import Replay
from aqa_pipeline.annotation.roster import Athlete, Roster
from aqa_pipeline.base import limits
from aqa_pipeline.base.names import SAME_NAME
from aqa_pipeline.base.records import Score

MOST_CANDIDATES = 3
_Order = Mapping[Athlete, int]
_HEADING_LINES = 15
_NEIGHBOURS = 4  # performances on either side, among which a known athlete is looked for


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
