"""`review merge`: conflicts.csv, and how far the annotators agree."""

from collections.abc import Iterator

from aqa_pipeline.annotation.review.outcome import Agreement
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.review.agenda import load_agenda
from aqa_pipeline.pipeline.review.sheets import item_noun, progress_line, run_earlier_stages, unread_files, write_sheets
from aqa_pipeline.pipeline.review.standing import Standing, annotator_files, conflicts_file, read_standing, review_lock


def review_merge(manifest: PathLike = MANIFEST_NAME) -> Report:
    """Compare the two sheets and write the conflicts, keeping the resolutions already made."""
    project = Project.open(manifest)
    earlier = [run_earlier_stages(project)]
    if not any(file.csv.is_file() or file.xlsx.is_file() for file in annotator_files(project)):
        earlier.append(write_sheets(project))
    report = merge_sheets(project)
    report.earlier = earlier
    return report


def merge_sheets(project: Project) -> Report:
    """The annotators' sheets are only read, so they may stay open in a spreadsheet."""
    with review_lock(project):
        agenda = load_agenda(project)
        agenda.save(project)
        standing = read_standing(project, agenda, write_conflicts=True)
    agreement = standing.outcome.agreement
    return Report(
        f"review merge: {len(standing.outcome.decisions)} of {counted(agreement.items, item_noun(project))} reviewed; "
        f"{counted(agreement.open_conflicts, 'open conflict')}",
        outputs=[conflicts_file(project).csv],
        details=[*(progress_line(name, sheet) for name, sheet in standing.sheets.items()), _describe(agreement)],
        warnings=[*_warnings(standing), *unread_files(project)],
        rejects=list(_refusals(standing)),
        next_step=_next_step(project, standing),
    )


def _describe(agreement: Agreement) -> str:
    if not agreement.answered_by_both:
        return "No agreement figures yet: nothing has been answered by both."
    kappa = "undefined, as all verdicts are the same" if agreement.kappa is None else f"{agreement.kappa:.3f}"
    share = agreement.agreed / agreement.answered_by_both
    return f"Agreement: {agreement.agreed} of {agreement.answered_by_both} ({share:.1%}); Cohen's kappa {kappa}"


def _refusals(standing: Standing) -> Iterator[Reject]:
    for sheet in (*standing.sheets.values(), standing.resolutions):
        for item_id, entry in sheet.entries.items():
            if entry.problem:
                row = entry.standing[0]
                yield Reject(clip_id=item_id, source=row.source, reason=f"{row.place}: {entry.problem}", failed=True)
    for item_id, problem in standing.outcome.shared.items():
        deciding = [standing.resolutions] if item_id in standing.resolutions.entries else standing.sheets.values()
        places = " and ".join(sheet.entries[item_id].standing[0].place for sheet in deciding)
        yield Reject(clip_id=item_id, reason=f"{places}: {problem}", failed=True)


def _warnings(standing: Standing) -> Iterator[str]:
    for sheet in (*standing.sheets.values(), standing.resolutions):
        for item_id, entry in sheet.entries.items():
            if entry.stale and not entry.standing:
                row, reason = entry.stale[0]
                yield f"{row.place}: the answer for {item_id} is stale and does not count: {reason}."
            elif entry.standing and not entry.answer and not entry.problem:
                yield f"{entry.standing[0].place}: {item_id} has a correction, but its {sheet.form.verdict} is empty."
    for sheet in standing.sheets.values():
        for row in sheet.strays:
            if row.cells.get("state") != "gone":
                yield f"{row.place}: '{row.cells['clip_id']:.80}' is not under review; the row does not count."


def _next_step(project: Project, standing: Standing) -> str:
    merge, sheets = project.command("review merge"), standing.sheets.values()
    entries = [entry for sheet in sheets for entry in sheet.entries.values()]
    if any(_refusals(standing)):
        return f"mend the refused rows, then {merge}"
    if any(not entry.rows or (entry.stale and not entry.standing) for entry in entries):
        return f"{project.command('review sheets')}, to ask what is new or stale"
    if standing.outcome.agreement.open_conflicts:
        return f"the adjudicator fills in 'resolution' in {conflicts_file(project).csv}, then {merge}"
    if standing.outcome.undecided:
        return f"the annotators finish their sheets, then {merge}; or take what is reviewed: {project.command('build')}"
    return project.command("build")
