"""Video Swin for inference on 224 x 224: torchvision's arithmetic, arranged for speed.

Tokens are the rows of one fp32 matrix. Each layer works on it in chunks that are independent of each other and small
enough for a CPU's cache. Whatever is constant (pixel statistics, the norms' gains, the attention's scale) is folded
into the weights of the next linear layer.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.backbones import Backbone, Network, Preprocessing, Spread, fused
from aqa_pipeline.extractors.backbones.swin_layers import (
    CPU_ROWS,
    HEAD_WIDTH,
    TABLE_ROWS,
    WINDOW,
    Chunk,
    Linear,
    Shape,
    attend,
    chunks_of,
    make_linear,
    position_biases,
)
from aqa_pipeline.extractors.backbones.weights import (
    Tensors,
    WrongWeights,
    check_shapes,
    from_torchvision,
    load_into,
    without_prefix,
)
from aqa_pipeline.extractors.devices import arithmetic_dtype
from aqa_pipeline.extractors.settings import SEGMENT_FRAMES

PATCH = (2, 4, 4)
_GPU_CHUNK_TOKENS = 1 << 30  # everything at once
_WINDOW_FRAMES = PATCH[0] * WINDOW[0]
SIZE, MEAN, STD = Preprocessing.size, Preprocessing.mean, Preprocessing.std


@dataclass(frozen=True)
class SwinSize:
    width: int  # of the first stage; each stage doubles it
    depths: tuple[int, ...]
    default_weights: str  # torchvision's name for them


SIZES = {
    "swin3d_t": SwinSize(96, (2, 2, 6, 2), "Swin3D_T_Weights.KINETICS400_V1"),
    "swin3d_s": SwinSize(96, (2, 2, 18, 2), "Swin3D_S_Weights.KINETICS400_V1"),
    "swin3d_b": SwinSize(128, (2, 2, 18, 2), "Swin3D_B_Weights.KINETICS400_IMAGENET22K_V1"),
}


class Swin(Backbone):
    half_precision = True
    has_int8 = True

    def default_weights(self) -> Path:
        from torchvision.models import get_weight  # takes seconds to import

        return from_torchvision(get_weight(SIZES[self.name].default_weights).url)

    def module(self, weights: Tensors) -> torch.nn.Module:
        from aqa_pipeline.extractors.backbones.libraries import headless_torchvision

        return load_into(headless_torchvision(self.name), swin_tensors(weights, SIZES[self.name]))

    def network(self, weights: Tensors, steps: Preprocessing, device: torch.device, precision: str) -> Network:
        """Segments that do not fill whole windows are padded, which is left to torchvision's own module."""
        if steps.frames and steps.frames % _WINDOW_FRAMES == 0:
            return VideoSwin(self.name, weights, device, precision, steps.frames)
        if precision == "int8":
            raise AqaError(f"int8 needs segments of a multiple of {_WINDOW_FRAMES} frames. Choose another --precision.")
        return super().network(weights, steps, device, precision)


