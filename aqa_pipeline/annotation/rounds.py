"""Rounds of a meet: stage, day, discipline and age group."""

from aqa_pipeline.base.records import ROUND_FIELDS, InRound


def fits_round(score: InRound, clip: InRound) -> bool:
    """Whether the two agree on every part of the round that both name."""
    parts = ((getattr(score, field), getattr(clip, field)) for field in ROUND_FIELDS)
    return all(ours is None or theirs is None or ours == theirs for ours, theirs in parts)


def describe_round(place: InRound) -> str:
    """The round in the words that the manifest takes: 'stage: qualification, day: 2'."""
    named = [f"{field}: {value}" for field in ROUND_FIELDS if (value := getattr(place, field)) is not None]
    return ", ".join(named) or "no named round"
