"""FineGrade and HARP on Fis-V's features, with ridge regression beside them.

D is TES, E is PCS, and the total is their sum. The parts:
  official      the `fisv` presets on the official split, over three seeds
  competitions  the same over five folds that share no competition
  ablations     both papers' ablations on the official split: one seed, 15 epochs, the network alone
  aids          `fisv` without each of its aids, and the published settings, on three folds of the training clips
"""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import aqa_pipeline
from aqa_pipeline.dataset.hdf5 import EXTERNAL_RECIPE, ClipFeatures, write_feature_file
from benchmarks.data import real_data

MODELS = ("finegrade", "harp")
PARTS = ("official", "competitions", "ablations", "aids")
NETWORK_ALONE = {"covariance_weight": 0}
ABLATIONS = {
    "finegrade": {"rule-consistent": {}, "dagg-t": {"variant": "dagg-t"}, "direct-t": {"variant": "direct-t"}},
    "harp": {
        "full": {},
        "HDFF only": {"uco": False, "mvp": False, "dym": False},
        "HDFF and UCO": {"mvp": False, "dym": False},
        **{
            f"no {part}": {part: False}
            for part in ("uco", "hdff", "mvp", "dym", "variance_gating", "temporal_enhancement")
        },
        **{name: {"margin_activation": name} for name in ("sigmoid", "softplus")},
        **{f"subspaces {each}": {"subspaces": each} for each in ("2,1", "4,2,1", "16,8,4,2,1", "32,16,8,4,2,1")},
    },
}
AIDS = {
    "fisv": ("fisv", {}),
    "not standardised": ("fisv", NETWORK_ALONE | {"standardise": False}),
    "no weight average": ("fisv", NETWORK_ALONE | {"weight_average": 0}),
    "whole clips": ("fisv", NETWORK_ALONE | {"crop_segments": 0}),
    "published": (None, {}),
}
MEASURES = ["srcc_d", "srcc_e", "srcc", "pair_accuracy"]


@dataclass(frozen=True)
class Job:
    part: str
    model: str
    name: str
    dataset: str
    seed: int = 0
    preset: str | None = "fisv"
    settings: dict = field(default_factory=dict)

    def folder(self, work: Path) -> Path:
        return work / f"{self.part} {self.model} {self.name} {self.dataset} {self.seed}"


def jobs_of(part: str, seeds: int) -> list[Job]:
    if part == "official":
        return [Job(part, model, "fisv", "official", seed) for seed in range(seeds) for model in MODELS]
    if part == "competitions":
        return [Job(part, model, "fisv", f"competitions-{fold}") for fold in range(5) for model in MODELS]
    if part == "ablations":
        return [
            Job(part, model, name, "official", settings=NETWORK_ALONE | {"epochs": 15} | settings)
            for model in MODELS
            for name, settings in ABLATIONS[model].items()
        ]
    return [
        Job(part, model, name, f"training-{fold}", 0, *aid)
        for name, aid in AIDS.items()
        for model in MODELS
        for fold in range(3)
    ]


def read_labels(folder: Path) -> pd.DataFrame:
    lists = [
        pd.read_csv(folder / f"{split}.txt", sep=r"\s+", names=["clip_id", "d", "e", "deduction"]).assign(split=split)
        for split in ("train", "test")
    ]
    labels = pd.concat(lists).merge(pd.read_csv(folder / "skaters.csv")).astype({"clip_id": str})
    return labels.assign(total=(labels["d"] + labels["e"]).round(2), apparatus="SKATING").drop(columns="deduction")


def split_labels(labels: pd.DataFrame, dataset: str) -> pd.DataFrame:
    kind, _, fold = dataset.partition("-")
    if kind == "official":
        return labels
    if kind == "training":
        labels = labels[labels["split"] == "train"]
        folds = np.random.default_rng(0).permutation(len(labels)) % 3
    else:
        sizes, fold_of = np.zeros(5), {}
        for competition, count in (
            labels["competition"].value_counts().sort_index().sort_values(ascending=False, kind="stable").items()
        ):
            fold_of[competition] = sizes.argmin()  # the largest first, each into the emptiest fold
            sizes[sizes.argmin()] += count
        folds = labels["competition"].map(fold_of)
    return labels.assign(split=np.where(folds == int(fold), "test", "train"))


