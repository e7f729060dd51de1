"""The cost of reading video: decoding 720p H.264, and reaching the third hour of a broadcast.

python -m benchmarks.video
"""

import resource
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import av

from aqa_pipeline.extractors.video.reader import open_video, probe
from benchmarks.data import real_data
from benchmarks.made_videos import write_video

_FRAMES, _FPS, _HOURS = 100, 25, 3


def repeated(source: Path, target: Path, times: int) -> Path:
    """The source's packets over and over."""
    with av.open(source) as old, av.open(target, "w") as new:
        template = old.streams.video[0]
        stream = new.add_stream_from_template(template)
        packets = [(bytes(p), p.pts, p.dts, p.duration, p.is_keyframe) for p in old.demux(template) if p.size]
        for shift in range(0, times * template.duration, template.duration):
            for data, pts, dts, duration, is_keyframe in packets:
                packet = av.Packet(data)
                packet.pts, packet.dts, packet.duration = pts + shift, dts + shift, duration
                packet.stream, packet.time_base, packet.is_keyframe = stream, template.time_base, is_keyframe
                new.mux(packet)
    return target


def seconds_of(function) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def plain_pyav(path: Path, frames: int) -> None:
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _, frame in zip(range(frames), container.decode(video=0), strict=False):
            frame.to_ndarray(format="rgb24")


def read(path: Path, decoder: str, start_seconds: float, frames: int) -> None:
    for _ in open_video(path, decoder).frames(start_seconds, start_seconds + frames / _FPS):
        pass


def main() -> None:
    decoders = ["pyav", "decord"] if find_spec("decord") else ["pyav"]
    with tempfile.TemporaryDirectory() as scratch:
        dive = open_video(real_data() / "video" / "testdive5.mp4").frames_at(range(_FRAMES), (1280, 720))
        short = write_video(Path(scratch) / "short.mp4", (f.pixels for f in dive), _FPS, options={"crf": "32"})
        path = repeated(short, Path(scratch) / "long.mp4", _HOURS * 3600 * _FPS // _FRAMES)
        print(f"{_HOURS} hours of 720p H.264, {path.stat().st_size / 1e9:.1f} GB, in the page cache")
        print(f"probe: {seconds_of(lambda: probe(path)):.2f} s")
        print(f"first open: {seconds_of(lambda: open_video(path)):.2f} s")
        plain = min(seconds_of(lambda: plain_pyav(path, 600)) for _ in range(2))
        print(f"a plain PyAV loop: {600 / plain:.0f} frames/s as RGB")
        for decoder in decoders:
            ours = min(seconds_of(lambda d=decoder: read(path, d, 0, 600)) for _ in range(2))
            reach = seconds_of(lambda d=decoder: read(path, d, 9002, 1))
            print(f"{decoder}: {600 / ours:.0f} frames/s as RGB; a frame of the third hour in {reach:.2f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
