"""HARP's network and its losses, by the supplement's algorithms and equations."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from aqa_pipeline.models.clips import Batch
from aqa_pipeline.models.harp import HarpSettings
from aqa_pipeline.models.layers import (
    MomentsProjection,
    Outputs,
    masked_mean,
    masked_softmax,
    mlp,
    sinusoids,
    weighted_mean,
)

_LOG_VARIANCE_LIMIT = 8.0  # MVP divides by the variance
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "softplus": softplus,
}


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


class _QueryLayer(nn.Module):
    def __init__(self, settings: HarpSettings) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout
        self.norm, self.dropout = DynamicTanh(width), nn.Dropout(dropout)
        self.attend = nn.MultiheadAttention(width, settings.heads, dropout, batch_first=True)
        self.feed_forward = nn.Sequential(DynamicTanh(width), mlp(width, 2 * width, width, dropout))

    def forward(self, queries: Tensor, steps: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        read, attention = self.attend(self.norm(queries), steps, steps, key_padding_mask=~mask)
        queries = queries + self.dropout(read)
        return queries + self.dropout(self.feed_forward(queries)), attention


class TemporalEnhancement(nn.Module):
    """Learnt queries read the clip, and attention pooling makes them one vector."""

    def __init__(self, settings: HarpSettings) -> None:
        super().__init__()
        self.queries = nn.Parameter(0.5 * torch.randn(settings.queries, settings.width))
        self.layers = nn.ModuleList(_QueryLayer(settings) for _ in range(settings.layers))
        self.pool = DynamicWeights(settings.width)

    def forward(self, steps: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The vector, and the attention (B, T) that each step gets: the mean of the layers'."""
        steps = steps + sinusoids(batch.steps, steps.shape[2])
        queries, attentions = self.queries.expand(len(steps), -1, -1), []
        for layer in self.layers:
            queries, attention = layer(queries, steps, batch.mask)
            attentions.append(attention)
        weights = self.pool(queries)[:, None]
        return weighted_mean(queries, weights)[:, 0], weighted_mean(torch.stack(attentions).mean(0), weights)[:, 0]


class Uco(nn.Module):
    """Algorithm 1: the clip as one subspace, and a score from that alone."""

    def __init__(self, settings: HarpSettings, features: int) -> None:
        super().__init__()
        self.convolution = nn.Linear(features, settings.width)  # a kernel of one step
        self.weights = DynamicWeights(settings.width)
        self.project = nn.Linear(settings.width, settings.width)
        self.head = mlp(settings.width, settings.width // 2, 1, settings.dropout)

    def forward(self, batch: Batch) -> Tensor:
        steps = self.convolution(batch.features)
        # The projection is linear, so pooling first gives the same for less work.
        return self.project(weighted_mean(steps, self.weights(steps, batch.mask)[:, None])[:, 0])


class Harp(nn.Module):
    """`score` is the Gaussian's mean. Only training draws a `sample` from it, and asks UCO for its score."""

    def __init__(self, settings: HarpSettings, features: int) -> None:
        super().__init__()
        self.probabilistic = settings.mvp
        self.project = nn.Linear(features, settings.width)
        self.moments = MomentsProjection(min(settings.second_order, features), settings.width, gain=30)
        self.enhancement = TemporalEnhancement(settings) if settings.temporal_enhancement else None
        self.uco = Uco(settings, features) if settings.uco else None
        self.entry = Entry(settings)
        self.hierarchy = Hierarchy(settings) if settings.hdff else None
        self.head = mlp(settings.width, settings.width // 2, 2, settings.dropout)
        self.loss = HarpLoss(settings)  # its scalars are learnt with the rest

    def forward(self, batch: Batch) -> Outputs:
        if self.enhancement is None:
            enhanced = self.project(masked_mean(batch.features, batch.mask))
            attention = batch.mask / batch.mask.sum(1, keepdim=True)
        else:
            enhanced, attention = self.enhancement(self.project(batch.features), batch)
        unified = None if self.uco is None else self.uco(batch)
        entered = self.entry(enhanced, unified) + self.moments(batch)
        fused, outputs = (entered, {}) if self.hierarchy is None else self.hierarchy(entered)
        mean, log_variance = self.head(fused).float().unbind(1)
        outputs |= {"score": mean, "attention": attention}
        if self.probabilistic:
            outputs["sigma"] = (_LOG_VARIANCE_LIMIT / 2 * torch.tanh(log_variance / _LOG_VARIANCE_LIMIT)).exp()
        if self.training:
            outputs["sample"] = mean + outputs["sigma"] * torch.randn_like(mean) if self.probabilistic else mean
            if self.uco is not None:
                outputs["uco_score"] = self.uco.head(unified)[:, 0].float()
        return outputs


def subspace_similarity(subspaces: Tensor) -> Tensor:
    """(B, N, C) gives the cosines (B, N, N)."""
    unit = normalize(subspaces.float(), dim=-1)
    return unit @ unit.transpose(1, 2)


def orthogonality_penalty(subspaces: Tensor) -> Tensor:
    """The mean squared cosine between a level's different subspaces."""
    count = subspaces.shape[1]
    others = 1 - torch.eye(count, device=subspaces.device)
    return (subspace_similarity(subspaces).square() * others).sum((1, 2)).mean() / max(1, count * (count - 1))


class HarpLoss(nn.Module):
    """A gap is the better clip's score minus the worse one's."""

    def __init__(self, settings: HarpSettings) -> None:
        super().__init__()
        self.settings = settings
        self.log_alpha = nn.Parameter(torch.tensor(0.0))
        self.log_beta = nn.Parameter(torch.tensor(math.log(0.5)))
        self.log_lambda = nn.Parameter(torch.tensor(0.0))
        self.log_kappa = nn.Parameter(torch.tensor(0.0))
        self.logit_eta = nn.Parameter(torch.tensor(0.0))

    def dym(self, gap: Tensor, margin: float) -> Tensor:
        """Equations 1 and 2, for each pair. With DyM off, the margin is fixed."""
        if not self.settings.dym:
            return (margin - gap).relu()
        activation = _ACTIVATIONS[self.settings.margin_activation]
        return (self.log_alpha.exp() * activation(self.log_beta.exp() * gap) + margin - gap).relu()

    def mvp(self, gap: Tensor, variance: Tensor) -> Tensor:
        """Equations 8 to 10, for each pair; `variance` is the sum of its two."""
        ranking = -torch.special.log_ndtr(gap / variance.sqrt()) + self.dym(gap, self.settings.mvp_margin)
        spread = torch.log(self.logit_eta.sigmoid() + variance)
        return self.log_lambda.exp() * ranking / variance + self.log_kappa.exp() * spread

    def forward(self, outputs: Outputs, pairs: Tensor) -> Tensor:
        """`pairs` (P, 2) are places in the batch, the better first."""
        settings, (better, worse) = self.settings, pairs.unbind(1)

        def gap(name: str) -> Tensor:
            return outputs[name][better] - outputs[name][worse]

        sampled_gap = gap("sample")
        loss = self.dym(sampled_gap, settings.score_margin)
        if settings.uco:
            uco_gap = gap("uco_score")
            loss = loss + self.dym(uco_gap, settings.uco_margin)
            loss = loss + self.dym(sampled_gap - uco_gap.detach(), settings.contrast_margin)
        if settings.mvp:
            variance = outputs["sigma"].square()
            loss = loss + self.mvp(gap("score"), variance[better] + variance[worse])
        penalty = sum(orthogonality_penalty(value) for name, value in outputs.items() if name.startswith("subspaces_"))
        return loss.mean() + settings.orthogonality_weight * penalty
