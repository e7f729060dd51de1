import av
import numpy as np
import pytest

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors.video.preview import write_preview
from aqa_pipeline.extractors.video.reader import open_video
from tests.extractors.made_videos import number_of, numbered_frames, write_video


def test_a_preview_is_the_stretch_in_a_form_that_browsers_play(awkward, tmp_path):
    write_preview(awkward("mpeg4-avi")[0], 2, 3, tmp_path / "preview.mp4")
    assert [number_of(frame.pixels) for frame in open_video(tmp_path / "preview.mp4").frames(0, 9)] == [*range(50, 75)]
    with av.open(tmp_path / "preview.mp4") as container:
        assert (container.streams[0].name, container.streams.video[0].pix_fmt) == ("h264", "yuv420p")
    data = (tmp_path / "preview.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


def test_a_preview_is_small_and_keeps_speed_and_colour(tmp_path):
    source = write_video(tmp_path / "a.mp4", [np.full((90, 1282, 3), (200, 40, 40), np.uint8)] * 25, fps=50)
    write_preview(source, 0, 0.4, tmp_path / "preview.mp4")
    preview = open_video(tmp_path / "preview.mp4")
    assert (preview.width, preview.height, preview.fps, preview.duration_seconds) == (640, 44, 25, 0.4)
    assert next(preview.frames_at([0])).pixels[20, 300].tolist() == pytest.approx([200, 40, 40], abs=6)


def test_a_stretch_past_the_end_writes_nothing(tmp_path):
    with pytest.raises(AqaError, match=r"no frame from 5 s to 6 s; the video is 0\.2 s long"):
        write_preview(write_video(tmp_path / "a.mp4", numbered_frames(5)), 5, 6, tmp_path / "preview.mp4")
    assert not (tmp_path / "preview.mp4").exists()
