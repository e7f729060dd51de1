"""The training loop, its device and its checkpoints. Each epoch has its own seed, so a resumed run ends the same."""

import json
import logging
import math
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import write_bytes
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.models.clips import Batch, Batcher
from aqa_pipeline.models.settings import NetworkSettings

Tensors = dict[str, Tensor]

_log = logging.getLogger(__name__)
_OUTPUTS = ["score", "d", "e", "sigma"]
_WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time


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


@dataclass
class History:
    curves: list[dict[str, float]] = field(default_factory=list)  # a row for each epoch of each network
    chosen_epochs: list[int] = field(default_factory=list)  # by network, from 1
    steps: int = 0  # of the network in training


def write_tensors(path: Path, tensors: Tensors, metadata: dict[str, str] | None = None) -> None:
    # Written by Python, a full disk is an OSError like any other.
    write_bytes(path, save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, metadata))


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


class Task(Protocol):
    """What one network is trained on. Rows are those of the clips' table."""

    rows: np.ndarray
    validation_rows: np.ndarray
    validation_measure: str
    warnings: list[str]

    def prepare(self, network: Any, batcher: Batcher) -> nn.Module:
        """A new network, with whatever it must know of the training clips beforehand."""

    def epoch(self, random: np.random.Generator) -> Sequence[np.ndarray]:
        """The rows of each batch."""

    def loss(self, network: Any, batch: Batch) -> Tensor: ...

    def validate(self, scores: np.ndarray) -> float:
        """How far off the scores of `validation_rows` are."""


@torch.no_grad()
def network_outputs(
    networks: Iterable[nn.Module], batcher: Batcher, rows: np.ndarray, advance: Callable[[float], None] = lambda _: None
) -> pd.DataFrame:
    """By row, the networks' mean score, d, e and sigma; NaN for what they do not give."""
    values = np.full((len(batcher.clips), len(_OUTPUTS)), np.nan)
    for batch in batcher.in_order_of_length(rows):
        outputs = [network.eval()(batch) for network in networks]
        for column, name in enumerate(_OUTPUTS):
            if name in outputs[0]:
                values[batch.rows, column] = torch.stack([each[name] for each in outputs]).mean(0).cpu().numpy()
        advance(len(batch.rows))
    return pd.DataFrame(values[rows], rows, _OUTPUTS)


class DivergedError(AqaError):
    """The loss stopped being a number."""


def learning_rate(settings: NetworkSettings, epochs_done: float) -> float:
    """A linear warm-up, then a cosine down to the final rate."""
    warmup, final = (
        min(settings.warmup_epochs, settings.epochs - 1),
        min(settings.final_learning_rate, settings.learning_rate),
    )
    if epochs_done < warmup:
        return settings.learning_rate * epochs_done / warmup
    cosine = math.cos(math.pi * (epochs_done - warmup) / (settings.epochs - warmup))
    return final + (settings.learning_rate - final) * (1 + cosine) / 2


