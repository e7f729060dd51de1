"""import: a dataset.h5 from another project's features and labels."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from shlex import quote

import numpy as np
from pydantic import ValidationError

from aqa_pipeline.base import scoring
from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.arithmetic import TOLERANCE
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import PathLike, one_or_many
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.dataset.elements import ElementSources, read_difficulty_table
from aqa_pipeline.dataset.formats.finegym_json import read_annotations
from aqa_pipeline.dataset.formats.finegym_lists import role_of
from aqa_pipeline.dataset.formats.label_tables import label_files_in, parse_all, read_label_table
from aqa_pipeline.dataset.formats.npy import (
    FEATURES_FOLDER,
    FILE_COLUMN,
    ExportIndex,
    FeatureSource,
    open_features,
    stored_names,
)
from aqa_pipeline.dataset.hdf5 import Contents
from aqa_pipeline.dataset.pairs import clips_in, splits_of_clips, usable_pairs, with_splits
from aqa_pipeline.dataset.schema import Findings, Label, Pair, Placed
from aqa_pipeline.dataset.settings import SplitRule
from aqa_pipeline.dataset.splits import draw_splits, split_warnings
from aqa_pipeline.dataset.summary import describe, left_out_sentences


@dataclass
class LabelFiles:
    labels: list[Placed[Label]] = field(default_factory=list)
    pairs: list[Placed[Pair]] = field(default_factory=list)
    elements: ElementSources = field(default_factory=ElementSources)


def files_in(path: Path) -> list[Path]:
    """A folder that `export` wrote says which of its files hold labels."""
    if index := ExportIndex.read(path / FEATURES_FOLDER):
        return [path / name for name in index.label_files]
    if (index := ExportIndex.read(path.parent / FEATURES_FOLDER)) and path.name in index.sha256:
        return [path] if path.name in index.label_files else []  # the card and the metadata are no labels
    return label_files_in(path)


def read_label_files(paths: Sequence[Path], clip_ids: Container[str], findings: Findings) -> LabelFiles:
    found = LabelFiles()
    for path in dict.fromkeys(paths):
        if role := role_of(path):
            found.elements.finegym_files[role].append(path)
        elif path.suffix.lower() == ".json":
            for annotation in read_annotations(path, findings):
                found.labels.append(_from_file(Placed(annotation.label, annotation.place), path))
                found.elements.add_segments(annotation.label.clip_id, annotation.routine, annotation.place)
        else:
            _read_table(path, clip_ids, found, findings)
    return found


def joined(labels: Sequence[Placed[Label]], findings: Findings) -> dict[str, Placed[Label]]:
    """One label for each clip, from all its rows. A clip fails if its rows disagree, or one could not be read."""
    failed = {reject.clip_id for reject in findings.rejects}
    by_id: dict[str, Placed[Label]] = {}
    for item in labels:
        clip_id = item.row.clip_id
        first = by_id.setdefault(clip_id, item)
        if first is item or clip_id in failed:
            continue
        given = {column: getattr(item.row, column) for column in sorted(item.row.model_fields_set)}
        shared = [column for column in given if column in first.row.model_fields_set and column != "source"]
        if column := next((column for column in shared if given[column] != getattr(first.row, column)), None):
            failed.add(clip_id)
            findings.fail(
                "labels_disagree",
                f"its {column} is {getattr(first.row, column)} in {first.place} but {given[column]} in {item.place}. "
                "Correct one.",
                clip_id,
            )
        else:
            place = first.place if first.row.has_score or not item.row.has_score else item.place
            by_id[clip_id] = Placed(first.row.model_copy(update=given), place)
    return {clip_id: item for clip_id, item in by_id.items() if clip_id not in failed}


def _read_table(path: Path, clip_ids: Container[str], found: LabelFiles, findings: Findings) -> None:
    if not (rows := read_label_table(path, clip_ids, findings)):
        findings.warnings.append(f"{path}: it has no rows.")
    elif "worse" in rows[0].cells:
        found.pairs += parse_all(rows, Pair, findings)
    elif {"start", "end"} <= (columns := rows[0].cells.keys()) and {"code", "dv"} & columns and "total" not in columns:
        found.elements.add_rows(rows, clip_ids, findings)
    else:
        found.labels += [_from_file(item, path) for item in parse_all(rows, Label, findings)]
        if unused := [column for column in rows[0].cells if column not in {*Label.model_fields, FILE_COLUMN}]:
            findings.warnings.append(f"{path}: these columns are not used: {', '.join(unused):.200}.")


def _from_file(item: Placed[Label], path: Path) -> Placed[Label]:
    if item.row.source or not item.row.has_score:
        return item
    return Placed(item.row.model_copy(update={"source": path.name}), item.place)


# Lists such as RG's round each part to two decimals, so their sums can be out by a hundredth.
_TOLERANCE_AT_TWO_DECIMALS = 0.0105


def checked_labels(files: LabelFiles, apparatus: str, keep_mismatches: bool, findings: Findings) -> list[Label]:
    """A label for each clip that the files score, split or pair."""
    by_id = joined(files.labels, findings)
    ruled = scoring.with_rules([item.row for item in by_id.values() if item.row.has_score])
    by_id |= {label.clip_id: Placed(label, by_id[label.clip_id].place) for label in ruled}
    paired = clips_in(item.row for item in files.pairs)
    scored = any(item.row.has_score for item in by_id.values())
    labels = []
    for clip_id, item in by_id.items():
        label = item.row.model_copy(update={"score_status": score_status(item.row)})
        if label.score_status == "mismatch" and not keep_mismatches:
            findings.fail(
                "mismatch",
                f"{item.place}: D + E - penalty + bonus is not its total. Correct it, or pass --keep-mismatches.",
                clip_id,
            )
        elif label.score_status == "no_score" or (scored and not (label.has_score or label.split or clip_id in paired)):
            findings.leave_out("no_score", "it has no score", clip_id, item.place)
        else:
            labels.append(label.with_total())
    if short := sum(label.penalty is None and (_excess(label) or 0) < -_tolerance(label) for label in labels):
        findings.warnings.append(
            f"The total of {counted(short, 'clip')} is under D + E with no penalty given, so it is unchecked."
        )
    named = by_id.keys() | {reject.clip_id for reject in findings.rejects}
    labels += [Label(clip_id=clip_id) for clip_id in sorted(paired - named)]
    return [label.model_copy(update={"apparatus": label.apparatus or apparatus}) for label in labels]


def score_status(label: Label) -> str | None:
    """The status that the label states, unless its numbers do not add up; else what its numbers show."""
    excess = _excess(label)
    if excess is not None and abs(excess) > _tolerance(label) and label.score_status != "no_score":
        could_be_a_penalty = label.penalty is None and excess < 0
        return "partial" if could_be_a_penalty and label.score_status != "mismatch" else "mismatch"
    if label.score_status or not label.has_score:
        return label.score_status
    return "partial" if excess is None else "verified"


def split_labels(labels: Sequence[Label], pairs: Sequence[Pair], rule: SplitRule, findings: Findings) -> list[Label]:
    """Splits that the files give are kept as they are, and none is drawn beside them."""
    splits = splits_of_clips(pairs) | {label.clip_id: label.split for label in labels if label.split}
    paired = clips_in(pairs)
    wanting = [
        label for label in labels if label.clip_id not in splits and (label.has_score or label.clip_id in paired)
    ]
    if not splits:
        splits = draw_splits(wanting, rule)
        findings.warnings.append(f"The labels give no split, so one was drawn: {rule.in_words()}.")
        findings.warnings += split_warnings([label.in_split(splits[label.clip_id]) for label in wanting], rule)
    else:
        if wanting:
            findings.warnings.append(
                f"No split is given for {counted(len(wanting), 'clip')}, such as '{wanting[0].clip_id}'."
            )
        if rule.model_fields_set:
            findings.warnings.append("The labels give splits, so the options for drawing them are not used.")
    return [label.in_split(splits.get(label.clip_id, "")) for label in labels]


def _excess(label: Label) -> float | None:
    """By how much the total exceeds what its parts make."""
    parts = label.model_copy(update={"total": None}).with_total().total
    return None if parts is None or label.total is None else label.total - parts


def _tolerance(label: Label) -> float:
    values = (getattr(label, part) or 0 for part in scoring.VALUES)
    return _TOLERANCE_AT_TWO_DECIMALS if all(round(value, 2) == value for value in values) else TOLERANCE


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
                findings.fail("no_features", error, label.clip_id)
            advance(1)
    usual = next((width for width, _ in Counter(widths.values()).most_common(1)), 0)
    for clip_id, width in widths.items():
        if width != usual:
            findings.fail(
                "no_features", f"its features have {width} channels, not {usual}. Save (segments, channels).", clip_id
            )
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
