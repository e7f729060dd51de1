"""data_manifest.yaml: what a project is made of."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from aqa_pipeline.annotation.settings import AlignSettings, ReviewSettings
from aqa_pipeline.base.apparatus import FINEGYM_EVENTS, KNOWN
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.fields import (
    ONE_OR_MANY,
    Apparatus,
    Discipline,
    Identifier,
    Keyword,
    Number,
    Settings,
    SportName,
    StageOfMeet,
    WholeNumber,
)
from aqa_pipeline.base.scoring import sport_named, sport_on
from aqa_pipeline.base.yaml_text import edit_yaml, read_yaml
from aqa_pipeline.dataset.settings import BuildSettings
from aqa_pipeline.extractors.settings import ExtractSettings

MANIFEST_NAME = "data_manifest.yaml"


def parse_pages(text: str) -> list[range]:
    """'3-7, 12' as ranges of page numbers, which count from 1."""
    ranges = []
    for part in text.split(","):
        span = re.fullmatch(r"\s*(\d+)\s*(?:[-–]\s*(\d+)\s*)?", part)
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]):
            raise ValueError(f"'{text}' is not a page range; write it like 3-7, 12")
        ranges.append(range(int(span[1]), int(span[2] or span[1]) + 1))
    return ranges


def _check_icon_name(name: str) -> str:
    if not re.fullmatch(r"[a-z2-7]{28}", name := name.lower().removesuffix(".png")):
        raise ValueError("this is not an icon's name; copy it from its picture's file name")
    return name


class _InRound(Settings):
    stage: StageOfMeet | None = None
    day: WholeNumber | None = None
    discipline: Discipline | None = None
    age_group: Keyword | None = None


class _File(_InRound):
    path: str
    apparatus: Apparatus | None = None

    @model_validator(mode="before")
    @classmethod
    def _take_bare_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) else data


class Book(_File):
    pages: str | None = None
    supersedes: Annotated[tuple[str, ...], ONE_OR_MANY] = ()

    @field_validator("pages", mode="before")
    @classmethod
    def _check_pages(cls, pages: Any) -> str:
        text = ",".join(map(str, pages)) if isinstance(pages, list) else str(pages)
        parse_pages(text)
        return text


class Video(_File):
    id: Identifier | None = None
    clips: str | None = None
    url: str | None = None

    @property
    def video_id(self) -> str:
        return self.id or Path(self.path).stem


class Competition(_InRound):
    id: Identifier
    sport: SportName | None = None
    results: Annotated[tuple[Book, ...], ONE_OR_MANY] = ()
    videos: Annotated[tuple[Video, ...], ONE_OR_MANY] = ()

    @model_validator(mode="after")
    def _check_superseded_books(self) -> Self:
        paths = {book.path for book in self.results}
        for book in self.results:
            if unknown := [path for path in book.supersedes if path not in paths - {book.path}]:
                raise ValueError(f"supersedes: '{unknown[0]}' is not another of this competition's results")
        return self


class IngestSettings(Settings):
    max_whole_video_minutes: Number = Field(15, gt=0)


class Manifest(Settings):
    name: str
    output: str = "work"
    sport: SportName | None = None
    apparatus: Annotated[tuple[Apparatus, ...], ONE_OR_MANY] = tuple(FINEGYM_EVENTS.values())
    competitions: tuple[Competition, ...]
    icons: dict[Annotated[str, AfterValidator(_check_icon_name)], Apparatus] = {}  # noqa: RUF012
    published: str | None = None
    pairs: str | None = None
    elements: Annotated[tuple[str, ...], ONE_OR_MANY] = ()
    ingest: IngestSettings = IngestSettings()
    extract: ExtractSettings = ExtractSettings()
    align: AlignSettings = AlignSettings()
    review: ReviewSettings = ReviewSettings()
    build: BuildSettings = BuildSettings()

    @model_validator(mode="after")
    def _keep_the_apparatus_of_named_sports(self) -> Self:
        if "apparatus" not in self.model_fields_set:
            sports = dict.fromkeys(meet.sport or self.sport or "artistic" for meet in self.competitions)
            usual = {"artistic": self.apparatus}
            codes = [code for sport in sports for code in usual.get(sport) or sport_named(sport).apparatus]
            object.__setattr__(self, "apparatus", tuple(codes) or self.apparatus)
        return self

    def keeps(self, apparatus: str) -> bool:
        """Where none are listed, the default leaves out only other apparatus of gymnastics, and unknown ones."""
        of_other_sport = sport_on(apparatus) not in ("", "artistic", "rhythmic")
        return apparatus in self.apparatus or (of_other_sport and "apparatus" not in self.model_fields_set)

    @property
    def videos(self) -> list[Video]:
        return [video for competition in self.competitions for video in competition.videos]

    @property
    def pairs_alone(self) -> bool:
        """Whether clips are ranked by pairs. With neither pairs nor results, gymnastics is scored off the screen."""
        wants_pairs = self.pairs or self.review.pairs_per_clip or set(KNOWN).isdisjoint(self.apparatus)
        return bool(wants_pairs and not self.published) and not any(
            competition.results for competition in self.competitions
        )

    @model_validator(mode="after")
    def _check_competition_ids(self) -> Self:
        first: dict[str, int] = {}
        for index, competition in enumerate(self.competitions):
            if first.setdefault(competition.id, index) != index:
                raise ValueError(
                    f"competitions[{first[competition.id]}] and competitions[{index}] both have the id "
                    f"'{competition.id}'. Join them, or give one another id."
                )
        return self


def load_manifest(path: Path) -> Manifest:
    if not path.is_file():
        raise AqaError(f"{path}: there is no manifest. Name one with -m, or write one: aqa-pipeline init DIR")
    try:
        return Manifest.model_validate(read_yaml(path))
    except ValidationError as error:
        raise AqaError(f"{path}: {describe_invalid(error)}") from error


def set_settings(path: Path, section: str, settings: Mapping[str, object]) -> None:
    """Write keys into a section of a manifest file, or with "" at its top level. None takes a key out."""

    def edit(manifest: dict[str, Any]) -> None:
        if section and not manifest.get(section):
            manifest[section] = {}
        _set_keys(manifest[section] if section else manifest, settings)

    edit_yaml(path, edit)


def describe_changes(path: Path, section: str, settings: Mapping[str, object]) -> str:
    keys = [f"no {key}" if value is None else f"{key}: {_as_text(value)}" for key, value in settings.items()]
    place = f"`{section}` in {path.name}" if section else path.name
    return f"Written into {place}, for later commands too: {', '.join(keys)}"


def set_video_keys(path: Path, video: Video, keys: Mapping[str, object]) -> None:
    """Write keys into a video's entry in a manifest file. None takes a key out."""
    competitions = load_manifest(path).competitions
    outer = next(index for index, competition in enumerate(competitions) if video in competition.videos)

    def edit(manifest: dict[str, Any]) -> None:
        competition = list(filter(None, manifest["competitions"]))[outer]
        if not isinstance(competition["videos"], list):
            competition["videos"] = [competition["videos"]]
        entries = competition["videos"]
        inner = [index for index, entry in enumerate(entries) if entry][competitions[outer].videos.index(video)]
        if isinstance(entries[inner], str):
            entries[inner] = {"path": entries[inner]}
        _set_keys(entries[inner], keys)

    edit_yaml(path, edit)


def _set_keys(mapping: dict[str, Any], keys: Mapping[str, object]) -> None:
    for key, value in keys.items():
        if value is None:
            mapping.pop(key, None)
        elif isinstance(value, Mapping):
            mapping[key] = mapping.get(key) or {}
            _set_keys(mapping[key], value)
        else:
            mapping[key] = [_as_text(item) for item in value] if isinstance(value, list | tuple) else _as_text(value)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
