"""The `aqa-pipeline` command."""

import io
import logging
import sys
from typing import Any

import click

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.cli import dataset, models, project

_log = logging.getLogger("aqa_pipeline")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of the work

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AqaError, OSError) as error:
            _log.info("Where the command stopped:", exc_info=error)
            click.echo(f"Error: {_describe(error)}", err=True)
            raise click.exceptions.Exit(2) from error


def _describe(error: AqaError | OSError) -> str:
    if isinstance(error, AqaError):
        return "\n".join([str(error), *getattr(error, "__notes__", ())])
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}. Mend that and run the command again; finished work is kept."


def _log_verbosely(context: click.Context, _: click.Parameter, verbose: bool) -> None:
    if not verbose or _log.handlers:
        return
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s", "%H:%M:%S"))
    _log.addHandler(handler)
    _log.setLevel(logging.DEBUG)
    context.find_root().call_on_close(lambda: _log.removeHandler(handler))
    context.find_root().call_on_close(lambda: _log.setLevel(logging.NOTSET))


def _add_verbose_option(command: click.Command) -> None:
    meaning = "Log what is done, and show tracebacks."
    click.option("-v", "--verbose", is_flag=True, expose_value=False, callback=_log_verbosely, help=meaning)(command)
    for member in command.commands.values() if isinstance(command, click.Group) else ():
        _add_verbose_option(member)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="aqa-pipeline")
def main() -> None:
    """From competition videos and result books to action quality assessment datasets and models.

    Exit status: 0, done; 1, some items failed and the rest are done; 2, unusable arguments or input.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal lacks is no reason to stop


for _command in (*project.COMMANDS, *dataset.COMMANDS, *models.COMMANDS):
    main.add_command(_command)
_add_verbose_option(main)
