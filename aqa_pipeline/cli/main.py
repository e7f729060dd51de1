"""The `aqa-pipeline` command."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from aqa_pipeline.base.errors import AqaError

_GROUPS = ("project", "align", "extract", "review", "dataset", "models")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of the work

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except AqaError as error:
            message = "\n".join([str(error), *getattr(error, "__notes__", ())])
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            message = f"{place}{error.strerror or error}. Mend that and run the command again; finished work is kept."
        click.echo(f"Error: {message}", err=True)
        raise click.exceptions.Exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="aqa-pipeline")
def main() -> None:
    """From competition videos and result books to action quality assessment datasets and models.

    Exit status: 0, done; 1, some items failed and the rest are done; 2, unusable arguments or input.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal lacks is no reason to stop


for _group in _GROUPS:
    for _command in import_module(f"aqa_pipeline.cli.{_group}").COMMANDS:
        main.add_command(_command)
