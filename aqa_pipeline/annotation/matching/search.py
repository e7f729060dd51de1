"""Reading one clip: its captions first, then as much of a search for bibs as is still needed."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from aqa_pipeline.annotation.bibs import search as bib_search
from aqa_pipeline.annotation.bibs.search import BibDetector
from aqa_pipeline.annotation.captions import overlays
from aqa_pipeline.annotation.ocr.engines import OcrEngine
from aqa_pipeline.annotation.ocr.footage import Footage, Window, sample
from aqa_pipeline.annotation.ocr.pictures import Album
from aqa_pipeline.annotation.ocr.readings import Reading

_STRETCH_SECONDS = 10  # frames are held in memory for this long a time
# Each pass probes the frames halfway between those of the passes before: (first, step, evidence that ends it).
# The coarse passes go on a little after the athlete is known, to notice a bib that says otherwise, and longest where
# only a caption outside the clip names her.
_PASSES = ((8, 16, 2.0), (0, 16, 1.3), (4, 8, 1.2), (2, 4, 1.0))
_SECOND_OPINION_SECONDS = 30


def search_clip(
    footage: Footage,
    window: Window,
    ocr: OcrEngine,
    detector: BibDetector | None,
    album: Album,
    evidence_in: Callable[[Reading], float],
) -> Iterator[Reading]:
    """Yield the reading as it grows; the last is complete. `evidence_in` gives 1 or more once the athlete is known."""
    watcher = overlays.OverlayWatcher(ocr, album)
    reading = Reading()
    for frame in sample(footage, window.opens, window.closes, overlays.LOOKS_PER_SECOND):
        watcher.watch(frame)
        if not reading.picture and frame.seconds >= (window.start + window.end) / 2:
            reading = Reading(picture=album.add(frame))
        yield reading
    reading = reading.model_copy(update={"lines": watcher.lines})
    yield reading

    evidence = evidence_in(reading)
    stretches = np.linspace(window.start, window.end, int(np.ceil(window.length / _STRETCH_SECONDS)) + 1)
    for start, end in pairwise(stretches):
        if evidence >= (1.0 if start - window.start >= _SECOND_OPINION_SECONDS else _PASSES[0][2]):
            return
        if not (frames := list(sample(footage, start, end, bib_search.FRAMES_PER_SECOND))):
            continue
        search = bib_search.BibSearch(frames, ocr, detector, album)
        # A short clip may show the bib only once. A long one gives more chances, and would cost too much.
        most_frames = len(frames) if window.length <= _STRETCH_SECONDS else len(frames) / 4
        for first, step, enough in _PASSES:
            for index in range(first, len(frames), step):
                if evidence >= enough or (step == 4 and search.frames_searched >= most_frames):
                    break
                if tracks := tuple(search.probe(index)):
                    reading = reading.model_copy(update={"tracks": reading.tracks + tracks})
                    evidence = evidence_in(reading)
                yield reading
