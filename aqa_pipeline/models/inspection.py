"""What a run's first network does inside, clip by clip."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from aqa_pipeline.models.clips import Clips
from aqa_pipeline.models.harp.losses import subspace_similarity
from aqa_pipeline.models.layers import Outputs
from aqa_pipeline.models.scorer import Scorer

_KEY_FRAMES = 4


@dataclass(frozen=True)
class FineGradeView:
    """Its segments are in order of time."""

    actionness: np.ndarray  # (T,)
    segments: np.ndarray  # (K, 2): the first and the last step
    attention: np.ndarray  # (K,)
    values: np.ndarray  # (K,)

    def key_steps(self) -> list[int]:
        """The most active step of each of the most attended segments."""
        chosen = self.segments[np.argsort(-self.attention)[:_KEY_FRAMES]]
        return sorted(int(first + self.actionness[first : last + 1].argmax()) for first, last in chosen)


@dataclass(frozen=True)
class HarpView:
    attention: np.ndarray  # (T,)
    similarities: list[np.ndarray]  # the cosines between the subspaces of each level that has several

    def key_steps(self) -> list[int]:
        """The most attended steps, kept apart so that they show different moments."""
        chosen: list[int] = []
        for step in np.argsort(-self.attention):
            if len(chosen) < _KEY_FRAMES and all(abs(step - other) > len(self.attention) / 20 for other in chosen):
                chosen.append(int(step))
        return sorted(chosen)


View = FineGradeView | HarpView


@torch.no_grad()
def inspect(scorer: Scorer, clips: Clips, rows: np.ndarray, device: torch.device) -> Iterator[tuple[int, View]]:
    network = scorer.networks[0].to(device).eval()
    for batch in scorer.batcher(clips, device).in_order_of_length(rows):
        outputs = {name: values.cpu() for name, values in network(batch).items()}
        for index, row in enumerate(batch.rows):
            own = {name: values[index] for name, values in outputs.items()}
            yield int(row), (_finegrade_view if "segments" in own else _harp_view)(own, clips.lengths[row])


def _finegrade_view(outputs: Outputs, length: int) -> FineGradeView:
    used = outputs["segments"].any(1)
    bounds = np.array([np.flatnonzero(steps)[[0, -1]] for steps in outputs["segments"][used].numpy()])
    order = bounds[:, 0].argsort()
    attention, values = (outputs[name][used].numpy()[order] for name in ("attention", "dv"))
    return FineGradeView(outputs["actionness_logits"][:length].sigmoid().numpy(), bounds[order], attention, values)


def _harp_view(outputs: Outputs, length: int) -> HarpView:
    levels = [values for name, values in outputs.items() if name.startswith("subspaces_") and len(values) > 1]
    return HarpView(
        outputs["attention"][:length].numpy(), [subspace_similarity(level[None])[0].numpy() for level in levels]
    )
