"""extract: from clips.csv to features.h5."""

from pathlib import Path

from aqa_pipeline.base.files import PathLike, read_json, write_json
from aqa_pipeline.base.report import Report
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.settings import existing_checkpoint
from aqa_pipeline.extractors.store import FeatureStore
from aqa_pipeline.extractors.tasks import Job, Method, Span
from aqa_pipeline.pipeline.executors import choose_executor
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
    fps: float | None = None,
    crop: str | None = None,
    clear_unused: bool = False,
    workers: int | None = None,
    executor: str = "local",
    address: str | None = None,
) -> Report:
    """Write features.h5. The options are written into the manifest's `extract` section."""
    project = Project.open(manifest, choose_executor(workers, executor, address))
    checkpoint = existing_checkpoint(weights)
    network = {"backbone": backbone, "weights": checkpoint and project.as_in_manifest(checkpoint)}
    before = project.manifest.extract
    if not checkpoint and project.with_options("extract", **network).manifest.extract.backbone != before.backbone:
        network["weights"] = ""  # the manifest's are another backbone's
    project = project.with_options(
        "extract", **network, precision=precision, device=device, decoder=decoder, fps=fps, crop=crop
    )
    report = EXTRACT.run(project)
    if clear_unused:
        _clear_unused(project, report)
    report.next_step = project.command("run")
    return report


def feature_store(project: Project) -> FeatureStore:
    """Not under cache/, which people feel free to delete: this may be days of work."""
    return FeatureStore(project.output / "features")


def _jobs(project: Project) -> list[Job]:
    return [
        Job(
            clip.clip_id,
            clip.video,
            project.path(clip.video),
            Span(clip.video_sha256, clip.start, clip.end),
            effort=clip.end - clip.start,
        )
        for clip in project.clips()
    ]


def _clear_unused(project: Project, report: Report) -> None:
    from aqa_pipeline.pipeline.extraction import clear_unused_clips

    store = feature_store(project)
    with store.locked():
        clear_unused_clips(store, _jobs(project), project.features_h5, report)


def checkpoints_file(project: Project) -> Path:
    """The hash of each checkpoint that was used, by its name: a copy of a finished project needs no checkpoint."""
    return feature_store(project).folder / "checkpoints.json"


def _weights_sha256(project: Project) -> str | None:
    name, file = project.manifest.extract.weights, checkpoints_file(project)
    return name and (project.digest(project.path(name)) or (read_json(file).get(name) if file.is_file() else None))


def _work(project: Project) -> Report:
    from aqa_pipeline.pipeline.extraction import write_features  # loads h5py and pandas

    settings, sha256 = project.manifest.extract, _weights_sha256(project)
    weights = project.path(settings.weights) if settings.weights else None
    if not sha256:
        existing_checkpoint(weights)
    method = Method(FeatureRecipe.from_settings(settings, sha256), weights, settings.device)
    store, file = feature_store(project), checkpoints_file(project)
    with store.locked():
        if sha256:
            write_json(file, (read_json(file) if file.is_file() else {}) | {settings.weights: sha256})
        report = write_features(store, method, _jobs(project), project.executor, project.features_h5)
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
