"""demo: draw a competition, then run what a user would. Its reviewers are simulated, and know the drawn truth."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from shlex import quote

import aqa_pipeline
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, write_bytes
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.base.tables import read_rows, write_rows
from aqa_pipeline.pipeline.demo.footage import draw_broadcast
from aqa_pipeline.pipeline.demo.meet import Routine, draw_book, programme
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project

_VIDEO, _CLIP_LIST, _BOOK = "videos/finals.mp4", "clips/finals.csv", "books/results.pdf"
CAREFUL, HASTY = "simulated_a", "simulated_b"
_HEADING = "# The demo's competition. Its footage, athletes and scores are synthetic, and its reviewers simulated.\n"
_MANIFEST = f"""{_HEADING}name: demo
apparatus: [VT, BB]
competitions:
  - id: demo-cup
    results: [{_BOOK}]
    videos:
      - path: {_VIDEO}
        clips: {_CLIP_LIST}
        stage: apparatus_final
extract:
  backbone: resnet18  # small and quick; leave this out for Video Swin
review:
  annotators: [{CAREFUL}, {HASTY}]
"""
_EPOCHS = 20
_SLIP = "beam-4"  # the hasty one rejects this clip, which is right
Cells = Mapping[str, str]


def demo(folder: PathLike, *, on_step: Callable[[str, Report], None] | None = None) -> Report:
    """Make a small synthetic competition in an empty folder, and take it through to both models' predictions.

    `on_step` is given each command and its report as it finishes.
    """
    folder = Path(folder)
    _claim(folder)
    project = Project.open(folder)
    reports = []
    for command, report in _steps(folder, project, programme()):
        reports.append(report)
        if on_step:
            on_step(command, report)
    return Report(
        "demo: done. The footage is synthetic and the reviewers are simulated, so the metrics mean nothing.",
        outputs=[project.dataset_h5, *(folder / "runs" / model / "predictions.csv" for model in ("finegrade", "harp"))],
        rejects=[failure for report in reports for failure in report.failures],
        next_step=f"see the matches with {project.command('review serve')}, or start on your own videos: "
        "aqa-pipeline init DIR",
    )


def _claim(folder: Path) -> None:
    """An earlier demo's folder is taken up where it stands. Any other must be empty."""
    manifest = folder / MANIFEST_NAME
    if manifest.is_file() and manifest.read_bytes().startswith(_HEADING.encode()):
        return
    if folder.exists() and any(folder.iterdir()):
        raise AqaError(f"{folder} has other files in it. Give the demo a new or empty folder.")
    write_bytes(manifest, _MANIFEST.encode())


def _steps(folder: Path, project: Project, routines: Sequence[Routine]) -> Iterator[tuple[str, Report]]:
    def stage(words: str, function: Callable[[Path], Report]) -> tuple[str, Report]:
        report = function(project.manifest_path)
        report.earlier = []  # they have just been shown
        return f"$ {project.command(words)}", report

    yield "Drawing a synthetic competition", _draw(folder, routines)
    yield stage("ingest", aqa_pipeline.ingest)
    yield stage("parse-results", aqa_pipeline.parse_results)
    yield stage("align-scores", aqa_pipeline.align_scores)
    yield stage("extract", aqa_pipeline.extract)
    yield stage("review sheets", aqa_pipeline.review_sheets)
    answer_sheets(project.review_folder, routines)
    yield "Two simulated reviewers answer", Report("They disagree about one clip.")
    yield stage("review merge", aqa_pipeline.review_merge)
    resolve_conflicts(project.review_folder)
    yield "A simulated adjudicator decides", Report(f"The resolution in conflicts.csv is {CAREFUL}.")
    yield stage("review merge", aqa_pipeline.review_merge)
    yield stage("build", aqa_pipeline.build)
    yield stage("report", aqa_pipeline.report)
    dataset = folder / project.dataset_h5.relative_to(project.manifest_path.parent)
    for model in ("finegrade", "harp"):
        run = folder / "runs" / model
        command = f"$ aqa-pipeline train {model} {quote(str(dataset))} -o {quote(str(run))} --epochs {_EPOCHS}"
        yield command, aqa_pipeline.train(model, dataset, run, epochs=_EPOCHS)


def _draw(folder: Path, routines: Sequence[Routine]) -> Report:
    paths = [folder / name for name in (_VIDEO, _BOOK, _CLIP_LIST)]
    for path, draw in zip(paths, (draw_broadcast, draw_book, _write_clip_list), strict=True):
        if not path.exists():
            draw(path, routines)
    return Report(f"A video of {counted(len(routines), 'clip')}, a result book and a clip list", outputs=paths)


def _write_clip_list(path: Path, routines: Sequence[Routine]) -> None:
    write_rows(path, ["clip_id", "start", "end", "apparatus", "kind"], map(vars, routines))


def answer_sheets(review_folder: Path, routines: Sequence[Routine]) -> None:
    truth = {routine.clip_id: routine for routine in routines}

    def careful(cells: Cells) -> Cells:
        routine = truth[cells["clip_id"]]
        if cells["athlete"] == routine.athlete.name and cells["total"] and float(cells["total"]) == routine.total:
            return {"verdict": "accept"}
        attempt = str(routine.attempt or "")
        return {"verdict": "correct", "correct_athlete": routine.athlete.name, "correct_attempt": attempt}

    def hasty(cells: Cells) -> Cells:
        return {"verdict": "reject"} if cells["clip_id"] == _SLIP else careful(cells)

    _fill_in(review_folder / f"{CAREFUL}.csv", "verdict", careful)
    _fill_in(review_folder / f"{HASTY}.csv", "verdict", hasty)


def resolve_conflicts(review_folder: Path) -> None:
    _fill_in(review_folder / "conflicts.csv", "resolution", lambda cells: {"resolution": CAREFUL})


def _fill_in(sheet: Path, column: str, answer: Callable[[Cells], Cells]) -> None:
    """Answer the rows whose `column` is empty; what a person has typed there stays."""
    rows = [row.cells for row in read_rows(sheet, ["clip_id", column])]
    if rows:
        answered = [cells if cells[column] else {**cells, **answer(cells)} for cells in rows]
        write_rows(sheet, list(rows[0]), answered, for_excel=True)
