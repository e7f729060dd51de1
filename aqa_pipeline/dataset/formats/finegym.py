"""FineGym-AQA's annotation JSON, FineGym's lists of elements, and where our labels differ from the JSON's.

A list gives an element's Clabel, its categories file the Glabel, and the Qtree file the code.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from aqa_pipeline.base import scoring
from aqa_pipeline.base.apparatus import FINEGYM_EVENTS
from aqa_pipeline.base.clip_lists import FineGymRoutine, FineGymScore, finegym_clip_id, parse_routine, read_finegym
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import read_json, write_json
from aqa_pipeline.base.names import name_similarity
from aqa_pipeline.base.records import Record
from aqa_pipeline.base.report import counted
from aqa_pipeline.base.values import bib_key
from aqa_pipeline.dataset.formats import Export
from aqa_pipeline.dataset.formats.gdlt import lines_of
from aqa_pipeline.dataset.formats.label_tables import TABLE_SUFFIXES
from aqa_pipeline.dataset.schema import Findings, Label

# The key under which an exported routine keeps the columns that FineGym-AQA has no place for.
_OURS = "aqa_pipeline"
_EVENTS = {apparatus: event for event, apparatus in FINEGYM_EVENTS.items()}
_SCORE_KEYS = {"d": "diff", "e": "execution", "penalty": "nd", "total": "total"}
_TEXT_KEYS = {"athlete": "name", "bib": "number"}
_SAME_ATHLETE = 0.75  # a surname with an initial, or closer

_ELEMENT = re.compile(r"(?P<clip_id>\S+)_(?P<key>A_(?P<start>\d+)_(?P<end>\d+))\s+(?P<label>\d{1,6})")
_CATEGORY = re.compile(r"(?:Clabel:\s*(?P<c>\d+).*?)?Glabel:\s*(?P<g>\d+)(?:.*?\((?P<apparatus>[A-Z]{2})\))?")
_RECOGNISED_WITHIN_LINES = 5

Role = Literal["list", "categories", "codes"]


@dataclass(frozen=True)
class Annotation:
    label: Label
    routine: FineGymRoutine
    place: str


def read_annotations(path: Path, findings: Findings) -> Iterator[Annotation]:
    for video_id, entries in read_finegym(path).items():
        for key, entry in entries.items():
            place = f"{path}, {video_id}/{key}"
            try:
                routine = parse_routine(entry, place)
                yield Annotation(_label(video_id, key, routine, entry.get(_OURS)), routine, place)
            except ValidationError as error:
                findings.fail("bad_row", f"{place}: {describe_invalid(error)}", finegym_clip_id(video_id, key))
            except AqaError as error:
                findings.fail("bad_row", error, finegym_clip_id(video_id, key))


def write_finegym(export: Export) -> list[str]:
    contents = export.contents
    segments: dict[str, dict[str, Any]] = defaultdict(dict)
    for element in contents.cells("elements"):
        _add(
            segments[element["clip_id"]],
            f"A_{int(element['start']):04d}_{int(element['end']):04d}",
            {"stages": 1, "timestamps": [[element["start"], element["end"]]], "code": element.get("code", "")}
            | ({"dv": element["dv"]} if "dv" in element else {}),
        )
    videos: dict[str, dict[str, Any]] = defaultdict(dict)
    for label in contents.cells("labels"):
        clip_id, start, end = label["clip_id"], label.get("start", 0), label.get("end", 0)
        video_id = label.get("video_id", clip_id)
        own_key = clip_id.startswith(f"{video_id}_")
        entry = {
            "event": _EVENTS.get(label.get("apparatus", ""), 0),
            "timestamps": [[start, end]],
            **{key: label.pop(column) for column, key in _TEXT_KEYS.items() if column in label},
            "segments": segments.get(clip_id),
        }
        if score := {key: label.pop(column) for column, key in _SCORE_KEYS.items() if column in label}:
            entry["score"] = score
        key = clip_id.removeprefix(f"{video_id}_") if own_key else f"E_{int(start):06d}_{int(end):06d}"
        _add(videos[video_id], key, entry | {_OURS: label})
    write_json(export.folder / "annotations.json", videos)
    return ["annotations.json", *export.write_csv("pairs")]


def _add(entries: dict[str, Any], key: str, entry: dict[str, Any]) -> None:
    while key in entries:
        key += f"_{len(entries)}"
    entries[key] = entry


def _label(video_id: str, key: str, routine: FineGymRoutine, ours: object) -> Label:
    score = routine.score or FineGymScore()
    cells: dict[str, Any] = {column: getattr(score, name) for column, name in _SCORE_KEYS.items()}
    cells |= {column: getattr(routine, name) for column, name in _TEXT_KEYS.items()}
    if isinstance(ours, dict):
        cells = ours | cells
    else:
        cells |= {
            "clip_id": finegym_clip_id(video_id, key),
            "apparatus": routine.apparatus,
            "video_id": video_id,
            "start": min(start for start, _ in routine.timestamps),
            "end": max(end for _, end in routine.timestamps),
            "score_status": "no_score" if score.total == 0 else None,
        }
    return Label.model_validate({column: value for column, value in cells.items() if value not in (None, "")})


@dataclass(frozen=True)
class ListedElement:
    clip_id: str
    key: str  # as in the annotation JSON's segments
    start: float  # whole seconds, from the key
    end: float
    code: str
    apparatus: str
    place: str


def role_of(path: Path) -> Role | None:
    """Which of FineGym's three kinds of file this is, if any."""
    if path.suffix.lower() == ".json":
        classes = read_json(path)
        first = next(iter(classes.values()), None) if isinstance(classes, dict) else None
        return "codes" if isinstance(first, dict) and "code" in first else None
    if path.suffix.lower() in TABLE_SUFFIXES:
        return None
    top = [line for _, line in lines_of(path)[:_RECOGNISED_WITHIN_LINES]]
    if any(_ELEMENT.fullmatch(line) for line in top):
        return "list"
    return "categories" if any(_CATEGORY.match(line) for line in top) else None


