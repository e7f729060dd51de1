"""Labels to and from FineGym-AQA's annotation JSON."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from aqa_pipeline.base.apparatus import FINEGYM_EVENTS
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.finegym import FineGymRoutine, FineGymScore, finegym_clip_id, parse_routine, read_finegym
from aqa_pipeline.dataset.hdf5 import Contents
from aqa_pipeline.dataset.schema import Findings, Label

# The key under which an exported routine keeps the columns that FineGym-AQA has no place for.
_OURS = "aqa_pipeline"
_EVENTS = {apparatus: event for event, apparatus in FINEGYM_EVENTS.items()}
_SCORE_KEYS = {"d": "diff", "e": "execution", "penalty": "nd", "total": "total"}
_TEXT_KEYS = {"athlete": "name", "bib": "number"}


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


def annotations_of(contents: Contents) -> dict[str, dict[str, Any]]:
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
    return videos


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
