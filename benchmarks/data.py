"""Where the benchmarks find other people's files."""

import os
import sys
from pathlib import Path

DATA_FOLDER = Path(os.environ.get("AQA_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def real_data() -> Path:
    if not DATA_FOLDER.is_dir():
        sys.exit(f"{DATA_FOLDER} is missing. Set AQA_TEST_DATA to the folder of real files.")
    return DATA_FOLDER
