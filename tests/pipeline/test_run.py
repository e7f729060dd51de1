"""`run` and `status`, over a project whose clips have typed-in bibs."""

import os
import shutil

import h5py
import numpy as np
import pytest

import aqa_pipeline
from benchmarks.made_videos import write_video
from tests.pipeline.answering import answer_everything
from tests.processes import run_python

MANIFEST = """
name: small
competitions:
  - id: meet
    results: [scores.csv]
    videos: [{path: final.mp4, clips: clips.csv}]
extract: {backbone: resnet18}
"""
CLIPS = "clip_id,start,end,apparatus,bib\na,0,1.4,BB,11\nb,1.6,3,BB,12\n"
SCORES = "bib,athlete,apparatus,d,e,total\n11,ALDER Ada,BB,5,8,13\n12,BIRCH Bea,BB,6,8.5,14.5\n"


def totals(folder):
    with h5py.File(folder / "work" / "dataset.h5") as file:
        return dict(zip(file["labels/clip_id"].asstr()[()], file["labels/total"][()], strict=True))


def times_of_files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.*") if "lock" not in path.name}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_video(folder / "final.mp4", [np.full((64, 96, 3), 3 * index, np.uint8) for index in range(80)])
    for name, text in {"data_manifest.yaml": MANIFEST, "clips.csv": CLIPS, "scores.csv": SCORES}.items():
        (folder / name).write_text(text)
    assert "ingest: not run yet" in aqa_pipeline.status(folder).details
    assert not (folder / "work").exists()
    assert "needs people" in aqa_pipeline.run(folder).summary
    assert not (folder / "work" / "dataset.h5").exists()
    assert "review serve" in aqa_pipeline.status(folder).next_step
    answer_everything(folder)
    assert "ready" in aqa_pipeline.run(folder).summary
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy", copy_function=shutil.copy)


def test_run_builds_once_the_review_is_complete(finished):
    assert totals(finished) == {"a": 13, "b": 14.5}
    assert "build: done" in aqa_pipeline.status(finished).details


def test_a_copy_is_up_to_date_and_a_second_run_reads_no_video(copy):
    assert aqa_pipeline.run(copy).summary == "run: nothing to do"
    video = copy / "final.mp4"
    before = video.stat()
    video.write_bytes(bytes(before.st_size))
    os.utime(video, ns=(before.st_atime_ns, before.st_mtime_ns))
    times = times_of_files(copy)
    result = run_python("-X", "importtime", "-m", "aqa_pipeline", "run", cwd=copy)
    assert "run: nothing to do" in result.stdout
    assert " torch\n" not in result.stderr
    assert times_of_files(copy) == times


def test_new_times_redo_that_clip_alone_and_ask_about_it_again(copy):
    stored = times_of_files(copy / "work" / "features")
    (copy / "clips.csv").write_text(CLIPS.replace("1.6,3", "2.2,3.1"))
    assert "ingest: out of date" in aqa_pipeline.status(copy).details
    report = aqa_pipeline.run(copy)
    assert "needs people" in report.summary
    assert "out of date" in report.warnings[0]
    now = times_of_files(copy / "work" / "features")
    assert [path.suffix for path in now if now[path] != stored.get(path)].count(".npz") == 1
    aqa_pipeline.build(copy)
    assert totals(copy) == {"a": 13}


def test_a_changed_score_is_no_label_until_it_is_reviewed_again(copy):
    (copy / "scores.csv").write_text(SCORES.replace("5,8,13", "5.2,8,13.2"))
    aqa_pipeline.build(copy)
    assert totals(copy) == {"b": 14.5}
    aqa_pipeline.run(copy)
    answer_everything(copy)
    aqa_pipeline.run(copy)
    assert totals(copy) == {"a": 13.2, "b": 14.5}


def test_a_project_with_no_clips_says_what_to_do(tmp_path):
    aqa_pipeline.init(tmp_path)
    assert "add videos" in aqa_pipeline.run(tmp_path).next_step


def test_missing_weights_stop_a_run_before_any_reading_and_sheets_do_not_wait_for_features(copy):
    shutil.rmtree(copy / "work")
    (copy / "data_manifest.yaml").write_text(MANIFEST.replace("resnet18", "resnet18, weights: own.pt"))
    with pytest.raises(aqa_pipeline.AqaError, match=r"extract\.weights"):
        aqa_pipeline.run(copy)
    assert not (copy / "work" / "scores.csv").exists()
    (copy / "own.pt").write_text("not a checkpoint")
    with pytest.raises(aqa_pipeline.AqaError, match=r"own\.pt"):
        aqa_pipeline.run(copy)
    assert (copy / "work" / "review" / "first.csv").is_file()
