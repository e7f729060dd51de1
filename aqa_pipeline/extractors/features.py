"""From clips to their features, as a stream: decoders run ahead of the network, and few segments are in memory."""

import logging
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from aqa_pipeline.base.cores import usable_cores
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.backbones import Network
from aqa_pipeline.extractors.devices import is_out_of_memory, single_threaded
from aqa_pipeline.extractors.preprocessing import Cropper
from aqa_pipeline.extractors.video.decoders import DecodeOptions
from aqa_pipeline.extractors.video.reader import VideoReader

Item = TypeVar("Item")

# On a CPU. More would take a process past 2 GB; further cores are for further workers.
_MOST_CORES = 16
_MOST_SEGMENTS_AT_ONCE = 6  # each keeps up to four cores busy
_GPU_BATCHES = {"cuda": 16, "mps": 4}  # a Mac swaps before it runs out of memory
_MOST_GPU_DECODERS = 32
_LEAST_PIECE_FRAMES = 256  # each piece of a clip opens the file again, and decodes up to a segment in vain

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runner:
    """A network that runs in the background, and what it takes to keep it busy."""

    submit: Callable[[Sequence[Tensor]], "Future[np.ndarray]"]  # from a batch of segments to their features
    batch_size: int
    batches_at_once: int
    decoders: int
    threads_each: int = 0  # of a decoder; 0: one for each core


@dataclass(frozen=True)
class Footage:
    """Some segments of one video."""

    reader: VideoReader
    frame_indices: np.ndarray  # (segments, frames that the network takes)
    views: dict[Hashable, bool]  # the clips that want them, and for each whether mirrored
    deinterlace_and_tone_map: bool = True
    first: int = 0  # the first segment's number in its clips


class Row(NamedTuple):
    clip: Hashable
    number: int
    outcome: np.ndarray | AqaError  # that segment's features, or why the clip cannot be decoded


def stream_features(footage: Iterable[Footage], cropper: Cropper, runner: Runner) -> Iterator[Row]:
    """Every segment's features, in any order. Batches are filled across clips and videos.

    With several decoders, each takes the next clip, or piece of a long one, when it is free.
    """
    waiting = iter([piece for each in footage for piece in (_pieces(each) if runner.decoders > 1 else [each])])
    batch: list[tuple[Hashable, int, Tensor]] = []
    under_way: deque[tuple[list[tuple[Hashable, int]], Future[np.ndarray]]] = deque()

    def submit() -> None:
        under_way.append(([entry[:2] for entry in batch], runner.submit([entry[2] for entry in batch])))
        batch.clear()

    def finished(left: int) -> Iterator[Row]:
        while len(under_way) > left:
            places, features = under_way.popleft()
            yield from (Row(*place, row) for place, row in zip(places, features.result(), strict=True))

    decoders = [_decode(waiting, cropper, runner.threads_each) for _ in range(runner.decoders)]
    for piece, number, segment in _interleaved(decoders):
        for clip, mirrored in piece.views.items():
            if isinstance(segment, AqaError):
                yield Row(clip, number, segment)
                continue
            batch.append((clip, number, segment.flip(2) if mirrored else segment))
            if len(batch) == runner.batch_size:
                submit()
                yield from finished(runner.batches_at_once)
    if batch:
        submit()
    yield from finished(0)


def segments_of(footage: Footage, cropper: Cropper, threads: int = 0) -> Iterator[Tensor]:
    """Each as (frames, size, size, 3) uint8. A frame that several segments share is decoded and cropped once."""
    reader, wanted = footage.reader, np.unique(footage.frame_indices).tolist()
    options = DecodeOptions(None, footage.deinterlace_and_tone_map, cropper.takes_planes, threads)
    transfer = reader.hdr_transfer if footage.deinterlace_and_tone_map else None
    with closing(reader.pictures_at(wanted, options)) as pictures:
        held: dict[int, Tensor] = {}
        done = 0
        for indices in footage.frame_indices.tolist():
            due = wanted[done : np.searchsorted(wanted, indices[-1], side="right")]
            done += len(due)
            frames = cropper((picture for _, picture in islice(pictures, len(due))), transfer)
            held = {index: held[index] for index in held if index >= indices[0]} | dict(zip(due, frames, strict=True))
            yield _stacked([held[index] for index in indices])


