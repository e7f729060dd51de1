"""Result books drawn from text: a line with '|' is a table's row, any other a title."""

from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from aqa_pipeline.annotation.books.merging import merge_book
from aqa_pipeline.annotation.books.sources import BookTask, read_book

_SHARE_BEFORE = {"left": 0, "centre": 0.5, "right": 1}
_ICONS = {  # lines: width, and the two ends
    "BB": [(2.2, 4, 16, 20, 16), (1.4, 7, 16, 5.5, 8), (1.4, 17, 16, 18.5, 8)],
    "VT": [(2.6, 7, 19, 20, 19), (2.4, 7, 19, 4, 15), (3.4, 13, 18, 13, 6), (1.8, 5.5, 4.5, 20, 4.5)],
    "star": [(2, 4, 4, 20, 20), (2, 4, 20, 20, 4), (2, 12, 3, 12, 21)],
}
FLOOR_FINAL = """
    Women's Floor Exercise Final
    Rank | Bib | Name        | NOC | D     | E     | Pen. | Total
    1    | 311 | ALDER Ana   | BRA | 5.900 | 8.266 |      | 14.166
    2    | 391 | BIRCH Bea   | USA | 6.900 | 7.833 | -0.6 | 14.133
    3    | 393 | CEDAR Cleo  | USA | 5.900 | 7.866 |      | 13.766
    4    | 082 | DAMSON Dora | FIN | 5.800 | 8.000 | -0.1 | 13.700
"""


UNTITLED = FLOOR_FINAL.split("Final", 1)[1]
OTHER_SCORES = (
    UNTITLED.replace("| 7.8", "| 6.8").replace("| 8.", "| 7.").replace("13.7", "12.7").replace("14.1", "13.1")
)
ONE_CHANGED = FLOOR_FINAL.replace("5.900 | 7.866 |      | 13.766", "5.800 | 7.866 |      | 13.666")


def write_book(path, *pages, align="left", font="Helvetica", size=9, gap=14, like="", **options):
    """A line that begins with '~' stands half a line down, and '@BB' is an icon. `like` only widens columns."""
    canvas = Canvas(str(path), pagesize=(842, 595), **options)
    for page in pages:
        canvas.setFont(font, size)
        lines = [line.strip() for line in page.strip().splitlines()]
        rows = [[cell.strip() for cell in line.lstrip("~").split("|")] for line in lines]
        sizing = rows + [[cell.strip() for cell in line.split("|")] for line in like.splitlines()]
        y = 570
        for line, cells in zip(lines, rows, strict=True):
            y -= 36 if "@" in line else size * (0.8 if line.startswith("~") else 1.6)
            x = 30
            for column, cell in enumerate(cells):
                alike = [row[column] for row in sizing if len(row) == len(cells) > 1]
                width = max((stringWidth(text, font, size) for text in alike), default=0)
                spare = max(0, width - stringWidth(cell, font, size))
                is_text = any(len(text) > 7 for text in alike) and align != "centre"
                if cell.startswith("@"):
                    draw_icon(canvas, cell[1:], x, y)
                else:
                    canvas.drawString(x + (0 if is_text else spare * _SHARE_BEFORE[align]), y, cell)
                x += width + gap
        canvas.showPage()
    canvas.save()
    return path


def draw_icon(canvas, name, x, y):
    canvas.setLineCap(1)
    if name != "blot":
        canvas.setLineWidth(0.6)
        canvas.roundRect(x, y, 24, 24, 2)
    if name in ("FX", "blot"):
        canvas.rect(x + 4, y + 4, 16, 16, fill=1)
    if name in ("HOOP", "BALL"):
        canvas.setLineWidth(1.5)
        canvas.circle(x + 12, y + 12, 8, fill=name == "BALL")
    for width, *ends in _ICONS.get(name, ()):
        canvas.setLineWidth(width)
        canvas.line(*(origin + end for origin, end in zip((x, y, x, y), ends, strict=True)))


def reading_of(path):
    *_, reading = read_book(BookTask(path))
    return reading


def rows_of(path):
    return merge_book(reading_of(path).rows)


def brief(rows, fields="athlete apparatus attempt d e penalty bonus total status"):
    """Each row as its filled fields between spaces."""
    return [" ".join(str(value) for name in fields.split() if (value := getattr(row, name))) for row in rows]
