"""align-scores: clips.csv and scores.csv become alignments.csv and the pictures in evidence/."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from pydantic import ValidationError

from aqa_pipeline.annotation.ocr.readings import Appearance, Picture, Reading, Window, detail_of, windows_of
from aqa_pipeline.base import limits
from aqa_pipeline.base.cache import JsonCache, code_digest
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, write_bytes
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Alignment, Clip, grouped
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.executors import choose_executor
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stage import Stage
from aqa_pipeline.pipeline.stages.ingest import INGEST
from aqa_pipeline.pipeline.stages.results import PARSE_RESULTS

_log = logging.getLogger(__name__)
_READING_CODE = (
    "annotation/ocr",
    "annotation/captions",
    "annotation/bibs/search.py",
    "annotation/bibs/votes.py",
    "annotation/bibs/detector.py",
    "annotation/matching/search.py",
    "base/names.py",
)
_MATCHING_CODE = ("annotation/matching", "annotation/roster.py", "annotation/rounds.py", "extractors/broadcast")
_SIGN_OF_LIFE_SECONDS = 5
_MOST_ROUNDS_LISTED = 10


def align_scores(
    manifest: PathLike = MANIFEST_NAME,
    *,
    ocr: str | None = None,
    bib_weights: PathLike | None = None,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Propose a score for each clip, from its bibs, its captions and what was typed in, and mark replays.

    `ocr` and `bib_weights` are written into the manifest; `bib_weights=""` goes without weights again.
    """
    project = Project.open(manifest, choose_executor(workers, executor, address))
    project = project.with_options("align", ocr=ocr, bib_weights=bib_weights and project.as_in_manifest(bib_weights))
    if ocr or bib_weights:
        _check_tools(project)
    report = ALIGN.run(project)
    report.next_step = project.command("build" if project.manifest.pairs_alone else "review sheets")
    return report


class ReadingCache:
    """What was seen in a project's videos. Of the books, it depends only on whether they have bibs."""

    def __init__(self, project: Project) -> None:
        self._cache, self._method = JsonCache(project.cache / "readings"), reading_method(project, _weights(project))
        self.windows = {
            key: window
            for clips in grouped(project.clips(), lambda clip: clip.video).values()
            for key, window in windows_of(clips, project.manifest.align).items()
        }
        books = grouped(project.scores(), lambda score: score.competition)
        self._without_bibs = {key for key, scores in books.items() if not any(score.bib for score in scores)}

    def wants_bibs(self, clip: Clip) -> bool:
        return clip.competition not in self._without_bibs

    def load(self, clip: Clip) -> Reading | None:
        with suppress(ValidationError):
            return Reading.model_validate(self._cache.get(self._key(clip)))
        return None

    def save(self, clip: Clip, reading: Reading) -> None:
        self._cache.put(self._key(clip), reading.model_dump())

    def load_appearances(self, clips: Sequence[Clip]) -> dict[str, Appearance] | None:
        """For clips of one video, in order."""
        kept = self._cache.get(self._appearances_key(clips)) if len(clips) > 1 else [(False, False, None)]
        if kept is None:
            return None
        return {
            clip.clip_id: Appearance(is_slowed, is_wiped, "" if repeats is None else clips[repeats].clip_id)
            for clip, (is_slowed, is_wiped, repeats) in zip(clips, kept, strict=True)
        }

    def save_appearances(self, clips: Sequence[Clip], appearances: object) -> None:
        self._cache.put(self._appearances_key(clips), appearances)

    def _key(self, clip: Clip) -> object:
        return [self._method, clip.video_sha256, self.windows[clip.clip_id][:4], self.wants_bibs(clip)]

    def _appearances_key(self, clips: Sequence[Clip]) -> object:
        return [code_digest("extractors/broadcast"), clips[0].video_sha256, [(clip.start, clip.end) for clip in clips]]


def reading_method(project: Project, weights: Path | None) -> object:
    """All but the video that a reading depends on. Weights count by their contents, wherever they lie."""
    ocr, engine = project.manifest.align.ocr, "missing"
    with suppress(PackageNotFoundError):
        engine = version(ocr)
    return [ocr, engine, weights and (project.digest(weights) or "missing"), code_digest(*_READING_CODE)]


def _weights(project: Project) -> Path | None:
    return project.path(name) if (name := project.manifest.align.bib_weights) else None


def _check_tools(project: Project) -> None:
    """So that unusable weights or a missing extra are one error, and not one for each clip."""
    from aqa_pipeline.annotation.bibs.detector import load_model
    from aqa_pipeline.annotation.ocr.engines import load_ocr

    settings = project.manifest.align
    if settings.bib_weights:
        load_model(project.path(settings.bib_weights))
    if settings.ocr == "easyocr":
        load_ocr(settings.ocr)


