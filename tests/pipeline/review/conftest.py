import pytest

from tests.pipeline.review.meet import Meet


@pytest.fixture
def meet(tmp_path):
    made = Meet(tmp_path)
    made.sheets()
    return made
