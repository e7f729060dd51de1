"""The command that reads result books."""

from pathlib import Path

import click

import aqa_pipeline
from aqa_pipeline.cli.options import executor_options, manifest_option
from aqa_pipeline.cli.printing import finish


@click.command("parse-results")
@manifest_option
@executor_options
def parse_results(manifest: Path, workers: int | None, executor: str, address: str | None) -> None:
    """Read result books into scores.csv."""
    finish(aqa_pipeline.parse_results(manifest, workers=workers, executor=executor, address=address))


COMMANDS = [parse_results]
