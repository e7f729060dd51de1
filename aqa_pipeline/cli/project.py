"""The commands of a project, from its manifest to its review."""

from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

import aqa_pipeline
from aqa_pipeline.base.report import Report
from aqa_pipeline.cli.options import PATH, assignments, executor_options, finish, manifest_option, show_step
from aqa_pipeline.extractors.backbones import BACKBONES
from aqa_pipeline.extractors.settings import Crop, Decoder, Precision

_POSITIVE = click.IntRange(min=1)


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


def _choice(words: Any) -> click.Choice:
    return click.Choice(get_args(words), case_sensitive=False)


@click.command()
@click.argument("videos", nargs=-1, type=PATH)
@click.option("-o", "--output", type=PATH, help="The HDF5 file to write VIDEOS' features to.")
@manifest_option
@click.option(
    "--backbone",
    metavar="NAME",
    help=f"{', '.join(BACKBONES)}, torchvision:NAME, timm:NAME, hf:REPO, or one that a package installs. "
    "[default: swin3d_b]",
)
@click.option("--weights", type=PATH, help="A checkpoint file. [default: the backbone's pretrained weights]")
@click.option(
    "--precision",
    type=_choice(Precision),
    help="auto keeps the precision first chosen, or else takes the fastest accurate one. [default: auto]",
)
@click.option("--device", help="cpu, cuda, cuda:N or mps. [default: a GPU if there is one]")
@click.option("--decoder", type=_choice(Decoder), help="The library that reads video. [default: pyav]")
@click.option(
    "--fps",
    metavar="auto|native|RATE",
    help="auto takes every second frame of 50 and 60 fps video, native every frame. [default: auto]",
)
@click.option("--crop", type=_choice(Crop), help="gdlt squeezes the central 300 x 224 pixels. [default: center]")
@click.option("--segment-frames", type=int, help="Frames in a segment. [default: 32]")
@click.option("--segment-stride", type=int, help="Frames from one segment's start to the next. [default: its length]")
@click.option("--flip/--no-flip", default=None, help="Also keep the features of the mirror image, for training.")
@click.option(
    "--recipe-version",
    type=int,
    help="1 makes features as release 0.1 did. [default: that of the stored features, or else 2]",
)
@click.option("--clear-unused", is_flag=True, help="Afterwards, delete the stored clips that the output does not use.")
@executor_options
@click.pass_context
def extract(
    context: click.Context, videos: tuple[Path, ...], output: Path | None, manifest: Path, **options: Any
) -> None:
    """Compute features for each segment of the manifest's clips, or of whole VIDEOS.

    Finished clips are kept, so it is safe to stop and start again. Options are written into the manifest's
    `extract` section.
    """
    if not videos and not output:
        finish(aqa_pipeline.extract(manifest, **options))
    elif videos and output and context.get_parameter_source("manifest") is ParameterSource.DEFAULT:
        finish(aqa_pipeline.extract_videos(videos, output, **options))
    else:
        raise click.UsageError("Give either VIDEOS and -o FILE.h5, or a manifest with -m.")


@click.group()
def review() -> None:
    """Have annotators check the matches, or make pairs, in a spreadsheet or a browser."""


@review.command()
@manifest_option
@click.option("--annotators", metavar="NAMES", help="One name, or two with a comma between. [default: first,second]")
@click.option(
    "--second-look",
    type=click.Choice(["all", "doubtful"]),
    help="Which clips the second annotator gets: all, or the unconfirmed and corrected ones and an audit.",
)
@click.option("--audit-share", type=float, help="The share of confirmed matches that the audit takes. [default: 0.1]")
def sheets(manifest: Path, annotators: str | None, second_look: str | None, audit_share: float | None) -> None:
    """Write review/<annotator>.csv. Answers are kept; one whose proposal has changed is asked again."""
    finish(
        aqa_pipeline.review_sheets(manifest, annotators=annotators, second_look=second_look, audit_share=audit_share)
    )


@review.command()
@manifest_option
@click.option("--port", type=click.IntRange(0, 65535), help="0 takes any free port. [default: 8765, if it is free]")
@click.option("--timeline", is_flag=True, help="Open at the clip lists, and match nothing first.")
def serve(manifest: Path, port: int | None, timeline: bool) -> None:
    """Serve the review page on 127.0.0.1: matches, pairs, conflicts, and a timeline for marking clips."""
    finish(aqa_pipeline.review_serve(manifest, port=port, timeline=timeline, on_ready=_announce))


def _announce(report: Report) -> None:
    with suppress(click.exceptions.Exit):  # the clips that did not fail can be reviewed
        finish(report)


@review.command()
@manifest_option
def merge(manifest: Path) -> None:
    """Take in the saved sheets, write review/conflicts.csv, and report progress and agreement."""
    finish(aqa_pipeline.review_merge(manifest))


COMMANDS: list[click.Command] = [demo, init, run, status, ingest, parse_results, carry_over]
COMMANDS += [propose_clips, align_scores, train_detector, extract, review]
