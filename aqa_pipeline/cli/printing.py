"""How every command ends: what it made, what failed, and what to do next."""

import click

from aqa_pipeline.base.files import shortest
from aqa_pipeline.base.report import Report

_MOST_LISTED = 20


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
