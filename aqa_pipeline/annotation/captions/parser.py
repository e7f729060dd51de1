"""What a caption says: whom it names, and which marks it shows. A roster helps to find names, but is not needed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from anyascii import anyascii

from aqa_pipeline.annotation.captions import vocabulary
from aqa_pipeline.annotation.captions.marks import Mark, Panel, counters_among, marks_in, panels_of, text_of
from aqa_pipeline.annotation.captions.vocabulary import COUNTRY, NOT_A_NAME, plain
from aqa_pipeline.annotation.ocr.readings import Line, Picture
from aqa_pipeline.annotation.roster import WITH_INITIAL, Athlete, Roster
from aqa_pipeline.base.apparatus import KNOWN, apparatus_code
from aqa_pipeline.base.names import name_similarity, name_words, spells_out
from aqa_pipeline.base.values import bib_key

_NOBODY = Roster(())
_NAMES_IN_A_TABLE = 3
_LONGEST_NAME = 6  # words
_LEAST_CONFIDENCE = 0.8  # for a name that no roster bears out
_LOWER_THIRD = 0.62  # of the height
_NUMBER = re.compile(r"(?:\b[DEP][ :]*)?\d[\d.,:]*")
_CASE_CHANGE = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])")
_RUN_TOGETHER = re.compile(r"(?<=[a-z]{2})(?=[A-Z]{2})|(?<=[A-Z]{2})(?=[A-Z][a-z])")
_MISREAD_CAPITAL = re.compile(r"(?<=[A-Z])[0158l](?=[A-Z])")
_CAPITALS = dict(zip("0158l", "OISBI", strict=True))
_TOKEN = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*\.?|\d+|[|:/]")
_PARTICLES = {"da", "de", "del", "della", "den", "der", "di", "dos", "du", "la", "le", "van", "von", "/"}


@dataclass(frozen=True)
class Caption:
    panel: tuple[Line, ...]
    marks: Sequence[Mark]
    lines: tuple[Line, ...] = ()  # those that hold the name, if there is one
    name: str = ""  # as shown
    athletes: Sequence[Athlete] = ()  # of the roster, whom the name may mean
    # 'partial' could be a namesake's: an initial, a slip, another country. 'surname' goes with another given name.
    likeness: Literal["whole", "partial", "surname", "none"] = "none"
    is_alone: bool = True  # it shows no second name
    is_personal: bool = False  # a country, marks or capitals tell the name from a title or a sponsor
    has_other_words: bool = False

    @property
    def text(self) -> str:
        return text_of(self.panel)

    @property
    def first(self) -> float:
        return max(line.first for line in self.lines or [self.marks[0].line])

    @property
    def last(self) -> float:
        return min(line.last for line in self.lines or [self.marks[0].line])

    @property
    def picture(self) -> Picture:
        """The whole caption, once its last mark has come up."""
        lines = [*self.lines, *(mark.line for mark in self.marks)]
        latest = max(lines, key=lambda line: line.first)
        seconds = min(latest.first + 0.3, (latest.first + latest.last) / 2)
        *_, lefts, tops, rights, bottoms = zip(*self.panel, strict=True)
        return Picture("caption", round(seconds, 3), (min(lefts), min(tops), max(rights), max(bottoms)))

    @property
    def has_score(self) -> bool:
        """Of a routine just done: not the qualification's, and not a difficulty that is announced."""
        return any(not mark.occasion and mark.part != "d" for mark in self.marks)

    def attempt(self, *, is_round: bool = False) -> int | None:
        """The one that it names: 'Vault 2', or where attempts are rounds, 'Round 5'."""
        if is_round:
            attempts = set(map(int, vocabulary.ROUND.findall(plain(self.text))))
        else:
            said = [found["after"] or found["before"] for found in vocabulary.ATTEMPT.finditer(plain(self.text))]
            attempts = {1 if word in ("1", "1st", "first") else 2 for word in said}
        return attempts.pop() if len(attempts) == 1 else None

    @property
    def apparatus(self) -> str:
        single = re.findall("[a-z]+", plain(self.text.replace(self.name, "")))
        pairs = {apparatus_code(" ".join(pair)) for pair in pairwise(single)} & set(KNOWN)
        codes = pairs or {apparatus_code(word) for word in single} & set(KNOWN)
        return codes.pop() if len(codes) == 1 else ""


