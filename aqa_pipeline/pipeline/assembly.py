"""The work of `build`: labels, splits, pairs and elements around a project's features."""

import json
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from aqa_pipeline.annotation.review.outcome import ReviewedLabel, Settled
from aqa_pipeline.base import scoring
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.finegym import finegym_clip_id, parse_routine, read_finegym
from aqa_pipeline.base.records import Alignment, Clip, Score, nearest_round
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.dataset.elements import ElementSources, read_difficulty_table
from aqa_pipeline.dataset.formats.finegym_lists import role_of
from aqa_pipeline.dataset.formats.label_tables import parse_all, read_label_table, require_columns
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile
from aqa_pipeline.dataset.pairs import clips_in, pairs_from_scores, splits_of_clips, usable_pairs, with_splits
from aqa_pipeline.dataset.schema import Element, Findings, Label, Pair, Placed
from aqa_pipeline.dataset.settings import BuildSettings
from aqa_pipeline.dataset.splits import keep_splits, read_official_split
from aqa_pipeline.dataset.summary import describe, left_out_sentences, reason_counts
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.build import annotation_files, element_files, splits_csv
from aqa_pipeline.pipeline.stages.review import settled

_FROM_SCORE = (*scoring.VALUES, "code", "marks", "parts", "elements", "score_id", "country", "source", "page", "box")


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
            findings.leave_out("not_approved", _why_none(clip.clip_id, review, proposal), clip.clip_id, clip.video)
        elif fault := _fault_in(choice.score, uses[choice.score.score_id]):
            findings.leave_out("unusable_score", fault, clip.clip_id, clip.video)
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
    reason = review.left_out[clip_id].reason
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
    return score.status != "verified" or scoring.status_of(score) != "mismatch"


