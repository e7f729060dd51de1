"""The settings in force: the manifest's `align` section, under the options last given to align-scores."""

from aqa_pipeline.annotation.settings import AlignSettings
from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.remembered import remembered


def settings_of(project: Project, **given: object) -> AlignSettings:
    return project.with_settings("align", **remembered(project, "align") | given).manifest.align


def settings_digest(project: Project) -> str:
    """Weights count by their contents, wherever they lie."""
    settings = settings_of(project)
    weights = (project.digest(project.path(settings.bib_weights)) or "missing") if settings.bib_weights else None
    return value_sha256([settings.ocr, weights, settings.seconds_before, settings.seconds_after])
