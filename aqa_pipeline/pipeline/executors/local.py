"""Executors for one machine."""

import os
import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Queue
from threading import Thread
from typing import Any

from aqa_pipeline.base.cores import machine_cores
from aqa_pipeline.pipeline.executors.contract import Result, Task, TaskFailed, guarded
from aqa_pipeline.pipeline.executors.worker import Worker, stall_seconds


class InProcess:
    """No worker at all, for debuggers and profilers. A crash or a hang is the caller's."""

    def run(
        self, work: Callable[[Task], Iterator[Result]], tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result | TaskFailed]]:
        return ((task, result) for task in tasks for result in guarded(work, task))


@dataclass(frozen=True)
class LocalProcesses:
    workers: int | None  # None: one, or one per GPU

    def run(
        self, work: Callable[[Task], Iterator[Result]], tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result | TaskFailed]]:
        if not tasks:
            return
        gpus = visible_gpus()
        count = min(self.workers or len(gpus) or 1, len(tasks))
        workers = [Worker(environment) for environment in share_machine(count, gpus)]
        waiting = deque(tasks)
        results: Queue[Any] = Queue()

        def drive(worker: Worker) -> None:
            try:
                with suppress(IndexError):  # no task is left
                    while True:
                        task = waiting.popleft()
                        for result in worker.run(work, task, stall_seconds()):
                            results.put((task, result))
                worker.stop()
                results.put(None)
            except Exception as error:
                results.put(error)

        for worker in workers:
            Thread(target=drive, args=(worker,), daemon=True).start()
        try:
            for _ in workers:
                for item in iter(results.get, None):
                    if isinstance(item, Exception):
                        raise item
                    yield item
        finally:
            waiting.clear()
            for worker in workers:
                worker.stop()


def visible_gpus() -> list[str]:
    """The NVIDIA GPUs that this process may use, found without loading torch."""
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in named.split(",") if gpu.strip() not in {"", "-1"}]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return listing.stdout.split() if listing.returncode == 0 else []


def share_machine(workers: int, gpus: Sequence[str]) -> list[dict[str, str]]:
    """Each worker's environment: its share of the cores, and its GPU."""
    if workers == 1:
        return [{}]
    threads = {"OMP_NUM_THREADS": str(max(1, machine_cores() // workers))}
    return [threads | ({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else {}) for index in range(workers)]
