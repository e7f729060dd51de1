"""Whether some footage was shown before, perhaps faster, less close, or mirrored."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from aqa_pipeline.extractors.broadcast.signs import THUMBNAIL_SIZE

_GRID = (14, 10)
_SPEEDS = np.geomspace(0.2, 1.25, 26)
_LEAST_SHARED = 0.7  # of the later footage
_PROBES = 6  # frames that choose the view


class View(NamedTuple):
    """How a later showing frames an earlier one. Below a zoom of 0 the later one is the wider."""

    zoom: float  # log of the magnification
    across: float  # of the closer one's centre, from -1 to 1 within the room that it has
    down: float
    mirrored: bool

    @property
    def is_the_same(self) -> bool:
        return abs(self.zoom) < 0.1 and not self.mirrored


class Repeat(NamedTuple):
    agreement: float  # the correlation of what changes in the two; 1 for the very same footage
    speed: float
    view: View


_FIRST_VIEWS = [View(0, 0, 0, mirrored) for mirrored in (False, True)] + [
    View(zoom, across, down, mirrored)
    for zoom, mirrored in product((0.16, 0.32, 0.5, -0.2, -0.4), (False, True))
    for across, down in ((0, 0), (-0.7, 0), (0.7, 0), (0, -0.7), (0, 0.7))
]


def best_repeat(later: np.ndarray, earlier: np.ndarray) -> Repeat:
    """The likeliest way in which the thumbnails `later` replay a part of `earlier`."""
    later, earlier = later.astype(np.float32), earlier.astype(np.float32)
    view = _best_view(later[np.linspace(0, len(later) - 1, _PROBES).astype(int)], earlier)
    ours, theirs = _described(later, earlier, view)
    likeness = ours @ theirs.T
    steps = np.arange(len(ours))
    paths = np.rint(np.arange(len(theirs))[:, None] + _SPEEDS[:, None, None] * steps).astype(int)
    within = paths < len(theirs)
    scores = (likeness[steps, np.minimum(paths, len(theirs) - 1)] * within).sum(axis=2) / within.sum(axis=2)
    scores[within.mean(axis=2) < min(_LEAST_SHARED, len(theirs) / len(ours))] = -1
    speed, start = np.unravel_index(scores.argmax(), scores.shape)
    shared = within[speed, start]
    # A fixed camera shows the same background behind every athlete, so only what changes can tell.
    ours, matched = ours[shared], theirs[paths[speed, start, shared]]
    changes = _unit((ours - ours.mean(axis=0)).ravel()), _unit((matched - matched.mean(axis=0)).ravel())
    return Repeat(float(changes[0] @ changes[1]), float(_SPEEDS[speed]), view)


def changes_in(thumbnails: np.ndarray) -> np.ndarray:
    """A row of unit length for each thumbnail, that describes how it differs from the rest."""
    described = _describe(thumbnails.astype(np.float32), 0, 0, 0, False)
    return _unit(described - described.mean(axis=0))


def recurs(thumbnails: np.ndarray, least_apart: int) -> bool:
    """Whether the footage keeps coming back to the same pictures, as giant swings do."""
    changes = changes_in(thumbnails)
    return bool((np.triu(changes @ changes.T, least_apart) > 0.9).any(axis=1).mean() > 0.1)


def _best_view(probes: np.ndarray, earlier: np.ndarray) -> View:
    def fit(view: View, among: np.ndarray) -> float:
        ours, theirs = _described(probes, among, view)
        return float((ours @ theirs.T).max(axis=1).mean())

    sparse = earlier[:: min(3, 1 + len(earlier) // 40)]
    best = max(_FIRST_VIEWS, key=lambda view: fit(view, sparse))
    for zoom_step, shift in ((0.08, 0.35), (0.04, 0.35), (0.04, 0.17)):
        ours, theirs = _described(probes, earlier, best)
        nearest = earlier[(ours @ theirs.T).argmax(axis=1)]
        for field, step in (("zoom", zoom_step), ("across", shift), ("down", shift)):
            nearby = [best._replace(**{field: round(getattr(best, field) + way * step, 2)}) for way in (0, -1, 1)]
            best = max(nearby, key=lambda view: fit(view, nearest))
    return best


def _described(later: np.ndarray, earlier: np.ndarray, view: View) -> tuple[np.ndarray, np.ndarray]:
    """Both as rows of unit length that describe the part which they have in common."""
    whole, part = (0.0, 0.0, 0.0), (abs(view.zoom), view.across, view.down)
    ours, theirs = (whole, part) if view.zoom >= 0 else (part, whole)
    return _describe(later, *ours, view.mirrored), _describe(earlier, *theirs, False)


def _describe(thumbnails: np.ndarray, zoom: float, across: float, down: float, mirrored: bool) -> np.ndarray:
    (width, height), (columns, rows) = THUMBNAIL_SIZE, _GRID
    narrowed = thumbnails.reshape(-1, width) @ _sampler(width, columns, zoom, across)[:: -1 if mirrored else 1].T
    cells = (_sampler(height, rows, zoom, down) @ narrowed.reshape(-1, height, columns)).reshape(len(thumbnails), -1)
    return _unit(cells - cells.mean(axis=1, keepdims=True))


@cache
def _sampler(pixels: int, cells: int, zoom: float, shift: float) -> np.ndarray:
    """Weights that blur and sample a part of a row or column."""
    share = np.exp(-zoom)
    centres = (0.5 + shift * (1 - share) / 2 + share * ((np.arange(cells) + 0.5) / cells - 0.5)) * pixels - 0.5
    weights = np.exp(-0.5 * ((np.arange(pixels) - centres[:, None]) / (0.5 * share * pixels / cells)) ** 2) + 1e-12
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True)) + 1e-6))
