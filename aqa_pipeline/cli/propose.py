"""The command that drafts a clip list."""

from pathlib import Path

import click

import aqa_pipeline
from aqa_pipeline.cli.options import PATH
from aqa_pipeline.cli.printing import finish


@click.command("propose-clips")
@click.argument("video", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The CSV to write. An edited list is never replaced.")
@click.option("--apparatus", help="The apparatus of every clip, such as VT. [default: what each caption says]")
def propose_clips(video: Path, output: Path, apparatus: str | None) -> None:
    """Draft a clip list for a raw broadcast.

    Finds routines and replays from shot changes, motion and captions. The list is a draft: check it
    on the timeline of `review serve`.
    """
    finish(aqa_pipeline.propose_clips(video, output, apparatus=apparatus))


COMMANDS: list[click.Command] = [propose_clips]
