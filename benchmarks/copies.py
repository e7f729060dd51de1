"""How well picture hashes find clips in other copies of a video, and refuse wrong ones. It needs ffmpeg.

    python -m benchmarks.copies

The real excerpts are joined into one video, which is cut into clips of about 2 s and one clip for each excerpt.
"""

import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np

from aqa_pipeline.extractors.video.hashes import MOST_DISTANCE, best_shifts, hash_clips
from aqa_pipeline.extractors.video.reader import probe
from benchmarks.data import real_data

_FPS = 25
# ffmpeg's options, and by how many seconds the clips come later.
RIGHT = {
    "a third of the size, crf 35": ("-vf scale=142:80 -crf 35", 0),
    "twice the size, MPEG-4": ("-vf scale=852:480 -c:v mpeg4 -q:v 12", 0),
    "VP9 at 29.97 fps": ("-r 30000/1001 -c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 200k", 0),
    "15 fps": ("-vf fps=15", 0),
    "50 fps, brighter": ("-vf fps=50,eq=brightness=0.08:contrast=1.15", 0),
    "stretched to 4:3": ("-vf scale=320:240,setsar=1", 0),
    "bars above and below": ("-vf pad=426:320:0:40", 0),
    "a logo added": ("-vf drawbox=366:12:44:20:white:fill", 0),
    "first 3.4 s cut": ("-ss 3.4", -3.4),
    "59 s added, 30 fps, smaller": ("-vf tpad=start_duration=59,fps=30,scale=256:144 -crf 30", 59),
}
WRONG = {"mirrored": "-vf hflip", "backwards": "-vf reverse", "a still every 4 s": "-vf fps=0.25,fps=25"}


def ffmpeg(source: Path, options: str, target: Path) -> Path:
    encoder = [] if "-c:v" in options else ["-preset", "ultrafast"]
    words = ["-v", "error", "-y", "-i", source, "-an", "-threads", "1", "-pix_fmt", "yuv420p", *encoder]
    subprocess.run(["ffmpeg", *words, *options.split(), target], check=True)
    return target


def joined(parts: list[Path], target: Path) -> Path:
    listing = target.with_suffix(".txt")
    listing.write_text("".join(f"file '{part.name}'\n" for part in parts))
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-f", "concat", "-i", listing, "-c", "copy", target], check=True)
    return target


def main(folder: Path) -> None:
    parts = [
        ffmpeg(path, f"-vf fps={_FPS},scale=426:240,setsar=1 -crf 18", folder / f"{path.stem}.mp4")
        for path in sorted((real_data() / "video").iterdir())
    ]
    ends = np.cumsum([0, *(probe(part).duration_seconds for part in parts)]).round(2).tolist()
    cuts = [np.linspace(a, b, max(2, round((b - a) / 2) + 1)).round(2) for a, b in pairwise(ends)]
    spans = sorted({span for at in cuts for span in [(at[0], at[-1]), *pairwise(at)]})
    original = joined(parts, folder / "original.mp4")
    clips = [(*span, text) for span, text in zip(spans, hash_clips(original, spans), strict=True)]
    print(f"{len(clips)} clips; a clip passes up to a distance of {MOST_DISTANCE}")

    for name, (options, shift) in RIGHT.items():
        there = [clip for clip in clips if clip[0] + shift >= 0]
        shifts, distances = np.array(best_shifts(ffmpeg(original, options, folder / "copy.mkv"), there)).T
        passed = distances <= MOST_DISTANCE
        print(
            f"right  {name:30} {passed.sum():2} of {len(there)} pass; farthest {distances.max():.3f}; "
            f"shift out by at most {np.abs(shifts - shift)[passed].max():.2f} s"
        )
    wrong = {
        name: best_shifts(ffmpeg(original, options, folder / "copy.mkv"), clips) for name, options in WRONG.items()
    }
    # Each clip is sought alone, in a copy that has all but that clip: the same camera, seconds before and after.
    wrong["the clip cut out"] = [
        best_shifts(ffmpeg(original, _without(clip[0], clip[1]), folder / "copy.mkv"), [clip])[0] for clip in clips
    ]
    for name, found in wrong.items():
        distances = np.array(found)[:, 1]
        passed = (distances <= MOST_DISTANCE).sum()
        print(f"wrong  {name:30} {passed:2} of {len(clips)} pass; nearest {distances.min():.3f}")


def _without(start: float, end: float) -> str:
    return f"-vf select='not(between(t,{start},{end}))',setpts=N/{_FPS}/TB,scale=160:90"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
