"""Where a project's review stands: its questions, the answers given, and what they settle."""

from dataclasses import dataclass

from filelock import FileLock

from aqa_pipeline.annotation.review.conflicts import conflict_form, find_conflicts
from aqa_pipeline.annotation.review.outcome import Outcome, decide
from aqa_pipeline.annotation.review.sheet import Sheet, read_sheet
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.review.agenda import Agenda
from aqa_pipeline.pipeline.review.sheet_file import SheetFile


@dataclass(frozen=True)
class Standing:
    sheets: dict[str, Sheet]  # by annotator
    resolutions: Sheet
    outcome: Outcome


def annotator_files(project: Project) -> list[SheetFile]:
    return [SheetFile(project.review_folder, name) for name in project.manifest.review.annotators]


def conflicts_file(project: Project) -> SheetFile:
    return SheetFile(project.review_folder, "conflicts")


def review_lock(project: Project) -> FileLock:
    """Held by whoever reads a sheet in order to write it again."""
    return FileLock(project.cache / "review.lock")


def read_standing(project: Project, agenda: Agenda, *, write_conflicts: bool = False) -> Standing:
    sheets = {
        file.name: read_sheet(agenda.form, agenda.questions, file.read(agenda.form).rows)
        for file in annotator_files(project)
    }
    form, file = conflict_form(agenda.form, project.manifest.review.annotators), conflicts_file(project)
    conflicts, contents = find_conflicts(sheets), file.read(form)
    if write_conflicts:
        resolutions = file.renew(form, conflicts, agenda.editions.current, contents)
    else:
        resolutions = read_sheet(form, conflicts, contents.rows)
    return Standing(sheets, resolutions, decide(sheets, resolutions))
