"""Finding the roster's names in the text of a caption."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from anyascii import anyascii

from aqa_pipeline.annotation.matching.caption_words import COUNTRY_CODES, NOT_A_NAME, plain
from aqa_pipeline.annotation.matching.roster import Athlete, Roster
from aqa_pipeline.annotation.names import name_words

WITH_INITIAL = 0.68  # the likeness of a surname and an initial, at the least
_LONGEST_NAME = 6  # words
_NUMBER = re.compile(r"(?:\b[DEP]\b[ :]*)?\d[\d.,:]*")
_CASE_CHANGE = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])")
_DIGIT_FOR_LETTER = re.compile(r"(?<=[A-Z])[01](?=[A-Z])")


class Naming(NamedTuple):
    athletes: Sequence[Athlete]  # more than one where the text fits several
    likeness: float


class NameFinder:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._countries = {word for country in roster.countries for word in name_words(country)}
        self.find = lru_cache(maxsize=16384)(self._find)

    def name_like_words(self, text: str) -> list[str]:
        return [word for word in words_of(text) if word not in self._countries and not NOT_A_NAME.fullmatch(word)]

    def countries_in(self, text: str) -> set[str]:
        return {code for code in re.findall(r"\b[A-Z]{3}\b", text) if code in self._roster.countries}

    def _find(self, text: str) -> tuple[Naming, ...]:
        """Each name in the text. A single word counts only if it is all that could be a name."""
        words, found = words_of(text), []
        whole = Naming(*self._roster.named(" ".join(self.name_like_words(text))))
        if whole.likeness >= 0.9 or (whole.athletes and len(words) == 1):
            return (whole,)
        if words and words[0][:3] in self._countries and len(words[0]) > 3:  # OCR may join the country to the name
            whole = max(whole, Naming(*self._roster.named(" ".join([words[0][3:], *words[1:]]))), key=_likeness)
        spans = [(a, b) for a in range(len(words)) for b in range(a + 1, min(len(words), a + _LONGEST_NAME) + 1)]
        namings = {span: Naming(*self._roster.named(" ".join(words[slice(*span)]))) for span in spans}
        taken: set[int] = set()
        for span in sorted(spans, key=lambda span: (-namings[span].likeness, span[0] - span[1])):
            if namings[span].likeness >= WITH_INITIAL and taken.isdisjoint(range(*span)):
                found.append(namings[span])
                taken.update(range(*span))
        if len(found) > 1 or (found and found[0].likeness > whole.likeness):
            return tuple(found)
        return (whole,) if whole.athletes else ()


@lru_cache(maxsize=16384)
def words_of(text: str) -> tuple[str, ...]:
    """The words without the numbers, mending what OCR does to names: 'H0NGUnJong'."""
    letters = _DIGIT_FOR_LETTER.sub(lambda digit: "OI"[int(digit[0])], text)
    return name_words(_CASE_CHANGE.sub(" ", anyascii(_NUMBER.sub(" ", letters))))


def name_as_shown(text: str) -> str:
    """What is left of a row without its numbers, country and caption words, if that could be a full name."""
    words = [word for word in _words_as_shown(text) if not _is_country(word)]
    name = " ".join(word for word in words if name_words(word) and not NOT_A_NAME.fullmatch(plain(word).strip(".")))
    return name if 2 <= len(name_words(name)) <= _LONGEST_NAME else ""


def has_a_country(text: str) -> bool:
    return any(map(_is_country, _words_as_shown(text)))


def _words_as_shown(text: str) -> list[str]:
    return [word.strip("():|,") for word in _NUMBER.sub(" ", text).split()]


def _is_country(word: str) -> bool:
    return word.isupper() and bool(COUNTRY_CODES.fullmatch(word.lower()))


def _likeness(naming: Naming) -> float:
    return naming.likeness
