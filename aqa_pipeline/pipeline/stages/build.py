"""build: from reviewed matches, or from pairs, to dataset.h5."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from aqa_pipeline.base.cache import JsonCache
from aqa_pipeline.base.files import PathLike, one_or_many, shortest
from aqa_pipeline.base.report import Report
from aqa_pipeline.base.scoring import rules_digest
from aqa_pipeline.dataset.formats.finegym import class_files_beside
from aqa_pipeline.dataset.formats.label_tables import label_files_in
from aqa_pipeline.models.registry import suggested_command
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stage import Stage, in_running_order
from aqa_pipeline.pipeline.stages.align import ALIGN
from aqa_pipeline.pipeline.stages.extract import EXTRACT
from aqa_pipeline.pipeline.stages.review import review_progress


def splits_csv(project: Project) -> Path:
    return project.output / "splits.csv"


def annotation_files(project: Project) -> list[Path]:
    """The FineGym JSON files among the clip lists and the results, whose segments are elements."""
    manifest = project.manifest
    names = [video.clips for video in manifest.videos]
    names += [book.path for competition in manifest.competitions for book in competition.results]
    return [project.path(name) for name in dict.fromkeys(names) if name and name.lower().endswith(".json")]


def element_files(project: Project, *, with_class_files: bool = False) -> list[Path]:
    """The manifest's `elements`, and on request the class files that a FineGym list among them may lean on."""
    named = [file for name in project.manifest.elements for file in label_files_in(project.path(name))]
    return named + [other for path in named if with_class_files for other in class_files_beside(path)]


def build(
    manifest: PathLike = MANIFEST_NAME,
    *,
    unreviewed: bool = False,
    group_by: str | None = None,
    test_share: float | None = None,
    val_share: float | None = None,
    seed: int | None = None,
    official_split: PathLike | Sequence[PathLike] = (),
    min_gap: float | None = None,
) -> Report:
    """Write dataset.h5. `unreviewed` also takes automatic matches that await review, and marks them so.

    The other options are written into the manifest's `build` section.
    """
    project = Project.open(manifest)
    official = one_or_many(official_split)
    options = {
        "group_by": group_by,
        "test_share": test_share,
        "val_share": val_share,
        "seed": seed,
        "official_split": [project.as_in_manifest(path) for path in official] or None,
        "min_gap": min_gap,
    }
    report = _stage(unreviewed).run(project.with_options("build", **options))
    report.next_step = step_after_build(project)
    return report


def is_current(project: Project) -> bool:
    """Whether dataset.h5 is what `build` would write now, with or without --unreviewed."""
    return any(_stage(unreviewed).kept_report(project) for unreviewed in (False, True))


def outdated_stages(project: Project) -> list[str]:
    """The stages up to `build` whose input has changed since they ran."""
    return [
        stage.name
        for stage in in_running_order([BUILD], project)
        if stage.has_run(project) and not (is_current(project) if stage is BUILD else stage.kept_report(project))
    ]


def step_after_build(project: Project) -> str:
    clips, has_scores = JsonCache(project.cache).get("dataset size") or (0, not project.manifest.pairs_alone)
    return f"{project.command('report')}, or {suggested_command(shortest(project.dataset_h5), clips, has_scores)}"


def _inputs(unreviewed: bool, project: Project) -> object:
    manifest, settings = project.manifest, project.manifest.build
    if manifest.published:
        files = [project.path(manifest.published), project.clips_csv, project.features_h5]
        return [settings.model_dump(mode="json", exclude_unset=True), project.digests.of_many(files)]
    named = [*settings.official_split, settings.difficulty_values, manifest.pairs]
    files = [
        project.clips_csv,
        project.features_h5,
        *(() if manifest.pairs_alone else (project.scores_csv, project.alignments_csv)),
        *(project.path(name) for name in named if name),
        *annotation_files(project),
        *element_files(project, with_class_files=True),
    ]
    return [
        manifest.model_dump(mode="json", include={"name", "pairs", "elements", "review"}),
        settings.model_dump(mode="json", exclude_unset=True),
        [video.url for video in manifest.videos],
        rules_digest(),
        manifest.pairs_alone,
        unreviewed and not manifest.pairs_alone,
        project.digests.of_many(files),
        review_progress(project).digest,
    ]


def _work(unreviewed: bool, project: Project) -> Report:
    from aqa_pipeline.pipeline.assembly import assemble, training_needs  # pandas and h5py are slow to import
    from aqa_pipeline.pipeline.report import renew_page

    contents, report = assemble(project, unreviewed)
    JsonCache(project.cache).put("dataset size", training_needs(contents))
    renew_page(project, report)
    return report


def _stage(unreviewed: bool) -> Stage:
    return Stage(
        "build",
        2,
        needs=lambda project: (
            [EXTRACT] if project.manifest.pairs_alone or project.manifest.published else [ALIGN, EXTRACT]
        ),
        inputs=partial(_inputs, unreviewed),
        outputs=lambda project: [project.dataset_h5, *([] if project.manifest.published else [splits_csv(project)])],
        work=partial(_work, unreviewed),
    )


BUILD = _stage(unreviewed=False)
