"""From a list of clips to an HDF5 file and a report, for a project and for loose videos alike."""

import filecmp
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory
from unicodedata import category

from pydantic import ValidationError

from aqa_pipeline.base import limits
from aqa_pipeline.base.cache import Digests, JsonCache
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import PathLike, file_sha256, file_stamp, one_or_many
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.dataset.hdf5 import ClipFeatures, FeatureFile, Recipe, write_feature_file
from aqa_pipeline.dataset.recipes import describe_recipe
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.settings import RECIPE_VERSION, ExtractSettings, existing_checkpoint
from aqa_pipeline.extractors.store import FeatureStore, Finished, Span, recall
from aqa_pipeline.extractors.tasks import Failed, Method, Progress, Ready, Slower, Task, Unusable, extract_clips
from aqa_pipeline.pipeline.executors import choose_executor
from aqa_pipeline.pipeline.executors.contract import Executor, TaskFailed
from aqa_pipeline.pipeline.executors.local import LocalProcesses, visible_gpus
from aqa_pipeline.pipeline.executors.ray import RayCluster

# Short videos share a task, so that its decoders and batches are full.
_MOST_TASK_VIDEOS = 64
_MOST_TASK_BYTES = 1024 * limits.MIB
_TASKS_A_WORKER = 4  # or one would still be busy long after the others

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    clip_id: str
    source: str  # the video as the user named it
    video: Path  # absolute
    span: Span
    effort: float  # for the time left, in any unit that all jobs share
    stamp: object  # the `file_stamp` of the file that has the span's footage


