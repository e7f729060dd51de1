"""Pictures and video for the page. Each is found through the project's own records, never by a path in a request."""

import io
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from threading import Lock

import numpy as np
from PIL import Image

from aqa_pipeline.annotation.books.documents import bounded_scale, open_pdf
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, value_sha256, write_bytes
from aqa_pipeline.base.records import Alignment, Score
from aqa_pipeline.extractors.video.geometry import fit_within
from aqa_pipeline.extractors.video.preview import write_preview
from aqa_pipeline.extractors.video.reader import open_video
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.server.session import Missing

_MARGIN_POINTS = 4
_PIXELS_PER_POINT = 2.5


def line_image(pdf_path: PathLike, page: int, box: str) -> Image.Image:
    """The part of a page that a score's `page` and `box` name, as an RGB image."""
    with open_pdf(Path(pdf_path)) as document:
        try:
            left, top, right, bottom = map(float, box.split())
            sheet = document[page - 1]
            width, height = sheet.get_size()
            margins = (left, height - bottom, width - right, top)
            crop = tuple(max(0.0, margin - _MARGIN_POINTS) for margin in margins)
            return sheet.render(scale=bounded_scale(sheet, _PIXELS_PER_POINT), crop=crop).to_pil().convert("RGB")
        except ValueError as error:
            raise AqaError(f"{pdf_path}: page {page} has no box '{box}'. Run parse-results again.") from error


_STILL_PIXELS = 320
_MAKING: defaultdict[Path, Lock] = defaultdict(Lock)
_PDFIUM = Lock()  # it cannot be used from two threads at once


def preview(project: Project, video: str, start_seconds: float, end_seconds: float) -> Path:
    """A stretch of a video in a form that browsers play, whatever its codec."""
    path = project.path(video)
    place = [start_seconds, end_seconds]
    return _made(project, path, place, ".mp4", lambda target: write_preview(path, start_seconds, end_seconds, target))


def still(project: Project, video: str, seconds: float) -> Path:
    def write(target: Path) -> None:
        with open_video(path) as reader:
            index = min(int(np.searchsorted(reader.frame_times, seconds)), len(reader.frame_times) - 1)
            [frame] = reader.frames_at([index], fit_within((reader.width, reader.height), _STILL_PIXELS))
        _write_image(Image.fromarray(frame.pixels), target, "jpeg")

    path = project.path(video)
    return _made(project, path, seconds, ".jpg", write)


def book_line(project: Project, score: Score) -> Path:
    def write(target: Path) -> None:
        with _PDFIUM:
            _write_image(line_image(path, page, score.box), target, "png")

    books = {book.path for competition in project.manifest.competitions for book in competition.results}
    if score.source not in books or not (page := score.page or 0) or not score.box:
        raise Missing("This score has no printed line.")
    path = project.path(score.source)
    return _made(project, path, [page, score.box], ".png", write)


def evidence(project: Project, alignment: Alignment, number: int) -> Path:
    for name in alignment.evidence.split()[number : number + 1]:
        path = (project.output / name).resolve()
        if path.is_relative_to(project.output.resolve()) and path.suffix in {".jpg", ".png"} and path.is_file():
            return path
    raise Missing("There is no such evidence image.")


def _made(project: Project, source: Path, place: object, suffix: str, write: Callable[[Path], None]) -> Path:
    if not source.is_file():
        raise Missing(f"{source} is missing. Put it back, or correct its path in the manifest.")
    status = source.stat()
    key = value_sha256([source.name, status.st_size, status.st_mtime_ns, place])
    target = project.cache / "review" / f"{key[:24]}{suffix}"
    with _MAKING[target]:
        if not target.is_file():
            write(target)
    return target


def _write_image(image: Image.Image, target: Path, kind: str) -> None:
    data = io.BytesIO()
    image.save(data, kind)
    write_bytes(target, data.getvalue())
