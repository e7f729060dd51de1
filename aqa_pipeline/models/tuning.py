"""`tune`: an Optuna search on validation clips."""

from collections.abc import Mapping
from pathlib import Path
from shlex import quote
from typing import Any

import numpy as np
import optuna
import torch
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.files import PathLike, read_json, write_json
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.base.tables import write_rows
from aqa_pipeline.base.values import parse_number, parse_whole_number
from aqa_pipeline.models.assessment import MEASURES, assess, shown
from aqa_pipeline.models.clips import Data, open_data
from aqa_pipeline.models.loop import Checkpoint, DivergedError, repeatable, training_device
from aqa_pipeline.models.partition import Partition
from aqa_pipeline.models.registry import model_named, preset_name, resolve_settings
from aqa_pipeline.models.runs import FORMAT_VERSION, agrees, scorer_class, sole_writer, stored_settings
from aqa_pipeline.models.settings import Changes, RunSettings

STUDY, TRIALS, BEST = "study.json", "trials.csv", "best_settings.json"
Trial = dict[str, Any]  # `changes` to the settings, and the `value` that they reached, or None
_FIXED = ("seed", "validation_share", "validation_groups")  # they choose the validation clips, which trials share


def tune(
    model: str,
    dataset: PathLike,
    output: PathLike,
    *,
    trials: int = 20,
    search: Mapping[str, str] | None = None,
    preset: str | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    device: str | None = None,
    fold: int | None = None,
    settings_file: PathLike | None = None,
    settings: Changes | None = None,
) -> Report:
    """Run trials until the folder `output` holds `trials`; the first is the settings as given.

    `search` maps settings to 'LOW..HIGH' or 'A|B|C'. Without it the usual ones are searched, but for those in
    `settings`. The other arguments are those of `train`.
    """
    if trials < 1:
        raise AqaError(f"trials must be 1 or more, not {trials}.")
    start = resolve_settings(model, preset, settings_file, settings, {"seed": seed, "epochs": epochs})
    entry, folder, processor = model_named(model), Path(output), training_device(device)
    search = dict(search or {key: text for key, text in entry.search.items() if key not in (settings or {})})
    if not search:
        raise AqaError(f"There is nothing to search for {model}. Name a setting with --search, or just train it.")
    space, study = _distributions(search, start), read_json(folder / STUDY) if (folder / STUDY).exists() else {}
    if study and agrees(study["settings"], start):  # a search of format 1 goes on under its own settings
        start = stored_settings(model, study["settings"])

    def changed(changes: Changes) -> RunSettings:
        return resolve_settings(model, None, start.model_dump(), changes)

    for key, distribution in space.items():
        for value in _extremes(distribution):
            changed({key: value})
    with open_data(Path(dataset)) as data:
        partition = data.partition(entry.learns_from, fold).with_validation(start)
        measure = _measure(data, partition, model, start)
        question = {"dataset": data.sha256, "fold": fold, "search": search, "settings": start.model_dump(mode="json")}
        with sole_writer(folder):
            done = _earlier_trials(folder, question)
            up_to_date = len(done) >= trials
            while len(done) < trials:
                changes = _suggest(space, done, start.seed) if done else {}
                checkpoint = folder / f"trial-{len(done) + 1}.safetensors"
                write_json(folder / STUDY, {"format_version": FORMAT_VERSION, **question, "trials": done})
                value = _try(model, data, partition, changed(changes), measure, processor, checkpoint)
                done.append({"changes": changes, "value": value})
                write_json(folder / STUDY, {"format_version": FORMAT_VERSION, **question, "trials": done})
                checkpoint.unlink(missing_ok=True)
            report = _conclude(folder, done, list(space), measure, start.title(model))
            write_json(folder / BEST, changed(_best(folder, done)["changes"]).model_dump(mode="json"))
        report.rejects, report.up_to_date = data.clips.rejects, up_to_date
    report.next_step = (
        f"aqa-pipeline train {model} {quote(str(dataset))} -o RUN --preset {preset_name(model, preset)} "
        f"--settings {quote(str(folder / BEST))}{'' if fold is None else f' --fold {fold}'}"
    )
    return report


def _measure(data: Data, partition: Partition, model: str, settings: RunSettings) -> str:
    """SRCC for a model of scores where the validation clips define it, and otherwise pair accuracy."""
    scorer_class(model).shape_for(data, partition, settings)  # refuses what `train` would
    if not len(partition.pairs("val")):
        raise AqaError(
            f"{data.file.path}: there are too few validation clips to compare trials on. Add clips, raise "
            "validation_share, or train with a preset."
        )
    totals = partition.labels.iloc[partition.rows("val")].groupby("event")["total"]
    return "srcc" if model_named(model).learns_from != "pairs" and (totals.nunique() >= 3).any() else "pair_accuracy"


