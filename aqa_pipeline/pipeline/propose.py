"""`propose-clips`: a draft clip list for a raw broadcast."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2

from aqa_pipeline.annotation.ocr.engines import load_ocr
from aqa_pipeline.base.apparatus import KNOWN, apparatus_code
from aqa_pipeline.base.clip_lists import ListedClip
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.extractors.broadcast.drafting import draft_clips
from aqa_pipeline.extractors.broadcast.shots import find_shots
from aqa_pipeline.extractors.broadcast.signs import read_signs
from aqa_pipeline.extractors.broadcast.stretches import find_stretches
from aqa_pipeline.extractors.video.reader import VideoReader, open_video
from aqa_pipeline.pipeline.broadcast.captions import CaptionReader
from aqa_pipeline.pipeline.broadcast.draft_file import check_replaceable, write_draft

_LONGEST_STEM = 150  # leaves room for the number within limits.ID_LENGTH


def propose_clips(video: PathLike, output: PathLike, *, apparatus: str | None = None) -> Report:
    """Draft a clip list from a broadcast's shots, motion and captions, for a person to check.

    `apparatus` is given to every clip; without it a clip has the one that its caption names, if any.
    An `output` that anyone has edited is never replaced.
    """
    target, code = Path(output), apparatus_code(apparatus or "")
    check_replaceable(target)
    with open_video(video) as reader, _opencv_on_one_thread():
        clips = _clips_in(reader, code)
        warnings = _warnings(reader, clips, code)
    write_draft(target, clips)
    routines = [clip for clip in clips if clip.kind == "routine"]
    return Report(
        f"propose-clips: {counted(len(routines), 'routine')} and {counted(len(clips) - len(routines), 'replay')} "
        f"in {reader.path.name}; {sum(bool(clip.athlete) for clip in routines)} named by a caption",
        outputs=[target],
        warnings=warnings,
        next_step=f"name {target} as this video's `clips` in the manifest, then check its times, kinds and names "
        "on the timeline: aqa-pipeline review serve --timeline",
    )


@contextmanager
def _opencv_on_one_thread() -> Iterator[None]:
    """On pictures this small its threads only take the cores from the decoder."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


def _clips_in(video: VideoReader, apparatus: str) -> list[ListedClip]:
    with ThreadPoolExecutor(1) as background:
        ocr = background.submit(load_ocr)
        with progress_bar("Watching the broadcast", video.duration_seconds) as advance:
            signs = read_signs(video, advance)
    captions = CaptionReader(video, ocr.result())
    with progress_bar("Reading captions", video.duration_seconds) as advance:
        stretches = captions.labelled(signs, find_stretches(signs, find_shots(signs)), advance)
    spans = {signs.span(draft.samples): draft.kind for draft in draft_clips(signs, stretches)}
    routines = [span for span, kind in spans.items() if kind == "routine"]
    caption_of = dict(zip(routines, captions.captions_of(routines, video.duration_seconds), strict=True))

    stem = "".join(filter(str.isprintable, video.path.stem))[:_LONGEST_STEM]
    clips, numbers = [], Counter[str]()
    for span, kind in spans.items():
        numbers[kind] += 1
        caption = caption_of.get(span)
        clips.append(
            ListedClip(
                clip_id=f"{stem}_{kind}_{numbers[kind]:03}",
                start=round(span[0], 3),
                end=round(span[1], 3),
                kind=kind,
                apparatus=apparatus or (caption.apparatus if caption else ""),
                athlete=caption.athlete if caption else "",
            )
        )
    return clips


def _warnings(video: VideoReader, clips: list[ListedClip], apparatus: str) -> list[str]:
    warnings = []
    if video.cut_off:
        warnings.append(
            f"{video.path} is cut off after {video.duration_seconds:.0f} s. Download it again for the rest."
        )
    if not clips:
        warnings.append("Nothing in the video moves as a routine does. Mark the clips on the timeline.")
    if apparatus and apparatus not in KNOWN:
        warnings.append(f"{apparatus} is none of {', '.join(KNOWN)}. Declare it under `apparatus` in the manifest.")
    if unknown := sum(clip.kind == "routine" and not clip.apparatus for clip in clips):
        warnings.append(
            f"No apparatus is known for {counted(unknown, 'routine')}. Use --apparatus, set it on the timeline, "
            "or give the video an `apparatus` in the manifest."
        )
    return warnings
