"""Attention and the fused kernels, against the textbook's arithmetic in double precision."""

from math import prod

import pytest
import torch

from aqa_pipeline.extractors.backbones import fused
from aqa_pipeline.extractors.backbones.swin_layers import HEAD_WIDTH, TABLE_ROWS, WINDOW, attend, position_biases

HEADS = 3
SIZES_OF_LOGITS = [(0.3, 0), (6, 0), (0.3, 55), (0.3, 200), (0.3, -60), (0.3, -200)]
BF16_ROUNDING = 2**-8

needs_kernels = pytest.mark.skipif(not fused.AVAILABLE, reason="no AVX-512 BF16, or no compiler at install")


def textbook(qkv, table, shape):
    places = torch.cartesian_prod(*map(torch.arange, shape))
    lags = places[:, None] - places + torch.tensor(WINDOW) - 1
    bias = table.view(*(2 * side - 1 for side in WINDOW), HEADS)[lags.unbind(-1)].permute(2, 0, 1)
    query, key, value = qkv.double().unflatten(2, (3, HEADS, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
    return ((query @ key.mT + bias).softmax(-1) @ value).transpose(1, 2)


@pytest.mark.parametrize("shape", [(8, 7, 7), (4, 3, 4)])
@pytest.mark.parametrize(("spread", "offset"), SIZES_OF_LOGITS)
def test_logits_of_any_size_give_the_softmax(shape, spread, offset):
    generator = torch.Generator().manual_seed(0)
    qkv = spread * torch.randn(2, prod(shape), 3 * HEADS * HEAD_WIDTH, generator=generator)
    table = offset + torch.randn(TABLE_ROWS, HEADS, generator=generator)
    found = attend(qkv, position_biases(table, (16, 14, 14), shifted=True)[shape])
    expected = textbook(qkv, table, shape)
    assert (found - expected).norm() < 5e-5 * expected.norm()


@needs_kernels
@pytest.mark.parametrize(("spread", "offset"), SIZES_OF_LOGITS)
def test_fused_attention_gives_the_softmax_in_every_shape_of_box(spread, offset):
    generator = torch.Generator().manual_seed(0)
    table = (offset + torch.randn(TABLE_ROWS, HEADS, generator=generator)).bfloat16()
    for shape, bias in position_biases(table, (16, 14, 14), shifted=True).items():
        qkv = (spread * torch.randn(2, prod(shape), 3 * HEADS * HEAD_WIDTH, generator=generator)).bfloat16()
        found = torch.zeros(3, prod(shape), HEADS * HEAD_WIDTH, dtype=torch.bfloat16)
        fused.attend_into(found[:2], qkv, bias)
        expected = textbook(qkv, table, shape).flatten(2)
        assert ((found[:2] - expected).norm(dim=2) < BF16_ROUNDING * expected.norm(dim=2)).all()
        assert not found[2].any()


@needs_kernels
@pytest.mark.parametrize("width", [96, 1024])
def test_fused_norms_add_to_their_own_rows_only(width):
    generator = torch.Generator().manual_seed(0)
    tokens, rows = 100 + torch.randn(9, width, generator=generator), torch.tensor([7, 0, 8])
    updates = torch.randn(3, width, generator=generator).bfloat16()
    tokens[0], updates[1] = 4, 0  # no variance
    expected = tokens.index_add(0, rows, updates.float())
    found = fused.normalised(tokens, rows, after_adding=updates)
    norms = torch.nn.functional.layer_norm(expected[rows].double(), [width])
    assert torch.allclose(found.double(), norms, rtol=BF16_ROUNDING, atol=1e-4)
    assert torch.equal(fused.normalised(tokens, rows), found)
    assert torch.equal(tokens, expected)
    fused.add(tokens, rows, updates)
    assert torch.equal(tokens, expected.index_add(0, rows, updates.float()))
