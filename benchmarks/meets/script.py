"""What happens in a generated broadcast: its book, its clips and everything that is shown."""

from dataclasses import dataclass, field
from itertools import pairwise
from random import Random

from anyascii import anyascii

from aqa_pipeline.base.records import Score

_SURNAMES = """Abreu Novák Lindqvist Okafor Petrova Müller Tanaka Wang Li Kim Fernández Kowalczyk O'Neill Rossi Dubois
Haddad Yılmaz Schäfer Ivanova Chen Santos-Lima Vandenberghe Horváth Nguyen Popescu Jensen Khorkova Smith"""
_GIVEN_NAMES = (
    "Ana Yuliya Mei Yan Yuan Sofía Chloé Nadia Kseniya Hana Emma Ines Maria Marta Noor Aiko Lea Alexandra Zoë"
)
_COUNTRIES = "BRA CZE SWE NGR BUL GER JPN CHN KOR ESP POL IRL ITA FRA"
_OTHER_SPELLINGS = {"Yuliya": "Iuliia", "Kseniya": "Ksenia", "Müller": "Mueller", "Alexandra": "Aleksandra"}


@dataclass
class Athlete:
    surname: str
    given: str
    country: str
    bib: str


@dataclass
class Caption:
    first: float
    last: float
    rows: list[list[str]]
    place: str = "lower"  # lower, upper or middle


@dataclass
class Shot:
    """A clip of the clip list."""

    start: float
    end: float
    athlete: Athlete
    score: Score | None  # None for a replay and for an athlete who is not in the book: any match is wrong
    bib_shown: bool = False
    board: str = ""
    replay_of: Score | None = None
    evidence: list[str] = field(default_factory=list)


@dataclass
class Script:
    apparatus: str
    scores: list[Score] = field(default_factory=list)
    shots: list[Shot] = field(default_factory=list)
    captions: list[Caption] = field(default_factory=list)
    seconds: float = 3.0


def write_script(rng: Random, apparatus: str, clips: int, results_come_late: bool) -> Script:
    athletes, script = _roster(rng), Script(apparatus)
    absent, *booked = rng.sample(athletes, len(athletes))
    attempts = (1, 2) if apparatus == "VT" else (None,)
    for stage in ("qualification", "apparatus_final"):
        script.scores += [_score(rng, who, stage, apparatus, attempt) for who in booked for attempt in attempts]
    order = [*booked[:5], absent, *booked[5:]] if rng.random() < 0.5 else booked
    style = rng.randrange(5)
    for athlete, following in pairwise(order):
        for attempt in attempts if rng.random() < 0.95 else attempts[-1:]:
            if len(script.shots) < clips:
                own = [s for s in script.scores if s.bib == athlete.bib and s.attempt == attempt]
                earlier, score = own or (_score(rng, athlete, "qualification", apparatus, attempt) for _ in range(2))
                _add_routine(rng, script, style, athlete, earlier, score, results_come_late)
                script.shots[-1].score = score if own else None
                script.shots[-1].board = rng.choice(booked).bib if rng.random() < 0.4 else ""
                _add_interlude(rng, script, style, athlete if attempt == 1 else following, booked)
    return script


def _roster(rng: Random) -> list[Athlete]:
    """Bibs are dense, so that a misread digit is somebody else's, and some turn into each other."""
    base = rng.choice([1, 100, 300, 700])
    bibs = dict.fromkeys([68, 89, 106, 901, *rng.sample(range(base, base + 90), 44)])
    names = rng.sample([(surname, given) for surname in _SURNAMES.split() for given in _GIVEN_NAMES.split()], len(bibs))
    return [Athlete(*name, rng.choice(_COUNTRIES.split()), str(bib)) for name, bib in zip(names, bibs, strict=True)]


