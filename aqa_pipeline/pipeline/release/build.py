"""build: from reviewed matches, or from pairs, to dataset.h5."""

from collections.abc import Sequence
from functools import partial
from shlex import quote

from aqa_pipeline.base.files import PathLike, one_or_many, shortest
from aqa_pipeline.base.report import Report
from aqa_pipeline.pipeline.alignment.stage import ALIGN
from aqa_pipeline.pipeline.extraction.stage import EXTRACT
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.release.building.inputs import annotation_files, element_files, splits_csv
from aqa_pipeline.pipeline.release.settings import BuildSettings
from aqa_pipeline.pipeline.remembered import Options, remember, remembered
from aqa_pipeline.pipeline.review.settled import review_files
from aqa_pipeline.pipeline.stage import Stage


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

    The other options override the manifest's `build` section, for later builds too.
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
    given = {name: value for name, value in options.items() if value is not None}
    _settings(project, given)  # refuses a bad option before any work
    report = _stage(given, unreviewed).run(project)
    remember(project, "build", remembered(project, "build") | given)
    report.next_step = step_after_build(project)
    return report


def is_current(project: Project) -> bool:
    """Whether dataset.h5 is what `build` would write now, with or without --unreviewed."""
    return any(_stage({}, unreviewed).kept_report(project) for unreviewed in (False, True))


def step_after_build(project: Project) -> str:
    model = "harp" if project.manifest.pairs_alone else "finegrade"
    dataset, run = (quote(shortest(path)) for path in (project.dataset_h5, project.path(f"runs/{model}")))
    return f"{project.command('report')}, or aqa-pipeline train {model} {dataset} -o {run}"


def _settings(project: Project, given: Options) -> BuildSettings:
    """Earlier options count too: without them, `run` would split new clips by another rule than the old."""
    return project.with_settings("build", **remembered(project, "build") | dict(given)).manifest.build


def _inputs(given: Options, unreviewed: bool, project: Project) -> object:
    manifest, settings = project.manifest, _settings(project, given)
    named = [*settings.official_split, settings.difficulty_values, manifest.pairs]
    files = [
        project.clips_csv,
        project.features_h5,
        *(() if manifest.pairs_alone else (project.scores_csv, project.alignments_csv)),
        *review_files(project),
        *(project.path(name) for name in named if name),
        *annotation_files(project),
        *element_files(project, with_class_files=True),
    ]
    return [
        manifest.model_dump(mode="json", include={"name", "pairs", "elements", "review"}),
        settings.model_dump(mode="json"),
        manifest.pairs_alone,
        unreviewed and not manifest.pairs_alone,
        project.digests.of_many(files),
    ]


def _work(given: Options, unreviewed: bool, project: Project) -> Report:
    from aqa_pipeline.pipeline.release.building.assembly import assemble  # pandas and h5py are slow to import

    return assemble(project, _settings(project, given), unreviewed)


def _stage(given: Options, unreviewed: bool) -> Stage:
    return Stage(
        "build",
        1,
        needs=lambda project: [EXTRACT] if project.manifest.pairs_alone else [ALIGN, EXTRACT],
        inputs=partial(_inputs, given, unreviewed),
        outputs=lambda project: [project.dataset_h5, splits_csv(project)],
        work=partial(_work, given, unreviewed),
    )


BUILD = _stage({}, unreviewed=False)
