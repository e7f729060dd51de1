"""Pictures and video for the page. Each is found through the project's own records, never by a path in a request."""

from __future__ import annotations

import io
import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import Literal, NamedTuple, Self
from weakref import WeakValueDictionary

import av
import numpy as np
import pypdfium2 as pdfium
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from PIL import Image, ImageDraw

from aqa_pipeline.annotation.books.pdf.pages import bounded_scale, open_pdf
from aqa_pipeline.base.cache import code_digest
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import atomic_path, value_sha256, write_bytes
from aqa_pipeline.base.records import Score
from aqa_pipeline.extractors.video.display import fit_within
from aqa_pipeline.extractors.video.reader import VideoReader, open_video
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.server.session import Missing

_PIXELS_PER_POINT = 3
_MARGIN_POINTS = 2
_HEADING_OVERHANG_POINTS = 12  # a heading may be wider than the numbers under it
_WIDEST_GAP_POINTS = 7
_FLAT_LEVELS = 24  # neighbouring columns of pixels that differ by less hold no print
_MARK, _CUT = (232, 100, 0), (150, 158, 170)
PIECE_FRAMES = 200  # the timeline plays a long video as pieces, each converted when it is first needed
CACHE_BYTES = 2 * 1024**3
Extent = Literal["line", "headed", "page"]
_STILL_PIXELS = 320
_PREVIEW_PIXELS = 640
_MOST_FPS = 32
_TICK = Fraction(1, 1000)
_ENCODER_OPTIONS = {"preset": "veryfast", "crf": "26", "g": "50", "bf": "0", "colorspace": "bt709"}
_PDFIUM = Lock()  # it cannot be used from two threads at once
_LOG = logging.getLogger(__name__)


class _Box(NamedTuple):
    """In points from the page's top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, text: str) -> Self:
        try:
            return cls(*map(float, text.split()))
        except (TypeError, ValueError) as error:
            raise AqaError(f"'{text:.40}' is no place on a page. Run parse-results again.") from error

    def widened(self) -> _Box:
        return _Box(*(edge + way * _MARGIN_POINTS for edge, way in zip(self, (-1, -1, 1, 1), strict=True)))

    def turned(self, turns: int, width: float, height: float) -> _Box:
        """On a page of this size, once it has had so many quarter turns clockwise."""
        if not turns:
            return self
        return _Box(height - self.bottom, self.left, height - self.top, self.right).turned(turns - 1, height, width)


def page_image(book: Path, score: Score) -> Image.Image:
    """The score's whole page, with its cell marked."""
    with open_pdf(book) as document:
        page = _Page(document, score)
        return page.draw(_Box(0, 0, page.width, page.height))


def line_image(book: Path, score: Score, others: Iterable[Score] = (), *, headings: bool = True) -> Image.Image:
    """The score's line under its headings, with its cell marked.

    To leave room for large print, wide gaps are closed and the columns of `others` in its table are cut out.
    """
    with open_pdf(book) as document:
        page = _Page(document, score)
        boxes = [score.heading_box, score.box] if headings and score.heading_box else [score.box]
        rows = [page.place(box).widened() for box in boxes]
        left, right = min(row.left for row in rows), max(row.right for row in rows)
        strips = [page.draw(_Box(left, row.top, right, row.bottom)) for row in rows]
    width = min(strip.width for strip in strips)
    first, *rest = (np.asarray(strip)[:, :width] for strip in strips)
    pixels = np.vstack([first, *(part for strip in rest for part in (np.full((2, width, 3), _CUT, np.uint8), strip))])
    table = (score.source, score.page, score.heading_box)
    cells = [page.place(o.cell_box) for o in others if o.cell_box and (o.source, o.page, o.heading_box) == table]
    parts = []
    for start, end in _kept(page.cell, cells, max(left, 0), right):
        part = pixels[:, round((start - max(left, 0)) * page.scale) : round((end - max(left, 0)) * page.scale)]
        parts += [np.full((len(pixels), 3, 3), _CUT, np.uint8), _without_gaps(part, page.scale)]
    return Image.fromarray(np.hstack(parts[1:]))


