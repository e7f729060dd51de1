"""From a PDF's pages to words, and back to the printed line."""

import math

import numpy as np
import pypdfium2 as pdfium
import pytest
from reportlab.pdfgen.canvas import Canvas

from aqa_pipeline.annotation.books.pdf.reader import read_lines
from aqa_pipeline.annotation.books.pdf.scans import straightened_words
from aqa_pipeline.annotation.books.pdf.words import Word, lines_of, pieces
from aqa_pipeline.annotation.ocr.engines import outline_of
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.pipeline.server.media import line_image
from tests.annotation.books.made_books import FLOOR_FINAL, brief, rows_of, write_book


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Academy12.600", "Academy 12.600"),
        ("5.80014.233", "5.800 14.233"),
        ("8.433-0.1", "8.433 -0.1"),
        ("5.2/9.100", "5.2 / 9.100"),
        ("238FRASCA", "238 FRASCA"),
        ("25.11.2017", "25.11.2017"),
        ("3T", "3T"),
    ],
)
def test_cells_that_run_together(text, words):
    assert " ".join(text[start:end] for start, end in pieces(text)) == words


@pytest.mark.parametrize(
    ("text", "value"), [("8,633", 8.633), ("-0.1", -0.1), ("13.225*", 13.225), (".3", 0.3), ("2017", None)]
)
def test_numbers(text, value):
    assert Word(text, 0, 1, 0, 1, (0, 0, 1, 1)).value == value


def test_bold_that_is_printed_twice(tmp_path, monkeypatch):
    draw = Canvas.drawString
    monkeypatch.setattr(Canvas, "drawString", lambda self, x, y, text: [draw(self, x + dx, y, text) for dx in (0, 0.3)])
    assert brief(rows_of(write_book(tmp_path / "book.pdf", FLOOR_FINAL)))[0] == "ALDER Ana FX 5.9 8.266 14.166 verified"


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_turned_and_cropped_page_is_read_and_its_box_holds_the_line(tmp_path, rotation):
    document = pdfium.PdfDocument(write_book(tmp_path / "plain.pdf", FLOOR_FINAL))
    document[0].set_rotation(rotation)
    document[0].set_cropbox(20, 300, 700, 590)
    document.save(tmp_path / "book.pdf")
    row, plain = (rows_of(tmp_path / name)[1] for name in ("book.pdf", "plain.pdf"))
    assert brief([row]) == brief([plain])
    ink, plain_ink = (
        255 - np.asarray(line_image(tmp_path / name, 1, each.box).convert("L"), float)
        for name, each in (("book.pdf", row), ("plain.pdf", plain))
    )
    assert ink.sum() == pytest.approx(plain_ink.sum(), rel=0.1)
    assert min(ink.shape) < 50 < 500 < max(ink.shape)


def test_a_box_that_is_not_one(tmp_path):
    with pytest.raises(AqaError, match="has no box"):
        line_image(write_book(tmp_path / "book.pdf", FLOOR_FINAL), 1, "")


def scanned(page, degrees=0, bibs_at=60):
    """The rows of a page whose cells OCR has found."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    texts, outlines = [], []
    for row, line in enumerate(page.strip().splitlines()):
        for left, cell in zip((20, bibs_at, 100, 260, 330, 400, 470, 540), line.split("|"), strict=False):
            if text := cell.strip():
                texts.append(text)
                outline = outline_of(left, 16 * row, left + 6 * len(text), 16 * row + 12)
                outlines.append(outline @ [[cos, sin], [-sin, cos]])
    return read_lines(lines_of(straightened_words(outlines, texts), 1), [1], [], lambda *place: []).rows


@pytest.mark.parametrize("degrees", [-2.5, 1])
def test_a_skewed_scan_is_straightened(degrees):
    assert brief(scanned(FLOOR_FINAL.replace("8.000", "8.O00"), degrees), "bib e status") == [
        "311 8.266 verified",
        "391 7.833 verified",
        "393 7.866 verified",
        "082 8.0 verified",
    ]


def test_ocr_that_loses_the_space_between_rank_and_bib():
    rows = scanned(FLOOR_FINAL.replace("3    | 393", "3393 |").replace("Rank", "Pl"), bibs_at=30)
    assert [row.bib for row in rows] == ["311", "391", "393", "082"]


def test_a_scan_on_its_side_goes_through_ocr(tmp_path):
    page = pdfium.PdfDocument(write_book(tmp_path / "text.pdf", FLOOR_FINAL, size=14))[0]
    page.render(scale=2).to_pil().rotate(91, expand=True, fillcolor="white").save(tmp_path / "scan.pdf", resolution=144)
    rows = rows_of(tmp_path / "scan.pdf")
    assert brief(rows) == brief(rows_of(tmp_path / "text.pdf"))
    assert {row.note for row in rows} == {"read by OCR"}
