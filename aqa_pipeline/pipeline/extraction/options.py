"""The options last given to `extract`, which `run`, `build` and `status` must follow or they would switch features."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aqa_pipeline.base.files import read_json, write_json
from aqa_pipeline.extractors.settings import ExtractSettings
from aqa_pipeline.pipeline.project import Project

Options = dict[str, Any]

_NETWORK = {"backbone", "weights"}


@dataclass(frozen=True)
class Choice:
    options: Options  # what overrides the manifest
    settings: ExtractSettings
    weights_sha256: str | None


def choose(project: Project, given: Options | None) -> Choice:
    """`given` holds the options of `extract` itself, and is None for any other command."""
    path = _file(project)
    last = read_json(path) if path.is_file() else {"options": {}, "manifest": {}, "weights": {}}
    manifest = _manifest_section(project)
    edited = {key for key in manifest | last["manifest"] if manifest.get(key) != last["manifest"].get(key)}
    outdated = edited | {"weights"} if "backbone" in edited else edited
    options = {key: value for key, value in last["options"].items() if key not in outdated}
    if given is not None:
        options = _for_extract(project, given, options)
    settings = project.with_settings("extract", **options).manifest.extract
    if settings.backbone != project.manifest.extract.backbone and "weights" not in options:
        settings = settings.model_copy(update={"weights": None})  # the manifest's are another backbone's
    if settings.weights is None:
        return Choice(options, settings, None)
    # A copy of a finished project needs no checkpoint until it has new clips.
    sha256 = project.digest(project.path(settings.weights)) or last["weights"].get(settings.weights)
    return Choice(options, settings, sha256)


def keep(project: Project, choice: Choice) -> None:
    write_json(
        _file(project),
        {
            "options": {key: value for key, value in choice.options.items() if key != "device"},
            "manifest": _manifest_section(project),
            "weights": {choice.settings.weights: choice.weights_sha256} if choice.settings.weights else {},
        },
    )


def _for_extract(project: Project, given: Options, last: Options) -> Options:
    """`extract` starts from the manifest again, but where that names no network it keeps the last one."""
    named_now = "backbone" in given and given["backbone"] != last.get("backbone", project.manifest.extract.backbone)
    if named_now or _NETWORK & project.manifest.extract.model_fields_set:
        return given
    return {key: last[key] for key in _NETWORK if key in last} | given


def _manifest_section(project: Project) -> Options:
    return project.manifest.extract.model_dump(exclude_unset=True, exclude={"device"})


def _file(project: Project) -> Path:
    return project.output / "features" / "options.json"
