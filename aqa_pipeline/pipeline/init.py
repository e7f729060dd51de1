"""init: a commented manifest for the files found in a folder."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from aqa_pipeline.base.apparatus import FINEGYM_EVENTS, apparatus_code
from aqa_pipeline.base.clip_lists import read_finegym
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, file_sha256, write_bytes
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.base.scoring import sport_on
from aqa_pipeline.base.tables import read_rows
from aqa_pipeline.base.values import keyword
from aqa_pipeline.extractors.settings import ExtractSettings
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project

_VIDEO_SUFFIXES = frozenset(
    {".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
)


@dataclass
class FolderContents:
    """Paths relative to the folder."""

    videos: list[Path] = field(default_factory=list)
    books: list[Path] = field(default_factory=list)
    clip_lists: list[Path] = field(default_factory=list)
    pairs: list[Path] = field(default_factory=list)
    elements: list[Path] = field(default_factory=list)
    sounds: list[Path] = field(default_factory=list)


def survey(folder: Path) -> FolderContents:
    contents = FolderContents()
    by_headings = {
        ("clip_id", "start", "end", "code"): contents.elements,
        ("clip_id", "start", "end"): contents.clip_lists,
        ("better", "worse"): contents.pairs,
        ("athlete", "total"): contents.books,
    }
    for path in _files_under(folder):
        suffix, relative = path.suffix.lower(), path.relative_to(folder)
        if suffix in _VIDEO_SUFFIXES:
            (contents.sounds if is_sound_alone(path) else contents.videos).append(relative)
        elif suffix == ".pdf":
            contents.books.append(relative)
        elif re.fullmatch(r"gym\d+_\w+_element.*\.txt", path.name):  # FineGym's lists, as published
            contents.elements.append(relative)
        elif suffix in {".csv", ".xlsx"}:
            next((kind for headings, kind in by_headings.items() if _has(path, headings)), []).append(relative)
    return contents


def video_files(folder: Path) -> list[Path]:
    """By their suffix, and relative to the folder."""
    return [path.relative_to(folder) for path in _files_under(folder) if path.suffix.lower() in _VIDEO_SUFFIXES]


def is_sound_alone(path: Path) -> bool:
    """A download that was not merged leaves its sound in a file that is named like a video."""
    from aqa_pipeline.extractors.video.container import SoundAlone, open_stream  # FFmpeg is slow to import

    try:
        with open_stream(path):
            return False
    except AqaError as error:
        return isinstance(error, SoundAlone)


def ids_in(path: Path) -> list[str]:
    """What a file may go by: its stem, and the id in yt-dlp's `Title [id].f399.mp4` or youtube-dl's `Title-id.mp4`."""
    stem = re.sub(r"\.f\d[\w-]*$", "", path.stem)
    return list(
        dict.fromkeys([path.stem, stem, *re.findall(r"\[([^][]+)]", stem), *re.findall(r"-([\w-]{11})$", stem)])
    )


def _files_under(folder: Path) -> Iterator[Path]:
    """Every file but hidden ones and a project's own outputs. People often link to their videos' folder."""
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited or "format.json" in files or "pyvenv.cfg" in files:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$")))


def _has(table: Path, headings: tuple[str, ...]) -> bool:
    try:
        read_rows(table, headings)
    except AqaError:
        return False
    return True


@dataclass(frozen=True)
class DraftVideo:
    path: Path
    id: str | None = None
    clips: Path | None = None
    apparatus: str | None = None


@dataclass
class DraftCompetition:
    id: str
    results: list[Path] = field(default_factory=list)
    videos: list[DraftVideo] = field(default_factory=list)


@dataclass
class Draft:
    competitions: list[DraftCompetition]
    unpaired: list[str]


def group_by_folder(name: str, contents: FolderContents) -> Draft:
    """A subfolder with both videos and books is a competition; all other files make one more."""
    meets = {path.parts[0] for path in contents.videos} & {path.parts[0] for path in contents.books}
    competitions: dict[str, DraftCompetition] = {}

    def competition_of(path: Path) -> DraftCompetition:
        meet = path.parts[0] if path.parts[0] in meets else name
        return competitions.setdefault(meet, DraftCompetition(meet))

    for book in contents.books:
        competition_of(book).results.append(book)
    stems = Counter(video.stem for video in contents.videos)
    for path in contents.videos:
        clips = _clip_list_for(path, contents.clip_lists, stem_is_shared=stems[path.stem] > 1)
        own_id = "-".join(path.parts).replace(".", "-") if stems[path.stem] > 1 else None
        competition_of(path).videos.append(DraftVideo(path, own_id, clips, None if clips else _apparatus_in(path.stem)))
    used = {video.clips for competition in competitions.values() for video in competition.videos}
    unpaired = [f"{path}: a clip list, but no video has its name" for path in contents.clip_lists if path not in used]
    return Draft(list(competitions.values()), unpaired)


def group_by_youtube_id(folder: Path, contents: FolderContents, annotations: Path) -> Draft:
    """FineGym's files go by YouTube id. Videos whose books are the same file are one competition."""
    routines = read_finegym(annotations)
    clips = Path(os.path.relpath(annotations.resolve(), folder.resolve()))
    unpaired: list[str] = []
    videos = _by_youtube_id(contents.videos, routines, unpaired)
    books = _by_youtube_id(contents.books, routines, unpaired)
    competitions: dict[str, DraftCompetition] = {}
    for video_id, path in sorted(videos.items()):
        if book := books.get(video_id):
            key, results = file_sha256(folder / book), [book]
        elif any(isinstance(entry, dict) and entry.get("score") for entry in routines[video_id].values()):
            key, results = video_id, [clips]
            unpaired.append(f"{video_id}: no book, so its scores come from {annotations.name}")
        else:
            key, results = video_id, []
            unpaired.append(f"{video_id}: no book; annotators can enter the scores shown on screen")
        competition = competitions.setdefault(key, DraftCompetition(video_id, results))
        competition.videos.append(DraftVideo(path, video_id, clips))
    unpaired += [
        f"{video_id}: annotated, but there is no video" + (f" for {books[video_id]}" if video_id in books else "")
        for video_id in sorted(routines.keys() - videos.keys())
    ]
    return Draft(list(competitions.values()), unpaired)