def _score(rng: Random, athlete: Athlete, stage: str, apparatus: str, attempt: int | None) -> Score:
    d, e, penalty = (
        rng.randrange(46, 66) / 10,
        rng.randrange(216, 285) * 100 // 3 / 1000,
        rng.choice([0, 0, 0, 0.1, 0.3]),
    )
    return Score(
        stage=stage,
        bib=athlete.bib,
        athlete=f"{athlete.surname.upper()} {athlete.given}",
        country=athlete.country,
        apparatus=apparatus,
        attempt=attempt,
        d=d,
        e=e,
        penalty=penalty,
        total=round(d + e - penalty, 3),
    )


def _name(athlete: Athlete, style: int) -> str:
    surname, given = athlete.surname, athlete.given
    respelt = [anyascii(_OTHER_SPELLINGS.get(word, word)) for word in (given, surname)]
    return (
        f"{surname.upper()} {given}",
        f"{given} {surname}",
        " ".join(respelt).upper(),
        f"{given[0]}. {surname.upper()}",
        f"{surname.upper()} {given}"[:15],
    )[style]


def _result(athlete: Athlete, score: Score, style: int) -> list[list[str]]:
    name, total = _name(athlete, style), f"{score.total:.3f}"
    parts = [f"D {score.d:.3f}", f"E {score.e:.3f}", *([f"PEN -{score.penalty:.1f}"] if score.penalty else [])]
    return (
        [[athlete.country, name], [*parts, total]],
        [[name, athlete.country, total]],
        [[name], ["DIFFICULTY", "EXECUTION", "TOTAL"], [f"{score.d:.1f}", f"{score.e:.3f}", total]],
        [[athlete.bib, name, athlete.country], [f"Score: {total}"]],
        [[name, total.replace(".", ",")], [part.replace(".", ",") for part in parts]],
    )[style]


def _add_routine(
    rng: Random, script: Script, style: int, athlete: Athlete, earlier: Score, score: Score, comes_late: bool
) -> None:
    start = script.seconds
    shot = Shot(start, start + rng.uniform(5, 8), athlete, score, bib_shown=rng.random() < 0.6)
    shot.evidence += ["bib"] * shot.bib_shown
    if rng.random() < 0.55:
        first = start + rng.choice([-1.6, -1.0, 0.0, 0.6, 1.2])
        rows = [[athlete.country, _name(athlete, style)]]
        rows += [[f"Qualification score: {earlier.total:.3f}"]] if rng.random() < 0.35 else []
        script.captions.append(Caption(first, first + rng.uniform(1.5, 3), rows))
        shot.evidence.append("name")
    about = next((past for past in reversed(script.shots) if past.score), None) if comes_late else shot
    script.seconds = shot.end + rng.uniform(4.4, 5.5)
    if about and about.score and rng.random() < 0.55:
        first = shot.end + rng.uniform(0.1, 0.8)
        lingers = rng.random() < 0.15  # into the next clip
        last = script.seconds + 1.5 if lingers else first + rng.uniform(1.4, 1.9)
        script.captions.append(
            Caption(first, last, _result(about.athlete, about.score, style), "upper" if lingers else "lower")
        )
        shot.evidence += ["result"] * (about is shot)
    script.shots.append(shot)


def _add_interlude(rng: Random, script: Script, style: int, following: Athlete, booked: list[Athlete]) -> None:
    shot, luck = script.shots[-1], rng.random()
    if luck < 0.12:
        label = ["NEXT"] if rng.random() < 0.6 else []
        script.captions.append(Caption(shot.end - 1.2, shot.end, [[*label, _name(following, style)]]))
    elif luck < 0.22:
        finals = {score.bib: score.total for score in script.scores}
        rows = [[str(n), _name(who, style), f"{finals[who.bib]:.3f}"] for n, who in enumerate(rng.sample(booked, 4), 1)]
        script.captions.append(Caption(script.seconds - 1.6, script.seconds, rows, "middle"))
        script.seconds += 2
    elif luck < 0.3:  # a replay that the clip list took for a routine
        replay = Shot(script.seconds, script.seconds + 4, shot.athlete, None, bib_shown=True, replay_of=shot.score)
        if rng.random() < 0.6:
            script.captions.append(Caption(replay.start, replay.end, [["REPLAY"]], "middle"))
        script.shots.append(replay)
        script.seconds = replay.end + 4
