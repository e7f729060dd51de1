import av
import pytest

from aqa_pipeline.extractors.video.hashes import frames_sha256
from benchmarks.made_videos import numbered_frames, write_video


def remux(source, target):
    with av.open(str(source)) as reader, av.open(str(target), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in reader.demux(video=0):
            if packet.size:
                packet.stream = stream
                writer.mux(packet)
    return target


@pytest.mark.parametrize(
    ("codec", "suffixes"), [("libx264", "mkv ts mov"), ("libx265", "mkv ts"), ("libvpx-vp9", "webm"), ("mpeg4", "mkv")]
)
def test_a_remux_keeps_the_hash_and_one_other_frame_changes_it(tmp_path, codec, suffixes):
    frames = list(numbered_frames(12))
    first = write_video(tmp_path / "a.mp4", frames, codec=codec)
    for suffix in suffixes.split():
        assert frames_sha256(remux(first, tmp_path / f"b.{suffix}")) == frames_sha256(first)
    frames[7] = frames[2]
    assert frames_sha256(write_video(tmp_path / "c.mp4", frames, codec=codec)) != frames_sha256(first)
