"""What lasts between runs: finished clips, in a folder per recipe, and this user's notes on checkpoints."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from aqa_pipeline.base.cache import JsonCache
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import atomic_path, file_lock, read_json, value_sha256, write_json
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.extractors.recipe import FeatureRecipe

_RECORD = "recipe.json"


@dataclass(frozen=True)
class Span:
    """The footage of a clip. Its features depend on this and the recipe alone, so a renamed clip keeps them."""

    video_sha256: str
    start_seconds: float = 0.0
    end_seconds: float | None = None  # None: to the video's end
    mirrored: bool = False

    @property
    def key(self) -> str:
        times = [None if time is None else f"{time:.6f}" for time in (self.start_seconds, self.end_seconds)]
        return value_sha256([self.video_sha256, *times])[:32] + ("-mirrored" if self.mirrored else "")


@dataclass(frozen=True)
class Finished:
    span: Span
    frame_count: int
    features: np.ndarray  # (K, C); K is 0 if the span is too short
    segment_times: np.ndarray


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

    def settle(self, requests: Sequence[FeatureRecipe]) -> FeatureRecipe:
        """The first stored recipe that meets a request, so that another machine or release redoes nothing.

        Without one, the first request.
        """
        for record, request in product(sorted(self._records(), key=lambda record: record.number), requests):
            known = record.recipe
            if known.precision not in ("fp32", request.precision) and record.cosine is None:
                continue  # it never passed its trial
            filled = replace(
                request,
                weights_sha256=request.weights_sha256 or (known.weights_sha256 if record.default_weights else None),
                precision=known.precision if request.precision == "auto" else request.precision,
                preprocessing=request.preprocessing or known.preprocessing,
            )
            if filled == known:
                return known
        return requests[0]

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
    backbone = re.sub(r"[^A-Za-z0-9_]+", "_", recipe.backbone)[-60:]
    return f"{backbone}-{recipe.precision}-{value_sha256(recipe.as_json())[:16]}"


def recall(key: object) -> Any:
    """What an earlier run of this user learnt about a checkpoint: where it is, or how well it bears a precision."""
    return _notes().get(key)


def remember(key: object, value: object) -> None:
    with suppress(OSError, UnicodeError):  # a note only saves work, and the home folder may be read-only
        _notes().put(key, value)


def _notes() -> JsonCache:
    return JsonCache(user_cache_path("aqa-pipeline", appauthor=False) / "checkpoints")
