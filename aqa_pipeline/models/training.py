"""`train`: from a dataset to a run's folder."""

import os
from pathlib import Path
from shlex import quote

import torch

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, read_json, write_json
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.base.tables import write_rows
from aqa_pipeline.models import runs
from aqa_pipeline.models.assessment import RESAMPLES, Figures, assess, describe_figures
from aqa_pipeline.models.clips import Data, open_data
from aqa_pipeline.models.fitting import Fitted, Fitting
from aqa_pipeline.models.hardware import training_device, training_precision
from aqa_pipeline.models.loop import Checkpoint, write_tensors
from aqa_pipeline.models.partition import SPLITS, Partition, partition_of, with_validation
from aqa_pipeline.models.plots import plot_curves, plot_predictions
from aqa_pipeline.models.runs import Run, RunRecord
from aqa_pipeline.models.settings import Changes, preset_name, resolve_settings


def train(
    model: str,
    dataset: PathLike,
    output: PathLike,
    *,
    preset: str | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    device: str | None = None,
    fold: int | None = None,
    settings_file: PathLike | None = None,
    settings: Changes | None = None,
    overwrite: bool = False,
) -> Report:
    """Train `finegrade` or `harp` into the folder `output`, or go on with the run that was stopped there.

    The preset is changed by `settings_file`, then by `settings`, then by `seed` and `epochs`.
    """
    resolved = resolve_settings(model, preset, settings_file, settings, {"seed": seed, "epochs": epochs})
    folder, processor = Path(output), training_device(device)
    with open_data(Path(dataset)) as data:
        partition = with_validation(partition_of(data, model, fold), resolved.validation_share, resolved.seed)
        fitting = Fitting(data, partition, resolved)
        record = RunRecord(
            model=model,
            preset=preset_name(model, preset),
            fold=fold,
            dataset=Path(os.path.relpath(Path(dataset).resolve(), folder.resolve())).as_posix(),
            dataset_sha256=data.sha256,
            recipe=data.file.recipe,
            feature_width=data.clips.width,
            apparatus=fitting.task.apparatus,
        )
        run = Run(folder, record, resolved)
        with runs.sole_writer(folder):
            up_to_date = _prepare_folder(run, overwrite)
            resumed = not up_to_date and (folder / runs.CHECKPOINT).exists()
            if not up_to_date:
                run.save()
                fitted = fitting.run(processor, Checkpoint(folder / runs.CHECKPOINT))
                metrics = _metrics(run, data, partition, fitted, processor) | {
                    "clips_trained_on": len(fitting.task.rows)
                }
                _write_results(run, data, partition, fitted, metrics)
            run.save(finished=True)
            (folder / runs.CHECKPOINT).unlink(missing_ok=True)
        report = _report(run, read_json(folder / runs.METRICS), resumed)
        report.rejects, report.up_to_date = data.clips.rejects, up_to_date
        return report


def _prepare_folder(run: Run, overwrite: bool) -> bool:
    """Whether this very run is already finished there. Another one is replaced only on request."""
    ours = [run.folder / name for name in (runs.RECORD, runs.CHECKPOINT, runs.EVALUATION, *runs.RESULTS)]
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


def _metrics(run: Run, data: Data, partition: Partition, fitted: Fitted, device: torch.device) -> Figures:
    seen = set(data.clips.ids[partition.rows("train", "val")])
    validated = any(key.startswith("val_") for key in fitted.history.curves[0])
    return {
        "model": run.record.model,
        "seed": run.settings.seed,
        "fold": run.record.fold,
        "device": device.type,
        "precision": training_precision(device, run.settings.mixed_precision),
        "validation": ("carved" if partition.carved else "given") if validated else "none",
        "chosen_epochs": fitted.history.chosen_epochs,
        "warnings": data.clips.warnings + partition.warnings + fitted.warnings,
        **{
            split: assess(fitted.predictions, partition, split, seen, RESAMPLES * (split == "test")) for split in SPLITS
        },
    }


def _write_results(run: Run, data: Data, partition: Partition, fitted: Fitted, metrics: Figures) -> None:
    folder, curves = run.folder, fitted.history.curves
    write_tensors(folder / runs.WEIGHTS, fitted.scorer.state_dict())
    runs.write_predictions(folder / runs.PREDICTIONS, data.clips, partition.labels["split"], fitted.predictions)
    write_rows(
        folder / runs.CURVES,
        list(curves[0]),
        [row | {"learning_rate": f"{row['learning_rate']:.4g}"} for row in curves],
    )
    write_json(folder / runs.METRICS, metrics)
    plot_curves(folder / runs.CURVES_PLOT, fitted.history)
    plot_predictions(folder / runs.PREDICTIONS_PLOT, fitted.predictions, partition)


def _report(run: Run, metrics: Figures, resumed: bool) -> Report:
    chosen = f"epoch {', '.join(map(str, metrics['chosen_epochs']))} of {run.settings.epochs}"
    how = {
        "none": "the last",
        "given": "the best on the dataset's validation clips",
        "carved": "the best on validation clips taken from training",
    }[metrics["validation"]]
    split = "val" if metrics["val"]["clips"] and not metrics["test"]["clips"] else "test"
    return Report(
        f"train: {run.record.model} ({run.record.preset}) on {counted(metrics['clips_trained_on'], 'clip')}"
        f"{', resumed' if resumed else ''}; kept {chosen}, {how}",
        outputs=[run.folder / name for name in runs.RESULTS],
        details=describe_figures(split, metrics[split]),
        warnings=metrics["warnings"],
        next_step=f"aqa-pipeline explain {quote(str(run.folder))}",
    )
