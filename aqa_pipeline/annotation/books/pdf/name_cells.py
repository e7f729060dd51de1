"""What stands in the name column: a name that may wrap, and perhaps a club or country with it."""

import re
from statistics import mean
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.fields import Fields
from aqa_pipeline.annotation.books.pdf.headings import Headings
from aqa_pipeline.annotation.books.pdf.rows import Row
from aqa_pipeline.annotation.books.pdf.words import COUNTRY_CODE, overlap, span_of

_CODE_FIRST = re.compile(r"([A-Z]{3})(?: /.*)?")
_CODE_LAST = re.compile(r"(?:\(| - )([A-Z]{3})(?:\)|$)")
_CLUB_AFTER = re.compile(r"(\S+ [^,]+?)(?: - .+|, .+,)")  # 'Ana Alder - Oak Hill', 'Ana Alder, Oak Hill,'
# A surname may have three letters too, but is then the only word in capitals.
_CODES_IN_NAMES = (
    re.compile(r"(?P<code>[A-Z]{3}) (?P<name>(?=.*[A-Z]{2})(?=.*[a-z])\S+ .+)"),
    re.compile(r"(?P<name>(?=.*[A-Z]{2})(?=.*[a-z]).+ \S+) (?P<code>[A-Z]{3})"),
)
_REMARKS = re.compile(r"\(.*?(\)|$)|[*\[\],!†^]|\.{3}")
_BOTH_CASES = re.compile(r"(?=.*\b[A-Z]{2})(?=.*[a-z]).+ .+")  # a surname in capitals, and a given name


class Name(NamedTuple):
    name: str
    country: str


class NameCells:
    """Of one panel. `rows` begin an athlete, and `second_vaults` gives the row that goes on with some."""

    def __init__(self, rows: list[Row], second_vaults: dict[Row, Row], headings: Headings) -> None:
        self._headings = headings
        spans = [span_of(line.name) for row in rows for line in row.lines if line.name]
        self._widest = max((span.right - span.left for span in spans), default=0)
        stacked = [
            club.y < name.y
            for club in headings.named("club", "team", "country")
            for name in headings.named("name")
            if spans and overlap(club, name) > 0 and overlap(club, span_of(spans)) > 0
        ]
        self._club_comes_first = any(stacked)
        self.has_clubs = bool(stacked) or _most_have_a_second_line(rows, second_vaults)
        # Lines without scores are then teams' headings or absent athletes, and continue no name.
        around = [(line, row) for row in rows for line in _lines_around_a_name(row) if len(line.whole_phrase) > 1]
        unnumbered = not any(row.numbered for row in rows)
        self._has_headings = any(unnumbered or self._cannot_be_wrapped(line, row) for line, row in around)
        coded = (each for each in _CODES_IN_NAMES if all(each.fullmatch(row.texts[0]) for row in rows))
        self._with_code = next(coded, None) if len(rows) > 1 else None

    def read(self, row: Row) -> Name:
        first, *below = row.texts
        country = " ".join(line.country for line in row.lines if line.country)
        if not country and below and COUNTRY_CODE.fullmatch(first) and " " in below[0]:
            return Name(below[0], first)
        if self._club_comes_first and below:
            first, below = below[0], [first]
        if self.has_clubs or row.changes_size:
            code = _CODE_FIRST.fullmatch(below[0]) if below else None
            text, country = first, country or (code[1] if code and not self._headings.named("club") else "")
        else:
            text = joined(self._own_texts(row))
        if not country and self._with_code and (parts := self._with_code.fullmatch(text)):
            text, country = parts["name"], parts["code"]
        if code := _CODE_LAST.search(text):
            country = country or code[1]
        if club := _CLUB_AFTER.fullmatch(text):
            text = club[1]
        return Name(" ".join(_REMARKS.sub(" ", text).split()), country)

    def _own_texts(self, row: Row) -> list[str]:
        strays = _lines_around_a_name(row) if self._has_headings else []
        return [text for line, text in zip(_named_lines(row), row.texts, strict=True) if line not in strays]

    def _cannot_be_wrapped(self, line: Fields, row: Row) -> bool:
        """It has dashes for scores, or the two lines would have fitted on one."""
        own = next(other for other in _named_lines(row) if row.top <= other.line.y <= row.bottom)
        upper, lower = sorted((own, line), key=lambda each: each.line.y)
        left = min((word.left for cell in row.cells for word in cell.words), default=line.name[0].left)
        dashed = any(word.text in ("-", "—") and word.left > left for word in line.line.words)
        width = upper.name[-1].right - upper.name[0].left + lower.name[0].right - lower.name[0].left
        return dashed or width + line.line.size < self._widest


def _named_lines(row: Row) -> list[Fields]:
    return [line for line in row.lines if line.name]


def _lines_around_a_name(row: Row) -> list[Fields]:
    """Those above and below the scores, if the name beside them could be whole."""
    beside = [line for line in _named_lines(row) if row.top <= line.line.y <= row.bottom]
    whole = beside and len(beside[0].name) > 1 and not any(text.endswith("-") for text in row.texts)
    return [line for line in _named_lines(row) if line not in beside] if whole else []


def joined(texts: list[str]) -> str:
    return re.sub(r"(?<=\w-) ", "", " ".join(texts)).strip()


def _most_have_a_second_line(rows: list[Row], second_vaults: dict[Row, Row]) -> bool:
    """Beside a column of countries it is more likely a given name, unless the first line has one."""
    texts = [row.texts + (second_vaults[row].texts if row in second_vaults else []) for row in rows]
    if not texts or mean(len(set(lines)) > 1 and " " in lines[0] for lines in texts) < 0.7:
        return False
    whole = mean(bool(_BOTH_CASES.fullmatch(lines[0])) for lines in texts) >= 0.7
    return whole or not any(row.first("country") for row in rows)
