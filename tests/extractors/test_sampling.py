import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline.extractors.sampling import evenly_spaced, sample_segments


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


@pytest.mark.parametrize("fps", [None, 25])
def test_a_clip_between_two_frames_is_empty(fps):
    assert sample_segments(np.arange(99.0), range(5, 5), 4.2, 4.8, fps).frame_count == 0


def test_frame_backbones_look_at_the_middle_of_each_quarter():
    assert list(range(32))[evenly_spaced(4)] == [4, 12, 20, 28]
    assert list(range(32))[evenly_spaced(32)] == list(range(32))
