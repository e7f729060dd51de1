"""A clip in the making."""

from dataclasses import dataclass
from typing import Literal

from aqa_pipeline.extractors.broadcast.stretches import Stretch

Kind = Literal["routine", "replay"]


@dataclass
class Draft:
    kind: Kind
    stretches: list[Stretch]

    @property
    def samples(self) -> range:
        return range(self.stretches[0].samples.start, self.stretches[-1].samples.stop)

    @property
    def athletes(self) -> set[str]:
        return {stretch.athlete for stretch in self.stretches} - {""}