class _Page:
    """A score's page, turned so that its headings are on top."""

    def __init__(self, document: pdfium.PdfDocument, score: Score) -> None:
        if not score.page or not 0 < score.page <= len(document):
            raise AqaError(f"{score.source} has no page {score.page}. Run parse-results again.")
        self._page = document[score.page - 1]
        self._size = self._page.get_size()
        self._turns = _turns(_Box.of(score.box), _Box.of(score.heading_box)) if score.heading_box else 0
        self.width, self.height = self._size[::-1] if self._turns % 2 else self._size
        self.scale = bounded_scale(self._page, _PIXELS_PER_POINT)
        self.cell = self.place(score.cell_box) if score.cell_box else None

    def place(self, box: str) -> _Box:
        return _Box.of(box).turned(self._turns, *self._size)

    def draw(self, area: _Box) -> Image.Image:
        crop = [max(0.0, edge) for edge in (area.left, self.height - area.bottom, self.width - area.right, area.top)]
        try:
            image = self._page.render(scale=self.scale, rotation=90 * self._turns, crop=crop).to_pil().convert("RGB")
        except ValueError as error:
            raise AqaError("The score's place is not on its page. Run parse-results again.") from error
        if self.cell:
            origin = (crop[0], crop[3]) * 2
            edges = [(edge - start) * self.scale for edge, start in zip(self.cell.widened(), origin, strict=True)]
            edges[1], edges[3] = edges[1] + self.scale, edges[3] - self.scale  # lines lie closer than columns
            ImageDraw.Draw(image, "RGBA").rectangle(edges, fill=(255, 200, 0, 50), outline=_MARK, width=3)
        return image


def _turns(line: _Box, headings: _Box) -> int:
    """Some books print a wide table sideways."""
    if headings.right - headings.left >= headings.bottom - headings.top:
        return 0 if headings.top <= line.top else 2
    return 1 if headings.left <= line.left else 3


def _kept(cell: _Box | None, cells: list[_Box], left: float, right: float) -> list[tuple[float, float]]:
    """The stretches of a line that say whose it is, and that hold this cell."""
    if cell is None:
        return [(left, right)]
    before = [other for other in cells if other.right < cell.left]
    after = [other.left for other in cells if other.left > cell.right]
    end = min(cell.right + _HEADING_OVERHANG_POINTS, min(after) - _MARGIN_POINTS) if after else right
    end = max(end, cell.right + _MARGIN_POINTS)
    if not before:
        return [(left, end)]
    start = max(cell.left - _HEADING_OVERHANG_POINTS, max(other.right for other in before) + _MARGIN_POINTS)
    return [(left, min(other.left for other in before) - _MARGIN_POINTS), (min(start, cell.left - _MARGIN_POINTS), end)]


def _without_gaps(pixels: np.ndarray, scale: float) -> np.ndarray:
    signed = pixels.astype(int)
    flat = np.abs(np.diff(signed, axis=1, prepend=signed[:, :1])).max(axis=(0, 2)) < _FLAT_LEVELS
    most = round(_WIDEST_GAP_POINTS * scale)
    runs = groupby(range(len(flat)), key=flat.__getitem__)
    return pixels[:, [column for is_flat, run in runs for column in list(run)[: most if is_flat else None]]]


