"""Cutting a book's lines into panels: the part of one table that stands on one page, with its title and header."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from math import inf

from aqa_pipeline.annotation.books.pdf.vocabulary import (
    APPARATUS,
    DAYS,
    HEADINGS,
    LEVELS,
    NAMES,
    SPORTS,
    TITLES,
    Term,
    known_share,
)
from aqa_pipeline.annotation.books.pdf.words import Line, Page, Word, aligned, by_column, overlap, phrases_of, span_of

_SCORE_HEADINGS = {"d", "d1", "e", "a", "b", "diff", "penalty", "total", "average", "all_around", "rank", "bib"}
ROUNDS = {"qualification", "final", "apparatus_final"}
EVENTS = {"team", "all_around"}
_FEWEST_LINES = 2  # with a name and a score, in each of a page's two columns
_WHOLE_SCORE = re.compile(r"\d{1,2}")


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


def panels_of(pages: Iterable[Page]) -> list[Panel]:
    """In reading order."""
    lines: list[Line] = []
    totals: list[Term] = []
    for page in pages:
        lines += (on_page := _unfolded(page.lines))
        for line in on_page:
            line.scanned = page.scanned
        totals = _mark_scores(on_page, totals)
    _mark_names(lines)
    panels: list[Panel] = []
    gap: list[Line] = []  # since the last line of scores
    for line in lines:
        if not line.holds_scores:
            gap.append(line)
            continue
        last = panels[-1] if panels else None
        on_same_page = last and last.page == line.page
        panel = _next_on_page(last, gap, line) if last and on_same_page else _first_on_page(last, gap, line.page)
        if panel:
            panels.append(panel)
        panels[-1].body.append(line)
        gap = []
    if panels:
        _close(panels[-1], gap)
    return [side for panel in panels for side in _sides_of(panel)]


def _find_header(lines: list[Line], by_shape: bool = False) -> tuple[int, int]:
    """Where the last block of column headings starts and ends; (0, 0) if there is none.

    With `by_shape`, a row of short texts will do, though its words are unknown.
    """
    strengths = [_header_strength(line) for line in lines]
    if by_shape and not any(strengths):
        strengths = [index >= len(lines) - 4 and _is_row_of_texts(line) for index, line in enumerate(lines)]
    if not any(strengths):
        return 0, 0
    start = max(range(len(lines)), key=lambda index: (strengths[index], index))
    end = start + 1
    while start and _extends_header(*(pair := lines[start - 1 : start + 1])) and not _reads_as_title(*pair):
        start -= 1
    while end < len(lines) and _extends_header(lines[end], lines[end - 1]) and not _is_numbered(lines[end]):
        end += 1
    return start, end


def _begins_legend(line: Line) -> bool:
    """'Legend:', or an entry such as 'D Difficulty'."""
    spelt_out = any(
        a.meaning == b.meaning in ("d", "e") and len(a.words[0].text) == 1 and len(b.words[0].text) > 6
        for a, b in pairwise(HEADINGS.terms(line.words))
    )
    words = line.words
    announced = "legend" in TITLES.meanings(words[:1]) and (
        len(words) < 3 or ":" in line.text or words[0].text.isupper()
    )
    return spelt_out or (announced and not {"d", "e"} <= HEADINGS.meanings(words[:4]))


def _is_subheading(line: Line) -> bool:
    """A line among the rows, such as 'Junior Women' or 'Floor Final', that begins another table."""
    first = phrases_of(line.words)[0]
    if any(word.is_score for word in line.words) or _is_numbered(line) or first[-1].text.endswith(":"):
        return False
    share = known_share(first, TITLES, APPARATUS, DAYS, SPORTS)
    if _names_a_table(Line(first, line.page)):
        labels = any(term.number for term in APPARATUS.terms(first)) or len(phrases_of(line.words)) > 3
        a_club = share < 1 and TITLES.meanings(first) == {"team"} and not APPARATUS.terms(first)  # 'Team Hilton'
        return share + known_share(first, LEVELS) >= 0.5 and not labels and not a_club
    return share == 1 and TITLES.meanings(first).isdisjoint({"legend", "groups"}) and len(first) == len(line.words)


def _is_title(line: Line) -> bool:
    return _is_subheading(line) or bool(TITLES.meanings(line.words) & {"results", "no_routines"})


def is_prose(line: Line) -> bool:
    lower = sum(word.text.islower() and word.text.isascii() for word in line.words)
    return lower > 5 and "/" not in line.text and len(phrases_of(line.words)) < 4


def _names_a_table(line: Line) -> bool:
    return bool(APPARATUS.terms(line.words) or TITLES.meanings(line.words) & (ROUNDS | EVENTS))


def _header_strength(line: Line) -> int:
    """2 for headings with one for the name, 1 for other headings, 0 for any other line."""
    if any(word.is_score for word in line.words):
        return 0
    meanings, apparatus = HEADINGS.meanings(line.words), APPARATUS.meanings(line.words)
    if not (meanings or apparatus) or _begins_legend(line):
        return 0
    share = known_share(line.words, HEADINGS, APPARATUS, DAYS)
    if "name" in meanings and share >= 0.4 and (len(meanings | apparatus) > 1 or len(line.words) == 1):
        return 2
    if any(word.text.endswith(":") for word in line.words) or len(phrases_of(line.words)) < 2:
        return 0
    if _is_numbered(line) and share < 1:  # an athlete without scores, beside the label 'D'
        return 0
    several = len(meanings & _SCORE_HEADINGS) > 1 or (len(apparatus) > 2 and bool(meanings))
    return int(several and share >= (0.3 if {"d", "e"} <= meanings else 0.6))


def _is_row_of_texts(line: Line) -> bool:
    phrases = phrases_of(line.words)
    plain = not any(word.is_score or re.search(r"\d\d|:", word.text) for word in line.words)
    return plain and len(phrases) > 2 and max(map(len, phrases)) < 4 and not _is_numbered(line)


def _extends_header(line: Line, neighbour: Line) -> bool:
    distance = _distance(line, neighbour)
    apparatus, terms = APPARATUS.meanings(line.words), HEADINGS.terms(neighbour.words)
    over_scores = any(term.meaning == "name" and term.right < line.words[0].left for term in terms)
    heads_columns = len(apparatus) > 1 or (apparatus and over_scores and not TITLES.terms(line.words))
    is_row = len(phrases_of(line.words)) > (1 if heads_columns else 2)
    if any(word.is_score or word.is_name for word in line.words) or distance > (4.5 if is_row else 1.5):
        return False
    if known_share(line.words, HEADINGS, APPARATUS, DAYS) >= 0.5 or all(len(word.text) < 3 for word in line.words):
        return True  # the latter are the ends of wrapped headings
    return distance < 0.9 or (distance < 2 and _is_row_of_texts(line) and len(phrases_of(line.words)) > 3)


def _reads_as_title(line: Line, below: Line) -> bool:
    """'Qualification' just above a header may be its round, or the top of the heading 'Qualification Rank'."""
    said = TITLES.meanings(line.words)
    if len(phrases_of(line.words)) > 2 and not said & {"women", "men"}:
        return False
    stands_alone = _distance(line, below) >= 0.9 and "other" not in HEADINGS.meanings(line.words)
    return bool(said & {"women", "men"}) or (stands_alone and bool(said & {"results", *ROUNDS}))


def _is_numbered(line: Line) -> bool:
    """Whether it begins with a rank or a bib."""
    return line.words[0].text.rstrip(".").isdecimal()


def _distance(a: Line, b: Line) -> float:
    return abs(a.y - b.y) / max(a.size, b.size)


def _mark_scores(page: list[Line], totals: list[Term]) -> list[Term]:
    """Mark the lines that hold scores. `totals` are the last headings of totals so far, as is the result.

    A lone '9.5' or '10.30' is as likely a version or a time, unless it stands in a column of totals.
    """
    unsure: dict[Word, Line] = {}
    headed = set()
    for line in page:
        numbers = [word for word in line.words if word.value is not None]
        ranked = _is_numbered(line) and len(line.words) > 2
        if is_prose(line) and not ranked:
            continue
        if numbers and (ranked or len(line.words) <= 7 * len(numbers)):
            exact = max(word.decimals for word in numbers) >= (2 if ranked else 3)
            line.holds_scores = exact or len(numbers) > max(1, len(line.words) / 5)
        if not numbers and "total" in HEADINGS.meanings(line.words) and _header_strength(line):
            totals = [term for term in HEADINGS.terms(line.words) if term.meaning == "total"]
        elif not line.holds_scores and line.words[0].value is None and not line.text.count(":"):
            for word in numbers or [word for word in line.words[2:] if ranked and _WHOLE_SCORE.fullmatch(word.text)]:
                unsure[word] = line
                headed |= {word for term in totals if overlap(term, word) > -word.size}
    sure = [line for line in page if line.holds_scores]
    lone = [found[0] for line in sure if len(found := [word for word in line.words if word.is_score]) == 1]
    for column in by_column([*unsure, *(lone if 2 * len(lone) > len(sure) else [])]).values():
        column.sort(key=lambda word: word.y)
        values = [float(word.text) if word.value is None else word.value for word in column]
        in_ranks = all(word not in unsure or _is_numbered(unsure[word]) for word in column)
        in_order = values == sorted(values, reverse=True) and len(set(values)) > 2 - in_ranks
        # Whole numbers alone are more often points or medals.
        like_scores = any(word.decimals for word in column) or (
            headed & {*column} and min(values) > 5 and any(APPARATUS.terms(line.words) for line in page)
        )
        if like_scores and (in_order or ((in_ranks or len(column) > 1) and headed & {*column})):
            for word, value in zip(column, values, strict=True):
                if word in unsure and (in_order or word in headed):
                    word.value, unsure[word].holds_scores = value, True
    return totals


def _mark_names(lines: list[Line]) -> None:
    """Mark the words of names that read as titles or labels: 'Sol' is a given name, and French for floor."""
    telling = [index for index, line in enumerate(lines) if not line.holds_scores or APPARATUS.terms(line.words)]
    texts = [(index, text) for index in telling for text in _texts_of(lines[index])]
    labels = [
        text
        for index, text in texts
        if APPARATUS.terms(text) and (not _may_be_a_person(text) or (_is_label(text) and not lines[index].holds_scores))
    ]
    for index, text in texts:
        line = lines[index]
        is_a_person = _may_be_a_person(text)
        if not (is_a_person or (text[0] is line.words[0] and _is_subheading(line))):
            continue
        above, below = (_row_or_header(side) for side in (reversed(lines[:index]), lines[index + 1 :]))
        rows = (row for row in (above, below) if row and row.holds_scores)
        beside = _flush_with(text, [other for row in rows for other in _texts_of(row)])
        if not above or all(map(_is_label, beside)):
            continue  # it stands in no column of names
        rank = _rank_of(above)
        counts_on = rank and _rank_of(below) == rank + 1 and not line.holds_scores and above.page == line.page
        has_fellows = any(APPARATUS.meanings(label) != APPARATUS.meanings(text) for label in _flush_with(text, labels))
        ends_no_name = _is_label(text) and not line.holds_scores and min(map(len, beside)) > 1
        if counts_on or (is_a_person and not (has_fellows or ends_no_name or _heads_a_table(line, above, below))):
            for word in text:
                word.is_name = True


def _may_be_a_person(text: list[Word]) -> bool:
    """'Ada Beam' may, but not 'Balance Beam', 'Beam Final' or 'Beam Score'."""
    if "person" not in NAMES.meanings(text) or TITLES.terms(text) or HEADINGS.terms(text):
        return False
    return all(len(term.words) == 1 for term in APPARATUS.terms(text))


def _is_label(text: list[Word]) -> bool:
    return bool(APPARATUS.terms(text)) and known_share(text, APPARATUS) == 1


def _flush_with(text: list[Word], others: list[list[Word]]) -> list[list[Word]]:
    return [other for other in others if abs(other[0].left - text[0].left) < 1]


def _heads_a_table(line: Line, above: Line, below: Line | None) -> bool:
    """Whether a header or a winner follows it closely."""
    if line.holds_scores or not below or below.page != line.page or _distance(line, below) > _distance(line, above):
        return False
    return not below.holds_scores or (_rank_of(below) == 1 and above.holds_scores)


def _texts_of(line: Line) -> list[list[Word]]:
    return phrases_of(word for word in line.words if word.text[0].isalpha())


def _row_or_header(lines: Iterable[Line]) -> Line | None:
    return next((line for line in lines if line.holds_scores or _header_strength(line)), None)


def _rank_of(line: Line | None) -> int | None:
    return int(line.words[0].text.rstrip(".")) if line and _is_numbered(line) else None


def _next_on_page(last: Panel, gap: list[Line], scores: Line) -> Panel | None:
    """Share out the lines between two lines of scores. Return the new panel, if they begin one."""
    if not gap:
        return None
    edge = max(word.right for line in last.body for word in line.words if word.is_score)  # a sidebar is beyond it
    subheadings = [index for index, line in enumerate(gap) if line.words[0].left < edge and _is_subheading(line)]
    start, end = _find_header(gap, by_shape=bool(subheadings))
    if start == end and not subheadings:
        if _rank_of(scores) == 1 < (_rank_of(last.body[-1]) or 0) and APPARATUS.terms(gap[-1].words):
            _close(last, gap[:-1])  # the last line is a title, whatever its other words are
            return _panel(gap[-1:], last.page_title or last.title, [], last, [])
        last.body += gap
        return None
    if start == end:
        start = end = subheadings[-1] + 1
    start, header, rest = _split_at_header(gap, start, end)
    tail = _tail_length(last, gap[:start])
    _close(last, gap[:start])
    # A legend ends where the next table's title begins. An apparatus alone may be one of its entries.
    title = _without_legend(gap[tail:start]) or [
        gap[index] for index in subheadings if index < start and TITLES.terms(gap[index].words)
    ]
    last.legend = [line for line in last.legend if line not in title]
    title += filter(_is_subheading, rest)  # one header may serve a whole page's tables
    return _panel(title, last.page_title or last.title, header, last, rest)


def _first_on_page(last: Panel | None, gap: list[Line], page: int) -> Panel:
    here = [line for line in gap if line.page == page]
    before = gap[: len(gap) - len(here)]
    start, end = _find_header(here, by_shape=True)
    if start == end:
        start = end = max(
            (index + 1 for index, line in enumerate(here) if _is_title(line) or is_prose(line)), default=0
        )
    start, header, rest = _split_at_header(here, start, end)
    title = here[:start] + list(filter(_is_subheading, rest))
    if not any(map(_names_a_table, title)):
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
    if start and "apparatus" in meanings and "name" not in meanings and not _is_title(lines[start - 1]):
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
    return sorted(t.meaning for line in header for t in HEADINGS.terms(line.words) if t.meaning in _SCORE_HEADINGS)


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
        if not in_a_row or is_footer or _begins_legend(line) or _is_title(line) or _header_strength(line) == 2:
            return index
        above = line
    return len(lines)


def _without_legend(lines: list[Line]) -> list[Line]:
    return lines[: next((index for index, line in enumerate(lines) if _begins_legend(line)), len(lines))]


def _left_behind(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The title and header that a page break has cut from their rows."""
    lines = _without_legend(lines)
    titles = [index for index, line in enumerate(lines) if _is_subheading(line) and _names_a_table(line)]
    if not titles:
        return [], []
    start, end = _find_header(rest := lines[titles[-1] + 1 :])
    return [lines[titles[-1]]], rest[start:end]


