"""Rebuilding a published dataset from one's own copies of its videos.

`init --from` stores the published tables in the project. `ingest` then finds each clip in the videos at hand,
and `build` gives those that it found their published labels.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import NamedTuple
from unicodedata import normalize

from aqa_pipeline.base.cache import JsonCache, code_digest
from aqa_pipeline.base.files import shortest, write_bytes
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Clip, grouped
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.dataset.schema import Findings, Label
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.footage import VideoFacts, probe_videos
from aqa_pipeline.pipeline.init import ids_in, is_sound_alone, video_files
from aqa_pipeline.pipeline.project import Project

PUBLISHED_NAME = "published.h5"
MISSING_NAME = "missing_videos.txt"

_SEARCH_SECONDS = 300  # of a video in one task, so that a worker is never silent for long
_NOT_SHOWN = "does not show it at {start:g} s, nor within a minute of that. It is another video, or another edit."

_log = logging.getLogger(__name__)


@dataclass
class PublishedVideo:
    clips: list[Label]  # in the order of their times
    copies: list[str]  # the files that go by its id or name, as the manifest would name them

    @property
    def name(self) -> str:
        return self.clips[0].video_id


class _Search(NamedTuple):
    video: Path
    sha256: str
    clips: tuple[tuple[float, float, str], ...]  # start, end and hashes


def ingest_inputs(project: Project) -> object:
    """Any video in the folder may be one of the published ones."""
    names = [project.manifest.published or "", *_files_at_hand(project)]
    named = [(video.video_id, video.path) for video in project.manifest.videos]
    return [names, named, project.digests.of_many([project.path(name) for name in names])]


def ingest_published(project: Project) -> Report:
    """Write clips.csv: the published clips that the videos at hand show, at their times in those."""
    findings = Findings()
    videos = pair_videos(project, findings)
    facts = probe_videos(project, sorted({copy for video in videos for copy in video.copies}))
    shifts = _search(project, videos, facts)
    clips: list[Clip] = []
    details = []
    for video in videos:
        if not video.copies:
            for label in video.clips:
                findings.leave_out("missing_video", f"its video {video.name} is missing", label.clip_id)
            continue
        copy = max(video.copies, key=lambda copy: sum(isinstance(shifts[copy, x.clip_id], float) for x in video.clips))
        moves = []
        for label in video.clips:
            if isinstance(shift := shifts[copy, label.clip_id], str):
                findings.fail(
                    "other_pictures" if isinstance(facts[copy], VideoFacts) else "unusable_video", shift, label.clip_id
                )
            elif isinstance(known := facts[copy], VideoFacts):
                clips.append(_shifted(label, shift, copy, known))
                moves.append(shift)
        _log.info("%s is %s, with shifts of %s s", copy, video.name, moves)
        if any(moves):
            span = " to ".join(f"{move:+.2f}" for move in sorted({min(moves), max(moves)}))
            details.append(f"{copy} is shifted by {span} s; its clips' times are corrected")
    write_records(project.clips_csv, Clip, clips)
    published = [label for video in videos for label in video.clips]
    unhashed = {label.clip_id for label in published if not label.picture_hashes}
    if unchecked := sum(clip.clip_id in unhashed for clip in clips):
        findings.warnings.append(
            f"The export has no picture hashes for {counted(unchecked, 'clip')}, so nothing has checked the videos."
        )
    list_missing(project, videos, findings)
    return Report(
        f"ingest: found {len(clips):,} of {counted(len(published), 'published clip')}",
        outputs=[project.clips_csv, *([project.rejects_csv] if findings.rejects else [])],
        details=details,
        warnings=findings.warnings,
        rejects=findings.rejects,
    )


def pair_videos(project: Project, findings: Findings) -> list[PublishedVideo]:
    """Each published video with the files that may be it. A video that the manifest names is that file alone."""
    from aqa_pipeline.dataset.hdf5 import Contents  # pandas and h5py are slow to import

    labels = Contents.read(project.path(project.manifest.published or "")).rows(Label)
    timed = sorted((label for label in labels if label.video_id and label.end), key=lambda label: label.start or 0)
    files = [name for name in _files_at_hand(project) if project.path(name).is_file()]
    by_name = defaultdict(list)
    for name in files:
        for word in ids_in(Path(name)):
            by_name[_plain(word)].append(name)
    named = {video.video_id: video.path for video in project.manifest.videos if video.path in files}
    videos = []
    for clips in grouped(timed, lambda label: (label.competition, label.video_id)).values():
        first = clips[0]
        # yt-dlp puts a site's own id of the video, which is a part of its address, into the file's name.
        words = [
            first.video_id,
            Path(first.video_file).stem,
            *re.findall(r"(?<=[/=])[\w-]{6,}(?=$|[/&?#.])", first.url),
        ]
        copies = (
            [named[first.video_id]]
            if first.video_id in named
            else [name for word in words for name in by_name[_plain(word)]]
        )
        videos.append(PublishedVideo(clips, list(dict.fromkeys(copies))))
    paired = {copy for video in videos for copy in video.copies}
    sounds = {copy for copy in paired if is_sound_alone(project.path(copy))}
    for video in videos:
        video.copies = [copy for copy in video.copies if copy not in sounds]
    findings.warnings += [f"{copy} is sound alone, and is not used." for copy in sorted(sounds)]
    if (unpaired := sorted(set(files) - paired)) and not all(video.copies for video in videos):
        findings.warnings.append(
            f"No published video goes by the name of {counted(len(unpaired), 'file')}, such as {unpaired[0]}. "
            "If it is one of them, name it after that one's id."
        )
    return sorted(videos, key=lambda video: video.name)


def list_missing(project: Project, videos: Sequence[PublishedVideo], findings: Findings) -> None:
    """Write the batch file for yt-dlp, in which nothing but a web address is a line of its own."""
    path, lines = project.path(MISSING_NAME), []
    for video in (video for video in videos if not video.copies):
        first = video.clips[0]
        is_address = re.fullmatch(r"https?://\S+", first.url)
        about = f"{video.name}: {counted(len(video.clips), 'clip')}" + ("" if is_address else "; no address is known")
        lines.append(f"# {' '.join(about.split())}\n" + (f"{first.url}\n" if is_address else ""))
    if not lines:
        path.unlink(missing_ok=True)
        return
    write_bytes(path, "".join(lines).encode())
    findings.warnings.append(f"Missing: {counted(len(lines), 'video')} of {len(videos):,}, listed in {MISSING_NAME}.")


def step_to_fetch(project: Project) -> str:
    missing, folder = (quote(shortest(path)) for path in (project.path(MISSING_NAME), project.path("videos")))
    fetch = f"fetch the videos (yt-dlp -a {missing} -P {folder})" if project.path(MISSING_NAME).is_file() else ""
    return f"{fetch or f'mend what {shortest(project.rejects_csv)} lists'}, then: {project.command('run')}"


def _files_at_hand(project: Project) -> list[str]:
    found = (path.as_posix() for path in video_files(project.manifest_path.parent))
    return sorted({*found, *(video.path for video in project.manifest.videos)})


def _plain(name: str) -> str:
    return normalize("NFC", name).casefold()


def _search(
    project: Project, videos: Sequence[PublishedVideo], facts: dict[str, VideoFacts | str]
) -> dict[tuple[str, str], float | str]:
    """By file and clip id: the clip's shift in that file, or why it is not there."""
    results: dict[tuple[str, str], float | str] = {}
    searches: list[tuple[str, list[Label], _Search]] = []
    for video, copy in [(each, copy) for each in videos for copy in each.copies]:
        if isinstance(known := facts[copy], str):
            results |= {(copy, label.clip_id): known for label in video.clips}
            continue
        for label in (label for label in video.clips if not label.picture_hashes):
            is_within = (label.end or 0) <= known.duration_seconds + 0.1
            results[copy, label.clip_id] = 0.0 if is_within else f"{copy} ends before this clip does."
        hashed = (label for label in video.clips if label.picture_hashes)
        for labels in grouped(hashed, lambda label: (label.start or 0) // _SEARCH_SECONDS).values():
            clips = tuple((label.start or 0, label.end or 0, label.picture_hashes) for label in labels)
            searches.append((copy, labels, _Search(project.path(copy), known.sha256, clips)))
    found = _found(project, {search for *_, search in searches})
    for copy, labels, search in searches:
        outcome = found[search]
        for number, label in enumerate(labels):
            shift = outcome.reason if isinstance(outcome, TaskFailed) else outcome[number]
            results[copy, label.clip_id] = (
                f"{copy} {_NOT_SHOWN.format(start=label.start or 0)}" if shift is None else shift
            )
    return results


def _found(project: Project, searches: Collection[_Search]) -> dict[_Search, list[float | None] | TaskFailed]:
    cache, code = JsonCache(project.cache / "shifts"), code_digest("extractors/video")
    found = {search: cache.get([code, *search[1:]]) for search in searches}
    unknown = sorted(search for search in searches if found[search] is None)
    with progress_bar("Finding the clips", len(unknown)) as advance:
        for search, result in project.executor.run(_find, unknown):
            found[search] = result
            if not isinstance(result, TaskFailed):
                cache.put([code, *search[1:]], result)
            advance(1)
    return found


def _find(search: _Search) -> Iterator[list[float | None]]:
    from aqa_pipeline.extractors.video.hashes import find_clips  # only workers need FFmpeg

    yield find_clips(search.video, search.clips)


def _shifted(label: Label, shift: float, copy: str, facts: VideoFacts) -> Clip:
    start, end = max(0.0, (label.start or 0) + shift), min(facts.duration_seconds, (label.end or 0) + shift)
    return Clip(
        **label.model_dump(include={"clip_id", "competition", "video_id", "apparatus"}),
        video=copy,
        start=round(start, 6),
        end=round(end, 6) if shift else label.end or 0,
        video_sha256=facts.sha256,
    )
