"""Reading a PDF result book with the reader for its sport, and drawing how it was read."""

import io
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import pypdfium2 as pdfium
from PIL import ImageDraw, ImageFont

from aqa_pipeline.annotation.books.pdf.diving import holds_dives, read_diving
from aqa_pipeline.annotation.books.pdf.gymnastics import Findings, read_gymnastics
from aqa_pipeline.annotation.books.pdf.icons import Icons
from aqa_pipeline.annotation.books.pdf.pages import bounded_scale, open_pdf, read_pages
from aqa_pipeline.annotation.books.pdf.skating import holds_protocols, read_skating
from aqa_pipeline.annotation.books.pdf.words import Box, Line, Page, Word, box_around
from aqa_pipeline.annotation.books.reading import Reading
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import write_bytes

log = logging.getLogger(__name__)

_COLOURS = {
    "title": "#8e44ad",
    "headings": "#7f8c8d",
    "name": "#0060df",
    "D": "#e67e22",
    "E": "#00a3a3",
    "penalty, bonus": "#d81b9a",
    "verified": "#1a8f1a",
    "partial": "#b59b00",
    "mismatch": "#e00000",
    "no_score": "#555555",
}


def read_pdf(
    path: Path, ranges: Sequence[range] = (), sport: str = "", icons: Mapping[str, str] = {}
) -> Iterator[float | Reading]:
    """Yield the share done after each page, then the reading. `icons` gives the apparatus of icons, by their names.

    Text outside `ranges` is read too, since it may hold the legend or the title, but gives no rows.
    """
    with open_pdf(path) as document:
        pages, wanted = [], _wanted_pages(path, ranges, len(document))
        for page in read_pages(path, document, wanted):
            pages.append(page)
            yield page.number / (len(document) + 1)
        reading = reading_of(pages, wanted, document, sport, icons)
    log.info("%s: %d rows from %d pages", path, len(reading.rows), len(pages))
    yield reading


def reading_of(
    pages: Sequence[Page],
    wanted: Collection[int],
    document: pdfium.PdfDocument,
    sport: str = "",
    icons: Mapping[str, str] = {},
) -> Reading:
    """What the pages hold. `document` is looked at for icons."""
    finder = Icons(document, pages, icons)
    found = _findings(pages, finder, sport)
    scanned = {page.number for page in pages if page.scanned}
    return Reading(
        rows=[row.noted("read by OCR") if row.page in scanned else row for row in found.rows if row.page in wanted],
        unread_pages=sorted(page for page in found.unread_pages if page in wanted),
        other_sports={name: held for name, on in found.other_sports.items() if (held := sorted(on & {*wanted}))},
        unknown_icons=finder.pictures(icon for icon in found.unknown_icons if icon.page in wanted),
    )


def draw_pdf(
    path: Path, folder: Path, ranges: Sequence[range] = (), sport: str = "", icons: Mapping[str, str] = {}
) -> list[Path]:
    """Draw each page that holds scores with what was read on it, as `folder`/NAME-PAGE.png."""
    written = []
    with open_pdf(path) as document:
        wanted = _wanted_pages(path, ranges, len(document))
        pages = list(read_pages(path, document, wanted))
        found = _findings(pages, Icons(document, pages, icons), sport)
        for number in sorted(wanted):
            if (marks := list(_marks_on(number, found))) or number in found.unread_pages:
                written.append(folder / f"{path.stem}-{number}.png")
                with closing(document[number - 1]) as page:
                    write_bytes(written[-1], _drawn(page, marks))
    return written


def _findings(pages: Sequence[Page], icons: Icons, sport: str) -> Findings:
    for name, read, holds in (("diving", read_diving, holds_dives), ("skating", read_skating, holds_protocols)):
        if sport in ("", name) and ((rows := read(pages)) or sport):
            held = {page.number for page in pages if holds(page)}
            return Findings(rows, unread_pages=held - {row.page for row in rows})
    return read_gymnastics(pages, icons, sport)


def _wanted_pages(path: Path, ranges: Sequence[range], count: int) -> set[int]:
    if past := [span.start for span in ranges if span.start > count]:
        raise AqaError(f"{path}: there is no page {past[0]}; the last is {count}. Change the page range.")
    return {page for page in range(1, count + 1) if not ranges or any(page in span for span in ranges)}


def _marks_on(page: int, found: Findings) -> Iterator[tuple[str, Box, str]]:
    """Each one's kind, place and caption."""

    def around(kind: str, words: Sequence[Word | None], caption: str = "") -> Iterator[tuple[str, Box, str]]:
        if boxes := [word.box for word in words if word]:
            yield kind, box_around(boxes), caption

    def words_on(lines: list[Line]) -> list[Word]:
        return [word for line in lines if line.page == page for word in line.words]

    for part in (part for table in found.tables for part in table.parts if part.panel.page == page):
        title = part.title
        said = (*title.sports, title.discipline, title.age_group, title.event, title.round, title.apparatus)
        yield from around(
            "title", words_on(part.panel.title), " ".join(filter(None, said)) + " (no routines)" * title.no_routines
        )
        yield from around("headings", words_on(part.panel.header))
        for term in part.headings.terms + part.headings.apparatus:
            yield from around("headings", term.words if part.panel.own_header else (), term.meaning)
        for row in part.rows:
            yield from around("name", [word for fields in row.lines for word in fields.name])
        for cell in part.cells:
            for kind, words in (("D", [cell.d]), ("E", [cell.e]), ("penalty, bonus", [*cell.penalties, cell.bonus])):
                yield from around(kind, words)
    for score in (row for row in found.rows if row.page == page):
        left, top, right, bottom = map(float, (score.cell_box or score.box).split())
        attempt = score.attempt or (score.hint and score.hint.attempt) or ""
        caption = f"{score.athlete[:12]} {score.likely_apparatus or '?'} {attempt}"
        yield score.status, (left - 1, top - 1, right + 1, bottom + 1), caption


def _drawn(page: pdfium.PdfPage, marks: list[tuple[str, Box, str]]) -> bytes:
    scale = bounded_scale(page, 3)
    picture = page.render(scale=scale).to_pil().convert("RGB").point(lambda level: 90 + level * 165 // 255)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(max(4, 4 * scale))
    for kind, box, caption in marks:
        left, top, right, bottom = (scale * edge for edge in box)
        pen.rectangle((left, top, right, bottom), outline=_COLOURS[kind], width=2)
        pen.text((left, top), caption, _COLOURS[kind], font, "ld", stroke_width=2, stroke_fill="white")
    for place, (kind, colour) in enumerate(_COLOURS.items()):
        pen.text((scale * (4 + 32 * place), scale), kind, colour, font, stroke_width=2, stroke_fill="white")
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
