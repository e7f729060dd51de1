import pytest

from tests.models.made_datasets import quickly


@pytest.fixture
def quick_results():
    with quickly():
        yield
