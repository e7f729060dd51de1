"""The label that each of a project's clips has earned, or why it has none."""

from collections import Counter

from aqa_pipeline.base.arithmetic import adds_up
from aqa_pipeline.base.records import Alignment, Clip, Score, nearest_round
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.release.rows import SCORE_PARTS, Findings, Label
from aqa_pipeline.pipeline.review.settled import ReviewedLabel, Settled

_FROM_SCORE = (*SCORE_PARTS, "score_id", "country", "source", "page", "box")


def scored_labels(project: Project, review: Settled, unreviewed: bool, findings: Findings) -> list[Label]:
    clips = project.clips()
    proposals = {alignment.clip_id: alignment for alignment in project.alignments()}
    chosen = dict(review.labels)
    if unreviewed:
        chosen |= _automatic_matches(project, review, proposals)
    uses = Counter(choice.score.score_id for choice in chosen.values())
    labels = []
    for clip in clips:
        choice, proposal = chosen.get(clip.clip_id), proposals.get(clip.clip_id)
        if choice is None:
            findings.leave_out(_why_none(clip.clip_id, review, proposal), clip.clip_id, clip.video)
        elif fault := _fault_in(choice.score, uses[choice.score.score_id]):
            findings.leave_out(fault, clip.clip_id, clip.video)
        else:
            labels.append(_scored_label(clip, choice, proposal))
    return labels


def unscored_label(clip: Clip) -> Label:
    return Label.model_validate({column: value for column, value in vars(clip).items() if value is not None})


def _automatic_matches(project: Project, review: Settled, proposals: dict[str, Alignment]) -> dict[str, ReviewedLabel]:
    scores = {score.score_id: score for score in project.scores()}
    return {
        clip_id: ReviewedLabel(scores[proposal.score_id], approved_by=(), corrected=False)
        for clip_id, proposal in proposals.items()
        if clip_id in review.awaiting and proposal.status == "matched" and proposal.score_id in scores
    }


def _why_none(clip_id: str, review: Settled, proposal: Alignment | None) -> str:
    reason = review.left_out.get(clip_id, "not reviewed yet")
    if proposal and proposal.status != "matched" and clip_id in review.awaiting:
        return f"{proposal.status}, and {reason}: {proposal.reason}".removesuffix(": ")
    return reason


def _fault_in(score: Score, uses: int) -> str | None:
    where = f"{score.athlete} in {score.source}" + (f", page {score.page}" if score.page else "")
    if score.status == "no_score" or (score.total is None and None in (score.d, score.e)):
        return f"its row has no score, and nobody has entered one: {where}"
    if score.status == "mismatch" or not _holds(score):
        return f"its row is a mismatch that nobody has corrected: {where}"
    return f"its score is given to another clip too: {where}" if uses > 1 else None


def _holds(score: Score) -> bool:
    if score.status != "verified" or score.d is None or score.e is None or score.total is None:
        return True
    return adds_up(score.d, score.e, score.penalty, score.bonus, score.total)


def _scored_label(clip: Clip, choice: ReviewedLabel, proposal: Alignment | None) -> Label:
    score = choice.score
    evidence = proposal.reason if proposal else ""
    cells = {
        **{column: getattr(clip, column) for column in ("clip_id", "competition", "video_id", "start", "end")},
        **{column: getattr(score, column) for column in _FROM_SCORE},
        **{column: getattr(score, column) or getattr(clip, column) for column in ("apparatus", "attempt")},
        **nearest_round(score, clip),
        "athlete": score.athlete,
        "bib": score.bib,
        "score_status": score.status,
        "reviewed": bool(choice.approved_by),
        "approved_by": ", ".join(choice.approved_by),
        "corrected": choice.corrected,
        "evidence": f"Corrected in review. The proposal was: {evidence}" if choice.corrected else evidence,
        "evidence_images": proposal.evidence if proposal else "",
    }
    return Label.model_validate({column: value for column, value in cells.items() if value is not None}).with_total()
