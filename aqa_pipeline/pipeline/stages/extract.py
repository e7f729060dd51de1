"""extract: from clips.csv to features.h5."""

from dataclasses import replace
from pathlib import Path

from aqa_pipeline.base.files import PathLike, file_stamp, read_json, write_json
from aqa_pipeline.base.records import Clip
from aqa_pipeline.base.report import Report
from aqa_pipeline.extractors.backbones import find_backbone
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.settings import existing_checkpoint
from aqa_pipeline.extractors.store import FeatureStore, Span
from aqa_pipeline.pipeline.executors import choose_executor
from aqa_pipeline.pipeline.footage import VideoFacts, probe_videos
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stage import Stage
from aqa_pipeline.pipeline.stages.ingest import INGEST


def extract(
    manifest: PathLike = MANIFEST_NAME,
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
    """Compute the features of the project's clips, and write them to features.h5.

    The options are keys of the manifest's `extract` section, and but for `device` are written there.
    """
    project = Project.open(manifest, choose_executor(workers, executor, address))
    checkpoint = existing_checkpoint(weights)
    network = {"backbone": backbone, "weights": checkpoint and project.as_in_manifest(checkpoint)}
    before = project.manifest.extract
    if not checkpoint and project.with_options("extract", **network).manifest.extract.backbone != before.backbone:
        network["weights"] = ""  # the manifest's are another backbone's
    project = project.with_options(
        "extract",
        **network,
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
    report = EXTRACT.run(project)
    if clear_unused:
        _clear_unused(project, report)
    report.next_step = project.command("run")
    return report


def check_weights(project: Project) -> None:
    """Raise AqaError now if `extract` is going to need weights that cannot be had. Default ones are downloaded.

    Call it after ingest. Where every clip has its features, it loads nothing and asks no network.
    """
    settings, store = project.manifest.extract, feature_store(project)
    if EXTRACT.kept_report(project):
        return
    weights, sha256 = _checkpoint(project)
    recipe = store.settle(FeatureRecipe.requests(settings, sha256))
    spans = [replace(_span(clip), mirrored=view) for clip in project.clips() for view in {False, settings.flip}]
    if not all(store.file_of(recipe, span).is_file() for span in spans):
        checkpoint = existing_checkpoint(weights)
        backbone = find_backbone(settings.backbone)
        if not checkpoint:
            backbone.default_weights()


def feature_store(project: Project) -> FeatureStore:
    """Not under cache/, which people feel free to delete: this may be days of work."""
    return FeatureStore(project.output / "features")


def _span(clip: Clip) -> Span:
    return Span(clip.video_sha256, clip.start, clip.end)


def _clear_unused(project: Project, report: Report) -> None:
    from aqa_pipeline.pipeline.extraction import clear_unused_clips

    store = feature_store(project)
    with store.locked():
        spans = [_span(clip) for clip in project.clips()]
        clear_unused_clips(store, spans, project.manifest.extract.flip, project.features_h5, report)


def checkpoints_file(project: Project) -> Path:
    """The hash of each checkpoint that was used, by its name: a copy of a finished project needs no checkpoint."""
    return feature_store(project).folder / "checkpoints.json"


def _weights_sha256(project: Project) -> str | None:
    name, file = project.manifest.extract.weights, checkpoints_file(project)
    return name and (project.digest(project.path(name)) or (read_json(file).get(name) if file.is_file() else None))


def _checkpoint(project: Project) -> tuple[Path | None, str | None]:
    """The manifest's checkpoint and its hash. The file may be missing only if its hash is known."""
    name, sha256 = project.manifest.extract.weights, _weights_sha256(project)
    weights = project.path(name) if name else None
    return weights if sha256 else existing_checkpoint(weights), sha256


def _work(project: Project) -> Report:
    from aqa_pipeline.pipeline.extraction import Job, write_features  # loads h5py and pandas

    settings, clips, (weights, sha256) = project.manifest.extract, project.clips(), _checkpoint(project)
    # A video may have been replaced since ingest: a stamp counts only if the file still has the clip's footage.
    stamps = {video: file_stamp(project.path(video)) for video in {clip.video for clip in clips}}
    facts = probe_videos(project, sorted(stamps))
    found = {(video, known.sha256): stamps[video] for video, known in facts.items() if isinstance(known, VideoFacts)}
    jobs = [
        Job(
            clip.clip_id,
            clip.video,
            project.path(clip.video),
            _span(clip),
            effort=clip.end - clip.start,
            stamp=found.get((clip.video, clip.video_sha256)),
        )
        for clip in clips
    ]
    store, file = feature_store(project), checkpoints_file(project)
    with store.locked():
        if sha256:
            write_json(file, (read_json(file) if file.is_file() else {}) | {settings.weights: sha256})
        report = write_features(store, settings, (weights, sha256), jobs, project.executor, project.features_h5)
    report.up_to_date = False
    return report


def _inputs(project: Project) -> object:
    settings = project.manifest.extract.model_dump(exclude={"device"})
    return [settings, _weights_sha256(project), project.digest(project.clips_csv)]


EXTRACT = Stage(
    "extract",
    1,
    needs=lambda project: [INGEST],
    inputs=_inputs,
    outputs=lambda project: [project.features_h5],
    work=_work,
)
