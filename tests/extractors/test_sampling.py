import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline.extractors.recipe import evenly_spaced, sample_segments


def whole(times, end, fps=None):
    return sample_segments(np.asarray(times), range(len(times)), 0, end, fps)


@given(first=st.integers(0, 500), count=st.integers(0, 500))
def test_segments_are_consecutive_and_centred(first, count):
    segments = sample_segments(
        np.arange(1000) / 25, range(first, first + count), first / 25, (first + count) / 25, None
    )
    kept, dropped = count // 32 * 32, count % 32 // 2
    assert segments.frame_count == count
    assert segments.frame_indices.shape == (count // 32, 32)
    assert segments.frame_indices.ravel().tolist() == list(range(first + dropped, first + dropped + kept))
    starts = (dropped + np.arange(0, kept, 32)) / 25
    np.testing.assert_allclose(segments.times, np.stack([starts, starts + 1.28], axis=1), atol=1e-9)


@given(gaps=st.lists(st.floats(0.01, 0.5), min_size=1, max_size=200), fps=st.floats(1, 120))
def test_resampling_takes_the_frame_on_screen(gaps, fps):
    edges = np.concatenate([[0], np.cumsum(gaps)])
    segments = whole(edges[:-1], edges[-1], fps)
    assert abs(segments.frame_count - edges[-1] * fps) <= 1
    for indices, (start, _) in zip(segments.frame_indices, segments.times, strict=True):
        ticks = start + np.arange(32) / fps
        assert (edges[indices] <= ticks + 0.0011).all()
        assert (ticks < edges[indices + 1]).all()


@pytest.mark.parametrize(
    ("fps", "expected"), [(30, np.arange(192)), (15, np.arange(0, 192, 2)), (60, np.arange(384) // 2)]
)
def test_timestamps_rounded_to_milliseconds_resample_evenly(fps, expected):
    segments = whole(np.round(np.arange(192) / 30, 3), 6.4, fps)
    assert segments.frame_indices.ravel().tolist() == expected.tolist()


def test_without_a_rate_every_frame_counts_once_however_long_it_shows():
    times = np.cumsum([0] + [0.01, 1.0] * 32)
    assert whole(times[:-1], times[-1]).frame_indices.ravel().tolist() == list(range(64))


@pytest.mark.parametrize("fps", [None, 25, "auto"])
def test_a_clip_between_two_frames_is_empty(fps):
    assert sample_segments(np.arange(99.0), range(5, 5), 4.2, 4.8, fps).frame_count == 0


def test_frame_backbones_look_at_the_middle_of_each_quarter():
    assert evenly_spaced(4, 32).tolist() == [4, 12, 20, 28]
    assert evenly_spaced(32, 32).tolist() == list(range(32))
    assert evenly_spaced(4, 2).tolist() == [0, 0, 1, 1]


@given(count=st.integers(0, 300), length=st.integers(1, 64), stride=st.integers(1, 100))
def test_any_length_and_stride_give_all_the_segments_that_fit(count, length, stride):
    segments = sample_segments(np.arange(300) / 25, range(count), 0, count / 25, "auto", length, stride)
    indices = segments.frame_indices
    assert indices.shape == (len(range(0, count - length + 1, stride)), length)
    assert (np.diff(indices, axis=0) == stride).all() and (np.diff(indices, axis=1) == 1).all()
    if len(indices):
        assert count - 1 - indices[-1, -1] - indices[0, 0] in (0, 1)
        np.testing.assert_allclose(segments.times * 25, indices[:, [0, -1]] + [0, 1], atol=1e-9)


@pytest.mark.parametrize("decimals", [3, 6])
@pytest.mark.parametrize(
    ("rate", "step"),
    [(10, 1), (23.976, 1), (25, 1), (29.97, 1), (32, 1), (48, 2), (50, 2), (59.94, 2), (100, 4), (120, 4), (240, 8)],
)
def test_auto_thins_fast_video_to_a_usual_rate(rate, step, decimals):
    segments = whole(np.round(np.arange(64 * step) / rate, decimals), 64 * step / rate, "auto")
    assert segments.frame_indices.ravel().tolist() == list(range(0, 64 * step, step))
    np.testing.assert_allclose(segments.times[:, 1] - segments.times[:, 0], 32 * step / rate, atol=2e-3)


def test_auto_keeps_every_frame_of_an_unsteady_30_fps_and_of_a_slower_stretch():
    unsteady = np.cumsum(np.random.default_rng(0).uniform(0.025, 0.042, 64))
    assert whole(unsteady, 3, "auto").frame_count == 64
    slowing = np.concatenate([np.arange(96) / 60, 1.6 + np.arange(16) / 30])
    assert whole(slowing, 2.2, "auto").frame_indices.ravel().tolist() == [*range(0, 96, 2), *range(96, 112)]
