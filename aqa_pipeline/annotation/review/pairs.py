"""The question which of two clips is better, and the choice of pairs to ask it of."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from aqa_pipeline.annotation.review.questions import (
    Answer,
    Cells,
    Form,
    describe_span,
    digest,
    fingerprint,
    footage,
    known_word,
)
from aqa_pipeline.base.records import Clip

PAIR_FORM = Form(
    before=("apparatus", "left", "left_video", "left_time", "right", "right_video", "right_time", "reason"),
    verdict="verdict",
    corrections=(),
    after=(),
)
PAIR_VERDICTS = {word: word for word in ("left", "right", "tie", "reject")} | dict.fromkeys(
    ("too_close_to_call", "too_close", "close", "equal", "same"), "tie"
)


@dataclass
class PairQuestion:
    left: Clip
    right: Clip

    @property
    def item_id(self) -> str:
        return f"{self.left.clip_id} vs {self.right.clip_id}"

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.item_id, [footage(self.left), footage(self.right)])

    def shown(self) -> dict[str, object]:
        cells: dict[str, object] = {
            "apparatus": self.left.apparatus,
            "reason": "Which is better? Answer left, right, or tie if it is too close to call.",
        }
        for side, clip in (("left", self.left), ("right", self.right)):
            cells |= {
                side: clip.clip_id,
                f"{side}_video": clip.video,
                f"{side}_time": describe_span(clip.start, clip.end),
            }
        return cells

    def answer(self, verdict: str, cells: Cells) -> Answer:
        return Answer(known_word(verdict, PAIR_VERDICTS, "verdict"))

    def ranked(self, answer: Answer) -> tuple[str, str] | None:
        """The better clip and the worse."""
        ids = self.left.clip_id, self.right.clip_id
        return {"left": ids, "right": (ids[1], ids[0])}.get(answer.verdict)


def grown_pairs(
    asked: Sequence[tuple[str, str]], clips: Sequence[Clip], per_clip: int, seed: int
) -> list[tuple[str, str]]:
    """`asked`, then new pairs until each clip is in `per_clip` of them, or has met every clip of its apparatus."""
    pairs = list(asked)
    by_apparatus = defaultdict(list)
    for clip in clips:
        by_apparatus[clip.apparatus].append(clip.clip_id)
    for _, ids in sorted(by_apparatus.items()):
        members = set(ids)
        met = {frozenset(pair) for pair in asked if members.issuperset(pair)}
        counts = Counter(clip_id for pair in met for clip_id in pair)
        # Neighbours in a shuffled ring meet first, so that with two pairs each all clips are linked.
        ring = sorted(ids, key=lambda clip_id: digest([seed, clip_id]))
        for step in _steps(len(ring), seed):
            if min(counts[clip_id] for clip_id in ring) >= per_clip:
                break
            for pair in zip(ring, ring[step:] + ring[:step], strict=True):
                if min(counts[pair[0]], counts[pair[1]]) < per_clip and frozenset(pair) not in met:
                    met.add(frozenset(pair))
                    counts.update(pair)
                    pairs.append(pair)
    return [*asked, *sorted(pairs[len(asked) :], key=lambda pair: digest([seed, pair]))]


def _steps(size: int, seed: int) -> list[int]:
    return sorted(range(1, size // 2 + 1), key=lambda step: (step > 1, digest([seed, step])))
