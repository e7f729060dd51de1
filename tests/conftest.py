import pytest
from click.testing import CliRunner
from hypothesis import settings

from aqa_pipeline.cli.main import main
from aqa_pipeline.pipeline import executors
from aqa_pipeline.pipeline.executors.local import InProcess, LocalProcesses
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


@pytest.fixture(scope="session", autouse=True)
def _work_in_process():
    """Spare each test a new worker's imports. A test that names a number of workers gets real ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(executors, "LocalProcesses", lambda workers: LocalProcesses(workers) if workers else InProcess())
        yield
