"""Adding up a clip's clues."""

from collections.abc import Iterable

from aqa_pipeline.annotation.matching.case import ENOUGH, Case, Clue
from aqa_pipeline.annotation.matching.roster import Athlete


def weight_of(clues: Iterable[Clue]) -> float:
    """The best clue of each kind counts: a caption shown twice is no surer."""
    best: dict[str, float] = {}
    for clue in clues:
        best[clue.kind] = max(clue.weight, best.get(clue.kind, 0))
    return sum(best.values())


def weigh(case: Case) -> None:
    """Name the athlete whose clues are enough and beat all others', or else nobody."""

    def weight(of: Athlete, without: Athlete | None = None) -> float:
        return weight_of(clue for clue in case.clues if of in clue.athletes and without not in clue.athletes)

    def beats(leader: Athlete, rival: Athlete) -> bool:
        ours, theirs = weight(leader, rival), weight(rival, leader)
        return ours >= theirs + 0.3 and theirs < ENOUGH

    ranked = sorted(dict.fromkeys(a for clue in case.clues for a in clue.athletes), key=weight, reverse=True)
    case.weight = weight(ranked[0]) if ranked else 0.0
    is_clear = case.weight >= ENOUGH and all(beats(ranked[0], rival) for rival in ranked[1:])
    is_clear = is_clear and not any(clue.kind == "stranger" for clue in case.clues)
    case.athlete, case.suspects = (ranked[0], ranked[1:]) if is_clear else (None, ranked)


def strongest(clues: Iterable[Clue]) -> list[str]:
    """The words of the best clue of each kind for each set of athletes."""
    best: dict[object, Clue] = {}
    for clue in sorted(clues, key=lambda clue: -clue.weight):
        best.setdefault((clue.kind, frozenset(clue.athletes)), clue)
    return [clue.words for clue in best.values()][:4]
