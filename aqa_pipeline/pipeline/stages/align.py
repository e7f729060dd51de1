"""align-scores: clips.csv and scores.csv become alignments.csv."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from pydantic import ValidationError

from aqa_pipeline.annotation.bibs.detector import load_model
from aqa_pipeline.annotation.matching.matcher import Matcher
from aqa_pipeline.annotation.ocr.engines import load_ocr
from aqa_pipeline.annotation.ocr.footage import Window, windows_of
from aqa_pipeline.annotation.ocr.readings import VERSION, Reading
from aqa_pipeline.annotation.settings import AlignSettings
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, file_name_for, value_sha256, write_bytes
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Alignment, Clip, Score, grouped
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.executors import choose_executor
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stage import Stage
from aqa_pipeline.pipeline.stages.ingest import INGEST
from aqa_pipeline.pipeline.stages.results import PARSE_RESULTS


def settings_digest(project: Project) -> str:
    """Weights count by their contents, wherever they lie."""
    settings = project.manifest.align
    weights = (project.digest(project.path(settings.bib_weights)) or "missing") if settings.bib_weights else None
    return value_sha256([settings.ocr, weights, settings.seconds_before, settings.seconds_after])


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


_SIGN_OF_LIFE_SECONDS = 5


class ClipToRead(NamedTuple):
    clip: Clip
    window: Window
    picture_stem: str


@dataclass(frozen=True, eq=False)
class VideoTask:
    video: Path
    clips: Sequence[ClipToRead]
    scores: Sequence[Score]  # only to tell when a search may stop
    ocr: str
    bib_weights: Path | None


class ClipRead(NamedTuple):
    clip: Clip
    reading: Reading
    pictures: dict[str, bytes]


class ClipFailed(NamedTuple):
    clip: Clip
    reason: str


def read_video(task: VideoTask) -> Iterator[ClipRead | ClipFailed | None]:
    """None is a sign of life."""
    # Imported here so that a run with nothing to read loads neither OpenCV nor a decoder.
    from aqa_pipeline.annotation.bibs.detector import load_detector
    from aqa_pipeline.annotation.matching.search import search_clip
    from aqa_pipeline.annotation.ocr.engines import Remembering, load_ocr
    from aqa_pipeline.annotation.ocr.pictures import Album
    from aqa_pipeline.extractors.video.reader import open_video

    ocr, matcher = Remembering(load_ocr(task.ocr)), Matcher(task.scores)
    detector = load_detector(task.bib_weights) if task.bib_weights else None
    with open_video(task.video) as video:
        for clip, window, picture_stem in task.clips:
            album, reading, last_sign = Album(picture_stem), Reading(), monotonic()
            try:
                for so_far in search_clip(
                    video, window, ocr, detector, album, partial(matcher.evidence_in, clip, window)
                ):
                    reading = so_far
                    if monotonic() - last_sign > _SIGN_OF_LIFE_SECONDS:
                        last_sign = monotonic()
                        yield None
            except AqaError as error:
                yield ClipFailed(clip, str(error))
            else:
                yield ClipRead(clip, reading, album.pictures)


def check_tools(project: Project, settings: AlignSettings) -> None:
    """So that unusable weights or a missing extra are one error, and not one for each clip."""
    if settings.bib_weights:
        load_model(project.path(settings.bib_weights))
    if settings.ocr == "easyocr":
        load_ocr(settings.ocr)


def read_clips(
    project: Project,
    videos: Sequence[Sequence[Clip]],
    windows: Mapping[str, Window],
    scores: Mapping[str, Sequence[Score]],
) -> list[Reject]:
    """Put each clip's reading into the cache as it arrives, and return the clips that failed."""
    if not videos:
        return []
    settings, cache = project.manifest.align, ReadingCache(project)
    check_tools(project, settings)
    weights = project.path(settings.bib_weights) if settings.bib_weights else None

    def task_for(clips: Sequence[Clip]) -> VideoTask:
        to_read = [
            ClipToRead(clip, windows[clip.clip_id], f"evidence/{file_name_for(clip.clip_id)}-{cache.key(clip)[:6]}")
            for clip in sorted(clips, key=lambda clip: clip.start)
        ]
        return VideoTask(
            project.path(clips[0].video), to_read, scores.get(clips[0].competition, ()), settings.ocr, weights
        )

    unread = {clip.clip_id: clip for clips in videos for clip in clips}
    failures: dict[str, str] = {}
    with progress_bar("Reading bibs and captions", sum(clip.end - clip.start for clip in unread.values())) as advance:
        for task, result in project.executor.run(read_video, [task_for(clips) for clips in videos]):
            if isinstance(result, TaskFailed):
                failures = {clip.clip_id: result.reason for clip, *_ in task.clips} | failures
            elif isinstance(result, ClipFailed):
                failures[result.clip.clip_id] = result.reason
            elif isinstance(result, ClipRead) and result.clip.clip_id in unread:
                del unread[result.clip.clip_id]
                for name, picture in result.pictures.items():
                    write_bytes(project.output / name, picture)
                cache.save(result.clip, result.reading)
                advance(result.clip.end - result.clip.start)
    return [Reject(clip_id=key, source=clip.video, reason=failures[key], failed=True) for key, clip in unread.items()]


