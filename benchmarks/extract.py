"""Seconds per Video Swin-B segment: ours, stock torchvision, OpenVINO and the hardware's limit, from one run.

The contestants take turns, and each one's best round counts. Speed does not depend on the weights' values, so they
are generated, as is the 720p H.264 video. With --device cuda, the figures of extract_files.py follow.
"""

import argparse
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import aqa_pipeline
from aqa_pipeline.base.cores import usable_cores
from aqa_pipeline.dataset.hdf5 import FeatureFile
from aqa_pipeline.extractors.backbones import fused
from aqa_pipeline.extractors.backbones.swin import VideoSwin
from aqa_pipeline.extractors.backbones.swin_layers import CPU_ROWS, make_linear
from aqa_pipeline.extractors.devices import DTYPES, choose_device, fastest_precision, single_threaded
from aqa_pipeline.extractors.features import on_cpu, on_gpu
from aqa_pipeline.extractors.preprocessing import resize_and_crop
from aqa_pipeline.extractors.video.reader import open_video
from benchmarks import extract_files
from benchmarks.extract_files import CACHE
from benchmarks.made_checkpoints import swin_state, torchvision_input, torchvision_swin

BACKBONE = "swin3d_b"
SEGMENT_GFLOP = 563
REFERENCE = "torchvision fp32"

Contestant = Callable[[], np.ndarray]  # gives a row of features for each segment that it did


def main() -> None:
    options = parse_arguments()
    device = choose_device(options.device)
    default = fastest_precision(device)
    torch.set_num_threads(usable_cores())
    segment_count = options.segments or (2 * usable_cores() if device.type == "cpu" else 128)
    video, state = extract_files.broadcast_like_video(32 * segment_count), swin_state(BACKBONE)
    with open_video(video) as reader:
        frames = np.stack([frame.pixels for frame in reader.frames_at(range(32))])
    stock, stock_input = torchvision_swin(BACKBONE, state), torchvision_input(frames)
    segment = np.stack([resize_and_crop(frame, "center") for frame in frames])

    with ExitStack() as stack, torch.no_grad():
        contestants: dict[str, Contestant] = {}
        if device.type == "cpu" and not options.no_openvino:
            contestants |= openvino_contestants(stock, stock_input, {"fp32", default}, segment_count)
        contestants[REFERENCE] = partial(stock_features, stock.to(device), stock_input.to(device), None)
        if device.type != "cpu":
            contestants |= autocast_contestants(stock, stock_input.to(device), not options.no_compile)
        for precision in dict.fromkeys([default, *options.precision]):
            network = VideoSwin(BACKBONE, dict(state), device, precision)
            contestants[f"ours {precision}"] = partial(our_features, network, device, segment, segment_count)
        if device.type == "cpu" and fused.AVAILABLE:
            with patch.object(fused, "AVAILABLE", False):
                network = VideoSwin(BACKBONE, dict(state), device, default)
            contestants[f"ours {default}, PyTorch alone"] = partial(
                our_features, network, device, segment, segment_count
            )
        if device.type == "cpu" and not options.no_file:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            contestants[f"ours {default}, file to HDF5"] = from_file(video, state, folder, options.device)
        seconds, features, probed = race(
            contestants, options.rounds, lambda: (matrix_rate(device, default), decoding_cpu_seconds(video))
        )
    gflops, decoding = probed[:, 0].max(), probed[:, 1].min() / segment_count

    print(f"{BACKBONE} on {describe(device)}; torch {torch.__version__}; best of {options.rounds} rounds\n")
    print_table(seconds, features)
    limit = SEGMENT_GFLOP / gflops
    print(f"{f'limit at {gflops:.0f} GFLOP/s':30}{limit:10.4f}{min(seconds[REFERENCE]) / limit:9.2f}x")
    print(f"\nDecoding and cropping 720p H.264 take {decoding:.3f} CPU seconds a segment", end="")
    share = decoding / usable_cores() / min(seconds[f"ours {default}"])
    print(f", {share:.1%} of the network's." if device.type == "cpu" else ".")
    if device.type != "cpu":
        ours = min(seconds[f"ours {default}"])
        for name in [name for name in seconds if "autocast" in name]:
            print(f"Ours is {min(seconds[name]) / ours:.2f} times as fast as {name}.")
        print(f"Ours takes {ours / limit:.2f} times the matrix-multiply limit.\n")
        if not options.no_file:
            del contestants, network, stock
            torch.cuda.empty_cache()
            extract_files.report(options, network_rate=1 / ours)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--segments", type=int, help="for ours and OpenVINO in a round (default: two a core; 128 on a GPU)"
    )
    extract_files.add_arguments(parser)
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, on a GPU")
    parser.add_argument("--precision", nargs="*", default=["fp32"], help="to time beside the default one")
    parser.add_argument("--no-openvino", action="store_true")
    parser.add_argument("--no-file", action="store_true", help="leave out the run from video file to HDF5")
    return parser.parse_args()


def race(
    contestants: dict[str, Contestant], rounds: int, probe: Callable[[], tuple[float, ...]]
) -> tuple[dict[str, list[float]], dict[str, np.ndarray], np.ndarray]:
    """Each contestant's seconds per segment by round, its first segment's features, and a probe before each turn."""
    seconds, features, probed = {name: [] for name in contestants}, {}, []
    for number in range(rounds):
        for name, contestant in contestants.items():
            probed.append(probe())
            start = time.perf_counter()
            rows = contestant()
            taken = (time.perf_counter() - start) / len(rows)
            print(f"round {number + 1}: {name} {taken:.4f} s", file=sys.stderr)
            seconds[name].append(taken)
            features[name] = rows[0].astype(np.float64)
    return seconds, features, np.array(probed)


