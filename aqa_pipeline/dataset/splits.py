"""Drawing splits, and splits.csv, which keeps the split that each clip was given."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.fields import Identifier
from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.base.names import name_key
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.report import counted
from aqa_pipeline.base.tables import read_records, write_records
from aqa_pipeline.dataset.formats.label_tables import read_label_table
from aqa_pipeline.dataset.schema import Findings, Label, Split
from aqa_pipeline.dataset.settings import SplitRule


def draw_splits(labels: Sequence[Label], rule: SplitRule) -> dict[str, str]:
    """A split for each label that has none. Those that have one keep it, and count towards the balance."""
    counts = Counter((label.apparatus, label.split) for label in labels if label.split)
    drawn: dict[str, str] = {}

    def place(clips: Iterable[Label], split: str) -> None:
        for label in clips:
            drawn[label.clip_id] = split
            counts[label.apparatus, split] += 1

    groups = _groups(labels, rule)
    free: list[list[Label]] = []
    for key in sorted(groups, key=lambda key: value_sha256([rule.seed, key])):
        if taken := Counter(label.split for label in groups[key] if label.split):
            place((label for label in groups[key] if not label.split), max(sorted(taken), key=taken.__getitem__))
        else:
            free.append(groups[key])
    for group in free:
        place(group, _neediest_split(group, counts, rule))
    for split in rule.shares:
        _fill_if_empty(split, free, drawn, {label.split for label in labels})
    return drawn


def split_warnings(labels: Sequence[Label], rule: SplitRule) -> list[str]:
    """Where the splits that the labels have fall short of what the rule asks for."""
    warnings = []
    groups = _groups(labels, rule)
    if torn := sum(len({label.split for label in group} - {""}) > 1 for group in groups.values()):
        warnings.append(f"Clips of {counted(torn, rule.group_by)} are in more than one split.")
    if rule.group_by != "clip" and (unnamed := sum(not getattr(label, rule.group_by) for label in labels)):
        warnings.append(f"The {rule.group_by} of {counted(unnamed, 'clip')} is unknown, so each is split by itself.")
    if labels and rule.test_share and not any(label.split == "test" for label in labels):
        warnings.append(f"There are no test clips: the dataset has {counted(len(groups), rule.group_by)}.")
    return warnings


def _groups(labels: Sequence[Label], rule: SplitRule) -> dict[tuple[str, str], list[Label]]:
    groups = defaultdict(list)
    for label in labels:
        name = name_key(label.athlete) if rule.group_by == "athlete" else ""
        name = label.competition if rule.group_by == "competition" else name
        groups[(name, "") if name else ("", label.clip_id)].append(label)
    return groups


def _neediest_split(group: Sequence[Label], counts: Counter[tuple[str, str]], rule: SplitRule) -> str:
    """Sainte-Laguë's rule for sharing seats, summed over the group's apparatus."""
    sizes = Counter(label.apparatus for label in group)
    shares = rule.shares

    def fullness(split: str) -> float:
        return sum(size * (counts[apparatus, split] + size / 2) for apparatus, size in sizes.items()) / shares[split]

    return min(shares, key=fullness)


def _fill_if_empty(split: str, free: Sequence[list[Label]], drawn: dict[str, str], earlier: set[str]) -> None:
    """With few groups, all are nearest to their share in training. The smallest then moves."""
    training = [group for group in free if drawn[group[0].clip_id] == "train"]
    if split not in earlier and split not in drawn.values() and len(training) > (0 if "train" in earlier else 1):
        drawn.update((label.clip_id, split) for label in min(reversed(training), key=len))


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
