"""Which videos, books and clip lists belong together."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aqa_pipeline.base.apparatus import KNOWN, apparatus_code
from aqa_pipeline.base.files import file_sha256
from aqa_pipeline.base.finegym import read_finegym
from aqa_pipeline.base.values import keyword
from aqa_pipeline.pipeline.starting.folder import FolderContents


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
        video_id = next((name for name in [path.stem, *re.findall(r"\[([^][]+)]", path.stem)] if name in known), None)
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
    codes = two_words & set(KNOWN) or set(map(apparatus_code, words)) & set(KNOWN)
    return codes.pop() if len(codes) == 1 else None
