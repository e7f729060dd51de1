"""A panel's rows: cells that stand side by side, with the text that belongs to them."""

from dataclasses import dataclass, field
from statistics import median
from typing import Any

from aqa_pipeline.annotation.books.pdf.cells import Cell
from aqa_pipeline.annotation.books.pdf.fields import Fields

_WRAP_DISTANCE = 1.9  # in text heights


@dataclass(eq=False)
class Row:
    top: float
    bottom: float
    cells: list[Cell] = field(default_factory=list)
    lines: list[Fields] = field(default_factory=list)

    def first(self, name: str) -> Any:
        """The first value of a field on the row's lines."""
        return next((value for line in self.lines if (value := getattr(line, name))), None)

    @property
    def texts(self) -> list[str]:
        """What stands in the name column, line by line."""
        return [" ".join(word.text for word in line.name) for line in self.lines if line.name]

    @property
    def changes_size(self) -> bool:
        """Whether the name column's second line is in other letters than its first, as no wrapped name is."""
        sizes = [line.name[0].size for line in self.lines if line.name]
        return len(sizes) > 1 and sizes[1] < 0.93 * sizes[0]

    @property
    def numbered(self) -> bool:
        return bool(self.first("bib") or self.first("rank"))

    @property
    def numbers(self) -> list[float]:
        """Every number on the row's lines but zero, in a cell or not."""
        return [word.value for line in self.lines for word in line.line.words if word.value]

    def distance(self, top: float, bottom: float) -> float:
        return max(self.top - bottom, top - self.bottom, 0)


def rows_of(cells: list[Cell], lines: list[Fields]) -> list[Row]:
    """From top to bottom. A team's line, or a name above its vaults, is a row without cells."""
    rows: list[Row] = []
    for cell in sorted(cells, key=lambda cell: cell.top):
        if not rows or cell.top > rows[-1].bottom:
            rows.append(Row(cell.top, cell.bottom))
        rows[-1].cells.append(cell)
        rows[-1].bottom = max(rows[-1].bottom, cell.bottom)
    loose = []
    for line in lines:
        y = line.line.y
        if home := next((row for row in rows if row.distance(y, y) == 0), None):
            home.lines.append(line)
        elif line.bib or line.rank or (line.name and any((word.value or 0) > 0 for word in line.line.words)):
            rows.append(Row(y, y, lines=[line]))
        else:
            loose.append(line)
    rows += [Row(line.line.y, line.line.y, lines=[line]) for line in _join_wrapped(rows, loose)]
    rows.sort(key=lambda row: row.top)
    for above, row, below in zip(rows, rows[1:], rows[2:], strict=False):
        _gather_name(above, row, below)
    for row in rows:
        row.lines.sort(key=lambda line: line.line.y)
    return rows


def _gather_name(above: Row, row: Row, below: Row) -> None:
    """A rank squeezed between two vaults takes the name that wraps around it."""
    if row.cells or not row.numbered or not all(other.cells and not other.numbered for other in (above, below)):
        return
    if max(row.distance(other.top, other.bottom) for other in (above, below)) < row.lines[0].line.size:
        for line in above.lines + below.lines:
            if line.name or line.country:
                row.lines.append(Fields(line.line, line.name, line.country))
                line.name, line.country = [], ""


def _join_wrapped(rows: list[Row], loose: list[Fields]) -> list[Fields]:
    """Give each line of a wrapped name to its row, the nearest first. Return the lines that stand alone."""
    wrapped = [line for line in loose if (line.name or line.country) and not _is_outdented(line, rows)]
    alone = [line for line in loose if not (line.name or line.country)]
    downwards = _names_end_beside_scores(rows, wrapped)
    while wrapped and rows:
        distance, line, row = min(
            ((_wrap_distance(line, row, downwards), line, row) for line in wrapped for row in rows),
            key=lambda near: near[0],
        )
        if distance > _WRAP_DISTANCE:
            break
        row.lines.append(line)
        wrapped.remove(line)
    return alone + wrapped


def _is_outdented(line: Fields, rows: list[Row]) -> bool:
    """A team's heading or a footnote begins left of the names, if those are set flush."""
    starts = [other.name[0].left for row in rows for other in row.lines if other.name]
    if not starts or not line.name:
        return False
    flush = len(starts) > 2 and median(starts) - min(starts) < 1
    below = all(row.bottom < line.line.y for row in rows)
    return (flush or below) and line.whole_phrase[0].left < min(starts) - line.line.size


def _names_end_beside_scores(rows: list[Row], wrapped: list[Fields]) -> bool:
    """A spreadsheet sets a row's numbers at its foot. Every row, or every half of a name, then has a line above it."""
    lines = [fields.line for fields in wrapped if fields.name]
    clubs = len({line.text for line in lines}) < len(lines)  # under each name, on a page that begins and ends mid-row
    above = {row for row in rows for line in lines if 0 < row.top - line.y <= _WRAP_DISTANCE * line.size}
    below = {row for row in rows for line in lines if 0 < line.y - row.bottom <= _WRAP_DISTANCE * line.size}
    halves = {row for row in rows if row.texts and " " not in " ".join(row.texts)}
    telling = set(rows) if len(above) == len(rows) > 1 and not clubs else halves
    return telling <= above and not telling <= below


def _wrap_distance(line: Fields, row: Row, downwards: bool) -> float:
    """Midway between two rows, a line goes with the upper one, or `downwards`; and with text before a bare vault."""
    steps = [(line.line.y - other.line.y) / line.line.size * (-1 if downwards else 1) for other in row.lines]
    has_text = any(other.name or other.country or other.bib or other.rank for other in row.lines)
    return min(step if step > 0 else -1.2 * step for step in steps) * (1 if has_text else 1.5)
