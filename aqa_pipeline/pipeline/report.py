"""report: one page that says what a project or a dataset holds. It runs no stage."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from itertools import groupby
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, shortest, write_bytes
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.report import Reject, Report
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.dataset import summary
from aqa_pipeline.dataset.formats.finegym import Comparison, Difference, compare
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile, table_of
from aqa_pipeline.dataset.schema import SPLITS, Findings, Label
from aqa_pipeline.pipeline.assembly import labels_of
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.build import is_current, outdated_stages
from aqa_pipeline.pipeline.stages.review import settled

_PAGE_NAME = "report.html"
_MOST_PRINTED = 20
_MOST_ROWS = 1_000  # of each list on the page


class _Step(NamedTuple):
    """A step of the funnel."""

    name: str
    clips: int | None  # None: it has not run
    note: str = ""


@dataclass
class _Overview:
    name: str
    funnel: list[_Step] = field(default_factory=list)
    contents: Contents | None = None
    review: dict[str, Any] = field(default_factory=dict)  # its figures
    rejects: list[Reject] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    labels: Sequence[Label] = ()  # reviewed, or matched and awaiting review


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
        overview, folder = _of_dataset(Path(dataset)), Path(dataset).parent
    else:
        project = Project.open(manifest)
        overview, folder = _of_project(project), project.output
    page = Path(output) if output else folder / _PAGE_NAME
    findings = Findings(warnings=list(overview.notices))
    comparison = compare(overview.labels, Path(against), findings) if against else None
    _write_page(page, overview, comparison)
    steps = ", ".join(f"{step.clips:,} {step.name.lower()}" for step in overview.funnel if step.clips is not None)
    result = Report(
        f"report: {overview.name}" + (f": {steps}" if steps else ""),
        outputs=[page],
        details=summary.describe(overview.contents) if overview.contents else [],
        warnings=findings.warnings,
        rejects=findings.rejects,
        next_step=f"open {quote(shortest(page))} in a browser",
    )
    if comparison:
        result.outputs.append(page.with_name("differences.csv"))
        write_records(result.outputs[-1], Difference, comparison.differences)
        result.details += [comparison.sentence, *_differing_clips(comparison)[:_MOST_PRINTED]]
    return result


def renew_page(project: Project, built: Report) -> None:
    """A report that exists follows the dataset that `build` has just written."""
    if (page := project.output / _PAGE_NAME).is_file():
        _write_page(page, _of_project(project, built), None)
        built.outputs.append(page)


def _of_dataset(path: Path) -> _Overview:
    contents = Contents.read(path)
    name, review = contents.attributes.get("name", path.stem), json.loads(contents.attributes.get("review", "{}"))
    return _Overview(name, contents=contents, review=review, labels=contents.rows(Label))


def _of_project(project: Project, built: Report | None = None) -> _Overview:
    overview = _of_dataset(project.dataset_h5) if project.dataset_h5.is_file() else _Overview("")
    overview.name, overview.rejects = project.manifest.name, project.rejects()
    in_dataset = {label.clip_id for label in overview.labels} if overview.contents else None
    steps: list[tuple[str, Collection[str] | None, str]] = []
    findings = Findings()
    try:
        steps = [] if project.manifest.published else _add_review(overview, project, findings)
    except AqaError as error:
        overview.notices.append(f"The review cannot be read: {error}")
    if built or not is_current(project):  # the stored rejects are those of an earlier build
        step, rejects = ("build", built.rejects) if built else ("review", findings.rejects)
        overview.rejects = [reject for reject in overview.rejects if reject.step != "build"]
        overview.rejects += [reject.model_copy(update={"step": step}) for reject in rejects]
    extracted = None
    if project.features_h5.is_file():
        with FeatureFile(project.features_h5) as file:
            extracted = file.clip_ids()
    overview.funnel = _funnel(project, [("With features", extracted, ""), *steps, ("In the dataset", in_dataset, "")])
    if not built and (outdated := outdated_stages(project)):
        overview.notices.append(f"Input has changed since these ran, so figures may be old: {', '.join(outdated)}.")
    return overview


def _add_review(
    overview: _Overview, project: Project, findings: Findings
) -> list[tuple[str, Collection[str] | None, str]]:
    """The review as it stands now. Returns its steps of the funnel: a name, the clips that passed, and a note."""
    review = settled(project)
    overview.review = asdict(review.figures)
    if project.manifest.pairs_alone:
        if project.clips_csv.is_file():
            labels_of(project, review, False, findings)
        return []
    if not project.alignments_csv.is_file():
        return [("With a score", None, ""), ("Approved", None, "")]
    unreviewed = {label.clip_id for label in overview.labels if not label.reviewed}
    approved = {label.clip_id for label in labels_of(project, review, False, findings)}
    overview.labels = labels_of(project, review, True, Findings())
    matched = {alignment.clip_id for alignment in project.alignments() if alignment.status == "matched"}
    by_people = f"{len(matched):,} matched automatically, {len(approved - matched):,} by annotators"
    taken = f"{len(unreviewed - approved):,} of them taken without review" if unreviewed - approved else ""
    return [("With a score", matched | approved, by_people), ("Approved", approved | unreviewed, taken)]


def _funnel(project: Project, steps: Sequence[tuple[str, Collection[str] | None, str]]) -> list[_Step]:
    """Each step counts the clips that passed it and all before it, so that the funnel never widens."""
    if not project.clips_csv.is_file():
        return [_Step(name, None) for name in ("Listed", "Ingested", *(step[0] for step in steps))]
    passed = {clip.clip_id for clip in project.clips()}
    dropped = sum(reject.step == "ingest" and bool(reject.clip_id) for reject in project.rejects())
    funnel = [_Step("Listed", len(passed) + dropped), _Step("Ingested", len(passed))]
    for name, clips, note in steps:
        passed = passed if clips is None else passed.intersection(clips)
        if clips is not None and len(clips) > len(passed):
            note = f"{note}; {len(clips) - len(passed):,} more do not pass the steps above".removeprefix("; ")
        funnel.append(_Step(name, None if clips is None else len(passed), note))
    return funnel


def _write_page(path: Path, overview: _Overview, comparison: Comparison | None) -> None:
    contents = overview.contents
    labels = contents.labels if contents else table_of(Label, overview.labels)
    rejects = grouped(sorted(overview.rejects, key=lambda reject: not reject.failed), lambda reject: reject.step)
    page = summary.render(
        "report.html",
        overview=overview,
        written=f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        histograms=summary.histograms(labels),
        unreviewed=int((labels["total"].notna() & ~labels["reviewed"]).sum()),
        splits=[split for split in (*SPLITS, "") if (labels["split"] == split).any()],
        apparatus=sorted(set(labels["apparatus"])),
        sizes=labels.groupby(["apparatus", "split"]).size().to_dict(),
        rebuilt_facts=summary.rebuilt_sentences(contents) if contents else [],
        review_facts=summary.review_sentences(labels, overview.review),
        split_facts=summary.split_sentences(labels),
        pair_facts=summary.pair_sentences(contents.pairs) if contents else [],
        element_facts=summary.element_sentences(contents.elements) if contents else [],
        rejects={step: (rows, summary.reason_counts(rows)) for step, rows in rejects.items()},
        comparison=comparison,
        most_rows=_MOST_ROWS,
    )
    write_bytes(path, page.encode())


def _differing_clips(comparison: Comparison) -> list[str]:
    return [
        f"  {clip_id}: "
        + "; ".join(f"{row.column} {row.ours or 'none'} against {row.theirs or 'none'}" for row in rows)
        for clip_id, rows in groupby(comparison.differences, lambda difference: difference.clip_id)
    ]
