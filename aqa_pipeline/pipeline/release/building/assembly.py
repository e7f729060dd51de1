"""The work of `build`: labels, splits, pairs and elements around a project's features."""

import json
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NoReturn

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.hdf5 import FeatureFile
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.base.score_pairs import pairs_from_scores
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.release.building.inputs import splits_csv
from aqa_pipeline.pipeline.release.building.kept_splits import keep_splits, read_official_split
from aqa_pipeline.pipeline.release.building.project_elements import project_elements
from aqa_pipeline.pipeline.release.building.project_labels import scored_labels, unscored_label
from aqa_pipeline.pipeline.release.contents import Contents
from aqa_pipeline.pipeline.release.formats.label_tables import parse_all, read_label_table, require_columns
from aqa_pipeline.pipeline.release.pairs import clips_in, splits_of_clips, usable_pairs, with_splits
from aqa_pipeline.pipeline.release.rows import Findings, Label, Pair, Placed
from aqa_pipeline.pipeline.release.settings import BuildSettings
from aqa_pipeline.pipeline.release.summary import describe, left_out_sentences, reason_counts
from aqa_pipeline.pipeline.review.settled import Settled, settled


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
            findings.leave_out("extract gave it no features", label.clip_id)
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
