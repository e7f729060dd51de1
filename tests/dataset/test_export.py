import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline import AqaError, export_dataset, import_dataset
from aqa_pipeline.dataset.exporting import file_stems
from aqa_pipeline.dataset.formats import huggingface
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile, shared_attributes
from tests.dataset.made import features_of, labels, write_csv, write_features_h5

FORMATS = ["huggingface", "gdlt", "finegym", "croissant"]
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
    features = write_features_h5(folder / "features.h5", IDS, mirrored=True)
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
        assert (before.recipe, shared_attributes(before.attributes), before.tables.keys()) == (
            after.recipe,
            after.attributes,
            after.tables.keys(),
        )
        for name, table in before.tables.items():
            ours, theirs = (rows.sort_values(list(rows), ignore_index=True) for rows in (table, after.tables[name]))
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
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


def test_so_does_a_built_dataset_with_its_mirrored_features(meet):
    meet.mirrored = True
    meet.build("--unreviewed")
    with FeatureFile(meet.dataset) as file:
        assert file.clip_ids() == ["ana", "bea"]
        np.testing.assert_array_equal(file.mirrored("ana"), -features_of("ana"))
    for layout in FORMATS:
        folder = meet.folder / layout
        export_dataset(meet.dataset, folder, format=layout)
        features = folder if layout == "huggingface" else folder / "features"
        report = import_dataset(features, list(folder.iterdir()), folder / "again.h5")
        assert not report.rejects + report.warnings
        assert_same(meet.dataset, folder / "again.h5")


def test_a_project_and_an_export_of_format_1_still_serve(tmp_path):
    project = shutil.copytree(Path(__file__).parents[1] / "released" / "format-1", tmp_path / "project")
    dataset, folder = project / "work" / "dataset.h5", tmp_path / "out"
    export_dataset(dataset, folder, format="finegym")
    index = json.loads((folder / "features" / "index.json").read_text())
    del index["mirrored"]
    (folder / "features" / "index.json").write_text(json.dumps(index | {"aqa_pipeline_export": 1}))
    import_dataset(folder, folder, tmp_path / "again.h5")
    assert_same(dataset, tmp_path / "again.h5")
    sheet = project / "work" / "review" / "first.csv"
    sheet.write_text(sheet.read_text(encoding="utf-8").replace(",accept,", ",reject,"), encoding="utf-8")
    with pytest.raises(AqaError, match="out of date"):
        export_dataset(dataset, folder, format="finegym")


def test_gdlts_way_of_loading_finds_each_clips_features_and_total(datasets, tmp_path):
    export_dataset(datasets / "scores.h5", tmp_path, format="gdlt")
    lines = [line.split() for line in (tmp_path / "train.txt").read_text().splitlines()[1:]]
    assert {tuple(map(float, line[1:4])) for line in lines} == {(5.8, 9.133, 14.833)}
    assert {line[0].split("_")[0] for line in lines} == {"VT"}  # the loader's test for an apparatus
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
    totals = {r["labels/clip_id"].decode(): np.nan if r["labels/total"] is None else r["labels/total"] for r in records}
    np.testing.assert_equal(totals, expected.total.to_dict())
    metadata = json.loads((tmp_path / "croissant.json").read_text(encoding="utf-8"))
    assert all(metadata[key] for key in ("name", "description", "license", "url", "creator", "datePublished"))
    assert all((tmp_path / record["labels/features_file"].decode()).is_file() for record in records)
    assert "Licence: CC-BY-4.0" in (tmp_path / "README.md").read_text(encoding="utf-8")


def test_an_earlier_export_is_replaced_but_a_persons_files_are_not(datasets, tmp_path, cli):
    (tmp_path / "notes.md").write_text("mine")
    export_dataset(datasets / "scores.h5", tmp_path, format="gdlt")
    export_dataset(datasets / "pairs.h5", tmp_path, format="croissant")
    names = {
        "notes.md",
        "README.md",
        "croissant.json",
        "labels.csv",
        "pairs.csv",
        "features",
        "mirrored_features",
        "labels",
        "pairs",
    }
    assert {path.name for path in tmp_path.iterdir()} == names
    assert len(list(tmp_path.glob("features/*.npy"))) == 4

    (tmp_path / "README.md").write_text("edited")
    assert cli("export", datasets / "pairs.h5", "--format", "croissant", "-o", tmp_path).exit_code == 2
    assert (tmp_path / "README.md").read_text() == "edited"


@given(st.sets(st.text("aA.-/\\%~ é+:", min_size=1, max_size=4) | st.sampled_from(["con", "NUL.x"]), max_size=30))
def test_file_names_are_safe_and_distinct(clip_ids):
    stems = list(file_stems({clip_id: clip_id for clip_id in clip_ids}).values())
    assert len({stem.lower() for stem in stems}) == len(clip_ids)
    assert not any(stem[0] in "-.~" or set(stem) & set("/\\: ") or stem.lower() in {"con", "nul.x"} for stem in stems)


