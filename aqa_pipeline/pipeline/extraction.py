"""From a list of clips to an HDF5 file and a report, for a project and for loose videos alike."""

import filecmp
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory
from unicodedata import category

from pydantic import ValidationError

from aqa_pipeline.base.cache import Digests, JsonCache
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import PathLike, file_sha256, one_or_many
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.dataset.hdf5 import ClipFeatures, FeatureFile, Recipe, write_feature_file
from aqa_pipeline.dataset.recipes import describe_recipe
from aqa_pipeline.extractors.checkpoint_notes import recall
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.sampling import SEGMENT_FRAMES
from aqa_pipeline.extractors.settings import ExtractSettings, existing_checkpoint
from aqa_pipeline.extractors.store import FeatureStore
from aqa_pipeline.extractors.tasks import (
    Failed,
    Finished,
    Job,
    Method,
    Progress,
    Ready,
    Span,
    Unusable,
    VideoTask,
    extract_video,
)
from aqa_pipeline.pipeline.executors import choose_executor
from aqa_pipeline.pipeline.executors.contract import Executor, TaskFailed


def assemble(store: FeatureStore, recipe: FeatureRecipe, spans: Mapping[str, Span], target: Path) -> bool:
    """Swap in a file of these clips, by id. False if `target` already held just that."""
    cosine = store.cosine(recipe)
    clips = (
        ClipFeatures(clip_id, clip.features, clip.segment_times)
        for clip_id, span in spans.items()
        if (clip := store.load(recipe, span))
    )
    scratch = store.folder / target.name  # here, where the next run sweeps up after a kill
    write_feature_file(scratch, recipe.as_json(), clips, attributes={"cosine_to_fp32": cosine} if cosine else {})
    if target.is_file() and filecmp.cmp(scratch, target, shallow=False):
        scratch.unlink()
        return False
    scratch.replace(target)
    return True


class Extraction:
    """One run over a locked store."""

    def __init__(self, store: FeatureStore, method: Method, jobs: Sequence[Job]) -> None:
        self._store, self._jobs = store, jobs
        self.method = replace(method, recipe=store.settle(method.recipe))
        self.computed: set[Span] = set()
        self._frame_counts: dict[Span, int] = {}
        self._failures: dict[Span, str] = {}

    def run(self, executor: Executor) -> None:
        while not self._run_missing(executor):
            pass

    def finished(self) -> dict[str, Span]:
        """By clip id."""
        return {job.clip_id: job.span for job in self._jobs if self._frame_counts.get(job.span, 0) >= SEGMENT_FRAMES}

    def segment_count(self) -> int:
        return sum(self._frame_counts[span] // SEGMENT_FRAMES for span in self.finished().values())

    def rejects(self) -> list[Reject]:
        finished = self.finished()
        return [self._reject(job) for job in self._jobs if job.clip_id not in finished]

    def _reject(self, job: Job) -> Reject:
        if job.span not in self._frame_counts:
            return Reject(clip_id=job.clip_id, source=job.source, reason=self._failures[job.span], failed=True)
        reason = (
            f"it is too short: {self._frame_counts[job.span]} frames, where a segment takes {SEGMENT_FRAMES}. "
            "Lengthen the clip, or give a higher --fps."
        )
        return Reject(clip_id=job.clip_id, source=job.source, reason=reason)

    def _run_missing(self, executor: Executor) -> bool:
        """False if it must begin again, because workers on unlike machines chose unlike precisions."""
        missing = self._missing()
        request = self.method.recipe
        with progress_bar(f"Extracting ({request.backbone})", sum(job.effort for job in missing.values())) as advance:
            for task, message in executor.run(extract_video, self._tasks(list(missing.values()))):
                match message:
                    case Unusable(reason):
                        raise AqaError(reason)
                    case Ready(recipe) if self.method.recipe not in (request, recipe):
                        return False
                    case Ready(recipe, cosine):
                        self._store.register(recipe, self.method.weights is None, cosine)
                        self.method = replace(self.method, recipe=recipe)
                    case Progress(span, share):
                        advance(missing[span].effort * share)
                    case Finished(span, frame_count):
                        self._store.save(self.method.recipe, message)
                        self._frame_counts[span] = frame_count
                        self.computed.add(span)
                    case Failed(span, reason):
                        self._failures[span] = reason
                    case TaskFailed(reason):
                        for span in task.spans:
                            self._failures.setdefault(span, reason)
        return True

    def _missing(self) -> dict[Span, Job]:
        jobs = {job.span: job for job in self._jobs}
        kept = (self._store.load(self.method.recipe, span) for span in jobs)
        self._frame_counts = {clip.span: clip.frame_count for clip in kept if clip}
        return {span: job for span, job in jobs.items() if span not in self._frame_counts}

    def _tasks(self, jobs: list[Job]) -> list[VideoTask]:
        return [
            VideoTask(video, tuple(sorted((job.span for job in own), key=lambda span: span.start_seconds)), self.method)
            for video, own in grouped(jobs, lambda job: job.video).items()
        ]


def write_features(
    store: FeatureStore, method: Method, jobs: Sequence[Job], executor: Executor, target: Path
) -> Report:
    """The caller holds the store's lock."""
    extraction = Extraction(store, method, jobs)
    extraction.run(executor)
    recipe, finished, rejects = extraction.method.recipe, extraction.finished(), extraction.rejects()
    recipe_before = _recipe_of(target)
    changed = assemble(store, recipe, finished, target)
    computed = sum(span in extraction.computed for span in finished.values())
    report = Report(
        f"extract: {counted(len(finished), 'clip')}, {counted(extraction.segment_count(), 'segment')} ({recipe})",
        outputs=[target],
        details=[f"{computed:,} computed, {len(finished) - computed:,} kept from before"],
        warnings=[f"{reject.clip_id} is left out: {reject.reason}" for reject in rejects if not reject.failed],
        rejects=rejects,
        up_to_date=not (changed or extraction.computed or any(reject.failed for reject in rejects)),
    )
    if cosine := store.cosine(recipe):
        report.details.append(f"On a trial segment, {recipe.precision} has a cosine of {cosine:.6f} to fp32")
    if recipe_before not in (None, recipe.as_json()):
        report.details.append(
            f"{target.name} held another recipe before ({describe_recipe(recipe_before or '')}). Its clips are kept: "
            "give its options to go back, or --clear-unused to delete them."
        )
    return report


def clear_unused_clips(store: FeatureStore, jobs: Sequence[Job], target: Path, report: Report) -> None:
    """Delete the stored clips that `target` is not made of, and say so. The caller holds the store's lock."""
    if report.failures:  # a disk that is not mounted must not cost its videos' features
        report.warnings.append("No stored clips were deleted, because some items failed. Mend or remove those first.")
        return
    count = store.clear_unused(FeatureRecipe.from_json(_recipe_of(target)), [job.span for job in jobs])
    report.details.append(f"Deleted {counted(count, 'stored clip')} of other recipes, times or videos")


def _recipe_of(path: Path) -> Recipe | None:
    try:
        with FeatureFile(path) as file:
            return file.recipe
    except AqaError:
        return None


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
        digests = Digests(target.parent, JsonCache(store.folder / "cache"))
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
        jobs, unreadable = _jobs(paths, Digests(store.folder, JsonCache(store.folder / "cache")))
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
