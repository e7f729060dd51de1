"""Commands over a whole project."""

from pathlib import Path
from typing import Any

import click

import aqa_pipeline
from aqa_pipeline.cli.options import PATH, executor_options, manifest_option
from aqa_pipeline.cli.printing import finish, show_step


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
def demo(folder: Path) -> None:
    """Make a small synthetic competition in DIR and run everything on it."""
    finish(aqa_pipeline.demo(folder, on_step=show_step))


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--finegym", metavar="JSON", type=PATH, help="FineGym's annotations: pair files by YouTube id.")
def init(folder: Path, finegym: Path | None) -> None:
    """Write a commented manifest for the videos and books in DIR."""
    finish(aqa_pipeline.init(folder, finegym=finegym))


@click.command()
@manifest_option
@executor_options
def run(manifest: Path, **options: Any) -> None:
    """Run every stage, up to the first that needs a person."""
    finish(aqa_pipeline.run(manifest, **options))


@click.command()
@manifest_option
def status(manifest: Path) -> None:
    """Say what is done and what is next."""
    finish(aqa_pipeline.status(manifest))


@click.command()
@manifest_option
def ingest(manifest: Path) -> None:
    """Write clips.csv from the videos and clip lists.

    What is left out goes to rejects.csv with the reason.
    """
    finish(aqa_pipeline.ingest(manifest))


COMMANDS = [demo, init, run, status, ingest]