def _earlier_trials(folder: Path, question: dict[str, Any]) -> list[Trial]:
    if not (folder / STUDY).exists():
        return []
    study = read_json(folder / STUDY)
    study["settings"] = question["settings"] | study["settings"]  # format 1 has fewer
    if different := [key for key, value in question.items() if study.get(key) != value]:
        raise AqaError(f"{folder}: it holds a search that differs in its {different[0]}. Name another folder.")
    return study["trials"]


def _suggest(space: dict[str, BaseDistribution], done: list[Trial], seed: int) -> dict[str, Any]:
    """The study is built anew from the finished trials, so a resumed search asks what an unbroken one would."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=int(np.random.default_rng([seed, len(done)]).integers(2**32)))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    for trial in done[1:]:
        value = -1.0 if trial["value"] is None else trial["value"]  # the worst that either measure can be
        study.add_trial(optuna.trial.create_trial(params=trial["changes"], distributions=space, value=value))
    return study.ask(space).params


def _try(
    model: str,
    data: Data,
    partition: Partition,
    settings: RunSettings,
    measure: str,
    device: torch.device,
    checkpoint: Path,
) -> float | None:
    kind = scorer_class(model)
    scorer = kind.untrained(settings, kind.shape_for(data, partition.without_test_labels(), settings))
    try:
        with repeatable(device):
            fitted = scorer.fit(data, partition, device, Checkpoint(checkpoint), trial=True)
    except DivergedError:
        return None
    return assess(fitted.predictions, partition, "val", ())["model"][measure]


def _best(folder: Path, done: list[Trial]) -> Trial:
    if not (measured := [trial for trial in done if trial["value"] is not None]):
        raise AqaError(f"{folder}: every trial diverged or predicted a constant. Search lower learning rates.")
    return max(measured, key=lambda trial: trial["value"])


def _conclude(folder: Path, done: list[Trial], keys: list[str], measure: str, title: str) -> Report:
    rows = [
        {"trial": number, f"val_{measure}": trial["value"]}
        | {key: str(value) for key, value in trial["changes"].items()}
        for number, trial in enumerate(done, start=1)
    ]
    write_rows(folder / TRIALS, ["trial", f"val_{measure}", *keys], rows)
    best = _best(folder, done)
    failed = sum(trial["value"] is None for trial in done)
    return Report(
        f"tune: {counted(len(done), 'trial')} of {title}; the best has validation {MEASURES[measure]} "
        f"{shown(measure, best['value'])}, and the settings as given {shown(measure, done[0]['value'])}",
        outputs=[folder / BEST, folder / TRIALS],
        details=[
            f"{key} = {value:.3g}" if isinstance(value, float) else f"{key} = {value}"
            for key, value in best["changes"].items()
        ],
        warnings=[f"{counted(failed, 'trial')} diverged or predicted a constant."] if failed else [],
    )


def _distributions(search: Mapping[str, str], settings: RunSettings) -> dict[str, BaseDistribution]:
    """From 'A|B|C' or 'LOW..HIGH'. A range of more than a factor of ten is searched by its logarithm."""
    found: dict[str, BaseDistribution] = {}
    allowed = [key for key in type(settings).model_fields if key not in _FIXED]
    for key, text in search.items():
        if key.partition(".")[0] not in allowed:
            raise AqaError(f"--search: '{key}' is not a setting that can be searched. {suggest(key, allowed)}")
        if ".." not in text:
            found[key] = CategoricalDistribution([choice.strip() for choice in text.split("|")])
            continue
        try:
            found[key] = _range(text, whole=type(getattr(settings, key.rpartition(".")[2], 0.0)) is int)
        except ValueError as error:
            raise AqaError(f"--search {key}={text}: {error}. Write LOW..HIGH, or A|B|C.") from error
    return found


def _extremes(distribution: BaseDistribution) -> tuple[object, ...]:
    """The values to check before a search starts."""
    if isinstance(distribution, CategoricalDistribution):
        return tuple(distribution.choices)
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    return distribution.low, distribution.high


def _range(text: str, whole: bool) -> BaseDistribution:
    ends = text.split("..", 1)
    low, high = map(parse_number, ends)
    log = 0 < 10 * low < high
    if whole:
        return IntDistribution(parse_whole_number(ends[0]), parse_whole_number(ends[1]), log=log)
    return FloatDistribution(low, high, log=log)