def _stacked(frames: list[Tensor]) -> Tensor:
    """On the frames' device, if all are there and it has room."""
    try:
        if len({frame.device for frame in frames}) == 1:
            return torch.stack(frames)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
    return torch.stack([frame.cpu() for frame in frames])


def _pieces(footage: Footage) -> list[Footage]:
    """A long clip is cut before segments that come just after a keyframe, from where decoding can start."""
    starts, cuts = footage.frame_indices[:, 0].tolist(), [0]
    keyframes = [footage.reader.keyframe_before(start) for start in starts]
    for number in range(1, len(starts)):
        if keyframes[number] > keyframes[number - 1] and starts[number] - starts[cuts[-1]] >= _LEAST_PIECE_FRAMES:
            cuts.append(number)
    return [
        replace(footage, frame_indices=footage.frame_indices[start:end], first=footage.first + start)
        for start, end in pairwise([*cuts, len(starts)])
    ]


def _decode(
    waiting: Iterator[Footage], cropper: Cropper, threads: int
) -> Iterator[tuple[Footage, int, Tensor | AqaError]]:
    for piece in waiting:
        try:
            for number, segment in enumerate(segments_of(piece, cropper, threads), piece.first):
                yield piece, number, segment
        except AqaError as error:
            yield piece, piece.first, error
        except Exception as error:  # whatever one file provokes in a library must not stop the rest
            _log.info("%s could not be decoded", piece.reader.path, exc_info=True)
            yield piece, piece.first, AqaError(f"{piece.reader.path}: {type(error).__name__}: {error}")


def _interleaved(streams: list[Iterator[Item]]) -> Iterator[Item]:
    """Each stream advances in a thread of its own."""
    with _pool(len(streams)) as pool:
        pending = {pool.submit(next, stream, None): stream for stream in streams}
        while pending:
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                stream = pending.pop(future)
                if (item := future.result()) is not None:
                    pending[pool.submit(next, stream, None)] = stream
                    yield item


@contextmanager
def on_cpu(network: Network) -> Iterator[Runner]:
    """Each core takes whole chunks of a layer, single-threaded.

    So data stays in one core's cache, no core spins while another decodes, and the features do not depend on the
    number of cores. With several segments under way, a core always finds a chunk.
    """
    cores = min(usable_cores(), _MOST_CORES)
    at_once = min(cores, _MOST_SEGMENTS_AT_ONCE)
    with single_threaded(), _pool(cores) as chunks, _pool(at_once) as segments:

        def features(batch: Sequence[Tensor]) -> np.ndarray:
            return network(torch.stack(list(batch)), chunks.map).numpy()

        yield Runner(lambda batch: segments.submit(features, batch), 1, at_once, 1 if cores < _MOST_CORES else 2)


@contextmanager
def on_gpu(network: Network, device: torch.device) -> Iterator[Runner]:
    """Every core decodes, and the next batch is ready when the last one ends."""
    # TF32 would make fp32 inexact, and cuDNN's attention would first build a plan for each shape of window.
    attention = sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])
    with single_threaded(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False), attention, _pool(1) as pool:
        features = ShrinkingBatches(network, device, _GPU_BATCHES.get(device.type, 4))
        decoders = min(usable_cores(), _MOST_GPU_DECODERS)
        yield Runner(lambda batch: pool.submit(features, batch), features.batch_size, 2, decoders, threads_each=2)


@contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


class ShrinkingBatches:
    """A batch's features from a GPU, in parts that are halved whenever its memory runs out."""

    def __init__(self, network: Network, device: torch.device, batch_size: int) -> None:
        self._network, self._device = network, device
        self.batch_size = batch_size

    def __call__(self, batch: Sequence[Tensor]) -> np.ndarray:
        while True:
            size = min(self.batch_size, len(batch))
            try:
                parts = (batch[start : start + size] for start in range(0, len(batch), size))
                features = [self._network(torch.stack([self._sent(segment) for segment in part])) for part in parts]
                return torch.cat(features).cpu().numpy()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if size == 1:
                    raise AqaError(
                        f"{self._device} has too little free memory for one segment. Free some, or use --device cpu."
                    ) from error
                self.batch_size = size // 2
                _log.info("%s ran out of memory; batches now have %d segments", self._device, self.batch_size)

    def _sent(self, segment: Tensor) -> Tensor:
        if segment.is_cpu and self._device.type == "cuda":
            return segment.pin_memory().to(self._device, non_blocking=True)
        return segment.to(self._device)
