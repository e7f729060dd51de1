"""FineGrade's network, and how its actionness curve is decoded into segments."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from aqa_pipeline.base.scoring import Rule
from aqa_pipeline.models.clips import Batch
from aqa_pipeline.models.finegrade import FineGradeSettings
from aqa_pipeline.models.layers import (
    MomentsProjection,
    Outputs,
    masked_mean,
    masked_softmax,
    mlp,
    sinusoids,
    weighted_mean,
)
from aqa_pipeline.models.partition import Event, rule_named

QUANTITIES = ("score", "d", "e", "dv")
_PSEUDO_LOGIT = 2.0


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


def _positions(batch: Batch, width: int) -> Tensor:
    """Steps tell how long a routine is; its progress lines up routines of different lengths."""
    return torch.cat([sinusoids(batch.steps, width // 2), sinusoids(100 * batch.progress, width // 2)], -1)


class FineGrade(nn.Module):
    """Its heads work in units of `scales` about `offsets`, by event; its outputs are in points."""

    offsets: Tensor  # (events, QUANTITIES)
    scales: Tensor
    unannotated: Tensor  # (events,): 1 where actionness is trained on pseudo-segments alone
    decoding: Tensor  # (events, 3): K, tau, minimum length
    element_prior: Tensor  # (events, features + 1): a linear fit of the log-odds that a step is in an element
    uniform: Tensor  # (events,): how many pseudo-segments

    def __init__(self, settings: FineGradeSettings, features: int, events: Sequence[Event]) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout
        self.variant, self.boundary_prior = settings.variant, settings.boundary_prior
        self.rules: list[Rule] = [rule_named(event.rule) for event in events]
        self.project = nn.Linear(features, width)
        self.moments = MomentsProjection(min(settings.second_order, features), width, gain=12)
        self.event = nn.Embedding(len(events), width)
        nn.init.normal_(self.event.weight, std=0.1)
        layer = nn.TransformerEncoderLayer(
            width, settings.heads, 4 * width, dropout, "gelu", batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, settings.layers, nn.LayerNorm(width), enable_nested_tensor=False)
        self.boundary = nn.Sequential(
            nn.Conv1d(width, width // 4, 3, padding=1), nn.GELU(), nn.Conv1d(width // 4, 1, 1)
        )
        self.value_head = mlp(2 * width, width, 1, dropout)
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.segment_head = mlp(2 * width, width, 1, dropout)
        self.value_gain = nn.Parameter(torch.ones(len(events)))
        self.context_head = mlp(2 * width, width, 1, dropout)

        self.register_buffer("offsets", torch.zeros(len(events), len(QUANTITIES)))
        self.register_buffer("scales", torch.ones(len(events), len(QUANTITIES)))
        self.register_buffer("unannotated", torch.ones(len(events)))
        self.register_buffer("element_prior", torch.zeros(len(events), features + 1), self.boundary_prior)
        cuts = [settings.segmenting(event.apparatus) for event in events]
        decoding = torch.tensor([(cut.max_segments, cut.threshold, cut.min_length) for cut in cuts])
        self.register_buffer("decoding", decoding, persistent=False)
        self.register_buffer("uniform", torch.tensor([cut.uniform_segments for cut in cuts]), persistent=False)

    def forward(self, batch: Batch) -> Outputs:
        event = self.event(batch.events)
        positions, padding = _positions(batch, event.shape[1]), ~batch.mask
        tokens = self.project(batch.features) + (event + self.moments(batch))[:, None] + 0.1 * positions
        encoded = self.encoder(tokens, src_key_padding_mask=padding).masked_fill(padding[..., None], 0)
        # Pseudo-segments depend on position alone, which the encoder's output holds only faintly.
        located = (encoded + self.unannotated[batch.events, None, None] * positions).masked_fill(padding[..., None], 0)
        logits = self.boundary(located.transpose(1, 2))[:, 0].float()
        pseudo = pseudo_actionness(batch.progress, batch.lengths, self.uniform[batch.events])
        if self.boundary_prior:
            # From a random start the head long stays at its targets' mean. That is on one side of tau throughout,
            # so the clip becomes one segment. Here it only corrects a first guess.
            line = self.element_prior[batch.events]
            logits = logits + (batch.features * line[:, None, :-1]).sum(-1) + line[:, -1:]
            logits = logits + _PSEUDO_LOGIT * self.unannotated[batch.events, None] * (2 * pseudo - 1)
        actionness = logits.sigmoid()
        segments = decode_segments(actionness.detach(), batch.mask, *self.decoding[batch.events].unbind(1))
        pooled = weighted_mean(encoded, segments * (actionness[:, None] + 1e-6))
        values = self._values(pooled, event)

        affinity = (self.key(pooled) * self.query(event)[:, None]).sum(-1) / event.shape[1] ** 0.5
        attention = masked_softmax(affinity, segments.any(-1))
        aggregate = torch.cat([weighted_mean(pooled, attention[:, None])[:, 0], event], 1)
        from_segments = self.segment_head(aggregate)[:, 0].float()
        from_segments = from_segments + self.value_gain[batch.events] * (attention * values).sum(1)
        from_context = self.context_head(torch.cat([masked_mean(encoded, batch.mask), event], 1))[:, 0].float()
        return {
            **self._scores(from_segments, from_context, batch.events),
            "encoded": encoded,
            "actionness_logits": logits,
            "pseudo_actionness": pseudo,
            "segments": segments,
            "attention": attention,
            "dv": self._in_points("dv", values.T, batch.events).T,
        }

    def element_values(self, encoded: Tensor, elements: Tensor, events: Tensor) -> Tensor:
        """(B, N): the difficulty values of given stretches (B, N, T), by the head that values decoded segments."""
        values = self._values(weighted_mean(encoded, elements), self.event(events))
        return self._in_points("dv", values.T, events).T

    def _values(self, pooled: Tensor, event: Tensor) -> Tensor:
        return self.value_head(torch.cat([pooled, event[:, None].expand_as(pooled)], -1))[..., 0].float()

    def _scores(self, from_segments: Tensor, from_context: Tensor, events: Tensor) -> Outputs:
        if self.variant == "rule-consistent":
            d, e = self._in_points("d", from_segments, events), self._in_points("e", from_context, events)
            totals = torch.stack([rule.combine(d, e) for rule in self.rules])
            return {"score": totals.gather(0, events[None])[0], "d": d, "e": e}
        return {"score": self._in_points("score", from_segments if self.variant == "dagg-t" else from_context, events)}

    def _in_points(self, quantity: str, values: Tensor, events: Tensor) -> Tensor:
        column = QUANTITIES.index(quantity)
        return self.offsets[events, column] + self.scales[events, column] * values
