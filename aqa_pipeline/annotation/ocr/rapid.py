"""RapidOCR, with the models that come inside its wheel."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aqa_pipeline.annotation.ocr.contract import OcrEngine, Text
from aqa_pipeline.base.errors import AqaError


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
