import numpy as np
import pytest
import torch

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors import devices
from aqa_pipeline.extractors.backbones.swin import VideoSwin
from aqa_pipeline.extractors.features import ShrinkingBatches, running
from tests.extractors.made_checkpoints import swin_state

CPU = torch.device("cpu")
BATCH = np.arange(12, dtype=np.float32).reshape(4, 3)


def network_that_fits(most):
    def network(segments, spread=map):
        if len(segments) > most:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
        return segments * 2

    return network


def test_a_batch_is_halved_until_it_fits():
    features = ShrinkingBatches(network_that_fits(1), CPU)
    assert (features(BATCH) == BATCH * 2).all()
    assert features.batch_size == 1


def test_no_room_for_one_segment_gives_advice():
    with pytest.raises(AqaError, match="--device cpu"):
        ShrinkingBatches(network_that_fits(0), CPU)(BATCH)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_a_gpu_that_really_runs_out_of_memory_gives_the_same_features():
    device = torch.device("cuda")
    network = VideoSwin("swin3d_t", swin_state("swin3d_t"), device, "fp32")
    batch = np.random.default_rng(0).integers(0, 256, (4, 32, 224, 224, 3), np.uint8)
    expected = ShrinkingBatches(network, device)(batch)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 500e6
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(device).total_memory)
    try:
        features = ShrinkingBatches(network, device)
        np.testing.assert_allclose(features(batch), expected, atol=1e-4)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert features.batch_size < 4


def test_operations_are_single_threaded_only_while_running():
    def network(segments, spread):
        return torch.tensor(list(spread(lambda _: torch.get_num_threads(), range(4))))

    before = torch.get_num_threads()
    with running(network, CPU) as runner:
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
