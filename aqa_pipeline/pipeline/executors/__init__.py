"""Where heavy work runs: in this process, in local workers, or on a Ray cluster."""

from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.pipeline.executors.contract import Executor
from aqa_pipeline.pipeline.executors.local import InProcess, LocalProcesses
from aqa_pipeline.pipeline.executors.ray import RayCluster


def choose_executor(workers: int | None = None, executor: str = "local", address: str | None = None) -> Executor:
    if workers is not None and workers < 0:
        raise AqaError(f"workers is {workers}; give 0 (this process alone) or more.")
    if executor == "ray":
        return RayCluster(workers, address)
    if executor != "local":
        raise AqaError(f"There is no executor '{executor}'. {suggest(executor, ['local', 'ray'])}")
    if address:
        raise AqaError("--address names a Ray cluster. Add --executor ray.")
    return InProcess() if workers == 0 else LocalProcesses(workers)
