"""The device that a model runs on, its precision, and repeatable arithmetic."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from aqa_pipeline.base.errors import AqaError


def training_device(name: str | None) -> torch.device:
    wanted, gpus = (name or "auto").lower(), torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", wanted):
        raise AqaError(f"'{wanted:.40}' is not a device for the models. Use one of: auto, cpu, cuda, cuda:N.")
    device = torch.device(("cuda" if gpus else "cpu") if wanted == "auto" else wanted)
    if device.type == "cuda" and (device.index or 0) >= gpus:
        raise AqaError(f"There is no device '{wanted}': PyTorch finds {gpus} GPUs. Use --device cpu.")
    return device


def training_precision(device: torch.device, mixed: bool) -> str:
    """bf16 needs no loss scaling, but a GPU that has it."""
    return "bf16" if mixed and device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8 else "fp32"


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Deterministic kernels within; the caller's choice of kernels and its random state come back after."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    before = torch.get_deterministic_debug_mode()
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.set_deterministic_debug_mode("error")
        try:
            yield
        finally:
            torch.set_deterministic_debug_mode(before)
