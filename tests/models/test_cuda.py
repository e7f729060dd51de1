import pandas as pd
import pytest
import torch

from aqa_pipeline import train
from aqa_pipeline.models.clips import open_data
from aqa_pipeline.models.runs import Run
from tests.models.made_datasets import EVERY_AID, SMALL, made_clips, read_strict_json, with_elements, write_dataset

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize("model", ["finegrade", "harp"])
def test_mixed_precision_learns_repeats_itself_and_loads_on_a_cpu(tmp_path, model):
    dataset = write_dataset(tmp_path / "dataset.h5", **with_elements(*made_clips(96)))
    settings = SMALL | EVERY_AID | {"mixed_precision": True, "epochs": 20, "ensemble": 1}
    for name in ("first", "second"):
        train(model, dataset, tmp_path / name, device="cuda", settings=settings)
    assert len({(tmp_path / name / "weights.safetensors").read_bytes() for name in ("first", "second")}) == 1
    metrics = read_strict_json(tmp_path / "first/metrics.json")
    assert metrics["precision"] == ("bf16" if torch.cuda.get_device_capability()[0] >= 8 else "fp32")
    assert metrics["test"]["network"]["srcc"] > 0.6
    scorer = Run.open(tmp_path / "first").scorer()
    with open_data(dataset) as data:
        on_cpu = scorer.predict(data.clips, scorer.scorable(data.clips), torch.device("cpu"))
    stored = pd.read_csv(tmp_path / "first/predictions.csv")
    assert on_cpu["network"].to_numpy() == pytest.approx(stored["network"].to_numpy(), abs=0.02)