@dataclass
class Trainer:
    """One network in training."""

    new_network: Callable[[], nn.Module]
    task: Task
    batcher: Batcher
    settings: NetworkSettings
    member: int = 0

    def __post_init__(self) -> None:
        self._seed(0)
        self.network = self.task.prepare(self.new_network(), self.batcher).to(self.batcher.device)
        self.averaged = deepcopy(self.network) if self.settings.weight_average else self.network
        self.optimiser = torch.optim.AdamW(
            self.network.parameters(), weight_decay=self.settings.weight_decay, fused=True
        )
        self._parameters = list(self.averaged.parameters()), list(self.network.parameters())
        self.steps = 0
        self._mirrors = self.batcher.clips.has_mirrored(self.task.rows)
        self._half = training_precision(self.batcher.device, self.settings.mixed_precision) == "bf16"

    def run_epoch(self, epoch: int, advance: Callable[[float], None]) -> dict[str, float]:
        """Train epoch number `epoch`, from 1, and give its row of the curves."""
        random = self._seed(epoch)
        batches, losses, rate = self.task.epoch(random), [], 0.0
        for number, rows in enumerate(batches):
            rate = learning_rate(self.settings, epoch - 1 + (number + 0.5) / len(batches))
            losses.append(self.step(rows, rate, random))
            advance(1 / len(batches))
        row = {"network": self.member + 1, "epoch": epoch, "learning_rate": rate}
        row["loss"] = torch.stack(losses).mean().item() if losses else 0.0
        # Validation reads whole clips, which can take longer than an epoch of crops.
        due = self.settings.keep_best_epoch or epoch % 10 == 0 or epoch == self.settings.epochs
        if due and len(self.task.validation_rows):
            scores = network_outputs([self.averaged], self.batcher, self.task.validation_rows)["score"]
            row[f"val_{self.task.validation_measure}"] = self.task.validate(scores.to_numpy())
        if not all(map(math.isfinite, row.values())):
            raise DivergedError(
                f"The loss stopped being a number in epoch {epoch}. Lower the learning_rate, or try "
                "--set standardise=true --set gradient_clip=1, with --overwrite."
            )
        return row

    def step(self, rows: np.ndarray, rate: float, random: np.random.Generator) -> Tensor:
        settings = self.settings
        crop = settings.crop_segments
        steps = self.batcher.crops(rows, crop, settings.scatter_crops, random) if crop else None
        batch = self.batcher.batch(rows, steps, random.random(len(rows)) < 0.5 if self._mirrors else None)
        if settings.feature_noise:
            batch = replace(
                batch, features=torch.randn_like(batch.features).mul_(settings.feature_noise).add_(batch.features)
            )
        with torch.autocast(self.batcher.device.type, torch.bfloat16, enabled=self._half):
            loss = self.task.loss(self.network.train(), batch)
        self.optimiser.zero_grad()
        loss.backward()
        if settings.gradient_clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), settings.gradient_clip, foreach=True)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.step()
        self.steps += 1
        if settings.weight_average:
            decay = min(settings.weight_average, self.steps / (self.steps + 9))  # forget the random start soon
            get_ema_multi_avg_fn(decay)(*self._parameters, self.steps)
        return loss.detach()

    def state(self) -> dict[str, Tensors]:
        averaged = {"averaged": self.averaged.state_dict()} if self.settings.weight_average else {}
        return {"latest": self.network.state_dict(), "optimiser": optimiser_tensors(self.optimiser), **averaged}

    def restore(self, tensors: Tensors, steps: int) -> None:
        self.network.load_state_dict(under("latest.", tensors))
        if self.settings.weight_average:
            self.averaged.load_state_dict(under("averaged.", tensors))
        restore_optimiser(self.optimiser, under("optimiser.", tensors))
        self.steps = steps

    def _seed(self, epoch: int) -> np.random.Generator:
        random = np.random.default_rng([self.settings.seed, self.member, epoch])
        torch.manual_seed(int(random.integers(2**32)))
        return random


def train_networks(
    networks: nn.ModuleList, trainers: Callable[[int], Trainer], settings: NetworkSettings, checkpoint: Checkpoint
) -> History:
    """Leave in `networks` the weights of each one's best epoch on validation, or else its last."""
    history, saved = checkpoint.load()
    if saved:
        networks.load_state_dict(under("chosen.", saved))
    with progress_bar("Training", len(networks) * settings.epochs - len(history.curves)) as advance:
        for member in range(len(history.curves) // settings.epochs, len(networks)):
            trainer = trainers(member)
            measure = f"val_{trainer.task.validation_measure}"
            if done := len(history.curves) - member * settings.epochs:
                trainer.restore(saved, history.steps)
            for epoch in range(done + 1, settings.epochs + 1):
                history.curves.append(trainer.run_epoch(epoch, advance))
                _log.info(", ".join(f"{key} {value:.4g}" for key, value in history.curves[-1].items()))
                errors = [row.get(measure, 0) for row in history.curves[-epoch:]]
                if errors[-1] <= min(errors) or not settings.keep_best_epoch:
                    networks[member].load_state_dict(trainer.averaged.state_dict())
                    history.chosen_epochs[member:] = [epoch]
                history.steps = trainer.steps
                checkpoint.save_if_due(history, {"chosen": networks.state_dict(), **trainer.state()})
    return history
