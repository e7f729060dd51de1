"""Step 3: whose result each graphic is.

A result may be held back until after the next routine, so its place alone names nobody. The graphics whose owners are
known show how late this video's results come, and one assignment then gives each graphic to at most one performance.
"""

from collections import Counter
from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from aqa_pipeline.annotation.captions.marks import confirms, unexplained
from aqa_pipeline.annotation.matching.clues import ENOUGH, FAINT, HINT, PARTIAL, misread_as, support_for
from aqa_pipeline.annotation.matching.performances import Performance, Result, results_after
from aqa_pipeline.annotation.roster import Athlete, Roster
from aqa_pipeline.base.names import SAME_NAME, name_key, name_similarity
from aqa_pipeline.base.records import Score

NEVER = -1e6
# Logs of odds.
_HERS, _NOT_HERS, _OUT_OF_ORDER = 5.0, -7.0, -3.0
_SURE = log(8)
_MOST_LAG = 2  # performances
_JUDGING_SECONDS = 60  # within a longer pause a result is shown, unless this broadcaster always holds it back


# How many results are seen to come so many performances late (None: nobody listed), by whether they had time not to.
_Lags = Counter[tuple[bool, int | None]]


class _Graphic(NamedTuple):
    """The captions that show one result."""

    after: int  # the index of the performance that it follows
    results: list[Result]
    athletes: Sequence[Athlete]
    scores: Sequence[Score]


def best_sum(weights: np.ndarray, without: tuple[int, int] | None = None) -> float:
    """Of the assignments of a column to each row, perhaps only those that leave out one pair."""
    weights = weights.copy()
    if without:
        weights[without] = NEVER
    return float(weights[linear_sum_assignment(weights, maximize=True)].sum())


def hand_out_results(performances: Sequence[Performance], roster: Roster) -> None:
    """Give one video's performances, in order, their results and the clues in them."""
    performances = [one for one in performances if one.routine.label != "warm-up"]
    if not (graphics := _graphics_after(performances, roster)):
        return
    fits = [{index: _fit(graphic, index, performances) for index in _owners(graphic)} for graphic in graphics]
    lags = _lags(graphics, fits, performances)
    weights = _weights(graphics, fits, performances, lags)
    best, owners = best_sum(weights), linear_sum_assignment(weights, maximize=True)[1].tolist()
    for row, (graphic, owner) in enumerate(zip(graphics, owners, strict=True)):
        lag, is_sure = graphic.after - owner, best - best_sum(weights, (row, owner)) >= _SURE
        # A late result's place alone names nobody: one replay that has gone unnoticed would shift it.
        is_sure &= lag <= 0 or any(clue.weight >= PARTIAL for clue in performances[owner].clues)
        if owner < len(performances):
            _give(graphic, performances[owner], is_sure, lag > 0)
        for index in _owners(graphic) if graphic.scores and not is_sure else ():
            if index != owner and fits[row][index] >= 0:
                performances[index].clues.append(graphic.results[0].clue(FAINT / 2, graphic.athletes))
    for graphic, owner in zip(graphics, owners, strict=True):
        if owner >= len(performances):
            _dispute(graphic, performances[graphic.after], roster)


def _graphics_after(performances: Sequence[Performance], roster: Roster) -> list[_Graphic]:
    """Without the scores that were shown before, as a first vault's is beside the second's."""
    graphics: list[_Graphic] = []
    shown: set[Score] = set()
    for index, one in enumerate(performances):
        results, found = list(results_after(one)), list[_Graphic]()
        named = [result for result in results if result.caption.name]
        for result in sorted(named or results, key=lambda result: not result.scores):
            athletes, scores = result.athletes, result.scores
            if not named:
                fitting = {s: a for a in roster.athletes for s in a.scores_for(one.clip) if confirms(result.marks, s)}
                athletes, scores = list(dict.fromkeys(fitting.values())), list(fitting)
            if named and scores and not (scores := [score for score in scores if score not in shown]):
                continue
            same = (g for g in found if _is_one_name(g.results[0], result) and set(scores) <= set(g.scores))
            if graphic := next(same, None):
                graphic.results.append(result)
            else:
                found.append(_Graphic(index, [result._replace(scores=scores if named else ())], athletes, scores))
        shown.update(score for result in named for score in result.scores)
        graphics += found
    return graphics


def _is_one_name(a: Result, b: Result) -> bool:
    return bool(set(a.athletes) & set(b.athletes)) or name_key(a.caption.name) == name_key(b.caption.name)


def _owners(graphic: _Graphic) -> range:
    return range(graphic.after, max(-1, graphic.after - _MOST_LAG - 1), -1)


