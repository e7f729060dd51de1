"""`train` and `ablate`: from a dataset to one run's folder, or to many."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote

import pandas as pd
import torch

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, read_json, write_json
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_rows
from aqa_pipeline.models import runs
from aqa_pipeline.models.assessment import RESAMPLES, Figures, assess, describe_figures
from aqa_pipeline.models.clips import Data, open_data
from aqa_pipeline.models.evaluation import Entry, check_table, measure_run, summarise
from aqa_pipeline.models.loop import (
    Checkpoint,
    DivergedError,
    repeatable,
    training_device,
    training_precision,
    write_tensors,
)
from aqa_pipeline.models.partition import SPLITS, Partition
from aqa_pipeline.models.plots import Pictures, plot_curves, plot_predictions
from aqa_pipeline.models.registry import PLOT_FORMATS, model_named, preset_name, resolve_settings
from aqa_pipeline.models.runs import Run, RunRecord, scorer_class
from aqa_pipeline.models.scorer import Fitted
from aqa_pipeline.models.settings import Changes, NetworkSettings, RunSettings

_log = logging.getLogger(__name__)
_PLOTS = [f"{name}.{suffix}" for name in ("curves", "predictions") for suffix in PLOT_FORMATS]


def train(
    model: str,
    dataset: PathLike,
    output: PathLike,
    *,
    preset: str | None = None,
    seed: int | None = None,
    seeds: Sequence[int] | None = None,
    epochs: int | None = None,
    device: str | None = None,
    fold: int | None = None,
    settings_file: PathLike | None = None,
    settings: Changes | None = None,
    plot_format: str = "png",
    overwrite: bool = False,
) -> Report:
    """Train a model into the folder `output`, or go on with the run that was stopped there.

    The preset is changed by `settings_file`, then by `settings`, then by `seed` and `epochs`. With `seeds`, each has
    a run in `output`/seed-N, and the report gives their mean and standard deviation.
    """
    if seeds is not None and seed is not None:
        raise AqaError("Give --seed or --seeds, not both.")
    resolved = resolve_settings(model, preset, settings_file, settings, {"seed": seed, "epochs": epochs})
    folder = Path(output)
    job = _Job(
        model, preset_name(model, preset), fold, training_device(device), Pictures(folder, "", plot_format), overwrite
    )
    plan = None if seeds is None else _by_seed(model, folder, resolved, seeds)
    with open_data(Path(dataset)) as data:
        if plan is None:
            return job.train(data, folder, resolved)
        report = job.train_all(data, {folder.name: plan}, folder, None)
    report.summary = f"train: {resolved.title(model)} ({job.preset}), {counted(len(plan), 'seed')}"
    return report


def ablate(
    model: str,
    dataset: PathLike,
    output: PathLike,
    *,
    preset: str | None = None,
    seeds: Sequence[int] = (1, 2, 3),
    epochs: int | None = None,
    device: str | None = None,
    fold: int | None = None,
    settings_file: PathLike | None = None,
    settings: Changes | None = None,
    table: PathLike | None = None,
    plot_format: str = "png",
    overwrite: bool = False,
) -> Report:
    """Train a model whole and with each of its paper's ablations, for each seed, and write the table of them.

    The runs go to `output`/NAME/seed-N, and a stopped call goes on where it was. `table` is a .csv, .md or .tex file,
    by default ablations.md in `output`. The other arguments are those of `train`.
    """
    whole, folder = resolve_settings(model, preset, settings_file, settings, {"epochs": epochs}), Path(output)
    if not (ablations := dict(model_named(model).ablations)):
        raise AqaError(f"{model} has no parts to take out. Use `aqa-pipeline train {model}`.")
    if isinstance(whole, NetworkSettings):
        if whole.covariance_weight:
            raise AqaError("A blend would hide what each part of the network adds. Leave out covariance_weight.")
        ablations |= {"no-second-order": {"second_order": 0}} if whole.second_order else {}
    target, plans, rejects = check_table(table or folder / "ablations.md", []), {}, []
    for name, changes in {"full": {}, **ablations}.items():
        try:
            changed = resolve_settings(model, None, whole.model_dump(), changes)
        except AqaError as error:
            rejects.append(Reject(clip_id=name, reason=str(error), failed=True))
        else:
            if name == "full" or changed != whole:
                plans[name] = _by_seed(model, folder / name, changed, seeds)
    job = _Job(
        model, preset_name(model, preset), fold, training_device(device), Pictures(folder, "", plot_format), overwrite
    )
    with open_data(Path(dataset)) as data:
        report = job.train_all(data, plans, folder, target)
    report.summary = f"ablate: {whole.title(model)} ({job.preset}), {counted(len(plans), 'variant')}"
    report.rejects += rejects
    return report


def _by_seed(model: str, folder: Path, settings: RunSettings, seeds: Sequence[int]) -> dict[Path, RunSettings]:
    if not seeds:
        raise AqaError("Name at least one seed, as in --seeds 1,2,3.")
    if (folder / runs.RECORD).exists():
        raise AqaError(f"{folder}: it holds a single run. Name another folder for the seeds.")
    return {
        folder / f"seed-{seed}": resolve_settings(model, None, settings.model_dump(), {"seed": seed}) for seed in seeds
    }


@dataclass(frozen=True)
class _Job:
    """What the runs of one command share."""

    model: str
    preset: str
    fold: int | None
    device: torch.device
    pictures: Pictures
    overwrite: bool

    def train_all(
        self, data: Data, plans: Mapping[str, Mapping[Path, RunSettings]], folder: Path, table: Path | None
    ) -> Report:
        """Every run of each named plan, and their figures together. A run that diverges does not stop the rest."""
        report, entries = Report("", up_to_date=True, rejects=list(data.clips.rejects)), list[Entry]()
        split = (
            "test" if len(data.partition(model_named(self.model).learns_from, self.fold).rows_judged("test")) else "val"
        )
        for name, plan in plans.items():
            for place, settings in plan.items():
                try:
                    trained = self.train(data, place, settings)
                except DivergedError as error:
                    report.rejects.append(Reject(clip_id=str(place), reason=str(error), failed=True))
                    continue
                report.up_to_date &= trained.up_to_date
                report.warnings += [warning for warning in trained.warnings if warning not in report.warnings]
                entry = measure_run(Run.open(place), data, split, self.fold, self.device, Report(""))
                entries.append(replace(entry, name=name))
        if entries:
            summarise(entries, split, folder / runs.EVALUATION, table, report)
        report.next_step = f"aqa-pipeline evaluate {quote(str(folder))} --table {quote(str(folder / 'table.tex'))}"
        return report

    def train(self, data: Data, folder: Path, settings: RunSettings) -> Report:
        settings = self._as_stored(folder, settings)
        partition = data.partition(model_named(self.model).learns_from, self.fold).with_validation(settings)
        shape = scorer_class(self.model).shape_for(data, partition.without_test_labels(), settings)
        record = RunRecord(
            model=self.model,
            preset=self.preset,
            fold=self.fold,
            dataset=Path(os.path.relpath(data.file.path.resolve(), folder.resolve())).as_posix(),
            dataset_sha256=data.sha256,
            recipe=data.file.recipe,
            feature_width=shape.feature_width,
            apparatus=[event.apparatus for event in shape.events],
            rules=[event.rule for event in shape.events],
            from_pairs=shape.from_pairs,
        )
        run = Run(folder, record, settings)
        with runs.sole_writer(folder):
            up_to_date = _prepare_folder(run, self.overwrite)
            resumed = not up_to_date and (folder / runs.CHECKPOINT).exists()
            if not up_to_date:
                _log.info("Training %s into %s", run.title, folder)
                run.save()
                self._fit(run, data, partition)
                run.save(finished=True)
            (folder / runs.CHECKPOINT).unlink(missing_ok=True)
            run, metrics = Run.open(folder), read_json(folder / runs.METRICS)
            report = _report(run, metrics, resumed)
            drawn = self._draw(run, data, metrics, again=not up_to_date)
        report.outputs = drawn if up_to_date else report.outputs + drawn
        report.rejects, report.up_to_date = data.clips.rejects, up_to_date and not drawn
        return report

    def _as_stored(self, folder: Path, settings: RunSettings) -> RunSettings:
        """A run of format 1 goes on under its own settings, if it agrees in all that it has."""
        if self.overwrite or not (folder / runs.RECORD).exists():
            return settings
        earlier = Run.open(folder, finished=False)
        if earlier.record.model != self.model:
            return settings
        return earlier.settings if runs.agrees(read_json(folder / runs.SETTINGS), settings) else settings

    def _fit(self, run: Run, data: Data, partition: Partition) -> None:
        folder, scorer = run.folder, scorer_class(self.model).untrained(run.settings, run.record.shape)
        with repeatable(self.device):
            fitted = scorer.fit(data, partition, self.device, Checkpoint(folder / runs.CHECKPOINT))
        write_tensors(folder / runs.WEIGHTS, scorer.state_dict())
        runs.write_predictions(folder / runs.PREDICTIONS, data.clips, partition.labels["split"], fitted.predictions)
        if curves := fitted.history.curves:
            rows = [row | {"learning_rate": f"{row['learning_rate']:.4g}"} for row in curves]
            write_rows(folder / runs.CURVES, list({key: None for row in rows for key in row}), rows)
        write_json(folder / runs.METRICS, self._metrics(run, data, partition, fitted))

    def _metrics(self, run: Run, data: Data, partition: Partition, fitted: Fitted) -> Figures:
        seen = set(data.clips.ids[partition.rows("train", "val")])
        mixed = isinstance(run.settings, NetworkSettings) and run.settings.mixed_precision
        return {
            "model": run.record.model,
            "title": run.title,
            "seed": run.settings.seed,
            "fold": run.record.fold,
            "device": self.device.type,
            "precision": training_precision(self.device, mixed),
            "validation": "carved" if partition.carved else "given" if len(partition.rows_judged("val")) else "none",
            "validation_groups": partition.grouped_by or None,
            "chosen_epochs": fitted.history.chosen_epochs,
            "clips_trained_on": fitted.clips_trained_on,
            "warnings": data.clips.warnings + partition.warnings + fitted.warnings,
            **{
                split: assess(fitted.predictions, partition, split, seen, RESAMPLES * (split == "test"))
                for split in SPLITS
            },
        }

    def _draw(self, run: Run, data: Data, metrics: Figures, again: bool) -> list[Path]:
        """The plots that are missing. They come from the run's files, so another format needs no training."""
        pictures, drawn = replace(self.pictures, folder=run.folder, title=run.title), []
        if (run.folder / runs.CURVES).exists() and (again or not pictures.path("curves").exists()):
            curves = pd.read_csv(run.folder / runs.CURVES)
            drawn.append(pictures.save(plot_curves(curves, metrics["chosen_epochs"]), "curves"))
        if again or not pictures.path("predictions").exists():
            partition, predictions = run.applied_to(data, self.fold, self.device)
            drawn.append(pictures.save(plot_predictions(predictions, partition), "predictions"))
        return drawn


