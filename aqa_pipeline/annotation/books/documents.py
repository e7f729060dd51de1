"""Opening a PDF, with a clear error for one that cannot be read."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pypdfium2 as pdfium

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import check_size

_END_BYTES = 4096  # how far from a file's ends its first and last marks may stand
_LONGEST_SIDE_PIXELS = 4000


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
