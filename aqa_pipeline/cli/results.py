"""The command that reads result books."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import aqa_pipeline
from aqa_pipeline.cli.options import PATH, executor_options, manifest_option
from aqa_pipeline.cli.printing import finish


@click.command("parse-results")
@click.argument("books", nargs=-1, type=PATH, metavar="[BOOK]...")
@manifest_option
@click.option("-o", "--output", type=PATH, help="With BOOK: the CSV file to write.")
@click.option("--apparatus", help="With BOOK: the apparatus of scores whose book does not name it.")
@click.option("--pages", help="With BOOK: the pages to read, like 3-7,12. [default: all]")
@click.option("--competition", help="With BOOK: the one meet that all books are of. [default: each file's name]")
@click.option("--corrections", type=PATH, help="With BOOK: a table of corrections by score_id.")
@executor_options
def parse_results(
    books: tuple[Path, ...], manifest: Path, workers: int | None, executor: str, address: str | None, **given: Any
) -> None:
    """Read result books into scores.csv: the manifest's, or each BOOK (PDF, CSV, XLSX or FineGym-AQA JSON)."""
    where: dict[str, Any] = {"workers": workers, "executor": executor, "address": address}
    if not books:
        if stray := [name for name, value in given.items() if value is not None]:
            raise click.UsageError(f"--{stray[0]} goes with BOOK. Name a book, or set it in the manifest.")
        finish(aqa_pipeline.parse_results(manifest, **where))
    elif click.get_current_context().get_parameter_source("manifest") is not ParameterSource.DEFAULT:
        raise click.UsageError("Give either BOOK or --manifest, not both.")
    elif given["output"] is None:
        raise click.UsageError("Name the CSV file to write with -o.")
    else:
        finish(aqa_pipeline.parse_books(books, **given, **where))


COMMANDS = [parse_results]
