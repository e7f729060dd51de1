"""From a video's clips to their features, as a stream: only a few segments are in memory at a time."""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

import numpy as np

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.backbones.catalogue import BACKBONES
from aqa_pipeline.extractors.preprocessing import SIZE, resize_and_crop
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.runners import Runner
from aqa_pipeline.extractors.sampling import Segments, evenly_spaced
from aqa_pipeline.extractors.video.reader import VideoReader

Clip = TypeVar("Clip")
Item = TypeVar("Item")


def stream_features(
    reader: VideoReader, clips: Mapping[Clip, Segments], recipe: FeatureRecipe, runner: Runner
) -> Iterator[tuple[Clip, np.ndarray | AqaError]]:
    """The features of each clip's next segments, or why they cannot be decoded.

    Decoding runs ahead of the network, across clips too. A batch never spans clips, so no clip affects another.
    """
    waiting = iter(list(clips.items()))  # shared: each decoder takes the next clip when it is free
    return _interleaved([_decoder_stream(reader, waiting, recipe, runner) for _ in range(runner.decoders)])


def middle_segment(reader: VideoReader, segments: Segments, recipe: FeatureRecipe) -> np.ndarray:
    """A fair sample of a clip, whose ends may be black."""
    return next(_batches(reader, segments.frame_indices[[len(segments.times) // 2]], recipe, 1))[0]


def _interleaved(streams: list[Iterator[Item]]) -> Iterator[Item]:
    """Each stream advances in a thread of its own."""
    with ThreadPoolExecutor(len(streams)) as pool:
        pending = {pool.submit(next, stream, None): stream for stream in streams}
        while pending:
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                stream = pending.pop(future)
                if (item := future.result()) is not None:
                    pending[pool.submit(next, stream, None)] = stream
                    yield item


def _decoder_stream(
    reader: VideoReader, clips: Iterator[tuple[Clip, Segments]], recipe: FeatureRecipe, runner: Runner
) -> Iterator[tuple[Clip, np.ndarray | AqaError]]:
    under_way: deque[tuple[Clip, Future[np.ndarray] | AqaError]] = deque()

    def oldest() -> tuple[Clip, np.ndarray | AqaError]:
        clip, work = under_way.popleft()
        return clip, work if isinstance(work, AqaError) else work.result()

    for clip, batch in _batches_of_all(reader, clips, recipe, runner.batch_size):
        under_way.append((clip, batch if isinstance(batch, AqaError) else runner.submit(batch)))
        if len(under_way) > runner.batches_at_once:
            yield oldest()
    while under_way:
        yield oldest()


def _batches_of_all(
    reader: VideoReader, clips: Iterator[tuple[Clip, Segments]], recipe: FeatureRecipe, batch_size: int
) -> Iterator[tuple[Clip, np.ndarray | AqaError]]:
    for clip, segments in clips:
        try:
            for batch in _batches(reader, segments.frame_indices, recipe, batch_size):
                yield clip, batch
        except AqaError as error:
            yield clip, error


def _batches(
    reader: VideoReader, frame_indices: np.ndarray, recipe: FeatureRecipe, batch_size: int
) -> Iterator[np.ndarray]:
    """Segments as (up to batch_size, frames, 224, 224, 3) uint8."""
    indices = frame_indices[:, evenly_spaced(BACKBONES[recipe.backbone].frames_used)]
    frames = reader.frames_at(indices.ravel().tolist())
    for start in range(0, len(indices), batch_size):
        batch = np.empty((*indices[start : start + batch_size].shape, SIZE, SIZE, 3), np.uint8)
        slots = batch.reshape(-1, SIZE, SIZE, 3)
        for slot, frame in zip(slots, islice(frames, len(slots)), strict=True):
            slot[:] = resize_and_crop(frame.pixels, recipe.crop)
        yield batch
