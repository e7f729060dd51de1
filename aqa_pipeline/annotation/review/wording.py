"""Scores, times and answers in the few words that fit a cell."""

from aqa_pipeline.annotation.review.questions import Answer
from aqa_pipeline.base.records import Score


def describe_routine(score: Score) -> str:
    parts = (
        score.athlete or f"bib {score.bib or '?'}",
        score.apparatus,
        score.stage,
        score.day and f"day {score.day}",
        score.attempt and f"attempt {score.attempt}",
    )
    return ", ".join(str(part) for part in parts if part)


def describe_values(score: Score) -> str:
    parts = {"D": score.d, "E": score.e, "penalty": score.penalty or None, "bonus": score.bonus or None}
    parts["total"] = score.total
    return ", ".join(f"{name} {value:g}" for name, value in parts.items() if value is not None) or "no score"


def describe_score(score: Score) -> str:
    return f"{describe_routine(score)}: {describe_values(score)}"


def describe_answer(answer: Answer) -> str:
    return describe_score(answer.score) if answer.score else answer.verdict


def describe_span(start_seconds: float, end_seconds: float) -> str:
    return f"{_clock(start_seconds)} to {_clock(end_seconds)}"


def _clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
