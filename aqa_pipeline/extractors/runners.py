"""Running a network in the background, so that the caller decodes the next frames meanwhile."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from aqa_pipeline.base.cores import usable_cores
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.backbones.catalogue import Network
from aqa_pipeline.extractors.devices import single_threaded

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
