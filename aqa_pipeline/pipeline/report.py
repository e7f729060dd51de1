"""report: one page that says what a project or a dataset holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from shlex import quote

from aqa_pipeline.annotation.review.outcome import Agreement, Settled
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, shortest, write_bytes
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.report import Reject, Report
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.dataset.comparison import Comparison, Difference, compare
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile, table_of
from aqa_pipeline.dataset.pages import histograms, render
from aqa_pipeline.dataset.schema import SPLITS, Findings, Label
from aqa_pipeline.dataset.summary import describe, element_sentences, pair_sentences, split_sentences
from aqa_pipeline.pipeline.assembly import scored_labels
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stage import in_running_order
from aqa_pipeline.pipeline.stages.build import BUILD, is_current
from aqa_pipeline.pipeline.stages.review import settled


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
    contents = Contents.read(path)
    return Overview(contents.attributes.get("name", path.stem), contents=contents, labels=contents.rows(Label))


def overview_of_project(project: Project) -> Overview:
    overview = Overview(project.manifest.name, rejects=project.rejects())
    review = None
    try:
        review = settled(project)
        overview.agreement = review.agreement
    except AqaError as error:
        overview.notices.append(f"The review cannot be read: {error}")
    if project.dataset_h5.is_file():
        overview.contents = Contents.read(project.dataset_h5)
    if review and not project.manifest.pairs_alone and project.alignments_csv.is_file():
        overview.labels = scored_labels(project, review, unreviewed=True, findings=Findings())
    overview.funnel = _funnel(project, overview, review)
    if outdated := _outdated_stages(project):
        overview.notices.append(f"Input has changed since these ran, so figures may be old: {', '.join(outdated)}.")
    return overview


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


_MOST_PRINTED = 20
_MOST_ROWS = 1_000  # of each list on the page


def report(
    manifest: PathLike = MANIFEST_NAME,
    *,
    against: PathLike | None = None,
    dataset: PathLike | None = None,
    output: PathLike | None = None,
) -> Report:
    """Write report.html for a project as it stands, or for a `dataset` alone.

    `against` names FineGym-AQA's JSON. Where its labels and ours differ goes on the page and in differences.csv.
    """
    if output and Path(output).suffix.lower() not in {".html", ".htm"}:
        raise AqaError(f"{output}: the report is a web page. Give it a name that ends in .html.")
    if dataset:
        overview, folder = overview_of_dataset(Path(dataset)), Path(dataset).parent
    else:
        project = Project.open(manifest)
        overview, folder = overview_of_project(project), project.output
    page = Path(output) if output else folder / "report.html"
    findings = Findings(warnings=list(overview.notices))
    comparison = compare(overview.labels, Path(against), findings) if against else None
    write_bytes(page, _page(overview, comparison).encode())
    steps = ", ".join(f"{count:,} {step.lower()}" for step, count in overview.funnel if count is not None)
    result = Report(
        f"report: {overview.name}" + (f": {steps}" if steps else ""),
        outputs=[page],
        details=describe(overview.contents) if overview.contents else [],
        warnings=findings.warnings,
        rejects=findings.rejects,
        next_step=f"open {quote(shortest(page))} in a browser",
    )
    if comparison:
        result.outputs.append(page.with_name("differences.csv"))
        write_records(result.outputs[-1], Difference, comparison.differences)
        result.details += [comparison.sentence, *_differing_clips(comparison)[:_MOST_PRINTED]]
    return result


def _page(overview: Overview, comparison: Comparison | None) -> str:
    contents = overview.contents
    labels = contents.labels if contents else table_of(Label, overview.labels)
    rejects = grouped(sorted(overview.rejects, key=lambda reject: not reject.failed), lambda reject: reject.step)
    sizes = labels.groupby(["apparatus", "split"]).size().to_dict()
    return render(
        "report.html",
        overview=overview,
        histograms=histograms(labels),
        unreviewed=int((labels["total"].notna() & ~labels["reviewed"]).sum()),
        splits=[split for split in (*SPLITS, "") if (labels["split"] == split).any()],
        apparatus=sorted(set(labels["apparatus"])),
        sizes=sizes,
        split_facts=split_sentences(labels),
        pair_facts=pair_sentences(contents.pairs) if contents else [],
        element_facts=element_sentences(contents.elements) if contents else [],
        rejects=rejects,
        comparison=comparison,
        most_rows=_MOST_ROWS,
    )


def _differing_clips(comparison: Comparison) -> list[str]:
    return [
        f"  {clip_id}: "
        + "; ".join(f"{row.column} {row.ours or 'none'} against {row.theirs or 'none'}" for row in rows)
        for clip_id, rows in groupby(comparison.differences, lambda difference: difference.clip_id)
    ]
