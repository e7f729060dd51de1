"""Splits that do not leak: drawing them, keeping them in splits.csv, and saying what crosses them."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import Literal, NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.fields import Identifier, Seconds
from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.base.names import name_key, name_similarity
from aqa_pipeline.base.records import Clip, Record, grouped
from aqa_pipeline.base.report import counted
from aqa_pipeline.base.tables import read_records, write_records
from aqa_pipeline.dataset.formats.label_tables import read_label_table
from aqa_pipeline.dataset.schema import Findings, Label, Split
from aqa_pipeline.dataset.settings import SplitRule

_GIVEN = "given"
_SAME_ATHLETE = 0.92  # another romanisation, or a middle name left out
_COMMON_WORD = 50  # names with a word that so many share are compared by their other words
_SAME_END_SECONDS = 0.5 + 1e-6
_TELL_ROUTINES_APART = ("d", "e", "attempt", "stage", "day", "bib", "code", "marks")
_MOST_NAMED = 5


class Duplicate(NamedTuple):
    """Two clips of one routine."""

    first: str
    second: str
    shared: Literal["footage", "score"]

    def __str__(self) -> str:
        return f"'{self.first}' and '{self.second}' (the same {self.shared})"


class _Kept(Record):
    """A row of splits.csv. It belongs to the footage, so that it outlives the clip's name."""

    clip_id: Identifier
    split: Split
    chosen: str = ""  # 'given', or the rule that drew it
    footage_id: str = ""
    start: Seconds | None = None
    end: Seconds | None = None
    athlete: str = ""  # these two keep a group together while its earlier clips are left out
    competition: str = ""


def find_duplicates(labels: Sequence[Label], same_footage: Iterable[tuple[str, str]] = ()) -> list[Duplicate]:
    """Clips that overlap in one video, have one score, or are known otherwise to have the `same_footage`."""
    found: dict[tuple[str, ...], Duplicate] = {}
    pairs = [Duplicate(*pair, "footage") for pair in (*same_footage, *_overlapping(labels))]
    for duplicate in [*pairs, *(Duplicate(*pair, "score") for pair in _with_one_score(labels))]:
        found.setdefault(tuple(sorted(duplicate[:2])), duplicate)
    return [found[key] for key in sorted(found)]


def draw_splits(
    labels: Sequence[Label], rule: SplitRule, duplicates: Iterable[Duplicate] = (), absent: Sequence[Label] = ()
) -> dict[str, str]:
    """A split for each label that has none. Those that have one keep it, and count towards the balance.

    `absent` clips have a split but are not in the dataset now. They may come back, so their groups join them.
    """
    everyone = [*labels, *(label.model_copy(update={"clip_id": f"\0{n}"}) for n, label in enumerate(absent))]
    links = [*(duplicate[:2] for duplicate in duplicates), *(_overlapping(everyone) if absent else ())]
    counts = Counter((label.apparatus, label.split) for label in labels if label.split)
    drawn: dict[str, str] = {}

    def place(clips: Iterable[Label], split: str) -> None:
        for label in clips:
            if not label.split and label.clip_id not in drawn:
                drawn[label.clip_id] = split
                counts[label.apparatus, split] += 1

    free: list[list[Label]] = []
    for grouping in ("clip", rule.group_by):  # where old splits tear a group, a duplicate still follows its twin
        groups, free = _groups(everyone, grouping, links), []
        for key in sorted(groups, key=lambda key: value_sha256([rule.seed, key])):
            present = [label for label in groups[key] if not label.clip_id.startswith("\0")]
            splits = ([label.split for label in members if label.split] for members in (present, groups[key]))
            if taken := Counter(next(filter(None, splits), [])):
                place(present, max(sorted(taken), key=taken.__getitem__))
            else:
                free.append(present)
    for group in free:
        place(group, _neediest_split(group, counts, rule))
    for split in rule.shares:
        _fill_if_empty(split, free, drawn, {label.split for label in labels})
    return drawn


def duplicate_warnings(duplicates: Sequence[Duplicate]) -> list[str]:
    return [f"Found {counted(len(duplicates), 'duplicate')}: {_some(duplicates)}."] if duplicates else []


def split_warnings(labels: Sequence[Label], rule: SplitRule, duplicates: Sequence[Duplicate]) -> list[str]:
    """The duplicates, and where the splits fall short of what the rule asks for."""
    warnings = duplicate_warnings(duplicates)
    unnamed = sum(not getattr(label, rule.group_by, "known") for label in labels)
    if unnamed and (unnamed < len(labels) or "group_by" in rule.model_fields_set):
        warnings.append(f"The {rule.group_by} of {counted(unnamed, 'clip')} is unknown, so each is split by itself.")
    if labels and rule.test_share and not any(label.split == "test" for label in labels):
        groups = _groups(labels, rule.group_by, (duplicate[:2] for duplicate in duplicates))
        warnings.append(
            f"There are no test clips: split by {rule.group_by}, the clips make {counted(len(groups), 'group')}."
        )
    return warnings


