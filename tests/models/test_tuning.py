import pandas as pd
import pytest

from aqa_pipeline import AqaError, train, tune
from tests.models.made_datasets import SMALL, made_clips, read_strict_json, write_dataset

QUICK = {key: value for key, value in SMALL.items() if key != "learning_rate"} | {"epochs": 2, "validation_share": 0.3}


def test_a_resumed_search_equals_an_unbroken_one_whatever_the_test_labels(tmp_path, quick_results):
    labels, clips = made_clips()
    dataset = write_dataset(tmp_path / "a.h5", labels, clips)
    tune("finegrade", dataset, tmp_path / "whole", trials=4, settings=QUICK)
    labels.loc[labels["split"] == "test", ["d", "e", "total"]] = 1.0
    other = write_dataset(tmp_path / "b.h5", labels, clips)
    reports = [tune("finegrade", other, tmp_path / "parts", trials=trials, settings=QUICK) for trials in (2, 4, 4)]
    assert [report.up_to_date for report in reports] == [False, False, True]
    assert (tmp_path / "whole/trials.csv").read_text() == (tmp_path / "parts/trials.csv").read_text()

    train("finegrade", dataset, tmp_path / "run", settings_file=tmp_path / "whole/best_settings.json")
    best = pd.read_csv(tmp_path / "whole/trials.csv")["val_srcc"].max()
    assert read_strict_json(tmp_path / "run/metrics.json")["val"]["model"]["srcc"] == best
    with pytest.raises(AqaError, match="differs in its dataset"):
        tune("finegrade", other, tmp_path / "whole", settings=QUICK)


def test_a_search_of_ones_own_goes_on_past_a_trial_that_diverges(tmp_path, cli):
    words = [word for key, value in QUICK.items() for word in ("--set", f"{key}={value}")]
    words += ["--search", "learning_rate=1e30", "--search", "queries=2..5", "--search", "subspaces=2,1|4,2,1"]
    result = cli("tune", "harp", write_dataset(tmp_path / "d.h5"), "-o", tmp_path, "--trials", 3, *words)
    assert result.exit_code == 0 and "2 trials diverged" in result.output
    assert pd.read_csv(tmp_path / "trials.csv")["queries"][1:].isin([2, 3, 4, 5]).all()


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"dropuot": "0..1"}, "'dropout'"),
        ({"dropout": "0..2"}, "less than 1"),
        ({"dropout": "1..x"}, "LOW..HIGH"),
        (None, "too few validation"),
    ],
)
def test_refusals(tmp_path, search, message):
    with pytest.raises(AqaError, match=message):
        tune("harp", write_dataset(tmp_path / "d.h5", *made_clips(9)), tmp_path / "study", search=search)
