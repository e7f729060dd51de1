"""Parting tables that stand side by side, as two teams' do."""

from dataclasses import replace
from itertools import pairwise
from math import inf

from aqa_pipeline.annotation.books.pdf.panels import Panel, holds_scores
from aqa_pipeline.annotation.books.pdf.vocabulary import HEADINGS
from aqa_pipeline.annotation.books.pdf.words import Line, phrases_of


def sides_of(panel: Panel) -> list[Panel]:
    if not (cuts := _cuts_in(panel.header)):
        return [panel]
    sides = []
    for left, right in pairwise([-inf, *cuts, inf]):
        title = []
        for line in panel.title:
            one_for_each = len(phrases_of(line.words)) == len(cuts) + 1
            title += _between([line], left, right) if one_for_each else [line]
        header, body = (_between(lines, left, right) for lines in (panel.header, panel.body))
        if any(map(holds_scores, body)):
            sides.append(replace(panel, title=title, header=header, body=body, shares_width=True))
    return sides


def _cuts_in(header: list[Line]) -> list[float]:
    """Each table has its own headings for the name and for the total."""
    terms = sorted((term for line in header for term in HEADINGS.terms(line.words)), key=lambda term: term.left)
    totals = [term for term in terms if term.meaning in ("total", "average")]
    cuts = []
    for first, second in pairwise(term for term in terms if term.meaning == "name"):
        ends = [total for total in totals if first.right < total.left < second.left]
        if ends and totals[-1].left > second.left:
            start = terms[terms.index(ends[-1]) + 1]
            cuts.append(start.left - 0.7 * start.words[0].size)
    return cuts


def _between(lines: list[Line], left: float, right: float) -> list[Line]:
    parts = (Line([word for word in line.words if left <= word.left < right], line.page) for line in lines)
    return [part for part in parts if part.words]
