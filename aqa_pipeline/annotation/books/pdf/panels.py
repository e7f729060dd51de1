"""Cutting a book's lines into panels: the part of one table that stands on one page."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from aqa_pipeline.annotation.books.pdf.false_titles import mark_names_like_titles
from aqa_pipeline.annotation.books.pdf.headers import (
    SCORE_HEADINGS,
    begins_legend,
    find_header,
    header_strength,
    is_subheading,
    is_title,
    names_a_table,
)
from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, HEADINGS, TITLES
from aqa_pipeline.annotation.books.pdf.words import Line
from aqa_pipeline.base.records import grouped


@dataclass(eq=False)
class Panel:
    title: list[Line]  # what stands above its header, or above its rows if it has none
    page_title: list[Line]  # the title of the page's first panel, if this is a later one
    header: list[Line]
    own_header: bool  # or that of the panel before
    new_columns: bool  # its headings are not those of the panel before
    body: list[Line]
    legend: list[Line] = field(default_factory=list)  # below it, perhaps on a later page
    shares_width: bool = False  # with a table beside it

    @property
    def page(self) -> int:
        return self.body[0].page


def holds_scores(line: Line) -> bool:
    """A lone '1.0' or '10.30' is as likely a version or a time, and '13,514' among words an attendance."""
    decimals = [word.decimals for word in line.words if word.value is not None]
    ranked = line.words[0].text.rstrip(".").isdigit() and len(line.words) > 2
    if not decimals or (len(line.words) > 7 * len(decimals) and not ranked):
        return False
    return max(decimals) >= (2 if ranked else 3) or len(decimals) > max(1, len(line.words) / 5)


def panels_of(lines: Iterable[Line]) -> list[Panel]:
    panels: list[Panel] = []
    gap: list[Line] = []  # since the last line of scores
    for line in _with_names_marked(lines):
        if not holds_scores(line):
            gap.append(line)
            continue
        last = panels[-1] if panels else None
        panel = (
            _next_on_page(last, gap, line) if last and last.page == line.page else _first_on_page(last, gap, line.page)
        )
        if panel:
            panels.append(panel)
        panels[-1].body.append(line)
        gap = []
    if panels:
        _close(panels[-1], gap)
    return panels


def _with_names_marked(lines: Iterable[Line]) -> Iterator[Line]:
    for _, on_page in groupby(lines, key=lambda line: line.page):
        page = list(on_page)
        by_scores = grouped(page, holds_scores)
        mark_names_like_titles(by_scores.get(True, []), by_scores.get(False, []))
        yield from page


def _next_on_page(last: Panel, gap: list[Line], following: Line) -> Panel | None:
    """Share out the lines between two lines of scores. Return the new panel, if they begin one."""
    if not gap:
        return None
    edge = max(word.right for line in last.body for word in line.words if word.is_score)  # a sidebar is beyond it
    subheadings = [index for index, line in enumerate(gap) if line.words[0].left < edge and is_subheading(line)]
    start, end = find_header(gap, by_shape=bool(subheadings))
    if start == end and all(_is_within_a_row(gap[index], last.body[-1], following) for index in subheadings):
        last.body += gap
        return None
    if start == end:
        start = end = subheadings[-1] + 1
    start, header, rest = _split_at_header(gap, start, end)
    tail = _tail_length(last, gap[:start])
    _close(last, gap[:start])
    # A legend ends where the next table's title begins.
    title = _without_legend(gap[tail:start]) or [
        gap[index] for index in subheadings if index < start and _is_full_title(gap[index])
    ]
    last.legend = [line for line in last.legend if line not in title]
    return _panel(title + _titles_below(rest), last.page_title or last.title, header, last, rest)


def _is_within_a_row(line: Line, above: Line, following: Line) -> bool:
    """A Sol, or a club called Salto, stands under the start of a name, and the ranks count on past it."""
    before, after = (each.words[0].text.rstrip(".") for each in (above, following))
    counts_on = before.isdecimal() and after.isdecimal() and int(after) == int(before) + 1
    return counts_on and any(abs(word.left - line.words[0].left) < 1 for word in above.words[1:])


def _first_on_page(last: Panel | None, gap: list[Line], page: int) -> Panel:
    here = [line for line in gap if line.page == page]
    before = gap[: len(gap) - len(here)]
    start, end = find_header(here, by_shape=True)
    if start == end:
        start = end = max((index + 1 for index, line in enumerate(here) if is_title(line)), default=0)
    start, header, rest = _split_at_header(here, start, end)
    title = here[:start] + _titles_below(rest)
    if not names_a_table(title):
        left_title, left_header = _left_behind([line for line in before if line.page == page - 1])
        before = [line for line in before if line not in left_title + left_header]
        title, header = title + left_title, header or left_header
    if last:
        _close(last, before)
    return _panel(title, [], header, last, rest)


def _split_at_header(lines: list[Line], start: int, end: int) -> tuple[int, list[Line], list[Line]]:
    """Where the lines above a panel end, its header, and its first lines. A score sheet's name is above its header."""
    header = lines[start:end]
    meanings = {meaning for line in header for meaning in HEADINGS.meanings(line.words)}
    if start and "apparatus" in meanings and "name" not in meanings and not is_title(lines[start - 1]):
        return start - 1, header, [lines[start - 1], *lines[end:]]
    return start, header, lines[end:]


