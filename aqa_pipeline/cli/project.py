"""Commands over a whole project, and the one that reads result books."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import aqa_pipeline
from aqa_pipeline.cli.options import PATH, assignments, executor_options, manifest_option
from aqa_pipeline.cli.printing import finish, show_step


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
def demo(folder: Path) -> None:
    """Make a small synthetic competition in DIR and run everything on it."""
    finish(aqa_pipeline.demo(folder, on_step=show_step))


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--finegym", metavar="JSON", type=PATH, help="FineGym's annotations: pair files by YouTube id.")
@click.option("--from", "from_export", metavar="EXPORT", type=PATH, help="Rebuild this export from the videos in DIR.")
def init(folder: Path, **options: Any) -> None:
    """Write a commented manifest for the videos and books in DIR."""
    finish(aqa_pipeline.init(folder, **options))


@click.command()
@manifest_option
@executor_options
def run(manifest: Path, **options: Any) -> None:
    """Run every stage, up to the first that needs a person."""
    finish(aqa_pipeline.run(manifest, **options))


@click.command()
@manifest_option
def status(manifest: Path) -> None:
    """Say what is done and what is next."""
    finish(aqa_pipeline.status(manifest))


@click.command()
@manifest_option
def ingest(manifest: Path) -> None:
    """Write clips.csv from the videos and clip lists.

    What is left out goes to rejects.csv with the reason.
    """
    finish(aqa_pipeline.ingest(manifest))


@click.command("carry-over")
@manifest_option
@executor_options
def carry_over(manifest: Path, **options: Any) -> None:
    """Keep the answers and splits of a video that was downloaded or encoded again.

    Each clip is compared with what the earlier video showed at its times. One that differs is asked again.
    """
    finish(aqa_pipeline.carry_over(manifest, **options))


@click.command("parse-results")
@click.argument("books", nargs=-1, type=PATH, metavar="[BOOK]...")
@manifest_option
@click.option("-o", "--output", type=PATH, help="With BOOK: the CSV file to write.")
@click.option("--sport", help="artistic, rhythmic, diving or skating, for books that do not name theirs.")
@click.option(
    "--icon", "icons", multiple=True, metavar="NAME=APPARATUS", callback=assignments, help="What an unknown icon shows."
)
@click.option("--draw", metavar="FOLDER", type=PATH, help="Draw how each page was read, as pictures in this folder.")
@click.option("--apparatus", help="With BOOK: the apparatus of scores whose book does not name it.")
@click.option("--pages", help="With BOOK: the pages to read, like 3-7,12. [default: all]")
@click.option("--competition", help="With BOOK: the one meet that all books are of. [default: each file's name]")
@click.option("--corrections", type=PATH, help="With BOOK: a table of corrections by score_id.")
@executor_options
def parse_results(books: tuple[Path, ...], manifest: Path, **given: Any) -> None:
    """Read result books into scores.csv: the manifest's, or each BOOK (PDF, CSV, XLSX or FineGym-AQA JSON)."""
    shared = {name: given.pop(name) for name in ("sport", "icons", "draw", "workers", "executor", "address")}
    if not books:
        if stray := [name for name, value in given.items() if value is not None]:
            raise click.UsageError(f"--{stray[0]} goes with BOOK. Name a book, or set it in the manifest.")
        finish(aqa_pipeline.parse_results(manifest, **shared))
    elif click.get_current_context().get_parameter_source("manifest") is not ParameterSource.DEFAULT:
        raise click.UsageError("Give either BOOK or --manifest, not both.")
    elif given["output"] is None:
        raise click.UsageError("Name the CSV file to write with -o.")
    else:
        finish(aqa_pipeline.parse_books(books, **given, **shared))


COMMANDS = [demo, init, run, status, ingest, parse_results, carry_over]
