"""The demo's made-up meet: who did what, when and for which score, and its result book in the FIG's layout."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas

from aqa_pipeline.base.files import atomic_path
from aqa_pipeline.base.scoring import rule_named

FPS = 25
CAPTION_SECONDS = 1.6  # the name before a routine, and the score after it
_PAUSE_SECONDS = 0.8
_TITLES = {"VT": "Vault", "BB": "Balance Beam"}
_LEFT_EDGES = {
    "Rank": 40, "Bib": 76, "Name": 110, "NOC": 250, "Vault": 290,
    "D Score": 330, "E Score": 382, "Pen.": 434, "Score": 472, "Total": 520,
}  # fmt: skip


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
