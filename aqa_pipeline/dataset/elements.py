"""Element intervals with their codes and difficulty values, gathered from every file that has some."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import Field

from aqa_pipeline.base.clip_lists import FineGymRoutine
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.fields import Apparatus, Number
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.tables import Row, read_rows
from aqa_pipeline.dataset.formats.finegym import ListedElement, Role, read_element_list
from aqa_pipeline.dataset.schema import Element, Findings, Label

DifficultyTable = Mapping[tuple[str, str], float]  # by apparatus ('' for any) and code

_DECIMAL_CODE = re.compile(r"(\d+)(?:[.,](\d+))?")


class _Entry(Record):
    code: str
    dv: Number = Field(ge=0)
    apparatus: Apparatus = ""


def read_difficulty_table(path: Path) -> DifficultyTable:
    values: dict[tuple[str, str], float] = {}
    for row in read_rows(path, ("code", "dv")):
        entry = row.parse(_Entry)
        if values.setdefault((entry.apparatus, code_key(entry.code)), entry.dv) != entry.dv:
            raise AqaError(f"{row.place}: the code {entry.code} has another value above. Keep one, or name apparatus.")
    return values


def difficulty_value(code: str, apparatus: str, table: DifficultyTable) -> float | None:
    """The user's value; else a vault's code itself, or another code's first decimal digit in tenths."""
    key = code_key(code)
    for place in (apparatus, ""):
        if (place, key) in table:
            return table[place, key]
    if not _DECIMAL_CODE.fullmatch(key):
        return None
    if apparatus == "VT":
        return float(key) if 0 < float(key) <= 10 else None
    return int(key.partition(".")[2][:1] or 0) / 10 or None


def code_key(code: str) -> str:
    """The form in which codes are compared: a spreadsheet turns 1.210 into 1.21, or into 1,21."""
    if decimal := _DECIMAL_CODE.fullmatch(code):
        return f"{decimal[1].lstrip('0') or 0}.{(decimal[2] or '').rstrip('0') or 0}"
    return code.upper()


@dataclass(frozen=True)
class _Span:
    start: float
    end: float
    code: str
    dv: float | None
    place: str


@dataclass
class ElementSources:
    """A clip's rows in a table replace all that FineGym's files say of it; a list adds codes to the JSON's times."""

    finegym_files: dict[Role, list[Path]] = field(default_factory=lambda: defaultdict(list))
    _segments: dict[str, dict[str, _Span]] = field(default_factory=lambda: defaultdict(dict))
    _tabled: dict[str, list[_Span]] = field(default_factory=lambda: defaultdict(list))
    _shifts: dict[str, float] = field(default_factory=dict)

    def add_rows(self, rows: Iterable[Row], known_clips: Container[str], findings: Findings) -> None:
        """A bad row costs that element, and not its clip."""
        for row in rows:
            try:
                element = row.parse(Element)
                if element.clip_id not in known_clips:
                    raise AqaError(f"{row.place}: the element's clip '{element.clip_id}' is unknown. Correct the id.")
            except AqaError as error:
                findings.fail("bad_element", error)
            else:
                span = _Span(element.start, element.end, element.code, element.dv, row.place)
                self._tabled[element.clip_id].append(span)

    def add_segments(self, clip_id: str, routine: FineGymRoutine, place: str, clip_start: float | None = None) -> None:
        """`clip_start` is where our clip starts in the video, if that may differ from where the routine does."""
        shift = self._shifts[clip_id] = 0.0 if clip_start is None else min(routine.timestamps)[0] - clip_start
        for key, segment in (routine.segments or {}).items():
            if segment.timestamps:  # an element of several stages, such as a vault, is one interval
                starts, ends = zip(*segment.timestamps, strict=True)
                span = _Span(min(starts) + shift, max(ends) + shift, segment.code, segment.dv, f"{place}, {key}")
                if span.code or span.dv is not None or key not in self._segments[clip_id]:
                    self._segments[clip_id][key] = span

    def elements_of(self, labels: Sequence[Label], table: DifficultyTable, findings: Findings) -> list[Element]:
        by_id = {label.clip_id: label for label in labels}
        files = self.finegym_files
        for path in files["list"]:
            for listed in read_element_list(path, files["categories"], files["codes"], findings):
                if listed.clip_id in by_id:
                    self._add_listed(listed, by_id[listed.clip_id], findings)
        spans = {clip_id: list(by_key.values()) for clip_id, by_key in self._segments.items()} | self._tabled
        return list(dict.fromkeys(_elements(by_id, spans, table, findings)))

    def _add_listed(self, listed: ListedElement, label: Label, findings: Findings) -> None:
        if listed.apparatus and label.apparatus and listed.apparatus != label.apparatus:
            findings.warnings.append(
                f"{listed.place}: its class is of {listed.apparatus}, but the clip is {label.apparatus}. "
                "Its code is not used; check the categories file."
            )
            return
        shift = self._shifts.get(listed.clip_id, 0.0)
        # A key's times are rounded to seconds, so a short element's can be equal.
        from_key = _Span(listed.start + shift, max(listed.end, listed.start + 1) + shift, "", None, listed.place)
        span = self._segments[listed.clip_id].setdefault(listed.key, from_key)
        if not span.code:
            self._segments[listed.clip_id][listed.key] = replace(span, code=listed.code)
        elif listed.code and code_key(span.code) != code_key(listed.code):
            findings.warnings.append(f"{listed.place}: its code {listed.code} yields to {span.code} in {span.place}.")


def _elements(
    labels: Mapping[str, Label], spans: Mapping[str, list[_Span]], table: DifficultyTable, findings: Findings
) -> Iterator[Element]:
    for clip_id, label in labels.items():
        seconds = float("inf") if label.start is None or label.end is None else round(label.end - label.start, 6)
        for span in spans.get(clip_id, ()):
            start, end = round(max(span.start, 0), 6), round(min(span.end, seconds), 6)
            if end <= start or (span.dv or 0) < 0:
                findings.set_aside(
                    "bad_element",
                    f"{span.place}: the element from {span.start:g} s to {span.end:g} s is left out. It must lie in "
                    f"'{clip_id}', in seconds from the clip's start, and have no negative value.",
                )
            else:
                dv = difficulty_value(span.code, label.apparatus, table) if span.dv is None else span.dv
                yield Element(clip_id=clip_id, start=start, end=end, code=span.code, dv=dv)