def print_table(seconds: dict[str, list[float]], features: dict[str, np.ndarray]) -> None:
    exact = features[REFERENCE]
    print(f"{'':30}{'s/segment':>10}{'speed':>10}{'median':>10}{'rel. error':>12}{'cosine':>10}")
    for name, row in features.items():
        error = np.linalg.norm(row - exact) / np.linalg.norm(exact)
        cosine = row @ exact / np.linalg.norm(row) / np.linalg.norm(exact)
        best, median = min(seconds[name]), np.median(seconds[name])
        print(f"{name:30}{best:10.4f}{min(seconds[REFERENCE]) / best:9.2f}x{median:10.4f}{error:12.1e}{cosine:10.6f}")


def stock_features(model: torch.nn.Module, batch: torch.Tensor, autocast: torch.dtype | None) -> np.ndarray:
    with torch.autocast(batch.device.type, autocast, enabled=autocast is not None):
        return model(batch).float().cpu().numpy()


def autocast_contestants(stock: torch.nn.Module, example: torch.Tensor, compiled: bool) -> dict[str, Contestant]:
    """torchvision in fp16 at its best batch, as it is and compiled."""
    seconds = {}
    with suppress(torch.OutOfMemoryError):
        for size in (1, 2, 4, 8, 16, 32):
            contestant = partial(stock_features, stock, example.repeat(size, 1, 1, 1, 1), torch.float16)
            seconds[size] = min(timeit.repeat(contestant, number=1, repeat=3)) / size
    size = min(seconds, key=seconds.get)
    batch = example.repeat(size, 1, 1, 1, 1)
    contestants = {f"torchvision autocast, batch {size}": partial(stock_features, stock, batch, torch.float16)}
    if compiled:
        contestant = contestants["compiled autocast"] = partial(
            stock_features, torch.compile(stock), batch, torch.float16
        )
        print(f"torch.compile took {timeit.timeit(contestant, number=1):.0f} s to start", file=sys.stderr)
    return contestants


def our_features(network: VideoSwin, device: torch.device, segment: np.ndarray, segment_count: int) -> np.ndarray:
    with on_cpu(network) if device.type == "cpu" else on_gpu(network, device) as runner:
        batch = [torch.from_numpy(segment).to(device)] * runner.batch_size
        futures = [runner.submit(batch) for _ in range(0, segment_count, runner.batch_size)]
        return np.concatenate([future.result() for future in futures])


def from_file(video: Path, state: dict[str, torch.Tensor], folder: Path, device: str) -> Contestant:
    """The public function in this process, so that after the first round the network is loaded, as in a long run."""
    torch.save(state, folder / "weights.pth")
    outputs = (folder / f"{number}.h5" for number in count())

    def extract() -> np.ndarray:
        output = next(outputs)
        aqa_pipeline.extract_videos(video, output, weights=folder / "weights.pth", device=device, workers=0)
        with FeatureFile(output) as file:
            return file.features(video.stem)

    return extract


def openvino_contestants(
    stock: torch.nn.Module, example: torch.Tensor, precisions: set[str], segment_count: int
) -> dict[str, Contestant]:
    if not find_spec("openvino"):
        print('OpenVINO is left out. To include it: pip install ".[benchmarks]"', file=sys.stderr)
        return {}
    sys.modules["openvino_telemetry"] = None  # its import now fails, and OpenVINO takes a stub that sends nothing
    import openvino

    converted = CACHE / f"{BACKBONE}-{openvino.__version__.partition('-')[0]}-{stock.norm.bias.sum():.5f}.xml"
    if not converted.is_file():
        print(f"Converting for OpenVINO, once, into {CACHE}", file=sys.stderr)
        traced = torch.jit.trace(stock, example, check_trace=False)
        model = openvino.convert_model(traced, example_input=example, input=list(example.shape))
        openvino.save_model(model, converted, compress_to_fp16=False)
    contestants = {}
    for precision in sorted(precisions):
        hints = {"INFERENCE_PRECISION_HINT": precision.replace("fp", "f"), "INFERENCE_NUM_THREADS": usable_cores()}
        compiled = openvino.Core().compile_model(converted, "CPU", hints)
        contestants[f"OpenVINO {precision}"] = lambda compiled=compiled: np.concatenate(
            [compiled(example.numpy())[0] for _ in range(segment_count)]
        )
    return contestants


def matrix_rate(device: torch.device, precision: str) -> float:
    """The best GFLOP/s of PyTorch's BLAS and of our kernels, with all cores at work."""
    rows, width, lanes = (CPU_ROWS, 1024, usable_cores()) if device.type == "cpu" else (8192, 8192, 1)
    inputs, weight = (torch.randn(size, width, device=device).to(DTYPES[precision]) for size in (rows, width))
    best = np.inf
    with single_threaded(), ThreadPoolExecutor(lanes, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        for product in [lambda inputs: inputs @ weight, make_linear(weight, weight[0], device, precision)] * 4:
            start = time.perf_counter()
            for result in pool.map(product, [inputs] * 2 * lanes):
                result[0, 0].item()  # waits for a GPU
            best = min(best, time.perf_counter() - start)
    return 2 * lanes * (2 * rows * width**2) / best / 1e9


def decoding_cpu_seconds(video: Path) -> float:
    start = time.process_time()
    with open_video(video) as reader:
        for frame in reader.frames(0, reader.duration_seconds):
            resize_and_crop(frame.pixels, "center")
    return time.process_time() - start


def describe(device: torch.device) -> str:
    if device.type == "cpu":
        return f"{usable_cores()} cores with {torch.backends.cpu.get_cpu_capability()}"
    return torch.cuda.get_device_name(device) if device.type == "cuda" else str(device)


if __name__ == "__main__":
    main()
