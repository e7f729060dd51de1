"""Words with positions, and the lines and columns that they form. Text pages and scans both end up here."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf
from typing import NamedTuple, Protocol

from aqa_pipeline.base.records import grouped

Box = tuple[float, float, float, float]  # left, top, right, bottom, in points on the page as shown

COUNTRY_CODE = re.compile(r"[A-Z]{3}")
_DECIMAL = re.compile(r"[*(]?([-+]?\d{0,3})[.,](\d{1,15})[*)]?")
_NO_SCORE = re.compile(r"DNS|DNF|DSQ|DQ|_+[.,]_+")
# Where two cells run together: 'Academy12.600', '5.200/5.600', '5.80014.233', '8.433-0.1', '238FRASCA'.
_PIECES = re.compile(
    r"""\d+[.,]\d{1,2}[.,]\d{1,4}[.,]?$              # a date or a version stays whole
      | -?\d{1,2}[.,]\d{3}(?=\d{1,2}[.,]\d{3})
      | (?<![\d.,])-?\d{1,3}[.,]\d{1,4}(?![.,]?\d)
      | (?<=[.,]\d{3})-?\d{1,2}[.,]\d{1,3}(?![\d.,])
      | ^\d+\.?(?=[^\W\d_]{3})""",
    re.VERBOSE,
)
_PHRASE_GAP = 0.75  # of the text's height


class Spanning(Protocol):
    @property
    def left(self) -> float: ...
    @property
    def right(self) -> float: ...


class Span(NamedTuple):
    left: float
    right: float


@dataclass(slots=True, eq=False)
class Word:
    """`left`, `right` and `y` are measured with the page turned upright."""

    text: str
    left: float
    right: float
    y: float  # of its middle, from the top; the words of a line share one
    size: float
    box: Box
    bold: bool = False
    garbled: bool = False  # its font does not say which letters it draws
    to_rule_above: float = inf  # from `y` to the nearest ruled line
    to_rule_below: float = inf
    value: float | None = field(init=False, default=None)  # of a number with decimals
    decimals: int = field(init=False, default=0)
    is_name: bool = field(init=False, default=False)  # whatever else it could mean
    no_score: bool = field(init=False, default=False)  # it stands where a score would
    made_of: dict[str, "Word"] | None = field(init=False, default=None)  # the printed numbers, if it is worked out

    def __post_init__(self) -> None:
        if number := _DECIMAL.fullmatch(self.text):
            self.value, self.decimals = float(f"{number[1]}.{number[2]}"), len(number[2])
        else:
            self.no_score = bool(_NO_SCORE.fullmatch(self.text))

    @property
    def is_score(self) -> bool:
        return self.value is not None or self.no_score

    def is_ruled_off_from(self, y: float) -> bool:
        """Whether a ruled line runs between this word and that height."""
        return not -self.to_rule_above < y - self.y < self.to_rule_below

    def moved(self, right: float, down: float) -> "Word":
        word = copy(self)
        word.left, word.right, word.y = self.left + right, self.right + right, self.y + down
        return word

    def reading(self, value: float, **made_of: "Word") -> "Word":
        """Another number in this one's place."""
        box = box_around(word.box for word in (self, *made_of.values()))
        word = Word(f"{value:.4f}".removesuffix("0"), self.left, self.right, self.y, self.size, box)
        word.made_of = made_of
        return word


@dataclass(slots=True, eq=False)
class Line:
    words: list[Word]  # from left to right
    page: int
    holds_scores: bool = False
    scanned: bool = False

    @property
    def y(self) -> float:
        return self.words[0].y

    @property
    def size(self) -> float:
        return self.words[0].size

    @property
    def text(self) -> str:
        return text_of(self.words)

    def between(self, left: float, right: float) -> "Line":
        words = [word for word in self.words if left <= word.left < right]
        return replace(self, words=words, holds_scores=self.holds_scores and any(w.value is not None for w in words))


class Page(NamedTuple):
    number: int  # from 1
    lines: list[Line]  # from top to bottom
    scanned: bool = False  # read by OCR


def pieces(text: str) -> Iterator[tuple[int, int]]:
    """Where each word starts and ends in text that has no spaces."""
    cuts = {0, len(text)}
    if not text.isalpha() and not _DECIMAL.fullmatch(text):
        cuts.update(cut for number in _PIECES.finditer(text) for cut in number.span())
    return pairwise(sorted(cuts))


