"""The executor that a command's options name."""

from collections.abc import Callable, Iterator, Sequence

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.pipeline.executors.contract import Executor, Result, Task, TaskFailed


class _InProcess:
    def run(
        self, work: Callable[[Task], Iterator[Result]], tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result | TaskFailed]]:
        for task in tasks:
            try:
                for result in work(task):
                    yield task, result
            except AqaError as error:
                yield task, TaskFailed(str(error))


def choose_executor(workers: int | None = None, executor: str = "local", address: str | None = None) -> Executor:
    return _InProcess()
