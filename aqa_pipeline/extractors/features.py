"""From a video's clips to their features, as a stream: only a few segments are in memory at a time."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from aqa_pipeline.base.cores import usable_cores
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.backbones.catalogue import BACKBONES, Network
from aqa_pipeline.extractors.devices import single_threaded
from aqa_pipeline.extractors.preprocessing import SIZE, resize_and_crop
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.sampling import Segments, evenly_spaced
from aqa_pipeline.extractors.video.reader import VideoReader

# On a CPU. More would take a process past 2 GB; further cores are for further workers.
_MOST_CORES = 16
_MOST_SEGMENTS_AT_ONCE = 6  # each keeps up to four cores busy
_GPU_BATCH = 4


@dataclass(frozen=True)
class Runner:
    submit: Callable[[np.ndarray], "Future[np.ndarray]"]  # from a batch of segments to their features
    batch_size: int
    batches_at_once: int
    decoders: int  # how many clips must be decoded at once to keep the network busy


@contextmanager
def running(network: Network, device: torch.device) -> Iterator[Runner]:
    with single_threaded(), _on_cpu(network) if device.type == "cpu" else _on_gpu(network, device) as runner:
        yield runner


@contextmanager
def _on_cpu(network: Network) -> Iterator[Runner]:
    """Each core takes whole chunks of a layer, single-threaded.

    So data stays in one core's cache, no core spins while another decodes, and the features do not depend on the
    number of cores. With several segments under way, a core always finds a chunk.
    """
    cores = min(usable_cores(), _MOST_CORES)
    at_once = min(cores, _MOST_SEGMENTS_AT_ONCE)
    with _pool(cores) as chunks, _pool(at_once) as segments:

        def features(batch: np.ndarray) -> np.ndarray:
            return network(torch.from_numpy(batch), chunks.map).numpy()

        yield Runner(
            lambda batch: segments.submit(features, batch), 1, at_once, decoders=1 if cores < _MOST_CORES else 2
        )


@contextmanager
def _on_gpu(network: Network, device: torch.device) -> Iterator[Runner]:
    # TF32 would make fp32 inexact, and cuDNN's attention would first build a plan for each shape of window.
    attention = sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), attention, _pool(1) as pool:
        features = ShrinkingBatches(network, device)
        yield Runner(
            lambda batch: pool.submit(features, batch), _GPU_BATCH, 1, decoders=min(-(-usable_cores() // 2), 8)
        )


@contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


class ShrinkingBatches:
    """A batch's features from a GPU, in parts that are halved whenever its memory runs out."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self._network, self._device = network, device
        self.batch_size = _GPU_BATCH

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        segments = torch.from_numpy(batch)
        if self._device.type == "cuda":
            segments = segments.pin_memory()
        while True:
            try:
                parts = segments.split(self.batch_size)
                features = [self._network(part.to(self._device, non_blocking=part.is_pinned())) for part in parts]
                return torch.cat(features).cpu().numpy()
            except RuntimeError as error:
                if "out of memory" not in str(error):  # MPS has no class for it
                    raise
                if len(parts[0]) == 1:
                    raise AqaError(
                        f"{self._device} has too little free memory for one segment. Free some, or use --device cpu."
                    ) from error
                self.batch_size = len(parts[0]) // 2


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
