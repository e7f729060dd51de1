"""The athletes of one competition, found by bib or by name."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from aqa_pipeline.base.names import name_key, name_similarity, name_words, word_beginning
from aqa_pipeline.base.records import ROUND_FIELDS, Score, grouped
from aqa_pipeline.base.values import bib_key

SAME_NAME = 0.8
_SOME_LIKENESS = 0.5
_SHORTEST_CUT = 15  # characters; no column of names is narrower
_AS_LIKE = 0.06  # names this close to the best match cannot be told from it


@dataclass(eq=False)
class Athlete:
    scores: list[Score]
    bibs: set[str] = field(init=False)
    countries: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.bibs = {bib_key(score.bib) for score in self.scores if score.bib}
        self.countries = {score.country.upper() for score in self.scores if score.country}

    @property
    def name(self) -> str:
        return next((score.athlete for score in self.scores if score.athlete), "")

    @property
    def title(self) -> str:
        """What to call the athlete in a sentence."""
        return self.name or f"bib {self.scores[0].bib}"


class Roster:
    def __init__(self, scores: Iterable[Score]) -> None:
        entries = grouped(
            (score for score in scores if score.athlete or score.bib),
            lambda score: (name_key(score.athlete), bib_key(score.bib), score.country.upper()),
        )
        self._by_bib: dict[str, list[Athlete]] = defaultdict(list)
        self._by_beginning: dict[str, dict[tuple[Athlete, str], None]] = defaultdict(dict)
        self.countries = {country for *_, country in entries if country}
        for rows in entries.values():
            self._add(Athlete(rows))

    def with_bib(self, bib: str) -> list[Athlete]:
        return self._by_bib.get(bib_key(bib), [])

    @property
    def bibs(self) -> Iterable[str]:
        return self._by_bib.keys()

    def named(self, name: str) -> tuple[list[Athlete], float]:
        """The athletes whom the name fits best, and how well."""
        likeness = self._likeness(name)
        best = max(likeness.values(), default=0.0)
        return [athlete for athlete, similarity in likeness.items() if similarity >= best - _AS_LIKE], best

    def _likeness(self, name: str) -> dict[Athlete, float]:
        near = {entry: None for word in name_words(name) for entry in self._by_beginning.get(word_beginning(word), ())}
        likeness: dict[Athlete, float] = {}
        for athlete, spelling in near:
            similarity = name_similarity(name, spelling)
            is_another = similarity < SAME_NAME and _goes_on_from(name, spelling)
            if similarity >= likeness.get(athlete, _SOME_LIKENESS) and not is_another:
                likeness[athlete] = similarity
        return likeness

    def _add(self, entry: Athlete) -> None:
        """Books spell one athlete differently, or leave out her bib. Her scores must still be seen together."""
        alike = [athlete for athlete, similarity in self._likeness(entry.name).items() if similarity >= SAME_NAME]
        alike += [athlete for bib in entry.bibs for athlete in self.with_bib(bib) if not (athlete.name and entry.name)]
        same = [athlete for athlete in dict.fromkeys(alike) if _may_be_one_person(athlete, entry)]
        athlete = same[0] if len(same) == 1 else entry
        if athlete is not entry:
            athlete.scores += entry.scores
            athlete.bibs |= entry.bibs
            athlete.countries |= entry.countries
        for bib in entry.bibs:
            if athlete not in self._by_bib[bib]:
                self._by_bib[bib].append(athlete)
        for word in name_words(entry.name):
            self._by_beginning[word_beginning(word)][athlete, entry.name] = None


def _goes_on_from(name: str, spelling: str) -> bool:
    """A caption may cut LIU Tingting short, but a book does not: its LIU Ting is somebody else."""
    shown, printed = set(name_words(name)), set(name_words(spelling))
    short = tuple(word for word in printed - shown if len(word) > 1)
    return len(spelling) < _SHORTEST_CUT and any(word.startswith(short) for word in shown - printed)


def _may_be_one_person(a: Athlete, b: Athlete) -> bool:
    if a.bibs & b.bibs:
        return True
    codes_a, codes_b = ({country for country in athlete.countries if len(country) == 3} for athlete in (a, b))
    if codes_a and codes_b and not codes_a & codes_b:
        return False
    lists_a, lists_b = ({_list_of(score) for score in athlete.scores} for athlete in (a, b))
    told_apart = bool(a.bibs and b.bibs) or name_key(a.name) != name_key(b.name) or len(a.countries | b.countries) > 1
    return not (told_apart and lists_a & lists_b)


def _list_of(score: Score) -> tuple[object, ...]:
    """Within one round of one book an athlete has one spelling and one bib."""
    return score.source, *(getattr(score, part) for part in ROUND_FIELDS)
