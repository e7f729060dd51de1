"""Reading captions cheaply: OCR runs only where sharp edges have newly come to stand still."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from aqa_pipeline.annotation.ocr.engines import OcrEngine, bounds, cut_out
from aqa_pipeline.annotation.ocr.pictures import Area, Frame, area_around, grey, short_side, sides_of, text_in
from aqa_pipeline.annotation.ocr.readings import Line

LOOKS_PER_SECOND = 4
_STILL_LOOKS = 3
_EDGE_MAP_SIDE = 360  # pixels across the frame's shorter side; so is the next
_SEARCH_SIDE = 448
_SHARP_EDGE = 50  # grey levels across two pixels
_LEAST_NEW_EDGES = 30  # about one small digit
_TALLEST_TEXT = 0.17  # of the shorter side
_LEAST_CONFIDENCE = 0.6


@dataclass
class _OnScreen:
    line: Line
    area: Area  # in the edge map
    edges: np.ndarray  # as they were when it was read; 0 where not sharp and still

    def is_in(self, edges: np.ndarray) -> bool:
        return bool(_alike(self.edges, self.area.of(edges)).sum() >= 0.6 * np.count_nonzero(self.edges))


class OverlayWatcher:
    """Show it frames in order, LOOKS_PER_SECOND of them at most."""

    def __init__(self, ocr: OcrEngine) -> None:
        self._ocr = ocr
        self._recent: deque[tuple[Frame, np.ndarray]] = deque(maxlen=_STILL_LOOKS)
        self._seen = np.zeros(0, np.int16)  # the edges that OCR has been offered
        self._on_screen: list[_OnScreen] = []
        self._gone: list[Line] = []

    @property
    def lines(self) -> tuple[Line, ...]:
        lines = [*self._gone, *(shown.line for shown in self._on_screen)]
        return tuple(sorted(lines, key=lambda line: (line.first, line.top, line.left)))

    @property
    def gone(self) -> int:
        """How many lines have left the screen."""
        return len(self._gone)

    def watch(self, frame: Frame) -> None:
        scale = min(1.0, _EDGE_MAP_SIDE / short_side(frame.pixels))
        edges = cv2.Sobel(grey(frame.pixels, scale), cv2.CV_16S, 1, 0, ksize=1)
        if not self._recent:
            self._seen = np.zeros_like(edges)
        self._recent.append((frame, edges))
        self._follow(frame.seconds, edges)
        if len(self._recent) < _STILL_LOOKS:
            return
        still = np.logical_and.reduce([_alike(edges, earlier) for _, earlier in list(self._recent)[:-1]])
        new = still & (np.abs(edges - self._seen) * 2 > np.abs(edges))
        for rows in _rows_like_text(new):
            self._read(rows, edges, still, new, scale)
            np.copyto(self._seen[rows], edges[rows], where=still[rows])

    def _follow(self, seconds: float, edges: np.ndarray) -> None:
        for shown in list(self._on_screen):
            if shown.is_in(edges):
                shown.line = shown.line._replace(last=seconds)
            else:
                self._retire(shown)

    def _retire(self, shown: _OnScreen) -> None:
        self._on_screen = [other for other in self._on_screen if other is not shown]
        self._gone.append(shown.line)
        shown.area.of(self._seen)[:] = 0  # so that it is read again if it comes back

    def _read(self, rows: slice, edges: np.ndarray, still: np.ndarray, new: np.ndarray, scale: float) -> None:
        # The mean of several frames has less noise, and blurs whatever moves behind the text.
        pixels = np.asarray(np.sum([seen.pixels for seen, _ in self._recent], 0, np.uint16) // _STILL_LOOKS, np.uint8)
        band = Area(0, int(rows.start / scale), pixels.shape[1], int(rows.stop / scale))
        outlines = [
            outline
            for outline in text_in(self._ocr, pixels, band, min(2.0, _SEARCH_SIDE / short_side(pixels)))
            if sides_of(outline)[0] <= _TALLEST_TEXT * short_side(pixels)
            and _is_new_text(area_around(outline * scale, 0, edges), edges, still, new)
        ]
        texts = self._ocr.recognise([cut_out(pixels, outline) for outline in outlines])
        found = [(text, at) for text, at in zip(texts, outlines, strict=True) if text.confidence >= _LEAST_CONFIDENCE]
        (first, _), _, (last, _) = self._recent
        for (text, confidence), outline in found:
            left, top, right, bottom = (round(side / len(pixels), 4) for side in bounds(outline))
            line = Line(text, round(confidence, 3), first.seconds, last.seconds, left, top, right, bottom)
            area = area_around(outline * scale, 0, edges)
            self._show(_OnScreen(line, area, area.of(edges) * area.of(still)))

    def _show(self, shown: _OnScreen) -> None:
        for old in [old for old in self._on_screen if _share_a_place(old.area, shown.area)]:
            if old.line.text == shown.line.text:
                return
            old.line = old.line._replace(last=max(old.line.first, shown.line.first - 1 / LOOKS_PER_SECOND))
            self._retire(old)
        self._on_screen.append(shown)


def _alike(edges: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Where `edges` are sharp and `others` nearly the same."""
    strength = np.abs(edges)
    return np.asarray((strength >= _SHARP_EDGE) & (np.abs(edges - others) * 3 <= strength))


def _rows_like_text(edges: np.ndarray) -> list[slice]:
    """Bands of rows, with a margin, in which edges crowd side by side as in letters."""
    if np.count_nonzero(edges) < _LEAST_NEW_EDGES:
        return []
    words = cv2.morphologyEx(edges.view(np.uint8), cv2.MORPH_CLOSE, np.ones((2, 11), np.uint8))
    words = cv2.morphologyEx(words, cv2.MORPH_OPEN, np.ones((3, 5), np.uint8))
    wanted = np.zeros(len(edges), bool)
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(words)[2][1:].tolist():
        if np.count_nonzero(edges[top : top + height, left : left + width]) >= _LEAST_NEW_EDGES:
            wanted[max(0, top - 14) : top + height + 14] = True
    changes = np.flatnonzero(np.diff(wanted, prepend=False, append=False))
    return [slice(top, bottom) for top, bottom in changes.reshape(-1, 2).tolist()]


def _is_new_text(area: Area, edges: np.ndarray, still: np.ndarray, new: np.ndarray) -> bool:
    sharp = np.count_nonzero(np.abs(area.of(edges)) >= _SHARP_EDGE)
    return bool(area.of(new).sum() >= _LEAST_NEW_EDGES / 2 and area.of(still).sum() >= sharp / 2)


def _share_a_place(a: Area, b: Area) -> bool:
    width, height = min(a.right, b.right) - max(a.left, b.left), min(a.bottom, b.bottom) - max(a.top, b.top)
    smaller = min((area.right - area.left) * (area.bottom - area.top) for area in (a, b))
    return width > 0 and width * height > smaller / 2
