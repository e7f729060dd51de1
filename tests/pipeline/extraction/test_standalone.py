"""`extract VIDEO... -o H5`, and features for `predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import aqa_pipeline
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.dataset.hdf5 import FeatureFile, write_feature_file
from aqa_pipeline.extractors import features, model, tasks
from aqa_pipeline.extractors.preprocessing import DeviceCropper
from aqa_pipeline.pipeline import extraction
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.executors.local import InProcess
from aqa_pipeline.pipeline.extraction import features_with_recipe
from benchmarks.made_videos import numbered_frames, write_video
from tests.pipeline.extraction.stand_in import (
    read_features,
    read_recipe,
    segments_from,
    write_numbered_video,
    write_weights,
)

OUT = Path("out.h5")


@pytest.fixture(autouse=True)
def _videos(seen):
    write_numbered_video(Path("a.mp4"), 70)
    write_numbered_video(Path("é\u202fb.mp4"), 32, first=500)


def test_a_second_run_does_nothing_and_a_third_only_what_is_new(cli, seen):
    assert cli("extract", "a.mp4", "-o", OUT).exit_code == 0
    written = OUT.stat().st_mtime_ns
    seen.clear()
    assert "up to date" in cli("extract", "a.mp4", "./a.mp4", "-o", OUT).output
    assert OUT.stat().st_mtime_ns == written
    cli("extract", "a.mp4", "é\u202fb.mp4", "-o", OUT)
    assert seen == segments_from(500)
    assert read_features(OUT) == {"a": segments_from(3, 35), "é\u202fb": segments_from(500)}


def test_leaving_a_video_off_the_list_is_pointed_out():
    aqa_pipeline.extract_videos("a.mp4", OUT)
    assert "no longer holds 1 clip" in aqa_pipeline.extract_videos("é\u202fb.mp4", OUT).warnings[0]


def test_bad_videos_cost_only_themselves(cli):
    Path("page.mp4").write_text("<!DOCTYPE html><html>Sign in</html>")
    whole = write_video("whole.mp4", numbered_frames(400), muxer={"movflags": "faststart"}).read_bytes()
    Path("cut.mp4").write_bytes(whole[: len(whole) * 3 // 4])
    write_numbered_video(Path("short.mp4"), 31)
    result = cli("extract", "page.mp4", "absent.mp4", "cut.mp4", "short.mp4", "a.mp4", "-o", OUT)
    assert result.exit_code == 1
    assert list(read_features(OUT)) == ["a"]
    reasons = pd.read_csv("out.h5.parts/rejects.csv", index_col="clip_id").reason
    assert set(reasons.index) == {"page", "absent", "cut", "short"}
    assert "cut off" in reasons["cut"]
    assert "31 frames" in reasons["short"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.mp4", "other/a.mp4", "-o", OUT], "a.mp4 and other/a.mp4 would both get the clip id 'a'"),
        (["absent.mp4", "-o", OUT], "absent.mp4: there is no such file"),
        (["other", "-o", OUT], "this is a folder"),
        (["a.mp4"], "-o FILE.h5"),
        (["a.mp4", "-o", OUT, "-m", "data_manifest.yaml"], "either"),
        (["a.mp4", "-o", "é\u202fb.mp4"], "not an .h5 file"),
        (["a.mp4", "-o", "dataset.h5"], "a dataset with labels"),
        (["a.mp4", "-o", OUT, "--fps", "0"], "fps"),
        (["a.mp4", "-o", OUT, "--fps", "nan"], "fps"),
        (["a.mp4", "-o", OUT, "--fps", "fast"], "Use auto, native, or a number"),
        (["a.mp4", "-o", OUT, "--segment-frames", "0"], "segment_frames"),
        (["a.mp4", "-o", OUT, "--segment-stride", "-1"], "segment_stride"),
        (["a.mp4", "-o", OUT, "--backbone", "swin3d"], "Did you mean 'swin3d_"),
        (["a.mp4", "-o", OUT, "--backbone", "torchvision:r3d18"], "Did you mean 'r3d_18'"),
        (["a.mp4", "-o", OUT, "--backbone", "timm:resnet18.a1_in1"], "Did you mean 'resnet18.a1_in1k'"),
        (["a.mp4", "-o", OUT, "--backbone", "i3d"], "rgb_imagenet.pt"),
        (["a.mp4", "-o", OUT, "--device", "gpu"], "'gpu' is not a device"),
        (["a.mp4", "-o", OUT, "--weights", "absent.pth"], "no such checkpoint"),
        (["a.mp4", "-o", OUT, "--backbone", "resnet18", "--precision", "int8"], "int8 is for Video Swin"),
    ],
)
def test_unusable_arguments(cli, words, message):
    write_numbered_video(Path("other/a.mp4"), 2)
    write_feature_file(Path("dataset.h5"), "external", [], {"labels": pd.DataFrame({"clip_id": ["x"]})})
    result = cli("extract", *words)
    assert result.exit_code == 2
    assert message in result.output
    assert not OUT.exists()


def test_a_lower_precision_is_tried_once_and_its_cosine_recorded(seen):
    options = {"weights": write_weights(Path("w.pth"), error=0.5), "precision": "bf16"}
    aqa_pipeline.extract_videos("a.mp4", OUT, **options)
    assert sorted(seen) == segments_from(3, 35, 35, 35)
    tasks.loaded_model.cache_clear()
    seen.clear()
    aqa_pipeline.extract_videos("é\u202fb.mp4", "second.h5", **options)
    assert seen == segments_from(500)
    with FeatureFile(OUT) as first, FeatureFile(Path("second.h5")) as second:
        assert 0.9995 < first.attributes["cosine_to_fp32"] == second.attributes["cosine_to_fp32"] < 1


@pytest.mark.parametrize("error", [20.0, float("inf")])
def test_weights_that_a_lower_precision_spoils_stop_the_run(cli, error):
    write_numbered_video(Path("short.mp4"), 5)
    words = ["extract", "short.mp4", "a.mp4", "-o", OUT, "--weights", write_weights(Path("w.pth"), error=error)]
    result = cli(*words, "--precision", "fp16")
    assert result.exit_code == 2
    assert "Use --precision fp32" in result.output
    assert not OUT.exists()
    assert cli(*words).exit_code == 0
    assert read_recipe(OUT)["precision"] == "fp32"


@pytest.mark.parametrize(
    ("gpu", "error", "precision"), [(False, 1.5, "bf16"), (True, 1.5, "fp32"), (False, 20, "fp32")]
)
def test_auto_falls_back_to_fp32_and_says_so_once(monkeypatch, gpu, error, precision):
    """An error of 1.5 is a cosine of 0.99990 less a little: enough on a CPU, and not on a GPU."""
    monkeypatch.setattr(model, "fastest_precision", lambda device: "bf16")
    monkeypatch.setattr(model, "is_gpu", lambda device: gpu)
    monkeypatch.setattr(extraction, "_MOST_TASK_VIDEOS", 1)
    videos = [write_numbered_video(Path("short.mp4"), 5), "a.mp4", "é\u202fb.mp4"]
    report = aqa_pipeline.extract_videos(videos, OUT, weights=write_weights(Path("w.pth"), error=float(error)))
    assert (read_recipe(OUT)["precision"], len(read_features(OUT))) == (precision, 2)
    assert sum("So fp32 is used" in warning for warning in report.warnings) == (precision == "fp32")


@pytest.mark.parametrize("fault", [None, "pixels", "frames"])
def test_a_gpus_way_gives_the_cpus_features_or_is_left(monkeypatch, fault):
    """The second fault is one that only the trial from the file on can see."""
    videos = ["a.mp4", "é\u202fb.mp4", write_numbered_video(Path("long.mp4"), 330, options={"g": "40"})]
    monkeypatch.setattr(model, "is_gpu", lambda device: True)
    monkeypatch.setattr(features, "usable_cores", lambda: 3)
    on_device, done = DeviceCropper.on_device, []

    def faulty(cropper, frames):
        done.append(len(frames))
        pixels = on_device(cropper, frames)
        return {None: pixels, "pixels": pixels // 2, "frames": pixels.flip(0)}[fault]

    monkeypatch.setattr(DeviceCropper, "on_device", faulty)
    report = aqa_pipeline.extract_videos(videos, OUT, device="cpu")
    assert read_features(OUT) == {
        "a": segments_from(3, 35),
        "é\u202fb": segments_from(500),
        "long": segments_from(*range(5, 325, 32)),
    }
    assert ["cropped on the CPU" in warning for warning in report.warnings] == [True] * bool(fault)
    assert (sum(done) > 13 * 32) == (not fault)


def test_short_videos_share_a_task_and_one_that_crashes_it_costs_only_itself(monkeypatch):
    sizes = []

    class Crashing(InProcess):
        def run(self, work, tasks):
            for one in tasks:
                sizes.append(len(one.videos))
                crashes = Path("a.mp4").absolute() in one.videos
                yield from [(one, TaskFailed("it crashed"))] if crashes else super().run(work, [one])

    monkeypatch.setattr(extraction, "choose_executor", lambda *options: Crashing())
    report = aqa_pipeline.extract_videos(["a.mp4", "é\u202fb.mp4"], OUT)
    assert [(reject.clip_id, reject.reason) for reject in report.failures] == [("a", "it crashed")]
    assert (sizes, list(read_features(OUT))) == ([2, 1, 1], ["é\u202fb"])


def test_copies_at_25_50_and_60_fps_give_as_many_segments():
    videos = [write_numbered_video(Path(f"{fps}.mp4"), round(2.6 * fps), fps=fps) for fps in (25, 50, 60)]
    aqa_pipeline.extract_videos(videos, OUT)
    assert {name: (len(rows), rows[0][1] - rows[0][0]) for name, rows in read_features(OUT).items()} == {
        "25": (2, 1),
        "50": (2, 2),
        "60": (2, 2),
    }


def test_workers_on_unlike_machines_end_with_one_precision(monkeypatch):
    class UnlikeMachines(InProcess):
        def run(self, work, given):
            for one, precision in zip(given, ["fp32", "bf16"], strict=False):
                tasks.loaded_model.cache_clear()
                monkeypatch.setattr(model, "fastest_precision", lambda device, precision=precision: precision)
                yield from super().run(work, [one])

    monkeypatch.setattr(extraction, "_MOST_TASK_VIDEOS", 1)
    monkeypatch.setattr(extraction, "choose_executor", lambda *options: UnlikeMachines())
    aqa_pipeline.extract_videos(["a.mp4", "é\u202fb.mp4"], OUT, weights=write_weights(Path("w.pth"), error=0.5))
    assert read_recipe(OUT)["precision"] == "fp32"
    assert read_features(OUT) == {"a": segments_from(3, 35), "é\u202fb": segments_from(500)}


def test_predict_finds_the_recipes_checkpoint_and_refuses_any_other():
    aqa_pipeline.extract_videos("a.mp4", OUT, weights=write_weights(Path("w.pth"), gain=2.0), fps=50, precision="bf16")
    recipe = read_recipe(OUT)
    reject, clip = features_with_recipe(["absent.mp4", "a.mp4"], recipe)
    assert reject.failed
    np.testing.assert_array_equal(clip.features, read_features(OUT)["a"])
    Path("w.pth").rename("moved.pth")
    tasks.loaded_model.cache_clear()
    with pytest.raises(AqaError, match=r"other weights.*--weights"):
        list(features_with_recipe(["a.mp4"], recipe))
    assert len(list(features_with_recipe(["a.mp4"], recipe, weights="moved.pth"))) == 1


@pytest.mark.parametrize("recipe", ["external", {"backbone": "i3d"}])
def test_a_foreign_recipe_cannot_be_followed(recipe):
    with pytest.raises(AqaError, match="cannot be made from video"):
        list(features_with_recipe(["a.mp4"], recipe))
