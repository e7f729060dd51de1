import pytest

from aqa_pipeline.pipeline import stage
from tests.dataset.made import Release


@pytest.fixture
def meet(tmp_path, cli, monkeypatch):
    """A project whose earlier stages' files are made up, so that only the stage asked for runs."""
    monkeypatch.setattr(stage, "in_running_order", lambda stages, project: list(stages))
    return Release(tmp_path, cli)


@pytest.fixture
def big_meet(meet):
    meet.clips, meet.scores, meet.alignments = [], [], []
    meet.add_routines(40)
    return meet
