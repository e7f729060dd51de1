"""Segments a second from H.264 files to HDF5: a clip list in one long video, and many files of 8 s.

Beside them: another checkout (--baseline), decoding alone, and the CPU time that a segment costs when the CPU crops
and when a device does. Each timed run follows a small one in the same process, so the network is loaded.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import torch
from av.codec.hwaccel import HWAccel
from PIL import Image
from platformdirs import user_cache_path

from aqa_pipeline.base.cores import usable_cores
from aqa_pipeline.extractors.backbones import Preprocessing
from aqa_pipeline.extractors.features import Footage, segments_of
from aqa_pipeline.extractors.preprocessing import Cropper, DeviceCropper
from aqa_pipeline.extractors.video.reader import open_video
from benchmarks.made_checkpoints import swin_state
from benchmarks.made_videos import write_video
from benchmarks.video import repeated

CACHE = user_cache_path("aqa-pipeline", appauthor=False) / "benchmarks"
FILE_FRAMES, FILE_SECONDS, FILE_SEGMENTS = 200, 8, 6
ROOT = Path(__file__).resolve().parents[1]

# It uses only what every release has.
TIMED_RUN = """
import sys, time, pathlib, h5py, aqa_pipeline
inputs, output, backbone, weights, device = map(str, sys.argv[1:])
options = dict(backbone=backbone, weights=weights or None, device=device, workers=0)
files = sorted(pathlib.Path(inputs).parent.glob("files/*.mp4"))
aqa_pipeline.extract_videos(files[0], f"{output}/first.h5", **options)
if inputs.endswith("files"):
    start, target = time.perf_counter(), f"{output}/all.h5"
    report = aqa_pipeline.extract_videos(files, target, **options)
else:
    manifest = pathlib.Path(output, "data_manifest.yaml")
    video = f"{{path: '{inputs}.mp4', clips: '{inputs}.csv'}}"
    manifest.write_text(f"name: long\\ncompetitions: [{{id: c, videos: [{video}]}}]\\n")
    aqa_pipeline.ingest(manifest)
    start, target = time.perf_counter(), f"{output}/work/features.h5"
    report = aqa_pipeline.extract(manifest, **options)
seconds = time.perf_counter() - start
assert not report.failures and not report.warnings, (report.failures, report.warnings)
print(sum(map(len, h5py.File(target)["features"].values())) / seconds)
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--files", type=int, default=200, help="and as many clips in the long video")
    parser.add_argument("--heights", type=int, nargs="+", default=[720, 1080])
    parser.add_argument("--backbone", default="swin3d_b", help="for the runs from files")
    parser.add_argument("--baseline", type=Path, help="a checkout to compare with: git worktree add DIR 144c34b")


def report(options: argparse.Namespace, network_rate: float | None = None) -> None:
    for height in options.heights:
        short = broadcast_like_video(FILE_FRAMES, height)
        cpu, device = (host_seconds(short, on_device) for on_device in (False, True))
        print(f"{height}p: a segment takes {cpu:.3f} CPU seconds if the CPU crops, and {device:.3f} if a device does")
        limits = {"bare decoding on the CPU": decoding_rate(short, nvdec=False)}
        if options.device.startswith("cuda"):
            try:
                limits["bare NVDEC"] = decoding_rate(short, nvdec=True)
            except av.FFmpegError as error:
                print(f"  NVDEC cannot be used: {error}")
        limits |= {"the network": network_rate} if network_rate else {}
        print("  segments a second: " + ", ".join(f"{name} {rate:.1f}" for name, rate in limits.items()))
        decoder = "bare NVDEC" if "bare NVDEC" in limits else "bare decoding on the CPU"
        limit = min(limits[decoder], network_rate or np.inf)
        with tempfile.TemporaryDirectory() as scratch:
            write_inputs(short, folder := Path(scratch), options)
            for inputs, title in (("long", "clips of one video"), ("files", f"files of {FILE_SECONDS} s")):
                ours = file_rate(ROOT, folder / inputs, options)
                line = f"  {options.files} {title}: {ours:.1f} segments a second"
                line += f", {ours / limit:.0%} of the slower of {decoder} and the network" if network_rate else ""
                if options.baseline:
                    line += f", {ours / file_rate(options.baseline, folder / inputs, options):.2f} times the baseline"
                print(line, flush=True)


