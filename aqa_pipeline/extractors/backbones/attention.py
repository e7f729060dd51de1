"""Attention within boxes of one shape: (boxes, tokens, 3, heads, width) to (boxes * tokens, heads * width)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Attention = Callable[[Tensor, Tensor], Tensor]

_MOST_LOGITS = 4 * 392 * 392  # at a time; 1.2 MB in bf16


def choose_attention(device: torch.device, dtype: torch.dtype) -> Attention:
    return fused_attention


def fused_attention(qkv: Tensor, bias: Tensor) -> Tensor:
    heads = functional.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4), bias, scale=1)
    return heads.transpose(1, 2).flatten(2).flatten(0, 1)


def stepwise_attention(qkv: Tensor, bias: Tensor) -> Tensor:
    boxes, tokens = qkv.shape[:2]
    step = max(1, _MOST_LOGITS // (boxes * tokens**2))
    by_head = qkv.permute(2, 3, 0, 1, 4).contiguous().flatten(1, 2)
    heads = torch.empty_like(by_head[0])
    parts = (tensor.split(step * boxes) for tensor in (*by_head, heads))
    for query, key, value, attended, biases in zip(*parts, bias.transpose(0, 1).split(step), strict=True):
        logits = torch.bmm(query, key.mT)
        logits.view(-1, boxes, tokens, tokens).add_(biases)
        torch.bmm(logits.softmax(-1), value, out=attended)
    return heads.view(-1, boxes * tokens, qkv.shape[-1]).transpose(0, 1).flatten(1)
