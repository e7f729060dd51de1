"""A stretch of any video as a small MP4 that every browser plays."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, atomic_path
from aqa_pipeline.extractors.video.geometry import fit_within
from aqa_pipeline.extractors.video.reader import open_video

_LONGEST_SIDE = 640
_MOST_FPS = 32
_TICK = Fraction(1, 1000)
_ENCODER_OPTIONS = {"preset": "veryfast", "crf": "26", "g": "50", "bf": "0", "colorspace": "bt709"}


def write_preview(path: PathLike, start_seconds: float, end_seconds: float, target: PathLike) -> None:
    """Write H.264 without sound, atomically. Its time 0 is the stretch's first frame."""
    with open_video(path) as video:
        indices = np.array(video.indices_between(start_seconds, end_seconds))
        if not len(indices):
            raise AqaError(
                f"{path}: there is no frame from {start_seconds:g} s to {end_seconds:g} s; "
                f"the video is {video.duration_seconds:g} s long. Check the times."
            )
        times = video.frame_times[indices] - video.frame_times[indices[0]]
        step = int(np.ceil(video.fps / _MOST_FPS))
        kept = np.unique(np.round(times / float(_TICK)), return_index=True)[1][::step]
        size = fit_within((video.width, video.height), _LONGEST_SIDE)
        with (
            atomic_path(Path(target)) as scratch,
            av.open(str(scratch.absolute()), "w", format="mp4", options={"movflags": "faststart"}) as output,
        ):
            rate = Fraction(video.fps / step).limit_denominator(1001)
            stream = output.add_stream("libx264", rate, options=_ENCODER_OPTIONS)
            stream.width, stream.height = size
            stream.codec_context.time_base = _TICK
            for frame in video.frames_at(indices[kept], size, skip_damaged=True):
                picture = av.VideoFrame.from_ndarray(frame.pixels, format="rgb24").reformat(
                    format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
                )
                picture.pts, picture.time_base = round(times[frame.index - indices[0]] / _TICK), _TICK
                output.mux(stream.encode(picture))
            output.mux(stream.encode(None))
