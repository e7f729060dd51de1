"""Features, datasets and projects for the tests of the release."""

import csv
import zlib

import h5py
import numpy as np
import pandas as pd
import yaml

from aqa_pipeline.dataset.hdf5 import ClipFeatures, FeatureFile, write_feature_file
from tests.pipeline.review.meet import Meet, clip, matched, score

RECIPE = {"backbone": "made-up"}


def features_of(clip_id):
    """Features that tell whose they are."""
    random = np.random.default_rng(zlib.crc32(clip_id.encode()))
    return random.normal(size=(random.integers(2, 6), 4)).astype(np.float32)


def write_features_h5(path, clip_ids, mirrored=False):
    def clips():
        for clip_id in clip_ids:
            features = features_of(clip_id)
            times = (np.arange(len(features))[:, None] + np.array([0, 1])) * 32 / 29.97
            yield ClipFeatures(clip_id, features, times, -features if mirrored else None)

    write_feature_file(path, RECIPE, clips())
    return path


def write_npy(folder, clip_ids):
    for clip_id in clip_ids:
        (folder / clip_id).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{clip_id}.npy", features_of(clip_id))
    return folder


def write_csv(path, *rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def table(path, name="labels"):
    """As a user without this package reads it."""
    with h5py.File(path) as file:
        columns = file[name].items()
        return pd.DataFrame({key: (data.asstr() if data.dtype.kind == "O" else data)[()] for key, data in columns})


def labels(path):
    return table(path).set_index("clip_id")


def rows(path, name, *columns):
    return list(table(path, name)[list(columns)].itertuples(index=False, name=None))


def assert_own_features(path):
    with FeatureFile(path) as file:
        assert sorted(file.clip_ids()) == sorted(labels(path).index)
        for clip_id in file.clip_ids():
            np.testing.assert_array_equal(file.features(clip_id), features_of(clip_id))


class Release(Meet):
    """A project whose clips are matched and extracted."""

    def __init__(self, folder, cli):
        super().__init__(folder)
        self.cli = cli
        self.without_features = set()
        self.mirrored = False
        self.dataset = self.folder / "work" / "dataset.h5"

    def add_routines(self, count):
        """Matched routines, four to an athlete and eight to a competition."""
        for number in range(len(self.clips), len(self.clips) + count):
            apparatus, meet = ("VT", "UB", "BB", "FX")[number % 4], f"meet{number // 8}"
            row = score(f"Gymnast {number // 4}", "", 5.0, round(7 + number * 0.037, 3), apparatus, competition=meet)
            self.clips.append(clip(f"c{number}", 2 * number, apparatus, competition=meet))
            self.scores.append(row)
            self.alignments.append(matched(f"c{number}", row))

    def run(self, *words):
        project = self.save()
        extracted = [clip.clip_id for clip in self.clips if clip.clip_id not in self.without_features]
        write_features_h5(project.features_h5, extracted, self.mirrored)
        result = self.cli(*words, "-m", project.manifest_path)
        self.manifest = yaml.safe_load(project.manifest_path.read_text())  # options are written into it
        return result

    def build(self, *options):
        result = self.run("build", *options)
        assert result.exit_code == 0, result.output
        return result.output

    def reasons(self):
        with (self.folder / "work" / "rejects.csv").open(encoding="utf-8") as file:
            return {row["clip_id"]: row["reason"] for row in csv.DictReader(file)}
