"""The demo's made-up meet: who did what, when in the broadcast, and for which score."""

import random
from dataclasses import dataclass

from aqa_pipeline.base.scoring import rule_named

FPS = 25
CAPTION_SECONDS = 1.6  # the name before a routine, and the score after it
_PAUSE_SECONDS = 0.8


@dataclass(frozen=True)
class Athlete:
    bib: int
    name: str
    country: str


# Named after trees, and nobody real.
_ATHLETES = (
    Athlete(214, "ALDER Ada", "CAN"),
    Athlete(327, "BIRCH Bea", "GBR"),
    Athlete(435, "CEDAR Cleo", "FRA"),
    Athlete(542, "HAWTHORN Hana", "JPN"),
    Athlete(753, "JUNIPER Jo", "BRA"),
    Athlete(374, "MAPLE Mia", "ITA"),
    Athlete(247, "ROWAN Rae", "AUS"),
    Athlete(523, "WILLOW Wen", "CHN"),
)


@dataclass(frozen=True)
class Routine:
    clip_id: str
    athlete: Athlete
    apparatus: str
    attempt: int | None
    d: float
    e: float
    penalty: float
    start: float
    end: float
    kind: str = "routine"
    bib_shows: bool = True
    has_captions: bool = True

    @property
    def total(self) -> float:
        return round(rule_named("artistic").combine(self.d, self.e, self.penalty), 3)


def programme() -> list[Routine]:
    """A warm-up, four athletes' two vaults, and eight beam routines, in broadcast order."""
    chance = random.Random(0)
    turns: list[tuple[str, Athlete, str, int | None]] = [("warm-up", _ATHLETES[0], "VT", None)]
    turns += [
        (f"vault-{2 * index + attempt}", athlete, "VT", attempt)
        for index, athlete in enumerate(_ATHLETES[:4])
        for attempt in (1, 2)
    ]
    turns += [(f"beam-{index}", athlete, "BB", None) for index, athlete in enumerate(_ATHLETES[::-1], start=1)]
    routines, clock = [], 0.0
    for clip_id, athlete, apparatus, attempt in turns:
        start = round(clock + CAPTION_SECONDS, 1)
        end = round(start + (2.8 if apparatus == "VT" else 4.0), 1)
        routines.append(
            Routine(
                clip_id,
                athlete,
                apparatus,
                attempt,
                d=chance.randrange(44, 64) / 10,
                e=chance.randrange(220, 280) * 1000 // 30 / 1000,
                penalty=chance.choice([0, 0, 0, 0.1]),
                start=start,
                end=end,
                kind="warm-up" if clip_id == "warm-up" else "routine",
                # One routine has its bib alone, one its captions alone, and one is left for the reviewers.
                bib_shows=clip_id not in {"beam-3", "beam-6"},
                has_captions=clip_id not in {"warm-up", "beam-2", "beam-6"},
            )
        )
        clock = end + CAPTION_SECONDS + _PAUSE_SECONDS
    return routines