class _Name(NamedTuple):
    lines: tuple[Line, ...]
    text: str
    athletes: tuple[Athlete, ...] = ()
    similarity: float = 0.0


def captions_in(lines: Sequence[Line], roster: Roster = _NOBODY) -> list[Caption]:
    """The captions that may be about the athlete in the picture: no tables, and nobody 'next' or 'leading'."""
    captions, set_aside, counters = [], set(), counters_among(lines)
    for panel in panels_of(lines):
        own = _own_rows(panel, roster)
        set_aside |= {line for row in panel if row not in own for line in row}
        marks = [mark._replace(occasion="other") if mark.line in counters else mark for mark in marks_in(own)]
        captions += _captions_of(own, marks, roster)
    # A name often stays up while the marks beside it come and go.
    by_name: dict[object, Caption] = {}
    for caption in captions:
        key = (caption.lines, *caption.athletes) if caption.lines else (caption.text, caption.first)
        before = by_name.get(key, caption)
        fullest = max(before, caption, key=lambda version: len(version.text))
        marks = list(dict.fromkeys([*before.marks, *caption.marks]))
        by_name[key] = replace(fullest, marks=marks, is_alone=before.is_alone and caption.is_alone)
    # A table that builds up row by row begins as one name.
    return [caption for caption in by_name.values() if set_aside.isdisjoint(caption.lines)]


def _own_rows(panel: Panel, roster: Roster) -> Panel:
    texts, names = [text_of(row) for row in panel], _names_in(panel, roster)
    scored = [text for row, text in zip(panel, texts, strict=True) if marks_in((row,))]
    listed = sum(len(_name_like_words(text)) > 1 for text in scored)
    is_table = max(len({name.athletes or name.text for name in names}), listed) >= _NAMES_IN_A_TABLE
    is_table |= not names and sum(bool(_countries_in(text, roster)) for text in scored) > 1
    if is_table or vocabulary.TABLE.search(plain(" ".join(texts))):
        return ()
    for index, text in enumerate(texts):
        if vocabulary.SOMEONE_ELSE.search(plain(text)):
            # The word stands before or over its name. With no name after it, it labels what is above.
            return panel[:index] if _names_in(panel[index:], roster) else ()
    return panel


def _captions_of(panel: Panel, marks: list[Mark], roster: Roster) -> list[Caption]:
    lines = tuple(line for row in panel for line in row)
    text, names = text_of(lines), _names_in(panel, roster)
    countries = _countries_in(text, roster)
    words = {word for word in _name_like_words(text) if len(word) > 3}
    if not names:
        return [Caption(lines, marks, has_other_words=bool(words))] if marks else []
    numbers = {bib_key(word) for word in text.split() if word.isdecimal()}
    is_alone = len({name.athletes or name.text for name in names}) == 1
    captions = []
    for name in names:
        has_other_words = not words <= set(_name_like_words(text_of(name.lines)))
        athletes = [athlete for athlete in name.athletes if athlete.countries & countries] or name.athletes
        athletes = [athlete for athlete in athletes if athlete.bibs & numbers] or athletes  # as for twins
        codes = {code for athlete in athletes for code in athlete.countries if COUNTRY.fullmatch(code)}
        shown = _name_in(text_of(name.lines)) or name.text
        likeness: Literal["whole", "partial", "surname", "none"]
        if not athletes:
            athletes = roster.with_surname_in(name.text, countries)
            likeness = "surname" if athletes else "none"
        elif (name.similarity < WITH_INITIAL and has_other_words) or _has_another_given_name(shown, name):
            likeness = "surname"
        else:
            is_whole = any(spells_out(name.text, spelling) for athlete in athletes for spelling in athlete.spellings)
            likeness = "whole" if is_whole and (not (countries and codes) or countries & codes) else "partial"
        own = [m for m in marks if is_alone or any(m.line in row and name.lines[0] in row for row in panel)]
        is_personal = bool(countries or own or name.athletes) or _has_family_name_in_capitals(shown)
        captions.append(
            Caption(lines, own, name.lines, shown, athletes, likeness, is_alone, is_personal, has_other_words)
        )
    return captions


