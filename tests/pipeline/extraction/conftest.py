import pytest

from aqa_pipeline.extractors import model, tasks
from aqa_pipeline.extractors.backbones import BACKBONES
from tests.pipeline.extraction import stand_in


@pytest.fixture(autouse=True)
def _fresh_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    yield
    tasks.loaded_model.cache_clear()


@pytest.fixture
def seen(tmp_path, monkeypatch):
    """Puts the stand-in in Swin's place, on a CPU without bf16. The list gains each segment that it is given."""
    for name, entry in stand_in.ENTRIES.items():
        monkeypatch.setitem(BACKBONES, name, entry)
    default = stand_in.write_weights(tmp_path / "default.pth")
    monkeypatch.setattr(stand_in.StandIn, "default_weights", lambda backbone: default)
    monkeypatch.setattr(model, "fastest_precision", lambda device: "fp32")
    stand_in.SEGMENTS_SEEN.clear()
    return stand_in.SEGMENTS_SEEN
