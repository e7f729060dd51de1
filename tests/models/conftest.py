import pytest

from aqa_pipeline.models import evaluation, training
from aqa_pipeline.models.plots import Pictures


@pytest.fixture
def quick_results(monkeypatch):
    """No plots and few resamples: they take longer than training these small models."""
    for module in (training, evaluation):
        monkeypatch.setattr(module, "RESAMPLES", 40)
    for name in ("plot_curves", "plot_predictions"):
        monkeypatch.setattr(training, name, lambda *_: None)
    monkeypatch.setattr(Pictures, "save", lambda self, _, name: self.path(name).touch() or self.path(name))
