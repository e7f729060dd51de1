"""parse-results: a project's result books become scores.csv."""

from contextlib import suppress
from pathlib import Path

from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.annotation.books.sources import BookTask
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.report import Report
from aqa_pipeline.pipeline.executors.choice import choose_executor
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME, Book, parse_pages
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.results.collecting import Collected
from aqa_pipeline.pipeline.results.placing import covers_videos
from aqa_pipeline.pipeline.results.readings import READER_VERSION, read_books
from aqa_pipeline.pipeline.stage import Stage


def parse_results(
    manifest: PathLike = MANIFEST_NAME,
    *,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Read the manifest's result books into scores.csv."""
    project = Project.open(manifest, choose_executor(workers, executor, address))
    report = PARSE_RESULTS.run(project)
    report.next_step = project.command("align-scores")
    return report


def corrections_csv(project: Project) -> Path:
    return project.output / "score_corrections.csv"


def _inputs(project: Project) -> object:
    competitions = [
        [
            competition.model_dump(exclude={"videos"}),
            [project.digest(project.path(book.path)) for book in competition.results],
            [video.video_id for video in competition.videos if any(map(covers_videos, competition.results))],
        ]
        for competition in project.manifest.competitions
    ]
    return [READER_VERSION, competitions, project.digest(corrections_csv(project))]


def _work(project: Project) -> Report:
    def task_for(book: Book) -> BookTask:
        return BookTask(project.path(book.path), tuple(parse_pages(book.pages)) if book.pages else ())

    competitions = project.manifest.competitions
    tasks = [task_for(book) for competition in competitions for book in competition.results]
    readings = read_books(tasks, project.executor, project)
    collected = Collected({competition.id for competition in competitions}, _scores_so_far(project))
    for competition in competitions:
        collected.add(competition, [readings[task_for(book)] for book in competition.results])
    return collected.write(project.scores_csv, corrections_csv(project))


def _scores_so_far(project: Project) -> list[Printed]:
    with suppress(AqaError):  # it is about to be written anew
        return [Printed(**vars(score)) for score in project.scores()]
    return []


PARSE_RESULTS = Stage("parse-results", 1, lambda project: [], _inputs, lambda project: [project.scores_csv], _work)
