"""build, report, import and export."""

from typing import Any

import click

import aqa_pipeline
from aqa_pipeline.cli.options import PATH, Command, finish, manifest_option


def _split_options(command: Command) -> Command:
    options = (
        click.option("--seed", type=int, help="The seed from which splits are drawn. [default: 0]"),
        click.option("--val-share", type=float, help="The share of clips for validation. [default: 0]"),
        click.option("--test-share", type=float, help="The share of clips for testing. [default: 0.2]"),
        click.option(
            "--group-by",
            type=click.Choice(["clip", "athlete", "competition"]),
            help="Keep each athlete's or competition's clips in one split. [default: athlete]",
        ),
    )
    for option in options:
        command = option(command)
    return command


@click.command()
@manifest_option
@click.option("--unreviewed", is_flag=True, help="Also take automatic matches that await review, marked as such.")
@_split_options
@click.option(
    "--official-split",
    type=PATH,
    multiple=True,
    help="A table of clip_id and split, or a list of clips named for its split (train.txt). May be repeated.",
)
@click.option("--min-gap", type=float, help="The least difference of totals that makes a pair. [default: 0.1]")
def build(**options: Any) -> None:
    """Write dataset.h5 from the reviewed matches, or from pairs.

    A clip keeps the split that it was first given. Options other than --unreviewed are written into the manifest.
    """
    finish(aqa_pipeline.build(**options))


@click.command()
@manifest_option
@click.option("--against", type=PATH, help="FineGym-AQA's annotation JSON: list where its labels and ours differ.")
@click.option("--dataset", type=PATH, help="Report on this dataset.h5 alone, such as an imported one.")
@click.option("-o", "--output", type=PATH, help="The page to write. [default: report.html beside dataset.h5]")
def report(**options: Any) -> None:
    """Write report.html: the funnel from clips to labels, scores, agreement, splits and rejects.

    It shows the project as it stands, and runs no stage.
    """
    finish(aqa_pipeline.report(**options))


@click.command("import")
@click.argument("features", type=PATH)
@click.argument("labels", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, help="The dataset.h5 to write.")
@click.option("--apparatus", help="The apparatus of the clips whose labels name none.")
@click.option("--sport", help="The sport of the scores that name no rule, such as diving; `other` takes any scale.")
@click.option("--keep-mismatches", is_flag=True, help="Keep labels whose parts do not make their total, marked so.")
@click.option("--difficulty-values", type=PATH, help="A table of code and dv, for elements that have no value.")
@_split_options
def import_(**options: Any) -> None:
    """Make a dataset.h5 from another project's features and labels.

    FEATURES is a folder of .npy or .npz files, or a features.h5. LABELS are files or folders of files: the lists of
    RG, Fis-V, BEST, EPIC-Skills or FineGym, FineGym-AQA's JSON, tables with clip_id or with better and worse, or a
    folder that `export` wrote. Splits are drawn only if the labels give none.
    """
    finish(aqa_pipeline.import_dataset(**options))


@click.command()
@click.argument("dataset", type=PATH)
@click.option(
    "--format",
    type=click.Choice(["huggingface", "croissant", "gdlt", "finegym"], case_sensitive=False),
    required=True,
    help="Parquet tables with a dataset card; those with Croissant metadata; GDLT's lists; or FineGym-AQA's JSON.",
)
@click.option("-o", "--output", type=PATH, required=True, help="The folder to write.")
@click.option("--no-features", is_flag=True, help="Leave the features out. `init --from` makes them from the videos.")
@click.option("--license", help="The dataset's licence, such as CC-BY-4.0, for the card and the Croissant metadata.")
@click.option("--url", help="The address of the dataset's page, for the same.")
@click.option("--creator", help="Who made the dataset, for the same.")
def export(**options: Any) -> None:
    """Write a dataset.h5 into a folder that others can load, or rebuild from the videos.

    A project's dataset that is out of date is refused.
    """
    finish(aqa_pipeline.export_dataset(**options))


COMMANDS: list[click.Command] = [build, report, import_, export]
