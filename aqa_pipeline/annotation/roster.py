"""The athletes of one competition, found by bib or by name."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from aqa_pipeline.annotation.rounds import fits_round
from aqa_pipeline.base.names import SAME_NAME, name_key, name_similarity, name_words, word_beginning, word_similarity
from aqa_pipeline.base.records import ROUND_FIELDS, Clip, Score, grouped
from aqa_pipeline.base.values import bib_key

WITH_INITIAL = 0.68  # the likeness of a surname and an initial, at the least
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

    @property
    def spellings(self) -> set[str]:
        return {score.athlete for score in self.scores}

    def scores_on(self, apparatus: str) -> list[Score]:
        """In any round, but none that the results tie to a clip."""
        return [s for s in self.scores if not s.clip_id and (not apparatus or s.apparatus in (apparatus, ""))]

    def scores_for(self, clip: Clip) -> list[Score]:
        """Her scores on the clip's apparatus in its round. Rows that name them go before rows that are silent."""
        fitting = [score for score in self.scores_on(clip.apparatus) if fits_round(score, clip)]
        for part in ("apparatus", *ROUND_FIELDS):
            if len(fitting) > 1 and getattr(clip, part):
                fitting = [score for score in fitting if getattr(score, part)] or fitting
        return fitting


class Roster:
    def __init__(self, scores: Iterable[Score]) -> None:
        entries = grouped(
            (score for score in scores if score.athlete or score.bib),
            lambda score: (name_key(score.athlete), bib_key(score.bib), score.country.upper()),
        )
        self._by_bib: dict[str, list[Athlete]] = defaultdict(list)
        self._by_beginning: dict[str, dict[tuple[Athlete, str], None]] = defaultdict(dict)
        self.athletes: list[Athlete] = []  # in the order of the book
        self.countries = {country for *_, country in entries if country}
        for rows in entries.values():
            self._add(Athlete(rows))

    def with_bib(self, bib: str) -> list[Athlete]:
        return self._by_bib.get(bib_key(bib), [])

    @property
    def bibs(self) -> Iterable[str]:
        return self._by_bib.keys()

    def named(self, name: str) -> tuple[tuple[Athlete, ...], float]:
        """The athletes whom the name fits best, and how well."""
        likeness = self._likeness(name)
        best = max(likeness.values(), default=0.0)
        return tuple(athlete for athlete, similarity in likeness.items() if similarity >= best - _AS_LIKE), best

    def with_surname_in(self, name: str, countries: set[str]) -> list[Athlete]:
        """For a name that is nobody's: those of these countries, if any are given, whose family name is in it."""
        found = []
        for word in name_words(name):
            for athlete, spelling in self._by_beginning.get(word_beginning(word), ()):
                family = name_words(" ".join(part for part in spelling.split() if part.isupper()) or spelling)
                is_from_there = not (countries and athlete.countries) or countries & athlete.countries
                if is_from_there and any(len(part) > 1 and word_similarity(word, part) >= SAME_NAME for part in family):
                    found.append(athlete)
        return list(dict.fromkeys(found))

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
        if athlete is entry:
            self.athletes.append(entry)
        else:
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
    if ("/" in a.name) != ("/" in b.name) and a.name and b.name:  # a diver, and the pair that she is in
        return False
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
