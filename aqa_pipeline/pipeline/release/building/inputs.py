"""Where the files that `build` reads are. Finding them reads none."""

from pathlib import Path

from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.release.formats.finegym_lists import class_files_beside
from aqa_pipeline.pipeline.release.formats.label_tables import label_files_in


def splits_csv(project: Project) -> Path:
    return project.output / "splits.csv"


def annotation_files(project: Project) -> list[Path]:
    """The FineGym JSON files among the clip lists and the results, whose segments are elements."""
    manifest = project.manifest
    names = [video.clips for video in manifest.videos]
    names += [book.path for competition in manifest.competitions for book in competition.results]
    return [project.path(name) for name in dict.fromkeys(names) if name and name.lower().endswith(".json")]


def element_files(project: Project, *, with_class_files: bool = False) -> list[Path]:
    """The manifest's `elements`, and on request the class files that a FineGym list among them may lean on."""
    named = [file for name in project.manifest.elements for file in label_files_in(project.path(name))]
    return named + [other for path in named if with_class_files for other in class_files_beside(path)]