def class_files_beside(path: Path) -> list[Path]:
    """Where a list's class files are if they keep their published names."""
    return [path.with_name(f"{_class_set(path)}_categories.txt"), path.with_name("finegym_glabel_to_Qtree.json")]


def read_element_list(
    path: Path, categories: Sequence[Path], codes: Sequence[Path], findings: Findings
) -> Iterator[ListedElement]:
    classes = _classes(path, categories, codes)
    for number, line in lines_of(path):
        place = f"{path}, line {number}"
        if not (found := _ELEMENT.fullmatch(line)):
            findings.fail(
                "bad_element",
                f"{place}: it must be an element and its class, like VIDEO_E_000133_000140_A_0003_0005 78.",
            )
        elif (label := int(found["label"])) not in classes:
            findings.fail(
                "bad_element",
                f"{place}: the class {label} is not in its categories file. Check that they belong together.",
            )
        else:
            start, end = float(found["start"]), float(found["end"])
            yield ListedElement(found["clip_id"], found["key"], start, end, *classes[label], place)


def _classes(path: Path, categories: Sequence[Path], codes: Sequence[Path]) -> dict[int, tuple[str, str]]:
    """Code and apparatus by the list's class number."""
    beside_categories, beside_codes = class_files_beside(path)
    # Class numbers differ between gym99 and gym288, so the wrong file would give wrong codes.
    fitting = [other for other in categories if _class_set(other) == _class_set(path)]
    fitting = fitting or [other for other in categories if not (_class_set(other) and _class_set(path))]
    if len(fitting) > 1 or not (fitting or beside_categories.is_file()):
        raise AqaError(
            f"{path}: it needs one categories file of its own, such as gym99_categories.txt for "
            "gym99_val_element.txt. Name that file too, or put it beside the list."
        )
    if not (codes or beside_codes.is_file()):
        raise AqaError(f"{path}: its codes are in {beside_codes.name}. Name that file too, or put it beside the list.")
    tree = read_json(codes[0] if codes else beside_codes)
    code_of = {label: str(entry.get("code") or "") for label, entry in tree.items() if isinstance(entry, dict)}
    return {
        int(found["c"] or found["g"]): (code_of.get(found["g"], ""), found["apparatus"] or "")
        for _, line in lines_of(fitting[0] if fitting else beside_categories)
        if (found := _CATEGORY.match(line))
    }


def _class_set(path: Path) -> str:
    found = re.search(r"gym\d+", path.name.casefold())
    return found[0] if found else ""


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