def _fit(graphic: _Graphic, index: int, performances: Sequence[Performance]) -> float:
    """By who is in the performance, and which of her vaults it can be."""
    one, name = performances[index], graphic.results[0].caption.name
    follows_hers = index > 0 and performances[index - 1].athlete in graphic.athletes
    precedes_hers = index + 1 < len(performances) and performances[index + 1].athlete in graphic.athletes
    attempts = {score.attempt for athlete in graphic.athletes for score in athlete.scores_for(one.clip)}
    vaults = {score.attempt for score in graphic.scores} or attempts if attempts <= {1, 2} and 2 in attempts else set()
    support = max((weight for who, weight in support_for(one.clues).items() if who in graphic.athletes), default=0)
    unlisted = [c.name for c in one.routine.introductions if c.likeness in ("none", "surname") and not c.has_score]
    if support >= PARTIAL or any(name_similarity(name, other) >= SAME_NAME for other in unlisted):
        return _HERS + _OUT_OF_ORDER * ((follows_hers and vaults == {1}) or (precedes_hers and vaults == {2}))
    others = [c for c in one.clues if c.weight >= PARTIAL and {*c.athletes, *c.spared}.isdisjoint(graphic.athletes)]
    # A bib and a name that are both missing from the book may be one athlete's.
    if any(graphic.athletes or clue.athletes or (clue.kind == "name" and name) for clue in others):
        return _NOT_HERS if name else _NOT_HERS / 2
    # An unknown performance beside one of hers is as likely her other vault.
    return _HERS if (precedes_hers and 1 in vaults) or (follows_hers and 2 in vaults) else _HERS * max(0, support) / 2


def _had_time(graphic: _Graphic, performances: Sequence[Performance]) -> bool:
    """Whether the pause before its performance was long enough for the result of the one before."""
    return performances[graphic.after].routine.window.pause > _JUDGING_SECONDS


def _lags(graphics: Sequence[_Graphic], fits: Sequence[dict[int, float]], performances: Sequence[Performance]) -> _Lags:
    lags: _Lags = Counter()
    for graphic, fit in zip(graphics, fits, strict=True):
        likely = [index for index in fit if fit[index] >= _HERS]
        possible = [index for index in fit if fit[index] > _NOT_HERS]
        is_known = len(likely) == 1 or (graphic.after not in possible and (graphic.scores or likely))
        if is_known and graphic.results[0].caption.name and graphic.results[0].is_plain:
            lag = graphic.after - max(likely or possible) if possible else None
            lags[_had_time(graphic, performances), lag] += 1
    return lags


def _weights(
    graphics: Sequence[_Graphic], fits: Sequence[dict[int, float]], performances: Sequence[Performance], lags: _Lags
) -> np.ndarray:
    """A row for each graphic. The columns are the performances, and then a 'nobody listed' for each graphic.

    The odds are against a prompt result. The fractions stand for what is usual, and yield to the first results seen.
    """
    seen = {lag: lags[True, lag] + lags[False, lag] for lag in (0, 1, 2, None)}
    weights = np.full((len(graphics), len(performances) + len(graphics)), NEVER)
    for row, (graphic, fit) in enumerate(zip(graphics, fits, strict=True)):
        if not _had_time(graphic, performances):
            late = max(0.2, (lags[False, 1] + 2 * lags[True, 1] + 0.9) / (lags[False, 0] + 1))
        else:
            late = (lags[True, 1] + 0.19) / (lags[True, 0] + 0.2)
        later = min(late, (seen[2] + 0.02) / (seen[0] + 0.1))
        for index in fit:
            weights[row, index] = fit[index] + log((1, late, later)[graphic.after - index])
        is_plain = graphic.results[0].is_plain and graphic.results[0].caption.name
        stray = (seen[None] + 0.07) / (seen[0] + 0.1)
        weights[row, len(performances) + row] = log(stray if is_plain else max(stray, 0.5 * max(1, late)))
    return weights


def _give(graphic: _Graphic, performance: Performance, is_sure: bool, is_late: bool) -> None:
    first, athlete = graphic.results[0], performance.athlete
    is_lent = any(not (r.is_sure or r.is_recap) for r in performance.replays) if is_late else first.may_be_later
    if graphic.athletes:
        # With no round known, it may be the next athlete's name over her qualification score.
        stages = {score.stage for one in graphic.athletes for score in one.scores_for(performance.clip)}
        is_enough = athlete in graphic.athletes or (is_sure and not is_lent and len(stages) < 2)
        weight = ENOUGH if is_enough and first.scores else HINT if graphic.scores or not athlete else 0
        clue = first.clue(weight if first.caption.name or is_sure else min(weight, FAINT), graphic.athletes)
        performance.clues += [clue._replace(kind="replay") if is_lent and not is_enough else clue] * bool(weight)
    if first.caption.name or is_sure or (first.is_plain and not is_late):
        performance.results += [
            r._replace(may_be_later=is_lent and not is_late, is_sure=is_sure) for r in graphic.results
        ]


def _dispute(graphic: _Graphic, performance: Performance, roster: Roster) -> None:
    """A result that is no other performance's stands against a bib, or a name outside the clip."""
    first, athlete = graphic.results[0], performance.athlete
    is_named = any(clue.kind == "name" and clue.weight > ENOUGH for clue in performance.clues)
    if is_named or not (athlete and first.is_plain and first.caption.is_personal) or performance.results:
        return
    hers = athlete.scores_on(performance.clip.apparatus)
    if any(confirms(first.marks, score) for score in hers):  # her score, under a name in another script
        performance.results.append(first)
    elif graphic.scores:
        performance.clues.append(first.clue(ENOUGH, graphic.athletes))
    elif not graphic.athletes and unexplained(first.marks, hers, hers):
        clue = first.clue(ENOUGH, ())._replace(spared=misread_as(first.caption, roster))
        performance.clues.append(clue._replace(words=f"{clue.words} and names nobody in the book"))