def lines_of(words: Iterable[Word], page: int) -> list[Line]:
    groups: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.y):
        if groups and word.y - groups[-1][len(groups[-1]) // 2].y <= 0.36 * min(word.size, groups[-1][0].size):
            groups[-1].append(word)
        else:
            groups.append([word])
    lines = []
    for group in groups:
        y = group[len(group) // 2].y
        for depth, layer in enumerate(_layers(_printed_once(sorted(group, key=lambda word: word.left)))):
            for word in layer:
                word.y = y + depth / 100
            for word, following in pairwise(layer):
                word.no_score = word.no_score and not _explains(following, word)
            lines.append(Line(layer, page))
    return lines


def text_of(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


def phrases_of(words: Iterable[Word]) -> list[list[Word]]:
    """Runs of a line's words with no more than a space between them."""
    phrases: list[list[Word]] = []
    for word in words:
        if phrases and word.left - phrases[-1][-1].right < _PHRASE_GAP * word.size:
            phrases[-1].append(word)
        else:
            phrases.append([word])
    return phrases


def columns_of(words: Iterable[Word]) -> dict[Word, Span]:
    """The column of each word. The commonest positions found the columns, so a stray word joins none together."""
    spans = {word: Span(round(word.left), round(word.right)) for word in words}
    columns: list[Span] = []
    homes = {}
    for span, _ in Counter(spans.values()).most_common():
        homes[span] = max(columns, key=lambda column: overlap(column, span), default=span)
        if not aligned(homes[span], span) or not columns:
            homes[span] = span
            columns.append(span)
    return {word: homes[span] for word, span in spans.items()}


def by_column(words: Iterable[Word]) -> dict[Span, list[Word]]:
    """From left to right."""
    columns = columns_of(words)
    return dict(sorted(grouped(columns, columns.__getitem__).items()))


def overlap(a: Spanning, b: Spanning) -> float:
    """The width that the two share; negative for the gap between them."""
    return min(a.right, b.right) - max(a.left, b.left)


def aligned(a: Spanning, b: Spanning) -> bool:
    return overlap(a, b) >= 0.5 * min(a.right - a.left, b.right - b.left)


def middle(item: Spanning) -> float:
    return (item.left + item.right) / 2


def span_of(items: Sequence[Spanning]) -> Span:
    return Span(min(item.left for item in items), max(item.right for item in items))


def box_around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def box_text(boxes: Iterable[Box]) -> str:
    """The box around them, as scores.csv has it. Empty if there are none."""
    boxes = list(boxes)
    return " ".join(f"{edge:.1f}" for edge in box_around(boxes)) if boxes else ""


def mark_rules(words: Iterable[Word], rules: Sequence[tuple[float, float, float]]) -> None:
    """Tell each word how far the ruled lines above and below it are. A rule is its y, left and right."""
    rules = sorted(rules)
    for word in words if rules else ():
        x, start = middle(word), bisect_left(rules, (word.y,))
        above, below = (
            (abs(y - word.y) for y, left, right in side if left <= x <= right and abs(y - word.y) > 0.25 * word.size)
            for side in (reversed(rules[:start]), rules[start:])
        )
        word.to_rule_above, word.to_rule_below = next(above, inf), next(below, inf)


def turned(box: Box, turns: int) -> Box:
    """The box with the page turned so that text of so many quarter turns runs from left to right."""
    for _ in range(turns):
        left, top, right, bottom = box
        box = -bottom, left, -top, right
    return box


def _printed_once(words: list[Word]) -> list[Word]:
    """Bold is faked by printing twice, and a browser overprints a search hit with its first letters."""
    kept: list[Word] = []
    for word in words:
        if kept and aligned(word, kept[-1]):
            short, long = sorted((kept[-1], word), key=lambda word: len(word.text))
            if long.text.startswith(short.text):
                kept[-1] = long
                continue
        kept.append(word)
    return kept


def _layers(words: list[Word]) -> list[list[Word]]:
    """A banner printed over a line is a line of its own, told by the size of its letters."""
    if not any(aligned(a, b) and round(a.size, 1) != round(b.size, 1) for a, b in pairwise(words)):
        return [words]
    sizes = Counter(round(word.size, 1) for word in words)
    return [[word for word in words if round(word.size, 1) == size] for size in sizes]


def _explains(following: Word, mark: Word) -> bool:
    """'DNS Did Not Start' is a legend's entry, not a score."""
    return following.left - mark.right < 1.5 * mark.size and (following.text in "-=" or following.text[-1].islower())
