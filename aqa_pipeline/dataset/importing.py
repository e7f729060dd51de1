"""Other projects' labels and features: reading them, joining them by clip, and deciding which can be trusted."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from aqa_pipeline.base import scoring
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import counted
from aqa_pipeline.dataset.elements import DifficultyTable, ElementSources
from aqa_pipeline.dataset.formats.finegym import read_annotations, role_of
from aqa_pipeline.dataset.formats.huggingface import ParquetFeatures
from aqa_pipeline.dataset.formats.label_tables import label_files_in, named_by_file, parse_all, read_label_table
from aqa_pipeline.dataset.formats.npy import FEATURES_FOLDER, FILE_COLUMN, ArrayFolder, ExportIndex, stored_names
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile, shared_attributes
from aqa_pipeline.dataset.pairs import clips_in, splits_of_clips, usable_pairs, with_splits
from aqa_pipeline.dataset.schema import Findings, Label, Pair, Placed
from aqa_pipeline.dataset.settings import SplitRule
from aqa_pipeline.dataset.splits import (
    Duplicate,
    draw_splits,
    duplicate_warnings,
    find_duplicates,
    leaks,
    split_warnings,
)

FeatureSource = FeatureFile | ArrayFolder | ParquetFeatures


@dataclass(frozen=True)
class ImportOptions:
    apparatus: str = ""  # of the clips whose labels name none
    sport: str = ""
    keep_mismatches: bool = False
    difficulty_values: DifficultyTable = field(default_factory=dict)
    split_rule: SplitRule = field(default_factory=SplitRule)


@dataclass
class LabelFiles:
    labels: list[Placed[Label]] = field(default_factory=list)
    pairs: list[Placed[Pair]] = field(default_factory=list)
    elements: ElementSources = field(default_factory=ElementSources)


def write_imported(
    features: Path, paths: Sequence[Path], target: Path, options: ImportOptions, findings: Findings
) -> Contents:
    """Write the dataset that these features and label files make."""
    with _open_features(features) as source:
        files = read_label_files(paths, set(source.clip_ids()), findings)
        labels = checked_labels(files, options, findings)
        names, twins = _usable_features(labels, source, features, findings)
        if not (labels := [label for label in labels if label.clip_id in names]):
            raise AqaError(_nothing_to_import(findings))
        pairs = usable_pairs(files.pairs, labels, {reject.clip_id for reject in findings.rejects}, findings)
        labels = _split(labels, pairs, options.split_rule, find_duplicates(labels, twins), findings)
        contents = Contents.of_rows(
            labels,
            with_splits(pairs, labels, findings),
            files.elements.elements_of(labels, options.difficulty_values, findings),
            source.recipe,
            {"name": target.stem} | shared_attributes(source.attributes),
        )
        clips = (replace(source.clip(names[clip_id]), clip_id=clip_id) for clip_id in contents.labels["clip_id"])
        contents.write(target, clips)
    return contents


def read_export(folder: Path) -> Contents:
    """The tables of a folder that `export` wrote, in any format. Any fault is an error."""
    if not (index := ExportIndex.read(folder)):
        raise AqaError(f"{folder}: it is not a folder that `export` wrote. Name the one that holds the labels.")
    findings = Findings()
    clip_ids = {item.row.clip_id for item in read_label_files(files_in(folder), (), Findings()).labels}
    files = read_label_files(files_in(folder), clip_ids, findings)
    labels = checked_labels(files, ImportOptions(keep_mismatches=True), findings)
    pairs = with_splits(usable_pairs(files.pairs, labels, (), findings), labels, findings)
    elements = files.elements.elements_of(labels, {}, findings)
    if failed := [reject for reject in findings.rejects if reject.failed]:
        raise AqaError(f"{failed[0].reason} If you have not edited the export, fetch it again.")
    return Contents.of_rows(labels, pairs, elements, index.recipe, index.attributes)


def files_in(path: Path) -> list[Path]:
    """A folder that `export` wrote says which of its files hold labels."""
    if index := ExportIndex.read(path):
        return [path / name for name in index.label_files]
    if (index := ExportIndex.read(path.parent)) and path.name in {name.partition("/")[0] for name in index.files}:
        # The card and the metadata are no labels, and the Parquet tables of most formats repeat the others.
        return [path.parent / name for name in index.label_files if name.partition("/")[0] == path.name]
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


def _joined(labels: Sequence[Placed[Label]], findings: Findings) -> dict[str, Placed[Label]]:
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


def checked_labels(files: LabelFiles, options: ImportOptions, findings: Findings) -> list[Label]:
    """A label for each clip that the files score, split or pair."""
    by_id = _joined(files.labels, findings)
    paired = clips_in(item.row for item in files.pairs)
    named = by_id.keys() | {reject.clip_id for reject in findings.rejects}
    read = [item.row for item in by_id.values()] + [Label(clip_id=clip_id) for clip_id in sorted(paired - named)]
    read = [label.model_copy(update={"apparatus": label.apparatus or options.apparatus}) for label in read]
    rules = _rules([label for label in read if label.has_score], options.sport)
    labels, short = [], 0
    for label in read:
        place = by_id[label.clip_id].place if label.clip_id in by_id else ""
        rule = rules.get(label.clip_id)
        status = label.score_status if rule is None else _status(label, rule)
        if status == "no_score" or (rules and not (rule or label.split or label.clip_id in paired)):
            findings.leave_out("no_score", "it has no score", label.clip_id, place)
        elif rule is None:
            labels.append(label)
        elif cause := rule.why_impossible(label.model_copy(update={"rule": rule.name}).with_total()):
            findings.fail("impossible_score", f"{place}: {cause}", label.clip_id)
        elif status == "mismatch" and not options.keep_mismatches:
            reason = f"{place}: {rule.why_mismatch(label)} Correct it, or pass --keep-mismatches."
            findings.fail("mismatch", reason, label.clip_id)
        else:
            labels.append(label.model_copy(update={"rule": rule.name, "score_status": status}).with_total())
            short += None not in (label.total, rule.worked_out(label)) and rule.status(label, listed=True) == "partial"
    if short:
        findings.warnings.append(
            f"The total of {counted(short, 'clip')} is under its parts with no penalty given, so it is unchecked."
        )
    return labels


def _rules(labels: Sequence[Label], sport: str) -> dict[str, scoring.Rule]:
    """A file's rows are judged together, and so are train.txt and test.txt. A sport that is named overrules all."""
    alike = [
        label.model_copy(
            update={
                "source": "" if named_by_file(Path(label.source)) else label.source,
                "apparatus": "" if sport else label.apparatus,
            }
        )
        for label in labels
    ]
    names = scoring.infer_rules(alike, sport)
    return {label.clip_id: scoring.rule_named(name) for label, name in zip(labels, names, strict=True)}