def align(project: Project) -> Report:
    if project.manifest.pairs_alone:
        write_records(project.alignments_csv, Alignment, [])
        return Report("align-scores: nothing to match, because pairs alone rank the clips")
    clips, cache, settings = project.clips(), ReadingCache(project), project.manifest.align
    scores = grouped(project.scores(), lambda score: score.competition)
    windows: dict[str, Window] = {}
    for in_video in grouped(clips, lambda clip: clip.video).values():
        windows |= windows_of(in_video, settings)

    tied = {(competition, score.clip_id) for competition, rows in scores.items() for score in rows}
    unread = [clip for clip in clips if (clip.competition, clip.clip_id) not in tied and cache.load(clip) is None]
    videos = grouped(unread, lambda clip: (clip.competition, clip.video))
    rejects = read_clips(project, list(videos.values()), windows, scores)

    proposals: dict[str, Alignment] = {}
    warnings: list[str] = []
    with progress_bar("Matching", len(clips)) as advance:
        for competition, its_clips in grouped(clips, lambda clip: clip.competition).items():
            readings = {clip.clip_id: reading for clip in its_clips if (reading := cache.load(clip))}
            rows, its_warnings = Matcher(scores.get(competition, [])).match(its_clips, windows, readings)
            proposals |= {row.clip_id: row for row in rows}
            warnings += its_warnings
            advance(len(its_clips))
    write_records(project.alignments_csv, Alignment, (proposals[clip.clip_id] for clip in clips))

    counts = Counter(row.status for row in proposals.values())
    statuses = ", ".join(f"{counts[status]} {status}" for status in ("matched", "ambiguous", "unmatched"))
    tools = settings.ocr + (f" and {settings.bib_weights}" if settings.bib_weights else "")
    return Report(
        f"align-scores: {counted(len(clips), 'clip')}: {statuses}",
        details=[f"{counted(len(unread) - len(rejects), 'clip')} newly read with {tools}; pictures are in evidence/"],
        warnings=warnings,
        rejects=rejects,
    )


def align_scores(
    manifest: PathLike = MANIFEST_NAME,
    *,
    ocr: str | None = None,
    bib_weights: PathLike | None = None,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Propose a score for each clip, from its bibs, its captions and what was typed in.

    `ocr` and `bib_weights` are written into the manifest; `bib_weights=""` goes without weights again.
    """
    project = Project.open(manifest, choose_executor(workers, executor, address))
    project = project.with_options("align", ocr=ocr, bib_weights=bib_weights and project.as_in_manifest(bib_weights))
    if ocr or bib_weights:
        check_tools(project, project.manifest.align)
    report = ALIGN.run(project)
    report.next_step = project.command("build" if project.manifest.pairs_alone else "review sheets")
    return report


def _inputs(project: Project) -> object:
    tables = [project.digest(project.clips_csv), project.digest(project.scores_csv)]
    return [*tables, settings_digest(project), project.manifest.pairs_alone]


ALIGN = Stage(
    "align-scores",
    2,
    needs=lambda project: [INGEST, PARSE_RESULTS],
    inputs=_inputs,
    outputs=lambda project: [project.alignments_csv],
    work=align,
)
