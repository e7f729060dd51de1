"""The apparatus of a table's columns where no word names it: by the report's code, or by the icons above them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from math import inf

from aqa_pipeline.annotation.books.pdf.icons import Icon
from aqa_pipeline.annotation.books.pdf.pictograms import apparatus_pictured
from aqa_pipeline.annotation.books.pdf.tables import Part, Table
from aqa_pipeline.annotation.books.pdf.vocabulary import REPORT_CODES
from aqa_pipeline.annotation.books.pdf.words import Box, Line, Span, aligned, overlap, span_of
from aqa_pipeline.annotation.books.reading import Hint

IconFinder = Callable[[int, float, float, Iterable[Box]], list[Icon]]  # by page, top, bottom and the page's words

# At the foot of an Olympic-style report: 'GAW007100_73I', and since 2016 'GARW1APUB-----'.
_REPORT_CODE = re.compile(r"\bGA[MW](\d{3})\d{3}_|\bGAR[MW]1AP([A-Z]{2})-")
_HIGHEST_ICON_POINTS = 130  # above the first score


class Hints:
    def __init__(self, lines: list[Line], tables: list[Table], find_icons: IconFinder) -> None:
        self._find_icons = find_icons
        self._lines: dict[int, list[Line]] = defaultdict(list)
        self._parts: dict[int, list[Part]] = defaultdict(list)
        for line in lines:
            self._lines[line.page].append(line)
        for part in (part for table in tables for part in table.parts):
            self._parts[part.panel.page].append(part)

    def over_lanes(self, part: Part, is_list: bool) -> list[Hint | None]:
        """A list's icon may stand anywhere above it; in a row of icons, each names the lane below."""
        icons = self._icons_above(part)
        pictured = [(icon, code) for icon in icons if (code := apparatus_pictured(icon))]
        if is_list and not any(_is_in_a_row(icon, icons) for icon, _ in pictured):
            coded = self._coded(part.panel.page)
            return [_hint(coded | {code for _, code in pictured}, "report's code" if coded else "icon")]
        return [_hint({code for icon, code in pictured if aligned(icon, lane)}, "icon") for lane in part.lanes]

    def _coded(self, page: int) -> set[str]:
        if len(self._parts[page]) > 1:
            return set()
        found = (code for line in self._lines[page] for code in _REPORT_CODE.finditer(line.text))
        return {apparatus for code in found if (apparatus := REPORT_CODES.get(code[1] or code[2]))}

    def _icons_above(self, part: Part) -> list[Icon]:
        """Those between the panel's first score and whatever comes before its title."""
        panel, lines = part.panel, self._lines[part.panel.page]
        if not part.headings.numbers or not all(map(_stands_as_printed, self._parts[panel.page])):
            return []
        first = part.headings.numbers[0]
        others = [other.panel for other in self._parts[panel.page] if other is not part]
        before = [line for other in others for line in other.body + other.legend if line.page == panel.page]
        ends = [line.words[0].box[3] for line in before if line.y < first.y and not panel.shares_width]
        top = max([first.box[1] - _HIGHEST_ICON_POINTS, *ends])
        icons = self._find_icons(panel.page, top, first.box[1], [word.box for line in lines for word in line.words])
        width = span_of([word for line in panel.body for word in line.words]) if panel.shares_width else Span(-inf, inf)
        return [icon for icon in icons if overlap(icon, width) > 0]


def _stands_as_printed(part: Part) -> bool:
    """Not so on a page that lies on its side, or whose two columns were unfolded."""
    return all(word.box[1] - 3 * word.size <= word.y <= word.box[3] + 3 * word.size for word in part.headings.numbers)


def _hint(apparatus: set[str], told_by: str) -> Hint | None:
    return Hint(min(apparatus), told_by) if len(apparatus) == 1 else None


def _is_in_a_row(icon: Icon, icons: list[Icon]) -> bool:
    size = icon.right - icon.left
    return sum(abs(other.y - icon.y) < size / 2 and 0.5 < (other.right - other.left) / size < 2 for other in icons) > 2
