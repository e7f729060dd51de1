"""Options given to a stage go into the manifest, which stays the person's own file."""

from contextlib import suppress

import pytest

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.pipeline.manifest import load_manifest, set_settings, set_video_keys
from aqa_pipeline.pipeline.project import Project

MANIFEST = """\
# Spring meets
name: 007  # not a number
competitions:
  - &first
    id: NO
    results: ['1:30.pdf']
    videos:
      - a.mp4  # the morning
      - {path: "b.mp4", id: +1.50}
  - <<: *first
    id: 3E5
    videos: c.mp4

build:
  seed: 1  # ours
extract:
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data_manifest.yaml").write_text(MANIFEST)
    return tmp_path / "data_manifest.yaml"


def test_only_the_key_changes(path):
    set_settings(path, "build", {"seed": 2})
    assert path.read_text() == MANIFEST.replace("seed: 1", "seed: 2")


def test_a_manifest_saved_as_an_option_is_written_is_kept(path, saving_meanwhile):
    saving_meanwhile(path, lambda: path.write_text(f"# hers\n{MANIFEST}"))
    with suppress(AqaError):
        set_settings(path, "build", {"seed": 2})
    assert path.read_text() == f"# hers\n{MANIFEST}"


@pytest.mark.parametrize("name", ["a b.pt", "null", "x: y #z.pt", "*w", "007", "ü'\".pt", "[w]"])
def test_any_text_reads_back_as_given(path, name):
    before = load_manifest(path)
    set_settings(path, "extract", {"weights": name})
    set_settings(path, "align", {"bib_weights": name})
    after = load_manifest(path)
    assert (after.extract.weights, after.align.bib_weights) == (name, name)
    assert after.competitions == before.competitions


def test_a_video_gets_a_key_however_it_was_written(path):
    for video in load_manifest(path).videos:
        set_video_keys(path, video, {"clips": f"{video.path}.csv"})
    assert [video.clips for video in load_manifest(path).videos] == ["a.mp4.csv", "b.mp4.csv", "c.mp4.csv"]
    assert "# the morning" in path.read_text()


def test_options_are_written_and_named_but_the_device_is_not(path):
    project = Project.open(path).with_options("build", test_share=0.5, seed=1, official_split=["a.txt", "b.txt"])
    with project.with_options("extract", device="cpu").options_written() as lines:
        assert len(lines) == 1 and "test_share: 0.5" in lines[0] and "seed" not in lines[0]
    assert load_manifest(path).build == project.manifest.build
    assert "device" not in path.read_text()


def test_a_refused_command_leaves_the_manifest_as_it_was(path):
    with pytest.raises(AqaError), Project.open(path).with_options("build", seed=5).options_written():
        assert load_manifest(path).build.seed == 5
        raise AqaError("unusable")
    assert path.read_text() == MANIFEST


def test_a_manifest_saved_as_options_are_taken_back_is_kept(path, saving_meanwhile):
    with pytest.raises(AqaError, match="unusable"), Project.open(path).with_options("build", seed=5).options_written():
        saving_meanwhile(path, lambda: path.write_text(f"# hers\n{MANIFEST}"))
        raise AqaError("unusable")
    assert path.read_text() == f"# hers\n{MANIFEST}"


def test_a_named_sport_brings_its_apparatus(path):
    set_settings(path, "", {"sport": "Diving"})
    project = Project.open(path)
    assert project.sport_of("NO") == "diving"
    assert "10M" in project.manifest.apparatus and "VT" not in project.manifest.apparatus
