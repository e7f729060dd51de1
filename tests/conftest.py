import pytest
from click.testing import CliRunner
from hypothesis import settings

from aqa_pipeline.cli.main import main
from benchmarks.data import DATA_FOLDER

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's files. A test that needs it skips where it is absent."""
    if not DATA_FOLDER.is_dir():
        pytest.skip("no real data: set AQA_TEST_DATA")
    return DATA_FOLDER


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process. A traceback fails the test; see `.exit_code` and `.output`."""
    return lambda *words: CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