def _sides_of(panel: Panel) -> list[Panel]:
    """Tables may stand side by side, as two teams' do."""
    if not (cuts := _cuts_in(panel)):
        return [panel]
    sides = []
    for edges in pairwise([-inf, *cuts, inf]):
        title = [line.between(*edges) if len(phrases_of(line.words)) == len(cuts) + 1 else line for line in panel.title]
        header, body = ([line.between(*edges) for line in lines] for lines in (panel.header, panel.body))
        title, header, body = ([line for line in lines if line.words] for lines in (title, header, body))
        if any(line.holds_scores for line in body):
            sides.append(replace(panel, title=title, header=header, body=body, shares_width=True))
    return sides


def _cuts_in(panel: Panel) -> list[float]:
    """Each table has its own headings for the name and for the total, and ends with its last heading's numbers."""
    terms = sorted((term for line in panel.header for term in HEADINGS.terms(line.words)), key=lambda term: term.left)
    totals = [term for term in terms if term.meaning in ("total", "average")]
    cuts = []
    for first, second in pairwise(term for term in terms if term.meaning == "name"):
        ends = [total for total in totals if first.right < total.left < second.left]
        if ends and totals[-1].left > second.left:
            start = terms[terms.index(ends[-1]) + 1]
            under = [w.left for line in panel.body for w in line.words if w.is_score and w.left < start.left]
            cuts.append(
                min(max([ends[-1].right - 1, *(left + 1 for left in under)]), start.left - 0.7 * start.words[0].size)
            )
    return cuts