def write_inputs(short: Path, folder: Path, options: argparse.Namespace) -> None:
    (folder / "files").mkdir()
    for number in range(options.files):  # each ends in a padding box of its own, or they would be one video
        (folder / "files" / f"{number}.mp4").write_bytes(short.read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4))
    repeated(short, folder / "long.mp4", options.files * 5 // 4 + 1)
    rows = (f"{number},{10 * number},{10 * number + FILE_SECONDS},VT\n" for number in range(options.files))
    (folder / "long.csv").write_text("clip_id,start,end,apparatus\n" + "".join(rows))
    if options.backbone.startswith("swin"):
        torch.save(swin_state(options.backbone), folder / "weights.pth")


def file_rate(checkout: Path, inputs: Path, options: argparse.Namespace) -> float:
    weights = inputs.with_name("weights.pth")
    with tempfile.TemporaryDirectory() as output:
        arguments = [inputs, output, options.backbone, weights if weights.is_file() else "", options.device]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        return float(subprocess.check_output([sys.executable, "-P", "-c", TIMED_RUN, *arguments], env=environment))


def decoding_rate(video: Path, nvdec: bool) -> float:
    """Segments a second, with a file for each core at a time. The frames stay where they were decoded."""

    def decode(_: int) -> int:
        with av.open(video, hwaccel=HWAccel("cuda", is_hw_owned=True) if nvdec else None) as container:
            container.streams.video[0].thread_count = 1
            return sum(1 for _ in container.decode(video=0))

    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(decode, range(usable_cores())))
        start = time.perf_counter()
        return sum(pool.map(decode, range(4 * usable_cores()))) / 32 / (time.perf_counter() - start)


class HostShare(DeviceCropper):
    """PyTorch's meta device computes nothing, which leaves what the CPU does for a GPU."""

    def _try_on_noise(self, like: object) -> None:
        pass


def host_seconds(video: Path, on_device: bool) -> float:
    steps = Preprocessing()
    cropper = HostShare("center", steps, torch.device("meta")) if on_device else Cropper("center", steps)
    footage = Footage(open_video(video), np.arange(32 * FILE_SEGMENTS).reshape(-1, 32), {})
    seconds = []
    for _ in range(3):
        start = time.process_time()
        assert sum(segment.is_meta == on_device for segment in segments_of(footage, cropper, 2)) == FILE_SEGMENTS
        seconds.append((time.process_time() - start) / FILE_SEGMENTS)
    return min(seconds)


def broadcast_like_video(frame_count: int, height: int = 720) -> Path:
    """A pan over fine texture with grain, at a streamed broadcast's 4 Mbit/s for 720p."""
    path = CACHE / f"{height}p-{frame_count}-frames.mp4"
    if not path.is_file():
        random, width, rate = np.random.default_rng(0), height * 16 // 9, 4000 * height**2 // 720**2
        coarse = Image.fromarray(random.integers(0, 230, (120, 200, 3), np.uint8))
        scene = np.asarray(coarse.resize((width + 320, height + 240)))
        grain = random.integers(0, 20, (4, height, width, 1), np.uint8)
        frames = (scene[n % 240 :, 3 * n % 320 :][:height, :width] + grain[n % 4] for n in range(frame_count))
        options = {"x264-params": f"vbv-maxrate={rate}:vbv-bufsize={rate}", "g": "125", "threads": "0"}
        write_video(path.with_suffix(".partial.mp4"), frames, options=options).replace(path)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    report(parser.parse_args())
