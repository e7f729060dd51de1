"""Pairs a second in HARP's training, against a loop that encodes both clips of every pair.

Both sides are the product's own training step with the preset `best`, on published pair lists and generated features
of the published shape; `share_clips=false` is the plain loop. They take turns, so that a busy machine slows both.
"""

import argparse
import tempfile
import time
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from aqa_pipeline.dataset.hdf5 import EXTERNAL_RECIPE, ClipFeatures, write_feature_file
from aqa_pipeline.models.clips import Batcher, Data, open_data
from aqa_pipeline.models.harp.network import Harp
from aqa_pipeline.models.harp.task import HarpTask
from aqa_pipeline.models.loop import Trainer, repeatable, training_device
from aqa_pipeline.models.registry import resolve_settings
from benchmarks.data import real_data

LISTS = {"BEST, tie tie": "best_tie_tie/train.txt", "EPIC-Skills, surgery": "epic_surgery/train_split1.txt"}
SHAPE = (400, 1024)


def write_dataset(pair_list: Path, path: Path) -> None:
    pairs = pd.read_csv(pair_list, sep=r"\s+", names=["better", "worse"], dtype=str).assign(split="train")
    ids, random = sorted({*pairs["better"], *pairs["worse"]}), np.random.default_rng(0)
    clips = (ClipFeatures(name, random.random(SHAPE, np.float32), np.full((SHAPE[0], 2), np.nan)) for name in ids)
    write_feature_file(path, EXTERNAL_RECIPE, clips, {"labels": pd.DataFrame({"clip_id": ids}), "pairs": pairs})


def timed_steps(data: Data, share_clips: bool, device: torch.device):
    """Yield the pairs and the seconds of one step after another."""
    settings, random = resolve_settings("harp", "best", {"share_clips": share_clips}), np.random.default_rng(0)
    task = HarpTask(data.partition("pairs", None), settings)
    batcher = Batcher(data.clips, np.zeros(len(data.clips), int), device)
    trainer = Trainer(lambda: Harp(settings, SHAPE[1]), task, batcher, settings)
    for rows in chain.from_iterable(task.epoch(random) for _ in count()):
        start = time.perf_counter()
        trainer.step(rows, settings.learning_rate, random).item()
        yield len(task.pairs_in(rows)), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=8, help="for each side, after one to warm up")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    device = training_device(options.device)
    for name, pair_list in LISTS.items():
        with tempfile.TemporaryDirectory() as folder, repeatable(device):
            write_dataset(real_data() / "labels" / pair_list, Path(folder) / "dataset.h5")
            with open_data(Path(folder) / "dataset.h5") as data:
                sides = [timed_steps(data, share_clips, device) for share_clips in (False, True)]
                turns = np.array([[next(side) for side in sides] for _ in range(options.steps + 1)])[1:]
        pairs, seconds = turns.sum(axis=0).T
        plain, ours = pairs / seconds
        print(
            f"{name}: {ours:.0f} pairs/s ({pairs[1] / options.steps:.0f} a step) against {plain:.1f} "
            f"({pairs[0] / options.steps:.0f} a step): {ours / plain:.1f}x"
        )


if __name__ == "__main__":
    main()
