"""The OCR engines by name."""

from collections.abc import Callable
from functools import cache

from aqa_pipeline.annotation.ocr.contract import OcrEngine
from aqa_pipeline.annotation.ocr.easy import EasyOcr
from aqa_pipeline.annotation.ocr.rapid import RapidOcr
from aqa_pipeline.base.errors import AqaError, suggest

ENGINES: dict[str, Callable[[], OcrEngine]] = {"rapidocr": RapidOcr, "easyocr": EasyOcr}


@cache
def load_ocr(name: str = "rapidocr") -> OcrEngine:
    """An engine, loaded once in each process."""
    if name not in ENGINES:
        raise AqaError(f"'{name}' is not an OCR engine. {suggest(name, ENGINES)}")
    return ENGINES[name]()
