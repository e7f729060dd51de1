"""Video Swin's linear layers and window attention, in the fastest form for each device.

torchvision rolls the tokens, cuts equal windows and masks the pairs that the roll brought together. The same pairs
attend to each other if the unrolled grid is cut into boxes that are smaller at its edges. That needs no roll and no
mask, and skips the masked pairs' arithmetic.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import chain, pairwise, product
from math import e, log2, prod
from typing import Protocol, cast

import torch
from torch import Tensor
from torch.nn import functional

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.devices import DTYPES, arithmetic_dtype, single_threaded

Shape = tuple[int, int, int]  # time, height, width

HEAD_WIDTH = 32
WINDOW: Shape = (8, 7, 7)
TABLE_ROWS = prod(2 * side - 1 for side in WINDOW)
CPU_ROWS = 784  # what a CPU gets at a time: two attention windows
_TINY = 1e-12  # a scale for what is all zeros
# Attention within boxes of one shape.
# Queries, keys and values are (heads, boxes, tokens, width). The bias is (heads, moments, places, tokens), a view from
# `windows.position_biases`, which wants the keys' moments from last to first.
_LOGIT_BYTES = 1_250_000  # at a time, to stay in a core's cache
_SAFE_SUM = 2.0**90  # of a row's weights: up to this, and down to its inverse, none that matters leaves a float's range


@dataclass(frozen=True)
class Chunk:
    """Whole boxes, which can go through a block without the other tokens."""

    rows: torch.Tensor  # the tokens' places in the flattened grids, box after box
    runs: tuple[tuple[Shape, int], ...]  # a shape, and how many boxes in a row have it


@lru_cache(maxsize=128)
def chunks_of(batch: int, grid: Shape, shifted: bool, most_tokens: int, device: torch.device) -> list[Chunk]:
    """All boxes of a batch of grids. A chunk holds whole windows, so that every chunk has as many tokens."""
    windows = sorted(_windows(batch, grid, shifted), key=lambda boxes: [box.shape for box in boxes])
    step = most_tokens // prod(WINDOW)
    chunks = []
    for start in range(0, len(windows), step):
        boxes = sorted(chain(*windows[start : start + step]), key=lambda box: box.shape)
        runs = Counter(cast(Shape, tuple(box.shape)) for box in boxes)
        chunks.append(Chunk(torch.cat([box.flatten() for box in boxes]).to(device), tuple(runs.items())))
    return chunks


def position_biases(table: torch.Tensor, grid: Shape, shifted: bool) -> dict[Shape, torch.Tensor]:
    """For each shape of box, what is added to its logits: (heads, query's moment, query's place, key).

    Only the lag between two tokens matters. With the keys' moments from last to first, a later query's row is an
    earlier one's moved along, so all moments and lengths of box are views of one small tensor.
    """
    times, heights, widths = ({end - start for start, end in cuts} for cuts in _cuts(grid, shifted))
    by_head, biases = table.T.contiguous(), {}
    for height, width in product(heights, widths):
        rows, area = _table_rows(height, width).to(table.device), height * width
        by_lag = by_head.index_select(1, rows.flatten()).view(-1, *rows.shape)
        for time in times:
            lags = by_lag.narrow(2, (WINDOW[0] - time) * area, (2 * time - 1) * area)
            biases[time, height, width] = lags.unfold(2, time * area, area).transpose(1, 2)
    return biases


def _cuts(grid: Shape, shifted: bool) -> list[list[tuple[int, int]]]:
    """Along each axis, where boxes begin and end. An axis that one window covers is never shifted."""
    return [
        list(pairwise(sorted({0, *range(side // 2 if shifted and size > side else 0, size, side), size})))
        for size, side in zip(grid, WINDOW, strict=True)
    ]


def _windows(batch: int, grid: Shape, shifted: bool) -> list[list[torch.Tensor]]:
    """Each window's boxes, as places in the flattened grids. Boxes at opposite edges share a window."""
    windows = defaultdict(list)
    for index, places in enumerate(torch.arange(batch * prod(grid)).view(batch, *grid)):
        for cuts in product(*_cuts(grid, shifted)):
            window = [
                -(-start // side) % (size // side) for (start, _), side, size in zip(cuts, WINDOW, grid, strict=True)
            ]
            windows[index, *window].append(places[tuple(slice(*cut) for cut in cuts)])
    return list(windows.values())


@cache
def _table_rows(height: int, width: int) -> torch.Tensor:
    """The bias table's row for each token of one moment, against each token of every later and earlier moment."""
    table = torch.arange(TABLE_ROWS).view([2 * side - 1 for side in WINDOW])
    queries, keys = table[WINDOW[0] - 1, :height, :width], table[:, :height, :width].flip(0)
    return queries.reshape(-1, 1) - keys.reshape(1, -1) + TABLE_ROWS // 2


class Linear(Protocol):
    def __call__(self, inputs: Tensor) -> Tensor: ...

    def then_gelu(self, inputs: Tensor) -> Tensor: ...

    def added_to(self, residual: Tensor, inputs: Tensor) -> Tensor:
        """`residual` stays fp32 at any precision, so that rounding does not add up. It may be overwritten."""
        ...


def make_linear(weight: Tensor, bias: Tensor, device: torch.device, precision: str) -> Linear:
    instructions = torch.backends.cpu.get_cpu_capability() if device.type == "cpu" else None
    if precision == "int8":
        if instructions not in {"AVX2", "AVX512"}:
            raise AqaError("int8 needs an x86-64 processor with AVX2. Choose another --precision.")
        return Int8Linear(weight, bias)
    dtype = arithmetic_dtype(device, precision)
    weight, bias = (tensor.to(device, DTYPES[precision]).to(dtype) for tensor in (weight, bias))
    return PackedLinear(weight, bias) if instructions == "AVX512" else PlainLinear(weight, bias)


class PlainLinear:
    """PyTorch's BLAS, which is the fastest on GPUs and with AVX2."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias = weight.T.contiguous(), bias

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self._bias, inputs.to(self._bias.dtype), self._weight)

    def then_gelu(self, inputs: Tensor) -> Tensor:
        return torch.ops.aten.gelu_(self(inputs))

    def added_to(self, residual: Tensor, inputs: Tensor) -> Tensor:
        if inputs.dtype == residual.dtype:
            return residual.addmm_(inputs, self._weight).add_(self._bias)
        return residual.add_(self(inputs))


class PackedLinear:
    """oneDNN's kernels, with the weight laid out for them once. Unlike MKL's, they use AVX-512 on AMD too."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        with single_threaded():  # as it will run: the layout may depend on that
            self._weight, self._bias = torch.ops.mkldnn._reorder_linear_weight(weight, CPU_ROWS), bias

    def __call__(self, inputs: Tensor) -> Tensor:
        return self._product(inputs, "none")

    def then_gelu(self, inputs: Tensor) -> Tensor:
        return self._product(inputs, "gelu")

    def added_to(self, residual: Tensor, inputs: Tensor) -> Tensor:
        return residual.add_(self(inputs))

    def _product(self, inputs: Tensor, then: str) -> Tensor:
        inputs = inputs.to(self._bias.dtype)
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, then, [], "none")