def _align(project: Project) -> Report:
    from aqa_pipeline.annotation.matching.matcher import match_clips

    if project.manifest.pairs_alone:
        write_records(project.alignments_csv, Alignment, [])
        return Report("align-scores: nothing to match, because pairs alone rank the clips")
    clips, cache = project.clips(), ReadingCache(project)
    books = grouped(project.scores(), lambda score: score.competition)
    tied = {(score.competition, score.clip_id) for scores in books.values() for score in scores}
    untied = sorted((c for c in clips if (c.competition, c.clip_id) not in tied), key=lambda c: (c.start, c.end))
    videos = grouped(untied, lambda clip: (clip.competition, clip.video))
    newly_read, rejects = _read_clips(project, cache, list(videos.values()))

    rows: dict[str, Alignment] = {}
    pictures: dict[str, Mapping[str, Picture]] = {}
    rounds, warnings = [], []
    with progress_bar("Matching", len(clips)) as advance:
        for competition, its_clips in grouped(clips, lambda clip: clip.competition).items():
            its_videos = [videos.get((competition, video), []) for video in {clip.video for clip in its_clips}]
            readings = {c.clip_id: reading for video in its_videos for c in video if (reading := cache.load(c))}
            looks = {k: v for video in its_videos if video for k, v in (cache.load_appearances(video) or {}).items()}
            starts = _start_lists(project, competition) if readings else []
            matches = match_clips(its_clips, books.get(competition, []), cache.windows, readings, looks, starts)
            for row, its_pictures in matches.proposals:
                _log.info("%s: %s. %s", row.clip_id, row.status, row.reason)
                rows[row.clip_id], pictures[row.clip_id] = row, its_pictures
            rounds += matches.rounds
            warnings += matches.warnings
            advance(len(its_clips))
    rejects += _draw_missing_pictures(project, [clip for clip in clips if cache.load(clip)], pictures)
    write_records(project.alignments_csv, Alignment, (rows[clip.clip_id] for clip in clips))

    counts = Counter(row.status for row in rows.values())
    statuses = [f"{counts[status]} {status}" for status in ("matched", "ambiguous", "unmatched")]
    statuses += [counted(counts["replay"], "replay")] * bool(counts["replay"])
    tools = " and ".join(filter(None, [project.manifest.align.ocr, project.manifest.align.bib_weights]))
    details = [f"{counted(newly_read, 'clip')} newly read with {tools}; pictures are in evidence/"]
    if rounds:
        details.append("rounds worked out (a `stage` or `day` in the manifest overrules them):")
        details += [f"  {line}" for line in rounds[:_MOST_ROUNDS_LISTED]]
        details += ["  and more: see each clip's reason"] * (len(rounds) > _MOST_ROUNDS_LISTED)
    summary = f"align-scores: {counted(len(clips), 'clip')}: {', '.join(statuses)}"
    return Report(summary, details=details, warnings=warnings, rejects=rejects)


def _pdf_books(project: Project, competition_id: str | None = None) -> list[Path]:
    competitions = [one for one in project.manifest.competitions if competition_id in (None, one.id)]
    return [
        project.path(book.path) for one in competitions for book in one.results if book.path.lower().endswith(".pdf")
    ]


def _start_lists(project: Project, competition_id: str) -> list[list[str]]:
    from aqa_pipeline.annotation.matching.proposals import start_lists_in

    cache, code = JsonCache(project.cache / "start_lists"), code_digest("annotation/matching", "annotation/captions")
    books = [
        path
        for path in _pdf_books(project, competition_id)
        if path.is_file() and path.stat().st_size <= limits.BOOK_BYTES
    ]
    return [
        page
        for path in books
        for page in cache.get_or_make([code, project.digest(path)], partial(start_lists_in, path))
    ]


class _Unread(NamedTuple):
    clip: Clip
    window: Window
    wants_bibs: bool


@dataclass(frozen=True, eq=False)
class _ReadingTask:
    video: Path
    unread: Sequence[_Unread]
    to_compare: Sequence[Clip]  # all of the video's, unless their appearances are known
    ocr: str
    bib_weights: Path | None


def _read_clips(project: Project, cache: ReadingCache, videos: Sequence[Sequence[Clip]]) -> tuple[int, list[Reject]]:
    """Put what is missing into the cache as it arrives. Returns how many clips were read, and what failed."""
    settings, tasks = project.manifest.align, []
    for clips in videos:
        unread = [_Unread(c, cache.windows[c.clip_id], cache.wants_bibs(c)) for c in clips if not cache.load(c)]
        if (to_compare := () if cache.load_appearances(clips) else clips) or unread:
            tasks.append(
                _ReadingTask(project.path(clips[0].video), unread, to_compare, settings.ocr, _weights(project))
            )
    if not tasks:
        return 0, []
    _check_tools(project)
    waiting = {one.clip.clip_id: one.clip for task in tasks for one in task.unread}
    count, failures, rejects = len(waiting), dict[str, str](), []
    with progress_bar("Reading bibs and captions", sum(clip.end - clip.start for clip in waiting.values())) as advance:
        for task, result in project.executor.run(_read_video, tasks):
            match result:
                case TaskFailed(reason=reason) if task.unread:
                    failures = {one.clip.clip_id: reason for one in task.unread} | failures
                case TaskFailed(reason=reason):
                    rejects.append(Reject(source=task.to_compare[0].video, reason=reason, failed=True))
                case (Clip() as clip, str() as reason):
                    failures[clip.clip_id] = reason
                case (Clip() as clip, Reading() as reading) if waiting.pop(clip.clip_id, None):
                    cache.save(clip, reading)
                    advance(clip.end - clip.start)
                case (None, appearances):
                    cache.save_appearances(task.to_compare, appearances)
    rejects += [Reject(clip_id=key, source=c.video, reason=failures[key], failed=True) for key, c in waiting.items()]
    return count - len(waiting), rejects


