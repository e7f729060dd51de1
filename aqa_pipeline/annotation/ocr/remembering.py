"""An engine that does not read the same pixels twice: the time between two clips is searched for both."""

import hashlib
from collections.abc import Sequence

import numpy as np

from aqa_pipeline.annotation.ocr.contract import OcrEngine, Text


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
