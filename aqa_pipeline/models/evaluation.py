"""`evaluate`: the figures of one run or several, with ridge regression beside them."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from shlex import quote

import numpy as np
import torch

from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.files import PathLike, one_or_many, write_json
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.models.assessment import MEASURES, RESAMPLES, Figures, assess, describe_figures, plain, shown
from aqa_pipeline.models.clips import Data, open_data
from aqa_pipeline.models.hardware import training_device
from aqa_pipeline.models.partition import SPLITS
from aqa_pipeline.models.runs import EVALUATION, Run, check_output


def evaluate(
    runs: PathLike | Iterable[PathLike],
    *,
    dataset: PathLike | None = None,
    split: str = "test",
    fold: int | None = None,
    device: str | None = None,
    output: PathLike | None = None,
) -> Report:
    """Measure each run on a split of its own dataset and fold, or of those given; several also get a mean and spread.

    The figures go to the JSON file `output`, by default evaluation.json in the first run's folder.
    """
    folders = {Path(run).resolve(): run for run in one_or_many(runs)}
    opened, processor = [Run.open(folder) for folder in folders.values()], training_device(device)
    if not opened:
        raise AqaError("Name at least one run's folder.")
    if split not in SPLITS:
        raise AqaError(f"There is no split '{split}'. {suggest(split, SPLITS)}")
    target = check_output(output, ".json", opened) if output else opened[0].folder / EVALUATION
    report = Report(f"evaluate: {counted(len(opened), 'run')} on the {split} split", [target])
    results = []
    with ExitStack() as stack:
        data = None
        for run in opened:
            if data is None or data.file.path != run.dataset(dataset):
                stack.close()  # one dataset's features in memory at a time
                data = stack.enter_context(open_data(run.dataset(dataset)))
                report.rejects += data.clips.rejects
            results.append(_measure(run, data, split, run.record.fold if fold is None else fold, processor, report))
            report.details += [f"{run.folder}: {run.record.model}", *describe_figures(split, results[-1][split])]
    over_runs = _over_runs(opened, [result[split] for result in results], report)
    write_json(target, {"split": split, "runs": results, "over_runs": over_runs})
    report.next_step = f"aqa-pipeline explain {quote(str(opened[0].folder))}"
    return report


def _measure(run: Run, data: Data, split: str, fold: int | None, device: torch.device, report: Report) -> Figures:
    partition, predictions = run.applied_to(data, fold, device)
    report.warnings += partition.warnings
    stored, same_data = run.predictions(), data.sha256 == run.record.dataset_sha256
    figures = assess(
        predictions, partition, split, set(stored["clip_id"][stored["split"].isin(["train", "val"])]), RESAMPLES
    )
    if same_data and fold != run.record.fold:
        report.warnings.append(f"{run.folder} was not trained on fold {fold}, so it may have seen these very pairs.")
    elif partition.listed_pairs is None and (seen := figures.get("clips_seen_in_training")):
        report.warnings.append(f"{run.folder} was trained on {seen:,} of these test clips, which flatters it.")
    identity = {"run": str(run.folder), "model": run.record.model, "seed": run.settings.seed, "fold": fold}
    return identity | {"dataset_sha256": data.sha256, split: figures}


def _over_runs(runs: list[Run], figures: list[Figures], report: Report) -> list[Figures]:
    """A mean and standard deviation for each set of runs that differ in nothing but seed and data."""
    alike: dict[str, list[int]] = {}
    for index, run in enumerate(runs):
        alike.setdefault(run.settings.model_dump_json(exclude={"seed"}), []).append(index)
    if len(alike) > 1:
        report.warnings.append("These runs differ in model or settings. Only runs that are alike are averaged.")
    summaries = []
    for indices in (indices for indices in alike.values() if len(indices) > 1):
        summary: Figures = {"runs": [str(runs[index].folder) for index in indices], "model": {}, "ridge": {}}
        report.details.append(f"Mean and standard deviation over {', '.join(summary['runs'])}:")
        for measure, name in MEASURES.items():
            for entrant in ("model", "ridge"):
                values = np.array([figures[index][entrant].get(measure) for index in indices], float)
                summary[entrant][measure] = plain({"mean": values.mean(), "sd": values.std(ddof=1)})
            if summary["model"][measure]["mean"] is not None:
                model, ridge = (
                    " +/- ".join(
                        shown(measure, value) for value in summary[entrant][measure].values() if value is not None
                    )
                    for entrant in ("model", "ridge")
                )
                report.details.append(f"  {name} {model}; ridge {ridge or 'undefined'}")
        summaries.append(summary)
    return summaries
