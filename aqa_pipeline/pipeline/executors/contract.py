"""What a stage may expect of any executor."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from traceback import format_exc
from typing import Protocol, TypeVar

from aqa_pipeline.base.errors import AqaError

_log = logging.getLogger(__name__)
Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class TaskFailed:
    """Takes the place of a task's remaining results when it raised, crashed or hung."""

    reason: str
    traceback: str = field(default="", compare=False)


class Executor(Protocol):
    def run(
        self, work: Callable[[Task], Iterator[Result]], tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result | TaskFailed]]:
        """Stream what `work` yields for each task, in order within a task and in any order between tasks.

        `work` is a module-level generator that runs in another process, perhaps on another machine, so
        tasks and results must pickle, paths must be absolute, and only the caller writes outputs. A worker
        lives through many tasks: `functools.cache` keeps a model loaded. Each yield is a sign of life, and a
        task that stays silent for long is taken to hang. A task may be run twice, so results may repeat.
        """
        ...


def logged(result: Result) -> Result:
    """For the driver to call on each result, since its log is the one that the user sees."""
    if isinstance(result, TaskFailed):
        _log.info("A task failed: %s\n%s", result.reason, result.traceback)
    return result


def guarded(work: Callable[[Task], Iterator[Result]], task: Task) -> Iterator[Result | TaskFailed]:
    """A task's results, ending in its failure if it raises."""
    try:
        yield from work(task)
    except AqaError as error:
        yield TaskFailed(str(error), format_exc())
    except Exception as error:  # whatever one file provokes in a library must not stop the rest
        yield TaskFailed(f"{type(error).__name__}: {error}", format_exc())
