from dataclasses import replace

import cv2
import numpy as np
import pytest

from aqa_pipeline.extractors.broadcast.routines import draft_clips
from aqa_pipeline.extractors.broadcast.samples import read_samples
from aqa_pipeline.extractors.broadcast.shots import Shot, Transition, find_shots, find_stretches
from benchmarks.broadcast_scenes import TRANSITIONS
from tests.extractors.broadcast.drawn import Reel, crowd, followed, joined, routine, standings


def drafted(frames, athletes=()):
    """`athletes` are the names captioned over the lively stretches, in order."""
    sampled, names = read_samples(Reel(frames)), iter(athletes)
    stretches = [
        replace(s, athlete=next(names, "")) if s.is_lively else s for s in find_stretches(sampled, find_shots(sampled))
    ]
    return [(draft.kind, *sampled.span(draft.samples)) for draft in draft_clips(sampled, stretches)]


def near(*clips):
    return [(kind, pytest.approx(start, abs=0.45), pytest.approx(end, abs=0.45)) for kind, start, end in clips]


def test_crowds_and_standings_are_no_clip():
    frames = crowd(1) + routine(2) + standings() + crowd(3) + routine(4)
    assert drafted(frames) == near(("routine", 3, 7), ("routine", 13, 17))


@pytest.mark.parametrize("transition", TRANSITIONS.values(), ids=TRANSITIONS)
def test_a_routine_begins_and_ends_in_the_middle_of_a_transition(transition):
    frames = joined(joined(crowd(1), routine(2), transition), standings(), transition)
    assert drafted(frames) == near(("routine", 2.7, 6.1))


@pytest.mark.parametrize("name", ["wipe", "wipe down", "iris"])
def test_a_wipe_parts_two_scenes_of_the_same_colours_that_both_move(name):
    other_side = [frame[:, ::-1] for frame in routine(5, hall=2)]
    frames = joined(followed(routine(2)), followed(other_side), TRANSITIONS[name])
    assert drafted(frames, ["A"]) == near(("routine", 0, 3.7), ("replay", 3.7, 7.4))


def test_a_camera_that_follows_the_athlete_is_no_wipe():
    assert drafted(followed(routine(2, seconds=8))) == near(("routine", 0, 8))


def test_a_camera_that_rushes_past_a_banner_is_no_wipe():
    hall = cv2.resize(np.random.default_rng(0).normal(90, 15, (6, 50)), (1600, 180), interpolation=cv2.INTER_CUBIC)
    hall[20:160, 800:] += 40
    frames = [np.dstack([hall[:, left : left + 320]] * 3).astype(np.uint8) for left in range(0, 1280, 28)]
    assert not any(shot.before.parts_clips for shot in find_shots(read_samples(Reel(frames))))


def test_a_fade_parts_two_routines_though_no_sample_is_blank():
    frames = joined(routine(1), routine(2), TRANSITIONS["fade to white"], 2)
    assert [shot.before.parts_clips for shot in find_shots(read_samples(Reel(frames)))] == [False, True]


def test_a_routine_spans_several_shots():
    frames = crowd(1) + routine(2) + routine(2, start=4, zoom=1.4) + routine(2, start=8, hall=5) + crowd(3)
    assert drafted(frames) == near(("routine", 3, 15))


def test_a_dissolve_to_a_camera_that_sees_other_colours_does_not_part_a_routine():
    tinted = [np.minimum(frame, 225) + 30 for frame in routine(2, start=4)]
    assert drafted(joined(routine(2), tinted, TRANSITIONS["dissolve"])) == near(("routine", 0, 7.4))


def test_a_fade_or_a_new_name_parts_two_routines():
    assert drafted(joined(routine(1), routine(2), TRANSITIONS["dissolve"])) == near(
        ("routine", 0, 3.7), ("routine", 3.7, 7.4)
    )
    assert drafted(routine(1) + routine(2), ["A", "B"]) == near(("routine", 0, 4), ("routine", 4, 8))
    assert drafted(routine(1) + routine(2), ["A", "A"]) == near(("routine", 0, 8))


@pytest.mark.parametrize(
    "replay",
    [
        lambda: routine(2, start=1),
        lambda: [frame[:, ::-1].copy() for frame in routine(2, start=1)],
        lambda: routine(2, speed=0.5, start=2, zoom=1.3),
        lambda: [frame[:, ::-1].copy() for frame in routine(2, speed=0.4, start=1)],
        lambda: [frame for frame in routine(7, seconds=2) for _ in range(2)],
    ],
    ids=["the same again", "mirrored", "slower and closer", "slower and mirrored", "held frames of another camera"],
)
def test_repeats_and_slow_motion_are_replays(replay):
    assert drafted(routine(2, seconds=5) + crowd(1) + replay()) == near(("routine", 0, 5), ("replay", 8, 12))


