"""Bib numbers read from whole real photos, with the OCR engine's text detector and with YOLO weights.

python -m benchmarks.bib_photos [WEIGHTS.pt ...]

The photos are of a road race, and their numbers are model-labelled. Make weights with train-detector.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path
from time import process_time

import numpy as np
from PIL import Image

from aqa_pipeline.annotation.bibs.detector import load_detector
from aqa_pipeline.annotation.bibs.search import BibDetector, digits_on, has_the_shape_of_a_number, read_number
from aqa_pipeline.annotation.ocr.engines import OcrEngine, load_ocr
from aqa_pipeline.base.tables import read_rows
from benchmarks.data import real_data


def numbers_in(photo: np.ndarray, ocr: OcrEngine, detector: BibDetector | None) -> list[tuple[str, np.ndarray]]:
    """The surest number of each region, and its centre."""
    if detector:
        outlines = [digits_on(ocr, photo, bib) for bib in detector(photo)]
    else:
        outlines = list(filter(has_the_shape_of_a_number, ocr.detect(photo)))
    return [(found[0].text, at.mean(axis=0)) for at in outlines if (found := read_number(ocr, photo, at))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", nargs="*", type=Path)
    weights = parser.parse_args().weights
    folder, ocr = real_data() / "bibs", load_ocr()
    boxes = defaultdict(list)
    for row in read_rows(folder / "labels.csv", ["file", "model_labelled"]):
        if row.cells["file"].startswith("val/"):
            corners = np.array([float(row.cells[side]) for side in ("x1", "y1", "x2", "y2")]).reshape(2, 2)
            boxes[row.cells["file"]].append((row.cells["model_labelled"], corners))
    detectors = {"text detector": None} | {str(path): load_detector(path) for path in weights}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for file, bibs in boxes.items():
        photo = np.asarray(Image.open(folder / file).convert("RGB"))
        for name, detector in detectors.items():
            began = process_time()
            found = numbers_in(photo, ocr, detector)
            counts[name].update(seconds=process_time() - began, elsewhere=len(found))
            for number, (low, high) in bibs:
                on_it = [text for text, centre in found if (low <= centre).all() and (centre <= high).all()]
                counts[name].subtract(elsewhere=len(on_it))
                if number:
                    counts[name].update(["right" if number in on_it else "wrong" if on_it else "unread"])
    for name, count in counts.items():
        print(
            f"{name}: {count['right']} right, {count['wrong']} wrong, {count['unread']} unread; "
            f"{count['elsewhere']} numbers outside any bib; {1000 * count['seconds'] / len(boxes):.0f} CPU ms a photo"
        )


if __name__ == "__main__":
    main()
