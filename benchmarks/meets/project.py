"""A project of generated broadcasts, one competition each."""

from pathlib import Path
from random import Random

import matplotlib
import numpy as np
import yaml

from aqa_pipeline.base.records import Score
from aqa_pipeline.base.tables import write_records, write_rows
from aqa_pipeline.extractors.video.reader import open_video
from benchmarks.data import real_data
from benchmarks.meets.drawing import FPS, frames_of
from benchmarks.meets.script import Script, Shot, write_script
from tests.extractors.made_videos import write_video

CLIPS_PER_VIDEO = 17
_BUNDLED = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
# The matcher's thresholds were chosen on the tuning set alone. Once a miss in the held-out set has led to a change,
# give that set a new seed and new fonts.
_SEEDS = {"tuning": "tuning", "held-out": "held-out 7001"}
_FONTS = {
    "tuning": [
        *(str(_BUNDLED / f"DejaVu{name}.ttf") for name in ("Sans", "Sans-Bold", "SansMono-Bold", "Serif-Bold")),
        *(f"Liberation{name}.ttf" for name in ("Sans-Regular", "Sans-Bold", "SansNarrow-Bold", "Sans-BoldItalic")),
        str(_BUNDLED / "STIXGeneralBol.ttf"),
    ],
    "held-out": [
        "Inter-Regular.otf",
        "Inter-Bold.otf",
        "Cabin-BoldItalic.otf",
        "Cantarell-Bold.otf",
        "Oxygen-Sans.ttf",
    ],
}
_APPARATUS = ("VT", "FX", "BB", "UB")
_SIZES = ((640, 360), (640, 360), (854, 480), (640, 360), (480, 360), (1280, 720), (640, 360))


def make_project(folder: Path, which: str, videos: int) -> dict[str, Shot]:
    """Write the project, keeping videos that are already there, and return the truth by clip id."""
    truth, competitions = {}, []
    for number in range(videos):
        name, rng = f"meet{number}", Random(f"{_SEEDS[which]} {number}")
        script = write_script(rng, _APPARATUS[number % 4], CLIPS_PER_VIDEO, results_come_late=number % 12 == 2)
        if not (folder / f"{name}.mp4").is_file():
            frames = frames_of(rng, script, _footage(), _FONTS[which], _SIZES[number % len(_SIZES)])
            options = {"preset": "ultrafast", "crf": str(rng.randrange(26, 35)), "g": "50"}
            write_video(folder / "unfinished.mp4", frames, FPS, options=options).rename(folder / f"{name}.mp4")
        truth |= _write_tables(folder, name, script)
        video = {"path": f"{name}.mp4", "clips": f"{name}-clips.csv", "stage": "apparatus_final"}
        competitions.append({"id": name, "results": [f"{name}-scores.csv"], "videos": [video]})
    (folder / "data_manifest.yaml").write_text(yaml.safe_dump({"name": which, "competitions": competitions}))
    return truth


def _write_tables(folder: Path, name: str, script: Script) -> dict[str, Shot]:
    shots = {f"{name}-{number:02}": shot for number, shot in enumerate(script.shots)}
    rows = [{"clip_id": key, "apparatus": script.apparatus, **vars(shot)} for key, shot in shots.items()]
    write_rows(folder / f"{name}-clips.csv", ["clip_id", "start", "end", "apparatus"], rows)
    write_records(folder / f"{name}-scores.csv", Score, script.scores)
    return shots


def _footage() -> list[list[np.ndarray]]:
    footage = []
    for path in sorted((real_data() / "video").glob("finegym_*.gif")):
        with open_video(path) as video:
            start = 2 if path.stem == "finegym_vt_02" else 0  # after its own caption
            footage.append([frame.pixels for frame in video.frames(start, video.duration_seconds)])
    return footage
