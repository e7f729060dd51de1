"""Reading the digits of a bib, whichever way up it is."""

import re
from collections.abc import Callable

import numpy as np

from aqa_pipeline.annotation.matching.regions import area_around, sides_of, text_in
from aqa_pipeline.annotation.ocr.contract import OcrEngine, Text, cut_out

# From a picture to the outlines of the bibs in it.
BibDetector = Callable[[np.ndarray], list[np.ndarray]]

_NUMBER = re.compile(r"[^\w#]?([0-9]{1,5})\W?")
_LEAST_CONFIDENCE = 0.5
_BIB_PIXELS = 96  # a bib is enlarged to this before its digits are looked for


def has_the_shape_of_a_number(outline: np.ndarray) -> bool:
    short, long = sides_of(outline)
    return long <= 4 * short


def read_number(ocr: OcrEngine, image: np.ndarray, outline: np.ndarray) -> list[Text]:
    """The numbers that the quarter turns of an outline give, surest first."""
    crop = cut_out(image, outline)
    shape = crop.shape[1] / crop.shape[0]
    turns = (0, 2) if shape > 1.25 else (1, 3) if shape < 0.55 else (1, 3, 0, 2) if shape < 0.8 else (0, 2, 1, 3)
    numbers: dict[str, float] = {}
    for turn in turns:
        [(text, confidence)] = ocr.recognise([np.rot90(crop, turn)])
        if (digits := _NUMBER.fullmatch(text.replace(" ", ""))) and confidence >= _LEAST_CONFIDENCE:
            numbers[digits[1]] = max(confidence, numbers.get(digits[1], 0))
        elif confidence >= 0.9 and len(text) >= 4 and text.isalpha():
            return []  # a word, so no other turn is worth trying
    return sorted((Text(*number) for number in numbers.items()), key=lambda number: -number.confidence)


def digits_on(ocr: OcrEngine, image: np.ndarray, bib: np.ndarray) -> np.ndarray:
    """The outline of a bib's largest print, which leaves out its sponsors; the whole bib if none is found."""
    short, long = sides_of(bib)
    outlines = text_in(ocr, image, area_around(bib, short / 4, image), _BIB_PIXELS / max(long, 1))
    low, high = bib.min(axis=0), bib.max(axis=0)
    inside = [outline for outline in outlines if ((low <= outline.mean(axis=0)) & (outline.mean(axis=0) <= high)).all()]
    return max(filter(has_the_shape_of_a_number, inside), key=sides_of, default=bib)
