"""Reading the clips of one video. This runs in a worker, which writes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from aqa_pipeline.annotation.matching.footage import Window
from aqa_pipeline.annotation.matching.matcher import Matcher
from aqa_pipeline.annotation.matching.readings import Reading
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.records import Clip, Score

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
    from aqa_pipeline.annotation.detector import load_detector
    from aqa_pipeline.annotation.matching.pictures import Album
    from aqa_pipeline.annotation.matching.search import search_clip
    from aqa_pipeline.annotation.ocr.engines import load_ocr
    from aqa_pipeline.annotation.ocr.remembering import Remembering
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
