"""What a command made, what it left out, and what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aqa_pipeline.base.records import Record


class Reject(Record):
    """A row of rejects.csv: an item that was left out, and why."""

    clip_id: str = ""  # empty where the item is a whole file
    source: str = ""
    reason: str
    failed: bool = False  # False: left out by a rule, as a warm-up is
    code: str = ""  # the kind of reason, for programs: a word such as too_short
    step: str = ""  # the command that left it out; filled in by its stage


@dataclass
class Report:
    """What every public function returns."""

    summary: str
    outputs: list[Path] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    next_step: str = ""
    up_to_date: bool = False
    earlier: list["Report"] = field(default_factory=list)  # of the stages that this one needed, in order

    def in_order(self) -> Iterator["Report"]:
        for report in self.earlier:
            yield from report.in_order()
        yield self

    @property
    def failures(self) -> list[Reject]:
        """Items that failed, here or in an earlier stage."""
        return [reject for report in self.in_order() for reject in report.rejects if reject.failed]


def counted(count: int, noun: str) -> str:
    """'1 clip', '2,000 clips'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
