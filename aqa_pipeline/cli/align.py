"""Commands that match clips to scores."""

from pathlib import Path
from typing import Any

import click

import aqa_pipeline
from aqa_pipeline.cli.options import PATH, executor_options, manifest_option
from aqa_pipeline.cli.printing import finish

_POSITIVE = click.IntRange(min=1)


@click.command("align-scores")
@manifest_option
@click.option("--ocr", type=click.Choice(["rapidocr", "easyocr"]), help="The OCR engine. [default: the manifest's]")
@click.option(
    "--bib-weights",
    "--weights",
    metavar="PATH",
    help="A YOLO checkpoint that finds bibs, as from train-detector; '' for none.",
)
@executor_options
def align_scores(manifest: Path, **options: Any) -> None:
    """Match clips to scores by bib, caption and order: alignments.csv and evidence images.

    --ocr and --bib-weights stay in force for later commands.
    """
    finish(aqa_pipeline.align_scores(manifest, **options))


@click.command("train-detector")
@click.argument("photos", type=PATH)
@click.option(
    "-o", "--output", type=PATH, default="bibs.pt", show_default=True, help="The weights file, or its folder."
)
@click.option("--epochs", type=_POSITIVE, default=150, show_default=True, help="Passes over the photos.")
@click.option(
    "--minutes", type=click.FloatRange(min=0, min_open=True), help="Train for this long, instead of --epochs."
)
@click.option(
    "--size", type=click.Choice(list("nsmlx")), default="n", show_default=True, help="Which YOLOv5; n is fastest."
)
@click.option(
    "--image-size", type=click.IntRange(min=64), default=640, show_default=True, help="Pixels along the longer side."
)
@click.option("--batch-size", type=_POSITIVE, default=16, show_default=True, help="Photos in a step.")
@click.option("--device", help="cpu, cuda or cuda:N. [default: a GPU if there is one]")
@click.option("--seed", type=int, default=0, show_default=True, help="For the first weights and the order of photos.")
def train_detector(photos: Path, output: Path, **options: Any) -> None:
    """Train YOLOv5 to find bibs. PHOTOS is a YOLO-format folder, or a folder with labels.csv."""
    finish(aqa_pipeline.train_detector(photos, output, **options))


COMMANDS: list[click.Command] = [align_scores, train_detector]
