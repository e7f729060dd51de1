import numpy as np
import pandas as pd
import pytest

from aqa_pipeline import AqaError, predict, train
from aqa_pipeline.dataset.hdf5 import write_feature_file
from tests.models.made_datasets import EVERY_AID, RECIPE, SMALL, made_clips, quickly, write_dataset


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    with quickly():
        train("finegrade", write_dataset(folder / "dataset.h5"), folder / "finegrade", settings=SMALL | EVERY_AID)
        train("harp", write_dataset(folder / "imported.h5", recipe="external"), folder / "harp", settings=SMALL)
    return folder


def test_features_alone_get_the_scores_of_training_in_either_precision(folder, tmp_path, cli):
    labels, clips = made_clips()
    vaults = labels.index[(labels["apparatus"] == "VT") & (labels["split"] == "test")]
    write_feature_file(tmp_path / "features.h5", RECIPE | {"precision": "fp16"}, [clips[row] for row in vaults])
    result = cli(
        "predict", folder / "finegrade", tmp_path / "features.h5", "--apparatus", "vault", "-o", tmp_path / "p.csv"
    )
    found, stored = pd.read_csv(tmp_path / "p.csv"), pd.read_csv(folder / "finegrade/predictions.csv").loc[vaults]
    assert result.exit_code == 0 and f"clip/002: {found['score'][0]:.3f} (D " in result.output
    np.testing.assert_allclose(found[["score", "d", "e"]], stored[["score", "d", "e"]], atol=1e-4)


def test_a_dataset_names_its_own_apparatus(folder):
    assert "48 clips" in predict(folder / "finegrade", folder / "dataset.h5").summary
    assert "24 clips" in predict(folder / "finegrade", folder / "dataset.h5", apparatus="BB").summary


def test_imported_features_are_scored_with_a_warning_and_videos_are_not(folder):
    report = predict(folder / "harp", folder / "imported.h5")
    assert "sigma" in report.details[0] and "no recipe" in report.warnings[0]
    with pytest.raises(AqaError, match="no recipe for videos"):
        predict(folder / "harp", "routine.mp4")


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        (RECIPE | {"weights_sha256": "1" * 64}, ["--apparatus", "VT"], "another recipe"),
        ("external", ["--apparatus", "VT"], "another recipe"),
        (RECIPE, [], "--apparatus one of: BB, VT"),
        (RECIPE, ["--apparatus", "UB"], "not trained on 'UB'"),
        (RECIPE, ["routine.mp4"], "nor both kinds"),
    ],
)
def test_refusals(folder, tmp_path, cli, recipe, options, message):
    write_feature_file(tmp_path / "features.h5", recipe, made_clips(2)[1])
    result = cli("predict", folder / "finegrade", tmp_path / "features.h5", *options)
    assert result.exit_code == 2 and message in result.output


@pytest.mark.parametrize("name", ["dataset.h5", "finegrade/predictions.csv"])
def test_the_output_replaces_nothing_of_value(folder, name):
    with pytest.raises(AqaError, match="Name another output"):
        predict(folder / "finegrade", folder / "dataset.h5", output=folder / name)
