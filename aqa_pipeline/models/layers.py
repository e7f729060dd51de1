"""Small pieces that the models share."""

import torch
from torch import Tensor, nn

from aqa_pipeline.models.clips import Batch

Outputs = dict[str, Tensor]


class Standardiser(nn.Module):
    """Gives each feature mean 0 and variance 1; it changes nothing until it is fitted."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, values: Tensor) -> None:
        mean = values.mean(0)
        spread = (values - mean).square_().mean(0).sqrt()  # torch.std is many times slower along this axis
        varies = spread > 1e-5 * mean.abs()  # beyond what rounding does to a constant
        self.mean.copy_(mean)
        self.scale.copy_(torch.where(varies, 1 / spread, 0))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean.to(values.device)).mul_(self.scale.to(values.device))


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


class MomentsProjection(nn.Module):
    """The learnt half of second-order pooling: from a clip's moments to one vector. It starts from nothing."""

    def __init__(self, components: int, width: int, gain: float) -> None:
        super().__init__()
        self.gain = gain  # in effect its learning rate against that of the other layers
        self.weight = nn.Parameter(torch.zeros(components * (components + 1) // 2, width)) if components else None

    def forward(self, batch: Batch) -> Tensor:
        """(B, width), or (B, 1) of zeros where there is no such pooling."""
        if batch.moments is None or self.weight is None:
            return batch.features.new_zeros(len(batch.rows), 1)
        return self.gain * batch.moments @ self.weight