def _status(label: Label, rule: scoring.Rule) -> str:
    """The status that the label states, unless its numbers say that it is worse."""
    shown = rule.status(label, listed=True)
    if label.score_status == "no_score" or (label.score_status == "mismatch" and shown != "verified"):
        return label.score_status
    return "partial" if label.score_status == "partial" and shown == "verified" else shown


def _split(
    labels: Sequence[Label], pairs: Sequence[Pair], rule: SplitRule, duplicates: Sequence[Duplicate], findings: Findings
) -> list[Label]:
    """Splits that the files give are kept as they are, and none is drawn beside them."""
    given = splits_of_clips(pairs) | {label.clip_id: label.split for label in labels if label.split}
    paired = clips_in(pairs)
    wanting = [label for label in labels if label.clip_id not in given and (label.has_score or label.clip_id in paired)]
    splits = given or draw_splits(wanting, rule, duplicates)
    labels = [label.in_split(splits.get(label.clip_id, "")) for label in labels]
    if not given:
        findings.warnings.append(f"The labels give no split, so one was drawn: {rule.in_words()}.")
        findings.warnings += split_warnings([label for label in labels if label.split], rule, duplicates)
        return labels
    if wanting:
        findings.warnings.append(
            f"No split is given for {counted(len(wanting), 'clip')}, such as '{wanting[0].clip_id}'."
        )
    if rule.model_fields_set:
        findings.warnings.append("The labels give splits, so the options for drawing them are not used.")
    findings.warnings += duplicate_warnings(duplicates)
    findings.warnings += [
        f"The labels' own splits leak {leak}. They are kept." for leak in leaks(labels, "clip", duplicates)
    ]
    return labels


@contextmanager
def _open_features(path: Path) -> Iterator[FeatureSource]:
    if not path.exists():
        raise AqaError(f"{path}: there is no such file or folder. Name a folder of .npy or .npz, or a features.h5.")
    root = path.parent if path.name == FEATURES_FOLDER and not ExportIndex.read(path) else path
    if path.is_file():
        with FeatureFile(path) as file:
            yield file
    elif not (index := ExportIndex.read(root)) or (root != path and not index.features):
        yield ArrayFolder.of_any(path)
    elif index.features:
        yield ArrayFolder.of_export(root, index)
    elif (source := ParquetFeatures(root, index)).clip_ids():
        yield source
    else:
        raise AqaError(
            f"{path}: this export has no features. To make them from the videos: aqa-pipeline init DIR --from {path}"
        )


def _usable_features(
    labels: Sequence[Label], source: FeatureSource, path: Path, findings: Findings
) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """The name under which each usable clip is stored, and the pairs of clips whose features are the same.

    Every clip is read once before any is written, since splits and pairs depend on these.
    """
    names = stored_names((label.clip_id for label in labels), source.clip_ids())
    widths: dict[str, int] = {}
    firsts: dict[bytes, str] = {}
    twins = []
    with progress_bar("Checking features", len(labels)) as advance:
        for clip_id in sorted(label.clip_id for label in labels):
            try:
                if clip_id not in names:
                    raise AqaError(f"{path} has no features under this id. Add them, or correct the id.")
                values = source.clip(names[clip_id]).features
                if not np.isfinite(values).all():
                    raise AqaError("its features include NaN or infinity. Extract them again.")
                widths[clip_id] = values.shape[1]
                first = firsts.setdefault(hashlib.sha1(values.tobytes()).digest(), clip_id)
                if first != clip_id and np.ptp(values):  # constant features say nothing of the footage
                    twins.append((first, clip_id))
            except AqaError as error:
                findings.fail("no_features", error, clip_id)
            advance(1)
    usual = next((width for width, _ in Counter(widths.values()).most_common(1)), 0)
    for clip_id, width in widths.items():
        if width != usual:
            reason = f"its features have {width} channels, not {usual}. Save (segments, channels)."
            findings.fail("no_features", reason, clip_id)
    return {clip_id: names[clip_id] for clip_id, width in widths.items() if width == usual}, twins


def _nothing_to_import(findings: Findings) -> str:
    if not findings.rejects:
        return "There is nothing to import: the label files name no clip. Give a file of scores or pairs."
    first = min(findings.rejects, key=lambda reject: not reject.failed)
    example = f"{first.clip_id}: {first.reason}".removeprefix(": ")
    return f"There is nothing to import; {len(findings.rejects):,} left out. The first: {example}"
