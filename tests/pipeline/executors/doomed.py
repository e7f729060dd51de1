"""`extract` on a cluster, one of whose nodes is going to be killed."""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import aqa_pipeline
from aqa_pipeline.extractors import tasks
from aqa_pipeline.extractors.backbones import BACKBONES
from aqa_pipeline.extractors.store import Finished
from aqa_pipeline.pipeline import extraction
from tests.pipeline.extraction import stand_in


def extract_clips(video_task):
    """The doomed node stops after a video's first clip. The other goes backwards, as several decoders may."""
    BACKBONES.update(stand_in.ENTRIES)
    marker = os.environ.get("DOOMED_NODE_MARKER")
    backwards = {video: spans[::-1] for video, spans in video_task.videos.items()}
    for message in tasks.extract_clips(video_task if marker else replace(video_task, videos=backwards)):
        yield message
        if marker and isinstance(message, Finished):
            Path(marker).touch()
            time.sleep(120)


def run_driver():
    extraction.extract_clips = extract_clips
    print(aqa_pipeline.extract(sys.argv[1], executor="ray", address=sys.argv[2]).details[0])
