"""Filling a layout with a meet, and judging what is read from it."""

import random
import re
import tomllib
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from aqa_pipeline.base.names import name_key
from aqa_pipeline.base.records import Score
from benchmarks.layouts.drawing import Cells, Printer, Sheet
from benchmarks.layouts.meets import MOST_ATHLETES, Entrant, Routine, entrants

LAYOUTS: dict[str, dict] = tomllib.loads(Path(__file__).with_name("layouts.toml").read_text(encoding="utf-8"))
_TEAM_SIZE = 3


class Answer(NamedTuple):
    athlete: str
    apparatus: str
    d: float | None
    e: float | None
    total: float
    bib: str
    stage: str | None


def make_book(path: Path, layout: dict, seed: str) -> list[Answer]:
    chance = random.Random(seed)
    flow = layout.get("flow", "page")
    count = chance.choice((3, 6, 8, 12) if flow in ("beside", "columns") else (3, 6, 8, 12, MOST_ATHLETES))
    sheets, answers = [], []
    for table in layout.get("tables", [{}]):
        table = layout | table
        codes = table["apparatus"].split()
        field = entrants(chance, count, len(codes), table)
        header = _cells(table.get("header", ""), table, len(codes))
        blocks = [*_blocks(field, table, chance), _cells(table.get("foot", ""), table, len(codes))]
        sheets.append(Sheet(table["title"].splitlines(), header, blocks))
        answers += [
            _answer(entrant, code, routine, stage, table)
            for entrant in field
            for code, routine, stage in zip(codes, entrant.routines, cycle(table.get("stage", "").split() or [None]))
            if routine and not table.get("no_routines")
        ]
    Printer(path, chance, layout.get("font", "HeiseiKakuGo-W5" if "script" in layout else "")).print(sheets, flow)
    return answers


def verdicts(answers: Sequence[Answer], scores: Sequence[Score]) -> Iterator[tuple[str, Answer | Score]]:
    """Each answer is 'right' or 'missed'. Any other row is 'wrong' if verified, and else 'doubted'."""
    left = [score for score in scores if score.status != "no_score"]
    for answer in answers:
        fitting = [score for score in left if _agrees(answer, score)]
        left = [score for score in left if score not in fitting[:1]]
        whole = fitting and (fitting[0].apparatus, fitting[0].d, fitting[0].e) == answer[1:4]
        yield "right" if whole else "missed", answer
    yield from (("wrong" if score.status == "verified" else "doubted", score) for score in left)


def _agrees(answer: Answer, score: Score) -> bool:
    """In all that the row says."""
    pairs = [(getattr(score, name), getattr(answer, name)) for name in ("apparatus", "d", "e", "bib", "stage")]
    same = name_key(score.athlete) == name_key(answer.athlete) and score.total == answer.total
    return same and all(ours == right for ours, right in pairs if ours)


def _answer(entrant: Entrant, code: str, routine: Routine, stage: str | None, table: dict) -> Answer:
    block = table["block"]
    d = routine.d / 1000 if "{d" in block else None
    e = routine.e / 1000 if "{e" in block or "{x" in block else None
    bib = str(entrant.bib) if "{bib}" in block else ""
    name = f"{entrant.family} {entrant.given}"
    return Answer(name, code.strip("?"), d, e, routine.total / 1000, bib, stage)


def _blocks(field: list[Entrant], table: dict, chance: random.Random) -> Iterator[list[Cells]]:
    count = len(field[0].routines)
    for index, entrant in enumerate(field):
        team = field[index - index % _TEAM_SIZE :][:_TEAM_SIZE]
        values = _values(entrant, index + 1, field, table, chance) | _team_values(team, index // _TEAM_SIZE + 1, table)
        before = table.get("team", "") if entrant is team[0] else ""
        after = table.get("team_end", "") if entrant is team[-1] else ""
        lines = [line for part in (before, table["block"], after) for line in _cells(part, table, count)]
        yield [[cell.format(**values).strip() for cell in line] for line in lines]


def _cells(template: str, table: dict, count: int) -> list[Cells]:
    names = table.get("names", "").split(", ")

    def repeated(part: re.Match) -> str:
        return "|".join(part[1].replace("#", str(n)).replace("@", names[n % len(names)]) for n in range(count))

    lines = re.sub(r"\[(.*?)]", repeated, template, flags=re.DOTALL).replace("\n|\n", "\n").splitlines()
    return [[cell.strip() for cell in line.split("|")] for line in lines if line.strip()]


def _values(entrant: Entrant, rank: int, field: list[Entrant], table: dict, chance: random.Random) -> dict:
    done = [routine for routine in entrant.routines if routine]
    values = vars(entrant) | {
        "rank": rank,
        "tie": "" if rank % 4 == 3 else rank,
        "letter": chance.choice("ABDE"),
        "flag": "Q" if rank < 4 else f"R{rank - 3}" if rank < 6 else "",
        "FAMILY": entrant.family.upper(),
        "licence": chance.randint(100_000, 999_999),
        "sum": _number(entrant.total, table),
        "sum_d": _number(sum(routine.d for routine in done), table),
        "sum_e": _number(sum(routine.e for routine in done), table),
        "mean": _number(entrant.total // len(done), table),
        "mean_d": _number(sum(routine.d for routine in done) // len(done), table),
        "mean_e": _number(sum(routine.e for routine in done) // len(done), table),
        "gap": _number(field[0].total - entrant.total, table) if rank > 1 else "",
        "old": _number(old := 100 * chance.randint(110, 145), table),
        "with_old": _number(old + entrant.total, table),
    }
    for index, routine in enumerate(entrant.routines):
        parts = _parts(routine or Routine(0, 0, 0, 0), table) | {"r": chance.randint(1, len(field))}
        values |= {f"{name}{index}": text if routine else table.get("blank", "") for name, text in parts.items()}
    return values


def _parts(routine: Routine, table: dict) -> dict:
    penalty = _number(routine.penalty, table, "d_decimals")
    marks = {
        f"{name}{judge}": _number(mark + step, table, "judge_decimals")
        for name, mark in (("j", round(10_000 - routine.e, -2)), ("m", round(routine.e, -2)))
        for judge, step in zip("abcd", (-100, 0, 100, 0), strict=True)
    }
    return marks | {
        "d": _number(routine.d, table, "d_decimals"),
        "e": _number(routine.e, table),
        "x": _number(10_000 - routine.e, table),
        "s": _number(10_000 + routine.d, table, "d_decimals"),
        "u": _number(routine.d + routine.e, table),
        "p": table.get("sign", "") + penalty if routine.penalty else penalty if table.get("zeros") else "",
        "b": _number(routine.bonus, table, "d_decimals") if routine.bonus else "",
        "t": _number(routine.total, table),
    }


def _team_values(team: list[Entrant], rank: int, table: dict) -> dict:
    by_apparatus = zip(*(entrant.routines for entrant in team), strict=True)
    sums = [sum(sorted(routine.total for routine in routines if routine)[-2:]) for routines in by_apparatus]
    values = {"team_rank": rank, "team": team[0].club, "team_sum": _number(sum(sums), table)}
    return values | {f"team{index}": _number(total, table) for index, total in enumerate(sums)}


def _number(thousandths: int, table: dict, key: str = "decimals") -> str:
    decimals = table.get(key, 1 if key == "judge_decimals" else table.get("decimals", 3))
    return f"{thousandths / 1000:.{decimals}f}".replace(".", table.get("point", "."))
