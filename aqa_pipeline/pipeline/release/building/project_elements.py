"""The elements of a project's clips."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.finegym import finegym_clip_id, parse_routine, read_finegym
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.release.building.inputs import annotation_files, element_files
from aqa_pipeline.pipeline.release.difficulty import read_difficulty_table
from aqa_pipeline.pipeline.release.elements import ElementSources
from aqa_pipeline.pipeline.release.formats.finegym_lists import role_of
from aqa_pipeline.pipeline.release.formats.label_tables import read_label_table, require_columns
from aqa_pipeline.pipeline.release.rows import Element, Findings, Label
from aqa_pipeline.pipeline.release.settings import BuildSettings


def project_elements(
    project: Project, settings: BuildSettings, labels: Sequence[Label], listed_clips: set[str], findings: Findings
) -> list[Element]:
    """`listed_clips` are the ids in all clip lists, whether the clips have labels or not."""
    by_id = {label.clip_id: label for label in labels}
    sources = ElementSources()
    for path in annotation_files(project):
        try:
            _add_segments(path, by_id, sources, findings)
        except AqaError:
            continue  # the stage that reads it as clips or as results has reported it
    for path in element_files(project):
        if role := role_of(path):
            sources.finegym_files[role].append(path)
        elif path.suffix.lower() == ".json":
            _add_segments(path, by_id, sources, findings)
        else:
            rows = read_label_table(path, listed_clips, findings)
            require_columns(rows, "clip_id", "start", "end")
            sources.add_rows(rows, listed_clips, findings)
    table = read_difficulty_table(project.path(settings.difficulty_values)) if settings.difficulty_values else {}
    return sources.elements_of(labels, table, findings)


def _add_segments(path: Path, labels: Mapping[str, Label], sources: ElementSources, findings: Findings) -> None:
    for video_id, entries in read_finegym(path).items():
        for key, entry in entries.items():
            if label := labels.get(finegym_clip_id(video_id, key)):
                place = f"{path}, {video_id}/{key}"
                try:
                    sources.add_segments(label.clip_id, parse_routine(entry, place), place, label.start)
                except AqaError as error:
                    findings.fail(error)
