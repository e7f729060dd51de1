"""import and export: datasets from other projects' files, and for other people."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote

from pydantic import ValidationError

from aqa_pipeline.base import scoring
from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.errors import AqaError, describe_invalid, suggest
from aqa_pipeline.base.files import PathLike, one_or_many
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.dataset.elements import read_difficulty_table
from aqa_pipeline.dataset.exporting import FORMATS, WITH_CARD, write_export
from aqa_pipeline.dataset.formats import Export
from aqa_pipeline.dataset.formats.huggingface import hub_licence
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile, shared_attributes
from aqa_pipeline.dataset.importing import ImportOptions, files_in, write_imported
from aqa_pipeline.dataset.schema import Findings
from aqa_pipeline.dataset.settings import SplitRule
from aqa_pipeline.dataset.summary import describe, left_out_sentences
from aqa_pipeline.models.registry import suggested_command
from aqa_pipeline.pipeline.assembly import OUTDATED_NAME, has_present_labels, training_needs
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.build import is_current, outdated_stages


def import_dataset(
    features: PathLike,
    labels: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    apparatus: str | None = None,
    sport: str | None = None,
    keep_mismatches: bool = False,
    difficulty_values: PathLike | None = None,
    group_by: str | None = None,
    test_share: float | None = None,
    val_share: float | None = None,
    seed: int | None = None,
) -> Report:
    """Write a dataset.h5 from a folder of .npy or .npz features, or a features.h5, and label files or folders.

    `apparatus` is that of every clip whose labels name none, and `sport` that of every score that names no rule.
    Splits are drawn only where the labels give none.
    """
    source, target = Path(features), Path(output)
    paths = [file for path in one_or_many(labels) for file in files_in(Path(path))]
    if target.is_dir():
        raise AqaError(f"{target}: it is a folder. Name a file to write, such as {target / 'dataset.h5'}.")
    if target.resolve() in {path.resolve() for path in (source, *paths)}:
        raise AqaError(f"{target}: it is one of the inputs. Name another file to write.")
    options = ImportOptions(
        apparatus_code(apparatus or ""),
        scoring.sport_named(sport).name if sport else "",
        keep_mismatches,
        read_difficulty_table(Path(difficulty_values)) if difficulty_values else {},
        _split_rule(group_by=group_by, test_share=test_share, val_share=val_share, seed=seed),
    )
    findings = Findings()
    contents = write_imported(source, paths, target, options, findings)
    rejects = [reject.model_copy(update={"step": "import"}) for reject in findings.rejects]
    rejects_csv = target.with_suffix(".rejects.csv")
    if rejects:
        write_records(rejects_csv, Reject, rejects)
    else:
        rejects_csv.unlink(missing_ok=True)
    left_out = len({reject.clip_id for reject in rejects} - {""})
    return Report(
        f"import: {counted(len(contents.labels), 'clip')}; {left_out:,} left out",
        outputs=[target, *([rejects_csv] if rejects else [])],
        details=[*describe(contents), *left_out_sentences(rejects)],
        warnings=findings.warnings,
        rejects=rejects,
        next_step=suggested_command(str(target), *training_needs(contents)),
    )


def export_dataset(
    dataset: PathLike,
    output: PathLike,
    *,
    format: str,
    no_features: bool = False,
    license: str | None = None,
    url: str | None = None,
    creator: str | None = None,
) -> Report:
    """Write a folder to share, in the format `huggingface`, `croissant`, `gdlt` or `finegym`.

    An earlier export there is replaced. `license`, `url` and `creator` go on the card and into the Croissant metadata.
    A project's dataset that is out of date is refused.
    """
    if format not in FORMATS:
        raise AqaError(f"'{format}' is not a format. {suggest(format, FORMATS)}")
    path, folder = Path(dataset), Path(output)
    with FeatureFile(path) as file:
        contents = Contents.read(path)
        _refuse_if_outdated(path, contents)
        shared = replace(contents, attributes=shared_attributes(contents.attributes))
        export = Export(shared, None if no_features else file, folder, {}, license, url, creator)
        outputs = write_export(export, format)
    quoted = quote(str(folder))
    reading = f"init DIR --from {quoted}" if no_features else f"import {quoted} {quoted} -o dataset.h5"
    return Report(
        f"export: {counted(len(contents.labels), 'clip')} in the format {format}" + ", without features" * no_features,
        outputs=outputs,
        warnings=_gaps(export, format),
        next_step=f"share the folder. To read it back: aqa-pipeline {reading}",
    )


def _split_rule(**options: object) -> SplitRule:
    try:
        return SplitRule.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise AqaError(describe_invalid(error)) from error


def _refuse_if_outdated(path: Path, contents: Contents) -> None:
    """Only a dataset that still lies in its project can be behind it."""
    path = path.resolve()
    manifest = (path.parent / contents.attributes.get("project", f"../{MANIFEST_NAME}")).resolve()
    if path.name == OUTDATED_NAME:
        raise AqaError(f"{path}: its labels no longer hold. Finish the review, build, and export the new dataset.h5.")
    if path.name != "dataset.h5" or not manifest.is_file():
        return
    project = Project.open(manifest)
    if project.dataset_h5.resolve() != path:
        return
    # No record says whether a dataset of format 1 is up to date, so its labels are compared.
    if outdated_stages(project) or not (
        is_current(project) if "project" in contents.attributes else has_present_labels(project, contents)
    ):
        raise AqaError(f"{path}: it is out of date. Build it again, then export: {project.command('build')}")


def _gaps(export: Export, format: str) -> list[str]:
    """What the author should supply before publishing."""
    gaps = []
    wanted = ("license", "url", "creator") if format == "croissant" else ("license",) if format in WITH_CARD else ()
    if missing := [f"--{name}" for name in wanted if not getattr(export, name)]:
        gaps.append(f"Before publishing, say whose it is and on what terms: give {', '.join(missing)}.")
    if format in WITH_CARD and hub_licence(export.license) == "other":
        gaps.append(f"The Hub has no id for the licence '{export.license}', so the card files it under 'other'.")
    labels = export.contents.labels
    videos = labels[labels["picture_hashes"] != ""].drop_duplicates(["competition", "video_id"])
    if len(unlinked := videos[videos["url"] == ""]):
        gaps.append(
            f"Others cannot fetch {counted(len(unlinked), 'video')}, such as '{unlinked['video_id'].iloc[0]}'. "
            "Give each a `url` in the manifest, and build."
        )
    return gaps
