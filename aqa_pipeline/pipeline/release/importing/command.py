"""import: a dataset.h5 from another project's features and labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote

import numpy as np
from pydantic import ValidationError

from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import PathLike, one_or_many
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.release.contents import Contents
from aqa_pipeline.pipeline.release.difficulty import read_difficulty_table
from aqa_pipeline.pipeline.release.formats.label_files import files_in, read_label_files
from aqa_pipeline.pipeline.release.importing.feature_sources import FeatureSource, open_features, stored_names
from aqa_pipeline.pipeline.release.importing.imported_labels import checked_labels, split_labels
from aqa_pipeline.pipeline.release.pairs import usable_pairs, with_splits
from aqa_pipeline.pipeline.release.rows import Findings, Label
from aqa_pipeline.pipeline.release.settings import SplitRule
from aqa_pipeline.pipeline.release.summary import describe, left_out_sentences

_KEPT_ATTRIBUTES = ("name", "min_gap", "left_out")


def import_dataset(
    features: PathLike,
    labels: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    apparatus: str | None = None,
    keep_mismatches: bool = False,
    difficulty_values: PathLike | None = None,
    group_by: str | None = None,
    test_share: float | None = None,
    val_share: float | None = None,
    seed: int | None = None,
) -> Report:
    """Write a dataset.h5 from a folder of .npy or .npz features, or a features.h5, and label files or folders.

    `apparatus` is that of every clip whose labels name none. Splits are drawn only where the labels give none.
    """
    source_path, target = Path(features), Path(output)
    paths = [file for path in one_or_many(labels) for file in files_in(Path(path))]
    _check_target(target, [source_path, *paths])
    rule = _split_rule(group_by=group_by, test_share=test_share, val_share=val_share, seed=seed)
    table = read_difficulty_table(Path(difficulty_values)) if difficulty_values else {}
    findings = Findings()
    with open_features(source_path) as source:
        files = read_label_files(paths, set(source.clip_ids()), findings)
        rows = checked_labels(files, apparatus_code(apparatus or ""), keep_mismatches, findings)
        names = _usable_features(rows, source, source_path, findings)
        rows = [label for label in rows if label.clip_id in names]
        if not rows:
            raise AqaError(_nothing_to_import(findings))
        pairs = usable_pairs(files.pairs, names, {reject.clip_id for reject in findings.rejects}, findings)
        rows = split_labels(rows, pairs, rule, findings)
        contents = Contents.of_rows(
            rows,
            with_splits(pairs, rows, findings),
            files.elements.elements_of(rows, table, findings),
            source.recipe,
            {"name": target.stem}
            | {key: source.attributes[key] for key in _KEPT_ATTRIBUTES if key in source.attributes},
        )
        clips = (replace(source.clip(names[clip_id]), clip_id=clip_id) for clip_id in contents.labels["clip_id"])
        contents.write(target, clips)
    return _report(contents, target, findings)


def _check_target(target: Path, inputs: Sequence[Path]) -> None:
    if target.is_dir():
        raise AqaError(f"{target}: it is a folder. Name a file to write, such as {target / 'dataset.h5'}.")
    if target.resolve() in {path.resolve() for path in inputs}:
        raise AqaError(f"{target}: it is one of the inputs. Name another file to write.")


def _split_rule(**options: object) -> SplitRule:
    try:
        return SplitRule.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise AqaError(describe_invalid(error)) from error


def _usable_features(labels: Sequence[Label], source: FeatureSource, path: Path, findings: Findings) -> dict[str, str]:
    """Read every clip once before writing any, since splits and pairs depend on which are usable."""
    names = stored_names((label.clip_id for label in labels), source.clip_ids())
    widths: dict[str, int] = {}
    with progress_bar("Checking features", len(labels)) as advance:
        for label in labels:
            try:
                if label.clip_id not in names:
                    raise AqaError(f"{path} has no features under this id. Add them, or correct the id.")
                values = source.clip(names[label.clip_id]).features
                if not np.isfinite(values).all():
                    raise AqaError("its features include NaN or infinity. Extract them again.")
                widths[label.clip_id] = values.shape[1]
            except AqaError as error:
                findings.fail(error, label.clip_id)
            advance(1)
    usual = next((width for width, _ in Counter(widths.values()).most_common(1)), 0)
    for clip_id, width in widths.items():
        if width != usual:
            findings.fail(f"its features have {width} channels, not {usual}. Save (segments, channels).", clip_id)
    return {clip_id: names[clip_id] for clip_id, width in widths.items() if width == usual}


def _nothing_to_import(findings: Findings) -> str:
    if not findings.rejects:
        return "There is nothing to import: the label files name no clip. Give a file of scores or pairs."
    first = min(findings.rejects, key=lambda reject: not reject.failed)
    example = f"{first.clip_id}: {first.reason}".removeprefix(": ")
    return f"There is nothing to import; {len(findings.rejects):,} left out. The first: {example}"


def _report(contents: Contents, target: Path, findings: Findings) -> Report:
    rejects = [reject.model_copy(update={"step": "import"}) for reject in findings.rejects]
    rejects_csv = target.with_suffix(".rejects.csv")
    if rejects:
        write_records(rejects_csv, Reject, rejects)
    else:
        rejects_csv.unlink(missing_ok=True)
    model = "finegrade" if contents.labels["total"].notna().any() else "harp"
    return Report(
        f"import: {counted(len(contents.labels), 'clip')}; {len({r.clip_id for r in rejects} - {''}):,} left out",
        outputs=[target, *([rejects_csv] if rejects else [])],
        details=[*describe(contents), *left_out_sentences(rejects)],
        warnings=findings.warnings,
        rejects=rejects,
        next_step=f"aqa-pipeline train {model} {quote(str(target))} -o runs/{model}",
    )