class Previews:
    """What browsers are sent, made when first asked for. Past `most_bytes`, what has been unused longest goes."""

    def __init__(self, most_bytes: int = CACHE_BYTES) -> None:
        self._most_bytes = most_bytes
        self._bytes: dict[Path, int] = {}  # by folder, once it has been counted
        self._making: WeakValueDictionary[Path, Lock] = WeakValueDictionary()
        self._lock = Lock()
        self._code = code_digest("pipeline/server/media.py")

    def clip(self, project: Project, video: str, start_seconds: float, end_seconds: float) -> Path:
        """A stretch of a video in a form that browsers play, whatever its codec."""

        def write(source: Path, target: Path) -> None:
            with open_video(source) as reader:
                indices = reader.indices_between(start_seconds, end_seconds)
                if not indices:
                    raise AqaError(
                        f"{video}: there is no frame from {start_seconds:g} s to {end_seconds:g} s; "
                        f"the video is {reader.duration_seconds:g} s long. Check the times."
                    )
                _write_video(reader, indices[:: int(np.ceil(reader.fps / _MOST_FPS))], target)

        return self._made(project, video, [start_seconds, end_seconds], ".mp4", write)

    def piece(self, project: Project, video: str, number: int) -> Path:
        """Every frame of one of the timeline's pieces."""

        def write(source: Path, target: Path) -> None:
            with open_video(source) as reader:
                if not (indices := range(len(reader.frame_times))[number * PIECE_FRAMES :][:PIECE_FRAMES]):
                    raise Missing(f"{video} is not so long. Reload the page.")
                _write_video(reader, indices, target)

        return self._made(project, video, number, ".mp4", write)

    def still(self, project: Project, video: str, seconds: float) -> Path:
        def write(source: Path, target: Path) -> None:
            with open_video(source) as reader:
                index = min(int(np.searchsorted(reader.frame_times, seconds)), len(reader.frame_times) - 1)
                [frame] = reader.frames_at([index], fit_within((reader.width, reader.height), _STILL_PIXELS))
            _write_image(Image.fromarray(frame.pixels), target, "jpeg")

        return self._made(project, video, seconds, ".jpg", write)

    def book(self, project: Project, score: Score, roster: Iterable[Score], extent: Extent) -> Path:
        """A score's place in its book."""

        def write(source: Path, target: Path) -> None:
            with _PDFIUM:
                if extent == "page":
                    image = page_image(source, score)
                else:
                    image = line_image(source, score, others, headings=extent == "headed")
            _write_image(image, target, "png")

        books = {book.path for competition in project.manifest.competitions for book in competition.results}
        if score.source not in books or not score.page or not score.box:
            raise Missing("This score has no printed line.")
        others = [other for other in roster if (other.source, other.page) == (score.source, score.page)]
        place = [extent, score.page, score.box, score.heading_box, [each.cell_box for each in (score, *others)]]
        return self._made(project, score.source, place, ".png", write)

    def _made(
        self, project: Project, name: str, place: object, suffix: str, write: Callable[[Path, Path], None]
    ) -> Path:
        source = _existing(project, name)
        status = source.stat()
        key = value_sha256([self._code, name, status.st_size, status.st_mtime_ns, place])
        target = project.cache / "review" / f"{key[:24]}{suffix}"
        with self._lock:
            making = self._making.setdefault(target, Lock())
        with making:
            try:
                os.utime(target)
            except FileNotFoundError:
                _LOG.info("making a %s of %s", suffix, name)
                write(source, target)
                self._count(target)
        return target

    def _count(self, new: Path) -> None:
        """The folder is listed only at the start and when it is full, and then a tenth of it is cleared."""
        with self._lock:
            folder = new.parent
            self._bytes[folder] = self._bytes.get(folder, self._most_bytes) + new.stat().st_size
            if self._bytes[folder] <= self._most_bytes:
                return
            files = []
            for path in folder.glob("[0-9a-f]" * 24 + ".???"):
                with suppress(FileNotFoundError):  # another server may be clearing it too
                    files.append((path.stat(), path))
            self._bytes[folder] = sum(status.st_size for status, _ in files)
            for status, path in sorted(files, key=lambda file: file[0].st_mtime_ns):
                if self._bytes[folder] > 0.9 * self._most_bytes and path != new:
                    with suppress(OSError):  # Windows keeps a file that is being sent
                        path.unlink()
                        self._bytes[folder] -= status.st_size


def frame_times(project: Project, video: str) -> bytes:
    """Each frame's time in seconds, as a browser's Float64Array."""
    with open_video(_existing(project, video)) as reader:
        return reader.frame_times.astype("<f8").tobytes()


def evidence(project: Project, names: list[str], number: int) -> Path:
    """One of the pictures that a row of alignments.csv names."""
    for name in names[number : number + 1]:
        path = (project.output / name).resolve()
        if path.is_relative_to(project.output.resolve()) and path.suffix in {".jpg", ".png"} and path.is_file():
            return path
    raise Missing("The picture of what was read is missing. Run align-scores to make it again.")


def _existing(project: Project, name: str) -> Path:
    if not (path := project.path(name)).is_file():
        raise Missing(f"{path} is missing. Put it back, or correct its path in the manifest.")
    return path


def _write_video(reader: VideoReader, indices: range, target: Path) -> None:
    """H.264 without sound. Its time 0 is the first of these frames."""
    ticks = np.round((reader.frame_times[indices] - reader.frame_times[indices[0]]) / float(_TICK)).astype(int)
    tick_of = {indices[place]: int(ticks[place]) for place in np.unique(ticks, return_index=True)[1]}
    size = fit_within((reader.width, reader.height), _PREVIEW_PIXELS)
    with (
        atomic_path(target) as scratch,
        av.open(str(scratch.absolute()), "w", format="mp4", options={"movflags": "faststart"}) as output,
    ):
        rate = Fraction(reader.fps / indices.step).limit_denominator(1001)
        stream = output.add_stream("libx264", rate, options=_ENCODER_OPTIONS)
        stream.width, stream.height = size
        stream.codec_context.time_base = _TICK
        # A frame's own `reformat` keeps a scaler with threads, which hangs a process that is forked later.
        converter = VideoReformatter()
        for frame in reader.frames_at(tick_of, size, skip_damaged=True):
            rgb = av.VideoFrame.from_ndarray(frame.pixels, format="rgb24")
            picture = converter.reformat(
                rgb, format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG, threads=1
            )
            picture.pts, picture.time_base = tick_of[frame.index], _TICK
            output.mux(stream.encode(picture))
        output.mux(stream.encode(None))


def _write_image(image: Image.Image, target: Path, kind: str) -> None:
    data = io.BytesIO()
    image.save(data, kind)
    write_bytes(target, data.getvalue())
