"""Opening a PDF, and its pages as lines of words: from the text layer, or by OCR where that shows no scores."""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LTChar, LTContainer, LTImage, LTItem
from pdfminer.pdfinterp import PDFGraphicState, PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.utils import apply_matrix_pt
from pdfplumber.utils.text import WordExtractor

from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, HEADINGS
from aqa_pipeline.annotation.books.pdf.words import (
    Box,
    Page,
    Word,
    box_around,
    lines_of,
    mark_rules,
    phrases_of,
    pieces,
    turned,
)
from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import check_size

Glyph = dict[str, Any]  # as pdfplumber's word finder takes it

_DECIMALS = re.compile(r"\d[.,]\d")
_SCORE = re.compile(r"(?<![\d.])\d{1,2}[.,]\d{2,4}(?![\d.])")
_EAST_ASIAN = re.compile("[\u3040-\u9fff\uac00-\ud7a3]")  # PDFium may drop the digits of such a font, if not embedded
_MOST_WORDS_ON_A_PICTURE = 60  # in its text layer
_NEIGHBOURS = 20  # pages around a range within which its table may begin or end
_THICKEST_RULE_POINTS = 2.5

_FINDER = WordExtractor(use_text_flow=True, x_tolerance_ratio=0.14, y_tolerance=1.5)
_PRIVATE = range(0xE000, 0xF900)
# Minus signs of all kinds; and symbol fonts keep ASCII in the private-use area.
_PLAIN = dict.fromkeys(map(ord, "\u00ad\u2010\u2011\u2212\u2013"), "-") | {0xF000 + c: chr(c) for c in range(32, 127)}
_UNREADABLE = re.compile(r"\(cid:\d+\)|[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_UNKNOWN = "\ufffd"
_BOLD = re.compile("bold|black|heavy|demi", re.IGNORECASE)
# A space within a Japanese or Chinese name is as wide as the gap between two columns, so it must not part words.
_SPACED_IDEOGRAPHS = re.compile("[\u3040-\u9fff]{2}")
_WIDE_SPACE = "\u2423"

# It warns of each odd font and colour, none of which a user can mend.
logging.getLogger("pdfminer").setLevel(logging.ERROR)
_END_BYTES = 4096  # how far from a file's ends its first and last marks may stand
_LONGEST_SIDE_PIXELS = 4000


def read_pages(path: Path, document: pdfium.PdfDocument, wanted: Collection[int]) -> Iterator[Page]:
    """The pages that may hold the scores of those `wanted`, or their titles and legends."""
    numbers, layer = _pages_to_read(document, wanted), _TextLayer()
    for number, source in enumerate(_parsed_pages(path), 1):
        if number not in numbers:
            continue
        with closing(document[number - 1]) as shown:
            try:
                words, is_picture = layer.read(source, shown.get_bbox())
            except Exception as error:  # pdfminer meets a damaged page with any of Python's own
                raise _damaged(path, error) from error
            scored = {round(word.y) for word in words if word.decimals > 1}
            garbled = [word for word in words if word.garbled and any(abs(word.y - y) < 2 * word.size for y in scored)]
            if number in wanted and (is_picture or garbled):
                from aqa_pipeline.annotation.books.pdf import scans  # most books need no OCR

                if is_picture:
                    words = scans.scanned_words(shown, words) or words
                else:
                    scans.spell_out(shown, garbled)
        yield Page(number, lines_of(words, number), is_picture)


def _parsed_pages(path: Path) -> Iterator[PDFPage]:
    with path.open("rb") as file:
        try:
            yield from PDFPage.get_pages(file)
        except Exception as error:
            raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> AqaError:
    return AqaError(f"{path}: the PDF is damaged ({error}). Download it again, or print it to a new PDF.")


def _pages_to_read(document: pdfium.PdfDocument, wanted: Collection[int]) -> set[int]:
    """Entry lists and juries fill much of a long book. PDFium tells them in a tenth of pdfminer's time."""
    near = {page + step for page in wanted for step in range(-_NEIGHBOURS, _NEIGHBOURS + 1)}
    pages = set()
    for number in near.intersection(range(1, len(document) + 1)):
        with closing(document[number - 1]) as page:
            text = page.get_textpage().get_text_bounded()
        if len(_DECIMALS.findall(text)) > 1 or _SCORE.search(text) or _EAST_ASIAN.search(text):
            pages |= {number - 1, number, number + 1, number + 2}  # a title before it, a legend after
        elif len(text.split()) <= _MOST_WORDS_ON_A_PICTURE or len(_UNREADABLE.findall(text)) > 10:
            pages |= {number - 1, number, number + 1}
    return pages


class _TextLayer(PDFPageAggregator):
    """Reads the pages of one book in order, since a later page may lack some of the ten digits."""

    def __init__(self) -> None:
        super().__init__(PDFResourceManager())
        self._letters = dict(_PLAIN)
        self._strokes: list[Box] = []  # straight and thin, measured from the page's foot
        self._shapes = 0

    def read(self, page: PDFPage, visible: Box) -> tuple[list[Word], bool]:
        """The words that a viewer shows, and whether the page may show scores that they lack."""
        page.mediabox, self._strokes, self._shapes = visible, [], 0
        PDFPageInterpreter(self.rsrcmgr, self).process_page(page)
        layout = self.get_result()
        items = list(_drawn_items(layout))
        by_turns: list[list[LTChar]] = [[], [], [], []]
        for item in (item for item in items if isinstance(item, LTChar)):
            if 0 < item.x0 + item.x1 < 2 * layout.x1 and 0 < item.y0 + item.y1 < 2 * layout.y1:
                by_turns[_quarter_turns(item)].append(item)
        turns = max(range(4), key=lambda turns: len(by_turns[turns]))
        words, *across = (self._words_of(by_turns[(turns + step) % 4], layout.y1) for step in (0, 1, 3))
        strokes = (turned((x0, layout.y1 - y1, x1, layout.y1 - y0), turns) for x0, y0, x1, y1 in self._strokes)
        mark_rules(words, [(top, left, right) for left, top, right, bottom in strokes if right - left > bottom - top])
        words += [heading for upright in across for heading in _upright_headings(upright, turns)]
        if len(words) > _MOST_WORDS_ON_A_PICTURE or sum(word.decimals > 1 for word in words) > 2:
            return words, False
        # In an image, as outlines, or in a font without letters.
        pictured = sum(item.width * item.height for item in items if isinstance(item, LTImage))
        shapes = self._shapes + sum(not (words and isinstance(item, LTChar)) for item in items)
        return words, pictured > 0.2 * layout.width * layout.height or shapes > 300

    def paint_path(self, gstate: PDFGraphicState, stroke: bool, fill: bool, evenodd: bool, path: Sequence[Any]) -> None:
        """Keep only what may be a table's rule: a straight stroke, or a filled sliver."""
        shapes: list[list[tuple[float, float]]] = []
        for operator, *operands in path:
            if operator == "m":
                shapes.append([])
            if operands and shapes:
                shapes[-1].append(apply_matrix_pt(self.ctm, (operands[-2], operands[-1])))
        self._shapes += len(shapes)
        for points in shapes:
            for part in zip(points, points[1:] + points[:1], strict=True) if stroke else [points]:
                xs, ys = zip(*part, strict=True)
                thickness, length = sorted((max(xs) - min(xs), max(ys) - min(ys)))
                if thickness < _THICKEST_RULE_POINTS < length / 3:
                    self._strokes.append((min(xs), min(ys), max(xs), max(ys)))

    def _words_of(self, chars: list[LTChar], height: float) -> list[Word]:
        self._learn_digits({ord(letter) for char in chars for letter in char.get_text()})
        glyphs = _struck_once(self._glyph(char, height) for char in chars)
        unknown = Counter(glyph["font"] for glyph in glyphs if glyph["text"] == _UNKNOWN)
        if unknown.total() > 0.2 * len(glyphs):
            return []
        # What such a font does seem to spell is chance.
        unmapped = {font for font in unknown if unknown[font] > 0.2 * sum(glyph["font"] == font for glyph in glyphs)}
        for before, glyph, after in zip(glyphs, glyphs[1:], glyphs[2:], strict=False):
            if glyph["text"] == "\u3000" and _SPACED_IDEOGRAPHS.fullmatch(before["text"] + after["text"]):
                glyph["text"] = _WIDE_SPACE
        return [word for run in _FINDER.iter_chars_to_words(glyphs, "ltr") for word in _words_in(run, unmapped)]

    def _learn_digits(self, codes: set[int]) -> None:
        """A font's tabular digits are a run of exactly ten private-use code points."""
        for zero in codes:
            if zero in _PRIVATE and {zero + step for step in range(-1, 11)} - codes == {zero - 1, zero + 10}:
                self._letters |= {zero + digit: str(digit) for digit in range(10)}

    def _glyph(self, char: LTChar, height: float) -> Glyph:
        text = char.get_text()
        if not (len(text) == 1 and " " <= text <= "~"):
            text = _UNREADABLE.sub(_UNKNOWN, text.translate(self._letters))
        box, turns = (char.x0, height - char.y1, char.x1, height - char.y0), _quarter_turns(char)
        start, top, end, bottom = turned(box, turns)
        baseline, size = turned((char.matrix[4], height - char.matrix[5]) * 2, turns)[1], bottom - top
        place = {"x0": start, "x1": end, "top": baseline - 0.8 * size, "bottom": baseline + 0.2 * size}
        return {"text": text, "size": size, "upright": True, "box": box, "font": str(char.fontname), **place}


def _drawn_items(item: LTItem) -> Iterator[LTItem]:
    if isinstance(item, LTContainer):
        for child in item:
            yield from _drawn_items(child)
    else:
        yield item


def _quarter_turns(char: LTChar) -> int:
    return round(math.atan2(char.matrix[1], char.matrix[0]) / (math.pi / 2)) % 4


def _struck_once(glyphs: Iterable[Glyph]) -> list[Glyph]:
    kept: list[Glyph] = []
    for glyph in glyphs:
        twins = (last for last in kept[-1:] if last["text"] == glyph["text"])
        moved = [abs(last["x0"] - glyph["x0"]) + abs(last["top"] - glyph["top"]) for last in twins]
        if glyph["size"] > 0 and min(moved, default=math.inf) >= 0.15 * glyph["size"]:
            kept.append(glyph)
    return kept


def _words_in(run: list[Glyph], unmapped: set[str]) -> Iterator[Word]:
    glyphs = [glyph for glyph in run for _ in glyph["text"]]
    text = re.sub(rf"(?<=\d){_UNKNOWN}(?=\d)", ".", "".join(glyph["text"] for glyph in run))
    for start, end in pieces(text):
        first, last, piece = glyphs[start], glyphs[end - 1], text[start:end]
        # One unknown glyph by itself is an icon or a bullet, and among digits a space.
        garbled = len(piece) > 1 and (_UNKNOWN in piece or first["font"] in unmapped) and not re.search(r"\d", piece)
        plain = unicodedata.normalize("NFKC", piece.replace(_UNKNOWN, "").replace(_WIDE_SPACE, " ")).strip()
        if plain or garbled:
            y, box = (first["top"] + first["bottom"]) / 2, box_around((first["box"], last["box"]))
            bold = bool(_BOLD.search(first["font"]))
            yield Word(plain or _UNKNOWN, first["x0"], last["x1"], y, first["size"], box, bold, garbled)


def _upright_headings(words: list[Word], page_turns: int) -> Iterator[Word]:
    """Spreadsheets set them over narrow columns. Other text that runs across the page's is a margin's or a stamp's."""
    phrases = [phrase for line in lines_of(words, 0) for phrase in phrases_of(line.words)]
    placed = [(turned(box_around(word.box for word in phrase), page_turns), phrase) for phrase in phrases]
    rows: list[list[tuple[Box, list[Word]]]] = []
    for box, phrase in sorted(placed, key=lambda each: each[0][1]):
        if not rows or box[1] > max(other[3] for other, _ in rows[-1]):
            rows.append([])
        rows[-1].append((box, phrase))
    for row in rows:
        if len(row) > 2 and sum(bool(HEADINGS.terms(phrase) or APPARATUS.terms(phrase)) for _, phrase in row) > 1:
            foot = max(box[3] for box, _ in row)
            for (left, _, right, _), phrase in row:
                text, size = " ".join(word.text for word in phrase), phrase[0].size
                yield Word(text, left, right, foot - 0.3 * size, size, box_around(word.box for word in phrase))


@contextmanager
def open_pdf(path: Path) -> Iterator[pdfium.PdfDocument]:
    check_size(path, limits.BOOK_BYTES)
    _check_ends(path)
    try:
        with closing(pdfium.PdfDocument(path)) as document:
            if len(document) > limits.BOOK_PAGES:
                raise AqaError(f"{path}: past the limit of {limits.BOOK_PAGES:,} pages. Split it into smaller files.")
            yield document
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise AqaError(f"{path}: the PDF is encrypted. Save a copy without a password.") from error
        raise AqaError(f"{path}: the PDF is damaged ({error}). Download it again.") from error


def bounded_scale(page: pdfium.PdfPage, pixels_per_point: float) -> float:
    """The scale to draw a page at: a poster must not fill the memory."""
    return min(pixels_per_point, _LONGEST_SIDE_PIXELS / max(page.get_size()))


def _check_ends(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        end = file.read()
    if b"%PDF-" not in start:
        raise AqaError(f"{path}: not a PDF; it may be empty, or a web page under a PDF's name. Download it again.")
    if b"%%EOF" not in end:
        raise AqaError(f"{path}: the PDF is cut off before its end. Download it again.")
