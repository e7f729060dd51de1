"""`propose-clips`: a draft clip list for a raw broadcast."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2

from aqa_pipeline.annotation.captions import vocabulary as caption_words
from aqa_pipeline.annotation.captions.overlays import OverlayWatcher
from aqa_pipeline.annotation.captions.parser import Caption, captions_in
from aqa_pipeline.annotation.ocr.engines import OcrEngine, load_ocr
from aqa_pipeline.annotation.ocr.pictures import Frame
from aqa_pipeline.annotation.ocr.readings import Line
from aqa_pipeline.base.apparatus import KNOWN, apparatus_code
from aqa_pipeline.base.clip_lists import ListedClip
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, file_sha256, file_stamp, renew_file, write_bytes
from aqa_pipeline.base.names import name_similarity
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.base.tables import csv_bytes
from aqa_pipeline.extractors.broadcast.routines import draft_clips
from aqa_pipeline.extractors.broadcast.samples import Samples, read_samples, spaced_indices
from aqa_pipeline.extractors.broadcast.shots import Stretch, find_shots, find_stretches
from aqa_pipeline.extractors.video.display import fit_within
from aqa_pipeline.extractors.video.reader import VideoReader, open_video, read_ahead

_COLUMNS = ("clip_id", "start", "end", "apparatus", "kind", "bib", "athlete", "attempt", "athlete_as_read")

Span = tuple[float, float]  # seconds

_LOOK_SECONDS = 0.39
_LONGEST_SIDE = 960
_SHOT_OPENING_SECONDS = 8  # captions come up as a shot begins
_INTRODUCTION_SECONDS = 6
_SCORE_SECONDS = 10
_SAME_NAME = 0.9
_TRIES_AROUND = 3
_MOST_ROUTINES_EACH = 8  # a vault final and an all-around together
_SCORE = re.compile(r"\d[.,]\d\d")
_TABLE_ROWS, _TABLE_WIDTH, _TABLE_HEIGHT = 4, 0.6, 0.3  # lengths in picture heights

_LONGEST_STEM = 150  # leaves room for the number within limits.ID_LENGTH


def propose_clips(video: PathLike, output: PathLike, *, apparatus: str | None = None) -> Report:
    """Draft a clip list from a broadcast's shots, motion and captions, for a person to check.

    `apparatus` is given to every clip; without it a clip has the one that its caption names, if any.
    An `output` that anyone has edited is never replaced.
    """
    target, code = Path(output), apparatus_code(apparatus or "")
    _check_replaceable(target)
    with open_video(video) as reader, _opencv_on_one_thread():
        clips = _clips_in(reader, code)
        warnings = _warnings(reader, clips, code)
    _write_draft(target, clips)
    routines = [clip for clip in clips if clip.kind == "routine"]
    return Report(
        f"propose-clips: {counted(len(routines), 'routine')} and {counted(len(clips) - len(routines), 'replay')} "
        f"in {reader.path.name}; {sum(bool(clip.athlete) for clip in routines)} named by a caption",
        outputs=[target],
        warnings=warnings,
        next_step=f"name {target} as this video's `clips` in the manifest, then check its times, kinds and names "
        "on the timeline: aqa-pipeline review serve --timeline",
    )


@contextmanager
def _opencv_on_one_thread() -> Iterator[None]:
    """On pictures this small its threads only take the cores from the decoder."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


def _clips_in(video: VideoReader, apparatus: str) -> list[ListedClip]:
    with ThreadPoolExecutor(1) as background:
        ocr = background.submit(load_ocr)
        with progress_bar("Watching the broadcast", video.duration_seconds) as advance:
            sampled = read_samples(video, advance)
    captions = _CaptionReader(video, ocr.result())
    with progress_bar("Reading captions", video.duration_seconds) as advance:
        stretches = captions.labelled(sampled, find_stretches(sampled, find_shots(sampled)), advance)
    spans = {sampled.span(draft.samples): draft.kind for draft in draft_clips(sampled, stretches)}
    routines = [span for span, kind in spans.items() if kind == "routine"]
    caption_of = dict(zip(routines, captions.captions_of(routines, video.duration_seconds), strict=True))

    stem = "".join(filter(str.isprintable, video.path.stem))[:_LONGEST_STEM]
    clips, numbers = [], Counter[str]()
    for span, kind in spans.items():
        numbers[kind] += 1
        caption = caption_of.get(span)
        clips.append(
            ListedClip(
                clip_id=f"{stem}_{kind}_{numbers[kind]:03}",
                start=round(span[0], 3),
                end=round(span[1], 3),
                kind=kind,
                apparatus=apparatus or (caption.apparatus if caption else ""),
                athlete=caption.name if caption else "",
            )
        )
    return clips