def _unfolded(lines: list[Line]) -> list[Line]:
    """One page's lines in reading order. The words' boxes stay where they are printed."""
    if not (found := _gutter_and_shift(lines)):
        return lines
    gutter, shift = found
    bands = [(crosses, list(band)) for crosses, band in groupby(lines, key=lambda line: _crosses(line, gutter))]
    if _in_step([line for crosses, band in bands if not crosses for line in band], gutter):
        return lines
    result: list[Line] = []
    drop = 0.0
    for crosses, band in bands:
        result += _moved(band, -inf, inf if crosses else gutter, 0, drop)
        if not crosses:
            drop += band[-1].y - band[0].y + 2 * band[0].size
            result += _moved(band, gutter, inf, shift, drop)
    return result


def _gutter_and_shift(lines: list[Line]) -> tuple[float, float] | None:
    """The second column is the first over again: its names and its scores stand equally far to the right."""
    names = [(line, name) for line in lines for name in _names_before_scores(line)]
    starts = Counter(round(name.left) for _, name in names)
    columns = sorted(start for start, count in starts.items() if count >= _FEWEST_LINES)
    scored = dict.fromkeys(line for line, _ in names)
    scores = [word for line in scored for word in line.words if word.is_score]
    for second in columns[1:]:
        if not (left := [word for word in scores if word.right < second]):
            continue
        shift, margin = second - columns[0], min(line.words[0].left for line in lines)
        gutter = max(margin + shift - left[0].size, *(word.right + 1 for word in left))
        moved = [word.moved(-shift, 0) for word in scores if word.left > second]
        if moved and all(any(aligned(word, other) for other in left) for word in moved):
            return gutter, shift
    return None


def _names_before_scores(line: Line) -> Iterator[Word]:
    """The first word of each."""
    last = max((word.left for word in line.words if word.is_score), default=-inf)
    for phrase in phrases_of(word for word in line.words if word.text[0].isalpha() and word.left < last):
        if len(phrase) > 1 and not known_share(phrase, HEADINGS, APPARATUS):
            yield phrase[0]


def _crosses(line: Line, gutter: float) -> bool:
    return any(span.left < gutter < span.right for span in map(span_of, phrases_of(line.words)))


def _in_step(lines: list[Line], gutter: float) -> bool:
    """Whether both columns have their headers on the same lines. Such tables may share a title."""
    sides = [[_moved([line], *edges, 0, 0) for edges in pairwise((-inf, gutter, inf))] for line in lines]
    headers = [[bool(side) and _header_strength(side[0]) == 2 for side in pair] for pair in sides]
    return any(map(any, headers)) and all(left == right for left, right in headers)


def _moved(lines: list[Line], left: float, right: float, shift: float, drop: float) -> list[Line]:
    moved = []
    for line in lines:
        words = [word for word in line.words if left <= word.left < right]
        if words:
            moved.append(Line([word.moved(-shift, drop) for word in words], line.page))
    return moved