def leaks(labels: Sequence[Label], group_by: str, duplicates: Sequence[Duplicate]) -> list[str]:
    """What is in more than one split: routines, and the athletes or competitions that `group_by` names."""
    splits = {label.clip_id: label.split for label in labels if label.split}
    found = []
    if torn := [pair for pair in duplicates if len({splits.get(clip_id) for clip_id in pair[:2]} - {None}) > 1]:
        found.append(f"{counted(len(torn), 'routine')}: {_some(torn)}")
    groups = _groups(labels, group_by, ()).values()
    if names := sorted(getattr(group[0], group_by) for group in groups if len({x.split for x in group} - {""}) > 1):
        found.append(f"{counted(len(names), group_by)}: {_some(names)}")
    return found


def athlete_keys(names: Iterable[str]) -> dict[str, set[str]]:
    """For each name a key that its other spellings share; two keys for a pair, 'A / B'."""
    return _athlete_keys(frozenset(names) - {""}) | {"": set()}


@lru_cache(maxsize=2)
def _athlete_keys(names: frozenset[str]) -> dict[str, set[str]]:
    members = {name: {name_key(member) for member in name.split(" / ")} - {""} for name in names}
    people = DisjointSet(sorted({key for keys in members.values() for key in keys}))
    by_word = defaultdict(list)
    for key in people:
        for word in set(key.split()):
            by_word[word].append(key)
    for one, other in {pair for keys in by_word.values() if len(keys) < _COMMON_WORD for pair in combinations(keys, 2)}:
        if name_similarity(one, other) >= _SAME_ATHLETE:
            people.merge(one, other)
    return {name: {min(people.subset(key)) for key in keys} for name, keys in members.items()}


def keep_splits(
    path: Path,
    labels: Sequence[Label],
    given: Mapping[str, str],
    rule: SplitRule,
    duplicates: Sequence[Duplicate],
    findings: Findings,
) -> dict[str, str]:
    """A split for each label: the one `given`, else the one kept, else a new one. No row ever leaves the file."""
    rows = _read_kept(path)
    own = _rows_of(labels, rows)
    before = {clip_id: rows[at] for clip_id, at in own.items()}
    splits = {clip_id: row.split for clip_id, row in before.items()}
    splits |= {label.clip_id: given[label.clip_id] for label in labels if label.clip_id in given}
    absent = [Label.model_construct(**vars(rows[at])) for at in sorted(set(range(len(rows))) - set(own.values()))]
    splits |= draw_splits([label.in_split(splits.get(label.clip_id, "")) for label in labels], rule, duplicates, absent)
    labels = [label.in_split(splits[label.clip_id]) for label in labels]
    for label in sorted(labels, key=lambda label: label.clip_id):
        row = before.get(label.clip_id)
        chosen = (
            row.chosen if row and row.split == label.split else _GIVEN if label.clip_id in given else rule.in_words()
        )
        at = own.get(label.clip_id, len(rows))
        rows[at : at + 1] = [_Kept(**vars(label), chosen=chosen)]
    write_records(path, _Kept, rows)

    again = f"To draw all splits again {rule.in_words()}, delete {path.name} and build."
    if moved := sum(row.split != splits[clip_id] for clip_id, row in before.items()):
        findings.warnings.append(f"The split that is given moves {counted(moved, 'clip')} out of an earlier one.")
    groupings = [rule.group_by] if "group_by" in rule.model_fields_set else [rule.group_by, "clip"]
    as_asked = {"", _GIVEN, *(rule.model_copy(update={"group_by": by}).in_words() for by in groupings)}
    if otherwise := [row.chosen for key, row in before.items() if key not in given and row.chosen not in as_asked]:
        findings.warnings.append(
            f"The split of {counted(len(otherwise), 'clip')} was drawn earlier ({otherwise[0]}) and is kept. {again}"
        )
    remedy = f"They are kept. {again}" if given.keys().isdisjoint(splits) else "The splits that you give are kept."
    findings.warnings += [f"The splits leak {leak}. {remedy}" for leak in leaks(labels, rule.group_by, duplicates)]
    findings.warnings += split_warnings(labels, rule, duplicates)
    return splits


def add_footage(path: Path, clips: Iterable[Clip]) -> None:
    """Format 1 knew a clip by its id alone. Note what those ids stood for, before any can change."""
    if path.is_file():
        places = {clip.clip_id: {"footage_id": clip.footage, "start": clip.start, "end": clip.end} for clip in clips}
        rows = (row if row.footage_id else row.model_copy(update=places.get(row.clip_id)) for row in _read_kept(path))
        write_records(path, _Kept, rows)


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


