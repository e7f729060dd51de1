import re

import pytest

from aqa_pipeline import AqaError
from aqa_pipeline.pipeline.manifest import load_manifest, parse_pages
from tests.processes import ROOT


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "m.yaml").write_text(text)
        return load_manifest(tmp_path / "m.yaml")

    return load_text


def test_the_example_at_the_root_is_valid():
    manifest = load_manifest(ROOT / "data_manifest.yaml")
    assert [video.video_id for video in manifest.videos] == ["vault-final", "one-routine"]


@pytest.mark.parametrize("text", ["NO", "007", "1:30", "NA", "3E5", "2015-10-31", "1.10", "on"])
def test_yaml_makes_no_guesses(load, text):
    manifest = load(
        f"name: {text}\ncompetitions:\n  - id: {text}\n    videos:\n      - path: a.mp4\n        id: {text}"
    )
    assert (manifest.name, manifest.competitions[0].id, manifest.videos[0].video_id) == (text, text, text)


def test_short_forms_anchors_and_empty_keys(load):
    manifest = load(
        "name: x\napparatus: latte art\npairs:\ncompetitions:\n"
        "  - &first {id: a, stage: AA Final, results: a.pdf, videos: [v.mp4]}\n  - {<<: *first, id: b}"
    )
    assert manifest.apparatus == ("LATTE_ART",)
    assert manifest.pairs is None
    assert [(meet.id, meet.stage, meet.results[0].path) for meet in manifest.competitions] == [
        ("a", "aa_final", "a.pdf"),
        ("b", "aa_final", "a.pdf"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: x\ncompetitons: []", "unknown key 'competitons'. Did you mean 'competitions'?"),
        ("name: x\ncompetitions: [{id: a, videos: [{path: v, clip: c}]}]", "competitions[0].videos[0]: unknown key"),
        ("name: x\ncompetitions: [{id: a, stage: finals}]", "competitions[0].stage: 'finals' is not known"),
        ("name: x\ncompetitions: [{videos: []}]", "competitions[0].id: is missing"),
        ("name: x\ncompetitions: [{id: a}, {id: a}]", "competitions[0] and competitions[1]"),
        ("name: x\ncompetitions: [{id: a, results: [{path: b, pages: 7-3}]}]", "pages: '7-3' is not a page range"),
        ("name: x\ncompetitions: [{id: a, results: [{path: b, supersedes: c}]}]", "supersedes: 'c'"),
        ("name: x\nname: y", "line 2: the key 'name' is there twice"),
        ("name: x\n\tcompetitions: []", "line 2"),
        ("", "key: value"),
        ("name: &a [*a]", "alias"),
    ],
)
def test_errors_name_the_key(load, text, message):
    with pytest.raises(AqaError, match=re.escape(message)):
        load(text)


def test_page_ranges():
    assert [list(pages) for pages in parse_pages("2-4, 9")] == [[2, 3, 4], [9]]
