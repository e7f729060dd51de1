"""Video Swin's attention windows, worked out once.

torchvision rolls the tokens, cuts equal windows and masks the pairs that the roll brought together. The same pairs
attend to each other if the unrolled grid is cut into boxes that are smaller at its edges. That needs no roll and no
mask, and skips the masked pairs' arithmetic.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise, product
from math import prod

import torch

Shape = tuple[int, int, int]  # time, height, width

WINDOW: Shape = (8, 7, 7)
TABLE_ROWS = prod(2 * side - 1 for side in WINDOW)


@dataclass(frozen=True)
class Chunk:
    """Whole boxes, which can go through a block without the other tokens."""

    rows: torch.Tensor  # the tokens' places in the flattened grids, box after box
    runs: tuple[tuple[Shape, int], ...]  # a shape, and how many boxes in a row have it


@lru_cache(maxsize=128)
def chunks_of(batch: int, grid: Shape, shifted: bool, most_tokens: int, device: torch.device) -> list[Chunk]:
    """All boxes of a batch of grids, in chunks of about equal size."""
    boxes = _boxes(batch, grid, shifted)
    total = batch * prod(grid)
    count = -(-total // most_tokens)
    shares: dict[int, dict[Shape, list[torch.Tensor]]] = defaultdict(lambda: defaultdict(list))
    taken = 0
    for shape in sorted(boxes, key=prod, reverse=True):
        for box in boxes[shape]:
            shares[(taken + len(box) // 2) * count // total][shape].append(box)
            taken += len(box)
    return [
        Chunk(
            torch.cat([box for run in share.values() for box in run]).to(device),
            tuple((shape, len(run)) for shape, run in share.items()),
        )
        for share in shares.values()
    ]


def position_biases(table: torch.Tensor, grid: Shape, shifted: bool) -> dict[Shape, torch.Tensor]:
    """For each shape of box, the (1, heads, tokens, tokens) that is added to its attention logits."""
    by_head = table.T.contiguous()
    longest: dict[tuple[int, int], torch.Tensor] = {}
    biases = {}
    for shape in sorted(product(*({b - a for a, b in cuts} for cuts in _cuts(grid, shifted))), reverse=True):
        time, height, width = shape
        tokens = prod(shape)
        if (height, width) not in longest:
            offsets = _table_rows((time, height, width)).to(table.device)
            longest[height, width] = by_head.index_select(1, offsets).view(1, -1, tokens, tokens)
        # Time varies slowest, so a shorter box's bias is a corner of a longer one's.
        biases[time, height, width] = longest[height, width][..., :tokens, :tokens]
    return biases


def _cuts(grid: Shape, shifted: bool) -> list[list[tuple[int, int]]]:
    """Along each axis, where boxes begin and end. An axis that one window covers is never shifted."""
    return [
        list(pairwise(sorted({0, *range(side // 2 if shifted and size > side else 0, size, side), size})))
        for size, side in zip(grid, WINDOW, strict=True)
    ]


def _boxes(batch: int, grid: Shape, shifted: bool) -> dict[Shape, list[torch.Tensor]]:
    places = torch.arange(batch * prod(grid)).view(batch, *grid)
    boxes = defaultdict(list)
    for (t0, t1), (h0, h1), (w0, w1) in product(*_cuts(grid, shifted)):
        boxes[t1 - t0, h1 - h0, w1 - w0].extend(places[:, t0:t1, h0:h1, w0:w1].flatten(1))
    return boxes


@cache
def _table_rows(shape: Shape) -> torch.Tensor:
    """For each pair of a box's tokens, the row of the bias table that their offset has."""
    places = torch.arange(TABLE_ROWS).view([2 * side - 1 for side in WINDOW])[: shape[0], : shape[1], : shape[2]]
    return (places.reshape(-1, 1) - places.reshape(1, -1) + TABLE_ROWS // 2).flatten()
