"""Cutting a book's lines into panels: the part of one table that stands on one page."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from aqa_pipeline.annotation.books.vocabulary import APPARATUS, DAYS, HEADINGS, TITLES, known_share
from aqa_pipeline.annotation.books.words import Line, phrases_of

_SCORE_HEADINGS = {"d", "e", "a", "b", "diff", "penalty", "total", "average", "all_around", "rank", "bib"}
_ROUNDS = {"qualification", "final", "apparatus_final"}
_EVENTS = {"team", "all_around"}


@dataclass(eq=False)
class Panel:
    title: list[Line]  # what stands above its header, or above its rows if it has none
    page_title: list[Line]  # the title of the page's first panel
    header: list[Line]
    own_header: bool  # or that of the panel before
    new_columns: bool  # its headings are not those of the panel before
    body: list[Line] = field(default_factory=list)
    legend: list[Line] = field(default_factory=list)  # below it, perhaps on a later page

    @property
    def page(self) -> int:
        return self.body[0].page


def holds_scores(line: Line) -> bool:
    """A lone '1.0' or '10.30' is as likely a version or a time."""
    decimals = [word.decimals for word in line.words if word.value is not None]
    ranked = line.words[0].text.rstrip(".").isdigit() and len(line.words) > 3
    return len(decimals) > 1 or (len(decimals) == 1 and decimals[0] >= (2 if ranked else 3))


def panels_of(lines: Iterable[Line]) -> list[Panel]:
    panels: list[Panel] = []
    gap: list[Line] = []  # since the last line of scores
    for line in lines:
        if not holds_scores(line):
            gap.append(line)
            continue
        if panel := _open_panel(panels[-1] if panels else None, gap, line.page):
            panels.append(panel)
        panels[-1].body.append(line)
        gap = []
    if panels:
        _close_panel(panels[-1], gap)
    return panels


def _open_panel(last: Panel | None, gap: list[Line], page: int) -> Panel | None:
    """Share out the lines between two lines of scores. Return the new panel, if they begin one."""
    here = [line for line in gap if line.page == page]
    before = gap[: len(gap) - len(here)]
    same_page = last is not None and last.page == page
    start, end = _find_header(here)
    if last and same_page:
        first = next((index for index, line in enumerate(here) if _is_subheading(line)), None)
        if start == end and first is None:
            last.body += here
            return None
        if start == end:
            start = end = max(index for index, line in enumerate(here) if _is_subheading(line)) + 1
        tail = _tail_length(last, here[: start if first is None else min(first, start)])
        _close_panel(last, here[:start], tail)
        title = _without_legend(here[tail:start])
        return _panel(title, last.page_title, here[start:end], last, here[end:])
    if start == end:
        start = end = max((index + 1 for index, line in enumerate(here) if _is_title(line)), default=0)
    title, header = here[:start], here[start:end]
    if not any(map(_names_a_table, title)):
        left_title, left_header = _left_behind([line for line in before if line.page == page - 1])
        before = [line for line in before if line not in left_title + left_header]
        title, header = title + left_title, header or left_header
    if last:
        _close_panel(last, before)
    return _panel(title, title, header, last, here[end:])


def _panel(
    title: list[Line], page_title: list[Line], header: list[Line], last: Panel | None, body: list[Line]
) -> Panel:
    before = last.header if last else []
    ours, theirs = (
        [term.meaning for line in lines for term in HEADINGS.terms(line.words) if term.meaning in _SCORE_HEADINGS]
        for lines in (header, before)
    )
    new_columns = bool(header) and sorted(ours) != sorted(theirs)
    return Panel(title, page_title, header or before, bool(header), new_columns, body)


def _close_panel(panel: Panel, after: list[Line], tail: int | None = None) -> None:
    """The lines after a panel's last score hold the rest of its rows, and then its legend."""
    if tail is None:
        tail = _tail_length(panel, [line for line in after if line.page == panel.page])
    panel.body += after[:tail]
    # Rows without scores may run on for a page or two before the legend comes.
    for page, lines in groupby(after[tail:], key=lambda line: line.page):
        on_page = list(lines)
        if page > panel.page + 2 or any("no_routines" in TITLES.meanings(line.words) for line in on_page[:12]):
            break
        if legend := on_page[len(_without_legend(on_page)) :]:
            panel.legend = legend
            break