def _scored_label(clip: Clip, choice: ReviewedLabel, proposal: Alignment | None) -> Label:
    score = choice.score
    evidence = proposal.reason if proposal else ""
    cells = {
        **{column: getattr(clip, column) for column in ("clip_id", "competition", "video_id", "start", "end")},
        **{column: getattr(score, column) for column in _FROM_SCORE},
        **{column: getattr(score, column) or getattr(clip, column) for column in ("apparatus", "attempt")},
        **nearest_round(score, clip),
        "rule": scoring.rule_of(score).name,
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


def project_elements(
    project: Project, settings: BuildSettings, labels: Sequence[Label], listed_clips: set[str], findings: Findings
) -> list[Element]:
    """`listed_clips` are the ids in all clip lists, whether the clips have labels or not."""
    by_id = {label.clip_id: label for label in labels}
    sources = ElementSources()
    for path in annotation_files(project):
        try:
            _add_segments(path, by_id, sources, findings)
        except AqaError:
            continue  # the stage that reads it as clips or as results has reported it
    for path in element_files(project):
        if role := role_of(path):
            sources.finegym_files[role].append(path)
        elif path.suffix.lower() == ".json":
            _add_segments(path, by_id, sources, findings)
        else:
            rows = read_label_table(path, listed_clips, findings)
            require_columns(rows, "clip_id", "start", "end")
            sources.add_rows(rows, listed_clips, findings)
    table = read_difficulty_table(project.path(settings.difficulty_values)) if settings.difficulty_values else {}
    return sources.elements_of(labels, table, findings)


def _add_segments(path: Path, labels: Mapping[str, Label], sources: ElementSources, findings: Findings) -> None:
    for video_id, entries in read_finegym(path).items():
        for key, entry in entries.items():
            if label := labels.get(finegym_clip_id(video_id, key)):
                place = f"{path}, {video_id}/{key}"
                try:
                    sources.add_segments(label.clip_id, parse_routine(entry, place), place, label.start)
                except AqaError as error:
                    findings.fail("bad_element", error)


def assemble(project: Project, settings: BuildSettings, unreviewed: bool) -> Report:
    findings = Findings()
    review = settled(project)
    at_ingest = [reject for reject in project.rejects() if reject.step == "ingest" and reject.clip_id]
    with FeatureFile(project.features_h5) as features:
        labels = _labels(project, review, unreviewed, set(features.clip_ids()), findings)
        present = {label.clip_id for label in labels}
        listed = present | {reject.clip_id for reject in [*at_ingest, *findings.rejects]}
        pairs = usable_pairs(_listed_pairs(project, review, listed, findings), present, listed, findings)
        if not labels or (project.manifest.pairs_alone and not pairs):
            _refuse_to_build(project, findings)
        elements = project_elements(project, settings, labels, listed, findings)
        labels = _split(project, settings, labels, pairs, listed, findings)
        left_out = reason_counts(findings.rejects) | ({"not ingested": len(at_ingest)} if at_ingest else {})
        attributes = {
            "name": project.manifest.name,
            "min_gap": f"{settings.min_gap:g}",
            "left_out": json.dumps(left_out),
        }
        pairs = with_splits(pairs, labels, findings)
        contents = Contents.of_rows(labels, pairs, elements, features.recipe, attributes)
        if not pairs:
            sample = pairs_from_scores(
                contents.labels, settings.min_gap, per_clip=settings.pairs_per_clip, seed=abs(settings.seed)
            )
            contents.pairs = sample.assign(origin="scores")
        contents.write(project.dataset_h5, map(features.clip, contents.labels["clip_id"]))
    _outdated_dataset(project).unlink(missing_ok=True)
    return _report(project, contents, len(at_ingest), findings)


def _labels(
    project: Project, review: Settled, unreviewed: bool, extracted: set[str], findings: Findings
) -> list[Label]:
    if project.manifest.pairs_alone:
        labels = [unscored_label(clip) for clip in project.clips()]
    else:
        labels = scored_labels(project, review, unreviewed, findings)
    # `extract` is up to date here, so features.h5 holds features of the clips' present videos and times, or none.
    for label in labels:
        if label.clip_id not in extracted:
            findings.leave_out("no_features", "extract gave it no features", label.clip_id)
    return [label for label in labels if label.clip_id in extracted]


def _listed_pairs(project: Project, review: Settled, listed: set[str], findings: Findings) -> list[Placed[Pair]]:
    pairs: list[Placed[Pair]] = []
    if name := project.manifest.pairs:
        path = project.path(name)
        if path.is_file():
            rows = read_label_table(path, listed, findings) if path.stat().st_size else []
            require_columns(rows, "better", "worse")
            pairs = parse_all(rows, Pair, findings)
        elif not (project.manifest.pairs_alone and review.pairs):
            findings.warnings.append(f"{name}, the manifest's `pairs`, does not exist.")
    made = (Pair(better=better, worse=worse, origin="annotators") for better, worse in review.pairs)
    return pairs + [Placed(pair, "the annotators' sheets") for pair in made]


def _split(
    project: Project,
    settings: BuildSettings,
    labels: Sequence[Label],
    pairs: Sequence[Pair],
    listed: Collection[str],
    findings: Findings,
) -> list[Label]:
    official = read_official_split([project.path(name) for name in settings.official_split], listed)
    given = splits_of_clips(pairs) | official
    paired = clips_in(pairs)
    # A clip in no pair has nothing to split yet, and one in pairs of several splits belongs to none.
    wanting = [
        label for label in labels if (label.has_score or label.clip_id in paired) and given.get(label.clip_id) != ""
    ]
    if official and (unnamed := [label.clip_id for label in wanting if label.clip_id not in given]):
        findings.warnings.append(
            f"The official split does not name {counted(len(unnamed), 'clip')}, such as '{unnamed[0]}'. "
            "Each has a drawn split, so the test set may not be the official one."
        )
    splits = official | keep_splits(splits_csv(project), wanting, given, settings, findings)
    return [label.in_split(splits.get(label.clip_id, "")) for label in labels]


def _outdated_dataset(project: Project) -> Path:
    return project.dataset_h5.with_name("dataset.outdated.h5")


def _refuse_to_build(project: Project, findings: Findings) -> NoReturn:
    lines = [*left_out_sentences(findings.rejects), *findings.warnings[:5]]
    lines += [reject.reason for reject in findings.rejects if reject.failed][:5]
    if project.dataset_h5.is_file():  # its labels may be the very ones that no longer hold
        project.dataset_h5.replace(_outdated_dataset(project))
        lines.append(f"The earlier dataset is now {_outdated_dataset(project).name}.")
    sheets = project.command("review sheets")
    if project.manifest.pairs_alone:
        problem = "no usable pair"
        remedy = f"List pairs (better,worse) in the manifest's `pairs` file, or have annotators make them: {sheets}"
    else:
        problem = "no clip has a label yet"
        remedy = f"Review the matches ({sheets}), or take the automatic ones ({project.command('build --unreviewed')})."
    raise AqaError("\n".join([f"There is nothing to build: {problem}.", *(f"  {line}" for line in lines), remedy]))


def _report(project: Project, contents: Contents, at_ingest: int, findings: Findings) -> Report:
    def relative(message: str) -> str:  # it is stored, and the project may move
        return message.replace(f"{project.manifest_path.parent}{os.sep}", "")

    labels = contents.labels
    if project.manifest.pairs_alone:
        distinct = len(contents.pairs[["better", "worse"]].drop_duplicates())
        made = f"{counted(distinct, 'pair')} among {counted(len(labels), 'clip')}"
    else:
        made = counted(len(labels), "labelled clip")
        if unreviewed := int((~labels["reviewed"]).sum()):
            made += f", {unreviewed:,} of them unreviewed"
            findings.warnings.append("Nobody has checked the unreviewed labels; /labels/reviewed marks them False.")
    clips_left_out = sum(bool(reject.clip_id) for reject in findings.rejects)
    return Report(
        f"build: {made}; {counted(clips_left_out, 'clip')} left out",
        outputs=[project.dataset_h5, splits_csv(project), *([project.rejects_csv] if findings.rejects else [])],
        details=[
            *describe(contents),
            *left_out_sentences(findings.rejects),
            *([f"Left out {at_ingest:,} more before, at ingest"] if at_ingest else []),
        ],
        warnings=[relative(warning) for warning in findings.warnings],
        rejects=[reject.model_copy(update={"reason": relative(reject.reason)}) for reject in findings.rejects],
    )