def _prepare_folder(run: Run, overwrite: bool) -> bool:
    """Whether this very run is already finished there. Another one is replaced only on request."""
    names = (runs.RECORD, runs.CHECKPOINT, runs.EVALUATION, runs.CURVES, *runs.RESULTS, *_PLOTS)
    ours = [run.folder / name for name in names]
    remedy = "Name another folder, or give --overwrite."
    if overwrite:
        for path in ours:
            path.unlink(missing_ok=True)
    if not (run.folder / runs.RECORD).exists():
        if taken := [path.name for path in ours if path.exists() and path.name != runs.SETTINGS]:
            raise AqaError(f"{run.folder}: it is not a run's folder, and its {taken[0]} would be lost. {remedy}")
        return False
    earlier = Run.open(run.folder, finished=False)
    before, now = (
        {"model": each.record.model, "fold": each.record.fold, "dataset": each.record.dataset_sha256[:16]}
        | each.settings.model_dump()
        for each in (earlier, run)
    )
    if changed := [key for key in now if before.get(key) != now[key]]:
        difference = f"{changed[0]} {before[changed[0]]}, not {now[changed[0]]}"
        raise AqaError(f"{run.folder}: it holds another run (with {difference}). {remedy}")
    return earlier.record.finished and all((run.folder / name).exists() for name in runs.RESULTS)


