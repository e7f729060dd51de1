"""The contract of every decoder: what cannot be read is refused with its cause."""

import socket
import sys
import wave
from pathlib import Path

import av
import numpy as np
import pytest

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.video.reader import open_video, probe
from benchmarks.made_videos import number_of, numbered_frames, write_video
from tests.extractors.video.awkward_videos import B_FRAMES, remux


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html><body>Sign in</body></html>", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"some notes " * 200, "not a video"),
    ],
)
def test_something_else_named_mp4(tmp_path, decoder, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(AqaError, match=f"a.mp4: .*{cause}"):
        open_video(tmp_path / "a.mp4", decoder)


@pytest.mark.parametrize("name", ["missing.mp4", "."])
def test_no_file(tmp_path, name):
    with pytest.raises(AqaError, match="no such file"):
        probe(tmp_path / name)


def test_sound_alone(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    with av.open(tmp_path / "a.wav") as old, av.open(tmp_path / "a.mkv", "w") as new:
        stream = new.add_stream_from_template(old.streams[0])
        packet = next(old.demux())
        packet.stream = stream
        new.mux(packet)
    with pytest.raises(AqaError, match="no video stream"):
        probe(tmp_path / "a.mkv")


def test_an_encrypted_stream(tmp_path, decoder):
    muxer = {"encryption_scheme": "cenc-aes-ctr", "encryption_key": "ab" * 16, "encryption_kid": "cd" * 16}
    with pytest.raises(AqaError, match=r"encrypted \(DRM\)"):
        open_video(write_video(tmp_path / "a.mp4", numbered_frames(30), muxer=muxer), decoder)


def cut(path, folder):
    data = path.read_bytes()
    (target := folder / f"cut{path.suffix}").write_bytes(data[: len(data) * 3 // 5 + 1])
    return target


def test_a_download_cut_off_before_its_index(awkward, tmp_path, decoder):
    with pytest.raises(AqaError, match=r"index .* is missing.*cut off"):
        open_video(cut(awkward("b-frames")[0], tmp_path), decoder)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_a_download_cut_off_midway_is_read_up_to_the_cut_and_marked(tmp_path, decoder, name):
    noise = np.random.default_rng(0).integers(0, 25, (100, 48, 160, 3), np.uint8)
    frames = (frame + grain for frame, grain in zip(numbered_frames(100), noise, strict=True))
    muxer = {"movflags": "faststart"} if name == "a.mp4" else None
    path = cut(write_video(tmp_path / name, frames, options={"bf": "0"}, muxer=muxer), tmp_path)
    video = open_video(path, decoder)
    shown = [number_of(frame.pixels) for frame in video.frames(0, video.duration_seconds)]
    assert 40 < len(shown) < 70
    assert shown == list(range(len(shown)))
    assert (probe(path).cut_off, probe(path).duration_seconds) == (True, pytest.approx(len(shown) / 25))


@pytest.fixture
def damaged_at_two_seconds(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered_frames(100), options={"g": "20", "bf": "0", "sc_threshold": "0"})
    with av.open(path) as container:
        packet = list(container.demux())[50]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    return path


def test_damage_costs_only_the_stretch_that_holds_it(damaged_at_two_seconds, decoder):
    video = open_video(damaged_at_two_seconds, decoder)
    with pytest.raises(AqaError, match=r"damaged at 2\.00 s|decord cannot read"):
        list(video.frames(1.8, 2.2))
    assert [number_of(frame.pixels) for frame in video.frames(3, 3.1)] == [75, 76, 77]


def test_damaged_frames_can_be_skipped(damaged_at_two_seconds):
    frames = open_video(damaged_at_two_seconds).frames_at([10, 50, 70], skip_damaged=True)
    assert [frame.index for frame in frames] == [10, 70]


def test_frames_past_the_limit(awkward, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FRAME_PIXELS", 160 * 48 - 1)
    with pytest.raises(AqaError, match="160 x 48 are past the limit"):
        probe(remux(awkward("b-frames")[0], tmp_path / "a.mp4"))


def test_a_header_that_claims_huge_frames(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 Ip A1:1 C420\nFRAME\n" + bytes(1000))
    with pytest.raises(AqaError, match="past the limit"):
        probe(tmp_path / "a.y4m")


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4"])
def test_a_playlist_opens_neither_files_nor_the_network(tmp_path, decoder, name):
    write_video(tmp_path / "other.ts", numbered_frames(30), options=B_FRAMES)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        for text in (hls.format(address), hls.format("other.ts"), "ffconcat version 1.0\nfile other.ts\n"):
            (tmp_path / name).write_text(text)
            with pytest.raises(AqaError, match="playlist"):
                open_video(tmp_path / name, decoder)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_name_that_looks_like_a_protocol_is_a_file_name(tmp_path, decoder, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("other.ts", numbered_frames(30))
    with pytest.raises(AqaError, match="no such file"):
        open_video("concat:other.ts", decoder)
    write_video(Path("concat:other.ts"), numbered_frames(5))
    assert len(list(open_video("concat:other.ts", decoder).frames(0, 9))) == 5


def test_an_unknown_or_missing_decoder_is_never_replaced(awkward, monkeypatch):
    path = awkward("b-frames")[0]
    with pytest.raises(AqaError, match="Did you mean 'decord'"):
        open_video(path, "decod")
    monkeypatch.setitem(sys.modules, "decord", None)
    with pytest.raises(AqaError, match=r"pip install .*decord"):
        open_video(path, "decord")
