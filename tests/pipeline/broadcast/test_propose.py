import json
from itertools import product

import cv2
import h5py
import pytest

from aqa_pipeline import propose_clips
from aqa_pipeline.base.clip_lists import ListedClip, read_clip_list
from aqa_pipeline.extractors.broadcast.samples import read_samples
from aqa_pipeline.extractors.broadcast.shots import find_transitions
from aqa_pipeline.extractors.video.reader import open_video
from benchmarks.broadcast_scenes import TRANSITIONS
from benchmarks.made_videos import write_video
from tests.extractors.broadcast.drawn import FPS, captioned, crowd, joined, routine, standings
from tests.pipeline.answering import answer_everything


def clips_in(path):
    return [row.parse(ListedClip) for row in read_clip_list(path)]


@pytest.fixture
def nothing_happens(tmp_path):
    return write_video(tmp_path / "quiet.mp4", standings(0.5), FPS)


def test_from_a_raw_broadcast_to_a_dataset(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = joined(crowd(1), captioned(routine(2, seconds=5), "HUN VARGA Marta"), TRANSITIONS["wipe"], 2)
    frames = joined(frames, routine(2, speed=0.5, start=2), TRANSITIONS["fade to black"])
    write_video("final.mp4", frames + standings() + captioned(routine(3), "CZE NOVAK Hana"), FPS)

    result = cli("propose-clips", "final.mp4", "-o", "final.csv", "--apparatus", "vault")
    assert result.exit_code == 0
    assert "2 routines and 1 replay in final.mp4; 2 named by a caption" in result.output
    clips = clips_in(tmp_path / "final.csv")
    assert [time for clip in clips for time in (clip.start, clip.end)] == pytest.approx(
        [2.9, 7.5, 7.5, 11.2, 14.2, 18.2], abs=0.3
    )

    names = [row.cells["athlete_as_read"] for row in read_clip_list(tmp_path / "final.csv")]
    assert names == [clip.athlete for clip in clips] == ["VARGA Marta", "", "NOVAK Hana"]

    scores = ["Marta Varga,VT,6.0,9.1,15.1", "Hana Novak,VT,5.8,9.1,14.9", "Noor Brandt,VT,5.4,8.8,14.2"]
    (tmp_path / "book.csv").write_text("\n".join(["athlete,apparatus,d,e,total", *scores]))
    competition = {"id": "meet", "results": ["book.csv"], "videos": [{"path": "final.mp4", "clips": "final.csv"}]}
    manifest = {"name": "raw", "competitions": [competition], "extract": {"backbone": "resnet18"}}
    (tmp_path / "data_manifest.yaml").write_text(json.dumps(manifest))
    assert cli("review", "sheets").exit_code == 0
    answer_everything(tmp_path)
    assert cli("run").exit_code == 0

    with h5py.File(tmp_path / "work" / "dataset.h5") as dataset:
        assert list(dataset["labels/clip_id"].asstr()) == ["final_routine_001", "final_routine_002"]
        assert list(dataset["labels/total"]) == pytest.approx([15.1, 14.9])
        assert all(dataset["labels/reviewed"])
        assert dataset["features/final_routine_002"].shape == (1, 512)
    assert "replay" in (tmp_path / "work" / "rejects.csv").read_text()


def test_a_name_before_the_routine_counts_and_the_last_athletes_score_does_not(tmp_path):
    frames = captioned(crowd(1), "HUN VARGA Marta Beam") + routine(2, seconds=3)
    frames += standings(1) + captioned(crowd(1), "HUN VARGA Marta 15.100") + routine(3, seconds=3)
    report = propose_clips(write_video(tmp_path / "a.mp4", frames, FPS), tmp_path / "a.csv")
    assert [(clip.athlete, clip.apparatus) for clip in clips_in(tmp_path / "a.csv")] == [
        ("VARGA Marta", "BB"),
        ("", ""),
    ]
    assert "No apparatus is known for 1 routine" in report.warnings[0]


def test_a_real_excerpt_is_one_routine_over_its_shots(real_data, tmp_path):
    propose_clips(real_data / "video" / "finegym_vt_02.gif", tmp_path / "a.csv")
    [clip] = clips_in(tmp_path / "a.csv")
    assert (clip.kind, clip.athlete, clip.end) == ("routine", "HONG Un Jong", 8.3)
    assert clip.start < 2


def test_a_camera_that_follows_a_diver_to_the_water_makes_no_transition(real_data):
    with open_video(real_data / "video" / "testdive5.mp4") as video:
        assert all(one.start == one.stop for one in find_transitions(read_samples(video)))


@pytest.mark.parametrize(("left", "scale", "routines"), [(30, 0.55, 0), (2, 0.28, 1)], ids=["all over", "at the side"])
def test_action_behind_a_table_of_scores_is_no_routine(tmp_path, left, scale, routines):
    frames = routine(2)
    for frame, (row, name) in product(frames, enumerate(["VARGA", "NOVAK", "BRANDT", "KOWAL"])):
        text, top = f"{row + 1} {name} {15 - row / 10:.3f}", 20 + 36 * row
        frame[top : top + 22, left : left + int(330 * scale)] = (10, 10, 60)
        cv2.putText(frame, text, (left + 4, top + 16), cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, 1, cv2.LINE_AA)
    propose_clips(write_video(tmp_path / "a.mp4", frames, FPS), tmp_path / "a.csv")
    assert len(clips_in(tmp_path / "a.csv")) == routines


def test_an_untouched_draft_is_replaced_and_an_edited_one_never(cli, nothing_happens, tmp_path):
    draft = tmp_path / "lists" / "clips.csv"
    for _ in range(2):
        result = cli("propose-clips", nothing_happens, "-o", draft)
        assert (result.exit_code, clips_in(draft)) == (0, [])
        assert "Mark the clips on the timeline" in result.output
    draft.write_text(edited := draft.read_text() + "mine,0,0.4,VT\n")
    result = cli("propose-clips", nothing_happens, "-o", draft)
    assert (result.exit_code, draft.read_text()) == (2, edited)
    assert "has been edited" in result.output


def test_a_draft_saved_as_it_is_replaced_is_kept(cli, nothing_happens, tmp_path, saving_meanwhile):
    draft, edited = tmp_path / "clips.csv", "clip_id,start,end\nmine,0,0.4\n"
    saving_meanwhile(draft, lambda: draft.write_text(edited))
    cli("propose-clips", nothing_happens, "-o", draft)
    assert (cli("propose-clips", nothing_happens, "-o", draft).exit_code, draft.read_text()) == (2, edited)


@pytest.mark.parametrize("output", ["quiet.mp4", "clips.xlsx", "."])
def test_an_output_that_is_no_draft_is_refused(cli, nothing_happens, tmp_path, output):
    before = nothing_happens.read_bytes()
    assert cli("propose-clips", nothing_happens, "-o", tmp_path / output).exit_code == 2
    assert nothing_happens.read_bytes() == before


def test_an_unreadable_video_writes_nothing(cli, tmp_path):
    (tmp_path / "a.mp4").write_text("<html></html>")
    result = cli("propose-clips", tmp_path / "a.mp4", "-o", tmp_path / "a.csv")
    assert (result.exit_code, "HTML page" in result.output, (tmp_path / "a.csv").exists()) == (2, True, False)
