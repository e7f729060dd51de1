"""`review sheets`, `review serve` and `review merge`."""

from contextlib import suppress
from pathlib import Path

import click

import aqa_pipeline
from aqa_pipeline.base.report import Report
from aqa_pipeline.cli.options import manifest_option
from aqa_pipeline.cli.printing import finish


@click.group()
def review() -> None:
    """Have annotators check the matches, or make pairs, in a spreadsheet or a browser."""


@review.command()
@manifest_option
@click.option("--annotators", metavar="NAMES", help="One name, or two with a comma between. [default: first,second]")
@click.option(
    "--second-look",
    type=click.Choice(["all", "doubtful"]),
    help="Which clips the second annotator gets: all, or the unconfirmed and corrected ones and an audit.",
)
@click.option("--audit-share", type=float, help="The share of confirmed matches that the audit takes. [default: 0.1]")
def sheets(manifest: Path, annotators: str | None, second_look: str | None, audit_share: float | None) -> None:
    """Write review/<annotator>.csv. Answers are kept; one whose proposal has changed is asked again."""
    finish(
        aqa_pipeline.review_sheets(manifest, annotators=annotators, second_look=second_look, audit_share=audit_share)
    )


@review.command()
@manifest_option
@click.option("--port", type=click.IntRange(0, 65535), help="0 takes any free port. [default: 8765, if it is free]")
@click.option("--timeline", is_flag=True, help="Open at the clip lists, and match nothing first.")
def serve(manifest: Path, port: int | None, timeline: bool) -> None:
    """Serve the review page on 127.0.0.1: matches, pairs, conflicts, and a timeline for marking clips."""
    finish(aqa_pipeline.review_serve(manifest, port=port, timeline=timeline, on_ready=_announce))


def _announce(report: Report) -> None:
    with suppress(click.exceptions.Exit):  # the clips that did not fail can be reviewed
        finish(report)


@review.command()
@manifest_option
def merge(manifest: Path) -> None:
    """Take in the saved sheets, write review/conflicts.csv, and report progress and agreement."""
    finish(aqa_pipeline.review_merge(manifest))


COMMANDS: list[click.Command] = [review]
