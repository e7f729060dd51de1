"""The processor that a backbone runs on, and the precision that suits it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from aqa_pipeline.base.errors import AqaError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "int8": torch.float32}


def choose_device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device(name)
    gpus = {"cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0, "mps": torch.mps.device_count()}
    if name == "auto":
        return torch.device(next((kind for kind, count in gpus.items() if count), "cpu"))
    device = torch.device(name)
    if (device.index or 0) >= gpus[device.type]:
        raise AqaError(
            f"There is no device '{name}': PyTorch finds {gpus[device.type]} of that kind. Use --device cpu, or check "
            "the GPU's driver and that this PyTorch was built for it."
        )
    return device


def is_gpu(device: torch.device) -> bool:
    return device.type != "cpu"


def fastest_precision(device: torch.device) -> str:
    """Half precision where the processor has instructions for it."""
    if device.type == "cpu":
        return "bf16" if _cpu_has_bf16() else "fp32"
    if device.type == "cuda" and torch.cuda.get_device_capability(device) < (7, 0):
        return "fp32"
    return "fp16"


def arithmetic_dtype(device: torch.device, precision: str) -> torch.dtype:
    """What to compute in. Half precision is never emulated, which is slow: fp32 arithmetic stands in for it."""
    if device.type == "cpu":
        native = precision == "bf16" and _cpu_has_bf16()
    else:
        native = precision == "fp16" or (device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0))
    return DTYPES[precision] if native else torch.float32


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)  # MPS has no class for it


@contextmanager
def single_threaded() -> Iterator[None]:
    """PyTorch uses one thread for each operation, here and in threads that start meanwhile."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _cpu_has_bf16() -> bool:
    # oneDNN alone says yes on any AVX-512 processor, where it emulates.
    return torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