def _warnings(video: VideoReader, clips: list[ListedClip], apparatus: str) -> list[str]:
    warnings = []
    if video.cut_off:
        warnings.append(
            f"{video.path} is cut off after {video.duration_seconds:.0f} s. Download it again for the rest."
        )
    if not clips:
        warnings.append("Nothing in the video moves as a routine does. Mark the clips on the timeline.")
    if apparatus and apparatus not in KNOWN:
        warnings.append(f"{apparatus} is none of {', '.join(KNOWN)}. Declare it under `apparatus` in the manifest.")
    if unknown := sum(clip.kind == "routine" and not clip.apparatus for clip in clips):
        warnings.append(
            f"No apparatus is known for {counted(unknown, 'routine')}. Use --apparatus, set it on the timeline, "
            "or give the video an `apparatus` in the manifest."
        )
    return warnings


class _CaptionReader:
    def __init__(self, video: VideoReader, ocr: OcrEngine) -> None:
        self._video = video
        self._ocr = ocr
        self._lines: list[Line] = []
        self._spellings: list[str] = []

    def labelled(
        self, sampled: Samples, stretches: Sequence[Stretch], advance: Callable[[float], None]
    ) -> list[Stretch]:
        """The stretches, with what the captions over them say. `advance` is told the seconds of video covered."""
        spans = [sampled.span(stretch.samples) for stretch in stretches]
        searched = [span for span, s in zip(spans, stretches, strict=True) if s.is_lively or s.is_astir]
        self._lines = self._read([(start, min(end, start + _SHOT_OPENING_SECONDS)) for start, end in searched], advance)
        return [self._label(stretch, span) for stretch, span in zip(stretches, spans, strict=True)]

    def captions_of(self, routines: Sequence[Span], end_seconds: float) -> list[Caption | None]:
        """For each routine, the caption that names its athlete beyond doubt."""
        found = [_only_one(self._captions(_during(self._lines, span))) for span in routines]
        unnamed = [number for number, caption in enumerate(found) if caption is None]
        # A broadcaster captions all athletes in one way. If not during their routines, then perhaps around them.
        if len(unnamed) * 2 > len(routines):
            bounds = [(0.0, 0.0), *routines, (end_seconds, end_seconds)]
            for tries, number in enumerate(unnamed, 1):
                found[number] = self._around(bounds[number][1], routines[number], bounds[number + 2][0])
                if tries == _TRIES_AROUND and not any(found[tried] for tried in unnamed):
                    break
        # Text that is over routine after routine is a title or a sponsor.
        names = [caption and caption.name for caption in found]
        most = max(_MOST_ROUTINES_EACH, len(routines) / 4)
        return [caption if names.count(name) <= most else None for caption, name in zip(found, names, strict=True)]

    def _around(self, previous_end: float, routine: Span, next_start: float) -> Caption | None:
        """Her introduction has no score. A score before her routine is the last athlete's, and one after it is hers."""
        start, end = routine
        before = self._read([(max(previous_end, start - _INTRODUCTION_SECONDS), start)])
        if introduction := _only_one([caption for caption in self._captions(before) if not caption.has_score]):
            return introduction
        after = self._read([(max(start, end - 2), min(next_start, end + _SCORE_SECONDS))])
        return _only_one([caption for caption in self._captions(after) if caption.has_score])

    def _label(self, stretch: Stretch, span: Span) -> Stretch:
        lines = _during(self._lines, span)
        # A score may be the last athlete's, shown late, so it does not mark a new routine.
        introduction = _only_one([caption for caption in self._captions(lines) if not caption.has_score])
        says_replay = any(caption_words.REPLAY.search(caption_words.plain(line.text)) for line in lines)
        if _is_a_table(lines, span):  # what moves behind it is no routine
            stretch = replace(stretch, is_lively=False, is_astir=False)
        return replace(stretch, athlete=introduction.name if introduction else "", is_marked=says_replay)

    def _captions(self, lines: Sequence[Line]) -> list[Caption]:
        return [replace(c, name=self._spelling(c.name)) for c in captions_in(lines) if c.name and c.is_alone]

    def _spelling(self, name: str) -> str:
        """One spelling for a name that OCR reads now one way and now another."""
        for known in self._spellings:
            if name_similarity(name, known) >= _SAME_NAME:
                return known
        self._spellings.append(name)
        return name

    def _read(self, spans: Sequence[Span], advance: Callable[[float], None] = lambda seconds: None) -> list[Line]:
        video = self._video
        indices = sorted({index for span in spans for index in video.indices_between(*span)})
        looks = [indices[number] for number in spaced_indices(video.frame_times[indices], _LOOK_SECONDS)]
        lines: list[Line] = []
        watcher, previous = OverlayWatcher(self._ocr), 0.0
        size = fit_within((video.width, video.height), _LONGEST_SIDE)
        for frame in read_ahead(video.frames_at(looks, size, skip_damaged=True), 16):
            if frame.time_seconds - previous > 3 * _LOOK_SECONDS:
                lines += watcher.lines
                watcher = OverlayWatcher(self._ocr)
            watcher.watch(Frame(frame.time_seconds, frame.pixels))
            advance(frame.time_seconds - previous)
            previous = frame.time_seconds
        return [*lines, *watcher.lines]


