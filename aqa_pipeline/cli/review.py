"""`review sheets`, `review serve` and `review merge`."""

from pathlib import Path

import click

import aqa_pipeline
from aqa_pipeline.cli.options import manifest_option
from aqa_pipeline.cli.printing import finish


@click.group()
def review() -> None:
    """Have two annotators check the matches, or make pairs, in a spreadsheet or a browser."""


@review.command()
@manifest_option
def sheets(manifest: Path) -> None:
    """Write review/<annotator>.csv. Answers are kept; one whose proposal has changed is asked again."""
    finish(aqa_pipeline.review_sheets(manifest))


@review.command()
@manifest_option
def merge(manifest: Path) -> None:
    """Compare the two sheets, write review/conflicts.csv, and report progress and agreement."""
    finish(aqa_pipeline.review_merge(manifest))


COMMANDS: list[click.Command] = [review]
