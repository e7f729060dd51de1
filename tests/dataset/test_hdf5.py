import h5py
import numpy as np
import pandas as pd
import pytest

from aqa_pipeline import AqaError
from aqa_pipeline.dataset.hdf5 import ClipFeatures, Contents, FeatureFile, write_feature_file
from tests.processes import run_python


def clip(clip_id):
    return ClipFeatures(clip_id, np.full((2, 3), len(clip_id)), np.zeros((2, 2)))


def test_only_slash_and_percent_are_encoded(tmp_path):
    ids = ["a/b", "a%2Fb", "..", "é 1", "-Hv3"]
    labels = pd.DataFrame({"clip_id": ids, "total": [1, np.nan, 3, 4, 5], "reviewed": True})
    write_feature_file(tmp_path / "f.h5", {"backbone": "x"}, map(clip, ids), {"labels": labels})
    with h5py.File(tmp_path / "f.h5") as file:
        assert set(file["features"]) == {"a%2Fb", "a%252Fb", "..", "é 1", "-Hv3"}
    with FeatureFile(tmp_path / "f.h5") as file:
        assert {clip_id: file.features(clip_id)[0, 0] for clip_id in file.clip_ids()} == {i: len(i) for i in ids}
    read = Contents.read(tmp_path / "f.h5")
    pd.testing.assert_frame_equal(read.labels[list(labels)], labels)
    assert (list(read.labels.rule), len(read.pairs)) == (["artistic-10", "", *["artistic-10"] * 3], 0)


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    def clips_until_the_disk_fills():
        yield clip("new")
        raise OSError("No space left on device")

    write_feature_file(tmp_path / "f.h5", "external", [clip("old")])
    with pytest.raises(OSError, match="No space"):
        write_feature_file(tmp_path / "f.h5", "external", clips_until_the_disk_fills())
    assert [path.name for path in tmp_path.iterdir()] == ["f.h5"]
    with FeatureFile(tmp_path / "f.h5") as file:
        assert file.clip_ids() == ["old"]


def test_other_files_are_refused_with_the_cause(tmp_path):
    (tmp_path / "text.h5").write_text("hello")
    h5py.File(tmp_path / "empty.h5", "w").close()
    for name, cause in [("text.h5", "not a readable HDF5"), ("empty.h5", "not written by"), ("no.h5", "no such file")]:
        with pytest.raises(AqaError, match=cause):
            FeatureFile(tmp_path / name)


FILL_THE_DISK = """
import resource, sys, numpy as np
from pathlib import Path
from aqa_pipeline.dataset.hdf5 import ClipFeatures, Contents, write_feature_file
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    write_feature_file(Path(sys.argv[1]), "x", (ClipFeatures(str(n), np.ones((3, 512)), []) for n in range(99)))
except OSError as error:
    print(error.filename)
"""


def test_a_full_disk_is_one_error_that_names_the_file(tmp_path):
    result = run_python("-c", FILL_THE_DISK, tmp_path / "f.h5")
    assert (result.returncode, result.stdout.strip(), result.stderr) == (0, str(tmp_path / "f.h5"), "")
