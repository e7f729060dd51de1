"""HARP's losses, by the supplement's equations. A gap is the better clip's score minus the worse one's."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from aqa_pipeline.models.layers import Outputs
from aqa_pipeline.models.settings import HarpSettings

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "softplus": softplus,
}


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
