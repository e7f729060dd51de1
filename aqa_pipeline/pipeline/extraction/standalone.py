"""Features of videos that belong to no project. Each video is one clip, named by its file's stem."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory
from unicodedata import category

from pydantic import ValidationError

from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import PathLike, file_sha256, one_or_many
from aqa_pipeline.base.hdf5 import ClipFeatures, FeatureFile, Recipe
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.extractors.checkpoint_notes import recall
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.settings import ExtractSettings, existing_checkpoint
from aqa_pipeline.pipeline.digests import Digests
from aqa_pipeline.pipeline.executors.choice import choose_executor
from aqa_pipeline.pipeline.extraction.driver import Extraction, Job
from aqa_pipeline.pipeline.extraction.messages import Method, Span
from aqa_pipeline.pipeline.extraction.store import FeatureStore
from aqa_pipeline.pipeline.extraction.writing import clear_unused_clips, write_features


def extract_videos(
    videos: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    backbone: str | None = None,
    weights: PathLike | None = None,
    precision: str | None = None,
    device: str | None = None,
    decoder: str | None = None,
    fps: float | None = None,
    crop: str | None = None,
    clear_unused: bool = False,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Write the videos' features to one HDF5 file. Finished videos are kept in the folder `<output>.parts`."""
    settings = _settings(backbone=backbone, precision=precision, device=device, decoder=decoder, fps=fps, crop=crop)
    paths, target, checkpoint = _by_clip_id(videos), Path(output).absolute(), existing_checkpoint(weights)
    runs_on = choose_executor(workers, executor, address)
    unnamed = sorted(_clips_in(target) - paths.keys())
    store = FeatureStore(target.with_name(f"{target.name}.parts"))
    with store.locked():
        digests = Digests(target.parent, store.folder / "digests.json")
        jobs, unreadable = _jobs(paths, digests)
        recipe = FeatureRecipe.from_settings(settings, digests.of(checkpoint) if checkpoint else None)
        digests.save()
        report = write_features(store, Method(recipe, checkpoint, settings.device), jobs, runs_on, target)
        if unnamed:
            report.warnings.append(
                f"{output} no longer holds {counted(len(unnamed), 'clip')}, such as {unnamed[0]}. To have them too, "
                "name all the videos in one command; finished ones are not computed again."
            )
        report.rejects = [reject.model_copy(update={"step": "extract"}) for reject in unreadable + report.rejects]
        write_records(store.folder / "rejects.csv", Reject, report.rejects)
        if report.rejects:
            report.outputs.append(store.folder / "rejects.csv")
        if clear_unused:
            clear_unused_clips(store, jobs, target, report)
    report.next_step = f"aqa-pipeline import {quote(str(output))} LABELS.csv -o dataset.h5"
    return report


def features_with_recipe(
    videos: Iterable[PathLike], recipe: Recipe, *, weights: PathLike | None = None, device: str | None = None
) -> Iterator[ClipFeatures | Reject]:
    """Features that suit a model trained on `recipe`, in the videos' order.

    Without `weights`, the recipe's checkpoint is taken from where it was last used, or else is the default one.
    """
    request = FeatureRecipe.from_json(recipe)
    paths, checkpoint = _by_clip_id(videos), existing_checkpoint(weights) or _last_seen(request)
    method = Method(request, checkpoint, "cpu" if request.precision == "int8" else _settings(device=device).device)
    with TemporaryDirectory() as folder:
        store = FeatureStore(Path(folder))
        jobs, unreadable = _jobs(paths, Digests(store.folder, store.folder / "digests.json"))
        extraction = Extraction(store, method, jobs)
        extraction.run(choose_executor())
        rejects = {reject.clip_id: reject for reject in unreadable + extraction.rejects()}
        finished = extraction.finished()
        for clip_id in paths:
            clip = store.load(request, finished[clip_id]) if clip_id in finished else None
            yield ClipFeatures(clip_id, clip.features, clip.segment_times) if clip else rejects[clip_id]


def _settings(**options: object) -> ExtractSettings:
    try:
        return ExtractSettings.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise AqaError(describe_invalid(error)) from error


def _last_seen(recipe: FeatureRecipe) -> Path | None:
    path = Path(recall(recipe.weights_sha256 or "", "path") or "")
    return path if path.is_file() and file_sha256(path) == recipe.weights_sha256 else None


def _by_clip_id(videos: PathLike | Iterable[PathLike]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in map(Path, one_or_many(videos)):
        if path.is_dir():
            raise AqaError(f"{path}: this is a folder. Name the videos in it, as in {quote(str(path))}/*.mp4")
        if path.stem == "." or any(category(character) in {"Cc", "Cs"} for character in str(path)):
            raise AqaError(f"{str(path)!a}: a clip's id is its file's name, and this one is not plain text. Rename it.")
        first = paths.setdefault(path.stem, path)
        if first.resolve() != path.resolve():
            raise AqaError(
                f"{first} and {path} would both get the clip id '{path.stem}'. Rename one, or list them in a "
                "manifest and give one an `id`."
            )
    if not any(path.is_file() for path in paths.values()):
        raise AqaError(f"{next(iter(paths.values()), 'videos')}: there is no such file. Check the path.")
    return paths


def _jobs(paths: dict[str, Path], digests: Digests) -> tuple[list[Job], list[Reject]]:
    jobs, rejects = [], []
    readable = [path for path in paths.values() if os.access(path, os.R_OK)]
    hashes = dict(zip(readable, digests.of_many([path.absolute() for path in readable]), strict=True))
    for clip_id, path in paths.items():
        if sha256 := hashes.get(path):
            jobs.append(Job(clip_id, str(path), path.absolute(), Span(sha256), effort=path.stat().st_size))
        else:
            reason = f"{path}: there is no such file, or it may not be read. Check the path and its permissions."
            rejects.append(Reject(clip_id=clip_id, source=str(path), reason=reason, failed=True))
    return jobs, rejects


def _clips_in(target: Path) -> set[str]:
    """What the output holds now. A slip of the hand must not replace a video or a finished dataset."""
    try:
        with FeatureFile(target) as file:
            if file.table("labels") is None:
                return set(file.clip_ids())
    except AqaError:
        if target.is_dir() or (target.exists() and target.suffix.lower() not in {".h5", ".hdf5"}):
            raise AqaError(f"{target}: this exists and is not an .h5 file. Name another output.") from None
        return set()
    raise AqaError(f"{target}: this is a dataset with labels, which would be lost. Name another output.")