def _report(run: Run, metrics: Figures, resumed: bool) -> Report:
    settings, kept = run.settings, ""
    if isinstance(settings, NetworkSettings):
        taken = f"validation clips taken from training by {metrics.get('validation_groups') or 'clip'}"
        best_on = {"given": "the dataset's validation clips", "carved": taken}.get(metrics["validation"])
        kept = f"; kept the last of {counted(settings.epochs, 'epoch')}"
        if best_on and settings.keep_best_epoch:
            chosen = ", ".join(map(str, metrics["chosen_epochs"]))
            kept = f"; kept epoch {chosen} of {settings.epochs}, the best on {best_on}"
    split = "val" if metrics["val"]["clips"] and not metrics["test"]["clips"] else "test"
    preset = f" ({run.record.preset})" * (len(model_named(run.record.model).presets) > 1)
    ours = [f"Ours, and not in the paper: {', '.join(settings.additions())}."] if settings.additions() else []
    return Report(
        f"train: {run.title}{preset} on {counted(metrics['clips_trained_on'], 'clip')}{', resumed' * resumed}{kept}",
        outputs=[run.folder / name for name in (*runs.RESULTS, runs.CURVES) if (run.folder / name).exists()],
        details=describe_figures(split, metrics[split], run.record.model) + ours,
        warnings=metrics["warnings"],
        next_step=f"aqa-pipeline explain {quote(str(run.folder))}",
    )