def _read_video(task: _ReadingTask) -> Iterator[tuple[Clip | None, Any] | None]:
    """In a worker: the clips' appearances, then each clip with its reading or why it failed. None is a sign of life."""
    from aqa_pipeline.annotation.bibs.detector import load_detector
    from aqa_pipeline.annotation.matching.search import search_clip
    from aqa_pipeline.annotation.ocr.engines import Remembering, load_ocr
    from aqa_pipeline.extractors.broadcast.replays import appearances_of, sample_clip
    from aqa_pipeline.extractors.video.reader import open_video

    with open_video(task.video) as video:
        sampled = []
        for clip in task.to_compare:
            sampled.append(sample_clip(video, clip.start, clip.end))
            yield None
        if sampled:
            yield None, appearances_of(sampled)
        if not task.unread:
            return
        ocr, detector = Remembering(load_ocr(task.ocr)), load_detector(task.bib_weights) if task.bib_weights else None
        for clip, window, wants_bibs in task.unread:
            reading, last_sign = Reading(), monotonic()
            try:
                for so_far in search_clip(video, window, ocr, detector, wants_bibs=wants_bibs):
                    reading = so_far
                    if monotonic() - last_sign > _SIGN_OF_LIFE_SECONDS:
                        last_sign = monotonic()
                        yield None
            except AqaError as error:
                yield clip, str(error)
            else:
                yield clip, reading


def _draw_missing_pictures(
    project: Project, clips: Sequence[Clip], pictures: Mapping[str, Mapping[str, Picture]]
) -> list[Reject]:
    tasks = []
    for video, in_video in grouped(clips, lambda clip: clip.video).items():
        wanted = [pair for clip in in_video for pair in pictures[clip.clip_id].items()]
        if missing := [(name, picture) for name, picture in wanted if not _is_drawn(project, name)]:
            tasks.append((project.path(video), sorted(missing, key=lambda pair: pair[1].seconds)))
    if not tasks:
        return []
    rejects = []
    with progress_bar("Drawing the evidence", sum(len(missing) for _, missing in tasks)) as advance:
        for (path, _), files in project.executor.run(_draw_pictures, tasks):
            if isinstance(files, TaskFailed):
                rejects.append(Reject(source=project.as_in_manifest(path), reason=files.reason, failed=True))
                continue
            for name, jpeg in files.items():
                write_bytes(project.output / name, jpeg)
            advance(1)
    return rejects


def _draw_pictures(task: tuple[Path, list[tuple[str, Picture]]]) -> Iterator[dict[str, bytes]]:
    from aqa_pipeline.annotation.ocr.pictures import draw
    from aqa_pipeline.extractors.video.reader import open_video

    with open_video(task[0]) as video:
        for name, picture in task[1]:
            yield dict(zip((name, detail_of(name)), draw(video, picture), strict=True))


def _is_drawn(project: Project, name: str) -> bool:
    return (project.output / name).is_file() and (project.output / detail_of(name)).is_file()


def _inputs(project: Project) -> object:
    files, settings = [project.clips_csv, project.scores_csv, *_pdf_books(project)], project.manifest.align
    method = [reading_method(project, _weights(project)), code_digest(*_MATCHING_CODE, "base/scoring")]
    spans = [settings.seconds_before, settings.seconds_after]
    return [[project.digest(path) for path in files], method, spans, project.manifest.pairs_alone]


def _outputs(project: Project) -> list[Path]:
    """A picture counts only while it is missing, which makes the stage out of date."""
    table = project.alignments_csv.read_text("utf-8", "replace") if project.alignments_csv.is_file() else ""
    names = set(re.findall(r"evidence/[\w-]+(?=\.jpg)", table))
    return [project.alignments_csv, *(project.output / f"{n}.jpg" for n in names if not _is_drawn(project, f"{n}.jpg"))]


ALIGN = Stage(
    "align-scores", 2, needs=lambda project: [INGEST, PARSE_RESULTS], inputs=_inputs, outputs=_outputs, work=_align
)
