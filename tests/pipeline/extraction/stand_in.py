"""A backbone that costs nothing and whose features say which frames it was given."""

import torch

from aqa_pipeline.dataset.hdf5 import FeatureFile
from aqa_pipeline.extractors.backbones import Backbone
from benchmarks.made_videos import number_of, numbered_frames, write_video

ENTRIES = dict.fromkeys(("swin3d_b", "swin3d_t"), f"{__name__}:StandIn")
SEGMENTS_SEEN = []


class StandIn(Backbone):
    half_precision = has_int8 = True

    def network(self, weights, steps, device, precision):
        return FrameNumbers(weights, precision)


class FrameNumbers:
    """Each frame's number times the checkpoint's `gain`. Below fp32, its `error` is added to every other one."""

    def __init__(self, tensors, precision):
        self._gain = tensors["gain"]
        self._error = 0 if precision == "fp32" else tensors["error"] * (torch.arange(32) % 2)

    def __call__(self, segments, spread=map):
        numbers = [[number_of(frame.numpy()[:, :1].transpose(1, 0, 2)) for frame in segment] for segment in segments]
        SEGMENTS_SEEN.extend(numbers)
        return torch.tensor(numbers) * self._gain + self._error


def write_weights(path, gain=1.0, error=0.0):
    torch.save({"gain": torch.tensor(gain), "error": torch.tensor(error)}, path)
    return path


def write_numbered_video(path, count, first=0, **settings):
    """The bars lie across the frame, and a margin above and below them falls to the crop."""
    frames = (frame.transpose(1, 0, 2) for frame in numbered_frames(count, (56, 64), first))
    margin = torch.zeros(4, 64, 3, dtype=torch.uint8)
    return write_video(path, (torch.cat([margin, torch.tensor(frame), margin]).numpy() for frame in frames), **settings)


def read_features(path):
    with FeatureFile(path) as file:
        return {clip_id: file.features(clip_id).tolist() for clip_id in file.clip_ids()}


def read_recipe(path):
    with FeatureFile(path) as file:
        return file.recipe


def segments_from(*first_frames):
    return [list(range(first, first + 32)) for first in first_frames]