def unpack(folder: Path, clip_id: str) -> ClipFeatures:
    with np.load(folder / "packed" / f"{clip_id}.npz") as packed:
        features = packed["q"] * packed["scale"] + packed["lo"]
    return ClipFeatures(clip_id, features, np.full((len(features), 2), np.nan))


def write_dataset(name: str, work: Path) -> None:
    folder = real_data() / "fisv"
    labels = split_labels(read_labels(folder), name)
    if not (work / f"{name}.h5").exists():
        clips = (unpack(folder, clip_id) for clip_id in labels["clip_id"])
        write_feature_file(work / f"{name}.h5", EXTERNAL_RECIPE, clips, {"labels": labels})


def run_job(job: Job, work: Path, device: str) -> list[dict]:
    """A row for the run, for ridge, and for each part of a blend."""
    run, start = job.folder(work), time.process_time()
    options = {"preset": job.preset, "seed": job.seed, "settings": job.settings, "device": device}
    report = aqa_pipeline.train(job.model, work / f"{job.dataset}.h5", run, **options)
    metrics = json.loads((run / "metrics.json").read_text())
    seconds = None if report.up_to_date else round(time.process_time() - start)
    return [
        {
            "part": job.part,
            "model": job.model,
            "name": job.name,
            "of": entrant,
            "dataset": job.dataset,
            "seed": job.seed,
        }
        | {
            key: metrics["test"][entrant].get(key)
            for key in (*MEASURES, "mse", "sigma", "intervals_of_lead_over_ridge")
        }
        | {"train_srcc": metrics["train"][entrant]["srcc"], "epochs": metrics["chosen_epochs"], "cpu_seconds": seconds}
        for entrant in ("model", "network", "covariance", "ridge")
        if entrant in metrics["test"]
    ]


def print_tables(rows: list[dict]) -> None:
    results = pd.DataFrame(rows).astype(dict.fromkeys([*MEASURES, "mse", "train_srcc"], float))
    for part, own in results.groupby("part", sort=False):
        groups = own.groupby(["model", "name", "of"], sort=False)
        table = groups[[*MEASURES, "mse", "train_srcc"]].mean().join(groups[MEASURES].std().add_prefix("sd_"))
        if part == "ablations":  # ridge is the same in every row
            table = table[~table.index.droplevel("name").duplicated() | (table.index.get_level_values("of") != "ridge")]
        print(f"\n{part}: means over seeds or folds")
        print(table.dropna(axis=1, how="all").to_string(float_format="%.3f", na_rep=""))


def print_pooled(work: Path) -> None:
    """Harder than the folds' mean: one ranking of all 500 clips, so a whole competition's error counts."""
    totals = read_labels(real_data() / "fisv").set_index("clip_id")["total"]
    for model, column in (("finegrade", "score"), ("harp", "points")):
        files = [job.folder(work) / "predictions.csv" for job in jobs_of("competitions", 1) if job.model == model]
        held_out = pd.concat(pd.read_csv(file, dtype={"clip_id": str}) for file in files).query("split == 'test'")
        ours, ridge = held_out.set_index("clip_id")[[column, "ridge"]].corrwith(totals, method="spearman")
        print(f"competitions, the folds pooled: {model} SRCC {ours:.3f}, ridge {ridge:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=PARTS[:3], help="default: all but aids, which takes hours on a CPU"
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="runs at once; they share the cores")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--work", type=Path, help="keep the runs in this folder, and go on from those that it has")
    options = parser.parse_args()
    real_data()
    jobs = [job for part in options.parts for job in jobs_of(part, options.seeds)]
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // options.workers)))
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        work, names = options.work or Path(scratch), sorted({job.dataset for job in jobs})
        list(pool.map(write_dataset, names, [work] * len(names)))
        futures = [pool.submit(run_job, job, work, options.device) for job in jobs]
        for future in as_completed(futures):
            print(*map(json.dumps, future.result()), sep="\n", flush=True)
        print_tables([row for future in futures for row in future.result()])
        if "competitions" in options.parts:
            print_pooled(work)


if __name__ == "__main__":
    main()
