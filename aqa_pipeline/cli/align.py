"""Commands that find clips, and match them to scores."""

from pathlib import Path
from typing import Any

import click

import aqa_pipeline
from aqa_pipeline.cli.options import PATH, executor_options, manifest_option
from aqa_pipeline.cli.printing import finish


@click.command("propose-clips")
@click.argument("video", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The CSV to write. An edited list is never replaced.")
@click.option("--apparatus", help="The apparatus of every clip, such as VT. [default: what each caption says]")
def propose_clips(video: Path, output: Path, apparatus: str | None) -> None:
    """Draft a clip list for a raw broadcast.

    Finds routines and replays from shot changes, motion and captions. The list is a draft: check it
    on the timeline of `review serve`.
    """
    finish(aqa_pipeline.propose_clips(video, output, apparatus=apparatus))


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
    """Match clips to scores by bib, caption and order, and mark replays: alignments.csv and evidence images.

    --ocr and --bib-weights are written into the manifest.
    """
    finish(aqa_pipeline.align_scores(manifest, **options))


@click.command("train-detector")
@click.argument("photos", type=PATH)
@click.option(
    "-o", "--output", type=PATH, default="bibs.pt", show_default=True, help="The weights file, or its folder."
)
@click.option("--start-from", type=PATH, help="A YOLO checkpoint to go on from. [default: none, so from scratch]")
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
    """Train YOLOv5 to find bibs. PHOTOS is a YOLO-format folder, a folder with labels.csv, or a project.

    A project gives the frames in which its reviewed clips' bibs are read, and whole videos are held out.
    """
    finish(aqa_pipeline.train_detector(photos, output, **options))


COMMANDS: list[click.Command] = [propose_clips, align_scores, train_detector]
