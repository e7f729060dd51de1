"""The fast forward pass against torchvision's, on weights whose biases and position tables matter."""

from math import prod

import numpy as np
import pytest
import torch
from torchvision.models import get_model, get_model_weights

from aqa_pipeline.extractors import devices
from aqa_pipeline.extractors.backbones import Preprocessing, swin_layers
from aqa_pipeline.extractors.backbones.swin import SIZES, Swin, VideoSwin, tensor_shapes
from aqa_pipeline.extractors.backbones.swin_layers import chunks_of
from aqa_pipeline.extractors.features import on_cpu, on_gpu
from aqa_pipeline.extractors.preprocessing import resize_and_crop
from benchmarks.made_checkpoints import swin_state, torchvision_input, torchvision_swin
from benchmarks.simulated_bf16 import simulated_bf16

CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
needs_bf16 = pytest.mark.skipif(devices.fastest_precision(CPU) != "bf16", reason="the CPU has no bf16")
needs_x86 = pytest.mark.skipif("AVX" not in torch.backends.cpu.get_cpu_capability(), reason="the CPU has no AVX2")


@pytest.fixture(scope="module")
def state():
    return swin_state("swin3d_t")


@pytest.fixture(scope="module")
def frames():
    """Patches of colour, so that a token in the wrong window shows in the mean."""
    coarse = np.random.default_rng(0).integers(0, 256, (8, 9, 16, 3), np.uint8)
    return coarse.repeat(4, 0).repeat(30, 1).repeat(30, 2)


@pytest.fixture(scope="module")
def expected(state, frames):
    return torchvision_swin("swin3d_t", state)(torchvision_input(frames))[0].numpy()


def features(state, frames, device, precision, copies=1):
    segment = np.stack([resize_and_crop(frame, "center") for frame in frames])
    batch = np.stack([255 - segment] * (copies - 1) + [segment])
    network = VideoSwin("swin3d_t", dict(state), device, precision)
    with on_cpu(network) if device == CPU else on_gpu(network, device) as runner:
        return runner.submit(torch.from_numpy(batch)).result()[-1]


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("device", "precision", "most_error"),
    [
        ("cpu", "fp32", 1e-5),
        pytest.param("cpu", "bf16", 0.02, marks=needs_bf16),  # an error of 0.03 is a cosine of 0.9995
        pytest.param("cpu", "int8", 0.045, marks=needs_x86),
        pytest.param("cuda", "fp32", 1e-5, marks=needs_cuda),
        pytest.param("cuda", "fp16", 0.002, marks=needs_cuda),
        pytest.param("cuda", "bf16", 0.02, marks=needs_cuda),
    ],
)
def test_features_equal_torchvisions(state, frames, expected, device, precision, most_error):
    found = features(state, frames, torch.device(device), precision, copies=1 if device == "cpu" else 3)
    assert found.dtype == np.float32
    assert relative_error(found, expected) < most_error


@pytest.mark.parametrize("count", [16, 2])
def test_other_lengths_of_segment_equal_torchvisions(state, frames, count):
    network = Swin("swin3d_t").network(dict(state), Preprocessing(frames=count), CPU, "fp32")
    found = network(torch.from_numpy(np.stack([resize_and_crop(frame, "center") for frame in frames[:count]]))[None])
    assert relative_error(found, torchvision_swin("swin3d_t", state)(torchvision_input(frames[:count]))) < 1e-5


def test_bf16_arithmetic_is_accurate_on_any_cpu(state, frames, expected):
    with simulated_bf16():
        assert 1e-4 < relative_error(features(state, frames, CPU, "bf16"), expected) < 0.02


def test_a_batch_stays_on_its_device_in_half_precision(state):
    """The meta device takes a GPU's path, without the arithmetic."""
    network = VideoSwin("swin3d_t", dict(state), torch.device("meta"), "fp16")
    found = network(torch.empty(2, 32, 224, 224, 3, dtype=torch.uint8, device="meta"))
    assert (found.shape, found.dtype, found.device.type) == ((2, 768), torch.float32, "meta")


@needs_x86
@pytest.mark.parametrize(("kind", "most_error"), [("PlainLinear", 1e-6), ("PackedLinear", 1e-6), ("Int8Linear", 0.03)])
def test_every_kind_of_linear_layer_agrees(kind, most_error):
    generator = torch.Generator().manual_seed(0)
    weight, bias, inputs, residual = (torch.randn(s, generator=generator) for s in [(64, 96), 64, (50, 96), (50, 64)])
    layer, exact = getattr(swin_layers, kind)(weight, bias), inputs @ weight.T + bias
    assert relative_error(layer(inputs), exact) < most_error
    assert relative_error(layer.then_gelu(inputs), torch.nn.functional.gelu(exact)) < most_error
    assert relative_error(layer.added_to(residual.clone(), inputs), residual + exact) < most_error
    assert relative_error(layer(torch.zeros(3, 96)), bias.expand(3, -1)) < most_error


@needs_x86
def test_int8_holds_the_outliers_of_trained_weights():
    """A channel that is large in every row, and a row that is large in every channel."""
    generator = torch.Generator().manual_seed(0)
    weight, inputs = (torch.randn(shape, generator=generator) for shape in [(64, 96), (200, 96)])
    weight[:, 0], weight[:, 1], inputs[:, 0], inputs[0] = weight[:, 0] / 300, 0, inputs[:, 0] + 300, inputs[0] * 30
    inputs[0, 0] = 300
    found, exact = swin_layers.Int8Linear(weight, torch.zeros(64))(inputs), inputs @ weight.T
    assert relative_error(found[1:], exact[1:]) < 0.02
    assert relative_error(found.mean(0), exact.mean(0)) < 1e-5


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("grid", [(16, 28, 28), (16, 14, 14), (16, 7, 7)])
def test_equal_chunks_cover_each_token_of_a_batch_once(grid, shifted):
    chunks = chunks_of(2, grid, shifted, 784, CPU)
    assert sorted(torch.cat([chunk.rows for chunk in chunks]).tolist()) == list(range(2 * prod(grid)))
    assert {sum(prod(shape) * count for shape, count in chunk.runs) for chunk in chunks} == {784}


@pytest.mark.parametrize("backbone", SIZES)
def test_sizes_and_default_weights_are_torchvisions(backbone):
    with torch.device("meta"):
        model = get_model(backbone)
    shapes = {name: tuple(tensor.shape) for name, tensor in model.named_parameters() if not name.startswith("head")}
    assert tensor_shapes(SIZES[backbone]) == shapes
    assert {block.attn.qkv.in_features // block.attn.num_heads for stage in model.features[::2] for block in stage} == {
        32
    }
    best = max(get_model_weights(backbone), key=lambda weights: weights.meta["_metrics"]["Kinetics-400"]["acc@1"])
    assert SIZES[backbone].default_weights == str(best)
