"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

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
