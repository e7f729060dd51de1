"""train-detector: YOLOv5 bib weights from labelled photos, or from a project's reviewed clips."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from PIL import Image

from aqa_pipeline.annotation.bibs.detector import load_detector, read_model
from aqa_pipeline.annotation.bibs.detector_training import SIZES, Photo, Photos, find_photos, train
from aqa_pipeline.annotation.bibs.votes import upside_down, votes_of
from aqa_pipeline.annotation.matching.search import search_bibs
from aqa_pipeline.annotation.ocr.engines import load_ocr
from aqa_pipeline.annotation.ocr.pictures import sample
from aqa_pipeline.annotation.ocr.readings import Reading, Track, Window
from aqa_pipeline.base.cache import JsonCache
from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.files import PathLike, value_sha256, write_json
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Clip, grouped
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.values import bib_key
from aqa_pipeline.extractors.video.reader import open_video
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.align import ALIGN, reading_method
from aqa_pipeline.pipeline.stages.review import settled

_HELD_OUT = 5  # one video in so many
_MOST_FRAMES = 12  # of one clip


def train_detector(
    photos: PathLike,
    output: PathLike = "bibs.pt",
    *,
    start_from: PathLike | None = None,
    epochs: int = 150,
    minutes: float | None = None,
    size: str = "n",
    image_size: int = 640,
    batch_size: int = 16,
    device: str | None = None,
    seed: int = 0,
) -> Report:
    """Train a bib detector for `epochs` or else `minutes`, and keep the last epoch's weights.

    `photos` is a folder of labelled photos, or a project or its manifest. A project gives the frames in which its
    reviewed clips' bibs are read, and whole videos are held out. `start_from` is a checkpoint to go on from, whose
    network takes the place of `size`.
    """
    source, weights = Path(photos), Path(output)
    weights = weights if weights.suffix == ".pt" else weights / "bibs.pt"
    if size not in SIZES:
        raise AqaError(f"There is no YOLOv5 of size '{size}'. {suggest(size, SIZES)}")
    start = read_model(Path(start_from))[0] if start_from else f"yolov5{size}.yaml"
    options = {
        "epochs": epochs,
        "time": minutes and minutes / 60,
        "imgsz": image_size,
        "batch": batch_size,
        "seed": seed,
    }
    project, held_out = _project_at(source), list[_Reviewed]()
    with TemporaryDirectory(prefix="aqa-frames-") as scratch:
        if project:
            found, held_out = _frames_of(project, Path(scratch))
        else:
            found = find_photos(source.parent if source.is_file() else source)
        if not all(any(photo.boxes for photo in part) for part in (found.train, found.val)):
            raise AqaError(
                f"{source}: it needs photos with boxes both to train and to validate on. Give it images/ and "
                f"labels/ in YOLO's format, or labels.csv with file,x1,y1,x2,y2. "
                + " ".join(reject.reason for reject in found.rejects[:3])
            )
        metrics = train(found, weights, start, device, options)
    report = Report(
        f"train-detector: AP50 {metrics['ap50']:.3f} on {counted(len(found.val), 'validation photo')}, after "
        f"{counted(metrics['epochs'], 'epoch')} on {len(found.train)}",
        outputs=[weights, weights.with_suffix(".metrics.json")],
        rejects=found.rejects,
        next_step=f"aqa-pipeline align-scores --bib-weights {quote(str(weights))}",
    )
    if project:
        metrics |= _compare(project, held_out, weights, report)
    write_json(weights.with_suffix(".metrics.json"), metrics)
    return report


class _Reviewed(NamedTuple):
    clip: Clip
    bib: str
    tracks: Sequence[Track] = ()

    @property
    def hers(self) -> list[Track]:
        """The tracks that give her bib. Those of boards, and of other people's bibs, teach nothing."""
        bibs = {bib_key(self.bib), upside_down(self.bib)}
        return [track for track in self.tracks if any(bib_key(vote.number) in bibs for vote in votes_of([track]))]


def _project_at(source: Path) -> Project | None:
    """A folder of photos may hold a data.yaml, which lists classes."""
    if source.is_file() and source.suffix.lower() in (".yaml", ".yml") and b"competitions" in source.read_bytes():
        return Project.open(source)
    return Project.open(source) if (source / MANIFEST_NAME).is_file() else None


