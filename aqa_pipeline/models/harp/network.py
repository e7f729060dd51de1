"""HARP's network."""

import torch
from torch import Tensor, nn

from aqa_pipeline.models.batches import Batch
from aqa_pipeline.models.harp.fusion import DynamicTanh, DynamicWeights, Entry, Hierarchy
from aqa_pipeline.models.harp.losses import HarpLoss
from aqa_pipeline.models.layers import Outputs, masked_mean, mlp, sinusoids, weighted_mean
from aqa_pipeline.models.settings import HarpSettings

_LOG_VARIANCE_LIMIT = 8.0  # MVP divides by the variance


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
        entered = self.entry(enhanced, unified)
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
