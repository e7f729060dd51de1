"""The state from which a killed training goes on."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import atomic_path

Tensors = dict[str, Tensor]

_WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time


@dataclass
class History:
    curves: list[dict[str, float]] = field(default_factory=list)  # a row for each epoch of each network
    chosen_epochs: list[int] = field(default_factory=list)  # by network, from 1
    steps: int = 0  # of the network in training


def write_tensors(path: Path, tensors: Tensors, metadata: dict[str, str] | None = None) -> None:
    with atomic_path(path) as scratch:
        save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, scratch, metadata)
        scratch.chmod(path.parent.stat().st_mode & 0o666)  # safetensors makes its files private


def read_tensors(path: Path, remedy: str) -> tuple[Tensors, dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name).clone() for name in list(file.keys())}, file.metadata()
    except (SafetensorError, OSError) as error:
        raise AqaError(f"{path}: it cannot be read ({error}). {remedy}") from error


def under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> Tensors:
    state = optimiser.state_dict()["state"]
    return {f"{number}.{key}": tensor for number, values in state.items() for key, tensor in values.items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Tensors) -> None:
    numbers = {int(name.partition(".")[0]) for name in tensors}
    state = {number: under(f"{number}.", tensors) for number in numbers}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


class Checkpoint:
    """With no path, it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._due = path, 0.0

    def load(self) -> tuple[History, Tensors]:
        if self._path is None or not self._path.exists():
            return History(), {}
        tensors, metadata = read_tensors(self._path, "Delete it to train from the start.")
        return History(**json.loads(metadata["history"])), tensors

    def save_if_due(self, history: History, groups: dict[str, Tensors]) -> None:
        if self._path is not None and (start := time.monotonic()) >= self._due:
            tensors = {f"{group}.{name}": tensor for group, named in groups.items() for name, tensor in named.items()}
            write_tensors(self._path, tensors, {"history": json.dumps(asdict(history))})
            self._due = start + _WORK_PER_SAVE * (time.monotonic() - start)
