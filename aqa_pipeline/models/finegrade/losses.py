"""FineGrade's losses. An unknown target is NaN, and adds nothing."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus


def squared_error(predicted: Tensor, target: Tensor, scale: Tensor) -> Tensor:
    """The mean of ((predicted - target) / scale) ** 2 where the target is known."""
    return _mean_where(((predicted - target.nan_to_num()) / scale).square(), ~target.isnan())


def ranking_loss(predicted: Tensor, target: Tensor, scale: Tensor, events: Tensor) -> Tensor:
    """The mean of log(1 + exp(-gap / scale)) over the pairs of one event whose targets differ."""
    ordered = (target[:, None] > target) & (events[:, None] == events)
    return _mean_where(softplus((predicted - predicted[:, None]) / scale), ordered)


def actionness_loss(logits: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    return _mean_where(binary_cross_entropy_with_logits(logits, target, reduction="none"), mask)


def _mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    return (values * chosen).sum() / chosen.sum().clamp(min=1)