def _frames_of(project: Project, folder: Path) -> tuple[Photos, list[_Reviewed]]:
    """The frames as photos in this folder, and the clips of the videos that are held out."""
    ALIGN.run(project)
    labels = settled(project).labels
    known = [_Reviewed(c, labels[c.clip_id].score.bib) for c in project.clips() if c.clip_id in labels]
    reviewed, rejects = _searched(project, [one for one in known if one.bib], None)
    videos = sorted({one.clip.footage for one in reviewed if one.hers}, key=value_sha256)
    if len(videos) < 2:
        raise AqaError(
            f"{project.manifest_path}: a detector needs reviewed clips whose bibs can be read in two videos, one "
            f"to learn from and one to hold out. Of {counted(len(reviewed), 'reviewed clip')} with a bib in the book, "
            f"{sum(bool(one.hers) for one in reviewed)} show it, in {counted(len(videos), 'video')}. Review more, or "
            "give a folder of labelled photos."
        )
    held_out, photos = videos[::_HELD_OUT], Photos([], [], rejects)
    for video, clips in grouped((one for one in reviewed if one.hers), lambda one: one.clip.video).items():
        part = photos.val if clips[0].clip.footage in held_out else photos.train
        with open_video(project.path(video)) as footage:
            for one in clips:
                boxes = {seen.seconds: seen.box for track in one.hers for seen in track if seen.box}
                for frame in sample(footage, np.array(sorted(boxes)[:: 1 + len(boxes) // _MOST_FRAMES])):
                    path = folder / f"{len(photos.train) + len(photos.val)}.jpg"
                    Image.fromarray(frame.pixels).save(path, quality=95)
                    part.append(Photo(path, [_bib_around(boxes[frame.seconds], frame.pixels.shape)]))
    return photos, [one for one in reviewed if one.clip.footage in held_out]


def _bib_around(digits: Sequence[float], shape: Sequence[int]) -> tuple[float, ...]:
    """From corners in frame heights to YOLO's centre and size, with a margin for the bib's edge."""
    margin, aspect = min(digits[2] - digits[0], digits[3] - digits[1]) / 8, shape[1] / shape[0]
    corners = np.add(digits, [-margin, -margin, margin, margin]) / [aspect, 1, aspect, 1]
    low, high = corners.clip(0, 1).reshape(2, 2)
    return *((low + high) / 2).tolist(), *(high - low).tolist()


def _compare(project: Project, held_out: Sequence[_Reviewed], weights: Path, report: Report) -> dict[str, object]:
    """AP50 knows only the bibs that were found without the detector, so it cannot show what that adds."""
    searched, rejects = _searched(project, held_out, weights.absolute())
    before, after = (sum(bool(one.hers) for one in clips) for clips in (held_out, searched))
    videos = sorted({one.clip.video for one in held_out})
    report.rejects += rejects
    report.details.append(
        f"in {counted(len(videos), 'held-out video')}, the bib is read in {after} of "
        f"{counted(len(held_out), 'reviewed clip')} with the detector, and in {before} without"
    )
    report.next_step = project.command(f"align-scores --bib-weights {quote(str(weights))}") if after >= before else ""
    if after < before:
        report.warnings.append("The detector finds fewer bibs than OCR alone. Train longer, or on more reviewed clips.")
    return {"held_out_videos": videos, "held_out_clips": len(held_out), "read_with": after, "read_without": before}


def _searched(
    project: Project, clips: Sequence[_Reviewed], weights: Path | None
) -> tuple[list[_Reviewed], list[Reject]]:
    """With their tracks. align-scores looks for no bib where captions name the athlete, so the search is made anew."""
    cache, method, rejects = JsonCache(project.cache / "bibs"), reading_method(project, weights), []

    def key(clip: Clip) -> object:
        return [method, clip.video_sha256, clip.start, clip.end]

    videos = grouped((one.clip for one in clips if not cache.get(key(one.clip))), lambda clip: clip.video)
    tasks = [(project.path(video), unread, project.manifest.align.ocr, weights) for video, unread in videos.items()]
    with progress_bar("Searching for bibs", sum(map(len, videos.values()))) as advance:
        for (_, unread, *_), result in project.executor.run(_search_video, tasks) if tasks else ():
            if isinstance(result, TaskFailed):
                rejects.append(Reject(source=unread[0].video, reason=result.reason, failed=True))
            elif result:
                cache.put(key(result[0]), result[1].model_dump())
                advance(1)
    return [one._replace(tracks=Reading(**kept).tracks) for one in clips if (kept := cache.get(key(one.clip)))], rejects


def _search_video(task: tuple[Path, list[Clip], str, Path | None]) -> Iterator[tuple[Clip, Reading] | None]:
    """In a worker. None is a sign of life."""
    path, clips, ocr, weights = task
    load_detector.cache_clear()  # the same file may hold new weights
    with open_video(path) as video:
        for clip in clips:
            tracks: tuple[Track, ...] = ()
            window = Window(clip.start, clip.end, clip.start, clip.end)
            for so_far in search_bibs(video, window, load_ocr(ocr), load_detector(weights) if weights else None):
                tracks = so_far
                yield None
            yield clip, Reading(tracks=tracks)
