"""Video Swin's attention windows, worked out once.

torchvision rolls the tokens, cuts equal windows and masks the pairs that the roll brought together. The same pairs
attend to each other if the unrolled grid is cut into boxes that are smaller at its edges. That needs no roll and no
mask, and skips the masked pairs' arithmetic.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain, pairwise, product
from math import prod
from typing import cast

import torch

Shape = tuple[int, int, int]  # time, height, width

HEAD_WIDTH = 32
WINDOW: Shape = (8, 7, 7)
TABLE_ROWS = prod(2 * side - 1 for side in WINDOW)


@dataclass(frozen=True)
class Chunk:
    """Whole boxes, which can go through a block without the other tokens."""

    rows: torch.Tensor  # the tokens' places in the flattened grids, box after box
    runs: tuple[tuple[Shape, int], ...]  # a shape, and how many boxes in a row have it


@lru_cache(maxsize=128)
def chunks_of(batch: int, grid: Shape, shifted: bool, most_tokens: int, device: torch.device) -> list[Chunk]:
    """All boxes of a batch of grids. A chunk holds whole windows, so that every chunk has as many tokens."""
    windows = sorted(_windows(batch, grid, shifted), key=lambda boxes: [box.shape for box in boxes])
    step = most_tokens // prod(WINDOW)
    chunks = []
    for start in range(0, len(windows), step):
        boxes = sorted(chain(*windows[start : start + step]), key=lambda box: box.shape)
        runs = Counter(cast(Shape, tuple(box.shape)) for box in boxes)
        chunks.append(Chunk(torch.cat([box.flatten() for box in boxes]).to(device), tuple(runs.items())))
    return chunks


def position_biases(table: torch.Tensor, grid: Shape, shifted: bool) -> dict[Shape, torch.Tensor]:
    """For each shape of box, what is added to its logits: (heads, query's moment, query's place, key).

    Only the lag between two tokens matters. With the keys' moments from last to first, a later query's row is an
    earlier one's moved along, so all moments and lengths of box are views of one small tensor.
    """
    times, heights, widths = ({end - start for start, end in cuts} for cuts in _cuts(grid, shifted))
    by_head, biases = table.T.contiguous(), {}
    for height, width in product(heights, widths):
        rows, area = _table_rows(height, width).to(table.device), height * width
        by_lag = by_head.index_select(1, rows.flatten()).view(-1, *rows.shape)
        for time in times:
            lags = by_lag.narrow(2, (WINDOW[0] - time) * area, (2 * time - 1) * area)
            biases[time, height, width] = lags.unfold(2, time * area, area).transpose(1, 2)
    return biases


def _cuts(grid: Shape, shifted: bool) -> list[list[tuple[int, int]]]:
    """Along each axis, where boxes begin and end. An axis that one window covers is never shifted."""
    return [
        list(pairwise(sorted({0, *range(side // 2 if shifted and size > side else 0, size, side), size})))
        for size, side in zip(grid, WINDOW, strict=True)
    ]


def _windows(batch: int, grid: Shape, shifted: bool) -> list[list[torch.Tensor]]:
    """Each window's boxes, as places in the flattened grids. Boxes at opposite edges share a window."""
    windows = defaultdict(list)
    for index, places in enumerate(torch.arange(batch * prod(grid)).view(batch, *grid)):
        for cuts in product(*_cuts(grid, shifted)):
            window = [
                -(-start // side) % (size // side) for (start, _), side, size in zip(cuts, WINDOW, grid, strict=True)
            ]
            windows[index, *window].append(places[tuple(slice(*cut) for cut in cuts)])
    return list(windows.values())


@cache
def _table_rows(height: int, width: int) -> torch.Tensor:
    """The bias table's row for each token of one moment, against each token of every later and earlier moment."""
    table = torch.arange(TABLE_ROWS).view([2 * side - 1 for side in WINDOW])
    queries, keys = table[WINDOW[0] - 1, :height, :width], table[:, :height, :width].flip(0)
    return queries.reshape(-1, 1) - keys.reshape(1, -1) + TABLE_ROWS // 2
