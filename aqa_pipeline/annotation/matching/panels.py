"""Grouping lines of still text into the panels that they form on screen."""

from collections.abc import Iterable, Sequence

from aqa_pipeline.annotation.matching.readings import Line

Panel = tuple[tuple[Line, ...], ...]  # rows from the top, each from the left

_ROW_GAP = 2.5  # text heights
_COLUMN_GAP = 0.9  # frame heights; lines on one row belong together however far apart
_SETTLING_SECONDS = 0.4  # a panel's lines may come up one after another


def panels_of(lines: Sequence[Line]) -> list[Panel]:
    """Every arrangement of neighbouring lines that was on screen, in order. A line may be in several."""
    panels: dict[Panel, None] = {}
    for moment in sorted({min(line.first + _SETTLING_SECONDS, line.last) for line in lines}):
        showing = [line for line in lines if line.first <= moment <= line.last]
        panels.update(dict.fromkeys(_rows_of(group) for group in _groups_of(showing)))
    return list(panels)


def text_of(lines: Iterable[Line]) -> str:
    return " ".join(line.text for line in lines)


def _groups_of(lines: Sequence[Line]) -> list[list[Line]]:
    groups: list[list[Line]] = []
    for line in lines:
        near = [group for group in groups if any(_are_neighbours(line, other) for other in group)]
        groups = [group for group in groups if group not in near]
        groups.append([*(other for group in near for other in group), line])
    return groups


def _are_neighbours(a: Line, b: Line) -> bool:
    across, down = max(a.left, b.left) - min(a.right, b.right), max(a.top, b.top) - min(a.bottom, b.bottom)
    return (across <= _COLUMN_GAP or down < 0) and down <= _ROW_GAP * min(a.height, b.height)


def _rows_of(lines: Sequence[Line]) -> Panel:
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.top + line.bottom):
        if rows and rows[-1][0].top <= (line.top + line.bottom) / 2 <= rows[-1][0].bottom:
            rows[-1].append(line)
        else:
            rows.append([line])
    return tuple(tuple(sorted(row, key=lambda line: line.left)) for row in rows)
