import pytest

from aqa_pipeline.models import training


@pytest.fixture
def without_plots(monkeypatch):
    """Drawing takes longer than training these small models."""
    for name in ("plot_curves", "plot_predictions"):
        monkeypatch.setattr(training, name, lambda path, *_: path.touch())
