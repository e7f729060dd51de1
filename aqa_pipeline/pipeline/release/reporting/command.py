"""report: one page that says what a project or a dataset holds."""

from itertools import groupby
from pathlib import Path
from shlex import quote

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, shortest, write_bytes
from aqa_pipeline.base.grouping import grouped
from aqa_pipeline.base.report import Report
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.release.contents import table_of
from aqa_pipeline.pipeline.release.pages import render
from aqa_pipeline.pipeline.release.reporting.comparison import Comparison, Difference, compare
from aqa_pipeline.pipeline.release.reporting.histograms import histograms
from aqa_pipeline.pipeline.release.reporting.overview import Overview, overview_of_dataset, overview_of_project
from aqa_pipeline.pipeline.release.rows import SPLITS, Findings, Label
from aqa_pipeline.pipeline.release.summary import describe, element_sentences, pair_sentences, split_sentences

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
