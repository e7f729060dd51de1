"""`explain`, and `predict` on videos: a small project whose frames carry their own numbers."""

import numpy as np
import pandas as pd
import pytest

import aqa_pipeline
from aqa_pipeline.dataset.hdf5 import FeatureFile
from aqa_pipeline.extractors import tasks
from aqa_pipeline.extractors.backbones import BACKBONES
from aqa_pipeline.pipeline import explain as explaining
from benchmarks.made_videos import number_of
from tests.models.made_datasets import SMALL, quickly, write_dataset
from tests.pipeline.extraction import stand_in

MANIFEST = """
name: small
extract: {weights: weights.pth, precision: fp32}
competitions:
  - id: meet
    videos: [{path: meet.mp4, clips: clips.csv}]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three clips of 64 frames; the last is the test clip, and is also a video of its own."""
    folder = tmp_path_factory.mktemp("explain")
    stand_in.write_numbered_video(folder / "meet.mp4", 192)
    stand_in.write_numbered_video(folder / "own.mp4", 64, first=128)
    stand_in.write_weights(folder / "weights.pth", gain=0.01)
    (folder / "data_manifest.yaml").write_text(MANIFEST)
    starts = np.arange(3) * 64 / 25
    labels = pd.DataFrame(
        {"clip_id": ["a", "b", "$x^$/../c"], "start": starts, "end": starts + 64 / 25, "apparatus": "BB"}
    )
    labels.to_csv(folder / "clips.csv", index=False)
    labels = labels.assign(d=[5, 6, 5.5], e=8.0, total=[13, 14, 13.5], split=["train", "train", "test"])
    elements = labels[["clip_id"]].assign(start=0.2, end=1.0, code="1.212", dv=0.2)
    with pytest.MonkeyPatch.context() as patch, quickly():
        patch.setenv("XDG_CACHE_HOME", str(folder / "user-cache"))
        patch.setitem(BACKBONES, "swin3d_b", stand_in.ENTRIES["swin3d_b"])
        aqa_pipeline.extract(folder / "data_manifest.yaml")
        with FeatureFile(folder / "work/features.h5") as file:
            clips = map(file.clip, labels["clip_id"])
            dataset = write_dataset(folder / "work/dataset.h5", labels, clips, file.recipe, elements=elements)
        for model in ("finegrade", "harp", "ridge"):
            aqa_pipeline.train(model, dataset, folder / model, settings={} if model == "ridge" else SMALL)
        yield folder
    tasks.loaded_model.cache_clear()


@pytest.fixture
def timelines(monkeypatch):
    drawn, draw = [], explaining.plot_clip
    monkeypatch.setattr(explaining, "plot_clip", lambda *given: drawn.append(given[1]) or draw(*given))
    return drawn


def shows_the_middle_of_its_steps(timeline):
    numbers = {step: number_of(pixels[15:-15, :1].transpose(1, 0, 2)) for step, pixels in timeline.frames.items()}
    return numbers and all(abs(number - (128 + 32 * step + 16)) <= 1 for step, number in numbers.items())


@pytest.mark.parametrize(("model", "overview"), [("finegrade", "segments"), ("harp", "subspace_similarity")])
def test_a_test_clip_is_drawn_with_its_elements_and_key_frames(folder, timelines, model, overview):
    report = aqa_pipeline.explain(folder / model, plot_format="svg")
    assert "true 13.500 (D 5.500, E 8.000)" in report.outputs[-1].read_text()
    assert [path.stem.split("-")[0] for path in report.outputs] == ["predictions", overview, "clip"]
    assert all(path.parent == folder / model / "explain" and path.stat().st_size > 5000 for path in report.outputs)
    (timeline,) = timelines
    assert timeline.elements.tolist() == [[0.2, 1.0, 0.2]]
    assert shows_the_middle_of_its_steps(timeline)


def test_a_video_is_drawn(folder, timelines, tmp_path, cli):
    assert cli("explain", folder / "harp", folder / "own.mp4", "-o", tmp_path).exit_code == 0
    assert shows_the_middle_of_its_steps(timelines[0])


def test_a_model_without_a_network_shows_what_each_stretch_adds(folder, monkeypatch, tmp_path):
    views, draw = [], explaining.plot_clip
    monkeypatch.setattr(explaining, "plot_clip", lambda *given: views.append(given[0]) or draw(*given))
    aqa_pipeline.explain(folder / "ridge", folder / "own.mp4", output=tmp_path)
    first, second = views[0].values  # a linear model of the mean: what one half adds, the other takes away
    assert first == pytest.approx(-second, abs=1e-4) and abs(first) > 0.01


def test_an_unknown_clip_is_named(folder, cli):
    result = cli("explain", folder / "harp", "--clip", "nobody")
    assert result.exit_code == 2 and "nobody: it is neither a video file nor a clip" in result.output


def test_a_video_gets_the_score_of_the_same_clip_in_training_and_a_broken_one_costs_only_itself(folder, tmp_path, cli):
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    videos = (tmp_path / "broken.mp4", folder / "own.mp4")
    result = cli("predict", folder / "finegrade", *videos, "--apparatus", "beam", "-o", tmp_path / "p.csv")
    assert result.exit_code == 1 and "Failed: broken" in result.output
    stored = pd.read_csv(folder / "finegrade/predictions.csv")["score"]
    assert pd.read_csv(tmp_path / "p.csv")["score"].tolist() == pytest.approx([stored[2]], abs=1e-5)
    assert cli("predict", folder / "finegrade", videos[0]).exit_code == 1


def test_other_weights_are_refused(folder, tmp_path):
    with pytest.raises(aqa_pipeline.AqaError, match=r"other\.pth"):
        aqa_pipeline.predict(
            folder / "harp", folder / "own.mp4", weights=stand_in.write_weights(tmp_path / "other.pth")
        )
