from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.features import Runner, stream_features
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.sampling import sample_segments

RECIPE = FeatureRecipe("resnet18", None, "fp32", "center", None, "pyav")


class Reader:
    """A frame's brightness is the number of its segment in the video."""

    def __init__(self, damaged_segment=None):
        self.damaged_segment, self.decoded = damaged_segment, 0

    def frames_at(self, indices):
        for index in indices:
            if index // 32 == self.damaged_segment:
                raise AqaError("damaged")
            self.decoded += 1
            yield SimpleNamespace(pixels=np.full((8, 8, 3), index // 32, np.uint8))


def brightness(batch):
    future = Future()
    future.set_result(batch[:, 0, 0, 0, 0])
    return future


def clip(first_segment, count):
    return sample_segments(np.arange(1e5), range(32 * first_segment, 32 * (first_segment + count)), 0, 1e5, None)


@pytest.mark.parametrize(("batch_size", "decoders"), [(1, 1), (2, 3)])
def test_clips_keep_their_order_and_damage_costs_one_clip(batch_size, decoders):
    clips = {"a": clip(0, 3), "b": clip(3, 4), "c": clip(7, 5), "d": clip(1, 1)}
    found = {name: [] for name in clips}
    for name, outcome in stream_features(Reader(5), clips, RECIPE, Runner(brightness, batch_size, 2, decoders)):
        found[name].extend([str(outcome)] if isinstance(outcome, AqaError) else outcome)
    assert found == {"a": [0, 1, 2], "b": [3, 4, "damaged"], "c": [7, 8, 9, 10, 11], "d": [1]}


def test_decoding_stays_a_few_segments_ahead_however_long_the_clip():
    reader = Reader()
    for done, _ in enumerate(stream_features(reader, {"a": clip(0, 40)}, RECIPE, Runner(brightness, 1, 2, 1))):
        assert reader.decoded // 4 <= done + 4
    assert done == 39
