"""Drawing splits: seeded, balanced by apparatus, and grouped on request."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from aqa_pipeline.annotation.names import name_key
from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.base.report import counted
from aqa_pipeline.pipeline.release.rows import Label
from aqa_pipeline.pipeline.release.settings import SplitRule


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