def _by_youtube_id(paths: list[Path], known: dict[str, Any], unpaired: list[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        video_id = next((name for name in ids_in(path) if name in known), None)
        if video_id is None:
            unpaired.append(f"{path}: its name has no id that is in the annotations")
        elif found.setdefault(video_id, path) != path:
            unpaired.append(f"{path}: {found[video_id]} has the same id, and is used")
    return found


def _clip_list_for(video: Path, clip_lists: list[Path], *, stem_is_shared: bool) -> Path | None:
    """The one list named after the video; where names repeat, the one in the nearest folder."""
    named = [path for path in clip_lists if keyword(path.stem).removesuffix("_clips") == keyword(video.stem)]
    if stem_is_shared or len(named) > 1:
        beside = [path for path in named if path.parent == video.parent]
        named = beside or [path for path in named if path.parent.parent == video.parent.parent != Path()]
    return named[0] if len(named) == 1 else None


def _apparatus_in(stem: str) -> str | None:
    words = keyword(stem).split("_")
    two_words = {apparatus_code(" ".join(words[index : index + 2])) for index in range(len(words) - 1)}
    # 'parallel bars' must not be read as 'bars'.
    codes = _gymnastics(two_words) or _gymnastics(set(map(apparatus_code, words)))
    return codes.pop() if len(codes) == 1 else None


def _gymnastics(codes: set[str]) -> set[str]:
    """Other sports' words, such as 'short' and '3m', mean too many things in a file's name."""
    return {code for code in codes if sport_on(code) in ("artistic", "rhythmic")}


def init(folder: PathLike, *, finegym: PathLike | None = None, from_export: PathLike | None = None) -> Report:
    """Write `data_manifest.yaml` in a folder. With FineGym's JSON, files are paired by YouTube id.

    With `from_export`, a folder that `export` wrote, the project rebuilds that dataset from the videos in the folder.
    """
    folder = Path(folder)
    path = folder / MANIFEST_NAME
    if from_export and finegym:
        raise AqaError("An export brings its own clips and labels. Give --from or --finegym, not both.")
    if from_export:
        return _init_rebuild(folder, Path(from_export))
    _refuse_to_overwrite(path)
    name = folder.resolve().name or "project"
    contents = survey(folder)
    draft = group_by_youtube_id(folder, contents, Path(finegym)) if finegym else group_by_folder(name, contents)
    draft.unpaired += [f"{sound}: it is sound alone" for sound in contents.sounds]
    videos = [video for competition in draft.competitions for video in competition.videos]
    books = {book for competition in draft.competitions for book in competition.results}
    apparatus = dict.fromkeys([*FINEGYM_EVENTS.values(), *(video.apparatus for video in videos if video.apparatus)])
    is_named = len(apparatus) > len(FINEGYM_EVENTS)  # else the default holds, which keeps other sports too
    _write_manifest(path, name=name, apparatus=apparatus, apparatus_is_named=is_named, contents=contents, draft=draft)
    return Report(
        f"init: {counted(len(videos), 'video')} and {counted(len(books), 'book')} in "
        f"{counted(len(draft.competitions), 'competition')}"
        + (f"; {len(draft.unpaired)} unpaired, listed at the manifest's end" if draft.unpaired else ""),
        outputs=[path],
        warnings=draft.unpaired,
        next_step=f"check the manifest, then: {Project.open(path).command('run')}",
    )


def _init_rebuild(folder: Path, export: Path) -> Report:
    """Run again with the same export, it only looks for the videos again."""
    from aqa_pipeline.dataset.hdf5 import Contents, write_feature_file  # pandas and h5py are slow to import
    from aqa_pipeline.dataset.importing import read_export
    from aqa_pipeline.dataset.schema import Findings
    from aqa_pipeline.pipeline import rebuild

    contents, findings = read_export(export), Findings()
    labels, path, stored = contents.labels, folder / MANIFEST_NAME, folder / rebuild.PUBLISHED_NAME
    if not (timed := int(((labels["video_id"] != "") & (labels["end"] > 0)).sum())):
        raise AqaError(f"{export}: its labels name no videos and times, so there is nothing to rebuild them from.")
    if timed < len(labels):
        findings.warnings.append(
            f"{counted(len(labels) - timed, 'clip')} cannot be rebuilt: no video or times are named."
        )
    if not (path.exists() and stored.is_file() and Contents.read(stored).labels.equals(labels)):
        _refuse_to_overwrite(path)
        extract = _extract_settings(contents.recipe, contents.attributes, findings.warnings)
        write_feature_file(stored, contents.recipe, (), contents.tables, contents.attributes)
        name = contents.attributes.get("name", "dataset")
        _write_manifest(path, name=name, published=stored.name, extract=extract)
    project = Project.open(path)
    videos = rebuild.pair_videos(project, findings)
    rebuild.list_missing(project, videos, findings)
    found = [video for video in videos if video.copies]
    return Report(
        f"init: {len(found):,} of {counted(len(videos), 'published video')} at hand, "
        f"with {sum(len(video.clips) for video in found):,} of {counted(len(labels), 'clip')}",
        outputs=[path, stored, *([folder / rebuild.MISSING_NAME] if len(found) < len(videos) else [])],
        warnings=findings.warnings,
        next_step=project.command("run") if len(found) == len(videos) else rebuild.step_to_fetch(project),
    )


def _extract_settings(recipe: object, attributes: dict[str, str], warnings: list[str]) -> dict[str, object]:
    """The manifest's `extract` section for a published recipe."""
    from aqa_pipeline.extractors.recipe import FeatureRecipe

    try:
        settings = FeatureRecipe.from_json(recipe).settings()
    except AqaError as error:
        warnings.append(f"{error} The manifest names the default recipe instead, which you may change.")
        return {"backbone": ExtractSettings().backbone}
    if weights := Path(attributes.get("weights", "")).name:
        settings["weights"] = weights
        warnings.append(f"The features were made with the checkpoint {weights}. Put it beside the manifest.")
    return settings | ({"flip": True} if attributes.get("mirrored") else {})


def _refuse_to_overwrite(path: Path) -> None:
    if path.exists():
        raise AqaError(f"{path} is there already, and is left as it is. Edit it, or move it away first.")


def _write_manifest(path: Path, **values: object) -> None:
    templates = Environment(loader=PackageLoader(__package__, ""), trim_blocks=True, lstrip_blocks=True)
    templates.filters["text"] = _yaml_text
    write_bytes(path, templates.get_template("manifest.yaml.jinja").render(values).encode())


def _yaml_text(value: str | Path) -> str:
    """Quoted, unless every YAML reader would take it for this text."""
    text = value.as_posix() if isinstance(value, Path) else value
    plain = re.fullmatch(r"[^\W\d][\w./-]{5,}", text)
    return text if plain else json.dumps(text, ensure_ascii=False)
