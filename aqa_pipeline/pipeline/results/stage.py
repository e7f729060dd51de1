"""parse-results: a project's result books become scores.csv."""

from aqa_pipeline.annotation.books.reading import Reading
from aqa_pipeline.annotation.books.sources import BookTask
from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.records import Score, nearest_round
from aqa_pipeline.base.report import Reject, Report
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.executors.choice import choose_executor
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.results.readings import read_books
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


def _inputs(project: Project) -> object:
    return [
        [
            competition.model_dump(exclude={"videos"}),
            [project.digest(project.path(b.path)) for b in competition.results],
        ]
        for competition in project.manifest.competitions
    ]


def _work(project: Project) -> Report:
    books = [(c, b, BookTask(project.path(b.path))) for c in project.manifest.competitions for b in c.results]
    readings = read_books([task for *_, task in books], project.executor, project)
    scores, rejects = [], []
    for competition, book, task in books:
        reading = readings[task]
        if not isinstance(reading, Reading):
            rejects.append(Reject(source=book.path, reason=reading.reason, failed=True))
            continue
        for row in reading.rows:
            place = {
                "competition": competition.id,
                "source": book.path,
                "apparatus": row.apparatus or book.apparatus or "",
            }
            row = row.model_copy(update=place | nearest_round(row, book, competition))
            scores.append(row.model_copy(update={"score_id": score_id_for(row)}))
    write_records(project.scores_csv, Score, scores)
    return Report(f"Read {len(scores)} scores.", rejects=rejects)


PARSE_RESULTS = Stage("parse-results", 1, lambda project: [], _inputs, lambda project: [project.scores_csv], _work)
