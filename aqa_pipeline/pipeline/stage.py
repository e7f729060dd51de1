"""A stage of the pipeline, and whether it is up to date."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from aqa_pipeline.base.cache import JsonCache
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_lock, value_sha256
from aqa_pipeline.base.report import Reject, Report
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.project import Project

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    name: str  # its command
    version: int  # raise it when the same inputs would give other outputs
    needs: Callable[[Project], Sequence["Stage"]]
    # Settings and content hashes, as JSON can hold them. No absolute paths, no heavy imports, no writes.
    inputs: Callable[[Project], object]
    outputs: Callable[[Project], Sequence[Path]]
    work: Callable[[Project], Report]

    def run(self, project: Project) -> Report:
        """Bring this stage, and first those that it needs, up to date."""
        with project.options_written() as written:
            *earlier, last = run_in_order(in_running_order([self], project), project)
        last.details += written
        last.earlier = earlier
        return last

    def run_alone(self, project: Project) -> Report:
        project.create_output()
        with file_lock(project.cache / "stages" / f"{self.name}.lock"):
            try:
                report = self.kept_report(project)
                # A failure may have been a full disk or a lost worker, so it is tried again.
                if not report or report.failures:
                    report = self._redo(project)
            finally:
                project.digests.save()
        if not report.up_to_date or not project.rejects_csv.is_file():
            _write_rejects(project)
        return report

    def kept_report(self, project: Project) -> Report | None:
        """The last run's report, if nothing that the stage reads or writes has changed since."""
        if (state := _states(project).get(self.name)) is None:
            return None
        if state["inputs"] != self._inputs_hash(project):
            _log.info("%s: its inputs or settings have changed", self.name)
            return None
        if state["outputs"] != self._output_hashes(project):
            _log.info("%s: its outputs were changed or deleted", self.name)
            return None
        return Report(
            state["summary"],
            outputs=list(self.outputs(project)),
            warnings=state["warnings"],
            rejects=[Reject(**reject) for reject in state["rejects"]],
            up_to_date=True,
        )

    def has_run(self, project: Project) -> bool:
        return _states(project).get(self.name) is not None

    def _redo(self, project: Project) -> Report:
        inputs, started = self._inputs_hash(project), monotonic()
        _log.info("%s: begins", self.name)
        report = self.work(project)
        _log.info("%s: done in %.1f s", self.name, monotonic() - started)
        report.outputs = report.outputs or list(self.outputs(project))
        report.rejects = [reject.model_copy(update={"step": self.name}) for reject in report.rejects]
        state = {
            "inputs": inputs,
            "outputs": self._output_hashes(project),
            "summary": report.summary,
            "warnings": report.warnings,
            "rejects": [vars(reject) for reject in report.rejects],
        }
        _states(project).put(self.name, state)
        return report

    def _inputs_hash(self, project: Project) -> str:
        return value_sha256([self.version, self.inputs(project)])

    def _output_hashes(self, project: Project) -> list[str | None]:
        return [project.digest(path) for path in self.outputs(project)]


def in_running_order(stages: Sequence[Stage], project: Project) -> list[Stage]:
    """The stages and all that they need, each once."""
    ordered: dict[str, Stage] = {}
    for stage in stages:
        for needed in [*in_running_order(stage.needs(project), project), stage]:
            ordered.setdefault(needed.name, needed)
    return list(ordered.values())


def run_in_order(stages: Sequence[Stage], project: Project, done: Sequence[Stage] = ()) -> list[Report]:
    """An error says which stages were finished before it; `done` are those that the caller has run."""
    reports: list[Report] = []
    for stage in stages:
        try:
            reports.append(stage.run_alone(project))
        except AqaError as error:
            if names := [finished.name for finished in (*done, *stages[: len(reports)])]:
                error.add_note(f"Done before {stage.name} stopped: {', '.join(names)}.")
            raise
    return reports


def _states(project: Project) -> JsonCache:
    return JsonCache(project.cache / "stages")


def _write_rejects(project: Project) -> None:
    with file_lock(project.cache / "rejects.lock"):
        rejects = [Reject(**reject) for state in _states(project).values() for reject in state["rejects"]]
        write_records(project.rejects_csv, Reject, sorted(rejects, key=lambda reject: reject.step))
