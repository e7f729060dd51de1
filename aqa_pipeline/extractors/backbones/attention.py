"""Attention within boxes of one shape.

Queries, keys and values are (heads, boxes, tokens, width). The bias is (heads, moments, places, tokens), a view from
`windows.position_biases`, which wants the keys' moments from last to first.
"""

from math import e, log2

import torch
from torch import Tensor
from torch.nn import functional

from aqa_pipeline.extractors.backbones.swin_weights import HEAD_WIDTH

_LOGIT_BYTES = 1_250_000  # at a time, to stay in a core's cache
_SAFE_SUM = 2.0**90  # of a row's weights: up to this, and down to its inverse, none that matters leaves a float's range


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
    for offsets, queries, keys, values, total, product in zip(bias[:, None].split(step), *groups, strict=True):
        weights = room[: len(queries)]
        weights.view(-1, boxes, *offsets.shape[2:]).copy_(offsets)
        weights.baddbmm_(queries, keys, beta=log2(e), alpha=log2(e)).exp2_()  # exp is slower
        torch.sum(weights, -1, keepdim=True, out=total)
        torch.bmm(weights, values, out=product)
    least, most = sums.aminmax()
    if not 1 / _SAFE_SUM < least.item() <= most.item() < _SAFE_SUM:
        return None
    return products.div_(sums).unflatten(0, (heads, boxes))