class VideoSwin:
    def __init__(
        self, backbone: str, checkpoint: Tensors, device: torch.device, precision: str, frames: int = SEGMENT_FRAMES
    ) -> None:
        source = _Source(swin_tensors(checkpoint, SIZES[backbone]), device, precision)
        self._embedding = _PatchEmbedding(source)
        self._layers: list[_Block | _PatchMerging] = []
        bf16_on_cpu = device.type == "cpu" and arithmetic_dtype(device, precision) == torch.bfloat16
        block = _FusedBlock if bf16_on_cpu and fused.AVAILABLE else _Block
        for stage, depth in enumerate(SIZES[backbone].depths):
            grid = (frames // PATCH[0], SIZE // PATCH[1] >> stage, SIZE // PATCH[2] >> stage)
            if stage:
                self._layers.append(_PatchMerging(source, f"features.{2 * stage - 1}", grid))
            for index in range(depth):
                self._layers.append(block(source, f"features.{2 * stage}.{index}", grid, shifted=index % 2 == 1))
        self._gain, self._offset = (tensor.to(device) for tensor in source.take_layer("norm"))

    def __call__(self, segments: Tensor, spread: Spread = map) -> Tensor:
        tokens = self._embedding(segments, spread)
        for layer in self._layers:
            tokens = layer(tokens, spread)
        return _normalised(tokens).unflatten(0, (len(segments), -1)).mean(1) * self._gain + self._offset


@dataclass(frozen=True)
class _Source:
    """Hands out each tensor once, so that the checkpoint's memory is freed as the network's is taken."""

    tensors: Tensors
    device: torch.device
    precision: str

    @property
    def chunk_tokens(self) -> int:
        return CPU_ROWS if self.device.type == "cpu" else _GPU_CHUNK_TOKENS

    def take(self, name: str) -> Tensor:
        return self.tensors.pop(name).detach().float()

    def take_layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.take(f"{name}.weight"), self.take(f"{name}.bias")

    def behind_norm(self, norm: str, weight: Tensor, bias: Tensor | float) -> Linear:
        gain, offset = self.take_layer(norm)
        return self.linear(weight * gain, bias + (weight * offset).sum(1))

    def linear(self, weight: Tensor, bias: Tensor) -> Linear:
        return make_linear(weight, bias, self.device, self.precision)


class _PatchEmbedding:
    """From raw pixels. It is a five-hundredth of the work, so it stays in fp32."""

    def __init__(self, source: _Source) -> None:
        weight, bias = source.take_layer("patch_embed.proj")
        weight = weight.double().permute(0, 2, 3, 4, 1) / torch.tensor(STD)
        bias = bias - (weight * torch.tensor(MEAN)).flatten(1).sum(1)
        self._projection = make_linear((weight.flatten(1) / 255).float(), bias.float(), source.device, "fp32")
        self._gain, self._offset = (tensor.to(source.device) for tensor in source.take_layer("patch_embed.norm"))
        self._chunk_tokens = source.chunk_tokens

    def __call__(self, segments: Tensor, spread: Spread) -> Tensor:
        side = SIZE // PATCH[1]
        patches = segments.view(-1, PATCH[0], side, PATCH[1], side, PATCH[2] * 3).permute(0, 2, 4, 1, 3, 5)
        return _tokens_from(self._embed, patches, len(self._gain), self._chunk_tokens, spread)

    def _embed(self, patches: Tensor) -> Tensor:
        tokens = self._projection(patches.reshape(-1, prod(PATCH) * 3))
        return functional.layer_norm(tokens, self._gain.shape, self._gain, self._offset)


class _PatchMerging:
    def __init__(self, source: _Source, name: str, merged_grid: Shape) -> None:
        self._reduction = source.behind_norm(f"{name}.norm", source.take(f"{name}.reduction.weight"), 0)
        self._side, self._chunk_tokens = merged_grid[1], source.chunk_tokens

    def __call__(self, tokens: Tensor, spread: Spread) -> Tensor:
        squares = tokens.view(-1, self._side, 2, self._side, 2, tokens.shape[1]).permute(0, 1, 3, 4, 2, 5)
        return _tokens_from(self._merge, squares, 2 * tokens.shape[1], self._chunk_tokens, spread)

    def _merge(self, squares: Tensor) -> Tensor:
        return self._reduction(_normalised(squares.reshape(-1, 4 * squares.shape[-1])))


class _Block:
    def __init__(self, source: _Source, name: str, grid: Shape, shifted: bool) -> None:
        weight, bias = source.take_layer(f"{name}.attn.qkv")
        scales = torch.tensor([HEAD_WIDTH**-0.5, 1, 1]).repeat_interleave(weight.shape[1])
        self._qkv = source.behind_norm(f"{name}.norm1", weight * scales[:, None], bias * scales)
        self._projection = source.linear(*source.take_layer(f"{name}.attn.proj"))
        self._widening = source.behind_norm(f"{name}.norm2", *source.take_layer(f"{name}.mlp.0"))
        self._narrowing = source.linear(*source.take_layer(f"{name}.mlp.3"))
        table = source.take(f"{name}.attn.relative_position_bias_table")
        dtype = arithmetic_dtype(source.device, source.precision)
        self._biases = position_biases(table.to(source.device, dtype), grid, shifted)
        self._grid, self._shifted, self._chunk_tokens = grid, shifted, source.chunk_tokens

    def __call__(self, tokens: Tensor, spread: Spread) -> Tensor:
        batch = len(tokens) // prod(self._grid)
        chunks = chunks_of(batch, self._grid, self._shifted, self._chunk_tokens, tokens.device)
        list(spread(partial(self._update, tokens), chunks))
        return tokens

    def _update(self, tokens: Tensor, chunk: Chunk) -> None:
        rows = tokens.index_select(0, chunk.rows)
        rows = self._projection.added_to(rows, self._attend(self._qkv(_normalised(rows)), chunk))
        rows = self._narrowing.added_to(rows, self._widening.then_gelu(_normalised(rows)))
        tokens.index_copy_(0, chunk.rows, rows)

    def _attend(self, qkv: Tensor, chunk: Chunk) -> Tensor:
        attended = qkv.new_empty(len(qkv), qkv.shape[1] // 3)
        sizes = [prod(shape) * count for shape, count in chunk.runs]
        for (shape, count), run, rows in zip(chunk.runs, qkv.split(sizes), attended.split(sizes), strict=True):
            self._attend_into(rows.unflatten(0, (count, -1)), run.unflatten(0, (count, -1)), self._biases[shape])
        return attended

    def _attend_into(self, out: Tensor, qkv: Tensor, bias: Tensor) -> None:
        heads = attend(qkv, bias)
        out.view_as(heads).copy_(heads)


class _FusedBlock(_Block):
    def _update(self, tokens: Tensor, chunk: Chunk) -> None:
        attended = self._attend(self._qkv(fused.normalised(tokens, chunk.rows)), chunk)
        rows = fused.normalised(tokens, chunk.rows, after_adding=self._projection(attended))
        fused.add(tokens, chunk.rows, self._narrowing(self._widening.then_gelu(rows)))

    def _attend_into(self, out: Tensor, qkv: Tensor, bias: Tensor) -> None:
        fused.attend_into(out, qkv, bias)


def _tokens_from(
    make: Callable[[Tensor], Tensor], moments: Tensor, width: int, chunk_tokens: int, spread: Spread
) -> Tensor:
    """`make` turns (moments, side, side, ...) into a row for each place. Each chunk goes straight to its rows."""
    tokens = torch.empty(*moments.shape[:3], width, device=moments.device)
    step = max(1, chunk_tokens // prod(moments.shape[1:3]))

    def fill(start: int) -> None:
        tokens[start : start + step].view(-1, width).copy_(make(moments[start : start + step]))

    list(spread(fill, range(0, len(moments), step)))
    return tokens.view(-1, width)


def _normalised(rows: Tensor) -> Tensor:
    width = rows.shape[1:]  # without a gain and an offset, PyTorch's CPU kernel is three times as slow
    return functional.layer_norm(rows, width, rows.new_ones(width), rows.new_zeros(width))


def swin_tensors(checkpoint: Tensors, size: SwinSize) -> Tensors:
    """Moves the tensors out of a checkpoint from torchvision, the original repository or MMAction2."""
    tensors = {_torchvision_name(name): tensor for name, tensor in without_prefix(checkpoint).items()}
    check_shapes(tensors, tensor_shapes(size))
    if f"features.4.{size.depths[2]}.norm1.weight" in tensors:
        raise WrongWeights(f"its third stage has more than {size.depths[2]} blocks")
    return tensors


def tensor_shapes(size: SwinSize) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}

    def add_layer(name: str, *weight_shape: int) -> None:
        shapes.update({f"{name}.weight": weight_shape, f"{name}.bias": weight_shape[:1]})

    add_layer("patch_embed.proj", size.width, 3, *PATCH)
    add_layer("patch_embed.norm", size.width)
    for stage, depth in enumerate(size.depths):
        width = size.width << stage
        if stage:
            add_layer(f"features.{2 * stage - 1}.norm", 2 * width)
            shapes[f"features.{2 * stage - 1}.reduction.weight"] = (width, 2 * width)
        for block in (f"features.{2 * stage}.{index}" for index in range(depth)):
            add_layer(f"{block}.norm1", width)
            add_layer(f"{block}.attn.qkv", 3 * width, width)
            shapes[f"{block}.attn.relative_position_bias_table"] = (TABLE_ROWS, width // HEAD_WIDTH)
            add_layer(f"{block}.attn.proj", width, width)
            add_layer(f"{block}.norm2", width)
            add_layer(f"{block}.mlp.0", 4 * width, width)
            add_layer(f"{block}.mlp.3", width, 4 * width)
    add_layer("norm", width)
    return shapes


def _torchvision_name(name: str) -> str:
    name = re.sub(r"^layers\.(\d)\.blocks", lambda match: f"features.{2 * int(match[1])}", name)
    name = re.sub(r"^layers\.(\d)\.downsample", lambda match: f"features.{2 * int(match[1]) + 1}", name)
    return re.sub(r"^norm3\.", "norm.", name).replace("mlp.fc1", "mlp.0").replace("mlp.fc2", "mlp.3")
