"""FineGym's own element lists. A list gives a Clabel, its categories file the Glabel, and the Qtree file the code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import read_json
from aqa_pipeline.dataset.formats.label_tables import TABLE_SUFFIXES, lines_of
from aqa_pipeline.dataset.schema import Findings

_ELEMENT = re.compile(r"(?P<clip_id>\S+)_(?P<key>A_(?P<start>\d+)_(?P<end>\d+))\s+(?P<label>\d{1,6})")
_CATEGORY = re.compile(r"(?:Clabel:\s*(?P<c>\d+).*?)?Glabel:\s*(?P<g>\d+)(?:.*?\((?P<apparatus>[A-Z]{2})\))?")
_RECOGNISED_WITHIN_LINES = 5

Role = Literal["list", "categories", "codes"]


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
