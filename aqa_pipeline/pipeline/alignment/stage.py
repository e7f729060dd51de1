"""align-scores: clips.csv and scores.csv become alignments.csv."""

from pathlib import Path

from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.report import Report
from aqa_pipeline.pipeline.alignment.cache import settings_digest
from aqa_pipeline.pipeline.executors.choice import choose_executor
from aqa_pipeline.pipeline.ingest import INGEST
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.results.stage import PARSE_RESULTS
from aqa_pipeline.pipeline.stage import Stage


def align_scores(
    manifest: PathLike = MANIFEST_NAME,
    *,
    ocr: str | None = None,
    bib_weights: PathLike | None = None,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Propose a score for each clip, from its bibs, its captions and what was typed in."""
    weights = str(Path(bib_weights).absolute()) if bib_weights else None
    opened = Project.open(manifest, choose_executor(workers, executor, address))
    project = opened.with_settings("align", ocr=ocr, bib_weights=weights)
    report = ALIGN.run(project)
    if settings_digest(project) != settings_digest(opened):
        report.warnings.append(
            "--ocr and --bib-weights hold for this run only: later commands align again by the manifest. "
            "To keep them, write `ocr` or `bib_weights` in its `align` section."
        )
    report.next_step = project.command("build" if project.manifest.pairs_alone else "review sheets")
    return report


def _inputs(project: Project) -> object:
    tables = [project.digest(project.clips_csv), project.digest(project.scores_csv)]
    return [*tables, settings_digest(project), project.manifest.pairs_alone]


def _work(project: Project) -> Report:
    from aqa_pipeline.pipeline.alignment.aligning import align

    return align(project)


ALIGN = Stage(
    "align-scores",
    1,
    needs=lambda project: [INGEST, PARSE_RESULTS],
    inputs=_inputs,
    outputs=lambda project: [project.alignments_csv],
    work=_work,
)
