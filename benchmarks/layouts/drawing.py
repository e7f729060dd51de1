"""Drawing a layout of layouts.toml as a PDF, in a random style."""

import random
import re
from dataclasses import dataclass
from pathlib import Path

from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont, stringWidth
from reportlab.pdfgen.canvas import Canvas

_MARGIN = 30
_FOOTER = "Printed 14.05.2023 18:42    Version 3.12    Page {}"

Cells = list[str]


@dataclass
class Sheet:
    """One table."""

    title: list[str]
    header: list[Cells]
    blocks: list[list[Cells]]  # a page break cuts none of them


class Printer:
    def __init__(self, path: Path, chance: random.Random, font: str) -> None:
        if font:
            registerFont(UnicodeCIDFont(font))  # needs no font file
        self._canvas = Canvas(str(path))
        self._font = font or chance.choice(("Helvetica", "Times-Roman", "Courier"))
        self._size = chance.randint(7, 10)
        self._gap = self._size * chance.uniform(0.9, 2.5)
        self._leading = self._size * chance.uniform(1.2, 1.8)
        self._numbers = chance.choice((0.5, 1, 1))  # the share of a column's spare width that is on the left
        self._headings = chance.choice((None, None, 0.5, 0))  # None: as the column
        self._repeats_header = chance.random() < 0.7
        self._height = chance.choice((595, 842))
        self._turned = chance.random() < 0.15
        self._width = self._y = self._left = self._step = 0.0

    def print(self, sheets: list[Sheet], flow: str) -> None:
        """`flow` puts later tables on a new `page`, `below` the last, `beside` it, or in two `columns`."""
        lines = [line for sheet in sheets for lines in (sheet.header, *sheet.blocks) for line in lines]
        self._columns = [self._column(lines, index) for index in range(max(map(len, lines)))]
        width = sum(width + self._gap for width, _ in self._columns) + self._gap
        self._width = max(595, 2 * _MARGIN + width * {"beside": len(sheets), "columns": 2}.get(flow, 1))
        if flow == "columns":
            self._step, self._height = width, 230 + len(lines) * self._leading / 2
        self._begin_page()
        for number, sheet in enumerate(sheets):
            if flow == "beside":
                self._y, self._left = self._height - _MARGIN, _MARGIN + number * width
            elif number and (flow == "page" or self._y < 150):
                self._turn_page()
            self._table(sheet)
        self._end_page()
        self._canvas.save()

    def _column(self, lines: list[Cells], index: int) -> tuple[float, float]:
        """Its width and alignment."""
        texts = [line[index] for line in lines if len(line) > index and line[index + 1 : index + 2] != [">"]]
        texts = [text for text in texts if text and text[0] not in "^>"]
        numeric = sum(bool(re.fullmatch(r"[-\d.,()/ =]+", text)) for text in texts) > len(texts) / 3
        return max(map(self._width_of, texts), default=0), self._numbers if numeric else 0

    def _table(self, sheet: Sheet) -> None:
        for text in sheet.title:
            self._y -= 1.8 * self._size
            self._canvas.setFont(self._font, 1.2 * self._size)
            self._canvas.drawString(self._left, self._y, text)
        self._y -= self._size
        self._lines(sheet.header, self._headings)
        for block in sheet.blocks:
            if self._y - self._leading * len(block) < 2 * _MARGIN:
                self._turn_page()
                self._lines(sheet.header if self._repeats_header else [], self._headings)
            self._lines(block, None)
        self._y -= self._leading

    def _lines(self, lines: list[Cells], share: float | None) -> None:
        self._canvas.setFont(self._font, self._size)
        for cells in lines:
            self._y -= max([self._leading, *(self._width_of(text) + 4 for text in cells if text.startswith("^"))])
            x = self._left
            for index, (text, (width, usual)) in enumerate(zip(cells, self._columns, strict=False)):
                spanned = next((n for n, later in enumerate([*cells[index + 1 :], ""]) if later != ">"), 0)
                room = width + sum(more + self._gap for more, _ in self._columns[index + 1 : index + 1 + spanned])
                place = usual if share is None else share
                if text.startswith("^"):
                    self._canvas.saveState()
                    self._canvas.rotate(90)
                    self._canvas.drawString(self._y, -(x + (room + self._size) / 2), text[1:])
                    self._canvas.restoreState()
                elif text != ">":
                    place = (0.5 if share != 0 else 0) if spanned and index > 1 else 0 if spanned else place
                    self._canvas.drawString(x + place * (room - self._width_of(text)), self._y, text)
                x += width + self._gap

    def _width_of(self, text: str) -> float:
        return stringWidth(text, self._font, self._size)

    def _begin_page(self) -> None:
        self._y, self._left = self._height - _MARGIN, _MARGIN
        self._canvas.setPageSize((self._height, self._width) if self._turned else (self._width, self._height))
        if self._turned:
            self._canvas.transform(0, 1, -1, 0, self._height, 0)

    def _turn_page(self) -> None:
        if self._step and self._left == _MARGIN:
            self._y, self._left = self._height - _MARGIN, _MARGIN + self._step
        else:
            self._end_page()
            self._begin_page()

    def _end_page(self) -> None:
        self._canvas.setFont(self._font, 7)
        self._canvas.drawString(_MARGIN, 20, _FOOTER.format(self._canvas.getPageNumber()))
        self._canvas.showPage()
