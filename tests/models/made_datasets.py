"""Small datasets whose scores can be learnt from their features."""

import json
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from aqa_pipeline.dataset.hdf5 import ClipFeatures, write_feature_file
from aqa_pipeline.models import evaluation, training

WIDTH = 12
RECIPE = {"backbone": "resnet18", "weights_sha256": "0" * 64, "precision": "fp32"}
SMALL = {"width": 16, "heads": 2, "layers": 1, "epochs": 3, "learning_rate": 0.01, "warmup_epochs": 0}
EVERY_AID = {
    "standardise": True,
    "crop_segments": 4,
    "weight_average": 0.9,
    "second_order": 4,
    "ensemble": 2,
    "rotate_validation": True,
    "covariance_prototypes": 32,
    "covariance_weight": 0.5,
    "feature_noise": 0.05,
}


@contextmanager
def quickly():
    """No plots and few resamples: they take longer than training these small models."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (training, evaluation):
            patch.setattr(module, "RESAMPLES", 40)
        patch.setattr(training._Job, "_draw", lambda *_, **__: [])
        yield


def made_clips(count=48, lengths=(3, 10), width=WIDTH):
    """Labels and clips. D shows in the first feature and E in the second; every third clip is a test clip."""
    random = np.random.default_rng(0)
    labels = pd.DataFrame({"clip_id": [f"clip/{number:03}" for number in range(count)]})
    labels["apparatus"] = [("VT", "BB")[number % 2] for number in range(count)]
    labels["split"] = [("train", "train", "test")[number % 3] for number in range(count)]
    skill = random.normal(size=(count, 2))
    labels["d"], labels["e"] = (5 + skill[:, 0] / 2).round(1), (8 + skill[:, 1] / 2).round(3)
    labels["penalty"], labels["bonus"] = random.choice([0, 0, 0, 0.1], count), np.nan
    labels["total"] = labels["d"] + labels["e"] - labels["penalty"]
    clips = []
    for clip_id, own in zip(labels["clip_id"], skill, strict=True):
        features = 0.3 * random.normal(size=(random.integers(*lengths), width))
        features[:, :2] += own
        clips.append(ClipFeatures(clip_id, features, np.arange(len(features))[:, None] + np.array([0.0, 1.0])))
    return labels, clips


def write_dataset(path, labels=None, clips=None, recipe=RECIPE, **tables):
    if labels is None:
        labels, clips = made_clips()
    write_feature_file(path, recipe, clips, {"labels": labels, **tables})
    return path


def with_elements(labels, clips):
    """One element a clip, two steps long. The third feature marks it, and the fourth gives its value."""
    random, rows = np.random.default_rng(1), []
    for clip in clips:
        start, value = int(random.integers(len(clip.features) - 1)), random.choice([0.1, 0.3, 0.5])
        clip.features[start : start + 2, 2:4] += (3, 10 * (value - 0.3))
        rows.append({"clip_id": clip.clip_id, "start": float(start), "end": start + 2.0, "code": "1.212", "dv": value})
    return {"labels": labels, "clips": clips, "elements": pd.DataFrame(rows)}


def read_strict_json(path):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(path.read_text(), parse_constant=refuse)
