"""Every model on Fis-V's features, the networks with the preset `fisv`.

D is TES, E is PCS, and the total is their sum. The parts:
  official      the official split
  competitions  five folds of all 500 clips that share no competition
  training      three random folds and three by competition of the 400 training clips; choose settings on these alone
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import aqa_pipeline
from aqa_pipeline.dataset.hdf5 import EXTERNAL_RECIPE, ClipFeatures, write_feature_file
from aqa_pipeline.models.registry import MODELS
from benchmarks.data import real_data

PARTS = {
    "official": {"official": 1},
    "competitions": {"competitions": 5},
    "training": {"training-random": 3, "training-competitions": 3},
}
MEASURES = ["srcc_d", "srcc_e", "srcc", "pair_accuracy", "mse"]


def read_labels(folder: Path) -> pd.DataFrame:
    lists = [
        pd.read_csv(folder / f"{split}.txt", sep=r"\s+", names=["clip_id", "d", "e", "deduction"]).assign(split=split)
        for split in ("train", "test")
    ]
    labels = pd.concat(lists).merge(pd.read_csv(folder / "skaters.csv")).astype({"clip_id": str})
    total = (labels["d"] + labels["e"]).round(2)
    return labels.assign(total=total, apparatus="SP", rule="skating").drop(columns="deduction")


def split_labels(labels: pd.DataFrame, test: str, fold: int, count: int) -> pd.DataFrame:
    if test == "official":
        return labels
    labels = labels[labels["split"] == "train"] if test.startswith("training") else labels
    if test.endswith("random"):
        folds = np.random.default_rng(0).permutation(len(labels)) % count
    else:
        sizes, fold_of = np.zeros(count), {}
        for competition, clips in (
            labels["competition"].value_counts().sort_index().sort_values(ascending=False, kind="stable").items()
        ):
            fold_of[competition] = sizes.argmin()  # the largest first, each into the emptiest fold
            sizes[sizes.argmin()] += clips
        folds = labels["competition"].map(fold_of)
    return labels.assign(split=np.where(folds == fold, "test", "train"))


def unpack(folder: Path, clip_id: str) -> ClipFeatures:
    with np.load(folder / "packed" / f"{clip_id}.npz") as packed:
        features = packed["q"] * packed["scale"] + packed["lo"]
    return ClipFeatures(clip_id, features, np.full((len(features), 2), np.nan))


def dataset_of(test: str, fold: int, count: int, work: Path) -> Path:
    folder, path = real_data() / "fisv", work / f"{test}-{fold}.h5"
    if not path.exists():
        labels = split_labels(read_labels(folder), test, fold, count)
        clips = (unpack(folder, clip_id) for clip_id in labels["clip_id"])
        write_feature_file(path, EXTERNAL_RECIPE, clips, {"labels": labels})
    return path


def measure(model: str, dataset: Path, seed: int, options: argparse.Namespace) -> dict:
    run, start = dataset.with_name(" ".join([dataset.stem, model, str(seed), *options.set])), time.process_time()
    preset = "fisv" if "fisv" in MODELS[model].presets else None
    settings = dict(text.split("=") for text in options.set)
    report = aqa_pipeline.train(model, dataset, run, preset=preset, seed=seed, settings=settings, device=options.device)
    figures = json.loads((run / "metrics.json").read_text())["test"]["model"]
    return {key: figures[key] for key in MEASURES} | {
        "coverage_95": figures.get("sigma", {}).get("coverage_95"),
        "cpu_seconds": None if report.up_to_date else round(time.process_time() - start),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["official", "competitions"])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="change these settings")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--work", type=Path, help="keep the runs in this folder, and go on from those that it has")
    options, rows = parser.parse_args(), []
    tests = {test: count for part in options.parts for test, count in PARTS[part].items()}
    with tempfile.TemporaryDirectory() as scratch:
        for test, fold in ((test, fold) for test, count in tests.items() for fold in range(count)):
            dataset = dataset_of(test, fold, tests[test], options.work or Path(scratch))
            for model in options.models:
                for seed in range(1, 2 if model == "ridge" else options.seeds + 1):  # ridge has no use for a seed
                    rows.append({"test": test, "fold": fold, "model": model, "seed": seed})
                    rows[-1] |= measure(model, dataset, seed, options)
                    print(json.dumps(rows[-1]), flush=True)
    by_seed = (
        pd.DataFrame(rows).set_index(["test", "model", "seed", "fold"]).astype(float).groupby(level=[0, 1, 2]).mean()
    )
    groups = by_seed.groupby(level=[0, 1])
    print("\nMeans over folds and seeds, and the seeds' standard deviation")
    print(groups.mean().join(groups[MEASURES[:3]].std().add_prefix("sd_")).to_string(float_format="%.3f", na_rep=""))


if __name__ == "__main__":
    main()
