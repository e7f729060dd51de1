"""run and status: the whole pipeline, in order."""

import logging

from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.pipeline.executors import choose_executor
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.rebuild import step_to_fetch
from aqa_pipeline.pipeline.stage import Stage, in_running_order, run_in_order
from aqa_pipeline.pipeline.stages.build import BUILD, is_current, step_after_build
from aqa_pipeline.pipeline.stages.extract import EXTRACT, check_weights
from aqa_pipeline.pipeline.stages.ingest import INGEST
from aqa_pipeline.pipeline.stages.review import Progress, renew_review, review_progress

_log = logging.getLogger(__name__)


def run(
    manifest: PathLike = MANIFEST_NAME,
    *,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Bring every stage up to date, as far as the review. Once that is complete, build the dataset."""
    project = Project.open(manifest, choose_executor(workers, executor, address))
    reports = run_in_order([INGEST], project)
    check_weights(project)  # now, and not after hours of OCR
    stages = [stage for stage in _before_review(project) if stage not in (INGEST, EXTRACT)]
    reports += run_in_order(stages, project, done=[INGEST])
    if not project.clips():
        return Report("run: stopped, as there are no clips", earlier=reports, next_step=_step_without_clips(project))
    sheets = _renewed_sheets(project)
    if not EXTRACT.kept_report(project) and not _is_reviewed(project):
        _log.warning("The review can begin while features are extracted: %s", project.command("review serve"))
    reports += run_in_order([EXTRACT], project, done=[INGEST, *stages])
    reports += sheets
    if _is_reviewed(project):
        reports.append(BUILD.run_alone(project))
        ending = "nothing to do" if all(report.up_to_date for report in reports) else "the dataset is ready"
        return Report(f"run: {ending}", earlier=reports, next_step=step_after_build(project))
    next_step = sheets[-1].next_step if sheets else project.command("review merge")
    report = Report("run: stopped at the review, which needs people", earlier=reports, next_step=next_step)
    if project.dataset_h5.is_file() and not is_current(project):
        report.warnings.append(f"{project.dataset_h5} is out of date. `build` renews it from what is reviewed.")
    return report


def status(manifest: PathLike = MANIFEST_NAME) -> Report:
    """What is done, what is out of date, and what to do next. No stage is run."""
    project = Project.open(manifest)
    report = Report(f"status of {project.manifest.name}")
    done: dict[str, Report] = {}
    for stage in _before_review(project):
        kept = stage.kept_report(project) if all(needed.name in done for needed in stage.needs(project)) else None
        if kept:
            done[stage.name] = kept
        failures = f", {len(kept.failures)} failed: see {project.rejects_csv.name}" if kept and kept.failures else ""
        report.details.append(f"{kept.summary} (done{failures})" if kept else _not_done(stage, project))
    if len(done) < len(report.details):
        report.details += ["review: waits for the stages above", _not_done(BUILD, project)]
        report.next_step = project.command("run")
    else:
        _add_review_and_build(report, project)
    if done:
        project.digests.save()
    return report


def _renewed_sheets(project: Project) -> list[Report]:
    if project.manifest.published or ((review := review_progress(project)).complete and not review.sheets_behind):
        return []
    return renew_review(project)


def _is_reviewed(project: Project) -> bool:
    return bool(project.manifest.published) or review_progress(project).complete


def _before_review(project: Project) -> list[Stage]:
    return in_running_order(BUILD.needs(project), project)


def _add_review_and_build(report: Report, project: Project) -> None:
    review, built = None if project.manifest.published else review_progress(project), is_current(project)
    report.details += [_review_line(review), "build: done" if built else _not_done(BUILD, project)]
    if not project.clips():
        report.next_step = _step_without_clips(project)
    elif not review or review.complete:
        report.next_step = step_after_build(project) if built else project.command("build")
    elif review.begun:
        report.next_step = (
            f"answer in the sheets or in {project.command('review serve')}; then {project.command('run')}"
        )
    else:
        report.next_step = project.command("review sheets")


def _review_line(review: Progress | None) -> str:
    if not review or not review.begun:
        return "review: not needed" if not review or review.complete else "review: not begun"
    figures = review.agreement
    return (
        f"review: {review.decided} of {figures.items} reviewed; "
        f"{counted(figures.open_conflicts, 'open conflict')} ({'done' if review.complete else 'waits for people'})"
    )


def _not_done(stage: Stage, project: Project) -> str:
    return f"{stage.name}: {'out of date' if stage.has_run(project) else 'not run yet'}"


def _step_without_clips(project: Project) -> str:
    if project.manifest.published:
        return step_to_fetch(project)
    return f"add videos to {project.manifest_path.name}, or mend what {project.rejects_csv} lists"
