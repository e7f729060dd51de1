"""From an author's project, by way of an export, to another person's copies of the videos. Every stage is real."""

import json
import shutil

import av
import numpy as np
import pandas as pd
import pytest

import aqa_pipeline
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile
from aqa_pipeline.extractors.video.hashes import hash_clips
from aqa_pipeline.pipeline.assembly import video_url
from aqa_pipeline.pipeline.manifest import Video
from benchmarks.made_videos import write_video
from tests.dataset.made import labels, write_csv, write_npy
from tests.extractors.video.test_hashes import film
from tests.pipeline.answering import answer_everything

FINAL = "-HvXd_vqJ5A"
TIMES = np.arange(0, 6, 1 / 10)


def sound(path):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libopus", 48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 48000), np.int16), format="s16", layout="mono")
        frame.sample_rate = 48000
        file.mux([*stream.encode(frame), *stream.encode()])


def publish(folder, videos, spans):
    """A reviewed project with these clips of each video, exported without features."""
    lines = []
    for number, video in enumerate(videos):
        video["clips"] = f"clips{number}.csv"
        clips = [[f"{video['id']}_{n}", *span, "BB"] for n, span in enumerate(spans[number])]
        write_csv(folder / video["clips"], ["clip_id", "start", "end", "apparatus"], *clips)
        lines += [
            [clip[0], f"Gymnast {len(lines) + n}", "BB", 12 + (len(lines) + n) / 4] for n, clip in enumerate(clips)
        ]
    write_csv(folder / "book.csv", ["clip_id", "athlete", "apparatus", "total"], *lines)
    write_csv(folder / "elements.csv", ["clip_id", "start", "end", "code"], [lines[0][0], 0.25, 1, "1.210"])
    manifest = {
        "name": "cup",
        "competitions": [{"id": "cup", "results": "book.csv", "videos": videos}],
        "elements": "elements.csv",
        "extract": {"backbone": "resnet18", "precision": "fp32", "segment_frames": 2, "fps": 1},
        "build": {"seed": 3, "test_share": 0.4},
    }
    (folder / "data_manifest.yaml").write_text(json.dumps(manifest))
    aqa_pipeline.run(folder)
    answer_everything(folder)
    aqa_pipeline.run(folder)
    aqa_pipeline.export_dataset(folder / "work" / "dataset.h5", folder / "out", format="huggingface", no_features=True)
    return folder


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    folder = tmp_path_factory.mktemp("author")
    film(folder / f"{FINAL}.mp4", TIMES, 10)
    film(folder / "Day 2.mp4", TIMES, 10, athlete=lambda seconds: 1)
    videos = [
        {"id": FINAL, "path": f"{FINAL}.mp4"},
        {"id": "second", "path": "Day 2.mp4", "url": "https://example.org/videos/day-two"},
    ]
    return publish(folder, videos, [[(1, 3), (3.5, 5.5)]] * 2)


def test_missing_videos_are_listed_and_copies_that_come_later_give_the_published_dataset(author, tmp_path, cli):
    sound(tmp_path / f"Final [{FINAL}].f251.webm")
    assert "0 of 2 published videos" in cli("init", tmp_path, "--from", author / "out").output
    listed = (tmp_path / "missing_videos.txt").read_text().splitlines()
    addresses = [f"https://www.youtube.com/watch?v={FINAL}", "https://example.org/videos/day-two"]
    assert [line for line in listed if not line.startswith("#")] == addresses
    assert "yt-dlp -a" in cli("run", "-m", tmp_path).output
    assert "nothing to review" in cli("review", "sheets", "-m", tmp_path).output

    film(tmp_path / "videos" / f"Final [{FINAL}].f399.mkv", np.r_[np.zeros(73), TIMES], 10)
    assert "Rebuilt 2 of 4 published clips (50%)" in cli("run", "-m", tmp_path).output
    film(tmp_path / "DAY 2.mp4", np.arange(0.5, 6, 1 / 30), 30, (128, 72), athlete=lambda seconds: 1)
    result = cli("run", "-m", tmp_path)
    assert (result.exit_code, "Rebuilt 4 of 4" in result.output) == (0, True)
    assert not (tmp_path / "missing_videos.txt").exists()

    ours, theirs = (Contents.read(folder / "work" / "dataset.h5") for folder in (tmp_path, author))
    assert (ours.labels.start - theirs.labels.start).tolist() == pytest.approx([7.3, 7.3, -0.5, -0.5], abs=0.07)
    pd.testing.assert_frame_equal(*(made.labels.drop(columns=["start", "end"]) for made in (ours, theirs)))
    assert ours.labels.reviewed.all()
    assert (ours.recipe, ours.elements.values.tolist()) == (theirs.recipe, theirs.elements.values.tolist())
    assert sorted(ours.pairs.values.tolist()) == sorted(theirs.pairs.values.tolist()) != []
    with FeatureFile(tmp_path / "work" / "dataset.h5") as one, FeatureFile(author / "work" / "dataset.h5") as other:
        first, second = (file.features(f"{FINAL}_1").ravel() for file in (one, other))
    assert np.corrcoef(first, second)[0, 1] > 0.98
    assert "nothing to do" in cli("run", "-m", tmp_path).output
    assert "review: not needed" in cli("status", "-m", tmp_path).output
    assert cli("init", tmp_path, "--from", author / "out").exit_code == 0
    cli("report", "-m", tmp_path)
    assert "Rebuilt 4 of 4 published clips" in (tmp_path / "work" / "report.html").read_text()


