"""The words of a PDF page's text layer, read with pdfplumber."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from pdfminer.layout import LTChar, LTContainer, LTItem
from pdfplumber.page import Page
from pdfplumber.utils.text import WordExtractor

from aqa_pipeline.annotation.books.pdf.upright import upright_headings
from aqa_pipeline.annotation.books.pdf.words import Word, box_around, pieces, turned

Glyph = dict[str, Any]  # as pdfplumber's word finder takes it

_FINDER = WordExtractor(use_text_flow=True, x_tolerance_ratio=0.14, y_tolerance=1.5)
_PRIVATE = range(0xE000, 0xF900)
# Minus signs of all kinds; and symbol fonts keep ASCII in the private-use area.
_PLAIN = dict.fromkeys(map(ord, "\u00ad\u2010\u2011\u2212\u2013"), "-") | {0xF000 + c: chr(c) for c in range(32, 127)}
_UNREADABLE = re.compile(r"\(cid:\d+\)|[\x00-\x08\ue000-\uf8ff\ufffd]")
_UNKNOWN = "\ufffd"
# A space within a Japanese or Chinese name is as wide as the gap between two columns, so it must not part words.
_SPACED_IDEOGRAPHS = re.compile("[\u3040-\u9fff]{2}")
_WIDE_SPACE = "\u2423"


class TextLayer:
    """Reads the pages of one book in order, since a later page may lack some of the ten digits."""

    def __init__(self) -> None:
        self._letters = dict(_PLAIN)

    def words(self, page: Page) -> list[Word]:
        """The words that run in the page's main direction, and upright headings; none if fonts cannot be decoded."""
        by_turns: list[list[LTChar]] = [[], [], [], []]
        for item in drawn_items(page.layout):
            if isinstance(item, LTChar):
                by_turns[_quarter_turns(item)].append(item)
        turns, origin = max(range(4), key=lambda turns: len(by_turns[turns])), _visible_corner(page)
        words, *across = (self._words_of(by_turns[(turns + step) % 4], origin) for step in (0, 1, 3))
        return words + [heading for upright in across for heading in upright_headings(upright, turns)]

    def _words_of(self, chars: list[LTChar], origin: tuple[float, float]) -> list[Word]:
        self._learn_digits({ord(letter) for char in chars for letter in char.get_text()})
        glyphs = _struck_once(self._glyph(char, origin) for char in chars)
        if sum(glyph["text"] == _UNKNOWN for glyph in glyphs) > 0.2 * len(glyphs):
            return []
        for before, glyph, after in zip(glyphs, glyphs[1:], glyphs[2:], strict=False):
            if glyph["text"] == "\u3000" and _SPACED_IDEOGRAPHS.fullmatch(before["text"] + after["text"]):
                glyph["text"] = _WIDE_SPACE
        return [word for run in _FINDER.iter_chars_to_words(glyphs, "ltr") for word in _words_in(run)]

    def _learn_digits(self, codes: set[int]) -> None:
        """A font's tabular digits are a run of exactly ten private-use code points."""
        for zero in codes:
            if zero in _PRIVATE and {zero + step for step in range(-1, 11)} - codes == {zero - 1, zero + 10}:
                self._letters |= {zero + digit: str(digit) for digit in range(10)}

    def _glyph(self, char: LTChar, origin: tuple[float, float]) -> Glyph:
        text = char.get_text()
        if not (len(text) == 1 and " " <= text <= "~"):
            text = _UNREADABLE.sub(_UNKNOWN, text.translate(self._letters))
        x, y = origin
        box, turns = (char.x0 - x, y - char.y1, char.x1 - x, y - char.y0), _quarter_turns(char)
        start, top, end, bottom = turned(box, turns)
        baseline, size = turned((char.matrix[4] - x, y - char.matrix[5]) * 2, turns)[1], bottom - top
        place = {"x0": start, "x1": end, "top": baseline - 0.8 * size, "bottom": baseline + 0.2 * size}
        return {"text": text, "size": size, "upright": True, "box": box, **place}


def drawn_items(item: LTItem) -> Iterator[LTItem]:
    """Taken from the layout, since pdfplumber's own `chars` cost as much again as parsing the page."""
    if isinstance(item, LTContainer):
        for child in item:
            yield from drawn_items(child)
    else:
        yield item


def _visible_corner(page: Page) -> tuple[float, float]:
    """pdfminer measures from the media box's lower left corner, a viewer from the crop box's upper left."""
    media, crop = page.page_obj.mediabox, page.page_obj.cropbox
    margins = [crop[0] - media[0], media[3] - crop[3], media[2] - crop[2], crop[1] - media[1]]  # clockwise from left
    left, top = (max(0, margins[(side - page.rotation // 90) % 4]) for side in (0, 1))
    return left, page.height - top


def _quarter_turns(char: LTChar) -> int:
    return round(math.atan2(char.matrix[1], char.matrix[0]) / (math.pi / 2)) % 4


def _struck_once(glyphs: Iterable[Glyph]) -> list[Glyph]:
    kept: list[Glyph] = []
    for glyph in glyphs:
        last = kept[-1] if kept else None
        if glyph["size"] > 0 and not (
            last
            and last["text"] == glyph["text"]
            and abs(last["x0"] - glyph["x0"]) + abs(last["top"] - glyph["top"]) < 0.15 * glyph["size"]
        ):
            kept.append(glyph)
    return kept


def _words_in(run: list[Glyph]) -> Iterator[Word]:
    glyphs = [glyph for glyph in run for _ in glyph["text"]]
    text = re.sub(rf"(?<=\d){_UNKNOWN}(?=\d)", ".", "".join(glyph["text"] for glyph in run))
    for start, end in pieces(text):
        first, last = glyphs[start], glyphs[end - 1]
        if plain := unicodedata.normalize(
            "NFKC", text[start:end].replace(_UNKNOWN, "").replace(_WIDE_SPACE, " ")
        ).strip():
            y = (first["top"] + first["bottom"]) / 2
            yield Word(plain, first["x0"], last["x1"], y, first["size"], box_around((first["box"], last["box"])))
