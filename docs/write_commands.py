"""Writes docs/commands.md from the commands' own help."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from aqa_pipeline.cli.main import main

PAGE = Path(__file__).with_name("commands.md")
OPENING = """# Commands

`aqa-pipeline COMMAND --help` gives a command's whole help, and `make docs` writes this page from it.

The exit status is 0 when all is done, 1 when some items failed and the rest are done, and 2 for arguments or input that
cannot be used. Every command takes `-v`, which logs what is done and shows tracebacks.
"""


def commands(group: click.Group, parent: click.Context | None = None) -> Iterator[click.Context]:
    for name, command in group.commands.items():
        context = click.Context(command, info_name=name, parent=parent)
        yield from commands(command, context) if isinstance(command, click.Group) else [context]


def section(context: click.Context, described: dict[tuple[str, str], str]) -> str:
    """An option is described under the first command that has it, which `described` remembers."""
    name, command = context.command_path, context.command
    arguments = [piece for p in command.params for piece in p.get_usage_pieces(context)]
    summary = " ".join((command.help or "").split("\n\n")[0].split())
    rows, shared = [], defaultdict(list)
    for option in command.params:
        if not isinstance(option, click.Option) or "--verbose" in option.opts:
            continue
        record = option.get_help_record(context)
        if (first := described.setdefault(record, name)) != name:
            shared[first].append(f"`{option.opts[-1]}`")
        else:
            rows.append(f"{record[0]:<26}  {record[1]}")
    usage = "\n".join([" ".join(["aqa-pipeline", name, *arguments]), *(f"  {row}" for row in rows)])
    also = [f"As for [{first}](#{first.replace(' ', '-')}): {', '.join(flags)}." for first, flags in shared.items()]
    return "\n\n".join(filter(None, [f"## {name}", summary, f"```text\n{usage}\n```", "\n".join(also)])) + "\n"


def reference() -> str:
    described: dict[tuple[str, str], str] = {}
    return "\n".join([OPENING, *(section(context, described) for context in commands(main))])


if __name__ == "__main__":
    PAGE.write_text(reference())
