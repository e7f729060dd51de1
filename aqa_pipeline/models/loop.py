"""The training loop of both models. Each epoch has its own seed, so a resumed run equals an unbroken one."""

import json
import math
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import atomic_path
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.models.clips import Batch, Batcher
from aqa_pipeline.models.hardware import training_precision
from aqa_pipeline.models.scorer import network_outputs
from aqa_pipeline.models.settings import TrainingSettings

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


class Task(Protocol):
    """What differs between the models. Rows are those of the clips' table."""

    rows: np.ndarray
    validation_rows: np.ndarray
    validation_measure: str
    apparatus: list[str]
    warnings: list[str]

    def new_network(self) -> nn.Module: ...

    def epoch(self, random: np.random.Generator) -> Sequence[np.ndarray]:
        """The rows of each batch."""

    def loss(self, network: Any, batch: Batch) -> Tensor: ...

    def validate(self, scores: np.ndarray) -> float:
        """How far off the scores of `validation_rows` are."""

    def regression_targets(self, splits: Sequence[str]) -> pd.DataFrame:
        """By row, what a closed-form fit to these splits should predict."""


class DivergedError(AqaError):
    """The loss stopped being a number."""


def learning_rate(settings: TrainingSettings, epochs_done: float) -> float:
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

    task: Task
    batcher: Batcher
    settings: TrainingSettings
    member: int = 0

    def __post_init__(self) -> None:
        self._seed(0)
        self.network = self.task.new_network().to(self.batcher.device)
        self.averaged = deepcopy(self.network) if self.settings.weight_average else self.network
        self.optimiser = torch.optim.AdamW(
            self.network.parameters(), weight_decay=self.settings.weight_decay, fused=True
        )
        self.steps = 0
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
        if len(self.task.validation_rows):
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
        if settings.crop_segments:
            batch = self.batcher.cropped(rows, settings.crop_segments, settings.scatter_crops, random)
        else:
            batch = self.batcher.whole(rows)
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
            for average, latest in zip(self.averaged.parameters(), self.network.parameters(), strict=True):
                average.detach().lerp_(latest.detach(), 1 - decay)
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
    networks: nn.ModuleList, task: Task, batcher: Batcher, settings: TrainingSettings, checkpoint: Checkpoint
) -> History:
    """Leave in `networks` the weights of each one's best epoch on validation, or with no validation its last."""
    history, saved = checkpoint.load()
    if saved:
        networks.load_state_dict(under("chosen.", saved))
    measure = f"val_{task.validation_measure}"
    with progress_bar("Training", settings.ensemble * settings.epochs - len(history.curves)) as advance:
        for member in range(len(history.curves) // settings.epochs, settings.ensemble):
            trainer = Trainer(task, batcher, settings, member)
            if done := len(history.curves) - member * settings.epochs:
                trainer.restore(saved, history.steps)
            for epoch in range(done + 1, settings.epochs + 1):
                history.curves.append(trainer.run_epoch(epoch, advance))
                errors = [row.get(measure, 0) for row in history.curves[-epoch:]]
                if errors[-1] <= min(errors):
                    networks[member].load_state_dict(trainer.averaged.state_dict())
                    history.chosen_epochs[member:] = [epoch]
                history.steps = trainer.steps
                checkpoint.save_if_due(history, {"chosen": networks.state_dict(), **trainer.state()})
    return history
