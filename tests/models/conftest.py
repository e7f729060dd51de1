import pytest

from aqa_pipeline.models import training


@pytest.fixture
def quick_results(monkeypatch):
    """No plots and few resamples: they take longer than training these small models."""
    monkeypatch.setattr(training, "RESAMPLES", 10)
    for name in ("plot_curves", "plot_predictions"):
        monkeypatch.setattr(training, name, lambda path, *_: path.touch())
