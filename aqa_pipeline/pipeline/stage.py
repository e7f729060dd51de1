"""A stage of the pipeline, and whether it is up to date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_lock, read_json, value_sha256, write_json
from aqa_pipeline.base.report import Reject, Report
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.project import Project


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
        with file_lock(self._state_file(project).with_suffix(".lock")):
            try:
                kept = self.kept_report(project)
                # A failure may have been a full disk or a lost worker, so it is tried again.
                return kept if kept and not kept.failures else self._redo(project)
            finally:
                project.digests.save()

    def kept_report(self, project: Project) -> Report | None:
        """The last run's report, if nothing that the stage reads or writes has changed since."""
        if not self.has_run(project):
            return None
        state = read_json(self._state_file(project))
        if state["inputs"] != self._inputs_hash(project) or state["outputs"] != self._output_hashes(project):
            return None
        return Report(
            state["summary"],
            outputs=list(self.outputs(project)),
            warnings=state["warnings"],
            rejects=[Reject(**reject) for reject in state["rejects"]],
            up_to_date=True,
        )

    def has_run(self, project: Project) -> bool:
        return self._state_file(project).is_file()

    def _redo(self, project: Project) -> Report:
        inputs = self._inputs_hash(project)
        report = self.work(project)
        report.outputs = report.outputs or list(self.outputs(project))
        report.rejects = [reject.model_copy(update={"step": self.name}) for reject in report.rejects]
        _replace_rejects(project, self.name, report.rejects)
        state: dict[str, Any] = {
            "inputs": inputs,
            "outputs": self._output_hashes(project),
            "summary": report.summary,
            "warnings": report.warnings,
            "rejects": [vars(reject) for reject in report.rejects],
        }
        write_json(self._state_file(project), state)
        return report

    def _inputs_hash(self, project: Project) -> str:
        return value_sha256([self.version, self.inputs(project)])

    def _output_hashes(self, project: Project) -> list[str | None]:
        return [project.digest(path) for path in self.outputs(project)]

    def _state_file(self, project: Project) -> Path:
        return project.cache / "stages" / f"{self.name.replace(' ', '-')}.json"


def in_running_order(stages: Sequence[Stage], project: Project) -> list[Stage]:
    """The stages and all that they need, each once."""
    ordered: dict[str, Stage] = {}
    for stage in stages:
        for needed in [*in_running_order(stage.needs(project), project), stage]:
            ordered.setdefault(needed.name, needed)
    return list(ordered.values())


def run_in_order(stages: Sequence[Stage], project: Project) -> list[Report]:
    reports: list[Report] = []
    for stage in stages:
        try:
            reports.append(stage.run_alone(project))
        except AqaError as error:
            if reports:
                error.add_note(
                    f"Done before {stage.name} stopped: {', '.join(s.name for s in stages[: len(reports)])}."
                )
            raise
    return reports


def _replace_rejects(project: Project, step: str, rejects: list[Reject]) -> None:
    with file_lock(project.cache / "rejects.lock"):
        others = [reject for reject in project.rejects() if reject.step != step]
        write_records(project.rejects_csv, Reject, sorted(others + rejects, key=lambda reject: reject.step))
