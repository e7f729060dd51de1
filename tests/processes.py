"""Running the product as a user does: in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]


def guarded_environment(log):
    """An environment whose Python processes cannot reach past loopback; `log` appears if one tries."""
    paths = [ROOT / "tests" / "loopback_guard", ROOT]
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths)), "LOOPBACK_GUARD_LOG": str(log)}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def run_python(*words, **options):
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, timeout=600, **options)


def run_command(*words, **options):
    return run_python("-m", "aqa_pipeline", *words, **options)
