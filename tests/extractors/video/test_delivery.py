"""The same pictures, delivered interlaced, as HDR or under a rare colour matrix."""

import numpy as np
import pytest

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.backbones import Preprocessing
from aqa_pipeline.extractors.features import Footage, segments_of
from aqa_pipeline.extractors.preprocessing import Cropper
from aqa_pipeline.extractors.video.display import HLG, PQ, tone_mapped
from aqa_pipeline.extractors.video.reader import open_video
from benchmarks.made_videos import write_video

LOSSLESS = {"crf": "4", "g": "8"}
INTERLACED = LOSSLESS | {"x264-params": "bff=1"}


def segment(path, indices, decoder="pyav", corrected=True):
    footage = Footage(open_video(path, decoder), np.array([indices]), {}, corrected)
    return next(segments_of(footage, Cropper("center", Preprocessing(64, 64)))).numpy().astype(int)


def bar(moment):
    pixels = np.full((64, 64, 3), 40, np.uint8)
    pixels[:, 3 * moment % 56 :][:, :8] = 220
    return pixels


def woven(number):
    pixels = bar(2 * number)
    pixels[::2] = bar(2 * number + 1)[::2]
    return pixels


def test_a_flagged_frame_shows_its_first_fields_moment_whichever_frames_are_asked_for(tmp_path):
    path = write_video(tmp_path / "a.ts", map(woven, range(20)), options=INTERLACED)
    expected, found = np.stack([bar(2 * number) for number in range(20)]), segment(path, range(20))
    assert np.abs(found - expected).mean() < 1 < 5 < np.abs(segment(path, range(20), corrected=False) - expected).mean()
    assert np.array_equal(segment(path, [3, 8, 19]), found[[3, 8, 19]])


def test_interlacing_may_begin_midway_and_other_frames_stay_as_they_are(tmp_path):
    parts = [
        write_video(tmp_path / f"{number}.ts", map(woven, range(20)), options=options).read_bytes()
        for number, options in enumerate([LOSSLESS, INTERLACED, LOSSLESS])
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    found, stored = (segment(path, [5, 25, 45], corrected=corrected) for corrected in (True, False))
    assert np.array_equal(found[::2], stored[::2])
    assert np.abs(found[1] - bar(10)).mean() < 1


def test_decord_refuses_what_it_cannot_deinterlace(tmp_path):
    pytest.importorskip("decord")
    with pytest.raises(AqaError, match=r"does not deinterlace.*pyav"):
        segment(write_video(tmp_path / "a.ts", map(woven, range(4)), options=INTERLACED), [0], "decord")


@pytest.mark.parametrize(
    ("transfer", "stored"),
    [(PQ, [[0.38] * 3, [0.58] * 3]), (HLG, [[0.38] * 3, [0.75] * 3])],
    ids=["PQ", "HLG"],
)
def test_hdr_grey_and_white_come_out_as_in_ordinary_video(tmp_path, decoder, transfer, stored):
    """BT.2408's table puts an 18% grey card at 26 nits, and white at 203."""

    def tag(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9

    pixels = np.rint(255 * np.array([stored])).astype(np.uint8).repeat(64, 0).repeat(32, 1)
    path = write_video(tmp_path / "a.mp4", [pixels] * 2, pix_fmt="yuv420p10le", options=LOSSLESS, prepare=tag)
    np.testing.assert_allclose(
        segment(path, [0], decoder)[0, 32, [8, 56], 1], [255 * (26 / 203) ** (1 / 2.4), 250], atol=5
    )


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_highlights_are_compressed_in_order_and_colours_reach_bt709(transfer):
    levels = tone_mapped(np.arange(256, dtype=np.uint8)[:, None].repeat(3, 1), transfer)[:, 1].astype(int)
    assert (levels[0], levels[-1]) == (0, 255) and (np.diff(levels) >= 0).all()
    red = {PQ: [136, 83, 56], HLG: [181, 68, 33]}[transfer]  # BT.709's own red, by BT.2408
    found = tone_mapped(np.array([red], np.uint8), transfer)[0]
    assert found[0] > 240 and found[1:].max() < 30


def tagged(path, matrix):
    return write_video(
        path, [np.full((64, 64, 3), (200, 60, 40), np.uint8)] * 2, options={"x264-params": f"colormatrix={matrix}"}
    )


def test_a_rare_matrix_is_read_as_the_nearest_or_refused_with_a_remedy(tmp_path):
    assert np.array_equal(*(segment(tagged(tmp_path / f"{name}.mp4", name), [0]) for name in ("bt2020c", "bt2020nc")))
    with pytest.raises(AqaError, match=r"rare matrix.*ffmpeg -i"):
        open_video(tagged(tmp_path / "a.mp4", "YCgCo"))


def test_decord_is_given_no_more_frames_than_fit_in_memory(awkward, monkeypatch):
    decord = pytest.importorskip("decord")
    monkeypatch.setattr("aqa_pipeline.extractors.video.decoders._RUN_BYTES", 40 * 160 * 48 * 3)
    lengths, reader = [], decord.VideoReader

    def counting(piece, **options):
        lengths.append(len(video := reader(piece, **options)))
        return video

    monkeypatch.setattr(decord, "VideoReader", counting)
    assert [frame.index for frame in open_video(awkward("b-frames")[0], "decord").frames(0, 99)] == list(range(150))
    assert max(lengths) < 64
