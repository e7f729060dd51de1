"""What the review has settled, for `build`, `run` and `status`. It is worked out afresh, and writes nothing."""

from dataclasses import dataclass, field
from pathlib import Path

from aqa_pipeline.annotation.review.matches import MatchQuestion
from aqa_pipeline.annotation.review.outcome import Agreement, Outcome
from aqa_pipeline.annotation.review.pairs import PairQuestion
from aqa_pipeline.base.records import Score
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.review.agenda import agenda_file, load_agenda
from aqa_pipeline.pipeline.review.standing import Standing, annotator_files, conflicts_file, read_standing


@dataclass(frozen=True)
class ReviewedLabel:
    score: Score
    approved_by: tuple[str, ...]
    corrected: bool


@dataclass
class Settled:
    labels: dict[str, ReviewedLabel] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason
    awaiting: set[str] = field(default_factory=set)  # left out, but nobody has rejected, corrected or disputed them
    pairs: list[tuple[str, str]] = field(default_factory=list)  # the better clip, then the worse
    agreement: Agreement = field(default_factory=Agreement)
    complete: bool = False  # nothing waits for a person


def review_files(project: Project) -> list[Path]:
    """Every file that `settled` reads people's answers from, whether it exists yet or not."""
    files = [*annotator_files(project), conflicts_file(project)]
    return [agenda_file(project), *(path for file in files for path in file.sources)]


def settled(project: Project) -> Settled:
    agenda = load_agenda(project)
    standing = read_standing(project, agenda)
    outcome = standing.outcome
    result = Settled(agreement=outcome.agreement, complete=bool(agenda.questions) and not outcome.undecided)
    given = {decision.answer.score.score_id for decision in outcome.decisions.values() if decision.answer.score}
    for question in agenda.questions:
        if isinstance(question, MatchQuestion):
            _settle_match(result, question, outcome, score_is_taken=question.alignment.score_id in given)
        elif pair := _ranked(question, outcome):
            result.pairs.append(pair)
    if _has_all_its_pairs(project, standing):
        result.agreement, result.complete = Agreement(), True
    return result


def _settle_match(result: Settled, question: MatchQuestion, outcome: Outcome, *, score_is_taken: bool) -> None:
    clip_id = question.item_id
    if (decision := outcome.decisions.get(clip_id)) is None:
        result.left_out[clip_id] = outcome.undecided[clip_id]
        if clip_id in outcome.undisputed and score_is_taken:
            result.left_out[clip_id] = "the review gave its proposed score to another clip"
        elif clip_id in outcome.undisputed:
            result.awaiting.add(clip_id)
    elif score := decision.answer.score:
        result.labels[clip_id] = ReviewedLabel(score, decision.approved_by, decision.answer.verdict == "correct")
    else:
        result.left_out[clip_id] = "rejected in review"


def _ranked(question: PairQuestion, outcome: Outcome) -> tuple[str, str] | None:
    decision = outcome.decisions.get(question.item_id)
    return question.ranked(decision.answer) if decision else None


def _has_all_its_pairs(project: Project, standing: Standing) -> bool:
    """Whether the project brings a list of pairs, and nobody has asked for more or begun to make them."""
    manifest = project.manifest
    if not manifest.pairs_alone or not manifest.pairs or manifest.review.pairs_per_clip:
        return False
    path = project.path(manifest.pairs)
    listed = path.is_file() and len(path.read_bytes().strip().splitlines()) > 1
    return listed and not any(entry.standing for sheet in standing.sheets.values() for entry in sheet.entries.values())
