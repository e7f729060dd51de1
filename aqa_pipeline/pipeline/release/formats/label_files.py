"""The label files given to `import`, each recognised by its contents, and joined by clip."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aqa_pipeline.pipeline.release.elements import ElementSources
from aqa_pipeline.pipeline.release.formats.export_index import FEATURES_FOLDER, FILE_COLUMN, ExportIndex
from aqa_pipeline.pipeline.release.formats.finegym_json import read_annotations
from aqa_pipeline.pipeline.release.formats.finegym_lists import role_of
from aqa_pipeline.pipeline.release.formats.label_tables import label_files_in, parse_all, read_label_table
from aqa_pipeline.pipeline.release.rows import Findings, Label, Pair, Placed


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
    elif {"start", "end"} <= rows[0].cells.keys() and {"code", "dv"} & rows[0].cells.keys():
        found.elements.add_rows(rows, clip_ids, findings)
    else:
        found.labels += [_from_file(item, path) for item in parse_all(rows, Label, findings)]
        if unused := [column for column in rows[0].cells if column not in {*Label.model_fields, FILE_COLUMN}]:
            findings.warnings.append(f"{path}: these columns are not used: {', '.join(unused):.200}.")


def _from_file(item: Placed[Label], path: Path) -> Placed[Label]:
    if item.row.source or not item.row.has_score:
        return item
    return Placed(item.row.model_copy(update={"source": path.name}), item.place)
