"""What happens in a generated broadcast.

Its clips' lengths and pauses are those of a real one, from FineGym's annotations, and its athletes and scores are
a real book's. Which clip is a replay, and every caption, is drawn by chance.
"""

import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from random import Random

from anyascii import anyascii

from aqa_pipeline.base.records import Score, grouped
from benchmarks.data import real_data

FINAL = "apparatus_final"
_BETWEEN_VAULTS = 180  # seconds at most; after a longer pause her second vault has not been shown
_FILES = {"VT": "vault.json", "FX": "floorexercise.json"}


@dataclass(eq=False)
class Athlete:
    surname: str
    given: str
    country: str
    bib: str
    scores: list[Score] = field(default_factory=list)  # as judged, whatever the book makes of them
    qualification: float = 0.0


@dataclass
class Caption:
    first: float
    last: float
    rows: list[list[str]]
    place: str = "lower"  # lower, upper or middle


@dataclass(eq=False)
class Shot:
    """A clip of the clip list."""

    start: float
    end: float
    athlete: Athlete
    score: Score
    replay_of: "Shot | None" = None
    manner: str = ""  # of a replay: 'listed twice', 'same camera', 'mirrored and slowed' or 'other camera'
    is_recap: bool = False
    is_wiped: bool = False
    bib_shown: bool = False
    is_announced: bool = False  # a caption says which vault it is
    board: str = ""
    evidence: set[str] = field(default_factory=set)  # what is shown of a routine, with it or with its replays


@dataclass
class Script:
    apparatus: str
    stage: str | None  # as the manifest has it
    book: list[Score]
    faults: dict[str, str]  # by score id: 'missing', 'total only' or 'other numbers'
    bibs: list[str]
    start_lists: list[list[str]] = field(default_factory=list)
    shots: list[Shot] = field(default_factory=list)
    captions: list[Caption] = field(default_factory=list)


@cache
def _timelines(apparatus: str) -> list[list[list[float]]]:
    videos = json.loads((real_data() / "finegym" / _FILES[apparatus]).read_text()).values()
    return [sorted(clip["timestamps"][0] for clip in clips.values()) for clips in videos if len(clips) >= 6]


