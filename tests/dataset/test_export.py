import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline import export_dataset, import_dataset
from aqa_pipeline.dataset.exporting import file_stems
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile
from tests.dataset.made import features_of, labels, write_csv, write_features_h5

FORMATS = ["gdlt", "finegym", "croissant"]
IDS = [
    "-Hv3_E_1",
    "../up",
    "..",
    "a/b",
    "a%2Fb",
    "A/B",
    "two words",
    "=1+1",
    "007",
    "nan",
    "NUL",
    "é" * 200,
    "x_rgb",
    "x",
]


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("datasets")
    features = write_features_h5(folder / "features.h5", IDS)
    heading = ["clip_id", "apparatus", "athlete", "d", "e", "penalty", "total", "split", "reviewed", "page", "video_id"]
    lines = [
        [clip_id, "VT", "=Zoë <b>O'Neil; 100%", 5.8, 9.133, 0.1, 14.833, "train", True, 3, ""] for clip_id in IDS[3:]
    ]
    lines += [
        [IDS[0], "FX", "nan", "", "", "", 13, "test", False, "", "-Hv3"],
        [IDS[1], "LATTE_ART", "", 1 / 3, 2, "", "", "val", False, "", "-Hv3"],
        [IDS[2], "", "", "", "", "", 0, "", False, "", "-Hv3"],
    ]
    elements = [["a/b", 1.25, 1.5, "1.210", ""], ["a/b", 1.5, 1.75, "", ""], ["007", 0, 2, "-", 0.3]]
    pairs = [["-Hv3_E_1", "a/b", "train", 1], ["two words", "007", "test", 1], ["-Hv3_E_1", "a/b", "test", 2]]
    files = [
        write_csv(folder / "labels.csv", heading, *lines),
        write_csv(folder / "elements.csv", ["clip_id", "start", "end", "code", "dv"], *elements),
        write_csv(folder / "pairs.csv", ["better", "worse", "split", "fold"], *pairs),
    ]
    assert not import_dataset(features, files[:2], folder / "scores.h5").rejects
    assert not import_dataset(features, files[2:], folder / "pairs.h5").rejects
    return folder


def assert_same(first, second):
    with FeatureFile(first) as one, FeatureFile(second) as other:
        before, after = Contents.read(first), Contents.read(second)
        assert (before.recipe, before.attributes, before.tables.keys()) == (
            after.recipe,
            after.attributes,
            after.tables.keys(),
        )
        for name, table in before.tables.items():
            pd.testing.assert_frame_equal(table, after.tables[name], check_exact=True)
        for clip_id in one.clip_ids():
            np.testing.assert_equal(vars(one.clip(clip_id)), vars(other.clip(clip_id)))


@pytest.mark.parametrize("name", ["scores.h5", "pairs.h5"])
@pytest.mark.parametrize("layout", FORMATS)
def test_what_is_exported_imports_again_unchanged(datasets, tmp_path, cli, name, layout):
    folder = tmp_path / "out"
    assert cli("export", datasets / name, "--format", layout, "-o", folder).exit_code == 0
    assert list(tmp_path.iterdir()) == [folder]
    result = cli("import", folder, folder, "-o", tmp_path / "again.h5")
    assert result.exit_code == 0, result.output
    assert_same(datasets / name, tmp_path / "again.h5")


@pytest.mark.parametrize("layout", FORMATS)
def test_so_does_a_built_dataset(big_meet, layout):
    big_meet.build("--unreviewed")
    folder = big_meet.folder / "out"
    export_dataset(big_meet.dataset, folder, format=layout)
    report = import_dataset(
        folder / "features", [path for path in folder.iterdir() if path.is_file()], folder / "again.h5"
    )
    assert not report.rejects + report.warnings
    assert_same(big_meet.dataset, folder / "again.h5")


def test_gdlts_way_of_loading_finds_each_clips_features_and_total(datasets, tmp_path):
    export_dataset(datasets / "scores.h5", tmp_path, format="gdlt")
    lines = [line.split() for line in (tmp_path / "train.txt").read_text().splitlines()[1:]]
    assert {tuple(map(float, line[1:4])) for line in lines} == {(5.8, 9.133, 14.833)}
    for line, clip_id in zip(lines, sorted(IDS[3:]), strict=True):
        np.testing.assert_array_equal(np.load(tmp_path / "features" / f"{line[0]}.npy"), features_of(clip_id))


def test_the_json_has_finegym_aqas_shape(datasets, tmp_path):
    export_dataset(datasets / "scores.h5", tmp_path, format="finegym")
    videos = json.loads((tmp_path / "annotations.json").read_text(encoding="utf-8"))
    assert (videos["-Hv3"]["E_1"]["event"], videos["-Hv3"]["E_1"]["score"]) == (2, {"total": 13})
    [routine] = videos["a/b"].values()
    assert routine["score"] == {"diff": 5.8, "execution": 9.133, "nd": 0.1, "total": 14.833}
    assert [segment["timestamps"] for segment in routine["segments"].values()] == [[[1.25, 1.5]], [[1.5, 1.75]]]


@pytest.mark.parametrize("name", ["scores.h5", "pairs.h5"])
def test_mlcroissant_validates_the_metadata_and_reads_the_labels(datasets, tmp_path, name):
    import mlcroissant

    export_dataset(datasets / name, tmp_path, format="croissant", license="CC-BY-4.0")
    dataset = mlcroissant.Dataset(tmp_path / "croissant.json")
    assert not dataset.metadata.issues.errors
    records = list(dataset.records("labels"))
    expected = labels(datasets / name)
    np.testing.assert_equal(
        [np.nan if r["labels/total"] is None else r["labels/total"] for r in records], expected.total.tolist()
    )
    assert "-Hv3_E_1" in {record["labels/clip_id"].decode() for record in records if record["labels/clip_id"]}
    assert all((tmp_path / record["labels/features_file"].decode()).is_file() for record in records)
    assert "Licence: CC-BY-4.0" in (tmp_path / "README.md").read_text(encoding="utf-8")


def test_an_earlier_export_is_replaced_but_a_persons_files_are_not(datasets, tmp_path, cli):
    (tmp_path / "notes.md").write_text("mine")
    export_dataset(datasets / "scores.h5", tmp_path, format="gdlt")
    export_dataset(datasets / "pairs.h5", tmp_path, format="croissant")
    names = {"notes.md", "README.md", "croissant.json", "labels.csv", "pairs.csv", "features"}
    assert {path.name for path in tmp_path.iterdir()} == names
    assert len(list(tmp_path.glob("features/*.npy"))) == 4

    (tmp_path / "README.md").write_text("edited")
    assert cli("export", datasets / "pairs.h5", "--format", "croissant", "-o", tmp_path).exit_code == 2
    assert (tmp_path / "README.md").read_text() == "edited"


@given(st.sets(st.text("aA.-/\\%~ é+:", min_size=1, max_size=4) | st.sampled_from(["con", "NUL.x"]), max_size=30))
def test_file_names_are_safe_and_distinct(clip_ids):
    stems = list(file_stems(clip_ids).values())
    assert len({stem.lower() for stem in stems}) == len(clip_ids)
    assert not any(stem[0] in "-.~" or set(stem) & set("/\\: ") or stem.lower() in {"con", "nul.x"} for stem in stems)
