"""A run's folder."""

import os
import pkgutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd
import torch
from pydantic import ValidationError

from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import PathLike, file_lock, read_json, write_json
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.tables import read_rows, write_rows
from aqa_pipeline.base.values import parse_number
from aqa_pipeline.dataset.hdf5 import FeatureFile, Recipe
from aqa_pipeline.dataset.recipes import recipe_differences
from aqa_pipeline.models.clips import Clips, Data
from aqa_pipeline.models.loop import read_tensors
from aqa_pipeline.models.partition import Event, Partition
from aqa_pipeline.models.registry import model_named, resolve_settings
from aqa_pipeline.models.scorer import Scorer, Shape
from aqa_pipeline.models.settings import Changes, RunSettings

FORMAT_VERSION = 2
RECORD, SETTINGS, WEIGHTS, CHECKPOINT = "run.json", "settings.json", "weights.safetensors", "checkpoint.safetensors"
METRICS, PREDICTIONS, CURVES, EVALUATION = "metrics.json", "predictions.csv", "curves.csv", "evaluation.json"
RESULTS = (WEIGHTS, SETTINGS, METRICS, PREDICTIONS)
_TEXT_COLUMNS = ("clip_id", "split", "apparatus", "rule")


class RunRecord(Record):
    format_version: int = FORMAT_VERSION
    model: str
    preset: str
    fold: int | None
    dataset: str  # relative to the run's folder
    dataset_sha256: str
    recipe: Recipe
    feature_width: int
    apparatus: list[str]  # of each event
    rules: list[str] | None = None  # of each event; format 1 has none
    from_pairs: bool = False
    finished: bool = False

    @property
    def shape(self) -> Shape:
        rules = self.rules or [""] * len(self.apparatus)
        return Shape(self.feature_width, list(map(Event, self.apparatus, rules)), self.from_pairs)


def scorer_class(model: str) -> type[Scorer]:
    return pkgutil.resolve_name(model_named(model).scorer)


def stored_settings(model: str, stored: Changes | Path) -> RunSettings:
    """Settings as a run or a search wrote them. What they lack did not exist in format 1."""
    return resolve_settings(model, None, model_named(model).settings.FORMAT_1, stored)