@pytest.mark.parametrize("layout", ["gdlt", "finegym", "croissant"])
def test_any_format_holds_all_that_a_rebuild_needs(author, tmp_path, layout):
    aqa_pipeline.export_dataset(author / "work" / "dataset.h5", tmp_path / "out", format=layout, no_features=True)
    aqa_pipeline.init(tmp_path / "mine", from_export=tmp_path / "out")
    stored, built = Contents.read(tmp_path / "mine" / "published.h5"), Contents.read(author / "work" / "dataset.h5")
    pd.testing.assert_frame_equal(stored.labels, built.labels)


def test_a_clip_that_shows_something_else_fails_by_name_and_a_right_copy_wins(author, tmp_path, cli):
    film(tmp_path / f"{FINAL}.mp4", TIMES, 10, athlete=lambda seconds: 2 * (seconds > 3.2))
    (tmp_path / "second.mp4").write_text("a broken download")
    aqa_pipeline.init(tmp_path, from_export=author / "out")
    report = aqa_pipeline.run(tmp_path)
    assert {reject.clip_id: reject.code for reject in report.failures} == {
        f"{FINAL}_1": "other_pictures",
        "second_0": "unusable_video",
        "second_1": "unusable_video",
    }
    assert list(labels(tmp_path / "work" / "dataset.h5").index) == [f"{FINAL}_0"]
    shutil.copy(author / f"{FINAL}.mp4", tmp_path / f"Again [{FINAL}].mp4")
    assert "found 2 of 4" in aqa_pipeline.ingest(tmp_path).summary


def test_what_cannot_be_rebuilt_is_refused_and_no_project_is_overwritten(author, tmp_path, cli):
    table = write_csv(tmp_path / "l.csv", ["clip_id", "total"], ["a", 12])
    aqa_pipeline.import_dataset(write_npy(tmp_path / "f", ["a"]), table, tmp_path / "d.h5")
    aqa_pipeline.export_dataset(tmp_path / "d.h5", tmp_path / "out", format="gdlt")
    for folder, export, message in (
        (tmp_path, tmp_path / "out", "no videos and times"),
        (tmp_path, tmp_path / "f", "not a folder that `export` wrote"),
        (author, author / "out", "is there already"),
    ):
        result = cli("init", folder, "--from", export)
        assert (result.exit_code, message in result.output, (folder / "published.h5").exists()) == (2, True, False)


def test_finegyms_init_takes_the_pictures_of_an_unmerged_download(tmp_path):
    sound(tmp_path / f"Final [{FINAL}].f251.webm")
    write_video(tmp_path / f"Final [{FINAL}].f399.mp4", np.zeros((2, 16, 16, 3), np.uint8))
    (tmp_path / "a.json").write_text(json.dumps({FINAL: {}}))
    assert "sound alone" in aqa_pipeline.init(tmp_path, finegym=tmp_path / "a.json").warnings[-1]
    assert "f399.mp4" in (tmp_path / "data_manifest.yaml").read_text().partition("# Unpaired")[0]


@pytest.mark.parametrize(
    ("path", "youtube_id"),
    [
        ("videos/hp2PJMAJqyA.mp4", "hp2PJMAJqyA"),
        (f"Vault final [{FINAL}].webm", FINAL),
        *((f"{name}.mp4", "") for name in ("vault-final", "beam_finals", "Glasgow2014", "IMG_0012340", "day2_vaults")),
    ],
)
def test_a_youtube_id_implies_a_url_and_words_do_not(path, youtube_id):
    assert video_url(Video(path=path)) == (youtube_id and f"https://www.youtube.com/watch?v={youtube_id}")


def test_real_excerpts_trimmed_encoded_again_or_swapped(real_data, tmp_path):
    excerpts = {name: real_data / "video" / f"finegym_{name}.gif" for name in ("vt_01", "vt_02", "vt_03")}

    def copy(name, target, skipped=0, fps=10):
        with av.open(str(excerpts[name])) as file:
            frames = [frame.to_ndarray(format="rgb24", width=142, height=80) for frame in file.decode()]
        shown = (frames[int(seconds * 10 + 1e-6)] for seconds in np.arange(skipped, len(frames) / 10 - 0.01, 1 / fps))
        write_video(tmp_path / "mine" / target, shown, fps, codec="mpeg4")

    lines = ([name, name, 2, 7, 14, *hash_clips(path, [(2, 7)])] for name, path in excerpts.items())
    table = write_csv(tmp_path / "l.csv", ["clip_id", "video_id", "start", "end", "total", "picture_hashes"], *lines)
    aqa_pipeline.import_dataset(write_npy(tmp_path / "features", excerpts), table, tmp_path / "d.h5")
    aqa_pipeline.export_dataset(tmp_path / "d.h5", tmp_path / "out", format="huggingface")
    copy("vt_01", "vt_01.avi", fps=25)
    copy("vt_02", "vt_02.mkv", skipped=1.3)
    copy("vt_01", "vt_03.mp4")
    aqa_pipeline.init(tmp_path / "mine", from_export=tmp_path / "out")
    assert [reject.clip_id for reject in aqa_pipeline.ingest(tmp_path / "mine").failures] == ["vt_03"]
    assert pd.read_csv(tmp_path / "mine" / "work" / "clips.csv").start.tolist() == pytest.approx([2, 0.7], abs=0.05)
