"""Reading one clip: its captions first, then as much of a search for bibs as is still needed.

The book has no say in this, so a reading outlives any change to the book.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from aqa_pipeline.annotation.bibs.search import FRAMES_PER_SECOND, BibDetector, BibSearch
from aqa_pipeline.annotation.bibs.votes import is_a_year, votes_of
from aqa_pipeline.annotation.captions.overlays import LOOKS_PER_SECOND, OverlayWatcher
from aqa_pipeline.annotation.captions.parser import captions_in
from aqa_pipeline.annotation.ocr.engines import OcrEngine
from aqa_pipeline.annotation.ocr.pictures import Footage, sample, ticks
from aqa_pipeline.annotation.ocr.readings import Line, Reading, Track, Window
from aqa_pipeline.base.names import SAME_NAME, name_similarity, name_words

_STRETCH_SECONDS = 10  # frames are held in memory for this long a time
# Each pass probes the frames halfway between those of the passes before: (first, step, evidence that ends it).
# The coarse passes go on a little after the athlete is known, to notice a bib that says otherwise, and longest where
# only a caption outside the clip names her.
_PASSES = ((8, 16, 2.0), (0, 16, 1.3), (4, 8, 1.2), (2, 4, 1.0))
_SECOND_OPINION_SECONDS = 30
_CLOSE_SECONDS = 6  # to either end of the clip. Further off, captions stay longer, and half the looks will do
_FAR_SECONDS = 20  # after it. From here on a third will do


def search_clip(
    footage: Footage, window: Window, ocr: OcrEngine, detector: BibDetector | None, *, wants_bibs: bool = True
) -> Iterator[Reading]:
    """Yield the reading as it grows; the last is complete."""
    watcher, reading, checked = OverlayWatcher(ocr), Reading(), 0
    for frame in sample(footage, _looks(window)):
        watcher.watch(frame)
        yield reading
        if frame.seconds > window.end + _CLOSE_SECONDS and watcher.gone > checked:
            checked = watcher.gone
            if caption_evidence([line for line in watcher.lines if line.last < frame.seconds], window) >= 2:
                break  # her result has come and gone
    reading = Reading(lines=watcher.lines)
    yield reading
    if wants_bibs:
        for tracks in search_bibs(footage, window, ocr, detector, caption_evidence(reading.lines, window)):
            yield reading.model_copy(update={"tracks": tracks})


def search_bibs(
    footage: Footage, window: Window, ocr: OcrEngine, detector: BibDetector | None, named: float = 0
) -> Iterator[tuple[Track, ...]]:
    """Yield the tracks so far after each probe. `named` is how surely captions have named the athlete already."""
    evidence, tracks = named, tuple[Track, ...]()
    stretches = np.linspace(window.start, window.end, int(np.ceil(window.length / _STRETCH_SECONDS)) + 1)
    for start, end in pairwise(stretches):
        if evidence >= (1.0 if start - window.start >= _SECOND_OPINION_SECONDS else _PASSES[0][2]):
            return
        if not (frames := list(sample(footage, ticks(start, end, FRAMES_PER_SECOND)))):
            continue
        search = BibSearch(frames, ocr, detector)
        # A short clip may show the bib only once. A long one gives more chances, and would cost too much.
        most_frames = len(frames) if window.length <= _STRETCH_SECONDS else len(frames) / 4
        for first, step, enough in _PASSES:
            for index in range(first, len(frames), step):
                if evidence >= enough or (step == 4 and search.frames_searched >= most_frames):
                    break
                tracks += tuple(search.probe(index))
                evidence = named + _bib_evidence(tracks)
                yield tracks


def _looks(window: Window) -> np.ndarray:
    times = ticks(window.opens, window.closes, LOOKS_PER_SECOND)
    is_close = np.minimum(abs(times - window.start), abs(times - window.end)) <= _CLOSE_SECONDS
    every = np.where(is_close, 1, np.where(times > window.end + _FAR_SECONDS, 3, 2))
    return np.asarray(times[np.rint(times * LOOKS_PER_SECOND) % every == 0])


def caption_evidence(lines: Sequence[Line], window: Window) -> float:
    """From 1 up the athlete is probably known, and from 2 up a name and a result agree."""
    captions = [caption for caption in captions_in(lines) if caption.is_personal and caption.is_alone]
    names = [c for c in captions if not c.has_score and c.first < window.late and c.last >= window.start - 4]
    results = [c for c in captions if c.has_score and max(mark.line.first for mark in c.marks) >= window.late]
    if any(name_similarity(name.name, result.name) >= SAME_NAME for name in names for result in results):
        return 2.2
    # An initial needs a second clue, and a result alone may be another routine's.
    whole = [caption for caption in names if min(map(len, name_words(caption.name)), default=0) > 1]
    return 1.2 if any(caption.last >= window.start + 0.7 for caption in whole) else 1.0 if whole else 0.0


def _bib_evidence(tracks: Sequence[Track]) -> float:
    """A short number may be part of a bib."""
    votes = [vote for vote in votes_of(tracks) if not is_a_year(vote.number)]
    frames = max((vote.frames - 2 * (len(vote.number) < 3) for vote in votes), default=0)
    return 1.3 if frames >= 5 else 1.0 if frames >= 3 else 0.0
