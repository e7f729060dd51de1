"""A score's line as it is printed."""

from pathlib import Path

from PIL.Image import Image

from aqa_pipeline.annotation.books.documents import bounded_scale, open_pdf
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike

_MARGIN_POINTS = 4
_PIXELS_PER_POINT = 2.5


def line_image(pdf_path: PathLike, page: int, box: str) -> Image:
    """The part of a page that a score's `page` and `box` name, as an RGB image."""
    with open_pdf(Path(pdf_path)) as document:
        try:
            left, top, right, bottom = map(float, box.split())
            sheet = document[page - 1]
            width, height = sheet.get_size()
            margins = (left, height - bottom, width - right, top)
            crop = tuple(max(0.0, margin - _MARGIN_POINTS) for margin in margins)
            return sheet.render(scale=bounded_scale(sheet, _PIXELS_PER_POINT), crop=crop).to_pil().convert("RGB")
        except ValueError as error:
            raise AqaError(f"{pdf_path}: page {page} has no box '{box}'. Run parse-results again.") from error
