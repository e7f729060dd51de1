"""How well and how fast `propose-clips` drafts a list, on broadcasts that are generated from real excerpts.

python -m benchmarks.propose [--broadcasts 8] [--size 480x270] [--seed 5000] [--tuning] [--keep DIR]
"""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import av

from aqa_pipeline import propose_clips
from aqa_pipeline.base.clip_lists import ListedClip, read_clip_list
from aqa_pipeline.base.names import name_key
from benchmarks.broadcasts import REPORTED, TUNING, splice
from benchmarks.data import real_data

OVERLAP, LEAST_FOUND, MOST_FALSE = 0.7, 0.906, 0.065


def overlap(clip: ListedClip, scene: dict) -> float:
    shared = min(clip.end, scene["end"]) - max(clip.start, scene["start"])
    return max(0, shared) / (max(clip.end, scene["end"]) - min(clip.start, scene["start"]))


def tally(clips: list[ListedClip], truth: list[dict]) -> Counter:
    """At an overlap above one half, no clip can match two scenes, nor a scene two clips."""
    counts = Counter(f"proposed {clip.kind}" for clip in clips) + Counter(scene["kind"] for scene in truth)
    for scene in truth:
        if scene["cameras"] > 1:
            parts = [clip for clip in clips if min(clip.end, scene["end"]) - max(clip.start, scene["start"]) > 1]
            counts.update({"several cameras": 1, "cut in two": len(parts) > 1})
        for clip in clips:
            if clip.kind == scene["kind"] and overlap(clip, scene) >= OVERLAP:
                counts[f"found {clip.kind}"] += 1
                counts["captioned"] += bool(scene["athlete"])
                if clip.athlete:
                    counts["right name" if name_key(clip.athlete) == name_key(scene["athlete"]) else "wrong name"] += 1
    return counts


def decode_alone(path: Path) -> None:
    """Every frame, on all cores, with no conversion to RGB."""
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def seconds_of(function, *arguments) -> float:
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def broadcast(folder: Path, seed: int, size: str, tuning: bool) -> tuple[Path, list[dict]]:
    path = folder / f"{'tuning' if tuning else 'reported'}-{size}-{seed}.mp4"
    if not path.with_suffix(".json").exists():
        scenes = splice(real_data(), path, TUNING if tuning else REPORTED, tuple(map(int, size.split("x"))), seed)
        truth = [
            {key: getattr(scene, key) for key in ("kind", "start", "end", "athlete", "cameras")} for scene in scenes
        ]
        path.with_suffix(".json").write_text(json.dumps(truth))
    return path, json.loads(path.with_suffix(".json").read_text())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broadcasts", type=int, default=8)
    parser.add_argument("--size", default="480x270")
    parser.add_argument("--seed", type=int, default=5000, help="the first one; settings were chosen on lower ones")
    parser.add_argument("--tuning", action="store_true", help="use the second style, kept for choosing settings")
    parser.add_argument("--keep", type=Path, help="keep the broadcasts in this folder, and use those already there")
    options = parser.parse_args()

    total, ours, decoding = Counter(), 0.0, 0.0
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(options.seed, options.seed + options.broadcasts):
            path, truth = broadcast(options.keep or Path(scratch), seed, options.size, options.tuning)
            draft = Path(scratch) / f"{seed}.csv"
            times = seconds_of(propose_clips, path, draft), seconds_of(decode_alone, path)
            counts = tally([row.parse(ListedClip) for row in read_clip_list(draft)], truth)
            total, ours, decoding = total + counts, ours + times[0], decoding + times[1]
            print(
                f"{path.name}: {truth[-1]['end']:.0f} s, found {counts['found routine']} of {counts['routine']} with "
                f"{counts['proposed routine']} proposals, in {times[0]:.1f} s; decoding alone {times[1]:.1f} s"
            )
    found = total["found routine"] / total["routine"]
    false = 1 - total["found routine"] / max(1, total["proposed routine"])
    print(f"routines found at IoU {OVERLAP}: {total['found routine']} of {total['routine']}, {found:.1%}")
    print(f"false among {total['proposed routine']} proposed routines: {false:.1%}")
    print(f"routines with a change of camera that are cut in two: {total['cut in two']} of {total['several cameras']}")
    print(f"replays found: {total['found replay']} of {total['replay']}, with {total['proposed replay']} proposals")
    print(f"names: {total['right name']} of {total['captioned']} captioned are right, {total['wrong name']} wrong")
    print(f"time: {ours / decoding:.1f} x the CPU time of decoding alone")
    return 0 if found >= LEAST_FOUND and false <= MOST_FALSE and not total["cut in two"] else 1


if __name__ == "__main__":
    sys.exit(main())
