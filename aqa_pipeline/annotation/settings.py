"""The manifest's `align` section."""

from aqa_pipeline.base.fields import Settings


class AlignSettings(Settings):
    ocr: str = "rapidocr"
    bib_weights: str | None = None
