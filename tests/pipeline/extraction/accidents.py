"""Runs that are killed, or whose disk fills up, each in a fork of this small process so that none pays for imports."""

import gc
import os
import resource
import signal
import sys
from itertools import count
from pathlib import Path

import aqa_pipeline.extractors.features  # noqa: F401
from aqa_pipeline.cli.main import main
from aqa_pipeline.extractors.backbones import BACKBONES
from aqa_pipeline.pipeline import extraction  # noqa: F401
from tests.pipeline.extraction import stand_in

COMMAND = ["extract", "a.mp4", "b.mp4", "--weights", "default.pth", "--precision", "fp32", "--device", "cpu"]


def start(folder, before=lambda: None, options=()):
    if child := os.fork():
        return child
    before()
    try:
        main([*COMMAND, *options, "--workers", "0", "-o", f"{folder}/out.h5"])
    except SystemExit as exit:
        os._exit(exit.code)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def kill_at(step, folder):
    """Dies just before its nth file operation in the folder."""
    steps = count()

    def watch(event, arguments):
        if event in {"open", "os.rename"} and folder in str(arguments[0]) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def cause_all():
    for step in count(0, 3):
        folder = f"killed-{step}"
        if status_of(start(folder, lambda step=step, folder=folder: kill_at(step, folder))) != -signal.SIGKILL:
            break
    for room in (900, 3000, 7000):
        status = status_of(
            start(f"full-{room}", lambda room=room: resource.setrlimit(resource.RLIMIT_FSIZE, [room] * 2))
        )
        Path(f"full-{room}/status").write_text(str(status))
    rivals = [start("shared"), start("shared", options=["--fps", "50"]), start("shared")]
    Path("rivals").write_text(str([status_of(child) for child in rivals]))


if __name__ == "__main__":
    BACKBONES.update(stand_in.ENTRIES)
    gc.freeze()  # or each fork's collector would copy all that torch has imported
    cause_all()
