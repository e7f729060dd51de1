"""Draws the demo's result book, laid out as the FIG's apparatus lists are."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas

from aqa_pipeline.base.files import atomic_path
from aqa_pipeline.pipeline.demo.meet import Athlete, Routine

_TITLES = {"VT": "Vault", "BB": "Balance Beam"}
_LEFT_EDGES = {
    "Rank": 40, "Bib": 76, "Name": 110, "NOC": 250, "Vault": 290,
    "D Score": 330, "E Score": 382, "Pen.": 434, "Score": 472, "Total": 520,
}  # fmt: skip


def draw_book(path: Path, routines: Sequence[Routine]) -> None:
    with atomic_path(path) as scratch:
        canvas = Canvas(str(scratch), pagesize=A4, invariant=True)
        for apparatus, title in _TITLES.items():
            by_athlete: dict[Athlete, list[Routine]] = {}
            for routine in routines:
                if routine.apparatus == apparatus and routine.kind == "routine":
                    by_athlete.setdefault(routine.athlete, []).append(routine)
            _draw_page(canvas, title, sorted(by_athlete.values(), key=_result, reverse=True))
        canvas.save()


def _result(routines: list[Routine]) -> float:
    return int(mean(round(routine.total * 1000) for routine in routines)) / 1000


def _draw_page(canvas: Canvas, title: str, ranking: list[list[Routine]]) -> None:
    two_vaults = len(ranking[0]) > 1
    columns = [heading for heading in _LEFT_EDGES if two_vaults or heading not in {"Vault", "Score"}]
    canvas.setFont("Helvetica-Bold", 14)
    for top, text in ((790, "Demo Cup (synthetic)"), (768, f"Women's {title}"), (746, "Apparatus Final Results")):
        canvas.drawString(40, top, text)
    lines = [{heading: heading for heading in columns}]
    for rank, routines in enumerate(ranking, start=1):
        athlete = routines[0].athlete
        first_line = {"Rank": str(rank), "Bib": str(athlete.bib), "Name": athlete.name, "NOC": athlete.country}
        lines.append(first_line | _marks(routines[0]) | {"Total": f"{_result(routines):.3f}"})
        lines += map(_marks, routines[1:])
    for index, line in enumerate(lines):
        canvas.setFont("Helvetica" if index else "Helvetica-Bold", 9)
        for heading in columns:
            canvas.drawString(_LEFT_EDGES[heading], 710 - 18 * index, line.get(heading, ""))
    canvas.showPage()


def _marks(routine: Routine) -> dict[str, str]:
    return {
        "Vault": str(routine.attempt),
        "D Score": f"{routine.d:.3f}",
        "E Score": f"{routine.e:.3f}",
        "Pen.": f"-{routine.penalty:.1f}" if routine.penalty else "",
        "Score": f"{routine.total:.3f}",
    }
