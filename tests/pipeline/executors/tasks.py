"""Work for executors. Workers import this module, so it imports little."""

import logging
import os
import signal
import time

from aqa_pipeline.base.errors import AqaError


def behave(task):
    yield f"{task} began"
    if task == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if task == "hang":
        time.sleep(60)
    if task == "refuse":
        raise AqaError("a.mp4 is no video")
    if task == "raise":
        raise KeyError("stream")
    logging.getLogger("aqa_pipeline.tasks").info("half of %s", task)
    print("a library's chatter")
    yield f"{task} ended"


def process_id(task):
    yield os.getpid()
