"""EasyOCR. It fetches its weights from its own releases once, into $EASYOCR_MODULE_PATH or ~/.EasyOCR."""

import warnings
from collections.abc import Sequence

import numpy as np

from aqa_pipeline.annotation.ocr.contract import OcrEngine, Text, outline_of
from aqa_pipeline.base.errors import AqaError, import_extra


class EasyOcr(OcrEngine):
    def __init__(self) -> None:
        easyocr = import_extra("easyocr", "easyocr")
        try:
            with warnings.catch_warnings(action="ignore"):  # torch's, about how EasyOCR calls it
                self._reader = easyocr.Reader(["en"], verbose=False)
        except OSError as error:
            raise AqaError(
                f"EasyOCR could not get its weights ({error}). Put craft_mlt_25k.pth and english_g2.pth in "
                "~/.EasyOCR/model, or use the default engine, rapidocr."
            ) from error

    def detect(self, image: np.ndarray) -> list[np.ndarray]:
        [level], [slanted] = self._reader.detect(np.ascontiguousarray(image), min_size=8, reformat=False)
        outlines = [outline_of(left, top, right, bottom) for left, right, top, bottom in level]
        return outlines + [np.array(corners, dtype=np.float32) for corners in slanted]

    def recognise(self, crops: Sequence[np.ndarray]) -> list[Text]:
        with warnings.catch_warnings(action="ignore"):
            found = [self._reader.recognize(np.ascontiguousarray(crop)) for crop in crops]
        return [Text(lines[0][1].strip(" _"), float(lines[0][2])) if lines else Text("", 0.0) for lines in found]
