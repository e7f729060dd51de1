import numpy as np
import pytest

from aqa_pipeline import AqaError
from aqa_pipeline.extractors.video.hashes import find_clips, hash_clips, same_pictures
from benchmarks.made_videos import write_video

SPANS = [(1.0, 3.0), (4.0, 6.5), (7.0, 9.0)]


def film(path, times, fps=25, size=(96, 54), athlete=lambda seconds: 0, bars=0):
    """A fixed camera on one arena, in which each athlete takes a path of her own."""
    across, down = np.meshgrid(np.linspace(0, 1, size[0]), np.linspace(0, 1, size[1]))
    arena = 110 + 35 * np.sin(9 * across + 14 * down**2) + 25 * np.cos(23 * across * down)

    def frame(seconds):
        x, y = 0.5 + 0.3 * np.sin(np.array([1.3, 0.83]) * seconds**1.2 + athlete(seconds) * np.array([2.0, 4.5]))
        picture = np.where(np.hypot(across - x, down - y) < 0.1, 245, arena).astype(np.uint8)
        return np.pad(picture, ((bars, bars), (0, 0)))[..., None].repeat(3, axis=2)

    return write_video(path, map(frame, times), fps)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    original = film(tmp_path_factory.mktemp("hashes") / "original.mp4", np.arange(0, 10, 1 / 25))
    return [(*span, text) for span, text in zip(SPANS, hash_clips(original, SPANS), strict=True)]


@pytest.mark.parametrize("looks", [{"size": (64, 48)}, {"fps": 12}, {"fps": 30, "bars": 10}])
def test_another_size_shape_or_rate_is_found_in_place(clips, tmp_path, looks):
    copy = film(tmp_path / "copy.mkv", np.arange(0, 10, 1 / looks.get("fps", 25)), **looks)
    assert find_clips(copy, clips) == pytest.approx([0, 0, 0], abs=0.045)


def test_a_shift_of_a_minute_is_found_and_a_longer_one_is_not(clips, tmp_path):
    for seconds, expected in ((60, 60), (62, None)):
        times = np.arange(-seconds, 10, 1 / 10).clip(0)
        assert (
            find_clips(film(tmp_path / f"{seconds}.mp4", times, 10, (48, 28)), clips) == [pytest.approx(expected)] * 3
        )


def test_each_clip_has_its_own_shift_where_a_break_was_cut_and_one_that_is_cut_off_fails(clips, tmp_path):
    times = np.r_[38:163, 173:250] / 25
    assert find_clips(film(tmp_path / "cut.mp4", times), clips) == [None, -1.52, -1.92]


def test_another_athlete_before_the_same_camera_fails(clips, tmp_path):
    copy = film(tmp_path / "other.mp4", np.arange(0, 10, 1 / 25), athlete=lambda seconds: 3.5 < seconds < 6.8)
    assert find_clips(copy, clips) == [0, None, 0]


def test_clips_that_look_alike_stay_with_the_others_and_a_lost_one_takes_nobodys_place(tmp_path):
    times, spans = np.r_[0:30, 0:30, 0:30, 70:100] / 10, [(0.5, 2.5), (3.5, 5.5), (6.5, 8.5), (9.5, 11.5)]
    alike = [
        (*span, text) for span, text in zip(spans, hash_clips(film(tmp_path / "a.mp4", times, 10), spans), strict=True)
    ]
    assert find_clips(film(tmp_path / "b.mp4", times[30:], 10, (64, 36)), alike) == [None, -3, -3, -3]


def test_colour_alone_tells_clips_apart(tmp_path):
    red, green = (
        write_video(tmp_path / f"{n}.mp4", np.full((20, 16, 16, 3), rgb, np.uint8))
        for n, rgb in enumerate([(200, 60, 60), (60, 131, 60)])
    )
    clip = (0, 0.8, *hash_clips(red, [(0, 0.8)]))
    assert (find_clips(red, [clip]), find_clips(green, [clip])) == ([0], [None])


def test_clips_with_the_same_pictures_are_told_from_their_hashes_alone(clips, tmp_path):
    copy = film(tmp_path / "copy.mp4", np.arange(0, 10, 1 / 30), 30, (128, 72))
    again = [(*span, text) for span, text in zip(SPANS, hash_clips(copy, SPANS), strict=True)]
    assert sorted(same_pictures([*clips, *again, (0, 2, "")])) == [(0, 3), (1, 4), (2, 5)]


def test_damaged_hashes_are_refused(clips, tmp_path):
    with pytest.raises(AqaError, match="not a clip's picture hashes"):
        find_clips(tmp_path / "unread.mp4", [(1, 3, clips[0][2][:-2])])
