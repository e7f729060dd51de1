"""From an actionness curve to segments."""

import torch
from torch import Tensor
from torch.nn.functional import pad


def decode_segments(
    actionness: Tensor, mask: Tensor, max_segments: Tensor, threshold: Tensor, min_length: Tensor
) -> Tensor:
    """(B, K, T): which steps are in each segment, the most confident first; rows beyond a clip's last are empty.

    A segment is a run of at least `min_length` steps at or above `threshold`. Of these, the `max_segments` with the
    highest mean actionness are kept, and a clip without any is one segment. Each parameter has a value per clip.
    """
    active = (actionness >= threshold[:, None]) & mask
    starts = active & ~pad(active, (1, 0))[:, :-1]
    run_of_step = starts.cumsum(1) * active  # from 1
    numbers = torch.arange(1, (mask.shape[1] + 1) // 2 + 1, device=mask.device)
    runs = run_of_step[:, None] == numbers[:, None]
    lengths = runs.sum(-1)
    confidence = (runs.float() * actionness[:, None]).sum(-1) / lengths.clamp(min=1)
    long_enough = lengths >= min_length[:, None]
    order = confidence.masked_fill(~long_enough, -1).argsort(dim=1, descending=True, stable=True)
    order = order[:, : int(max_segments.max())]
    kept = long_enough.gather(1, order) & (numbers[: order.shape[1]] <= max_segments[:, None])
    segments = (run_of_step[:, None] == order[..., None] + 1) & kept[..., None]
    segments[:, 0] |= mask & ~kept[:, :1]
    return segments


def pseudo_actionness(progress: Tensor, lengths: Tensor, segments: Tensor) -> Tensor:
    """(B, T): 1 in the middle three fifths of each of `segments` equal parts; a part has at least three steps."""
    parts = torch.minimum(segments, (lengths // 3).clamp(min=1))
    within_part = (progress * parts[:, None]) % 1
    return ((within_part - 0.5).abs() <= 0.3).float()