@pytest.mark.parametrize(
    ("layout", "no_features"), [("huggingface", False), ("huggingface", True), ("croissant", False)]
)
def test_the_datasets_library_loads_it_by_split(datasets, tmp_path, monkeypatch, layout, no_features):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(huggingface, "_ROW_GROUP_BYTES", 100)
    monkeypatch.setattr(huggingface, "_ROW_GROUPS_A_FILE", 2)
    import datasets as library

    monkeypatch.setattr(library.config, "HF_HUB_OFFLINE", True)
    folder, cache = tmp_path / "out", str(tmp_path / "cache")
    export_dataset(datasets / "scores.h5", folder, format=layout, no_features=no_features)
    loaded = library.load_dataset(str(folder), cache_dir=cache)
    ids = {split: list(rows["clip_id"]) for split, rows in loaded.items()}
    assert ids == {"train": sorted(IDS[3:]), "validation": [IDS[1]], "test": [IDS[0]], "unsplit": [IDS[2]]}
    assert (loaded["train"][0]["page"], loaded["test"][0]["page"], loaded["test"][0]["total"]) == (3, None, 13)
    assert ("features" in loaded["test"].features) == (layout == "huggingface" and not no_features)
    if "features" in loaded["test"].features:
        for row in loaded["train"].with_format("numpy"):
            np.testing.assert_array_equal(row["features"], features_of(row["clip_id"]))
        assert "features" not in library.load_dataset(str(folder), "labels", cache_dir=cache)["test"].features
        assert len(library.load_dataset(str(folder), "elements", cache_dir=cache)["train"]) == 3
        import_dataset(folder, folder, tmp_path / "again.h5")
        assert_same(datasets / "scores.h5", tmp_path / "again.h5")


@pytest.mark.parametrize("layout", FORMATS)
def test_without_features_ids_still_join_in_pandas(datasets, tmp_path, layout):
    export_dataset(datasets / "pairs.h5", tmp_path, format=layout, no_features=True)
    assert not [*tmp_path.rglob("*.npy"), *tmp_path.glob("*features")]
    found, pairs = pd.read_parquet(tmp_path / "labels"), pd.read_parquet(tmp_path / "pairs")
    assert "features" not in found
    assert sorted(pairs.merge(found, left_on="better", right_on="clip_id").better) == ["-Hv3_E_1"] * 2 + ["two words"]
    with pytest.raises(AqaError, match="has no features"):
        import_dataset(tmp_path, tmp_path, tmp_path / "again.h5")
    import_dataset(datasets / "features.h5", tmp_path, tmp_path / "again.h5")
    assert len(labels(tmp_path / "again.h5")) == 4


@pytest.mark.parametrize(
    ("typed", "hub_id"),
    [
        ("CC BY 4.0", "cc-by-4.0"),
        ("Creative Commons Attribution-NonCommercial 4.0 International", "cc-by-nc-4.0"),
        ("https://creativecommons.org/licenses/by-nc-sa/4.0/", "cc-by-nc-sa-4.0"),
        ("CC0", "cc0-1.0"),
        ("Apache License, Version 2.0", "apache-2.0"),
        ("GPLv3", "gpl-3.0"),
        ("ODbL", "odbl"),
        ("CC BY", "other"),
        ("research only", "other"),
        (None, "unknown"),
    ],
)
def test_a_licence_gets_the_hubs_id(typed, hub_id):
    assert huggingface.hub_licence(typed) == hub_id


def test_the_folder_holds_no_scratch_and_an_export_that_died_at_any_file_is_replaced(datasets, tmp_path, monkeypatch):
    folder, move = tmp_path / "out", shutil.move
    export_dataset(datasets / "pairs.h5", folder, format="gdlt")
    whole = sorted(folder.rglob("*"))
    for moves in (0, 3):
        left = iter(range(moves))

        def move_or_die(source, target, left=left):
            assert set(folder.rglob("*")) <= set(whole)
            if next(left, None) is None:
                raise KeyboardInterrupt
            move(source, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(shutil, "move", move_or_die)
            patch.setattr(shutil, "rmtree", lambda *_, **__: None)  # a killed process clears nothing away
            export_dataset(datasets / "pairs.h5", folder, format="gdlt")
        export_dataset(datasets / "pairs.h5", folder, format="gdlt")
        assert sorted(tmp_path.rglob("*")) == [folder, *whole]


def test_a_dataset_that_is_behind_its_project_is_refused(meet, cli):
    meet.sheets()
    meet.both("ana", "accept")
    meet.both("bea", "accept")
    meet.build()
    export_dataset(meet.dataset, meet.folder / "out", format="gdlt")
    meet.both("bea", "reject")
    result = cli("export", meet.dataset, "--format", "gdlt", "-o", meet.folder / "late")
    assert (result.exit_code, "out of date" in result.output, (meet.folder / "late").exists()) == (2, True, False)
    meet.build()
    assert "1 clip" in export_dataset(meet.dataset, meet.folder / "out", format="gdlt").summary
