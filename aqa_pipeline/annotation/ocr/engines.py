"""The OCR engines, and what each must do. Pictures are RGB, uint8, (height, width, 3)."""

import hashlib
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aqa_pipeline.base.errors import AqaError, import_extra, suggest


class Text(NamedTuple):
    text: str
    confidence: float


class OcrEngine(ABC):
    @abstractmethod
    def detect(self, image: np.ndarray) -> list[np.ndarray]:
        """The outline of each run of text: four (x, y) corners, clockwise from the top left.

        The picture is searched at its own size, so the caller chooses between detail and time.
        """

    @abstractmethod
    def recognise(self, crops: Sequence[np.ndarray]) -> list[Text]:
        """The text of each picture of one upright line; '' where there is none."""


def bounds(outline: np.ndarray) -> tuple[float, float, float, float]:
    (left, top), (right, bottom) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    return left, top, right, bottom


def outline_of(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], dtype=np.float32)


def cut_out(image: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """What lies inside an outline, straightened."""
    import cv2

    width, height = (max(2, round(float(np.linalg.norm(outline[corner] - outline[0])))) for corner in (1, 3))
    straighten = cv2.getPerspectiveTransform(outline.astype(np.float32), outline_of(0, 0, width, height))
    return cv2.warpPerspective(
        image, straighten, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


class RapidOcr(OcrEngine):
    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import rapidocr

        onnxruntime.disable_telemetry_events()
        models = Path(rapidocr.__file__).parent / "models"
        threads = os.environ.get("OMP_NUM_THREADS", "")
        self._engine = rapidocr.RapidOCR(
            params={
                "Global.log_level": "critical",
                "Global.use_preprocess_img": False,
                "Global.use_vertical_padding": False,
                # ONNX Runtime does not read OMP_NUM_THREADS itself.
                "EngineConfig.onnxruntime.intra_op_num_threads": int(threads) if threads.isdecimal() else -1,
                # Given a path, RapidOCR never downloads.
                "Det.model_path": _bundled(models, "det"),
                "Rec.model_path": _bundled(models, "rec"),
                "Det.limit_type": "max",
                "Det.limit_side_len": 4096,
                "Det.max_candidates": 10_000,  # the default of 1,000 drops the top of a dense page of scores
                # By default every crop is padded to 320 pixels, which triples the cost of a number.
                "Rec.rec_img_shape": [3, 48, 64],
                "Rec.rec_batch_num": 1,
            }
        )

    def detect(self, image: np.ndarray) -> list[np.ndarray]:
        if min(image.shape[:2]) <= 16:  # RapidOCR would round that side to nothing
            return []
        found = self._engine(_bgr(image), use_det=True, use_cls=False, use_rec=False)
        outlines = getattr(found, "boxes", None)
        return [] if outlines is None else list(outlines.astype(np.float32))

    def recognise(self, crops: Sequence[np.ndarray]) -> list[Text]:
        if not crops:
            return []
        found = self._engine.recognize_txt([_bgr(crop) for crop in crops])
        return [Text(text.strip(), float(score)) for text, score in zip(found.txts or (), found.scores, strict=True)]


def _bundled(models: Path, task: str) -> str:
    if not (paths := sorted(models.glob(f"*_{task}_*.onnx"))):
        raise AqaError(f"{models}: RapidOCR's models are missing. Run: pip install --force-reinstall rapidocr")
    return str(paths[-1])


def _bgr(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(image[..., ::-1])


class EasyOcr(OcrEngine):
    def __init__(self) -> None:
        easyocr = import_extra("easyocr", "easyocr")
        try:
            with warnings.catch_warnings(action="ignore"):  # torch's, about how EasyOCR calls it
                self._reader = easyocr.Reader(["en"], verbose=False)
        except Exception as error:  # a bad download raises anything from BadZipFile to AssertionError
            raise AqaError(
                f"EasyOCR could not get its weights ({type(error).__name__}: {error}). Put craft_mlt_25k.pth and "
                "english_g2.pth in ~/.EasyOCR/model, or use the default engine, rapidocr."
            ) from error

    def detect(self, image: np.ndarray) -> list[np.ndarray]:
        [level], [slanted] = self._reader.detect(np.ascontiguousarray(image), min_size=8, reformat=False)
        outlines = [outline_of(left, top, right, bottom) for left, right, top, bottom in level]
        return outlines + [np.array(corners, dtype=np.float32) for corners in slanted]

    def recognise(self, crops: Sequence[np.ndarray]) -> list[Text]:
        with warnings.catch_warnings(action="ignore"):
            found = [self._reader.recognize(np.ascontiguousarray(crop)) for crop in crops]
        return [Text(lines[0][1].strip(" _"), float(lines[0][2])) if lines else Text("", 0.0) for lines in found]


class Remembering(OcrEngine):
    def __init__(self, engine: OcrEngine) -> None:
        self._engine = engine
        self._outlines: dict[object, list[np.ndarray]] = {}
        self._texts: dict[object, Text] = {}

    def detect(self, image: np.ndarray) -> list[np.ndarray]:
        if (key := _key_of(image)) not in self._outlines:
            self._outlines[key] = self._engine.detect(image)
        return self._outlines[key]

    def recognise(self, crops: Sequence[np.ndarray]) -> list[Text]:
        keys = [_key_of(crop) for crop in crops]
        unread = {key: crop for key, crop in zip(keys, crops, strict=True) if key not in self._texts}
        self._texts.update(zip(unread, self._engine.recognise(list(unread.values())), strict=True))
        return [self._texts[key] for key in keys]


def _key_of(image: np.ndarray) -> object:
    return image.shape, hashlib.sha256(image.tobytes()).digest()


ENGINES: dict[str, Callable[[], OcrEngine]] = {"rapidocr": RapidOcr, "easyocr": EasyOcr}


@cache
def load_ocr(name: str = "rapidocr") -> OcrEngine:
    """An engine, loaded once in each process."""
    if name not in ENGINES:
        raise AqaError(f"'{name}' is not an OCR engine. {suggest(name, ENGINES)}")
    return ENGINES[name]()
