"""Small pieces that both networks use."""

import torch
from torch import Tensor, nn

Outputs = dict[str, Tensor]


def sinusoids(positions: Tensor, width: int) -> Tensor:
    frequencies = 10_000 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    angles = positions[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], -1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """(B, T, C) under weights (B, N, T) gives (B, N, C); zeros where all weights are 0."""
    weights = weights.float()
    return (weights / weights.sum(-1, keepdim=True).clamp(min=1e-12)) @ values.float()


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return weighted_mean(values, mask[:, None])[:, 0]


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    return logits.float().masked_fill(~mask, -torch.inf).softmax(-1)


def mlp(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Dropout(dropout), nn.Linear(hidden, outputs))
