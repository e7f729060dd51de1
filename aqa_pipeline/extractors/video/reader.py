"""`open_video` and `probe`: the way in to any video, whichever decoder reads it."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple, Protocol, Self, TypeVar, cast

import numpy as np

from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.extractors.video.container import Opening
from aqa_pipeline.extractors.video.decoders import DecodeOptions, DecordDecoder, Picture, PyavDecoder
from aqa_pipeline.extractors.video.display import Size
from aqa_pipeline.extractors.video.timeline import Timeline, VideoInfo, info_from, probe, survey

Item = TypeVar("Item")
__all__ = ["DECODERS", "Frame", "VideoInfo", "VideoReader", "open_video", "probe"]

# Matroska stores times, and people type them, to the millisecond.
_TIME_SLACK_SECONDS = 0.001


class Decoder(Protocol):
    def pictures(self, indices: Sequence[int], options: DecodeOptions) -> Iterator[tuple[int, Picture]]:
        """Index and picture for each of these ascending, distinct frames that decodes."""


DECODERS: dict[str, Callable[[Path, Opening, Timeline], Decoder]] = {"pyav": PyavDecoder, "decord": DecordDecoder}


class Frame(NamedTuple):
    index: int  # type: ignore[assignment]  # hides tuple.index
    time_seconds: float
    pixels: np.ndarray  # upright RGB, uint8, (height, width, 3)


class VideoReader:
    """One video. Times are seconds from its first frame."""

    def __init__(self, path: Path, decoder: str) -> None:
        opening, timeline = survey(path)
        info = info_from(opening, timeline)
        self.path = path
        self.width, self.height = info.width, info.height
        self.fps = info.fps
        self.duration_seconds = info.duration_seconds
        self.cut_off = info.cut_off
        self.hdr_transfer = opening.hdr_transfer  # frames are not tone-mapped; see colour.tone_mapped
        self.frame_times = timeline.frame_times
        self.keyframe_before = timeline.keyframe_before
        self._decoder = DECODERS[decoder](path, opening, timeline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        del self._decoder  # decord frees its file and buffers only in this way

    def indices_between(self, start_seconds: float, end_seconds: float) -> range:
        """The frames with start <= time < end."""
        bounds = np.array([start_seconds, end_seconds]) - _TIME_SLACK_SECONDS
        return range(*np.searchsorted(self.frame_times, bounds).tolist())

    def frames(self, start_seconds: float, end_seconds: float, size: Size | None = None) -> Iterator[Frame]:
        return self.frames_at(self.indices_between(start_seconds, end_seconds), size)

    def frames_at(
        self, indices: Iterable[int], size: Size | None = None, *, skip_damaged: bool = False
    ) -> Iterator[Frame]:
        """The frames at ascending indices into `frame_times`; an index may repeat.

        Without `size`, each frame has its own full size, which in some files changes midway.
        A frame that does not decode is an AqaError, unless `skip_damaged` leaves it out.
        """
        for index, pixels in self.pictures_at(indices, DecodeOptions(size), skip_damaged=skip_damaged):
            yield Frame(index, float(self.frame_times[index]), cast(np.ndarray, pixels))

    def pictures_at(
        self, indices: Iterable[int], options: DecodeOptions, *, skip_damaged: bool = False
    ) -> Generator[tuple[int, Picture], None, None]:
        """As `frames_at`, with all of the decoder's options."""
        repeats = Counter(self._checked(indices))
        due = iter(repeats)
        for index, picture in self._decoder.pictures(list(repeats), options):
            if not skip_damaged and (expected := next(due)) != index:
                raise self._damaged(expected)
            yield from [(index, picture)] * repeats[index]
        if not skip_damaged and (missing := next(due, None)) is not None:
            raise self._damaged(missing)

    def _checked(self, indices: Iterable[int]) -> list[int]:
        listed = [int(index) for index in indices]
        if any(a > b for a, b in pairwise([0, *listed, len(self.frame_times) - 1])):
            raise ValueError(f"frame indices must ascend, from 0 to {len(self.frame_times) - 1}")
        return listed

    def _damaged(self, index: int) -> AqaError:
        return AqaError(
            f"{self.path}: the video is damaged at {self.frame_times[index]:.2f} s, where a frame does not decode. "
            "Use another copy, or leave that moment out of the clip."
        )


def open_video(path: PathLike, decoder: str = "pyav") -> VideoReader:
    """Raises AqaError with the cause if this decoder cannot read the file. No other decoder is tried."""
    if decoder not in DECODERS:
        raise AqaError(f"There is no decoder named '{decoder}'. {suggest(decoder, DECODERS)}")
    return VideoReader(Path(path), decoder)


def read_ahead(items: Iterator[Item], count: int) -> Iterator[Item]:
    """The same items. At most twice `count` are held at a time."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(list, islice(items, count))
        while batch := coming.result():
            coming = thread.submit(list, islice(items, count))
            yield from batch