class Extraction:
    """One run over a locked store: it hands out the clips that are missing, and saves each as it comes back."""

    def __init__(self, store: FeatureStore, method: Method, jobs: Sequence[Job], flip: bool = False) -> None:
        self._store, self._jobs, self._request = store, jobs, method.recipe
        self._views = (False, True) if flip else (False,)
        self.method = method
        self.computed: set[Span] = set()
        self.warnings: set[str] = set()
        self._counts: dict[Span, tuple[int, int]] = {}  # of frames and segments
        self._failures: dict[Span, str] = {}
        self._alone: set[Path] = set()  # videos of a task that crashed, one of which is to blame

    def run(self, executor: Executor) -> None:
        while not self._run_missing(executor):
            pass

    def spans(self, job: Job) -> list[Span]:
        return [replace(job.span, mirrored=mirrored) for mirrored in self._views]

    def finished(self) -> list[Job]:
        return [job for job in self._jobs if all(self._counts.get(span, (0, 0))[1] for span in self.spans(job))]

    def clips(self) -> Iterator[ClipFeatures]:
        for job in self.finished():
            plain, *mirrored = (self._store.load(self.method.recipe, span) for span in self.spans(job))
            if plain:
                twin = mirrored[0].features if mirrored and mirrored[0] else None
                yield ClipFeatures(job.clip_id, plain.features, plain.segment_times, twin)

    def segment_count(self) -> int:
        return sum(self._counts[job.span][1] for job in self.finished())

    def rejects(self) -> list[Reject]:
        finished = {job.clip_id for job in self.finished()}
        return [self._reject(job) for job in self._jobs if job.clip_id not in finished]

    def _reject(self, job: Job) -> Reject:
        if lost := [span for span in self.spans(job) if span not in self._counts]:
            reason = self._failures[lost[0]]
            return Reject(clip_id=job.clip_id, source=job.source, reason=reason, failed=True, code="no_features")
        reason = (
            f"it is too short: {self._counts[job.span][0]} frames, where a segment takes "
            f"{self.method.recipe.segment_frames}. Lengthen the clip, or give a higher --fps or fewer --segment-frames."
        )
        return Reject(clip_id=job.clip_id, source=job.source, reason=reason, code="too_short")

    def _run_missing(self, executor: Executor) -> bool:
        """False if it must go round again: for a crashed task's videos, or as workers chose unlike precisions."""
        missing, asked, alone = self._missing(), self.method.recipe, len(self._alone)
        with progress_bar(f"Extracting ({asked.backbone})", sum(job.effort for job in missing.values())) as advance:
            for task, message in executor.run(extract_clips, self._tasks(missing, executor)):
                match message:
                    case Unusable(reason):
                        raise AqaError(reason)
                    case Ready() if not self._agree_on(message, asked):
                        return False
                    case Slower(reason):
                        self.warnings.add(reason)
                    case Progress(span, share):
                        advance(missing[span].effort * share)
                    case Finished(span) if self._is_unchanged(span, missing[span]):
                        self._store.save(self.method.recipe, message)
                        self._counts[span] = message.frame_count, len(message.features)
                        self.computed.add(span)
                    case Failed(span, reason):
                        self._failures[span] = reason
                    case TaskFailed(reason):
                        self._note_crash(task, reason)
        return len(self._alone) == alone

    def _missing(self) -> dict[Span, Job]:
        jobs = {span: job for job in self._jobs for span in self.spans(job)}
        kept = (self._store.load(self.method.recipe, span) for span in jobs)
        self._counts = {clip.span: (clip.frame_count, len(clip.features)) for clip in kept if clip}
        untried = [span for span in jobs if span not in self._counts and span not in self._failures]
        _log.info("%s: %d stored, %d to do", self.method.recipe, len(self._counts), len(untried))
        return {span: jobs[span] for span in untried if self._is_unchanged(span, jobs[span])}

    def _is_unchanged(self, span: Span, job: Job) -> bool:
        """Another video's features must never be stored under this one's hash."""
        if file_stamp(job.video) == job.stamp:
            return True
        self._failures[span] = f"{job.source} was changed or removed during the run. Run the command again."
        return False

    def _agree_on(self, ready: Ready, asked: FeatureRecipe) -> bool:
        """The first recipe to pass its trial holds for all workers."""
        self._store.register(ready.recipe, self.method.weights is None, ready.cosine)
        if self.method.recipe in (asked, ready.recipe):
            self.method = replace(self.method, recipe=ready.recipe)
            return True
        if (settled := self._store.settle([self._request])) != self._request:
            self.method = replace(self.method, recipe=settled)
        return False

    def _note_crash(self, task: Task, reason: str) -> None:
        if len(task.videos) > 1:
            self._alone |= task.videos.keys()
            return
        for spans in task.videos.values():
            self._failures = dict.fromkeys(spans, reason) | self._failures

    def _tasks(self, missing: dict[Span, Job], executor: Executor) -> list[Task]:
        videos = grouped(sorted(missing, key=lambda span: span.start_seconds), lambda span: missing[span].video)
        workers = _worker_count(executor) if len(videos) > 1 else 1
        most = min(_MOST_TASK_VIDEOS, len(videos) // (_TASKS_A_WORKER * workers) if workers > 1 else len(videos))
        tasks: list[Task] = []
        room = 0
        for video in dict.fromkeys(job.video for job in missing.values()):
            size = _MOST_TASK_BYTES + 1 if video in self._alone else video.stat().st_size
            if not tasks or size > room or len(tasks[-1].videos) >= most:
                tasks.append(Task({}, self.method))
                room = _MOST_TASK_BYTES
            tasks[-1].videos[video] = videos[video]
            room -= size
        return tasks


def _worker_count(executor: Executor) -> int:
    if isinstance(executor, RayCluster):
        return executor.workers or 64  # its size is not known before it is joined
    return executor.workers or len(visible_gpus()) or 1 if isinstance(executor, LocalProcesses) else 1


def write_features(
    store: FeatureStore,
    settings: ExtractSettings,
    weights: tuple[Path | None, str | None],
    jobs: Sequence[Job],
    executor: Executor,
    target: Path,
) -> Report:
    """`weights` are a checkpoint and its hash, or None for the default ones. The caller holds the store's lock."""
    method = Method(store.settle(FeatureRecipe.requests(settings, weights[1])), weights[0], settings.device)
    extraction = Extraction(store, method, jobs, settings.flip)
    extraction.run(executor)
    recipe, finished, rejects = extraction.method.recipe, extraction.finished(), extraction.rejects()
    recipe_before = _recipe_of(target)
    changed = _assemble(store, extraction, target)
    computed = sum(not extraction.computed.isdisjoint(extraction.spans(job)) for job in finished)
    amount = f"{counted(len(finished), 'clip')}, {counted(extraction.segment_count(), 'segment')}"
    report = Report(
        f"extract: {amount}{', also mirrored' if settings.flip else ''} ({recipe})",
        outputs=[target],
        details=[f"{computed:,} computed, {len(finished) - computed:,} kept from before"],
        warnings=sorted(extraction.warnings)
        + [f"{reject.clip_id} is left out: {reject.reason}" for reject in rejects if not reject.failed],
        rejects=rejects,
        up_to_date=not (changed or extraction.computed or any(reject.failed for reject in rejects)),
    )
    if cosine := store.cosine(recipe):
        report.details.append(f"On a trial segment, {recipe.precision} has a cosine of {cosine:.6f} to fp32")
    if recipe.version < RECIPE_VERSION and not settings.recipe_version:
        report.details.append(
            f"The stored features are of recipe version {recipe.version}, so that is kept. --recipe-version "
            f"{RECIPE_VERSION} makes them all again: alike at 25 and 50 fps, deinterlaced and tone-mapped."
        )
    if recipe_before not in (None, recipe.as_json()):
        report.details.append(
            f"{target.name} held another recipe before ({describe_recipe(recipe_before or '')}). Its clips are kept: "
            "give its options to go back, or --clear-unused to delete them."
        )
    return report


def _assemble(store: FeatureStore, extraction: Extraction, target: Path) -> bool:
    """HDF5 does not survive a crash in mid-write, so it is swapped in whole. False if `target` already held this."""
    recipe = extraction.method.recipe
    cosine = store.cosine(recipe)
    scratch = store.folder / target.name  # here, where the next run sweeps up after a kill
    attributes = {"cosine_to_fp32": cosine} if cosine else {}
    write_feature_file(scratch, recipe.as_json(), extraction.clips(), attributes=attributes)
    if target.is_file() and filecmp.cmp(scratch, target, shallow=False):
        scratch.unlink()
        return False
    scratch.replace(target)
    return True


def clear_unused_clips(store: FeatureStore, spans: Sequence[Span], flip: bool, target: Path, report: Report) -> None:
    """Delete the stored clips that `target` is not made of, and say so. The caller holds the store's lock."""
    if report.failures:  # a disk that is not mounted must not cost its videos' features
        report.warnings.append("No stored clips were deleted, because some items failed. Mend or remove those first.")
        return
    wanted = [*spans, *(replace(span, mirrored=True) for span in spans if flip)]
    count = store.clear_unused(FeatureRecipe.from_json(_recipe_of(target)), wanted)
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
    fps: float | str | None = None,
    crop: str | None = None,
    segment_frames: int | None = None,
    segment_stride: int | None = None,
    flip: bool | None = None,
    recipe_version: int | None = None,
    clear_unused: bool = False,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Write the features of whole videos to one HDF5 file. Each is a clip, named by its file's stem.

    The options are those of `extract`. Finished videos are kept in the folder `<output>.parts`.
    """
    settings = _settings(
        backbone=backbone,
        precision=precision,
        device=device,
        decoder=decoder,
        fps=fps,
        crop=crop,
        segment_frames=segment_frames,
        segment_stride=segment_stride,
        flip=flip,
        recipe_version=recipe_version,
    )
    paths, target, checkpoint = _by_clip_id(videos), Path(output).absolute(), existing_checkpoint(weights)
    runs_on = choose_executor(workers, executor, address)
    unnamed = sorted(_clips_in(target) - paths.keys())
    store = FeatureStore(target.with_name(f"{target.name}.parts"))
    with store.locked():
        digests = Digests(target.parent, JsonCache(store.folder / "cache"))
        jobs, unreadable = _jobs(paths, digests)
        sha256 = digests.of(checkpoint) if checkpoint else None
        digests.save()
        report = write_features(store, settings, (checkpoint, sha256), jobs, runs_on, target)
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
            clear_unused_clips(store, [job.span for job in jobs], settings.flip, target, report)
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
        for warning in sorted(extraction.warnings):
            _log.warning(warning)
        results: list[ClipFeatures | Reject] = [*unreadable, *extraction.rejects(), *extraction.clips()]
    by_id = {result.clip_id: result for result in results}
    yield from (by_id[clip_id] for clip_id in paths)


def _settings(**options: object) -> ExtractSettings:
    try:
        return ExtractSettings.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise AqaError(describe_invalid(error)) from error


def _last_seen(recipe: FeatureRecipe) -> Path | None:
    path = Path(recall(["path", recipe.weights_sha256]) or "")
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
    stamps = {path: file_stamp(path) for path in readable}
    hashes = dict(zip(readable, digests.of_many([path.absolute() for path in readable]), strict=True))
    for clip_id, path in paths.items():
        if sha256 := hashes.get(path):
            jobs.append(Job(clip_id, str(path), path.absolute(), Span(sha256), path.stat().st_size, stamps[path]))
        else:
            reason = f"{path}: there is no such file, or it may not be read. Check the path and its permissions."
            rejects.append(Reject(clip_id=clip_id, source=str(path), reason=reason, failed=True, code="missing_video"))
    return jobs, rejects


def _clips_in(target: Path) -> set[str]:
    """What the output holds now. A slip of the hand must not replace a video or a finished dataset."""
    try:
        with FeatureFile(target) as file:
            if not file.has_labels:
                return set(file.clip_ids())
    except AqaError:
        if target.is_dir() or (target.exists() and target.suffix.lower() not in {".h5", ".hdf5"}):
            raise AqaError(f"{target}: this exists and is not an .h5 file. Name another output.") from None
        return set()
    raise AqaError(f"{target}: this is a dataset with labels, which would be lost. Name another output.")
