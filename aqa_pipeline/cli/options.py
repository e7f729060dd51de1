"""What commands share: some options, and how they print their report."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from aqa_pipeline.base.files import shortest
from aqa_pipeline.base.report import Report

Command = TypeVar("Command", bound=Callable[..., None])

PATH = click.Path(path_type=Path)

manifest_option = click.option(
    "-m",
    "--manifest",
    type=PATH,
    default="data_manifest.yaml",
    show_default=True,
    help="The project's manifest.",
)
_MOST_LISTED = 20


def executor_options(command: Command) -> Command:
    """Adds the arguments `workers`, `executor` and `address`."""
    options = (
        click.option("--address", help="The Ray cluster to join; without it, Ray starts on this machine."),
        click.option(
            "--executor",
            type=click.Choice(["local", "ray"]),
            default="local",
            show_default=True,
            help="Where the workers run.",
        ),
        click.option(
            "--workers",
            type=click.IntRange(min=0),
            help="Worker processes; 0 works in this one. [default: one, or one per GPU]",
        ),
    )
    for option in options:
        command = option(command)
    return command


def assignments(_: click.Context, option: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    if wrong := [word for word in words if "=" not in word]:
        raise click.BadParameter(f"write it as {option.metavar}, not '{wrong[0]}'.")
    return {key.strip(): value.strip() for key, _, value in (word.partition("=") for word in words)}


def finish(report: Report) -> None:
    """Print the report, and exit with status 1 if any item failed."""
    for part in report.in_order():
        _print_part(part)
    if report.next_step:
        click.echo(f"Next: {report.next_step}")
    if report.failures:
        raise click.exceptions.Exit(1)


def show_step(command: str, report: Report) -> None:
    """Print one of the commands that another runs on the user's behalf."""
    click.secho(command, bold=True)
    _print_part(report)
    click.echo()


def _print_part(report: Report) -> None:
    click.echo(f"{report.summary} (up to date)" if report.up_to_date else report.summary)
    for line in report.details:
        click.echo(f"  {line}")
    if not report.up_to_date:
        for path in report.outputs:
            click.echo(f"  Wrote {shortest(path)}")
    _print_some("Warning", report.warnings)
    _print_some(
        "Failed",
        [f"{reject.clip_id}: {reject.reason}".removeprefix(": ") for reject in report.rejects if reject.failed],
    )


def _print_some(label: str, lines: list[str]) -> None:
    for line in lines[:_MOST_LISTED]:
        click.echo(f"  {label}: {line}", err=True)
    if len(lines) > _MOST_LISTED:
        click.echo(f"  {label}: and {len(lines) - _MOST_LISTED} more", err=True)
