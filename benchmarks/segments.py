"""How well FineGrade's segments find elements, on FineGym's real element times for floor exercise.

The features are generated: noise, an offset for each clip, and a direction that shows while an element lasts.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import aqa_pipeline
from aqa_pipeline.dataset.hdf5 import EXTERNAL_RECIPE, ClipFeatures, write_feature_file
from aqa_pipeline.models.clips import open_data
from aqa_pipeline.models.finegrade.task import place_elements
from aqa_pipeline.models.runs import Run
from benchmarks.data import real_data

SEGMENT_SECONDS, WIDTH = 1.28, 32


def write_dataset(folder: Path, path: Path, count: int, signal: float) -> Path:
    """`signal` is the direction's length, in standard deviations of the noise."""
    videos = json.loads((folder / "finegym" / "floorexercise.json").read_text())
    routines, random = [clip for video in videos.values() for clip in video.values()], np.random.default_rng(0)
    labels, elements, clips = [], [], []
    for number in random.permutation(len(routines))[:count]:
        (start, end), *_ = routines[number]["timestamps"]
        times = (np.arange(max(1, (end - start) // SEGMENT_SECONDS))[:, None] + np.arange(2)) * SEGMENT_SECONDS
        features, d = random.normal(size=(len(times), WIDTH)) + 0.5 * random.normal(size=WIDTH), 2.0
        for element in routines[number]["segments"].values():
            first, last = element["timestamps"][0][0], element["timestamps"][-1][1]
            value = random.choice([0.1, 0.2, 0.3, 0.4, 0.5])
            overlap = (np.minimum(last, times[:, 1]) - np.maximum(first, times[:, 0])).clip(0) / SEGMENT_SECONDS
            features[:, :2] += signal * overlap[:, None] * (1, 5 * (value - 0.3))
            elements.append({"clip_id": str(number), "start": first, "end": last, "dv": value})
            d += value
        split = "test" if len(labels) % 4 == 3 else "train"
        labels.append({"clip_id": str(number), "apparatus": "FX", "split": split, "d": d, "e": 8.0, "total": d + 8})
        clips.append(ClipFeatures(str(number), features, times))
    tables = {"labels": pd.DataFrame(labels), "elements": pd.DataFrame(elements)}
    write_feature_file(path, EXTERNAL_RECIPE, clips, tables)
    return path


def measure(dataset: Path, run: Path) -> dict[str, float]:
    """On the test clips: how many are one segment from end to end, and how well the segments meet the elements."""
    rows = []
    with open_data(dataset) as data:
        placed = place_elements(data, np.flatnonzero(data.clips.table["split"] == "test"), 0)[0]
        for row, view in Run.open(run).scorer().views(data.clips, np.array(list(placed)), torch.device("cpu")):
            true, steps = placed[row].covered.any(0), np.arange(view.steps)
            found = ((view.segments[:, :1] <= steps) & (steps <= view.segments[:, 1:])).any(0)
            overlap = (found & true).sum() / (found | true).sum()
            rows.append({"collapsed": found.mean() >= 0.9, "segments": len(view.segments), "overlap": overlap})
    return pd.DataFrame(rows).mean().round(3).to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=200)
    parser.add_argument("--signal", type=float, default=3)
    parser.add_argument("--preset", default="fisv")
    parser.add_argument("--epochs", type=int, nargs="+", default=[20])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        dataset = write_dataset(real_data(), Path(scratch) / "dataset.h5", options.clips, options.signal)
        for epochs in options.epochs:
            for prior in (False, True):
                run, settings = Path(scratch) / f"{epochs} {prior}", {"boundary_prior": prior, "ensemble": 1}
                aqa_pipeline.train("finegrade", dataset, run, preset=options.preset, epochs=epochs, settings=settings)
                print(f"{epochs} epochs, boundary_prior={prior}: {measure(dataset, run)}", flush=True)


if __name__ == "__main__":
    main()
