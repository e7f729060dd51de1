"""How far a project has come, from whichever of its files exist. Nothing is run or written."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aqa_pipeline.annotation.review.outcome import Agreement
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.hdf5 import FeatureFile
from aqa_pipeline.base.report import Reject
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.release.build import BUILD, is_current
from aqa_pipeline.pipeline.release.building.project_labels import scored_labels
from aqa_pipeline.pipeline.release.contents import Contents
from aqa_pipeline.pipeline.release.rows import Findings, Label
from aqa_pipeline.pipeline.review.settled import Settled, settled
from aqa_pipeline.pipeline.stage import in_running_order


@dataclass
class Overview:
    name: str
    funnel: list[tuple[str, int | None]] = field(default_factory=list)  # None: that step has not run
    contents: Contents | None = None
    agreement: Agreement | None = None
    rejects: list[Reject] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    labels: Sequence[Label] = ()  # reviewed, or matched and awaiting review


def overview_of_dataset(path: Path) -> Overview:
    contents = _contents(path)
    return Overview(contents.attributes.get("name", path.stem), contents=contents, labels=contents.label_rows())


def overview_of_project(project: Project) -> Overview:
    overview = Overview(project.manifest.name, rejects=project.rejects())
    review = None
    try:
        review = settled(project)
        overview.agreement = review.agreement
    except AqaError as error:
        overview.notices.append(f"The review cannot be read: {error}")
    if project.dataset_h5.is_file():
        overview.contents = _contents(project.dataset_h5)
    if review and not project.manifest.pairs_alone and project.alignments_csv.is_file():
        overview.labels = scored_labels(project, review, unreviewed=True, findings=Findings())
    overview.funnel = _funnel(project, overview, review)
    if outdated := _outdated_stages(project):
        overview.notices.append(f"Input has changed since these ran, so figures may be old: {', '.join(outdated)}.")
    return overview


def _contents(path: Path) -> Contents:
    with FeatureFile(path) as file:
        return Contents.read(file)


def _funnel(project: Project, overview: Overview, review: Settled | None) -> list[tuple[str, int | None]]:
    kept = len(project.clips()) if project.clips_csv.is_file() else None
    dropped = sum(reject.step == "ingest" and bool(reject.clip_id) for reject in overview.rejects)
    extracted = None
    if project.features_h5.is_file():
        with FeatureFile(project.features_h5) as file:
            extracted = len(file.clip_ids())
    steps = [("Listed", None if kept is None else kept + dropped), ("Ingested", kept), ("With features", extracted)]
    if not project.manifest.pairs_alone:
        aligned = project.alignments_csv.is_file()
        matched = sum(alignment.status == "matched" for alignment in project.alignments()) if aligned else None
        approved = len(review.labels) if review and aligned else None
        steps += [("Matched automatically", matched), ("Approved in review", approved)]
    return [*steps, ("In the dataset", len(overview.contents.labels) if overview.contents else None)]


def _outdated_stages(project: Project) -> list[str]:
    return [
        stage.name
        for stage in in_running_order([BUILD], project)
        if stage.has_run(project) and not (is_current(project) if stage is BUILD else stage.kept_report(project))
    ]
