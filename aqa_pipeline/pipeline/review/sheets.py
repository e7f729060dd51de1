"""`review sheets`: a CSV for each annotator."""

from collections.abc import Iterator

from aqa_pipeline.annotation.review.sheet import Sheet, fingerprint_in
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.pipeline.ingest import INGEST
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.review.agenda import load_agenda
from aqa_pipeline.pipeline.review.standing import annotator_files, conflicts_file, review_lock

_SPREADSHEETS = {".csv", ".tsv", ".xlsx", ".xls", ".xlsm", ".ods", ".numbers"}


def review_sheets(manifest: PathLike = MANIFEST_NAME) -> Report:
    """Write each annotator's sheet, keeping every answer that is in it."""
    project = Project.open(manifest)
    earlier = run_earlier_stages(project)
    report = write_sheets(project)
    report.earlier = [earlier]
    return report


def run_earlier_stages(project: Project) -> Report:
    if project.manifest.pairs_alone:
        return INGEST.run(project)
    from aqa_pipeline.pipeline.alignment.stage import ALIGN

    return ALIGN.run(project)


def write_sheets(project: Project) -> Report:
    with review_lock(project):
        agenda = load_agenda(project)
        contents = {file: file.read(agenda.form) for file in annotator_files(project)}
        agenda.save(project)
        sheets = {
            file: file.renew(agenda.form, agenda.questions, agenda.editions.current, typed)
            for file, typed in contents.items()
        }
    report = Report(
        f"review sheets: {counted(len(agenda.questions), item_noun(project))} for each annotator",
        outputs=[file.csv for file in sheets],
        details=[progress_line(file.name, sheet) for file, sheet in sheets.items()],
        warnings=list(unread_files(project)),
        next_step=f"each annotator fills in 'verdict' in their sheet, or in {project.command('review serve')}; "
        f"then {project.command('review merge')}",
    )
    asked = {question.fingerprint for question in agenda.questions}
    for file, typed in contents.items():
        if typed.workbook and (missing := asked - {fingerprint_in(row) for row in typed.workbook}):
            report.warnings.append(
                f"{file.xlsx} lacks {counted(len(missing), 'new or changed row')}. Its answers are now in "
                f"{file.csv.name}: go on there, or save that as XLSX again."
            )
    if not project.manifest.pairs_alone and not any(meet.results for meet in project.manifest.competitions):
        report.details.append(
            "There are no result books, so the sheets ask for scores read off the screen. "
            "To compare clips in pairs instead, put 'review: {pairs_per_clip: 4}' in the manifest."
        )
    return report


def item_noun(project: Project) -> str:
    return "pair" if project.manifest.pairs_alone else "clip"


def progress_line(name: str, sheet: Sheet) -> str:
    others = {"stale": sheet.count("stale"), "refused": sheet.count("refused")}
    others["kept for what is no longer under review"] = len(sheet.strays)
    answered = f"{name}: {sheet.count('answered')} of {len(sheet.entries)} answered"
    return ", ".join([answered, *(f"{count} {state}" for state, count in others.items() if count)])


def unread_files(project: Project) -> Iterator[str]:
    """A warning for each spreadsheet in the review folder that may hold answers, and is nobody's sheet."""
    files = [*annotator_files(project), conflicts_file(project)]
    read = [path for file in files for path in (file.csv, file.xlsx) if path.is_file()]
    for path in sorted(project.review_folder.glob("[!.~]*")):
        if path.suffix.lower() in _SPREADSHEETS and not any(map(path.samefile, read)):
            names = ", ".join(file.name for file in files)
            yield f"{path} is not read. If it has answers, save it as CSV or XLSX under one of the names {names}."
