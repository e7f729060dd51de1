"""What a caption says: whom it names, which marks it shows, and of what kind it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from anyascii import anyascii

from aqa_pipeline.annotation.captions import vocabulary as words
from aqa_pipeline.annotation.captions.marks import Mark, Panel, marks_in, panels_of, text_of
from aqa_pipeline.annotation.captions.vocabulary import COUNTRY_CODES, NOT_A_NAME, plain
from aqa_pipeline.annotation.ocr.readings import Line
from aqa_pipeline.annotation.roster import Athlete, Roster
from aqa_pipeline.base.names import name_words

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


_NAMES_IN_A_TABLE = 3


@dataclass(frozen=True)
class Caption:
    text: str
    name: tuple[Line, ...]  # empty if it names nobody of the roster
    athletes: Sequence[Athlete]
    is_alone: bool  # it shows no second name
    is_clear: bool  # it shows enough of the name, and no other country
    marks: Sequence[Mark]
    has_other_words: bool  # which may be the name of somebody who is not in the book
    stranger_row: tuple[Line, ...] = ()  # where one row plainly holds that name

    @property
    def stranger(self) -> str:
        return name_as_shown(text_of(self.stranger_row))

    @property
    def first(self) -> float:
        return max(line.first for line in self.name or self.stranger_row)

    @property
    def last(self) -> float:
        return min(line.last for line in self.name or self.stranger_row)

    @property
    def attempt(self) -> int | None:
        said = [found["after"] or found["before"] for found in words.ATTEMPT.finditer(words.plain(self.text))]
        attempts = {1 if word in ("1", "1st", "first") else 2 for word in said}
        return attempts.pop() if len(attempts) == 1 else None


def captions_of(lines: Sequence[Line], finder: NameFinder) -> list[Caption]:
    """The captions that may be about the athlete in the picture: no tables, and nobody 'next' or 'leading'."""
    captions, set_aside = [], set()
    for panel in panels_of(lines):
        own = _own_rows(panel, finder)
        set_aside |= {line for row in panel if row not in own for line in row}
        captions += _captions_in(own, finder)
    # A name often stays up while the marks beside it come and go.
    by_name: dict[object, Caption] = {}
    for caption in captions:
        key = (caption.name, *caption.athletes) if caption.name else caption.text
        before = by_name.get(key, caption)
        marks = list(dict.fromkeys([*before.marks, *caption.marks]))
        fullest = max(before, caption, key=lambda version: len(version.text))
        is_alone, is_clear = before.is_alone and caption.is_alone, before.is_clear and caption.is_clear
        by_name[key] = replace(fullest, marks=marks, is_alone=is_alone, is_clear=is_clear)
    # A table that builds up row by row begins as one name.
    return [caption for caption in by_name.values() if set_aside.isdisjoint(caption.name)]


def _own_rows(panel: Panel, finder: NameFinder) -> Panel:
    texts = [text_of(row) for row in panel]
    named = {tuple(naming.athletes) for naming, _ in _names_in(panel, finder)}
    listed = [row for row in panel if marks_in((row,)) and len(finder.name_like_words(text_of(row))) > 1]
    if max(len(named), len(listed)) >= _NAMES_IN_A_TABLE or words.TABLE.search(words.plain(" ".join(texts))):
        return ()
    for index, text in enumerate(texts):
        if words.SOMEONE_ELSE.search(words.plain(text)):
            # The word stands before or over its name. With nothing after it, it labels what is above.
            above_is_another = finder.find(text) or any(map(finder.find, texts[index + 1 :]))
            return panel[:index] if above_is_another else ()
    return panel


def _captions_in(panel: Panel, finder: NameFinder) -> list[Caption]:
    text = text_of(line for row in panel for line in row)
    names, marks = _names_in(panel, finder), marks_in(panel)
    other_words = [word for word in finder.name_like_words(text) if len(word) > 3]
    if not names:
        rows = [row for row in panel if name_as_shown(text_of(row))]
        stranger_row = rows[0] if len(rows) == 1 else ()
        # A name is told from a title or a sponsor by the marks or the country beside it.
        is_caption = marks or (stranger_row and has_a_country(text))
        return [Caption(text, (), (), True, False, marks, bool(other_words), stranger_row)] if is_caption else []
    is_alone = len({tuple(naming.athletes) for naming, _ in names}) == 1 and not _lists_a_stranger(panel, names[0][1])
    countries = finder.countries_in(text)
    captions = []
    for naming, lines in names:
        athletes = [athlete for athlete in naming.athletes if athlete.countries & countries] or naming.athletes
        at_odds = countries and all(athlete.countries and not athlete.countries & countries for athlete in athletes)
        name_words = finder.name_like_words(text_of(lines))
        is_surname = set(other_words) <= set(name_words) and (bool(countries) or len("".join(name_words)) >= 5)
        is_clear = not at_odds and (naming.likeness >= WITH_INITIAL or is_surname)
        own_marks = marks if is_alone else marks_in(tuple(row for row in panel if lines[0] in row))
        captions.append(
            Caption(text, lines, athletes, is_alone, is_clear, own_marks, not set(other_words) <= set(name_words))
        )
    return captions


def _lists_a_stranger(panel: Panel, name: tuple[Line, ...]) -> bool:
    """Whether another row has a name with what this one has beside it: a rank, a country or marks."""

    def columns(row: tuple[Line, ...]) -> tuple[bool, ...]:
        return text_of(row)[:1].isdigit(), has_a_country(text_of(row)), bool(marks_in((row,)))

    hers = next(columns(row) for row in panel if name[0] in row)
    others = [row for row in panel if set(row).isdisjoint(name) and name_as_shown(text_of(row))]
    return any(hers) and hers in map(columns, others)


def _names_in(panel: Panel, finder: NameFinder) -> list[tuple[Naming, tuple[Line, ...]]]:
    """A name may be one line, or be spread over lines that are side by side or one above the other."""
    worded = [[line for line in row if finder.name_like_words(line.text)] for row in panel]
    places: list[tuple[Line, ...]] = [(line,) for row in panel for line in row]
    places += [tuple(row[i : i + n]) for row in worded for n in (2, 3) for i in range(len(row) - n + 1)]
    places += [(a, b) for upper, lower in pairwise(worded) for a in upper for b in lower if _are_stacked(a, b)]
    found = {place: namings for place in places if (namings := finder.find(text_of(place)))}
    names: list[tuple[Naming, tuple[Line, ...]]] = []
    taken: set[Line] = set()
    for place in sorted(found, key=lambda place: -found[place][0].likeness):
        if taken.isdisjoint(place):
            names += [(naming, place) for naming in found[place]]
            taken.update(place)
    full = [name for name in names if name[0].likeness >= WITH_INITIAL]
    return full or names


def _are_stacked(upper: Line, lower: Line) -> bool:
    return upper.left < lower.right and lower.left < upper.right