def _has_another_given_name(shown: str, name: _Name) -> bool:
    """A family name of two words passes for a whole name, but VAN GERNER Anna is not VAN GERNER Céline."""
    found = name_words(name.text)
    return len(name_words(shown)) > len(found) and all(
        len(name_words(spelling)) > len(found) and name_similarity(shown, spelling) < WITH_INITIAL
        for athlete in name.athletes
        for spelling in athlete.spellings
    )


def _names_in(panel: Panel, roster: Roster) -> list[_Name]:
    """The roster's names, and others by their form. Beside a first name, a second needs the same columns."""

    def columns(name: _Name) -> tuple[bool, ...]:
        row = next(row for row in panel if name.lines[0] in row)
        return bool(_countries_in(text_of(row), roster)), bool(marks_in((row,))), text_of(row)[:1].isdigit()

    known = _roster_names_in(panel, roster)
    taken = {line for name in known for line in name.lines}
    others = _other_names_in(tuple(row for row in panel if taken.isdisjoint(row)))
    if known and (known[0].similarity >= WITH_INITIAL or not others):
        return known + [name for name in others if any(columns(name)) and columns(name) == columns(known[0])]
    text = text_of(line for row in panel for line in row)
    if others and not (_countries_in(text, roster) or marks_in(panel) or panel[0][0].top > _LOWER_THIRD):
        others = [name for name in others if _has_family_name_in_capitals(name.text)]
    return [name for name in others if columns(name) == max(map(columns, others))] or known


def _roster_names_in(panel: Panel, roster: Roster) -> list[_Name]:
    """A name may be one line, or be spread over lines that are side by side or one above the other."""
    if not roster.athletes:
        return []
    worded = [[line for line in row if _name_like_words(line.text)] for row in panel]
    places: list[tuple[Line, ...]] = [(line,) for row in panel for line in row]
    places += [tuple(row[i : i + n]) for row in worded for n in (2, 3) for i in range(len(row) - n + 1)]
    places += [(a, b) for up, low in pairwise(worded) for a in up for b in low if a.left < b.right and b.left < a.right]
    found = {place: there for place in places if (there := _look_up(text_of(place), roster))}
    names: list[_Name] = []
    for place in sorted(found, key=lambda place: -found[place][0].similarity):
        if not any(line in name.lines for name in names for line in place):
            names += [name._replace(lines=place) for name in found[place]]
    return [name for name in names if name.similarity >= WITH_INITIAL] or names


@lru_cache(maxsize=16384)
def _look_up(text: str, roster: Roster) -> tuple[_Name, ...]:
    """Each of the roster's names in the text. A single word counts only if it is all that could be a name."""

    def named(words: Sequence[str]) -> _Name:
        return _Name((), " ".join(words), *roster.named(" ".join(words)))

    words, whole, found = _words_of(text), named(_name_like_words(text)), []
    if whole.similarity >= 0.9 or (whole.athletes and len(words) == 1):
        return (whole,)
    if words and words[0][:3].upper() in roster.countries and len(words[0]) > 3:  # OCR may join the country to the name
        whole = max(whole, named([words[0][3:], *words[1:]]), key=lambda name: name.similarity)
    spans = [(a, b) for a in range(len(words)) for b in range(a + 1, min(len(words), a + _LONGEST_NAME) + 1)]
    names = {span: named(words[slice(*span)]) for span in spans}
    taken: set[int] = set()
    for span in sorted(spans, key=lambda span: (-names[span].similarity, span[0] - span[1])):
        if names[span].similarity >= WITH_INITIAL and taken.isdisjoint(range(*span)):
            found.append(names[span])
            taken.update(range(*span))
    if len(found) > 1 or (found and found[0].similarity > whole.similarity):
        return tuple(found)
    return (whole,) if whole.athletes else ()


