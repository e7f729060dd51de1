"""Which edition of the sheets first showed each score as it now stands.

A correction may name any score of the book, and its row's fingerprint covers only the proposed one. So each
row carries the edition in which it was written, and a correction is stale if what it rests on is newer.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from aqa_pipeline.annotation.review.questions import Cells
from aqa_pipeline.base.values import parse_whole_number


@dataclass(frozen=True)
class Editions:
    current: int = 0
    since: Mapping[str, tuple[int, str]] = field(default_factory=dict)  # by key: the edition, and a digest

    def updated(self, digests: Mapping[str, str]) -> Self:
        """The next edition, if anything is new or changed. What has gone is remembered, as it may come back."""
        following = self.current + 1
        changed = {key: (following, now) for key, now in digests.items() if self.since.get(key, (0, ""))[1] != now}
        return type(self)(following, {**self.since, **changed}) if changed else self

    def changed_since(self, cells: Cells, key: str) -> bool:
        try:
            edition = parse_whole_number(cells.get("edition") or "1")
        except ValueError:
            return True
        return not self.since[key][0] <= edition <= self.current
