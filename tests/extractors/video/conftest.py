from functools import cache
from importlib.util import find_spec

import pytest

from aqa_pipeline.extractors.video.reader import DECODERS
from tests.extractors.video.awkward_videos import MAKERS


@pytest.fixture(params=DECODERS)
def decoder(request):
    """Each back end in turn: one contract holds for all."""
    if request.param == "decord" and not find_spec("decord"):
        pytest.skip("decord is not installed")
    return request.param


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """From a name in MAKERS to that video, made once."""
    return cache(lambda name: MAKERS[name](tmp_path_factory.mktemp("awkward")))
