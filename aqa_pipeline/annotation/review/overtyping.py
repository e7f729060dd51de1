"""Whoever types over a proposal, instead of beside it, has answered something other than what was asked."""

import re

from aqa_pipeline.annotation.names import name_key
from aqa_pipeline.annotation.review.corrections import VALUES
from aqa_pipeline.annotation.review.questions import Cells, Stale
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.values import bib_key, parse_number

_COMPARED_AS = {"athlete": name_key, "bib": bib_key, "apparatus": str.upper, "score_id": str.casefold}


def check_as_shown(cells: Cells, shown: Score) -> None:
    for name in (*_COMPARED_AS, "attempt", *VALUES):
        text, value = cells.get(name), getattr(shown, name)
        if not text or text == str(value) or cells.get(f"correct_{name}"):
            continue
        key = _COMPARED_AS.get(name)
        if key(text) != key(value) if key else _is_other_number(text, value):
            raise Stale(f"{name} was changed to {text:.60} in the proposal; type that in correct_{name}")


def _is_other_number(text: str, value: float | None) -> bool:
    """Only digits are compared: a spreadsheet with decimal commas turns 14.533 into 14533, and 6.5 into a date."""
    try:
        return _digits(parse_number(text)) != _digits(value or 0)
    except ValueError:
        return False


def _digits(number: float) -> str:
    return re.sub(r"\D", "", f"{number:.3f}").strip("0")
