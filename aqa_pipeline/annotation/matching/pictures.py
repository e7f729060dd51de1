"""Evidence for reviewers: a frame with what was read marked, and enlarged beneath it."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from aqa_pipeline.annotation.matching.footage import Frame
from aqa_pipeline.annotation.matching.regions import Area

_FRAME_SIZE = (512, 384)
_DETAIL_HEIGHT = 128


class Album:
    """The pictures of one clip, as JPEG by file name."""

    def __init__(self, stem: str) -> None:
        self._stem = stem
        self.pictures: dict[str, bytes] = {}

    def add(self, frame: Frame, area: Area | None = None) -> str:
        name = f"{self._stem}-{len(self.pictures)}.jpg"
        encoded = io.BytesIO()
        _draw(frame.pixels, area).save(encoded, "JPEG", quality=70)
        self.pictures[name] = encoded.getvalue()
        return name


def _draw(pixels: np.ndarray, area: Area | None) -> Image.Image:
    full = Image.fromarray(pixels)
    small = ImageOps.contain(full, _FRAME_SIZE, Image.Resampling.BILINEAR)
    if area is None:
        return small
    ImageDraw.Draw(small).rectangle([side * small.width / full.width for side in area], outline="yellow", width=2)
    detail = ImageOps.contain(full.crop(area), (small.width, _DETAIL_HEIGHT))
    sheet = Image.new("RGB", (small.width, small.height + detail.height))
    sheet.paste(small)
    sheet.paste(detail, ((small.width - detail.width) // 2, small.height))
    return sheet
