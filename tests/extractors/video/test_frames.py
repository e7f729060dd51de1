"""The contract of every decoder: the right frames at the right times."""

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.video import decoders, timeline
from aqa_pipeline.extractors.video.reader import open_video
from benchmarks.made_videos import number_of, numbered_frames, write_video
from tests.extractors.video.awkward_videos import B_FRAMES, COUNT, MAKERS

DECORD_REFUSES = {"gif", "wmv"}


def numbers(frames):
    return [number_of(frame.pixels) for frame in frames]


@pytest.mark.parametrize("name", MAKERS)
def test_every_frame_comes_once_and_seeking_is_exact(awkward, name, decoder):
    path, shown = awkward(name)
    if decoder == "decord" and name in DECORD_REFUSES:
        with pytest.raises(AqaError, match=r"decord cannot read.*Use the decoder pyav"):
            list(open_video(path, decoder).frames(0, 1))
        return
    with open_video(path, decoder) as video:
        assert numbers(video.frames(0, video.duration_seconds)) == list(shown)
        assert video.frame_times == pytest.approx(np.arange(len(shown)) / 25, abs=1e-3)
        assert (video.fps, video.duration_seconds, video.cut_off) == (25, pytest.approx(len(shown) / 25), False)
        for index in (38, 40, 81, 100, len(shown) - 1):
            assert numbers(video.frames_at([index])) == [shown[index]]


@pytest.mark.parametrize("name", MAKERS)
def test_probing_a_large_file_agrees_with_reading_it(awkward, name, monkeypatch):
    path, shown = awkward(name)
    monkeypatch.setattr(timeline, "_READ_WHOLE_UNDER_BYTES", 0)
    assert timeline.probe(path) == timeline.VideoInfo(160, 48, 25, pytest.approx(len(shown) / 25))


@pytest.mark.parametrize("name", ["open-gop", "open-gop-avi"])
@settings(max_examples=20)
@given(indices=st.lists(st.integers(0, COUNT - 1), max_size=12).map(sorted))
def test_any_ascending_indices_give_those_frames(awkward, name, indices):
    frames = list(open_video(awkward(name)[0]).frames_at(indices))
    assert numbers(frames) == [frame.index for frame in frames] == indices


@pytest.mark.parametrize("indices", [[3, 2], [-1], [COUNT]])
def test_indices_out_of_order_or_range_are_refused(awkward, indices):
    with pytest.raises(ValueError, match="must ascend, from 0 to 149"):
        list(open_video(awkward("b-frames")[0]).frames_at(indices))


def test_a_stretch_holds_its_start_and_not_its_end(tmp_path, decoder):
    video = open_video(write_video(tmp_path / "a.mkv", numbered_frames(40), fps=30), decoder)
    assert numbers(video.frames(10 / 30, 13 / 30)) == [10, 11, 12]  # Matroska has rounded these times
    assert numbers(video.frames(5, 6)) == []


def test_a_variable_rate_keeps_its_times(tmp_path, decoder):
    ticks = [0, 1, 2, 30, 31, 80, 81, 82]
    video = open_video(write_video(tmp_path / "a.mp4", numbered_frames(8), ticks=ticks, options={"bf": "0"}), decoder)
    assert video.frame_times == pytest.approx(np.array(ticks) / 25)
    assert numbers(video.frames(1, 3.22)) == [3, 4, 5]


def test_two_readings_do_not_disturb_each_other(awkward, decoder):
    video = open_video(awkward("b-frames")[0], decoder)
    pairs = zip(video.frames(0, 0.2), video.frames(4, 4.2), strict=True)
    assert [numbers(pair) for pair in pairs] == [[index, 100 + index] for index in range(5)]


def test_a_file_that_is_replaced_is_read_afresh(tmp_path):
    assert open_video(write_video(tmp_path / "a.mp4", numbered_frames(5))).duration_seconds == 0.2
    assert open_video(write_video(tmp_path / "a.mp4", numbered_frames(10))).duration_seconds == 0.4


def test_a_hidden_vp8_frame_is_not_counted(tmp_path):
    whole = write_video(tmp_path / "whole.webm", numbered_frames(30), codec="libvpx")
    with av.open(whole) as container:
        packet = bytes(list(container.demux())[20])
    data = whole.read_bytes()
    whole.write_bytes(data.replace(packet, bytes([packet[0] & ~0x10]) + packet[1:], 1))
    video = open_video(whole)
    assert numbers(video.frames(0, video.duration_seconds)) == [*range(20), *range(21, 30)]


@pytest.fixture(scope="module")
def three_hours(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("long") / "a.mp4", numbered_frames(5400), fps=0.5, options=B_FRAMES)


def test_the_third_hour_is_reached_without_decoding_what_lies_before(three_hours, decoder, monkeypatch):
    decoded = []
    decode_packets = decoders.decode_packets
    monkeypatch.setattr(
        decoders,
        "decode_packets",
        lambda stream, packets: decode_packets(stream, (decoded.append(p) or p for p in packets)),
    )
    video = open_video(three_hours, decoder)
    assert numbers(video.frames(9010, 9016)) == [4505, 4506, 4507]
    assert 0 < len(decoded) < 50


def test_a_long_stretch_has_no_seams(three_hours, decoder):
    assert numbers(open_video(three_hours, decoder).frames(10, 2400, (40, 8))) == list(range(5, 1200))
