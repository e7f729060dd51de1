"""Reading a PDF result book, page by page."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from aqa_pipeline.annotation.books.documents import open_pdf
from aqa_pipeline.annotation.books.pdf.apparatus_names import Hints, IconFinder
from aqa_pipeline.annotation.books.pdf.diving import holds_dives, read_diving
from aqa_pipeline.annotation.books.pdf.gymnastics import printed_rows, with_disciplines
from aqa_pipeline.annotation.books.pdf.icons import icons_in
from aqa_pipeline.annotation.books.pdf.pages import read_pages
from aqa_pipeline.annotation.books.pdf.panels import panels_of, unfolded
from aqa_pipeline.annotation.books.pdf.routines import tables_of
from aqa_pipeline.annotation.books.pdf.skating import holds_protocols, read_skating
from aqa_pipeline.annotation.books.pdf.words import Line, Page
from aqa_pipeline.annotation.books.reading import Printed, Reading
from aqa_pipeline.base.errors import AqaError

_FEWEST_SCORES = 3  # on a page that seems to hold results


def read_pdf(path: Path, ranges: Sequence[range] = (), sport: str = "") -> Iterator[float | Reading]:
    """Yield the share done after each page, then the reading.

    Text outside `ranges` is read too, since it may hold the legend or the title, but gives no rows.
    """
    pages = []
    with open_pdf(path) as document:
        wanted = _wanted_pages(path, ranges, len(document))
        for page in read_pages(path, document, wanted):
            pages.append(page)
            yield page.number / (len(document) + 1)
        scanned = {page.number for page in pages if page.scanned}
        reading = _read_protocols(pages, wanted, sport) or read_lines(
            [line for page in pages for line in unfolded(page.lines)], wanted, scanned, partial(icons_in, document)
        )
    yield reading


def _read_protocols(pages: list[Page], wanted: Collection[int], sport: str) -> Reading | None:
    """Diving and skating have tables of their own. None if the book is of another sport."""
    for name, read, holds in (("diving", read_diving, holds_dives), ("skating", read_skating, holds_protocols)):
        if sport in ("", name) and ((rows := read(pages)) or sport):
            scanned = {page.number for page in pages if page.scanned}
            rows = [row.noted("read by OCR") if row.page in scanned else row for row in rows if row.page in wanted]
            held = {page.number for page in pages if page.number in wanted and holds(page)}
            return Reading(rows=rows, unread_pages=sorted(held - {row.page for row in rows}))
    return None


def read_lines(lines: list[Line], wanted: Collection[int], scanned: Collection[int], find_icons: IconFinder) -> Reading:
    tables = tables_of(panels_of(lines))
    hints = Hints(lines, tables, find_icons)
    rows: list[Printed] = []
    quoting, ownerless = set(), set()
    for report, table in enumerate(tables):
        if table.title.no_routines:
            quoting |= {part.panel.page for part in table.parts}
        elif table.holds_results:
            rows += printed_rows(table, report, hints)
            ownerless |= table.pages_with_ownerless_scores()
    scores = Counter(
        line.page for line in lines for word in line.words if word.decimals > 1 and 3 < (word.value or 0) < 20
    )
    silent = {page for page, count in scores.items() if count >= _FEWEST_SCORES} - quoting - {row.page for row in rows}
    rows = [row.noted("read by OCR") if row.page in scanned else row for row in with_disciplines(rows)]
    return Reading(
        rows=[row for row in rows if row.page in wanted],
        unread_pages=sorted(page for page in silent | ownerless if page in wanted),
    )


def _wanted_pages(path: Path, ranges: Sequence[range], count: int) -> set[int]:
    if past := [span.start for span in ranges if span.start > count]:
        raise AqaError(f"{path}: there is no page {past[0]}; the last is {count}. Change the page range.")
    return {page for page in range(1, count + 1) if not ranges or any(page in span for span in ranges)}