def agrees(stored: Changes, settings: RunSettings) -> bool:
    """Whether stored settings are these, in every key that they have. The covariance's only count where it is used."""
    now = settings.model_dump(mode="json")
    unused = "covariance_" if stored.get("covariance_weight") == now.get("covariance_weight") == 0 else "-"
    return all(now.get(key) == value for key, value in stored.items() if not key.startswith(unused))


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord
    settings: RunSettings

    @classmethod
    def open(cls, folder: PathLike, *, finished: bool = True) -> Self:
        path = Path(folder) / RECORD
        if not path.is_file():
            raise AqaError(f"{folder}: not a run's folder, for it has no {RECORD}. `aqa-pipeline train` makes one.")
        try:
            record = RunRecord.model_validate(read_json(path))
        except ValidationError as error:
            raise AqaError(f"{path}: {describe_invalid(error)}. Train again, into another folder.") from error
        if record.format_version > FORMAT_VERSION:
            raise AqaError(f"{path}: written by a newer release. Upgrade aqa-pipeline.")
        if finished and not record.finished:
            raise AqaError(f"{folder}: its training has not finished. Give the same `train` command to go on with it.")
        return cls(Path(folder), record, stored_settings(record.model, Path(folder) / SETTINGS))

    @property
    def title(self) -> str:
        return self.settings.title(self.record.model)

    def save(self, *, finished: bool = False) -> None:
        write_json(self.folder / SETTINGS, self.settings.model_dump(mode="json"))
        write_json(self.folder / RECORD, self.record.model_dump() | {"finished": finished})

    def dataset(self, given: PathLike | None) -> Path:
        """The dataset that is given, or else the one trained on."""
        path = Path(os.path.normpath(self.folder.resolve() / self.record.dataset) if given is None else given)
        if given is None and not path.is_file():
            raise AqaError(f"{self.folder}: its dataset is no longer at {path}. Name it with --dataset.")
        return path

    def check_recipe(self, file: FeatureFile) -> None:
        if differences := recipe_differences(self.record.recipe, file.recipe):
            older = isinstance(self.record.recipe, dict) and self.record.recipe.get("version") == 1
            raise AqaError(
                f"{file.path}: these features come from another recipe than those that {self.folder} was trained on "
                f"(the run's first: {'; '.join(differences)}). Extract them with the run's recipe"
                f"{' (and --recipe-version 1)' * older}, or train on these."
            )

    def check_features(self, file: FeatureFile, clips: Clips) -> None:
        self.check_recipe(file)
        if len(clips) and clips.width != self.record.feature_width:
            raise AqaError(
                f"{file.path}: its segments have {clips.width} values, and {self.folder} was trained on "
                f"{self.record.feature_width}. Use features of the same backbone."
            )

    def scorer(self) -> Scorer:
        remedy = "Copy the run's folder again, or train again."
        scorer = scorer_class(self.record.model).untrained(self.settings, self.record.shape)
        try:
            scorer.load(read_tensors(self.folder / WEIGHTS, remedy)[0], self.record.format_version)
        except RuntimeError as error:
            raise AqaError(f"{self.folder / WEIGHTS}: it does not fit {SETTINGS}. {remedy}") from error
        return scorer.eval()

    def applied_to(self, data: Data, fold: int | None, device: torch.device) -> tuple[Partition, pd.DataFrame]:
        """The dataset's splits, and predictions by row: on the run's own data, those made in training."""
        self.check_features(data.file, data.clips)
        partition = data.partition(model_named(self.record.model).learns_from, fold)
        if (data.sha256, fold) == (self.record.dataset_sha256, self.record.fold):
            stored = self.predictions()
            stored = stored.set_axis(data.clips.rows_of(stored["clip_id"])).drop(index=-1, errors="ignore")
            if not len(partition.rows("val")) and len(lent := stored.index[stored["split"] == "val"]):
                partition = partition.validating_on(lent.to_numpy())
            return partition, stored.drop(columns=list(_TEXT_COLUMNS), errors="ignore")
        scorer = self.scorer()
        warnings = partition.warnings + data.clips.warnings + scorer.warnings_about(data.clips)
        return replace(partition, warnings=warnings), scorer.predict(data.clips, scorer.scorable(data.clips), device)

    def predictions(self) -> pd.DataFrame:
        path = self.folder / PREDICTIONS
        table = pd.DataFrame([row.cells for row in read_rows(path, ("clip_id", "split", "score", "ridge"))])
        numbers = [column for column in table.columns if column not in _TEXT_COLUMNS]
        try:
            return table.assign(
                **{key: [parse_number(text) if text else float("nan") for text in table[key]] for key in numbers}
            )
        except ValueError as error:
            raise AqaError(f"{path}: {error}. Undo the edit, or train again with --overwrite.") from error


def write_predictions(path: Path, clips: Clips, splits: str | pd.Series, predictions: pd.DataFrame) -> None:
    """`predictions` is by row, and `splits` one word or a Series by row."""
    table = predictions.join(clips.table[["clip_id", "apparatus", "rule"]]).assign(split=splits)
    write_rows(
        path,
        ["clip_id", "split", *predictions.columns, "apparatus", *["rule"] * (table["rule"].nunique() > 1)],
        (dict(zip(table.columns, row, strict=True)) for row in table.to_numpy()),
    )


def check_output(output: PathLike, suffix: str, runs: list[Run]) -> Path:
    """A slip of the hand must not replace a video, a dataset or a run's own results."""
    path = Path(output)
    if path.is_dir() or (path.exists() and path.suffix.lower() != suffix):
        raise AqaError(f"{path}: this exists, and is not a {suffix} file. Name another output.")
    if path.name in (RECORD, CURVES, *RESULTS) and any(path.resolve().parent == run.folder.resolve() for run in runs):
        raise AqaError(f"{path}: this is part of the run. Name another output.")
    return path


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    if folder.is_file():
        raise AqaError(f"{folder}: this is a file. Name a folder for the output.")
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(file_lock(folder / ".lock", wait=False))
        except TimeoutError as error:
            remedy = "Wait for it, or name another folder."
            raise AqaError(f"{folder}: another command is writing here. {remedy}") from error
        yield
