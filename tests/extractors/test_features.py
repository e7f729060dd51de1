"""Decoders, batches and runners. A GPU's way of working is taken with the CPU as the device."""

from concurrent.futures import Future
from threading import Barrier

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors import devices
from aqa_pipeline.extractors.backbones import Preprocessing
from aqa_pipeline.extractors.backbones.swin import VideoSwin
from aqa_pipeline.extractors.features import Footage, Runner, ShrinkingBatches, on_cpu, stream_features
from aqa_pipeline.extractors.preprocessing import Cropper
from benchmarks.made_checkpoints import swin_state

CPU = torch.device("cpu")
BATCH = torch.arange(12.0).reshape(4, 3)
CROPPER = Cropper("center", Preprocessing(2, 2))


class Reader:
    """A frame's left column holds its number, and every hundredth frame is a keyframe."""

    path, hdr_transfer = "v.mp4", None

    def __init__(self, damaged=None, before_reading=lambda: None):
        self.damaged, self.before_reading, self.readings = damaged, before_reading, []

    def keyframe_before(self, index):
        return index // 100

    def pictures_at(self, indices, options):
        self.before_reading()
        self.readings.append(reading := [])
        for index in indices:
            if index == self.damaged:
                raise AqaError("damaged")
            reading.append(index)
            yield index, np.array([[[*divmod(index, 256), 1], [0, 0, 0]]] * 2, np.uint8)


def runner(batch_size=1, decoders=1, sizes=None):
    """Its features are the frames' numbers, which are negative in a mirror image."""

    def submit(batch):
        pixels = torch.stack(batch)[:, :, 0].long() @ torch.tensor([256, 1, 0])
        (future := Future()).set_result((pixels[..., 0] - pixels[..., 1]).numpy())
        if sizes is not None:
            sizes.append(len(batch))
        return future

    return Runner(submit, batch_size, 2, decoders)


def footage(reader, name, first, count, length=4, stride=4, flip=False):
    indices = first + stride * np.arange(count)[:, None] + np.arange(length)
    return Footage(reader, indices, {name: False} | ({f"{name} mirrored": True} if flip else {}))


@settings(max_examples=15)
@given(
    clips=st.lists(st.tuples(st.integers(0, 300), st.integers(1, 12)), min_size=1, max_size=3),
    stride=st.sampled_from([1, 4, 70]),
    batch_size=st.integers(1, 7),
    decoders=st.integers(1, 4),
    flip=st.booleans(),
)
def test_each_segment_comes_once_in_full_batches(clips, stride, batch_size, decoders, flip):
    wanted = [footage(Reader(), str(name), *clip, stride=stride, flip=flip) for name, clip in enumerate(clips)]
    sizes = []
    rows = list(stream_features(wanted, CROPPER, runner(batch_size, decoders, sizes)))
    assert sorted((clip, number, outcome.tolist()) for clip, number, outcome in rows) == sorted(
        (clip, number, (-indices if mirrored else indices).tolist())
        for each in wanted
        for clip, mirrored in each.views.items()
        for number, indices in enumerate(each.frame_indices)
    )
    assert set(sizes[:-1]) <= {batch_size}
    for each in wanted if decoders == 1 else ():
        assert each.reader.readings == [np.unique(each.frame_indices).tolist()]


def test_a_long_clip_is_decoded_in_pieces_at_once_each_from_just_after_a_keyframe():
    reader = Reader(before_reading=lambda together=Barrier(3): together.wait(timeout=20))  # noqa: B008
    rows = list(stream_features([footage(reader, "a", 10, 25, stride=32)], CROPPER, runner(4, decoders=3)))
    assert sorted(row.outcome[0] for row in rows) == list(range(10, 810, 32))
    assert sorted(reading[0] for reading in reader.readings) == [10, 330, 618]


@pytest.mark.parametrize(("batch_size", "decoders"), [(1, 1), (2, 3)])
def test_damage_costs_one_clip(batch_size, decoders):
    reader = Reader(damaged=21)
    clips = [footage(reader, "a", 0, 3), footage(reader, "b", 12, 4), footage(reader, "c", 28, 5)]
    rows = list(stream_features(clips, CROPPER, runner(batch_size, decoders)))
    assert [(row.clip, str(row.outcome)) for row in rows if isinstance(row.outcome, AqaError)] == [("b", "damaged")]
    assert sum(row.clip != "b" for row in rows) == 8


def test_decoding_stays_a_few_segments_ahead_however_long_the_clip():
    reader = Reader()
    for done, _ in enumerate(stream_features([footage(reader, "a", 0, 40)], CROPPER, runner())):
        assert len(reader.readings[0]) // 4 <= done + 4
    assert done == 39


def network_that_fits(most):
    def network(segments, spread=map):
        if len(segments) > most:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
        return segments * 2

    return network


def test_a_batch_is_halved_until_it_fits():
    features = ShrinkingBatches(network_that_fits(1), CPU, 4)
    assert (features(BATCH) == BATCH.numpy() * 2).all()
    assert features.batch_size == 1


def test_no_room_for_one_segment_gives_advice():
    with pytest.raises(AqaError, match="--device cpu"):
        ShrinkingBatches(network_that_fits(0), CPU, 4)(BATCH)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_a_gpu_that_really_runs_out_of_memory_gives_the_same_features():
    device = torch.device("cuda")
    network = VideoSwin("swin3d_t", swin_state("swin3d_t"), device, "fp32")
    batch = torch.randint(256, (4, 32, 224, 224, 3), dtype=torch.uint8, generator=torch.manual_seed(0))
    expected = ShrinkingBatches(network, device, 4)(batch)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 500e6
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(device).total_memory)
    try:
        features = ShrinkingBatches(network, device, 4)
        np.testing.assert_allclose(features(batch), expected, atol=1e-4)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert features.batch_size < 4


def test_operations_are_single_threaded_only_while_running():
    def network(segments, spread):
        return torch.tensor(list(spread(lambda _: torch.get_num_threads(), range(4))))

    before = torch.get_num_threads()
    with on_cpu(network) as runner:
        assert runner.submit(BATCH).result().tolist() == [1, 1, 1, 1]
    assert torch.get_num_threads() == before


@pytest.mark.parametrize(
    ("native", "precision", "dtype"), [(True, "bf16", torch.bfloat16), (False, "fp32", torch.float32)]
)
def test_bf16_is_never_emulated(monkeypatch, native, precision, dtype):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    assert devices.fastest_precision(CPU) == precision
    assert devices.arithmetic_dtype(CPU, "bf16") == dtype


def test_a_missing_gpu_is_refused():
    with pytest.raises(AqaError, match="no device 'cuda:63'"):
        devices.choose_device("cuda:63")
