"""Reading many books through an executor, each at most once."""

from collections.abc import Sequence
from pathlib import Path

from aqa_pipeline.annotation.books.reading import Reading
from aqa_pipeline.annotation.books.sources import BookTask, read_book
from aqa_pipeline.base.files import read_json, value_sha256, write_bytes
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.pipeline.executors.contract import Executor, TaskFailed
from aqa_pipeline.pipeline.project import Project

READER_VERSION = 4  # raise it when a book would be read differently

Readings = dict[BookTask, Reading | TaskFailed]


def read_books(tasks: Sequence[BookTask], executor: Executor, project: Project | None = None) -> Readings:
    """With a project, each reading is kept in its cache under the book's contents."""
    tasks = list(dict.fromkeys(tasks))
    files = {task: _cache_file(project, task) for task in tasks} if project else {}
    readings: Readings = {
        task: Reading.model_validate(read_json(file)) for task, file in files.items() if file.is_file()
    }
    done = {task: 0.0 for task in tasks if task not in readings}
    if not done:
        return readings
    with progress_bar("Reading result books", len(done)) as advance:
        for task, result in executor.run(read_book, list(done)):
            share = result if isinstance(result, float) else 1.0
            advance(share - done[task])
            done[task] = share
            if not isinstance(result, float):
                readings[task] = result
            if isinstance(result, Reading) and project:
                write_bytes(files[task], result.model_dump_json(exclude_defaults=True).encode())
    return readings


def _cache_file(project: Project, task: BookTask) -> Path:
    key = [READER_VERSION, project.digest(task.path), task.path.suffix, [[s.start, s.stop] for s in task.pages]]
    return project.cache / "books" / f"{value_sha256(key)}.json"
