"""Time and memory of each command on a project of FineGym-AQA's size, and of ten times it."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.scale_project import answer_sheets, fill_caches, write_sources

ROUTINES, VIDEOS = 3516, 173
# A narrow model, so that the epoch measures how data is handled, not matrix products.
TRAIN = "train finegrade work/dataset.h5 -o run --epochs 1 --set width=64 --set heads=4 --set layers=1"


def measure(folder: Path, command: str) -> tuple[float, float]:
    """Seconds, start-up included, and the peak memory in MB of a command's largest process."""
    started = time.perf_counter()
    with (folder / "log.txt").open("w") as log:
        arguments = [sys.executable, "-m", "aqa_pipeline", *command.split()]
        process = subprocess.Popen(arguments, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    output = (folder / "log.txt").read_text()
    if status or (command == "run" and "nothing to do" not in output):
        sys.exit(f"{command} went wrong:\n{output}")
    print(f"  {command}: {seconds:.1f} s", file=sys.stderr, flush=True)
    return seconds, usage.ru_maxrss / 1024


def apart(function, *arguments) -> None:
    """Run a step of the set-up in its own process: a child's peak memory starts from its parent's."""
    with multiprocessing.Pool(1) as pool:
        pool.apply(function, arguments)


def measure_project(routines: int, videos: int, mean_segments: int) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        apart(write_sources, folder, routines, videos)
        figures = {command: measure(folder, command) for command in ("ingest", "parse-results")}
        apart(fill_caches, folder, mean_segments)
        figures["matching (align-scores)"] = measure(folder, "align-scores")
        figures["assembling (extract)"] = measure(folder, "extract")
        figures["review sheets"] = measure(folder, "review sheets")
        apart(answer_sheets, folder)
        figures |= {command: measure(folder, command) for command in ("review merge", "build", "status")}
        folder = folder.rename(folder.with_name("moved"))
        figures["run, up to date and moved"] = measure(folder, "run")
        figures["a training epoch"] = measure(folder, TRAIN)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="shrink both projects, for a quick look")
    parser.add_argument("--segments", type=int, default=30, help="mean segments a clip; 30 needs 15 GB of disk")
    options = parser.parse_args()
    sizes = [(round(ROUTINES * options.share) * times, round(VIDEOS * options.share) * times) for times in (1, 10)]
    small, large = (measure_project(*size, options.segments) for size in sizes)
    print(f"| Step | {sizes[0][0]:,} clips | {sizes[1][0]:,} clips | Growth | Peak memory |\n|---|---|---|---|---|")
    for step, (seconds, megabytes) in large.items():
        before = small[step][0]
        print(f"| {step} | {before:.1f} s | {seconds:.1f} s | {seconds / before:.1f}x | {megabytes:,.0f} MB |")


if __name__ == "__main__":
    main()
