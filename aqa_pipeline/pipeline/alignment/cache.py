"""Readings on disk, one file for each clip."""

from pathlib import Path

from pydantic import ValidationError

from aqa_pipeline.annotation.matching.readings import VERSION, Reading
from aqa_pipeline.base.files import value_sha256, write_bytes
from aqa_pipeline.base.records import Clip
from aqa_pipeline.pipeline.alignment.options import settings_digest
from aqa_pipeline.pipeline.project import Project


class ReadingCache:
    """A reading is found again by the video's contents, the clip's times and the `align` settings.

    Neither the books nor the other clips are part of that, so changing them costs no OCR.
    """

    def __init__(self, project: Project) -> None:
        self._folder = project.cache / "readings"
        self._method = [VERSION, settings_digest(project)]

    def key(self, clip: Clip) -> str:
        return value_sha256([self._method, clip.video_sha256, clip.start, clip.end])[:32]

    def load(self, clip: Clip) -> Reading | None:
        try:
            return Reading.model_validate_json(self._path(clip).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def save(self, clip: Clip, reading: Reading) -> None:
        write_bytes(self._path(clip), reading.model_dump_json().encode())

    def _path(self, clip: Clip) -> Path:
        key = self.key(clip)
        return self._folder / key[:2] / f"{key}.json"
