"""The bib and name that a clip list gives. They win, and what the picture says against them is flagged."""

from aqa_pipeline.annotation.matching.caption_names import WITH_INITIAL
from aqa_pipeline.annotation.matching.case import ENOUGH, HINT, Case
from aqa_pipeline.annotation.matching.roster import Athlete, Roster
from aqa_pipeline.annotation.matching.weighing import strongest, weight_of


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


def typed_athlete(case: Case, roster: Roster) -> Athlete | None:
    choices = _typed_choices(case, roster)
    agreed = [athlete for athlete in choices[0] if athlete in choices[-1]] if choices else []
    agreed = [athlete for athlete in agreed if case.scores_of(athlete)] or agreed
    return agreed[0] if len(agreed) == 1 else None


def take_what_was_typed(case: Case, roster: Roster) -> None:
    typed = " and ".join(filter(None, [case.clip.bib and f"bib {case.clip.bib}", case.clip.athlete]))
    case.findings.append(f"the clip list gives {typed}")
    seen = [athlete for athlete in (case.athlete, *case.suspects) if athlete]
    case.athlete, case.is_typed = typed_athlete(case, roster), True
    meant = [athlete for choice in _typed_choices(case, roster) for athlete in choice]
    case.suspects = [athlete for athlete in dict.fromkeys([*meant, *seen]) if athlete is not case.athlete]
    if case.athlete:
        agreeing = [clue for clue in case.clues if case.athlete in clue.athletes]
        others = [clue for clue in case.clues if (clue.athletes or clue.kind == "stranger") and clue not in agreeing]
        contrary = [clue for clue in others if clue.weight >= (ENOUGH if agreeing else HINT)]
        case.weight = 2 * ENOUGH + weight_of(agreeing)
        case.findings += strongest(agreeing)
        case.contradiction = " and ".join(strongest(contrary))
    elif meant:
        case.doubts.append(
            f"the book does not make one athlete of that: see {' and '.join(dict.fromkeys(a.title for a in meant))}"
        )
    else:
        case.findings.append("the book has no such athlete")