def _panel(
    title: list[Line], page_title: list[Line], header: list[Line], last: Panel | None, body: list[Line]
) -> Panel:
    before = last.header if last else []
    of_all_around = len({code for line in before for code in APPARATUS.meanings(line.words)}) > 1
    if of_all_around and any(APPARATUS.terms(line.words) for line in title):
        before = []  # a list on one apparatus does not go on under those headings
    new_columns = bool(header) and _score_headings(header) != _score_headings(before)
    body = [line for line in body if line not in title]
    return Panel(title, page_title, header or before, bool(header), new_columns, body)


def _score_headings(header: list[Line]) -> list[str]:
    return sorted(t.meaning for line in header for t in HEADINGS.terms(line.words) if t.meaning in SCORE_HEADINGS)


def _titles_below(lines: list[Line]) -> list[Line]:
    """One header may serve a whole page, with each table's title under it."""
    return [line for line in lines if is_subheading(line)]


def _close(panel: Panel, after: list[Line]) -> None:
    """The lines after a panel's last score hold the rest of its rows, and then its legend."""
    tail = _tail_length(panel, [line for line in after if line.page == panel.page])
    panel.body += after[:tail]
    # Rows without scores may run on for a page or two before the legend comes.
    for page, lines in groupby(after[tail:], key=lambda line: line.page):
        on_page = list(lines)
        other_report = page > panel.page and any("no_routines" in TITLES.meanings(line.words) for line in on_page[:12])
        if page > panel.page + 2 or other_report:
            break
        if legend := on_page[len(_without_legend(on_page)) :]:
            panel.legend = legend
            break


def _tail_length(panel: Panel, lines: list[Line]) -> int:
    above = panel.body[-1]
    for index, line in enumerate(lines):
        in_a_row = line.y - above.y < 1.9 * line.size or any(word.no_score for word in line.words)
        is_footer = (
            len(line.words) > 9 and not any(word.no_score for word in line.words) and re.search(r"\d", line.text)
        )
        if not in_a_row or is_footer or begins_legend(line) or is_title(line) or header_strength(line) == 2:
            return index
        above = line
    return len(lines)


def _without_legend(lines: list[Line]) -> list[Line]:
    return lines[: next((index for index, line in enumerate(lines) if begins_legend(line)), len(lines))]


def _is_full_title(line: Line) -> bool:
    """An apparatus alone may be a legend's entry."""
    return bool(TITLES.meanings(line.words))


def _left_behind(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The title and header that a page break has cut from their rows."""
    lines = _without_legend(lines)
    titles = [index for index, line in enumerate(lines) if is_subheading(line) and names_a_table([line])]
    if not titles:
        return [], []
    start, end = find_header(rest := lines[titles[-1] + 1 :])
    return [lines[titles[-1]]], rest[start:end]