def test_slow_motion_straight_after_the_routine_on_the_same_camera():
    whole = routine(2, seconds=6)
    assert drafted(whole[:40] + [frame for frame in whole[40:] for _ in range(2)]) == near(
        ("routine", 0, 4), ("replay", 4, 8)
    )


def test_a_replay_of_brief_shots_straight_after_the_routine():
    whole = routine(2, seconds=2) + routine(2, seconds=1.5, start=2, hall=5) + routine(2, 1.5, start=3.5, hall=6)
    assert drafted(whole + whole[20:]) == near(("routine", 0, 5), ("replay", 5, 8))


def test_the_next_athlete_before_the_same_fixed_camera_is_no_replay():
    assert drafted(routine(2) + crowd(1) + routine(5, hall=2)) == near(("routine", 0, 4), ("routine", 7, 11))


@pytest.mark.parametrize(("wait", "kind"), [(10, "replay"), (25, "routine")])
def test_where_athletes_wait_for_the_judges_another_camera_too_soon_after_is_a_replay(wait, kind):
    frames = routine(3) + standings(40) + routine(2) + standings(wait) + routine(5, hall=2)
    assert [kind for kind, _, _ in drafted(frames)] == ["routine", "routine", kind]
    assert [kind for kind, _, _ in drafted(frames, ["A", "B", "C"])] == ["routine"] * 3


def test_a_replay_does_not_make_the_next_routine_too_soon():
    frames = routine(3) + standings(40) + routine(2) + standings(12) + routine(2) + standings(12) + routine(5, hall=2)
    assert [kind for kind, _, _ in drafted(frames)] == ["routine", "routine", "replay", "routine"]


def test_a_list_that_scrolls_is_no_routine_though_something_moves_behind_it():
    frames = routine(2)
    for step, frame in enumerate(frames):
        frame[(np.arange(180) + 2 * step) % 45 < 20, 10:310] = (230, 230, 250)
    sampled = read_samples(Reel(frames))
    [stretch] = find_stretches(sampled, [Shot(Transition.cut(0), Transition.cut(len(frames)))])
    assert stretch.is_busy
    assert not stretch.is_lively


def test_a_long_routine_goes_on_after_a_quiet_shot_and_a_vault_does_not():
    def with_a_quiet_shot(seconds):
        return drafted(routine(2, seconds) + [f[:, ::-1] for f in crowd(2, 5)] + routine(5, seconds, hall=2))

    assert with_a_quiet_shot(16) == near(("routine", 0, 37))
    assert with_a_quiet_shot(6) == near(("routine", 0, 6), ("routine", 11, 17))


def test_repeated_frames_amid_a_routine_are_no_replay():
    pose = [frame for frame in routine(2, seconds=1.5, start=6, zoom=1.4) for _ in range(2)]
    assert drafted(routine(2, seconds=6) + pose + routine(2, seconds=6, start=9)) == near(("routine", 0, 15))


def test_an_element_that_comes_again_after_a_dissolve_does_not_end_a_routine():
    swings = routine(2, seconds=2) * 3
    frames = joined(swings, routine(2, seconds=2, zoom=1.3) * 2, TRANSITIONS["dissolve"])
    assert drafted(frames) == near(("routine", 0, 9.4))


def test_a_recap_of_an_earlier_routine_is_a_replay():
    frames = [frame for seed in (2, 3, 4, 2) for frame in routine(seed, seconds=3) + standings(1)]
    assert [kind for kind, _, _ in drafted(frames)] == ["routine", "routine", "routine", "replay"]


def test_one_camera_without_cuts_is_split_at_long_waits_and_not_at_pauses():
    first, second = routine(2), routine(5, hall=2)
    frames = first[:1] * 50 + first[:20] + first[20:21] * 30 + first[20:] + first[-1:] * 100 + second
    assert drafted(frames) == near(("routine", 4.5, 13), ("routine", 21.7, 26))


@pytest.mark.parametrize("frames", [standings(0.1), standings(0.3), [np.zeros((90, 160, 3), np.uint8)] * 80, crowd(1)])
def test_nothing_happens(frames):
    assert drafted(frames) == []