def _during(lines: Sequence[Line], span: Span, seconds: float = _LOOK_SECONDS) -> list[Line]:
    """Text that stays through a transition is not of the shot beyond it."""
    start, end = span
    return [line for line in lines if min(line.last, end) - max(line.first, start) > seconds]


def _is_a_table(lines: Sequence[Line], span: Span) -> bool:
    """Whether rows of scores fill the picture for most of the time. A list at the side leaves the athlete in view."""
    start, end = span
    lasting = _during(lines, span, (end - start) / 2)
    scores = [line for line in lasting if _SCORE.search(line.text)]
    rows = [[line for line in lasting if line.top < score.top + score.height / 2 < line.bottom] for score in scores]
    tops = [row[0].top for row in rows if row and max(x.right for x in row) - min(x.left for x in row) > _TABLE_WIDTH]
    return len(set(tops)) >= _TABLE_ROWS and max(tops) - min(tops) > _TABLE_HEIGHT


def _only_one(captions: Sequence[Caption]) -> Caption | None:
    """If all name the same athlete, the one that says most."""
    if len({caption.name for caption in captions}) != 1:
        return None
    return max(captions, key=lambda caption: caption.apparatus)


def _check_replaceable(path: Path) -> None:
    if path.is_dir() or path.suffix.lower() == ".xlsx":
        raise AqaError(f"{path}: the draft is a CSV file. Give a name such as clips.csv.")
    if not path.exists() or not path.stat().st_size:
        return
    if not _mark_of(path).is_file() or _mark_of(path).read_bytes() != file_sha256(path).encode():
        raise AqaError(
            f"{path}: this file has been edited, or is not a draft of propose-clips, so it is kept. "
            "Give another output, or delete it first."
        )


def _write_draft(path: Path, clips: Iterable[ListedClip]) -> None:
    stamp = file_stamp(path)
    _check_replaceable(path)  # again: it may have been edited while the video was read
    # While `athlete` equals `athlete_as_read`, no person has typed or confirmed it.
    rows = [vars(clip) | {"athlete_as_read": clip.athlete} for clip in clips]
    draft = csv_bytes(_COLUMNS, rows, for_excel=not str(rows).isascii())
    renew_file(path, draft, stamp)
    write_bytes(_mark_of(path), hashlib.sha256(draft).hexdigest().encode())


def _mark_of(path: Path) -> Path:
    """The hidden file that holds the hash of a draft as it was written."""
    return path.with_name(f".{path.name}.draft")