class Int8Linear:
    """Weights in 7 bits with a scale per output, and inputs in 8 bits with a scale per row.

    With 8-bit weights the sums would saturate on processors without VNNI. Trained weights need two things more. Each
    channel's range is shared between weights and inputs. And the rows' mean, whose error pooling would not average
    away, goes through the layer in fp32.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias, self._gains = weight, bias, weight.norm(dim=0).sqrt().clamp(min=_TINY)
        weight = weight / self._gains
        scales = (weight.abs().amax(1) / 63).clamp(min=_TINY)
        levels = (weight / scales[:, None]).round().to(torch.int8)
        self._kernel = partial(
            torch.ops.onednn.qlinear_pointwise.default,
            x_scale=1.0,
            x_zero_point=128,
            qw=torch.ops.onednn.qlinear_prepack(levels, [CPU_ROWS, weight.shape[1]]),
            w_scale=scales,
            w_zero_point=torch.zeros(len(scales), dtype=torch.int64),
            bias=None,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="none",
        )

    def __call__(self, inputs: Tensor) -> Tensor:
        mean = inputs.mean(0)
        centred = torch.addcmul(-mean * self._gains, inputs, self._gains)
        scales = torch.maximum(centred.amax(1), -centred.amin(1)).div_(127).clamp_(min=_TINY)
        levels = torch.addcdiv(torch.tensor(128.5), centred, scales[:, None], out=centred)
        products = self._kernel(torch.from_numpy(levels.numpy().astype("uint8")))  # NumPy's cast is faster
        offset = torch.addmv(self._bias, self._weight, mean) - scales @ products / len(inputs)
        return torch.addcmul(offset, products, scales[:, None], out=products)

    def then_gelu(self, inputs: Tensor) -> Tensor:
        return torch.ops.aten.gelu_(self(inputs))

    def added_to(self, residual: Tensor, inputs: Tensor) -> Tensor:
        return residual.add_(self(inputs))


def attend(qkv: Tensor, bias: Tensor) -> Tensor:
    """From (boxes, tokens, 3 * channels) to (boxes, tokens, heads, width). The queries are already scaled."""
    boxes, tokens = qkv.shape[:2]
    heads, moments = bias.shape[:2]
    parts = qkv.view(boxes, moments, -1, 3, heads, HEAD_WIDTH).permute(3, 4, 0, 1, 2, 5)
    query, (key, value) = parts[0].flatten(2, 3), parts[1:].flip(3).flatten(3, 4)
    attended = _without_maximum(query, key, value, bias) if qkv.device.type == "cpu" else None
    if attended is not None:
        return attended.permute(1, 2, 0, 3)
    query, key, value = (part.transpose(0, 1) for part in (query, key, value))
    mask = bias.reshape(1, heads, tokens, tokens)
    return functional.scaled_dot_product_attention(query, key, value, mask, scale=1).transpose(1, 2)


def _without_maximum(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor | None:
    """Level with PyTorch's CPU kernel in fp32, and three times as fast in bf16. None if the logits are too large.

    A softmax subtracts each row's maximum only to stay in range, so that pass is left out and the range checked
    afterwards. The products are divided by the weights' sums, which is less work than dividing the weights.
    """
    heads, boxes, tokens, _ = query.shape
    step = min(heads, max(1, _LOGIT_BYTES // (boxes * tokens**2 * query.element_size())))
    room, sums = query.new_empty(step * boxes, tokens, tokens), query.new_empty(heads * boxes, tokens, 1)
    query, key, value = (part.contiguous().flatten(0, 1) for part in (query, key, value))
    products = torch.empty_like(query)
    groups = (part.split(step * boxes) for part in (query, key.mT, value, sums, products))
    for offsets, queries, keys, values, total, result in zip(bias[:, None].split(step), *groups, strict=True):
        weights = room[: len(queries)]
        weights.view(-1, boxes, *offsets.shape[2:]).copy_(offsets)
        weights.baddbmm_(queries, keys, beta=log2(e), alpha=log2(e)).exp2_()  # exp is slower
        torch.sum(weights, -1, keepdim=True, out=total)
        torch.bmm(weights, values, out=result)
    least, most = sums.aminmax()
    if not 1 / _SAFE_SUM < least.item() <= most.item() < _SAFE_SUM:
        return None
    return products.div_(sums).unflatten(0, (heads, boxes))
