"""A project: its manifest, and the files in its output folder."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from shlex import quote
from typing import Self

from pydantic import ValidationError

from aqa_pipeline.base.cache import Digests, JsonCache
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import PathLike, file_stamp, read_json, renew_file, shortest, write_bytes, write_json
from aqa_pipeline.base.records import Alignment, Clip, Score
from aqa_pipeline.base.report import Reject
from aqa_pipeline.base.tables import read_records
from aqa_pipeline.pipeline.executors import choose_executor
from aqa_pipeline.pipeline.executors.contract import Executor
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME, Manifest, describe_changes, load_manifest, set_settings

FORMAT_VERSION = 2
_WHAT_MUST_LAST = """Keep these, and have a backup of them. They cannot be made again:

  review/, score_corrections.*, clip_lists/   people's answers, corrections and marks
  ids/                                        the ids that those hang on
  splits.csv                                  each clip's split

features/ can be made again, but that may take days. All else here is derived, and safe to delete.
"""


@dataclass(frozen=True)
class Project:
    manifest: Manifest
    manifest_path: Path  # absolute
    digests: Digests
    executor: Executor = field(default_factory=choose_executor)
    options: Mapping[str, Mapping[str, object]] = field(default_factory=dict)  # by section; not in the file yet

    @classmethod
    def open(cls, manifest_path: PathLike = MANIFEST_NAME, executor: Executor | None = None) -> Self:
        path = Path(manifest_path).absolute()
        path = path / MANIFEST_NAME if path.is_dir() else path
        manifest = load_manifest(path)
        digests = Digests(path.parent, JsonCache(path.parent / manifest.output / "cache"))
        project = cls(manifest, path, digests, executor or choose_executor())
        version = project._stored_version()
        if version > FORMAT_VERSION:
            raise AqaError(f"{project.output}: written by a newer release. Upgrade aqa-pipeline.")
        if version < FORMAT_VERSION:
            from aqa_pipeline.pipeline.migration import migrate  # it needs the stages, which need this

            migrate(project)
            return cls.open(path, executor)
        return project

    def with_options(self, section: str, **options: object) -> Self:
        """The project with a command's options over a section of its manifest, for `Stage.run` to write there.

        The section "" is the top level. An option that is None was not given, and an empty one takes its key out.
        """
        settings = getattr(self.manifest, section) if section else self.manifest
        given = {name: value for name, value in options.items() if value is not None}
        if not given:
            return self
        before = settings.model_dump(mode="json", exclude_unset=True)
        try:
            settings = settings.model_validate({key: value for key, value in (before | given).items() if value != ""})
        except ValidationError as error:
            raise AqaError(describe_invalid(error)) from error
        after = settings.model_dump(mode="json", exclude_unset=True)
        changes = {key: after.get(key) for key in given if after.get(key) != before.get(key) and key != "device"}
        manifest = self.manifest.model_copy(update={section: settings}) if section else settings
        return replace(self, manifest=manifest, options={**self.options, section: changes})

    @contextmanager
    def options_written(self) -> Iterator[list[str]]:
        """Write the options into the manifest, and yield what to tell the user. A refused command takes them back.

        They are written first, so that `run` takes up a killed command where it stopped.
        """
        before, lines = self.manifest_path.read_bytes(), []
        for section, changes in self.options.items():
            if changes:
                set_settings(self.manifest_path, section, changes)
                lines.append(describe_changes(self.manifest_path, section, changes))
        written = self.manifest_path.read_bytes()
        try:
            yield lines
        except AqaError:
            stamp = file_stamp(self.manifest_path)
            if lines and self.manifest_path.read_bytes() == written:
                with suppress(AqaError):  # she has saved it just now, and her version stays
                    renew_file(self.manifest_path.resolve(), before, stamp)
            raise

    def create_output(self) -> None:
        write_json(self._format_file, {"format_version": FORMAT_VERSION})
        write_bytes(self.output / "README.txt", _WHAT_MUST_LAST.encode())

    def path(self, in_manifest: str) -> Path:
        return self.manifest_path.parent / in_manifest

    def as_in_manifest(self, path: PathLike) -> str:
        """A file named on the command line, as the manifest would name it: relative, if it is in the project."""
        return os.path.abspath(path).removeprefix(f"{self.manifest_path.parent}{os.sep}")  # noqa: PTH100

    def digest(self, path: Path) -> str | None:
        """The SHA-256 of a file, or None if it is missing."""
        return self.digests.of(path)

    def command(self, words: str) -> str:
        """A command line for this project, to show as the next step."""
        path = shortest(self.manifest_path)
        return f"aqa-pipeline {words}" + ("" if path == MANIFEST_NAME else f" -m {quote(path)}")

    def sport_of(self, competition_id: str) -> str:
        """The sport that the manifest names for a competition, or ''."""
        return self._sports.get(competition_id) or self.manifest.sport or ""

    @cached_property
    def _sports(self) -> dict[str, str | None]:
        return {competition.id: competition.sport for competition in self.manifest.competitions}

    def clips(self) -> list[Clip]:
        return read_records(self.clips_csv, Clip)

    def scores(self) -> list[Score]:
        return read_records(self.scores_csv, Score)

    def alignments(self) -> list[Alignment]:
        return read_records(self.alignments_csv, Alignment)

    def rejects(self) -> list[Reject]:
        return read_records(self.rejects_csv, Reject) if self.rejects_csv.is_file() else []

    @property
    def output(self) -> Path:
        return self.path(self.manifest.output)

    @property
    def cache(self) -> Path:
        """Work that can be redone. Each stage keeps a folder of its own here."""
        return self.output / "cache"

    @property
    def clips_csv(self) -> Path:
        return self.output / "clips.csv"

    @property
    def rejects_csv(self) -> Path:
        return self.output / "rejects.csv"

    @property
    def scores_csv(self) -> Path:
        return self.output / "scores.csv"

    @property
    def alignments_csv(self) -> Path:
        return self.output / "alignments.csv"

    @property
    def features_h5(self) -> Path:
        return self.output / "features.h5"

    @property
    def dataset_h5(self) -> Path:
        return self.output / "dataset.h5"

    @property
    def review_folder(self) -> Path:
        return self.output / "review"

    @property
    def ids_folder(self) -> Path:
        return self.output / "ids"

    @property
    def score_ids_csv(self) -> Path:
        return self.ids_folder / "scores.csv"

    def _stored_version(self) -> int:
        if self._format_file.is_file():
            return read_json(self._format_file)["format_version"]
        marks_of_the_first = (self.output / "options", self.cache / "digests.json", self.review_folder / "records")
        return (
            1 if not self.ids_folder.exists() and any(path.exists() for path in marks_of_the_first) else FORMAT_VERSION
        )

    @property
    def _format_file(self) -> Path:
        return self.output / "format.json"