def _tail_length(panel: Panel, lines: list[Line]) -> int:
    above = panel.body[-1]
    for index, line in enumerate(lines):
        in_a_row = line.y - above.y < 1.7 * line.size or any(word.is_score for word in line.words)
        if not in_a_row or _begins_legend(line) or _is_subheading(line):
            return index
        above = line
    return len(lines)


def _find_header(lines: list[Line]) -> tuple[int, int]:
    """Where the last block of column headings starts and ends; (0, 0) if there is none."""
    strengths = [_header_strength(line) for line in lines]
    if not any(strengths):
        return 0, 0
    start = max(range(len(lines)), key=lambda index: (strengths[index], index))
    end = start + 1
    while start > 0 and _extends_header(lines[start - 1], lines[start], above=True):
        start -= 1
    while end < len(lines) and _extends_header(lines[end], lines[end - 1], above=False):
        end += 1
    return start, end


def _header_strength(line: Line) -> int:
    """2 for headings with one for the name, 1 for other headings, 0 for any other line."""
    meanings = HEADINGS.meanings(line.words)
    apparatus = APPARATUS.meanings(line.words)
    if any(word.is_score for word in line.words) or _begins_legend(line):
        return 0
    share = known_share(line.words, HEADINGS, APPARATUS, DAYS)
    if "name" in meanings and share >= 0.4 and (len(meanings | apparatus) > 1 or len(line.words) == 1):
        return 2
    several = len(meanings & _SCORE_HEADINGS) > 1 or (len(apparatus) > 2 and bool(meanings))
    return int(several and share >= (0.3 if {"d", "e"} <= meanings else 0.6) and len(phrases_of(line.words)) > 1)


def _extends_header(line: Line, neighbour: Line, above: bool) -> bool:
    distance = abs(line.y - neighbour.y) / max(line.size, neighbour.size)
    phrases = phrases_of(line.words)
    if any(word.is_score for word in line.words) or distance > (4.5 if len(phrases) > 2 else 1.5):
        return False
    if known_share(line.words, HEADINGS, APPARATUS, DAYS) < 0.5:
        return False
    if not above:
        return not line.words[0].text.rstrip(".").isdigit() or len(phrases) == len(line.words)
    said = TITLES.meanings(line.words)
    return not said & {"women", "men", "results"} and (
        not said & _ROUNDS or len(phrases) > 2 or distance < 0.9 or "other" in HEADINGS.meanings(line.words)
    )


def _begins_legend(line: Line) -> bool:
    """'Legend:', or an entry such as 'D Difficulty'."""
    terms = HEADINGS.terms(line.words)
    spelt_out = any(
        a.meaning == b.meaning in ("d", "e") and len(a.words[0].text) == 1 and len(b.words[0].text) > 6
        for a, b in pairwise(terms)
    )
    return spelt_out or ("legend" in TITLES.meanings(line.words[:1]) and (len(line.words) < 3 or ":" in line.text))


def _without_legend(lines: list[Line]) -> list[Line]:
    return lines[: next((index for index, line in enumerate(lines) if _begins_legend(line)), len(lines))]


def _is_title(line: Line) -> bool:
    return _is_subheading(line) or bool(TITLES.meanings(line.words) & {"results", "no_routines"})


def _is_subheading(line: Line) -> bool:
    """A line among the rows, such as 'Junior Women' or 'Floor Final', that begins another table."""
    first = phrases_of(line.words)[0]
    if any(word.is_score for word in line.words) or re.match(r"\d", line.text) or first[-1].text.endswith(":"):
        return False
    share = known_share(first, TITLES, APPARATUS, DAYS)
    if _names_a_table(line):
        return share >= 0.5 and not any(term.number for term in APPARATUS.terms(first))
    return share == 1 and not TITLES.meanings(first) & {"legend", "team"} and len(first) == len(line.words)


def _names_a_table(line: Line) -> bool:
    return bool(APPARATUS.terms(line.words) or TITLES.meanings(line.words) & (_ROUNDS | _EVENTS))


def _left_behind(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The title and header that a page break has cut from their rows."""
    lines = _without_legend(lines)
    titles = [index for index, line in enumerate(lines) if _is_subheading(line) and _names_a_table(line)]
    if not titles:
        return [], []
    start, end = _find_header(rest := lines[titles[-1] + 1 :])
    return [lines[titles[-1]]], rest[start:end]