def _read_kept(path: Path) -> list[_Kept]:
    """A row that names no footage overrules the earlier one of its id."""
    rows: list[_Kept] = []
    last: dict[str, int] = {}
    for row in read_records(path, _Kept) if path.is_file() else ():
        if not row.footage_id and row.clip_id in last:
            at = last[row.clip_id]
            rows[at] = rows[at].model_copy(update={"split": row.split, "chosen": row.chosen})
        else:
            last[row.clip_id] = len(rows)
            rows.append(row)
    return rows


def _rows_of(labels: Sequence[Label], rows: Sequence[_Kept]) -> dict[str, int]:
    """Each clip's row: one with its footage and about its times; failing that, one with its id that is nobody's."""
    spans = [_span(row) for row in rows]
    by_footage = grouped(sorted(range(len(rows)), key=spans.__getitem__), lambda at: rows[at].footage_id)
    by_id = grouped(range(len(rows)), lambda at: rows[at].clip_id)
    claims = []
    for label in labels:
        start, end = _span(label)
        reach = max(_SAME_END_SECONDS, (end - start) / 3)
        near = by_footage.get(label.footage_id, []) if label.footage_id else []
        first, last = (bisect(near, start + step, key=lambda at: spans[at][0]) for step in (-reach, reach))
        for at in near[first:last]:
            if (moved := max(abs(start - spans[at][0]), abs(end - spans[at][1]))) <= reach:
                claims.append((rows[at].clip_id != label.clip_id, moved, -at, label.clip_id))
        claims += [(True, float("inf"), -at, label.clip_id) for at in by_id.get(label.clip_id, ())]
    own: dict[str, int] = {}
    taken = set()
    for *_, order, clip_id in sorted(claims):
        if clip_id not in own and order not in taken:
            own[clip_id] = -order
            taken.add(order)
    return own


def _span(clip: Label | _Kept) -> tuple[float, float]:
    return clip.start or 0.0, clip.end or 0.0


def _overlapping(labels: Sequence[Label]) -> Iterator[tuple[str, str]]:
    """Neighbours whose ends merely run into each other are two routines."""
    timed = sorted((label for label in labels if label.end and (label.footage_id or label.video_id)), key=_span)
    for clips in grouped(timed, lambda label: label.footage_id or (label.competition, label.video_id)).values():
        running: list[Label] = []
        for label in clips:
            start, end = _span(label)
            running = [other for other in running if _span(other)[1] > start]
            for other in running:
                other_start, other_end = _span(other)
                if min(end, other_end) - start > min(end - start, other_end - other_start) / 3:
                    yield other.clip_id, label.clip_id
            running.append(label)


def _with_one_score(labels: Sequence[Label]) -> Iterator[tuple[str, str]]:
    """One row of a book, or equal numbers for one athlete where nothing says that they are two routines."""
    for clips in grouped((label for label in labels if label.score_id), lambda label: label.score_id).values():
        yield from ((clips[0].clip_id, other.clip_id) for other in clips[1:])
    named = [label for label in labels if label.athlete and label.total]
    keys = athlete_keys(label.athlete for label in named)
    for clips in grouped(named, lambda label: (*sorted(keys[label.athlete]), label.apparatus, label.total)).values():
        for one, other in combinations(clips, 2):
            values = [(getattr(one, name), getattr(other, name)) for name in _TELL_ROUTINES_APART]
            # Totals out of 10.0 take few values, so an athlete repeats hers from meet to meet.
            by_chance = one.competition != other.competition and not (one.d or other.d) and (one.total or 0) <= 10
            if not by_chance and all(ours == theirs or not (ours and theirs) for ours, theirs in values):
                yield one.clip_id, other.clip_id


def _groups(
    labels: Sequence[Label], group_by: str, links: Iterable[Sequence[str]]
) -> dict[tuple[str, str], list[Label]]:
    """Clips that must share a split, under a key that does not depend on their order."""
    athletes = athlete_keys(label.athlete for label in labels) if group_by == "athlete" else {}
    sets = DisjointSet(("", label.clip_id) for label in labels)
    for label in labels:
        names = {label.competition} - {""} if group_by == "competition" else athletes.get(label.athlete, ())
        for name in names:
            sets.add((name, ""))
            sets.merge((name, ""), ("", label.clip_id))
    for first, second in links:
        if ("", first) in sets and ("", second) in sets:
            sets.merge(("", first), ("", second))
    by_root = grouped(labels, lambda label: sets["", label.clip_id])
    return {max(sets.subset(root)): clips for root, clips in by_root.items()}


def _some(items: Sequence[object]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return "; ".join(map(str, items[:_MOST_NAMED])) + more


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
