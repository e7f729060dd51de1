"""From a PDF's pages to words, and back to the printed line."""

import math

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from aqa_pipeline.annotation.books.pdf.reader import draw_pdf, reading_of
from aqa_pipeline.annotation.books.pdf.scans import straightened_words
from aqa_pipeline.annotation.books.pdf.words import Page, Word, lines_of, mark_rules, pieces
from aqa_pipeline.annotation.ocr.engines import outline_of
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
    ink, plain_ink = ink_in(tmp_path / "book.pdf", row.box), ink_in(tmp_path / "plain.pdf", plain.box)
    assert ink.sum() == pytest.approx(plain_ink.sum(), rel=0.1)
    assert min(ink.shape) < 50 < 500 < max(ink.shape)


def ink_in(book, box):
    left, top, right, bottom = (round(2.5 * float(edge)) for edge in box.split())
    return (
        255.0 - np.asarray(pdfium.PdfDocument(book)[0].render(scale=2.5).to_pil().convert("L"))[top:bottom, left:right]
    )


def test_what_is_cropped_off_the_page_is_not_read(tmp_path):
    document = pdfium.PdfDocument(write_book(tmp_path / "plain.pdf", FLOOR_FINAL))
    document[0].set_cropbox(0, 504, 842, 595)
    document.save(tmp_path / "book.pdf")
    assert brief(rows_of(tmp_path / "book.pdf"), "athlete") == ["ALDER Ana", "BIRCH Bea"]


@pytest.mark.parametrize("box", [b"/MediaBox [ 0 595 842 0 ]", b"/NoSuchBx [ 0 0 842 595 ]"])
def test_a_media_box_by_its_other_corners_or_none(tmp_path, box):
    book = write_book(tmp_path / "book.pdf", FLOOR_FINAL)
    plain = rows_of(book)
    book.write_bytes(book.read_bytes().replace(b"/MediaBox [ 0 0 842 595 ]", box))
    rows = rows_of(book)
    assert box in book.read_bytes() and brief(rows) == brief(plain)
    assert ink_in(book, rows[0].cell_box).mean() > 20


def test_a_surname_in_a_font_without_unicode_is_spelt_by_ocr_and_not_verified(tmp_path, monkeypatch):
    registerFont(TTFont("Unmapped", "VeraBd.ttf", asciiReadable=0))
    draw = Canvas.drawString

    def with_unmapped_surname(canvas, x, y, text):
        if text.endswith(" Bea"):
            canvas.setFont("Unmapped", 9)
            draw(canvas, x, y, "BIRCH")
            canvas.setFont("Helvetica", 9)
            x, text = x + 35, "Bea"
        draw(canvas, x, y, text)

    monkeypatch.setattr(Canvas, "drawString", with_unmapped_surname)
    book = write_book(tmp_path / "book.pdf", FLOOR_FINAL)
    book.write_bytes(book.read_bytes().replace(b"/ToUnicode", b"/NoUnicode"))
    assert brief(rows_of(book)[:2], "athlete status") == ["ALDER Ana verified", "BIRCH Bea partial"]


def scanned(page, degrees=0, bibs_at=60, rules=()):
    """The rows of a page whose cells OCR has found. `rules` are the lines that have one above them."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    texts, outlines = [], []
    for row, line in enumerate(page.strip().splitlines()):
        for left, cell in zip((20, bibs_at, 100, 260, 330, 400, 470, 540), line.split("|"), strict=False):
            if text := cell.strip():
                texts.append(text)
                outline = outline_of(left, 16 * row, left + 6 * len(text), 16 * row + 12)
                outlines.append(outline @ [[cos, sin], [-sin, cos]])
    words = straightened_words(outlines, texts)
    mark_rules(words, [(16 * row - 2, 0, 600) for row in rules])
    return reading_of([Page(1, lines_of(words, 1), True)], [1], None).rows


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


def test_a_row_whose_name_ocr_missed_does_not_slip_to_the_athlete_above():
    rows = scanned(FLOOR_FINAL.replace("3    | 393 | CEDAR Cleo  | USA", "| | |"))
    assert brief(rows, "athlete total status") == [
        "ALDER Ana 14.166 verified",
        "BIRCH Bea 14.133 verified",
        "DAMSON Dora 13.7 verified",
    ]


def test_in_a_scan_a_row_is_of_the_name_in_its_ruled_box():
    page = """
        Women's Vault Final
        Rank | | Name       | Vault | D   | E     | Score
             | |            | 1     |     |       |
             | | ALDER Ana  | 2     | 5.4 | 9.400 | 14.800
             | |            | 1     | 5.0 | 9.100 | 14.100
             | | BIRCH Bea  | 2     | 4.6 | 9.000 | 13.600
             | |            | 1     | 5.2 | 8.700 | 13.900
             | |            | 2     | 4.2 | 8.950 | 13.150
             | |            | 1     | 4.8 | 8.600 | 13.400
             | | CEDAR Cleo | 2     | 4.4 | 8.650 | 13.050
    """
    assert brief(scanned(page, rules=range(2, 11, 2)), "athlete total") == [
        "ALDER Ana 14.8",
        "BIRCH Bea 14.1",
        "BIRCH Bea 13.6",
        "CEDAR Cleo 13.4",
        "CEDAR Cleo 13.05",
    ]


def test_a_drawing_frames_each_routine_in_the_colour_of_its_status(tmp_path):
    book = write_book(tmp_path / "book.pdf", "Cover", FLOOR_FINAL.replace("13.766", "13.966"))
    assert draw_pdf(book, tmp_path / "drawn") == [tmp_path / "drawn" / "book-2.png"]
    picture = np.asarray(Image.open(tmp_path / "drawn" / "book-2.png"))
    for row in rows_of(book):
        left, top, _, bottom = (round(3 * float(edge)) for edge in row.cell_box.split())
        red = (picture[top:bottom, left - 5 : left] == (224, 0, 0)).all(axis=2).any()
        assert red == (row.status == "mismatch")
