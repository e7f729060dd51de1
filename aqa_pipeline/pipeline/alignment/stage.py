"""align-scores: clips.csv and scores.csv become alignments.csv."""

from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.report import Report
from aqa_pipeline.pipeline.alignment.options import settings_digest, settings_of
from aqa_pipeline.pipeline.executors.choice import choose_executor
from aqa_pipeline.pipeline.ingest import INGEST
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.remembered import remember, remembered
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
    """Propose a score for each clip, from its bibs, its captions and what was typed in.

    `ocr` and `bib_weights` stay in force for later commands; `bib_weights=""` goes without weights again.
    """
    project = Project.open(manifest, choose_executor(workers, executor, address))
    options = {"ocr": ocr, "bib_weights": bib_weights and project.as_in_manifest(bib_weights)}
    if given := {key: value for key, value in options.items() if value is not None}:
        from aqa_pipeline.pipeline.alignment.reading import check_tools

        check_tools(project, settings_of(project, **given))  # only what works is remembered
        remember(project, "align", remembered(project, "align") | given)
    report = ALIGN.run(project)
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
    2,
    needs=lambda project: [INGEST, PARSE_RESULTS],
    inputs=_inputs,
    outputs=lambda project: [project.alignments_csv],
    work=_work,
)
