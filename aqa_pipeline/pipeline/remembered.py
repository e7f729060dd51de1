"""Options once given to a command, which later commands follow: `run` must not undo them unasked.

An option overrides a key in a section of the manifest, and lapses when that key is edited.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aqa_pipeline.base.files import read_json, write_json
from aqa_pipeline.pipeline.project import Project

Options = Mapping[str, Any]


def remembered(project: Project, section: str) -> dict[str, Any]:
    """The options in force. `project` must be as opened, with no options over its manifest."""
    if not (path := _file(project, section)).is_file():
        return {}
    last, now = read_json(path), _in_manifest(project, section)
    return {key: value for key, value in last["options"].items() if now.get(key) == last["manifest"].get(key)}


def remember(project: Project, section: str, options: Options) -> None:
    """Put these options in force, in place of the earlier ones."""
    if options or _file(project, section).is_file():
        write_json(_file(project, section), {"options": dict(options), "manifest": _in_manifest(project, section)})


def _in_manifest(project: Project, section: str) -> dict[str, Any]:
    return getattr(project.manifest, section).model_dump(mode="json", exclude_unset=True)


def _file(project: Project, section: str) -> Path:
    return project.output / "options" / f"{section}.json"
