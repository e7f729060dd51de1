"""Where our labels and those of FineGym-AQA's JSON differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from aqa_pipeline.base import scoring
from aqa_pipeline.base.names import name_similarity
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.report import counted
from aqa_pipeline.base.values import bib_key
from aqa_pipeline.dataset.formats.finegym import read_annotations
from aqa_pipeline.dataset.schema import Findings, Label

_SAME_ATHLETE = 0.75  # a surname with an initial, or closer


class Difference(Record):
    """A row of differences.csv."""

    clip_id: str
    column: str
    ours: str
    theirs: str
    reviewed: bool
    source: str
    page: int | None


@dataclass(frozen=True)
class Comparison:
    reference: str
    compared: int
    differences: list[Difference]
    only_ours: list[str]
    only_theirs: list[str]

    @property
    def sentence(self) -> str:
        differing = len({difference.clip_id for difference in self.differences})
        return (
            f"Against {self.reference}: labels differ for {differing:,} of the {counted(self.compared, 'clip')} that "
            f"both score; scored only by us: {len(self.only_ours):,}; only there: {len(self.only_theirs):,}"
        )


def compare(labels: Sequence[Label], path: Path, findings: Findings) -> Comparison:
    ours = {label.clip_id: label for label in labels if label.has_score}
    theirs = {item.label.clip_id: item.label for item in read_annotations(path, findings) if item.label.has_score}
    both = sorted(ours.keys() & theirs.keys())
    if not ours:
        findings.warnings.append("No clip has a score yet, so there is nothing to compare. Run `align-scores` first.")
    elif not both:
        findings.warnings.append(f"{path} scores none of our clips. Clips are compared by id: <video id>_<key>.")
    differences = [
        Difference(
            clip_id=clip_id,
            column=column,
            ours=_shown(getattr(ours[clip_id], column)),
            theirs=_shown(getattr(theirs[clip_id], column)),
            reviewed=ours[clip_id].reviewed,
            source=ours[clip_id].source,
            page=ours[clip_id].page,
        )
        for clip_id in both
        for column in _differing_columns(ours[clip_id], theirs[clip_id])
    ]
    return Comparison(path.name, len(both), differences, sorted(ours.keys() - both), sorted(theirs.keys() - both))


def _differing_columns(ours: Label, theirs: Label) -> Iterator[str]:
    """What only one side gives is no difference, but for a penalty: books leave none blank."""
    if ours.athlete and theirs.athlete and name_similarity(ours.athlete, theirs.athlete) < _SAME_ATHLETE:
        yield "athlete"
    if ours.bib and theirs.bib and bib_key(ours.bib) != bib_key(theirs.bib):
        yield "bib"
    if ours.apparatus and theirs.apparatus and ours.apparatus != theirs.apparatus:
        yield "apparatus"
    for column in ("d", "e", "penalty", "total"):
        one, other = (_value(label, column) for label in (ours, theirs))
        if one is not None and other is not None and abs(one - other) > scoring.rule_of(ours).tolerance:
            yield column


def _value(label: Label, column: str) -> float | None:
    value: float | None = getattr(label, column)
    return 0.0 if value is None and column == "penalty" and None not in (label.d, label.e) else value


def _shown(value: object) -> str:
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
