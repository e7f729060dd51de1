"""Reading the captions over a broadcast's action, and saying whom they name."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from aqa_pipeline.annotation.matching import caption_words
from aqa_pipeline.annotation.matching.footage import Frame
from aqa_pipeline.annotation.matching.overlays import OverlayWatcher
from aqa_pipeline.annotation.matching.pictures import Album
from aqa_pipeline.annotation.matching.readings import Line
from aqa_pipeline.annotation.names import name_similarity
from aqa_pipeline.annotation.ocr.contract import OcrEngine
from aqa_pipeline.extractors.broadcast.signs import Signs, spaced_indices
from aqa_pipeline.extractors.broadcast.stretches import Stretch
from aqa_pipeline.extractors.video.ahead import read_ahead
from aqa_pipeline.extractors.video.geometry import fit_within
from aqa_pipeline.extractors.video.reader import VideoReader
from aqa_pipeline.pipeline.broadcast.caption_text import Caption, captions_in

Span = tuple[float, float]  # seconds

_LOOK_SECONDS = 0.39
_LONGEST_SIDE = 960
_SHOT_OPENING_SECONDS = 8  # captions come up as a shot begins
_INTRODUCTION_SECONDS = 6
_SCORE_SECONDS = 10
_SAME_NAME = 0.9
_TRIES_AROUND = 3
_MOST_ROUTINES_EACH = 8  # a vault final and an all-around together


class CaptionReader:
    def __init__(self, video: VideoReader, ocr: OcrEngine) -> None:
        self._video = video
        self._ocr = ocr
        self._lines: list[Line] = []
        self._spellings: list[str] = []

    def labelled(self, signs: Signs, stretches: Sequence[Stretch], advance: Callable[[float], None]) -> list[Stretch]:
        """The stretches, with what the captions over them say. `advance` is told the seconds of video covered."""
        spans = [signs.span(stretch.samples) for stretch in stretches]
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
        names = [caption and caption.athlete for caption in found]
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
        return replace(stretch, athlete=introduction.athlete if introduction else "", says_replay=says_replay)

    def _captions(self, lines: Sequence[Line]) -> list[Caption]:
        return [caption._replace(athlete=self._spelling(caption.athlete)) for caption in captions_in(lines)]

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
        watcher, previous = OverlayWatcher(self._ocr, Album("")), 0.0
        size = fit_within((video.width, video.height), _LONGEST_SIDE)
        for frame in read_ahead(video.frames_at(looks, size, skip_damaged=True), 16):
            if frame.time_seconds - previous > 3 * _LOOK_SECONDS:
                lines += watcher.lines
                watcher = OverlayWatcher(self._ocr, Album(""))
            watcher.watch(Frame(frame.time_seconds, frame.pixels))
            advance(frame.time_seconds - previous)
            previous = frame.time_seconds
        return [*lines, *watcher.lines]


def _during(lines: Sequence[Line], span: Span) -> list[Line]:
    """Text that stays through a transition is not of the shot beyond it."""
    start, end = span
    return [line for line in lines if min(line.last, end) - max(line.first, start) > _LOOK_SECONDS]


def _only_one(captions: Sequence[Caption]) -> Caption | None:
    """If all name the same athlete, the one that says most."""
    if len({caption.athlete for caption in captions}) != 1:
        return None
    return max(captions, key=lambda caption: caption.apparatus)
