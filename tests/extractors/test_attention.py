"""Attention without the softmax's maximum, against the textbook's in double precision."""

from math import prod

import pytest
import torch

from aqa_pipeline.extractors.backbones.attention import attend
from aqa_pipeline.extractors.backbones.swin_weights import HEAD_WIDTH
from aqa_pipeline.extractors.backbones.windows import TABLE_ROWS, WINDOW, position_biases

HEADS = 3


def textbook(qkv, table, shape):
    places = torch.cartesian_prod(*map(torch.arange, shape))
    lags = places[:, None] - places + torch.tensor(WINDOW) - 1
    bias = table.view(*(2 * side - 1 for side in WINDOW), HEADS)[lags.unbind(-1)].permute(2, 0, 1)
    query, key, value = qkv.double().unflatten(2, (3, HEADS, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
    return ((query @ key.mT + bias).softmax(-1) @ value).transpose(1, 2)


@pytest.mark.parametrize("shape", [(8, 7, 7), (4, 3, 4)])
@pytest.mark.parametrize(("spread", "offset"), [(0.3, 0), (6, 0), (0.3, 55), (0.3, 200), (0.3, -60), (0.3, -200)])
def test_logits_of_any_size_give_the_softmax(shape, spread, offset):
    generator = torch.Generator().manual_seed(0)
    qkv = spread * torch.randn(2, prod(shape), 3 * HEADS * HEAD_WIDTH, generator=generator)
    table = offset + torch.randn(TABLE_ROWS, HEADS, generator=generator)
    found = attend(qkv, position_biases(table, (16, 14, 14), shifted=True)[shape])
    expected = textbook(qkv, table, shape)
    assert (found - expected).norm() < 5e-5 * expected.norm()
