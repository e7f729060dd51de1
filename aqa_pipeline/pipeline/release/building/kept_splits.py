"""splits.csv: the split that each clip was given. Rows are only ever added, and a clip's last row counts."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.fields import Identifier
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.report import counted
from aqa_pipeline.base.tables import read_records, write_records
from aqa_pipeline.pipeline.release.formats.label_tables import read_label_table
from aqa_pipeline.pipeline.release.rows import Findings, Label, Split
from aqa_pipeline.pipeline.release.settings import SplitRule
from aqa_pipeline.pipeline.release.splits import draw_splits, split_warnings

_GIVEN = "given"


class _Kept(Record):
    clip_id: Identifier
    split: Split
    chosen: str = ""  # 'given', or the rule that drew it


def keep_splits(
    path: Path, labels: Sequence[Label], given: Mapping[str, str], rule: SplitRule, findings: Findings
) -> dict[str, str]:
    """A split for each label: the one `given`, else the one kept, else a new one. What is new is added to the file."""
    rows = read_records(path, _Kept) if path.is_file() else []
    kept = {row.clip_id: row for row in rows}
    before = {label.clip_id: kept[label.clip_id].split for label in labels if label.clip_id in kept}
    splits = before | {label.clip_id: given[label.clip_id] for label in labels if label.clip_id in given}
    splits |= draw_splits([label.in_split(splits.get(label.clip_id, "")) for label in labels], rule)
    added = [
        _Kept(clip_id=clip_id, split=split, chosen=_GIVEN if clip_id in given else rule.in_words())
        for clip_id, split in sorted(splits.items())
        if before.get(clip_id) != split
    ]
    write_records(path, _Kept, rows + added)

    if moved := sum(row.clip_id in before for row in added):
        findings.warnings.append(f"The split that is given moves {counted(moved, 'clip')} out of an earlier one.")
    drawn = [kept[clip_id].chosen for clip_id in before if clip_id not in given]
    if otherwise := [chosen for chosen in drawn if chosen not in ("", _GIVEN, rule.in_words())]:
        findings.warnings.append(
            f"The split of {counted(len(otherwise), 'clip')} was drawn earlier ({otherwise[0]}) and is kept. "
            f"To draw all splits again {rule.in_words()}, delete {path.name} and build."
        )
    findings.warnings += split_warnings([label.in_split(splits[label.clip_id]) for label in labels], rule)
    return splits


def read_official_split(paths: Sequence[Path], clip_ids: Collection[str]) -> dict[str, str]:
    """Any fault is an error: a split that is drawn in place of an unreadable one would be kept."""
    splits: dict[str, tuple[str, str]] = {}
    findings = Findings()
    for path in paths:
        rows = read_label_table(path, clip_ids, findings)
        if findings.rejects:
            raise AqaError(findings.rejects[0].reason)
        if not rows or not {"clip_id", "split"} <= rows[0].cells.keys():
            raise AqaError(
                f"{path}: it gives no clip a split. Give it the columns clip_id and split, "
                "or name a list of clips after its split: train.txt, val.txt or test.txt."
            )
        for row in (row for row in rows if row.cells["split"]):
            entry = row.parse(_Kept)
            split, place = splits.setdefault(entry.clip_id, (entry.split, row.place))
            if split != entry.split:
                raise AqaError(
                    f"{row.place}: '{entry.clip_id}' is {entry.split} here but {split} in {place}. Keep one."
                )
    if paths and splits.keys().isdisjoint(clip_ids):
        raise AqaError(f"{paths[0]}: the official split names none of the project's clips. Use the ids of clips.csv.")
    return {clip_id: split for clip_id, (split, _) in splits.items()}
