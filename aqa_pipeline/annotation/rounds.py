"""Rounds of a meet: stage, day, discipline and age group."""

from collections.abc import Collection

from aqa_pipeline.base.apparatus import MEN_IN_OLYMPIC_ORDER, WOMEN_IN_OLYMPIC_ORDER
from aqa_pipeline.base.records import ROUND_FIELDS, InRound

OLYMPIC_ORDERS = {"women": WOMEN_IN_OLYMPIC_ORDER, "men": MEN_IN_OLYMPIC_ORDER}
_ONLY_WOMEN = set(WOMEN_IN_OLYMPIC_ORDER) - set(MEN_IN_OLYMPIC_ORDER)
_ONLY_MEN = set(MEN_IN_OLYMPIC_ORDER) - set(WOMEN_IN_OLYMPIC_ORDER)


def discipline_on(apparatus: Collection[str]) -> str:
    women, men = (not only.isdisjoint(apparatus) for only in (_ONLY_WOMEN, _ONLY_MEN))
    return "" if women == men else "women" if women else "men"


def fits_round(score: InRound, clip: InRound) -> bool:
    """Whether the two agree on every part of the round that both name."""
    parts = ((getattr(score, field), getattr(clip, field)) for field in ROUND_FIELDS)
    return all(ours is None or theirs is None or ours == theirs or _are_finals(ours, theirs) for ours, theirs in parts)


def _are_finals(a: object, b: object) -> bool:
    """A plain 'final' may be any kind of final."""
    return "final" in (a, b) and any(str(stage).endswith("_final") for stage in (a, b))


def describe_round(place: InRound) -> str:
    """The round in the words that the manifest takes: 'stage: qualification, day: 2'."""
    named = [f"{field}: {value}" for field in ROUND_FIELDS if (value := getattr(place, field)) is not None]
    return ", ".join(named) or "no named round"