@cache
def _books(apparatus: str) -> list[list[dict[str, str]]]:
    with (real_data() / "books" / "truth.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["apparatus"] == apparatus and row["d"] and row["e"]]
    return [rows for rows in grouped(rows, lambda row: row["file"]).values() if len(rows) >= 12]


def write_script(
    rng: Random, apparatus: str, most_clips: int = 999, longest_pause: float = 9999, fewest_quick: int = 0
) -> Script:
    """`fewest_quick` clips at least begin 2 to 35 s after the one before, so that a small sample has replays."""
    athletes = _athletes(rng, apparatus)
    book, faults = _book(rng, athletes)
    script = Script(apparatus, rng.choice([FINAL, None]), book, faults, [athlete.bib for athlete in athletes])
    if rng.random() < 0.5:  # teams go one after the other
        teams = list(grouped(rng.sample(athletes, len(athletes)), lambda athlete: athlete.country).values())
        order = [athlete for team in teams for athlete in team]
    else:
        order = rng.sample(athletes, len(athletes))
    script.start_lists = [[athlete.scores[0].athlete for athlete in order]] * (len(book) % 4 == 0)  # a quarter
    while True:
        times = rng.choice(_timelines(apparatus))
        times = times[rng.randrange(max(1, len(times) - most_clips)) :][:most_clips]
        if sum(2 <= later[0] - earlier[1] <= 35 for earlier, later in pairwise(times)) >= fewest_quick:
            break
    _cast(rng, script, _shortened(times, longest_pause), order)
    _caption(rng, script, athletes)
    return script


def _shortened(times: list[list[float]], longest_pause: float) -> list[tuple[float, float]]:
    shortened, cut, last_end = [], times[0][0] - 10, times[0][0]
    for start, end in times:
        cut += max(0, start - last_end - longest_pause)
        shortened.append((round(start - cut, 2), round(end - cut, 2)))
        last_end = max(last_end, end)
    return shortened


def _athletes(rng: Random, apparatus: str) -> list[Athlete]:
    """Bibs are dense and go by country, as they do at a meet, so that a misread digit is a teammate's."""
    rows = sorted(rng.choice(_books(apparatus)), key=lambda row: row["country"])
    athletes, bib = [], rng.choice([1, 100, 300, 700])
    for name, hers in grouped(rows, lambda row: row["name"]).items():
        words, bib = name.split(), bib + rng.choice([1, 1, 1, 2, 4])
        surname = [word for word in words if word.isupper()] or words[-1:]
        given = " ".join(word for word in words if word not in surname)
        athlete = Athlete(" ".join(surname).title(), given or "Ana", hers[0]["country"][:3].upper(), str(bib))
        hers = sorted(hers, key=lambda row: row["attempt"])[: 2 if apparatus == "VT" else 1]
        for attempt, row in enumerate(hers, start=1):
            d, e, total = (float(row[part]) for part in ("d", "e", "total"))
            total = min(total, round(d + e, 3))  # without a bonus
            athlete.scores.append(
                Score(
                    score_id=f"{bib}-{attempt}",
                    stage=FINAL,
                    bib=athlete.bib,
                    athlete=f"{athlete.surname.upper()} {athlete.given}",
                    country=athlete.country,
                    apparatus=apparatus,
                    attempt=attempt if len(hers) > 1 else None,
                    d=d,
                    e=e,
                    penalty=round(d + e - total, 3),
                    total=total,
                    status="verified",
                )
            )
        athletes.append(athlete)
    return athletes


def _book(rng: Random, athletes: list[Athlete]) -> tuple[list[Score], dict[str, str]]:
    """In order of rank. About one routine in eight is missing or differs, as with FineGym-AQA's books."""
    book, faults, has_qualification = [], {}, rng.random() < 0.5
    for athlete in sorted(athletes, key=lambda athlete: -athlete.scores[0].total):
        is_missing, earlier = rng.random() < 0.05, [_changed(rng, score) for score in athlete.scores]
        athlete.qualification = earlier[0].total
        for score, other in zip(athlete.scores, earlier, strict=True):
            fault = rng.choices(["", "missing", "total only", "other numbers"], [92, 1, 4, 3])[0]
            faults[score.score_id] = fault = "missing" if is_missing else fault
            printed = {"total only": score.model_copy(update={"d": None, "e": None, "penalty": None})}
            printed["other numbers"] = _changed(rng, score)
            book += [printed.get(fault, score)] * (fault != "missing")
            if has_qualification and not is_missing:
                book.append(other.model_copy(update={"stage": "qualification", "score_id": f"{score.score_id}-q"}))
    return book, faults


def _changed(rng: Random, score: Score) -> Score:
    change = rng.choice([-1, 1]) * rng.randrange(1, 15) * 100 // 3 / 1000
    return score.model_copy(update={"e": round(score.e + change, 3), "total": round(score.total + change, 3)})


def _cast(rng: Random, script: Script, times: list[tuple[float, float]], order: list[Athlete]) -> None:
    """In FineGym-AQA's labels eight of nine clips that begin within 20 s of the last show its vault again."""
    turns = iter([(athlete, score) for athlete in order for score in athlete.scores if rng.random() < 0.95])
    pauses = [999, *(later[0] - earlier[1] for earlier, later in pairwise(times)), 999, 999]
    shots, bib_share, wipe_share = script.shots, rng.choice([0.2, 0.5, 0.8]), rng.choice([0, 0.9, 0.9, 0.9])
    for index, (start, end) in enumerate(times):
        pause, routines = pauses[index], [shot for shot in shots if not shot.replay_of]
        in_a_run = all(0 <= other < 15 for other in pauses[index + 1 : index + 3]) or (
            shots and shots[-1].is_recap and pause < 30
        )
        is_recap = len(routines) > 3 and pause >= 0 and rng.random() < (0.9 if in_a_run else 0.03)
        is_replay = pause < 0 or rng.random() < (8 / 9 if pause <= 20 else 0.5 if pause <= 35 else 0)
        if is_recap or (is_replay and shots):
            original = rng.choice(routines) if is_recap else shots[-1].replay_of or shots[-1]
            manner = rng.choice(["same camera", "mirrored and slowed", "other camera", "other camera"])
            shot = Shot(
                start, end, original.athlete, original.score, original, manner if pause >= 0 else "listed twice"
            )
            shot.is_recap = is_recap or (pause < 0 and shots[-1].is_recap)
            shot.is_wiped = pause >= 0 and rng.random() < wipe_share
            shot.bib_shown = shots[-1].bib_shown if pause < 0 else rng.random() < bib_share + 0.15
            original.evidence |= {"bib in replay"} if shot.bib_shown and pause >= 0 and not is_recap else set()
        elif turn := _next_turn(turns, routines[-1].athlete if routines and pause > _BETWEEN_VAULTS else None):
            shot = Shot(start, end, *turn, is_wiped=rng.random() < 0.08, bib_shown=rng.random() < bib_share)
            shot.evidence |= {"bib"} if shot.bib_shown else set()
        else:
            return
        shot.board = rng.choice(script.bibs) if rng.random() < 0.3 else ""
        shots.append(shot)


def _next_turn(turns: Iterator[tuple[Athlete, Score]], finished: Athlete | None) -> tuple[Athlete, Score] | None:
    return next((turn for turn in turns if turn[0] is not finished), None)


def _show(script: Script, first: float, seconds: float, rows: list[list[str]], place: str = "lower") -> bool:
    """Unless another caption is in its place."""
    is_free = all(c.last + 0.5 < first or first + seconds + 0.5 < c.first or c.place != place for c in script.captions)
    script.captions += [Caption(first, first + seconds, rows, place)] * is_free
    return is_free


def _caption(rng: Random, script: Script, athletes: list[Athlete]) -> None:
    style, shots = rng.randrange(5), [shot for shot in script.shots if shot.manner != "listed twice"]
    name_share, result_share = rng.choice([0, 0.5, 0.9, 0.9]), rng.choice([0, 0.6, 0.9, 0.9])
    is_always_late, says_replay, says_attempt = rng.random() < 0.08, rng.random() < 0.15, rng.random() < 0.3
    routines = [shot for shot in shots if not shot.replay_of]
    names = {one: _name(one.surname, "Aly" if rng.random() < 0.03 else one.given, style) for one in athletes}
    for shot in routines:
        rows = [[shot.athlete.country, names[shot.athlete]]]
        rows += [[f"Vault {shot.score.attempt}"]] * bool(says_attempt and shot.score.attempt)
        rows += [[f"Qualification score: {shot.athlete.qualification:.3f}"]] * (rng.random() < 0.25)
        if rng.random() < name_share and _show(script, shot.start + rng.uniform(-6, 1), rng.uniform(3, 5), rows):
            shot.evidence.add("name")
            shot.is_announced = says_attempt
    for shot, following in zip(routines, [*routines[1:], None], strict=True):
        # The judges take a while, and the director shows the replays first.
        replays = [other.end for other in shots if other.replay_of is shot and not other.is_recap]
        first = max(shot.end + rng.uniform(8, 50), max(replays, default=0) + rng.uniform(-3, 6))
        if following and (is_always_late or first + 5 > following.start):
            first = following.end + rng.uniform(2, 8)
        rows = _result(names[shot.athlete], shot, style)
        if rng.random() < result_share and _show(script, first, rng.uniform(3, 6), rows):
            shot.evidence.add("result")
    _distract(rng, script, shots, names)
    for shot in shots:
        if shot.replay_of and says_replay:
            _show(script, shot.start, shot.end - shot.start, [["REPLAY"]], "upper")


def _distract(rng: Random, script: Script, shots: list[Shot], names: dict[Athlete, str]) -> None:
    for shot, following in pairwise(shots):
        luck, other = rng.random(), rng.choice(list(names))
        if luck < 0.1:
            _show(script, shot.end + rng.uniform(0, 10), 3, [["NEXT", names[following.athlete]]])
        elif luck < 0.25:
            best = enumerate(rng.sample(list(names), 4), 1)
            rows = [[str(rank), names[who], f"{who.scores[0].total:.3f}"] for rank, who in best]
            _show(script, shot.end + rng.uniform(10, 50), 5, rows, "middle")
        elif luck < 0.45 and following.start - shot.end > 150:  # a routine on another apparatus, which is not listed
            _show(script, first := shot.end + rng.uniform(15, 45), 4, [[other.country, names[other]]])
            _show(script, first + rng.uniform(50, 90), 4, [[names[other], other.country, f"{rng.uniform(12, 15):.3f}"]])


def _name(surname: str, given: str, style: int) -> str:
    return (
        f"{surname.upper()} {given}",
        f"{given} {surname}",
        anyascii(f"{given} {surname}").upper(),
        f"{given[0]}. {surname.upper()}",
        f"{surname.upper()} {given}"[:18],
    )[style]


def _result(name: str, shot: Shot, style: int) -> list[list[str]]:
    athlete, score, total = shot.athlete, shot.score, f"{shot.score.total:.3f}"
    parts = [f"D {score.d:.3f}", f"E {score.e:.3f}", *([f"PEN -{score.penalty:.1f}"] if score.penalty else [])]
    return (
        [[athlete.country, name], [*parts, total]],
        [[name, athlete.country, total]],
        [[name], ["DIFFICULTY", "EXECUTION", "TOTAL"], [f"{score.d:.1f}", f"{score.e:.3f}", total]],
        [[athlete.bib, name, athlete.country], [f"Score: {total}"]],
        [[name, total.replace(".", ",")], [part.replace(".", ",") for part in parts]],
    )[style]
