"""The executor for a Ray cluster."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from aqa_pipeline.base.errors import AqaError, import_extra
from aqa_pipeline.pipeline.executors.contract import Result, Task, TaskFailed, logged
from aqa_pipeline.pipeline.executors.local import Worker, stall_seconds

_TRIES_AFTER_LOST_NODE = 3


@dataclass(frozen=True)
class RayCluster:
    workers: int | None  # None: one per GPU, or else one per node
    address: str | None  # None: start Ray on this machine

    def run(
        self, work: Callable[[Task], Iterator[Result]], tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result | TaskFailed]]:
        if not tasks:
            return
        with _connected(self.address) as ray:
            workers, resources = share_cluster(
                self.workers, [node["Resources"] for node in ray.nodes() if node["Alive"]]
            )
            # Ray's own retry would skip as many results as had arrived, though a rerun may give them in another order.
            remote = ray.remote(max_retries=0, max_calls=0, **resources)(_run_on_node)
            waiting = deque((task, _TRIES_AFTER_LOST_NODE) for task in tasks)
            running: dict[Any, tuple[Task, int]] = {}
            while waiting or running:
                while waiting and len(running) < workers:
                    task, tries_left = waiting.popleft()
                    running[remote.remote(work, task, stall_seconds())] = task, tries_left
                (stream,), _ = ray.wait(list(running))
                task, tries_left = running[stream]
                try:
                    result = ray.get(next(stream))
                except StopIteration:
                    del running[stream]
                except ray.exceptions.RayError as error:
                    del running[stream]
                    if tries_left:
                        waiting.append((task, tries_left - 1))
                    else:
                        yield task, TaskFailed(f"Ray could not run it: {str(error).splitlines()[-1]}")
                else:
                    yield task, logged(result)


def share_cluster(workers: int | None, nodes: Sequence[dict[str, float]]) -> tuple[int, dict[str, float]]:
    """How many tasks run at once, and what each reserves so that it fits any node."""
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    useful = [node for node in nodes if node.get("GPU" if gpus else "CPU")] or [{"CPU": 1}]
    workers = workers or gpus or len(useful)
    per_node = -(-workers // len(useful))
    cores = max(1, int(min(node.get("CPU", 1) for node in useful)) // per_node)
    return workers, {"num_cpus": cores, "num_gpus": 1 / -(-workers // gpus) if gpus else 0}


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray on loopback
    ray = import_extra("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    # With the dashboard and statistics off, Ray's API server still asks cloud metadata addresses where it is.
    node: Any = import_module("ray._private.node").Node
    start_api_server, node.start_api_server = node.start_api_server, lambda *args, **kwargs: None
    try:
        ray.init(address or "local", include_dashboard=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise AqaError(f"Cannot join the Ray cluster at {address}: {error} Check `ray status`.") from error
    finally:
        node.start_api_server = start_api_server
    try:
        yield ray
    finally:
        ray.shutdown()


def _run_on_node(
    work: Callable[[Task], Iterator[Result]], task: Task, patience_seconds: float
) -> Iterator[Result | TaskFailed]:
    yield from _node_worker(os.environ.get("CUDA_VISIBLE_DEVICES")).run(work, task, patience_seconds)


@cache
def _node_worker(gpu: str | None) -> Worker:
    """Ray would try a crashing task again and never notice a hanging one; our own worker handles both."""
    return Worker({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu})
