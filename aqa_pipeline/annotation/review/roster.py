"""The scores of one competition, as a correction names them."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property

from aqa_pipeline.annotation.names import name_key
from aqa_pipeline.annotation.review.questions import Refused
from aqa_pipeline.base.grouping import grouped
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.values import bib_key


class Roster:
    def __init__(self, scores: Iterable[Score] = ()) -> None:
        self.by_id = {score.score_id: score for score in scores}

    def with_id(self, score_id: str) -> list[Score]:
        if score := self.by_id.get(score_id) or self.by_id.get(score_id.casefold()):
            return [score]
        raise Refused(f"no score of this competition has the id '{score_id:.40}'. Copy one from runners_up.")

    def with_bib(self, bib: str) -> list[Score]:
        if scores := self._by_bib.get(bib_key(bib)):
            return scores
        raise Refused(f"nobody in the book has the bib {bib:.20}. Check it, or give correct_athlete instead.")

    def with_name(self, name: str) -> list[Score]:
        """The scores of whoever has this name or, failing that, all of its words. A misspelling is not guessed at."""
        key = name_key(name)
        if key and key in self._by_name:
            return self._by_name[key]
        words = set(key.split())
        fuller = [scores for known, scores in self._by_name.items() if words and words <= set(known.split())]
        if len(fuller) == 1:
            return fuller[0]
        if fuller:
            raise Refused(f"'{name:.60}' may be {' or '.join(s[0].athlete for s in fuller[:5])}. Give the whole name.")
        nearest = get_close_matches(key, self._by_name, n=1)
        remedy = f"Did you mean '{self._by_name[nearest[0]][0].athlete}'?" if nearest else "Check the spelling."
        raise Refused(
            f"nobody in the book is named '{name:.60}'. {remedy} "
            "For a score that was only on screen, set correct_source to broadcast."
        )

    @cached_property
    def _by_name(self) -> dict[str, list[Score]]:
        return grouped(self.by_id.values(), lambda score: name_key(score.athlete))

    @cached_property
    def _by_bib(self) -> dict[str, list[Score]]:
        return grouped(self.by_id.values(), lambda score: bib_key(score.bib))
