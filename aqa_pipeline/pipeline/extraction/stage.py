"""extract: from clips.csv to features.h5."""

from functools import partial

from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.report import Report
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.settings import existing_checkpoint
from aqa_pipeline.pipeline.executors.choice import choose_executor
from aqa_pipeline.pipeline.extraction.driver import Job, UnusableMethod
from aqa_pipeline.pipeline.extraction.messages import Method, Span
from aqa_pipeline.pipeline.extraction.options import Options, choose, keep
from aqa_pipeline.pipeline.extraction.store import FeatureStore
from aqa_pipeline.pipeline.ingest import INGEST
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stage import Stage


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
    """Write features.h5. The options override the manifest's `extract` section, for later stages too."""
    project = Project.open(manifest, choose_executor(workers, executor, address))
    checkpoint = existing_checkpoint(weights)
    given = {
        "backbone": backbone,
        "weights": checkpoint and project.as_in_manifest(checkpoint),
        "precision": precision,
        "device": device,
        "decoder": decoder,
        "fps": fps,
        "crop": crop,
    }
    given = {name: value for name, value in given.items() if value is not None}
    project.with_settings("extract", **given)  # refuses a bad option before any work
    report = _stage(given).run(project)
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
    from aqa_pipeline.pipeline.extraction.writing import clear_unused_clips

    store = feature_store(project)
    with store.locked():
        clear_unused_clips(store, _jobs(project), project.features_h5, report)


def _work(given: Options | None, project: Project) -> Report:
    from aqa_pipeline.pipeline.extraction.writing import write_features  # loads h5py and pandas

    choice = choose(project, given)
    settings = choice.settings
    weights = project.path(settings.weights) if settings.weights else None
    if not choice.weights_sha256:
        existing_checkpoint(weights)
    method = Method(FeatureRecipe.from_settings(settings, choice.weights_sha256), weights, settings.device)
    store = feature_store(project)
    with store.locked():
        before = choose(project, None)
        keep(project, choice)  # first, so that `run` takes up a killed `extract` where it stopped
        try:
            report = write_features(store, method, _jobs(project), project.executor, project.features_h5)
        except UnusableMethod:
            keep(project, before)
            raise
    report.up_to_date = False
    if choice.options and choice.options != given:
        report.details.append(f"Options in force over the manifest, from `extract`: {choice.flags()}")
    return report


def _inputs(given: Options | None, project: Project) -> object:
    choice = choose(project, given)
    return [
        choice.settings.model_dump(exclude={"device"}),
        choice.weights_sha256,
        project.manifest.extract.model_dump(exclude_unset=True, exclude={"device"}),  # `keep` must see each edit
        project.digest(project.clips_csv),
    ]


def _stage(given: Options | None) -> Stage:
    return Stage(
        "extract",
        1,
        needs=lambda project: [INGEST],
        inputs=partial(_inputs, given),
        outputs=lambda project: [project.features_h5],
        work=partial(_work, given),
    )


EXTRACT = _stage(None)
