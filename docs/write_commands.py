"""Writes docs/commands.md from the commands' own help."""

from collections.abc import Iterator
from pathlib import Path

import click

from aqa_pipeline.cli.main import main

PAGE = Path(__file__).with_name("commands.md")


def sections(command: click.Command, context: click.Context) -> Iterator[str]:
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for name, child in getattr(command, "commands", {}).items():
        yield from sections(child, click.Context(child, info_name=name, parent=context))


def reference() -> str:
    context = click.Context(main, info_name="aqa-pipeline", terminal_width=110, help_option_names=["-h", "--help"])
    return "\n".join(["# Commands\n\n`make docs` writes this page from the code.\n", *sections(main, context)])


if __name__ == "__main__":
    PAGE.write_text(reference())
