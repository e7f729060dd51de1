"""HDFF, the supplement's Algorithm 2, with its subspace weighting (SGDW) and variance gating."""

import torch
from torch import Tensor, nn

from aqa_pipeline.models.layers import masked_softmax, mlp
from aqa_pipeline.models.settings import HarpSettings


class DynamicTanh(nn.Module):
    """weight * tanh(alpha * x) + bias, which HARP has in place of a layer norm."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.tensor(0.5))
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, values: Tensor) -> Tensor:
        return torch.addcmul(self.bias, self.weight, torch.tanh(self.alpha * values))


class DynamicWeights(nn.Module):
    """SGDW: a logit for each of N parts (B, N, C), and their softmax at a learnt temperature."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.logit = nn.Linear(width, 1, bias=False)
        self.log_temperature = nn.Parameter(torch.tensor(0.0))

    def forward(self, parts: Tensor, mask: Tensor | None = None) -> Tensor:
        logits = self.logit(parts)[..., 0].float() / self.log_temperature.exp()
        return logits.softmax(-1) if mask is None else masked_softmax(logits, mask)


def variance_gate(values: Tensor, enabled: bool) -> Tensor:
    """sigmoid(Var(x)) * x, the variance being over channels."""
    if not enabled:
        return values
    return torch.sigmoid(values.float().var(-1, keepdim=True, correction=0)) * values


class Level(nn.Module):
    """Lines 7 to 18, for one number of subspaces."""

    def __init__(self, settings: HarpSettings, count: int) -> None:
        super().__init__()
        width, part = settings.width, settings.width // count
        self.count, self.gating = count, settings.variance_gating
        self.position = nn.Parameter(0.02 * torch.randn(count, part))
        self.encode = nn.Sequential(nn.Linear(part, part), DynamicTanh(part))
        self.context = nn.Conv1d(part, part, 3, padding=1, groups=part)
        self.weights = DynamicWeights(part)
        self.feed_forward = nn.Sequential(DynamicTanh(width), mlp(width, 2 * width, width, settings.dropout))

    def forward(self, current: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next level's input, the feed-forward output, and the encoded subspaces."""
        parts = current.unflatten(1, (self.count, -1))
        encoded = self.encode(parts + self.position)
        context = self.context(encoded.transpose(1, 2)).transpose(1, 2)
        weights = self.weights(parts + context)
        refined = self.feed_forward((variance_gate(encoded, self.gating) + context * weights[..., None]).flatten(1))
        return refined + variance_gate(current, self.gating), refined, encoded


def _projection(inputs: int, outputs: int) -> nn.Linear:
    """Dynamic Tanh halves a small signal, where a layer norm would restore it, so these start out doubling it."""
    projection = nn.Linear(inputs, outputs)
    nn.init.normal_(projection.weight, std=2 * inputs**-0.5)
    return projection


class Entry(nn.Module):
    """Lines 1 to 4: the enhanced feature, joined by UCO's."""

    def __init__(self, settings: HarpSettings) -> None:
        super().__init__()
        self.project = nn.Sequential(_projection(settings.width, settings.width), DynamicTanh(settings.width))
        self.fuse = _projection(2 * settings.width, settings.width) if settings.uco else None

    def forward(self, enhanced: Tensor, unified: Tensor) -> Tensor:
        projected = self.project(enhanced)
        return projected if self.fuse is None else self.fuse(torch.cat([projected, unified], 1))


class Hierarchy(nn.Module):
    """Lines 5 to 23."""

    def __init__(self, settings: HarpSettings) -> None:
        super().__init__()
        width, self.gating = settings.width, settings.variance_gating
        self.levels = nn.ModuleList(Level(settings, count) for count in settings.subspaces)
        self.norm = DynamicTanh(width)
        self.residual = mlp(width, width, width, settings.dropout)
        self.leave = nn.Sequential(_projection(width, width), DynamicTanh(width))

    def forward(self, current: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The fused feature, and each level's `subspaces_<n>` (B, count, C)."""
        subspaces = {}
        for number, level in enumerate(self.levels):
            current, refined, subspaces[f"subspaces_{number}"] = level(current)
        normed = self.norm(current)
        return self.leave(normed + self.residual(normed) + variance_gate(refined, self.gating)), subspaces
