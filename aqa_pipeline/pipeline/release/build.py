"""build: from reviewed matches, or from pairs, to dataset.h5."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from shlex import quote

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.report import Report
from aqa_pipeline.pipeline.extraction.stage import EXTRACT
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.release.inputs import annotation_files, element_files, splits_csv
from aqa_pipeline.pipeline.release.remembered import Options, build_settings, remember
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
    official = [official_split] if isinstance(official_split, str | os.PathLike) else official_split
    options = {
        "group_by": group_by,
        "test_share": test_share,
        "val_share": val_share,
        "seed": seed,
        "official_split": [_as_in_manifest(project, Path(path)) for path in official] or None,
        "min_gap": min_gap,
    }
    given = {name: value for name, value in options.items() if value is not None}
    build_settings(project, given)  # refuses a bad option before any work
    report = _stage(given, unreviewed).run(project)
    remember(project, given)
    model = "harp" if project.manifest.pairs_alone else "finegrade"
    training = f"aqa-pipeline train {model} {quote(str(project.dataset_h5))} -o runs/{model}"
    report.next_step = f"{project.command('report')}, or {training}"
    return report


def is_current(project: Project) -> bool:
    """Whether dataset.h5 is what `build` would write now, with or without --unreviewed."""
    return any(_stage({}, unreviewed).kept_report(project) for unreviewed in (False, True))


def _as_in_manifest(project: Project, path: Path) -> str:
    if not path.is_file():
        raise AqaError(f"{path}: there is no such file. Check the path of the official split.")
    return Path(os.path.relpath(path.resolve(), project.manifest_path.parent.resolve())).as_posix()


def _needs(project: Project) -> list[Stage]:
    if project.manifest.pairs_alone:
        return [EXTRACT]
    from aqa_pipeline.pipeline.alignment.stage import ALIGN

    return [ALIGN, EXTRACT]


def _inputs(given: Options, unreviewed: bool, project: Project) -> object:
    manifest, settings = project.manifest, build_settings(project, given)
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
        unreviewed and not manifest.pairs_alone,
        project.digests.of_many(files),
    ]


def _work(given: Options, unreviewed: bool, project: Project) -> Report:
    from aqa_pipeline.pipeline.release.assembly import assemble  # pandas and h5py are slow to import

    return assemble(project, build_settings(project, given), unreviewed)


def _stage(given: Options, unreviewed: bool) -> Stage:
    return Stage(
        "build",
        1,
        needs=_needs,
        inputs=partial(_inputs, given, unreviewed),
        outputs=lambda project: [project.dataset_h5, splits_csv(project)],
        work=partial(_work, given, unreviewed),
    )


BUILD = _stage({}, unreviewed=False)
