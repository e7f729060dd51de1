"""`extract` in a project: what is redone, and what later commands follow."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import aqa_pipeline
from aqa_pipeline.dataset.hdf5 import FeatureFile
from aqa_pipeline.extractors import model, tasks
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.extract import EXTRACT, check_weights
from aqa_pipeline.pipeline.stages.ingest import INGEST
from tests.pipeline.extraction.stand_in import (
    StandIn,
    read_features,
    read_recipe,
    segments_from,
    write_numbered_video,
    write_weights,
)

FEATURES = Path("meet/work/features.h5")
CLIPS = "a,0,1.4,VT\nb/1,2,4.8,VT\n"


def write_project(clips=CLIPS, extract=""):
    Path("meet/clips.csv").write_text(f"clip_id,start,end,apparatus\n{clips}")
    Path("meet/data_manifest.yaml").write_text(
        f"name: meet\ncompetitions: [{{id: c, videos: [{{path: v.mp4, clips: clips.csv}}]}}]\nextract: {{{extract}}}\n"
    )


def later_command(folder="meet"):
    """What `run` and `build` do."""
    return EXTRACT.run(Project.open(folder))


@pytest.fixture(autouse=True)
def _project(seen):
    write_numbered_video(Path("meet/v.mp4"), 150)
    write_project()


def test_clips_are_centred_segments_with_their_times(cli):
    result = cli("extract", "-m", "meet")
    assert result.exit_code == 0
    assert "2 clips, 3 segments" in result.output
    assert read_features(FEATURES) == {"a": segments_from(1), "b/1": segments_from(53, 85)}
    with FeatureFile(FEATURES) as file:
        np.testing.assert_allclose(file.clip("b/1").segment_times, [[0.12, 1.4], [1.4, 2.68]])
        assert {"backbone", "weights_sha256", "preprocessing", "fps", "precision", "decoder"} < file.recipe.keys()


def test_only_a_clip_whose_times_changed_is_redone(seen):
    aqa_pipeline.extract("meet")
    seen.clear()
    assert aqa_pipeline.extract("meet").up_to_date
    write_project("a,0.4,1.8,VT\nrenamed,2,4.8,FX\n")
    aqa_pipeline.extract("meet")
    assert seen == segments_from(11)
    assert read_features(FEATURES) == {"a": segments_from(11), "renamed": segments_from(53, 85)}


def test_another_video_under_the_same_name_is_redone():
    aqa_pipeline.extract("meet")
    write_numbered_video(Path("meet/v.mp4"), 150, first=1000)
    later_command()
    assert read_features(FEATURES)["a"] == segments_from(1001)


def test_a_short_clip_is_a_recorded_reject_and_no_failure(cli):
    write_project(CLIPS + "blink,5,5.5,VT\n")
    assert cli("extract", "-m", "meet").exit_code == 0
    assert "blink" not in read_features(FEATURES)
    assert "too short: 13 frames" in Path("meet/work/rejects.csv").read_text()


def test_a_clip_whose_redo_fails_loses_its_old_features():
    aqa_pipeline.extract("meet")
    report = aqa_pipeline.extract("meet", weights=write_weights(Path("nan.pth"), gain=float("nan")))
    assert ["not finite" in reject.reason for reject in report.failures] == [True, True]
    assert read_features(FEATURES) == {}


def test_a_project_without_clips_has_an_empty_file():
    write_project("a,0,2,RIBBON\n")
    assert not aqa_pipeline.extract("meet").failures
    assert read_features(FEATURES) == {}


def test_a_damaged_or_lost_file_is_made_again(seen):
    aqa_pipeline.extract("meet")
    expected = read_features(FEATURES)
    smallest = min(Path("meet/work/features").glob("*/*.npz"), key=lambda path: path.stat().st_size)
    smallest.write_bytes(smallest.read_bytes()[:200])
    FEATURES.write_bytes(b"junk")
    seen.clear()
    later_command()
    assert (read_features(FEATURES), seen) == (expected, segments_from(1))


def test_options_go_into_the_manifest_and_rule_later_commands(seen):
    aqa_pipeline.extract("meet", backbone="swin3d_t", fps=50, segment_stride=64, device="cpu")
    written = Project.open("meet").manifest.extract.model_dump(exclude_unset=True)
    assert written == {"backbone": "swin3d_t", "fps": 50, "segment_stride": 64}
    assert later_command().up_to_date and aqa_pipeline.extract("meet").up_to_date
    Path("meet/clips.csv").write_text("clip_id,start,end,apparatus\nnew,5,5.64,VT\n")
    seen.clear()
    later_command()
    assert seen == [[125 + tick // 2 for tick in range(32)]]


def test_going_back_to_an_earlier_recipe_is_free(seen):
    aqa_pipeline.extract("meet")
    assert "held another recipe before" in "\n".join(aqa_pipeline.extract("meet", fps=50).details)
    seen.clear()
    aqa_pipeline.extract("meet", fps="auto")
    assert (read_features(FEATURES)["a"], seen) == (segments_from(1), [])


def test_a_project_keeps_its_version_of_the_recipe_until_asked(seen):
    write_numbered_video(Path("meet/v.mp4"), 300, fps=50)
    aqa_pipeline.extract("meet", recipe_version=1)
    write_project(CLIPS + "new,5,5.64,VT\n")
    seen.clear()
    assert "--recipe-version 2" in "\n".join(later_command().details)
    assert (read_recipe(FEATURES)["version"], seen) == (1, segments_from(250))
    aqa_pipeline.extract("meet", recipe_version=2)
    assert read_features(FEATURES)["a"] == [list(range(2, 66, 2))]


def test_flip_adds_mirrored_features_and_no_clip(cli, seen):
    aqa_pipeline.extract("meet")
    plain = read_recipe(FEATURES), read_features(FEATURES)
    seen.clear()
    assert "2 clips, 3 segments, also mirrored" in cli("extract", "-m", "meet", "--flip", "--clear-unused").output
    assert len(seen) == 3 and (read_recipe(FEATURES), read_features(FEATURES)) == plain
    with FeatureFile(FEATURES) as file:
        assert file.mirrored("b/1").tolist() == segments_from(53, 85)  # the bars lie across the frame
    assert "Deleted 2 stored clips" in cli("extract", "-m", "meet", "--no-flip", "--clear-unused").output
    with FeatureFile(FEATURES) as file:
        assert file.mirrored("a") is None


@pytest.mark.parametrize("moment", ["before it is opened", "after ingest"])
def test_a_video_that_is_replaced_during_the_run_leaves_no_features(monkeypatch, moment):
    original, other = Path("meet/v.mp4").read_bytes(), write_numbered_video(Path("o.mp4"), 150, first=1000).read_bytes()
    with monkeypatch.context() as patch:
        if moment == "after ingest":
            INGEST.run(Project.open("meet"))
            Path("meet/v.mp4").write_bytes(other)
        else:
            load = tasks.loaded_model
            patch.setattr(tasks, "loaded_model", lambda method: Path("meet/v.mp4").write_bytes(other) and load(method))
            INGEST.run(Project.open("meet"))
        report = EXTRACT.run_alone(Project.open("meet"))
    assert ["changed or removed during the run" in reject.reason for reject in report.failures] == [True, True]
    Path("meet/v.mp4").write_bytes(original)
    later_command()
    assert read_features(FEATURES)["a"] == segments_from(1)


def test_weights_are_asked_for_early_and_only_if_clips_need_them(monkeypatch):
    aqa_pipeline.extract("meet")
    monkeypatch.delattr(StandIn, "default_weights")
    shutil.rmtree("meet/work/cache")
    check_weights(Project.open("meet"))
    for keys in ("flip: true", "weights: absent.pth", "backbone: i3d"):
        write_project(extract=keys)
        with pytest.raises(aqa_pipeline.AqaError, match=r"`extract\.weights` in the manifest"):
            check_weights(Project.open("meet"))


def test_the_manifests_weights_are_not_used_for_another_backbone():
    write_weights(Path("meet/b.pth"), gain=2.0)
    write_project(extract="backbone: swin3d_b, weights: b.pth")
    aqa_pipeline.extract("meet", backbone="swin3d_t")
    assert read_features(FEATURES)["a"] == segments_from(1)
    assert later_command().up_to_date


def test_unusable_options_are_forgotten(cli):
    aqa_pipeline.extract("meet")
    Path("bad.pth").write_text("no checkpoint")
    for options in (["--weights", "bad.pth"], ["--weights", "absent.pth"], ["--device", "cuda:63", "--fps", "30"]):
        assert cli("extract", "-m", "meet", *options).exit_code == 2
        assert later_command().up_to_date


def test_other_recipes_stay_until_cleared(cli, seen):
    aqa_pipeline.extract("meet")
    aqa_pipeline.extract("meet", fps=50)
    assert len(list(Path("meet/work/features").glob("*/*.npz"))) == 4
    seen.clear()
    assert "Deleted 2 stored clips" in cli("extract", "-m", "meet", "--clear-unused").output
    assert len(list(Path("meet/work/features").glob("*/*.npz"))) == 2
    assert seen == []


def test_a_video_that_is_missing_for_now_keeps_its_stored_clips(cli):
    aqa_pipeline.extract("meet")
    Path("meet/v.mp4").unlink()
    assert "No stored clips were deleted" in cli("extract", "-m", "meet", "--clear-unused").output
    assert len(list(Path("meet/work/features").glob("*/*.npz"))) == 2


def test_another_machine_keeps_the_precision_first_chosen(monkeypatch, seen):
    aqa_pipeline.extract("meet")
    monkeypatch.setattr(model, "fastest_precision", lambda device: "bf16")
    tasks.loaded_model.cache_clear()
    write_project(CLIPS + "new,4,5.28,VT\n")
    seen.clear()
    later_command()
    assert (read_recipe(FEATURES)["precision"], seen) == ("fp32", segments_from(100))


def test_a_copy_is_up_to_date_without_the_checkpoint_or_torch():
    aqa_pipeline.extract("meet", weights=write_weights(Path("w.pth")))
    shutil.copytree("meet", "copy")
    Path("w.pth").unlink()
    code = "import sys, aqa_pipeline; print(aqa_pipeline.extract('copy').up_to_date, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n"
