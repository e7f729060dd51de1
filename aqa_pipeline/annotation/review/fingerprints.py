"""Fingerprints tie an answer to what was asked. People's sheets hold them, so version 1 must never change.

One reads `v1-<tag>-<content>`. The tag stands for the item's id, and finds a row whose id a spreadsheet has
turned into a number or a date. Both are consonants, which no spreadsheet takes for anything but text.
"""

from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.base.records import Clip, Score

_CONSONANTS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")


def digest(value: object) -> str:
    return value_sha256(value)[:12].translate(_CONSONANTS)


def fingerprint(item_id: str, content: object) -> str:
    return f"v1-{digest(item_id)}-{digest(content)}"


def tag_of(fingerprint: str) -> str:
    return fingerprint.rpartition("-")[0]


def footage(clip: Clip) -> tuple[str, int, int]:
    return clip.video_sha256, _thousandths(clip.start), _thousandths(clip.end)


def score_values(score: Score) -> tuple[int | None, ...]:
    """D, E, total, penalty and bonus. To print no penalty or bonus is to print one of zero."""
    stated = (None if value is None else _thousandths(value) for value in (score.d, score.e, score.total))
    return *stated, _thousandths(score.penalty or 0), _thousandths(score.bonus or 0)


def _thousandths(value: float) -> int:
    return round(value * 1000)
