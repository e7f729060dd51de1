"""Who is in each clip of a video."""

from collections.abc import Sequence

from aqa_pipeline.annotation.matching.bib_votes import boards_of
from aqa_pipeline.annotation.matching.case import Case
from aqa_pipeline.annotation.matching.clues import bib_clues, name_clues, result_clues, results_after
from aqa_pipeline.annotation.matching.roster import Athlete, Roster
from aqa_pipeline.annotation.matching.strangers import stranger_clues, titles_in
from aqa_pipeline.annotation.matching.typed import take_what_was_typed, typed_athlete
from aqa_pipeline.annotation.matching.weighing import strongest, weigh


def identify(cases: Sequence[Case], roster: Roster) -> None:
    """Fill in the athlete of each of a video's clips, given in order, where the clues leave no doubt."""
    for before, case in zip([None, *cases], cases, strict=False):
        case.clues = [*bib_clues(case, roster), *name_clues(case, before)]
        weigh(case)
        case.athlete = typed_athlete(case, roster) or case.athlete

    # A result may be held back until after the next routine, so it is weighed once the rest is known.
    prompt = [
        case.athlete in named for case in cases if case.athlete and (named := [a for _, a in results_after(case)])
    ]
    earlier: set[Athlete] = set()
    titles = titles_in(cases)
    for case in cases:
        case.late_results = prompt.count(False) / max(1, len(prompt))
        case.clues += result_clues(case, earlier)
        weigh(case)
        case.clues += stranger_clues(case, typed_athlete(case, roster) or case.athlete, titles)
        weigh(case)
        if case.clip.athlete or (case.clip.bib and roster.bibs):
            take_what_was_typed(case, roster)
        else:
            _explain(case)
        earlier |= {case.athlete} if case.athlete else set()


def _explain(case: Case) -> None:
    if case.athlete:
        case.findings += strongest(clue for clue in case.clues if case.athlete in clue.athletes)
        return
    case.findings += strongest(case.clues)
    if len(case.suspects) > 1:
        case.doubts.append(f"it may be {' or '.join(athlete.title for athlete in case.suspects[:4])}")
    elif case.suspects:
        case.doubts.append(f"that points to {case.suspects[0].title}, but is too little to be sure")
    elif not case.findings:
        case.findings.append("no bib or name of the book was read")
        if boards := sorted(boards_of(case.reading.tracks)):
            case.findings.append(f"numbers that stay put are on boards: {', '.join(boards[:3])}")
