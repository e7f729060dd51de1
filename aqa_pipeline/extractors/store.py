"""Finished clips on disk: a folder per recipe, an atomic file per clip."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import atomic_path, file_lock, read_json, value_sha256, write_json
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.tasks import Finished, Span

_RECORD = "recipe.json"


@dataclass(frozen=True)
class _Record:
    recipe: FeatureRecipe
    number: int  # in the order of first use
    default_weights: bool
    cosine: float | None


class FeatureStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for any other run, and sweeps up after killed ones."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(file_lock(self.folder / "lock", wait=False))
            except TimeoutError:
                with progress_bar("Waiting for another run on this output", 1):
                    stack.enter_context(file_lock(self.folder / "lock"))
            for scratch in self.folder.rglob(".*.partial.*"):
                scratch.unlink()
            yield

    def settle(self, request: FeatureRecipe) -> FeatureRecipe:
        """Fill in what the request leaves open as it was first filled in, so that another machine redoes nothing."""
        for record in sorted(self._records(), key=lambda record: record.number):
            known = record.recipe
            if known.precision not in ("fp32", request.precision) and record.cosine is None:
                continue  # it never passed its trial
            filled = replace(
                request,
                weights_sha256=request.weights_sha256 or (known.weights_sha256 if record.default_weights else None),
                precision=known.precision if request.precision == "auto" else request.precision,
            )
            if filled == known:
                return known
        return request

    def register(self, recipe: FeatureRecipe, default_weights: bool, cosine: float | None) -> None:
        records = {record.recipe: record for record in self._records()}
        number = 1 + max((record.number for record in records.values()), default=0)
        known = records.get(recipe, _Record(recipe, number, default_weights, cosine))
        record = replace(known, default_weights=known.default_weights or default_weights, cosine=known.cosine or cosine)
        write_json(self._folder_of(recipe) / _RECORD, vars(record) | {"recipe": recipe.as_json()})

    def cosine(self, recipe: FeatureRecipe) -> float | None:
        return next((record.cosine for record in self._records() if record.recipe == recipe), None)

    def save(self, recipe: FeatureRecipe, clip: Finished) -> None:
        with atomic_path(self.file_of(recipe, clip.span)) as scratch:
            np.savez(scratch, frame_count=clip.frame_count, features=clip.features, segment_times=clip.segment_times)

    def load(self, recipe: FeatureRecipe, span: Span) -> Finished | None:
        """None if the clip is yet to be done, or its file has been damaged since."""
        try:
            with self.file_of(recipe, span).open("rb") as file, np.load(file) as arrays:
                return Finished(span, int(arrays["frame_count"]), arrays["features"], arrays["segment_times"])
        except (FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError):
            return None

    def clear_unused(self, recipe: FeatureRecipe, spans: list[Span]) -> int:
        """Delete other recipes, and this one's clips that are no longer wanted. Returns the number of clips."""
        wanted = {self.file_of(recipe, span) for span in spans}
        folders = {path.parent for path in self.folder.glob(f"*/{_RECORD}")}
        unused = [path for folder in folders for path in folder.glob("*.npz") if path not in wanted]
        for path in unused:
            path.unlink()
        for folder in folders - {self._folder_of(recipe)}:
            shutil.rmtree(folder)
        return len(unused)

    def _records(self) -> Iterator[_Record]:
        for path in self.folder.glob(f"*/{_RECORD}"):
            with suppress(AqaError):  # another release's recipe is left alone
                stored = read_json(path)
                recipe = FeatureRecipe.from_json(stored["recipe"])
                yield _Record(recipe, stored["number"], stored["default_weights"], stored["cosine"])

    def _folder_of(self, recipe: FeatureRecipe) -> Path:
        return self.folder / _folder_name(recipe)

    def file_of(self, recipe: FeatureRecipe, span: Span) -> Path:
        return self._folder_of(recipe) / f"{span.key}.npz"


@cache
def _folder_name(recipe: FeatureRecipe) -> str:
    return f"{recipe.backbone}-{recipe.precision}-{value_sha256(recipe.as_json())[:16]}"
