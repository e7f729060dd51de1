"""bf16 attention and norms from `_fused.c`, for a CPU with AVX-512 BF16.

With bf16's fast products, PyTorch spends nearly half its time in passes between them. The kernels are built at install
where there is a C compiler.
"""

from importlib import import_module
from importlib.util import find_spec

import torch
from torch import Tensor

from aqa_pipeline.extractors.backbones.swin_layers import HEAD_WIDTH

_NAME = f"{__package__}._fused"
AVAILABLE = find_spec(_NAME) is not None and torch.cpu._is_avx512_bf16_supported()
if AVAILABLE:
    _kernels = import_module(_NAME)


def attend_into(out: Tensor, qkv: Tensor, bias: Tensor) -> None:
    """`attention.attend`, with `out` as (boxes, tokens, channels)."""
    heads, moments, places, tokens = bias.shape
    boxes, channels = len(qkv), heads * HEAD_WIDTH
    assert bias.dtype == torch.bfloat16 and bias.stride(3) == 1 and tokens == moments * places
    addresses = _address(out, (boxes, tokens, channels)), _address(qkv, (boxes, tokens, 3 * channels)), bias.data_ptr()
    _kernels.attend(*addresses, boxes, moments, places, channels, *bias.stride()[:3])


def normalised(tokens: Tensor, rows: Tensor, after_adding: Tensor | None = None) -> Tensor:
    """The layer norm of those rows of `tokens`, in bf16. What is added stays in `tokens`."""
    out = torch.empty(len(rows), tokens.shape[1], dtype=torch.bfloat16)
    _add_and_normalise(out, tokens, rows, after_adding)
    return out


def add(tokens: Tensor, rows: Tensor, updates: Tensor) -> None:
    _add_and_normalise(None, tokens, rows, updates)


def _add_and_normalise(out: Tensor | None, tokens: Tensor, rows: Tensor, updates: Tensor | None) -> None:
    shape = len(rows), tokens.shape[1]
    assert shape[1] % HEAD_WIDTH == 0
    _kernels.add_and_normalise(
        _address(out, shape),
        _address(tokens, tokens.shape, torch.float32),
        _address(rows, shape[:1], torch.int64),
        _address(updates, shape),
        *shape,
    )


def _address(tensor: Tensor | None, shape: tuple[int, ...], dtype: torch.dtype = torch.bfloat16) -> int:
    if tensor is None:
        return 0
    assert tensor.is_cpu and tensor.is_contiguous() and (tensor.shape, tensor.dtype) == (shape, dtype)
    return tensor.data_ptr()
