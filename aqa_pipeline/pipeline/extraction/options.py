"""The options last given to `extract`, which `run`, `build` and `status` must follow or they would switch features."""

from dataclasses import dataclass
from shlex import quote
from typing import Any

from aqa_pipeline.extractors.settings import ExtractSettings
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.remembered import remember, remembered

Options = dict[str, Any]

_NETWORK = {"backbone", "weights"}
_HASHES = "weights_sha256"  # kept beside the options: a copy of a finished project needs no checkpoint


@dataclass(frozen=True)
class Choice:
    options: Options  # what overrides the manifest
    settings: ExtractSettings
    weights_sha256: str | None

    def flags(self) -> str:
        return " ".join(f"--{name} {quote(str(value))}" for name, value in self.options.items())


def choose(project: Project, given: Options | None) -> Choice:
    """`given` holds the options of `extract` itself, and is None for any other command."""
    options = remembered(project, "extract")
    hashes = options.pop(_HASHES, {})
    if "backbone" not in options:  # it was edited in the manifest, and the weights were the old one's
        options.pop("weights", None)
    if given is not None:
        options = _for_extract(project, given, options)
    in_manifest, settings = project.manifest.extract, project.with_settings("extract", **options).manifest.extract
    if "weights" in options:
        options = {"backbone": settings.backbone} | options
    elif "backbone" in in_manifest.model_fields_set and settings.backbone != in_manifest.backbone:
        settings = settings.model_copy(update={"weights": None})  # the manifest's are another backbone's
    if settings.weights is None:
        return Choice(options, settings, None)
    return Choice(options, settings, project.digest(project.path(settings.weights)) or hashes.get(settings.weights))


def keep(project: Project, choice: Choice) -> None:
    options = {name: value for name, value in choice.options.items() if name != "device"}
    if choice.weights_sha256:
        options[_HASHES] = {choice.settings.weights: choice.weights_sha256}
    remember(project, "extract", options)


def _for_extract(project: Project, given: Options, last: Options) -> Options:
    """`extract` starts from the manifest again, but where that names no network it keeps the last one."""
    another_backbone = given.get("backbone") not in (None, last.get("backbone"))
    if another_backbone or _NETWORK & project.manifest.extract.model_fields_set:
        return given
    return {name: last[name] for name in last if name in _NETWORK} | given
