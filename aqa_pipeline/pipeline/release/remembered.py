"""The options last given to `build`. Without them, `run` would split new clips by another rule than the old."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aqa_pipeline.base.files import read_json, write_json
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.release.settings import BuildSettings

Options = Mapping[str, Any]


def build_settings(project: Project, given: Options) -> BuildSettings:
    """The manifest's, under earlier options, under those given now."""
    return project.with_settings("build", **_in_force(project) | dict(given)).manifest.build


def remember(project: Project, given: Options) -> None:
    path = _file(project)
    if given or path.is_file():
        write_json(path, {"options": _in_force(project) | dict(given), "manifest": _manifest_section(project)})


def _in_force(project: Project) -> dict[str, Any]:
    """An option lapses when its key in the manifest is edited."""
    if not (path := _file(project)).is_file():
        return {}
    last, now = read_json(path), _manifest_section(project)
    return {key: value for key, value in last["options"].items() if now.get(key) == last["manifest"].get(key)}


def _manifest_section(project: Project) -> dict[str, Any]:
    return project.manifest.build.model_dump(mode="json", exclude_unset=True)


def _file(project: Project) -> Path:
    return project.output / "build_options.json"
