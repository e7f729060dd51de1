"""Who is in each clip of a video."""

from collections.abc import Iterable, Sequence

from aqa_pipeline.annotation.matching.bib_votes import boards_of
from aqa_pipeline.annotation.matching.caption_names import WITH_INITIAL
from aqa_pipeline.annotation.matching.case import ENOUGH, HINT, Case, Clue
from aqa_pipeline.annotation.matching.clues import bib_clues, name_clues, result_clues, results_after
from aqa_pipeline.annotation.matching.roster import Athlete, Roster
from aqa_pipeline.annotation.matching.strangers import stranger_clues, titles_in


def identify(cases: Sequence[Case], roster: Roster) -> None:
    """Fill in the athlete of each of a video's clips, given in order, where the clues leave no doubt."""
    for before, case in zip([None, *cases], cases, strict=False):
        case.clues = [*bib_clues(case, roster), *name_clues(case, before)]
        _weigh(case)
        case.athlete = _typed_athlete(case, roster) or case.athlete

    # A result may be held back until after the next routine, so it is weighed once the rest is known.
    prompt = [
        case.athlete in named for case in cases if case.athlete and (named := [a for _, a in results_after(case)])
    ]
    earlier: set[Athlete] = set()
    titles = titles_in(cases)
    for case in cases:
        case.late_results = prompt.count(False) / max(1, len(prompt))
        case.clues += result_clues(case, earlier)
        _weigh(case)
        case.clues += stranger_clues(case, _typed_athlete(case, roster) or case.athlete, titles)
        _weigh(case)
        if case.clip.athlete or (case.clip.bib and roster.bibs):
            _take_what_was_typed(case, roster)
        else:
            _explain(case)
        earlier |= {case.athlete} if case.athlete else set()


def _weight(clues: Iterable[Clue]) -> float:
    """The best clue of each kind counts: a caption shown twice is no surer."""
    best: dict[str, float] = {}
    for clue in clues:
        best[clue.kind] = max(clue.weight, best.get(clue.kind, 0))
    return sum(best.values())


def _weigh(case: Case) -> None:
    def weight(of: Athlete, without: Athlete | None = None) -> float:
        return _weight(clue for clue in case.clues if of in clue.athletes and without not in clue.athletes)

    def beats(leader: Athlete, rival: Athlete) -> bool:
        ours, theirs = weight(leader, rival), weight(rival, leader)
        return ours >= theirs + 0.3 and theirs < ENOUGH

    ranked = sorted(dict.fromkeys(a for clue in case.clues for a in clue.athletes), key=weight, reverse=True)
    case.weight = weight(ranked[0]) if ranked else 0.0
    is_clear = case.weight >= ENOUGH and all(beats(ranked[0], rival) for rival in ranked[1:])
    is_clear = is_clear and not any(clue.kind == "stranger" for clue in case.clues)
    case.athlete, case.suspects = (ranked[0], ranked[1:]) if is_clear else (None, ranked)


def _strongest(clues: Iterable[Clue]) -> list[str]:
    """The words of the best clue of each kind for each set of athletes."""
    best: dict[object, Clue] = {}
    for clue in sorted(clues, key=lambda clue: -clue.weight):
        best.setdefault((clue.kind, frozenset(clue.athletes)), clue)
    return [clue.words for clue in best.values()][:4]


def _explain(case: Case) -> None:
    if case.athlete:
        case.findings += _strongest(clue for clue in case.clues if case.athlete in clue.athletes)
        return
    case.findings += _strongest(case.clues)
    if len(case.suspects) > 1:
        case.doubts.append(f"it may be {' or '.join(athlete.title for athlete in case.suspects[:4])}")
    elif case.suspects:
        case.doubts.append(f"that points to {case.suspects[0].title}, but is too little to be sure")
    elif not case.findings:
        case.findings.append("no bib or name of the book was read")
        if boards := sorted(boards_of(case.reading.tracks)):
            case.findings.append(f"numbers that stay put are on boards: {', '.join(boards[:3])}")


def _typed_choices(case: Case, roster: Roster) -> list[list[Athlete]]:
    """Whom the typed bib fits, and whom the typed name fits. A bib that the book cannot know is passed over."""
    choices = [roster.with_bib(case.clip.bib)] if case.clip.bib and roster.bibs else []
    if case.clip.athlete:
        athletes, likeness = roster.named(case.clip.athlete)
        is_name = likeness >= WITH_INITIAL or (likeness >= HINT and " " not in case.clip.athlete)
        choices.append(athletes if is_name else [])
        if choices[-1] and not choices[0] and not any(athlete.bibs for athlete in athletes):
            del choices[0]
    return choices


def _typed_athlete(case: Case, roster: Roster) -> Athlete | None:
    choices = _typed_choices(case, roster)
    agreed = [athlete for athlete in choices[0] if athlete in choices[-1]] if choices else []
    agreed = [athlete for athlete in agreed if case.scores_of(athlete)] or agreed
    return agreed[0] if len(agreed) == 1 else None


def _take_what_was_typed(case: Case, roster: Roster) -> None:
    typed = " and ".join(filter(None, [case.clip.bib and f"bib {case.clip.bib}", case.clip.athlete]))
    case.findings.append(f"the clip list gives {typed}")
    seen = [athlete for athlete in (case.athlete, *case.suspects) if athlete]
    case.athlete, case.is_typed = _typed_athlete(case, roster), True
    meant = [athlete for choice in _typed_choices(case, roster) for athlete in choice]
    case.suspects = [athlete for athlete in dict.fromkeys([*meant, *seen]) if athlete is not case.athlete]
    if case.athlete:
        agreeing = [clue for clue in case.clues if case.athlete in clue.athletes]
        others = [clue for clue in case.clues if (clue.athletes or clue.kind == "stranger") and clue not in agreeing]
        contrary = [clue for clue in others if clue.weight >= (ENOUGH if agreeing else HINT)]
        case.weight = 2 * ENOUGH + _weight(agreeing)
        case.findings += _strongest(agreeing)
        case.contradiction = " and ".join(_strongest(contrary))
    elif meant:
        case.doubts.append(
            f"the book does not make one athlete of that: see {' and '.join(dict.fromkeys(a.title for a in meant))}"
        )
    else:
        case.findings.append("the book has no such athlete")
