"""Finding the words of vocabulary.toml on a line."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from aqa_pipeline.annotation.books.pdf.words import Word, phrases_of, text_of
from aqa_pipeline.base.scoring import sports

EITHER_BARS = "EITHER_BARS"  # uneven or parallel, until the discipline is known

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts in which each character counts as a word
# 'Vault1' is two tokens, but 'E1' is one, and so is the tied rank '3T'.
_LETTER = rf"[^\W\d_{_UNSPACED}]"
_TOKENS = re.compile(rf"[{_UNSPACED}]|{_LETTER}\d+|{_LETTER}+°?|\d+{_LETTER}*|#")
_UNACCENTED = dict.fromkeys(range(0x300, 0x370)) | {ord("ł"): "l"}


@dataclass(eq=False)
class Term:
    meaning: str
    words: tuple[Word, ...]
    number: int | None  # the digit after it, as in 'Vault 2'
    left: float
    right: float

    @property
    def y(self) -> float:
        return self.words[0].y


class Vocabulary:
    def __init__(self, phrases_by_meaning: dict[str, list[str]]) -> None:
        self._meanings = {tokens_of(p): meaning for meaning, phrases in phrases_by_meaning.items() for p in phrases}
        self._meanings.pop((), None)
        self._first_tokens = {phrase[0] for phrase in self._meanings}
        self._longest = max(map(len, self._meanings))

    def terms(self, words: Iterable[Word]) -> list[Term]:
        """What the words of one line say, from left to right."""
        words = [word for word in words if not (word.is_score or word.is_name)]
        if self._first_tokens.isdisjoint(token for word in words for token in tokens_of(word.text)):
            return []
        return [term for phrase in phrases_of(words) for term in self._terms_in(phrase)]

    def meanings(self, words: Iterable[Word]) -> set[str]:
        return {term.meaning for term in self.terms(words)}

    def _terms_in(self, phrase: list[Word]) -> Iterator[Term]:
        owners = [word for word in phrase for _ in tokens_of(word.text)]
        tokens = tuple(token for word in phrase for token in tokens_of(word.text))
        end = 0
        for start, token in enumerate(tokens):
            if start < end or token not in self._first_tokens:
                continue
            for stop in range(min(start + self._longest, len(tokens)), start, -1):
                if meaning := self._meanings.get(tokens[start:stop]):
                    end = stop
                    number = int(tokens[end]) if tokens[end : end + 1] in (("1",), ("2",)) else None
                    words = tuple(dict.fromkeys(owners[start : end + bool(number)]))
                    yield Term(meaning, words, number, words[0].left, words[-1].right)
                    break


@lru_cache(maxsize=16384)
def tokens_of(text: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text.casefold()).translate(_UNACCENTED))
    return tuple(_TOKENS.findall(plain))


_SECTIONS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
# A sport that is only a data file brings its own words.
for _sport in (sport for sport in sports().values() if sport.name not in _SECTIONS["sports"] and sport.name != "other"):
    _SECTIONS["sports"][_sport.name] = [_sport.name, *_sport.names]
    _SECTIONS["apparatus"] |= {code: [code, *names] for code, names in _sport.apparatus.items()}
    for _column, _part in _sport.usual_rule.parts.items():
        _SECTIONS["headings"][_column].append(_part.name)
SPORTS = Vocabulary(_SECTIONS["unruled_sports"] | _SECTIONS["sports"])
HEADINGS = Vocabulary(_SECTIONS["headings"])
DAYS = Vocabulary(_SECTIONS["days"])
APPARATUS = Vocabulary(_SECTIONS["apparatus"])
TITLES = Vocabulary(_SECTIONS["titles"])
LINKS = Vocabulary(_SECTIONS["links"])
MEETS = Vocabulary(_SECTIONS["meets"])
LEVELS = Vocabulary(_SECTIONS["levels"])
RHYTHMIC_HEADINGS = Vocabulary(_SECTIONS["rhythmic_headings"])
NAMES = Vocabulary(_SECTIONS["names"])
REPORT_CODES = {code: apparatus for apparatus, codes in _SECTIONS["report_codes"].items() for code in codes}


def known_share(words: list[Word], *vocabularies: Vocabulary) -> float:
    """How much of a line the vocabularies explain. Digits and punctuation count neither way."""
    known = {word for vocabulary in vocabularies for term in vocabulary.terms(words) for word in term.words}
    spelt = [word for word in words if word in known or sum(map(str.isalpha, word.text)) > 1]
    return sum(word in known for word in spelt) / len(spelt) if spelt else 0.0


def club_likeness(texts: Sequence[Sequence[Word]]) -> float:
    """From 0 to 1, for the texts of one column: clubs repeat, and have a year or a word such as 'Academy'."""
    spelt = {text_of(words) for words in texts if "club" not in NAMES.meanings(words)}
    return 1 - sum(not re.search(r"\d", text) for text in spelt) / len(texts) if texts else 0.0
