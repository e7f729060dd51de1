"""The contract of every decoder: pictures as a player shows them."""

import csv

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.video.reader import open_video, probe
from benchmarks.made_videos import numbered_frames, write_video

COLOURS = np.array([[200, 40, 40], [40, 200, 40], [40, 40, 200], [250, 250, 250]], np.uint8)
QUARTERS = COLOURS.reshape(2, 2, 3).repeat(32, axis=0).repeat(48, axis=1)


def corners(pixels):
    height, width = pixels.shape[:2]
    return pixels[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


def first_picture(path, decoder, size=None):
    return next(open_video(path, decoder).frames_at([0], size)).pixels


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (180, False), (270, False), (0, True), (90, True)])
def test_rotation_and_mirroring_are_applied(tmp_path, decoder, degrees, mirrored):
    path = write_video(
        tmp_path / "a.mp4", [QUARTERS] * 2, prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored)
    )
    expected = np.rot90(QUARTERS, degrees // 90)[:, :: -1 if mirrored else 1]
    pixels = first_picture(path, decoder)
    assert pixels.shape == expected.shape == (probe(path).height, probe(path).width, 3)
    assert corners(pixels) == pytest.approx(corners(expected), abs=6)
    assert first_picture(path, decoder, (20, 12)).shape == (12, 20, 3)


@pytest.mark.parametrize(("ratio", "width"), [("2/1", 192), ("1/2", 48), ("2048/2043", 96)])
def test_pixels_are_made_square(tmp_path, decoder, ratio, width):
    path = write_video(tmp_path / "a.mp4", [QUARTERS] * 2, options={"x264-params": f"sar={ratio}"})
    assert first_picture(path, decoder).shape == (64, width, 3)


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize("levels", [ColorRange.MPEG, ColorRange.JPEG])
@pytest.mark.parametrize(("matrix", "tag"), [(Colorspace.ITU601, 6), (Colorspace.ITU709, 1), (Colorspace.BT2020, 9)])
def test_colours_follow_the_tagged_matrix_and_range(tmp_path, decoder, pix_fmt, levels, matrix, tag):
    frame = av.VideoFrame.from_ndarray(QUARTERS, format="rgb24")
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, options={"qp": "4"}, width=96, height=64, pix_fmt=pix_fmt)
        stream.codec_context.colorspace, stream.codec_context.color_range = tag, levels
        container.mux(stream.encode(frame.reformat(format=pix_fmt, dst_colorspace=matrix, dst_color_range=levels)))
        container.mux(stream.encode(None))
    for size in (None, (48, 32)):
        assert corners(first_picture(tmp_path / "a.mp4", decoder, size)) == pytest.approx(corners(QUARTERS), abs=4)


def test_after_a_change_of_size_frames_keep_their_own(awkward):
    video = open_video(awkward("size-changes")[0])
    assert [frame.pixels.shape for frame in video.frames_at([79, 80])] == [(48, 160, 3), (96, 320, 3)]
    assert {frame.pixels.shape for frame in video.frames_at([79, 80], (40, 12))} == {(12, 40, 3)}


def test_a_name_with_spaces_and_accents(tmp_path, decoder):
    path = write_video(tmp_path / "finale à 100% [é] 体操.mp4", numbered_frames(3))
    assert len(list(open_video(path, decoder).frames(0, 1))) == 3


def test_full_size_frames_equal_a_plain_decoding(real_data, decoder):
    path = real_data / "video" / "abseiling.mp4"
    with av.open(path) as container:
        for frame, plain in zip(open_video(path, decoder).frames(0, 2), container.decode(video=0), strict=False):
            assert np.array_equal(frame.pixels, plain.to_ndarray(format="rgb24"))
    assert frame.index == 49


DISPLAYED_WIDTHS = {"mediabunny_sar_2x1.mp4": 1280, "mediabunny_no-initial-keyframe.ts": 626}


def test_every_real_awkward_file_is_read_right_or_refused(real_data, decoder):
    refused = {}
    for row in csv.DictReader((real_data / "codecs" / "probe.csv").read_text().splitlines()):
        try:
            video = open_video(real_data / "codecs" / row["file"], decoder)
        except AqaError as error:
            refused[row["file"]] = str(error)
            continue
        width, height = map(int, row["size"].split("x")[:: -1 if abs(int(row["rotation"])) == 90 else 1])
        assert (video.width, video.height) == (DISPLAYED_WIDTHS.get(row["file"], width), height)
        assert len(video.frame_times) == int(row["decoded_frames"])
        read = len(video.frame_times) if width < 1000 else 3  # the large ones are slow
        assert len(list(video.frames_at(range(read), (32, 18)))) == read
        assert video.frame_times[0] == 0
        assert (np.diff(video.frame_times) > 0).all()
    assert "no frame can be decoded, though the header lists 337" in refused.pop("jcodec_keyed.mp4")
    if decoder == "decord":
        assert "does not decode AV1" in refused.pop("torchcodec_av1_video.mkv")
    assert not refused


def test_real_rotations_agree(real_data, decoder):
    path = real_data / "codecs" / "decord_video_90.mov"
    with av.open(path) as container:
        stored = next(container.decode(video=0))
        expected = np.rot90(stored.to_ndarray(format="rgb24"), stored.rotation // 90)
    assert np.array_equal(first_picture(path, decoder), expected)


def test_a_real_gif(real_data):
    video = open_video(real_data / "video" / "finegym_vt_02.gif")
    assert (video.width, video.height, video.fps) == (425, 240, 10)
    assert [frame.pixels.shape for frame in video.frames(0, video.duration_seconds)] == [(240, 425, 3)] * 83