def _other_names_in(panel: Panel) -> list[_Name]:
    rows = [sure for row in panel if (sure := tuple(line for line in row if line.confidence >= _LEAST_CONFIDENCE))]
    places = [tuple(line for line in row if _name_like_words(line.text)) for row in rows]
    names = [_Name(place, name) for place, row in zip(places, rows, strict=True) if (name := _name_in(text_of(row)))]
    # The given name may stand above the family name.
    if not any(name.lines for name in names) and len(worded := [place for place in places if place]) == 2:
        names = [_Name(worded[0] + worded[1], _name_in(text_of(worded[0] + worded[1])))]
    return [name for name in names if name.lines and name.text]


@lru_cache(maxsize=16384)
def _name_in(text: str) -> str:
    """The one run of words that has the form of a name, or of a pair's names."""
    tokens = _TOKEN.findall(_RUN_TOGETHER.sub(" ", _NUMBER.sub(" 0 ", _mended(text))))
    runs = [_without_country(list(run)) for fits, run in groupby(tokens, _fits_a_name) if fits]
    names = [" ".join(run).strip("/ ") for run in runs if _could_be_a_person([word for word in run if word != "/"])]
    return names[0] if len(names) == 1 else ""


def _fits_a_name(token: str) -> bool:
    is_word = token in _PARTICLES or (token[0].isalpha() and not token[0].islower())
    return is_word and not NOT_A_NAME.fullmatch(plain(token).rstrip("."))


def _without_country(run: list[str]) -> list[str]:
    """Only one: in 'CHN SUI Lu', SUI is her name."""
    if COUNTRY.fullmatch(run[-1]):
        return run[:-1]
    return run[1:] if COUNTRY.fullmatch(run[0]) else run


def _could_be_a_person(words: list[str]) -> bool:
    if not 2 <= len(words) <= _LONGEST_NAME or len(words[-1]) == 1:  # a caption that slides in shows 'HONG U' first
        return False
    return max(map(len, words)) > 1 and not vocabulary.NO_PERSON.search(plain(" ".join(words)))


def _has_family_name_in_capitals(name: str) -> bool:
    return any(word.isupper() and len(word) > 2 for word in name.split()) and any(map(str.istitle, name.split()))


def _countries_in(text: str, roster: Roster) -> set[str]:
    return {code for code in re.findall(r"\b[A-Z]{3}\b", text) if COUNTRY.fullmatch(code) or code in roster.countries}


@lru_cache(maxsize=16384)
def _name_like_words(text: str) -> tuple[str, ...]:
    words = _words_of(re.sub(rf"\b(?:{COUNTRY.pattern})\b", " ", text))
    return tuple(word for word in words if not NOT_A_NAME.fullmatch(word))


@lru_cache(maxsize=16384)
def _words_of(text: str) -> tuple[str, ...]:
    """The words without the numbers, and apart again where OCR has run them together."""
    return name_words(_CASE_CHANGE.sub(" ", anyascii(_NUMBER.sub(" ", _mended(text)))))


def _mended(text: str) -> str:
    """OCR gives 'H0NG' and 'BlLES'."""
    return _MISREAD_CAPITAL.sub(lambda found: _CAPITALS[found[0]], text)
