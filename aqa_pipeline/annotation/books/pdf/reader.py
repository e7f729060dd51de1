"""Reading a PDF result book, page by page."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import pdfplumber
import pypdfium2 as pdfium
from pdfminer.layout import LTChar, LTImage
from pdfplumber.page import Page
from pdfplumber.utils.exceptions import MalformedPDFException, PdfminerException

from aqa_pipeline.annotation.books.documents import open_pdf
from aqa_pipeline.annotation.books.pdf.disciplines import with_disciplines
from aqa_pipeline.annotation.books.pdf.glyphs import TextLayer, drawn_items
from aqa_pipeline.annotation.books.pdf.hints import Hints, IconFinder
from aqa_pipeline.annotation.books.pdf.icons import icons_in
from aqa_pipeline.annotation.books.pdf.panels import panels_of
from aqa_pipeline.annotation.books.pdf.printed_rows import printed_rows
from aqa_pipeline.annotation.books.pdf.tables import tables_of
from aqa_pipeline.annotation.books.pdf.two_columns import unfolded
from aqa_pipeline.annotation.books.pdf.words import Line, Word, lines_of
from aqa_pipeline.annotation.books.reading import Printed, Reading
from aqa_pipeline.base.errors import AqaError

_DECIMALS = re.compile(r"\d[.,]\d")
_SCORE = re.compile(r"(?<![\d.])\d{1,2}[.,]\d{2,4}(?![\d.])")
_UNDECODED = re.compile(r"[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_EAST_ASIAN = re.compile("[\u3040-\u9fff\uac00-\ud7a3]")  # PDFium may drop the digits of such a font, if not embedded
_MOST_WORDS_ON_A_PICTURE = 60  # in its text layer
_NEIGHBOURS = 20  # pages around a range within which its table may begin or end
_FEWEST_SCORES = 3  # on a page that seems to hold results

# It warns of each odd font and colour, none of which a user can mend.
logging.getLogger("pdfminer").setLevel(logging.ERROR)


def read_pdf(path: Path, ranges: Sequence[range] = ()) -> Iterator[float | Reading]:
    """Yield the share done after each page, then the reading.

    Text outside `ranges` is read too, since it may hold the legend or the title, but gives no rows.
    """
    lines: list[Line] = []
    scanned = set()
    with open_pdf(path) as document:
        wanted = _wanted_pages(path, ranges, len(document))
        for number, words, is_picture in _text_pages(path, _pages_to_read(document, wanted)):
            if is_picture and number in wanted:
                from aqa_pipeline.annotation.books.pdf.scans import scanned_words  # most books need no OCR

                words = scanned_words(document[number - 1], words) or words
                scanned.add(number)
            lines += unfolded(lines_of(words, number))
            yield number / (len(document) + 1)
        reading = read_lines(lines, wanted, scanned, partial(icons_in, document))
    yield reading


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


def _pages_to_read(document: pdfium.PdfDocument, wanted: set[int]) -> set[int]:
    """Entry lists and juries fill much of a long book. PDFium tells them in a tenth of pdfplumber's time."""
    near = {page + step for page in wanted for step in range(-_NEIGHBOURS, _NEIGHBOURS + 1)}
    pages = set()
    for number in near.intersection(range(1, len(document) + 1)):
        with closing(document[number - 1]) as page:
            text = page.get_textpage().get_text_bounded()
        if len(_DECIMALS.findall(text)) > 3 or _SCORE.search(text) or _EAST_ASIAN.search(text):
            pages |= {number - 1, number, number + 1, number + 2}  # a title before it, a legend after
        elif len(text.split()) <= _MOST_WORDS_ON_A_PICTURE or len(_UNDECODED.findall(text)) > 10:
            pages |= {number - 1, number, number + 1}
    return pages


def _text_pages(path: Path, numbers: set[int]) -> Iterator[tuple[int, list[Word], bool]]:
    layer = TextLayer()
    try:
        with pdfplumber.open(path) as book:
            for page in book.pages:
                if page.page_number in numbers:
                    words = layer.words(page)
                    yield page.page_number, words, _is_picture(page, words)
                    page.close()
    except (PdfminerException, MalformedPDFException) as error:
        raise AqaError(f"{path}: the PDF is damaged ({error}). Download it again, or print it to a new PDF.") from error


def _is_picture(page: Page, words: list[Word]) -> bool:
    """Whether the page may show scores that its text lacks: in an image, as outlines or in a font without letters."""
    if len(words) > _MOST_WORDS_ON_A_PICTURE or sum(word.decimals > 1 for word in words) >= _FEWEST_SCORES:
        return False
    items = list(drawn_items(page.layout))
    pictured = sum(item.width * item.height for item in items if isinstance(item, LTImage))
    shapes = sum(not (words and isinstance(item, LTChar)) for item in items)
    return pictured > 0.2 * page.width * page.height or shapes > 300
